"""Apple's GPUs."""


def is_available() -> bool:
    """Return False: ctensor computes on the CPU."""
    return False
