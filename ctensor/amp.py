"""Mixed precision, for scripts that switch it off or aim it at a GPU. There is none on the CPU."""

from __future__ import annotations

import warnings
from typing import Any, TypeVar

from ctensor import _core, _types
from ctensor._core import DType

__all__ = ["GradScaler", "autocast", "get_autocast_dtype", "is_autocast_available", "is_autocast_enabled"]

_T = TypeVar("_T")


def _switch_off(name: str, device: str, enabled: bool) -> None:
    """Refuse mixed precision on the CPU. Aimed at an absent device it has no effect, as in PyTorch."""
    kind = _types.device(device).type
    if enabled and kind == "cpu":
        raise NotImplementedError(
            f"{name}: ctensor has no mixed precision on the CPU. Pass enabled=False, or cast the model to 16 bits"
        )
    if enabled:
        warnings.warn(f"{name} is disabled, since there is no {kind} device", stacklevel=3)


class autocast:
    """A context and decorator that changes nothing. Enabling it for the CPU is an error."""

    def __init__(
        self, device_type: str, dtype: DType | None = None, enabled: bool = True, cache_enabled: bool | None = None
    ) -> None:
        _switch_off("autocast", device_type, enabled)

    def __enter__(self) -> autocast:
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def __call__(self, func: _T) -> _T:
        return func


def is_autocast_available(device_type: str) -> bool:
    """Return False: `autocast` casts on no device."""
    return False


def is_autocast_enabled(device_type: str = "cuda") -> bool:
    """Return False: `autocast` casts on no device."""
    return False


def get_autocast_dtype(device_type: str) -> DType:
    """Return the dtype that `autocast` has by default for a kind of device."""
    return _core.bfloat16 if _types.device(device_type).type == "cpu" else _core.float16


class GradScaler:
    """A disabled scaler: the scale is 1, and `step` is the optimizer's. Enabling it for the CPU is an error."""

    def __init__(
        self,
        device: str = "cuda",
        init_scale: float = 65536.0,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        _switch_off("GradScaler", device, enabled)

    def is_enabled(self) -> bool:
        """Return False."""
        return False

    def get_scale(self) -> float:
        """Return 1."""
        return 1.0

    def scale(self, outputs: _T) -> _T:
        """Return `outputs`."""
        return outputs

    def unscale_(self, optimizer: Any) -> None:
        """Leave the gradients, which were never scaled."""

    def step(self, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        """Call `optimizer.step`."""
        return optimizer.step(*args, **kwargs)

    def update(self, new_scale: float | None = None) -> None:
        """Leave the scale at 1."""

    def state_dict(self) -> dict[str, Any]:
        """Return an empty dict."""
        return {}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Leave the scale at 1, whatever an enabled scaler has saved."""
