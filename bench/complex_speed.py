"""Time complex ops beside PyTorch, on one thread, and print a Markdown table of microseconds.

The clock is the thread's CPU time, so other programs disturb it little.
"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

import ctensor as ct

OPS: dict[str, Callable[[Any, Any], Any]] = {
    "a + b": lambda a, b: a + b,
    "a * b": lambda a, b: a * b,
    "a / b": lambda a, b: a / b,
    "a.abs()": lambda a, b: a.abs(),
    "a.exp()": lambda a, b: a.exp(),
    "a @ b": lambda a, b: a @ b,
    "a @ b[0]": lambda a, b: a @ b[0],
    "a[0] @ b": lambda a, b: a[0] @ b,
}
COLUMNS = [("complex64", 4), ("complex64", 256), ("complex64", 1024), ("complex128", 256)]
ROUNDS = 6


def microseconds(library: Any, function: Callable[[Any, Any], Any], dtype: str, side: int) -> float:
    a, b = library.tensor(np.random.default_rng(0).standard_normal((2, side, 2 * side)).view(complex).astype(dtype))
    calls, times = max(1, 512 // side), []
    for _ in range(ROUNDS):
        start = time.thread_time()
        for _ in range(calls):
            function(a, b)
        times.append((time.thread_time() - start) / calls * 1e6)
    return min(times)


def cell(*case: Any) -> str:
    ours, theirs = (microseconds(library, *case) for library in (ct, torch))
    return f"{float(f'{ours:.2g}'):,g} ({float(f'{theirs:.2g}'):,g})"


def main() -> None:
    ct.set_num_threads(1)
    torch.set_num_threads(1)
    print("| op |", " | ".join(f"`{dtype}`, {side} x {side}" for dtype, side in COLUMNS), "|")
    print("| --- " * (len(COLUMNS) + 1) + "|")
    for label, function in OPS.items():
        print(f"| `{label}` |", " | ".join(cell(function, *column) for column in COLUMNS), "|")


if __name__ == "__main__":
    main()
