"""Dropout."""

import ctensor as ct
from ctensor._core import Tensor, op
from ctensor.nn.functional._precision import weighted, widened


def check_probability(p: float, op: str) -> None:
    if not 0 <= p <= 1:
        raise ValueError(f"{op}: the dropout probability must be between 0 and 1, not {p}")


@op(module="nn.functional")
def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """If `training`, zero each element with probability `p` and divide the others by `1 - p`."""
    check_probability(p, "dropout")
    if not training or p == 0:
        return input
    x = widened(input, "dropout")
    factors = ct.where(ct.rand(x.shape, dtype=ct.float32) >= p, x.new_full((), 1 / (1 - p) if p < 1 else 0), 0)
    if not x.is_contiguous():  # the result is laid out as the factors are
        factors = ct.empty_like(x).copy_(factors)
    out = weighted(factors, x)  # a dropped inf is 0 too
    return input.copy_(out) if inplace else out.to(input.dtype)
