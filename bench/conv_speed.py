"""Time convolutions and their two gradients beside PyTorch, on one thread, and print a Markdown table.

The clock is the thread's CPU time, so other programs disturb it little. For AVX2, set CTENSOR_TARGET=avx2,
ATEN_CPU_CAPABILITY=avx2 and ONEDNN_MAX_CPU_ISA=AVX2.
"""

import time
from collections.abc import Callable
from typing import Any

import torch

import ctensor as ct

Shape = tuple[int, ...]

LAYERS: list[tuple[str, Shape, Shape, int]] = [  # the input, the weight and the stride
    ("3x3", (4, 64, 56, 56), (64, 64, 3, 3), 1),
    ("3x3, channels last", (8, 256, 14, 14), (256, 256, 3, 3), 1),
    ("3x3, few pixels", (1, 512, 7, 7), (512, 512, 3, 3), 1),
    ("3x3, stride 2", (8, 64, 56, 56), (128, 64, 3, 3), 2),
    ("7x7, stride 2", (4, 3, 224, 224), (64, 3, 7, 7), 2),
    ("1x1", (8, 256, 28, 28), (128, 256, 1, 1), 1),
    ("depthwise 3x3", (4, 144, 56, 56), (144, 1, 3, 3), 1),
    ("5 taps", (8, 64, 1024), (128, 64, 5), 1),
]
ROUNDS = 6


def passes(library: Any, label: str, x_shape: Shape, weight_shape: Shape, stride: int) -> list[Callable[[], Any]]:
    """Return the forward pass, and the backward pass to both operands."""
    layout = library.channels_last if "channels last" in label else library.contiguous_format
    x, weight = (library.empty(s, memory_format=layout).normal_().requires_grad_() for s in (x_shape, weight_shape))
    convolve = getattr(library, f"conv{len(x_shape) - 2}d")

    def forward() -> Any:
        return convolve(x, weight, None, stride, weight_shape[-1] // 2, 1, x_shape[1] // weight_shape[1])

    y = forward()
    return [forward, lambda: library.autograd.grad(y, (x, weight), y, retain_graph=True)]


def milliseconds(call: Callable[[], Any]) -> float:
    start = time.thread_time()
    call()
    return (time.thread_time() - start) * 1e3


def main() -> None:
    ct.set_num_threads(1)
    torch.set_num_threads(1)
    print("| layer | input | outputs | forward, ms | ratio | backward, ms | ratio |\n" + "| --- " * 7 + "|")
    for layer in LAYERS:
        cells = [layer[0], "x".join(map(str, layer[1])), str(layer[2][0])]
        for pair in zip(passes(ct, *layer), passes(torch, *layer), strict=True):
            rounds = [[milliseconds(call) for call in pair] for _ in range(ROUNDS)]
            ours, theirs = map(min, zip(*rounds, strict=True))
            cells += [f"{ours:.1f}", f"{theirs / ours:.1f}"]
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
