"""A progress line that shows on a terminal and nowhere else."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

_BAR_WIDTH = 24
_ERASE_LINE = "\r\x1b[K"


def is_terminal(stream: TextIO) -> bool:
    """Whether a stream goes to a terminal that understands escape codes."""
    return stream.isatty() and os.environ.get("TERM") != "dumb"


@contextmanager
def progress(done: int, total: int, activity: str) -> Iterator[None]:
    """Show a progress bar while the block runs, and erase it afterwards."""
    # With only stderr on the terminal, as under `| tee`, another process writes there too and would garble the line.
    if not (is_terminal(sys.stdout) and is_terminal(sys.stderr)):
        yield
        return
    line = f"[{'#' * (_BAR_WIDTH * done // total):.<{_BAR_WIDTH}}] {done}/{total}  {activity}"
    # A line that wraps cannot be erased.
    print(line[: shutil.get_terminal_size().columns - 1], end="", file=sys.stderr, flush=True)
    try:
        yield
    finally:
        print(_ERASE_LINE, end="", file=sys.stderr, flush=True)
