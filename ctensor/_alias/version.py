"""The version of PyTorch that the alias stands for."""

from __future__ import annotations

import re
from typing import Any


class TorchVersion(str):
    """Orders as a version, against strings and tuples: "2.13" is above "2.2"."""

    @staticmethod
    def _numbers(version: Any) -> tuple[int, ...]:
        text = ".".join(map(str, version)) if isinstance(version, tuple) else str(version)
        release = re.split(r"[^\d.]", text.removeprefix("v"))[0]
        return (*(int(part) for part in release.split(".") if part), 0, 0)[:3]

    def __lt__(self, other: Any) -> bool:
        return self._numbers(self) < self._numbers(other)

    def __gt__(self, other: Any) -> bool:
        return self._numbers(self) > self._numbers(other)

    def __le__(self, other: Any) -> bool:
        return not self > other

    def __ge__(self, other: Any) -> bool:
        return not self < other


VERSION = TorchVersion("2.13.0")
