"""Continue a text with a GPT-2 model, greedily and with a key-value cache."""

import argparse
import json
import sys
import time
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import ctensor as ct
from ctensor import nn
from ctensor.nn import functional as F


class Affine(nn.Module):
    """A linear layer whose weight is (inputs, outputs), as GPT-2's files have it."""

    def __init__(self, inputs, outputs):
        super().__init__()
        self.weight = nn.Parameter(ct.empty(inputs, outputs))
        self.bias = nn.Parameter(ct.empty(outputs))

    def forward(self, x):
        return F.linear(x, self.weight.T, self.bias)


class Block(nn.Module):
    def __init__(self, width, eps):
        super().__init__()
        self.ln_1, self.ln_2 = nn.LayerNorm(width, eps), nn.LayerNorm(width, eps)
        self.attn = nn.ModuleDict({"c_attn": Affine(width, 3 * width), "c_proj": Affine(width, width)})
        self.mlp = nn.ModuleDict({"c_fc": Affine(width, 4 * width), "c_proj": Affine(4 * width, width)})

    def forward(self, x, cache, visible):
        """`cache` is (2, heads, tokens, head width). The keys and values of `x` are written to its last tokens."""
        qkv = self.attn["c_attn"](self.ln_1(x)).view(len(x), 3, cache.size(1), -1).permute(1, 2, 0, 3)
        cache[:, :, -len(x) :] = qkv[1:]
        heads = F.scaled_dot_product_attention(qkv[:1], cache[:1], cache[1:], visible)[0]
        x = x + self.attn["c_proj"](heads.transpose(0, 1).flatten(1))
        return x + self.mlp["c_proj"](F.gelu(self.mlp["c_fc"](self.ln_2(x)), approximate="tanh"))


class GPT2(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = config
        width, eps = config["n_embd"], config["layer_norm_epsilon"]
        self.wte = nn.Embedding.from_pretrained(ct.empty(config["vocab_size"], width))
        self.wpe = nn.Embedding.from_pretrained(ct.empty(config["n_positions"], width))
        self.h = nn.ModuleList(Block(width, eps) for _ in range(config["n_layer"]))
        self.ln_f = nn.LayerNorm(width, eps)

    def new_cache(self, tokens):
        heads = self.config["n_head"]
        return ct.empty(len(self.h), 2, heads, tokens, self.config["n_embd"] // heads)

    def forward(self, tokens, cache, start=0):
        """Return the final states of `tokens`, which follow the `start` tokens that are in `cache`."""
        end = start + len(tokens)
        places = ct.arange(start, end)
        visible = ct.arange(end) <= places[:, None] if len(tokens) > 1 else None
        x = self.wte(ct.tensor(tokens)) + self.wpe(places)
        for i, block in enumerate(self.h):
            x = block(x, cache[i, :, :, :end], visible)
        return self.ln_f(x)

    def logits(self, states):
        return F.linear(states, self.wte.weight)


def load(source):
    """Return the model and the tokenizer from a folder, or from the Hugging Face hub by name."""

    def file(name):
        return Path(source, name) if Path(source).is_dir() else Path(hf_hub_download(source, name))

    model = GPT2(json.loads(file("config.json").read_text()))
    stored = {key.removeprefix("transformer."): value for key, value in ct.load(file("model.safetensors")).items()}
    model.load_state_dict({key: stored[key] for key in model.state_dict()})  # files may also hold attention masks
    return model.eval(), Tokenizer.from_file(str(file("tokenizer.json")))


@ct.no_grad()
def generate(model, prompt, count):
    """Yield up to `count` tokens, each the likeliest after the prompt and those before it."""
    cache, tokens, start = model.new_cache(len(prompt) + count), prompt, 0
    for _ in range(count):
        token = model.logits(model(tokens, cache, start)[-1]).argmax().item()
        yield token
        if token == model.config["eos_token_id"]:
            return
        tokens, start = [token], start + len(tokens)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="The best way to learn a language is")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a name on the Hugging Face hub, or a folder")
    parser.add_argument("--tokens", type=int, default=40, help="how many to generate")
    args = parser.parse_args()

    print(f"loading {args.model}", file=sys.stderr)
    model, tokenizer = load(args.model)
    prompt, limit = tokenizer.encode(args.prompt).ids, model.config["n_positions"]
    if not 0 < len(prompt) < len(prompt) + args.tokens <= limit:
        parser.error(f"the prompt and its continuation need a token each, and at most {limit} together")

    print(args.prompt, end="", flush=True)
    tokens, shown, began = [], 0, time.perf_counter()
    for token in generate(model, prompt, args.tokens):
        tokens.append(token)
        text = tokenizer.decode(tokens).rstrip("\ufffd")  # a character may span tokens
        print(text[shown:], end="", flush=True)
        shown = len(text)
    print(f"\n\n{len(tokens) / (time.perf_counter() - began):.1f} tokens per second", file=sys.stderr)


if __name__ == "__main__":
    main()
