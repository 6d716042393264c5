"""Whole training runs: the same bits everywhere, PyTorch's loss curve, and flat memory."""

import gc
import sys

import numpy as np
import pytest
from helpers.compare import assert_close, assert_same_bits
from helpers.running import threads

import ctensor as ct
from ctensor import nn

STEPS, BATCH, LENGTH, WIDTH, TOKENS = 50, 8, 16, 32, 11


def transformer(lib, dropout):
    nn = lib.nn

    class Transformer(nn.Module):
        def __init__(self):
            super().__init__()
            self.places = nn.Parameter(lib.randn(LENGTH, WIDTH) / 10)
            self.tokens = nn.Embedding(TOKENS, WIDTH)
            self.norm = nn.LayerNorm(WIDTH)
            self.attention = nn.MultiheadAttention(WIDTH, 2, dropout, batch_first=True)
            self.mlp = nn.Sequential(  # wide enough for its work to be shared among threads
                nn.RMSNorm(WIDTH), nn.Linear(WIDTH, 512), nn.GELU(), nn.Linear(512, WIDTH), nn.Dropout(dropout)
            )
            self.head = nn.Linear(WIDTH, TOKENS, bias=False)
            self.head.weight = self.tokens.weight
            self.register_buffer("future", lib.ones(LENGTH, LENGTH).triu(1).bool(), persistent=False)

        def forward(self, tokens):
            x = self.tokens(tokens) + self.places
            y = self.norm(x)
            x = x + self.attention(y, y, y, attn_mask=self.future, need_weights=False)[0]
            return self.head(x + self.mlp(x)) / 8

    return Transformer()


class Run:
    """Learns to continue arithmetic progressions."""

    def __init__(self, lib=ct, seed=0, dropout=0.1):
        lib.manual_seed(seed)
        self.lib, self.model = lib, transformer(lib, dropout)
        self.optimizer = lib.optim.AdamW(self.model.parameters(), lr=5e-3)
        self.schedule = lib.optim.lr_scheduler.CosineAnnealingLR(self.optimizer, STEPS)
        self.parts = {"model": self.model, "optimizer": self.optimizer, "schedule": self.schedule}

    def train(self, steps):
        lib, losses = self.lib, []
        for step in steps:
            start, stride = np.random.default_rng(step).integers((0, 1), (TOKENS, 3), (BATCH, 2)).T[..., None]
            text = lib.tensor((start + stride * np.arange(LENGTH + 1)) % TOKENS)
            loss = lib.nn.functional.cross_entropy(self.model(text[:, :-1]).mT, text[:, 1:], label_smoothing=0.05)
            self.optimizer.zero_grad()
            loss.backward()
            lib.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
            self.optimizer.step()
            self.schedule.step()
            losses.append(loss.item())
        return losses

    def weights(self):
        return ct.cat([parameter.flatten() for parameter in self.model.parameters()])


@pytest.fixture(scope="module")
def reference():
    run = Run()
    with threads(1):
        losses = run.train(range(STEPS))
    assert losses[-1] < losses[0] / 3
    return losses, run.weights()


@pytest.mark.parametrize("count", [1, 2, 5])
def test_the_same_bits_on_every_target_and_thread_count(reference, target, count):
    with threads(count):
        run = Run()
        assert run.train(range(STEPS)) == reference[0]
    assert_same_bits(run.weights(), reference[1])


def test_the_same_bits_when_saved_and_resumed(reference, target, tmp_path):
    pytest.importorskip("safetensors")
    run, path = Run(), tmp_path / "checkpoint.safetensors"
    losses = run.train(range(STEPS // 2))
    ct.save({name: part.state_dict() for name, part in run.parts.items()} | {"random": ct.get_rng_state()}, path)

    run, checkpoint = Run(seed=1), ct.load(path)
    for name, part in run.parts.items():
        part.load_state_dict(checkpoint[name])
    ct.set_rng_state(checkpoint["random"])
    with threads(5):
        assert losses + run.train(range(STEPS // 2, STEPS)) == reference[0]
    assert_same_bits(run.weights(), reference[1])


def test_the_loss_curve_follows_pytorch(torch):
    ours, theirs = Run(ct, dropout=0.0), Run(torch, dropout=0.0)  # the random streams differ
    theirs.model.load_state_dict({key: torch.tensor(x.numpy()) for key, x in ours.model.state_dict().items()})
    assert_close(ours.train(range(STEPS)), theirs.train(range(STEPS)), 1e-4)


def test_memory_is_flat_over_ten_thousand_steps():
    model = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Dropout(0.1), nn.Linear(8, 3))
    optimizer = ct.optim.Adam(model.parameters())

    def usage_after(steps):
        for _ in range(steps):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(ct.randn(6, 4)), ct.randint(3, (6,))).backward()
            optimizer.step()
        stats = ct._core.memory_stats()
        return stats["in_use"], stats["cached"], sys.getallocatedblocks()

    gc.collect()
    gc.disable()  # reference counts alone must do
    try:
        before, after = usage_after(2500), usage_after(10_000)  # the first fills the free lists of Python
    finally:
        gc.enable()
    assert after[:2] == before[:2]
    assert after[2] - before[2] < 500  # a leak of one object a step would be 10,000
