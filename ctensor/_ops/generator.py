"""The source of random numbers. See Note [Random stream]."""

from __future__ import annotations

import operator
import os
import struct
from typing import TYPE_CHECKING, Any, SupportsIndex

from ctensor import _core, _types
from ctensor._core import Tensor, export
from ctensor._typing import Device

if TYPE_CHECKING:
    from typing_extensions import Self

_STATE = struct.Struct("=QQ")  # the seed and the position
_DEFAULT_SEED = 67280421310721  # as in PyTorch


class Generator(_core.RandomStream):
    """A stream of random numbers: a seed, and how much of its stream is used. Threads may share one."""

    __module__ = "ctensor._core"  # where stored pickles look for it

    def __init__(self, device: Device | None = None) -> None:
        if _core.names_meta(device):
            raise RuntimeError("Generator: the meta device draws no numbers; use the CPU")
        self._state = _DEFAULT_SEED, 0

    @property
    def device(self) -> _types.device:
        return _types.device("cpu")

    def manual_seed(self, seed: SupportsIndex) -> Self:
        """Start the stream of `seed`, and return the generator. A negative seed counts back from 2**64."""
        if isinstance(seed, bool) or not hasattr(type(seed), "__index__"):
            raise RuntimeError(f"manual_seed: expected an int, not {type(seed).__name__}")
        number = operator.index(seed)
        if not -(2**63) <= number < 2**64:
            raise ValueError("manual_seed: the seed overflows 64 bits")
        self._state = number % 2**64, 0
        return self

    def seed(self) -> int:
        """Take a seed from the operating system, and return it."""
        return self.manual_seed(int.from_bytes(os.urandom(8), "little")).initial_seed()

    def initial_seed(self) -> int:
        """Return the seed."""
        return self._state[0]

    def get_state(self) -> Tensor:
        """Return the seed and the position, as 16 uint8."""
        return _core.tensor(list(_STATE.pack(*self._state)), dtype=_core.uint8, device="cpu")

    def set_state(self, new_state: Tensor) -> Self:
        """Go on from what `get_state` returned, and return the generator."""
        state = _core.parse_tensor(new_state, "set_state")
        if state.dtype is not _core.uint8:
            raise TypeError(f"set_state: a generator's state is uint8, not {str(state.dtype).partition('.')[2]}")
        if state.shape != (_STATE.size,):
            raise RuntimeError(f"set_state: a ctensor generator's state has shape (16,), not {tuple(state.shape)}")
        self._state = _STATE.unpack(bytes(state.tolist()))
        return self

    def clone_state(self) -> Generator:
        """Return a new generator in the same state."""
        return Generator().set_state(self.get_state())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (), self.get_state()

    def __setstate__(self, state: Tensor) -> None:
        self.set_state(state)


export("Generator", Generator)
export("default_generator", Generator()).seed()
