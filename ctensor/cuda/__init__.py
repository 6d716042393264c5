"""Just enough of `torch.cuda` for scripts that ask before they choose a device, or seed every device."""

from ctensor._lazy import import_lazily as _import_lazily

_import_lazily(__name__, "amp")


def is_available() -> bool:
    """Return False: ctensor computes on the CPU."""
    return False


def device_count() -> int:
    """Return 0: ctensor computes on the CPU."""
    return 0


def manual_seed(seed: int) -> None:
    """Seed the current GPU, of which there is none. `ct.manual_seed` seeds the CPU."""


def manual_seed_all(seed: int) -> None:
    """Seed every GPU, of which there are none. `ct.manual_seed` seeds the CPU."""


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """Return False: there is no GPU."""
    return False


def empty_cache() -> None:
    """Free the cached memory of every GPU, of which there are none."""
