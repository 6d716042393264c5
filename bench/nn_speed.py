"""Forward and backward time of the composite functions of `nn.functional`, beside PyTorch's. Needs PyTorch."""

import argparse
import time
from functools import partial

import numpy as np
import torch

import ctensor

rng = np.random.default_rng(0)


def floats(*shape):
    return rng.random(shape, np.float32)


def cases():
    """Yield a function's name, its arguments, the positions of those that get a gradient, and its options."""
    for rows, classes in ((64, 10), (16384, 10), (512, 8192)):
        yield "cross_entropy", [floats(rows, classes), rng.integers(classes, size=rows)], [0], {}
    for shape in ((2, 4, 16, 16), (8, 4, 128, 32), (1, 4, 1024, 64)):
        for options in ({}, {"is_causal": True}):
            yield "scaled_dot_product_attention", [floats(*shape) for _ in range(3)], [0, 1, 2], options
    for shape in ((64, 128), (4096, 256), (64, 64, 256)):
        yield "batch_norm", [floats(*shape), *floats(4, shape[1])], [0, 3, 4], {"training": True}
    for name in ("mse_loss", "huber_loss", "binary_cross_entropy", "binary_cross_entropy_with_logits"):
        yield name, [floats(1024, 256), floats(1024, 256)], [0], {}
    yield "embedding", [rng.integers(1000, size=(32, 128)), floats(1000, 128)], [1], {}
    yield "dropout", [floats(1024, 256)], [0], {}


def step_on(library, name, arrays, learnt, options):
    arguments = [library.tensor(array, requires_grad=i in learnt) for i, array in enumerate(arrays)]
    forward = partial(getattr(library.nn.functional, name), *arguments, **options)
    leaves, upstream = [arguments[i] for i in learnt], library.rand(forward().shape)
    return lambda: library.autograd.grad(forward(), leaves, upstream)


def best_time(step, seconds=0.15):
    times, deadline = [], time.perf_counter() + seconds
    while (began := time.perf_counter()) < deadline or len(times) < 3:
        step()
        times.append(time.perf_counter() - began)
    return min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=ctensor.get_num_threads())
    parser.add_argument("--only", default="", help="a part of a function's name")
    args = parser.parse_args()
    for library in (ctensor, torch):
        library.set_num_threads(args.threads)
    print(f"{'':58}{'ctensor, us':>12}{'PyTorch, us':>12}{'speed-up':>10}")
    for name, arrays, learnt, options in cases():
        if args.only in name:
            ours, theirs = (best_time(step_on(lib, name, arrays, learnt, options)) * 1e6 for lib in (ctensor, torch))
            print(
                f"{f'{name} {arrays[0].shape} ' + ' '.join(options):58}{ours:12.0f}{theirs:12.0f}{theirs / ours:10.2f}"
            )


if __name__ == "__main__":
    main()
