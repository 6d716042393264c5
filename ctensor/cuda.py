"""Just enough of `torch.cuda` for scripts that ask before they choose a device."""


def is_available() -> bool:
    """Return False: ctensor computes on the CPU."""
    return False


def device_count() -> int:
    """Return 0: ctensor computes on the CPU."""
    return 0
