"""Tokens per second of docs/examples/gpt2.py on ctensor, and of the same source on PyTorch.

Needs the `examples` extra and PyTorch.
"""

import argparse
import time
from pathlib import Path

import safetensors.torch
import torch

import ctensor

SOURCE = (Path(__file__).parents[1] / "docs" / "examples" / "gpt2.py").read_text()
PROMPT = "Alan Turing theorized that computers would one day become"


def generator_on(library, model_name, count):
    """Return a function that generates `count` tokens, with the example's imports pointed at `library`."""
    example = {"__name__": "gpt2", "load_file": ctensor.load if library is ctensor else safetensors.torch.load_file}
    exec(SOURCE.replace("ctensor", library.__name__).replace("ct.load(", "load_file("), example)
    model, tokenizer = example["load"](model_name)
    return lambda: list(example["generate"](model, tokenizer.encode(PROMPT).ids, count))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a name on the Hugging Face hub, or a folder")
    parser.add_argument("--tokens", type=int, default=64)
    parser.add_argument("--threads", type=int, default=ctensor.get_num_threads())
    parser.add_argument("--rounds", type=int, default=3, help="the libraries take turns, and the best round counts")
    args = parser.parse_args()

    generators = {library: generator_on(library, args.model, args.tokens) for library in (ctensor, torch)}
    rates, texts = dict.fromkeys(generators, 0.0), {}
    for _ in range(args.rounds):
        for library, generate in generators.items():
            library.set_num_threads(args.threads)
            began = time.perf_counter()
            texts[library] = generate()
            rates[library] = max(rates[library], len(texts[library]) / (time.perf_counter() - began))
    for library, rate in rates.items():
        print(f"{library.__name__:8} {rate:6.1f} tokens per second")
    agreement = "the same text" if texts[ctensor] == texts[torch] else "different texts"
    print(f"{rates[ctensor] / rates[torch]:.2f} times PyTorch with --threads {args.threads}; {agreement}")


if __name__ == "__main__":
    main()
