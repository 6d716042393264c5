"""A small decoder has the same logits alone and in a batch, whole and cached, on every target and thread count."""

import pytest
from helpers.compare import assert_same_bits
from helpers.running import threads

import ctensor as ct
import ctensor.nn.functional as F
from ctensor import nn

VOCABULARY, WIDTH, HEAD, SHARED, LENGTH = 50, 48, 12, 2, 131  # the length is past a block of keys


def rotated(x, first):
    angles = ct.arange(first, first + x.size(2))[:, None] * 1000 ** (-ct.arange(0, HEAD, 2) / HEAD)
    cos, sin, (a, b) = angles.cos().to(x.dtype), angles.sin().to(x.dtype), x.chunk(2, -1)
    return ct.cat([a * cos - b * sin, b * cos + a * sin], -1)


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.first_norm, self.second_norm = nn.RMSNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.qkv, self.mix = nn.Linear(WIDTH, WIDTH + 2 * SHARED * HEAD), nn.Linear(WIDTH, WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 2 * 260), nn.Linear(260, WIDTH)  # past a chain of a product

    def forward(self, x, past):
        heads = self.qkv(self.first_norm(x)).unflatten(-1, (-1, HEAD)).transpose(1, 2)
        q, k, v = heads.split([WIDTH // HEAD, SHARED, SHARED], 1)
        q, k = (rotated(y, past[0].size(2) if past else 0) for y in (q, k))
        if past:
            k, v = ct.cat([past[0], k], 2), ct.cat([past[1], v], 2)
        attended = F.scaled_dot_product_attention(q, k, v, is_causal=not past, enable_gqa=True)
        x = x + self.mix(attended.transpose(1, 2).flatten(2))
        gate, up = self.up(self.second_norm(x)).chunk(2, -1)
        return x + self.down(F.silu(gate) * up), (k, v)


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.layers = nn.Embedding(VOCABULARY, WIDTH), nn.ModuleList([Layer(), Layer()])

    def forward(self, tokens, cache):
        x = self.embedding(tokens)
        for i, layer in enumerate(self.layers):
            x, cache[i] = layer(x, cache.get(i))
        return F.linear(x, self.embedding.weight).float()


@pytest.fixture(scope="module", params=[ct.float32, ct.bfloat16], ids=str)
def model_and_batch(request):
    ct.manual_seed(0)
    model, tokens = Decoder().to(request.param).requires_grad_(False), ct.randint(VOCABULARY, (8, LENGTH))
    return model, tokens, model(tokens, {})


@pytest.mark.parametrize("count", [1, 3])
def test_logits_are_identical(model_and_batch, target, count):
    (model, tokens, logits), cache = model_and_batch, {}
    assert logits.isfinite().all() and logits.std() > 1
    with threads(count):
        assert_same_bits(model(tokens[:, :40], {}), logits[:, :40])
        assert_same_bits(model(tokens[5:6], {}), logits[5:6])
        assert_same_bits(ct.cat([model(token, cache) for token in tokens[5:6].split(1, 1)], 1), logits[5:6])
