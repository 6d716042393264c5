"""Finding the op that gives a NaN gradient."""

from __future__ import annotations

import linecache
import sys
from types import FrameType

from ctensor import _core
from ctensor._runtime.scoped import Scoped

__all__ = ["detect_anomaly", "set_detect_anomaly"]


class _Origin:
    """The lines outside ctensor that are being run. Their text is read only if it is shown."""

    def __init__(self) -> None:
        self._lines: list[tuple[str, int, str]] = []
        frame: FrameType | None = sys._getframe()
        while frame:
            if str(frame.f_globals.get("__name__")).partition(".")[0] != "ctensor":
                self._lines.append((frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name))
            frame = frame.f_back

    def __str__(self) -> str:
        return "\n".join(
            f'  File "{file}", line {line}, in {function}\n    {linecache.getline(file, line).strip()}'.rstrip()
            for file, line, function in reversed(self._lines)
        )


def _switch(mode: bool, check_nan: bool) -> tuple[object, bool]:
    return _core._swap_anomaly_mode(_Origin if mode else None, check_nan)


class detect_anomaly(Scoped):
    """Note where each op is called, and show that line if its gradient fails or, with `check_nan`, holds a NaN.

    A context manager and a decorator, which affects all threads. It is slow, and meant for debugging.
    """

    def __init__(self, check_nan: bool = True) -> None:
        super().__init__()
        self._check_nan = check_nan

    def _apply(self) -> tuple[object, bool]:
        return _switch(True, self._check_nan)

    def _restore(self, previous: tuple[object, bool]) -> None:
        _core._swap_anomaly_mode(*previous)


class set_detect_anomaly:
    """Turn `detect_anomaly` on or off. A plain call takes effect for good; it is also a context manager."""

    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        self._previous = _switch(mode, check_nan)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        _core._swap_anomaly_mode(*self._previous)
