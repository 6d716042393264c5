"""`torch.accelerator`, for scripts that ask before they choose a device."""


def is_available() -> bool:
    """Return False: ctensor computes on the CPU."""
    return False


def device_count() -> int:
    """Return 0: ctensor computes on the CPU."""
    return 0


def current_accelerator(check_available: bool = False) -> None:
    """Return None: ctensor computes on the CPU."""
