"""NVIDIA's kernels. As in PyTorch, their settings have no bearing on the CPU."""

benchmark = False
deterministic = False


def is_available() -> bool:
    """Return False: ctensor computes on the CPU."""
    return False
