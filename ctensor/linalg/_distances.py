"""The distances between two sets of points."""

from __future__ import annotations

from math import inf

from ctensor import _core
from ctensor._core import Primitive, Task, Tensor, grad_div, launch_linalg, widened
from ctensor._families import MATRIX_BATCH
from ctensor._limits import finfo
from ctensor._ops.norms import vector_norm
from ctensor.linalg._checks import check_same_dtype, common_batch, matrices, over
from ctensor.linalg._elimination import row_major

_METRICS = {0.0: 0, 1.0: 1, 2.0: 2, inf: 3}  # as in ops/linalg/kernels.h


def _distances(x: Tensor, y: Tensor, p: float) -> Tensor:
    out = x.new_empty((*x.shape[:-1], y.shape[-2]))
    if out.numel():
        launch_linalg(b"distances", _METRICS[p], (out, row_major(x), row_major(y.mT)), "cdist")
    return out


def _weighted_differences(x: Tensor, y: Tensor, weights: Tensor) -> Tensor:
    out = x.new_empty(x.shape)
    if out.numel():
        launch_linalg(b"weighted_differences", 0, (out, row_major(x), row_major(y), row_major(weights)), "cdist")
    return out


def _differences(x: Tensor, y: Tensor) -> Tensor:
    return x.unsqueeze(-2) - y.unsqueeze(-3)


def _weighted_differences_vjp(task: Task, g: Tensor) -> tuple[Tensor, ...]:
    x, y, weights = map(task.load, range(3))
    return g * weights.sum(-1, True), -(weights.mT @ g), (_differences(x, y) * g.unsqueeze(-2)).sum(-1)


def _distances_vjp(task: Task, g: Tensor) -> tuple[Tensor | None, ...]:
    """A distance of zero has no gradient. Only the Euclidean one is computed without all the differences in memory."""
    x, y, distances, (p,) = task.load(0), task.load(1), task.load(-1), task.params
    if p == 0:
        return _core.zeros_like(x), _core.zeros_like(y)
    if p == 2:
        # The reciprocal of a subnormal distance overflows. A point that is not finite acts only through its weights.
        weights = grad_div(g, _core.where(distances < finfo(x.dtype).tiny, inf, distances))
        x, y = _core.where(x.isfinite(), x, 0), _core.where(y.isfinite(), y, 0)
        of_x = WEIGHTED_DIFFERENCES.run((x, y, weights)) if task.wants(0) else None
        return of_x, WEIGHTED_DIFFERENCES.run((y, x, weights.mT)) if task.wants(1) else None
    differences = _differences(x, y)
    terms = differences.sign() * g.unsqueeze(-1)
    if p == inf:
        terms = _core.where(differences.abs() == distances.unsqueeze(-1), terms, 0)
    return terms.sum(-2), -terms.sum(-3)


DISTANCES = Primitive("cdist", MATRIX_BATCH, _distances, _distances_vjp, ((0, 1, -1),) * 2)
WEIGHTED_DIFFERENCES = Primitive(
    "weighted_differences", MATRIX_BATCH, _weighted_differences, _weighted_differences_vjp, ((0, 1, 2),) * 3
)


def distances_between(first: Tensor, second: Tensor, p: float) -> Tensor:
    check_same_dtype(first, second, "cdist")
    if first.is_complex():
        raise RuntimeError("cdist: not defined for complex tensors; pass view_as_real(x).flatten(-2)")
    x, y, p = matrices(widened(first), "cdist"), matrices(widened(second), "cdist"), _core.parse_number(p, "cdist")
    if x.shape[-1] != y.shape[-1]:
        raise RuntimeError(f"cdist: the points of shapes {tuple(x.shape)} and {tuple(y.shape)} differ in length")
    if not p >= 0:
        raise RuntimeError(f"cdist: p must not be negative, but is {p}")
    batch = common_batch(x, y, "cdist")
    x, y = over(batch, x), over(batch, y)
    return (DISTANCES.run((x, y), (p,)) if p in _METRICS else vector_norm(_differences(x, y), p, -1)).to(first.dtype)
