"""Calls that a gradient hook puts off until `backward` has stored every `.grad`."""

from __future__ import annotations

import threading
from collections.abc import Callable


class _Passes(threading.local):
    def __init__(self) -> None:
        self.queues: list[dict[Callable[[], object], None]] = []  # an ordered set for each pass, the outermost first


passes = _Passes()


def call_after_backward(callback: Callable[[], object], outermost: bool = False) -> None:
    """Call `callback` once, when this pass has ended well. `autograd.grad` stores nothing, so there it is dropped."""
    if passes.queues:
        passes.queues[0 if outermost else -1][callback] = None
