"""NVIDIA's kernels. As in PyTorch, their settings have no bearing on the CPU."""

allow_tf32 = True
benchmark = False
deterministic = False


def is_available() -> bool:
    """Return False: ctensor computes on the CPU."""
    return False
