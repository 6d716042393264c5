"""The writes by index or mask that are composed of simpler ones."""

from __future__ import annotations

from math import nan

from ctensor import _core
from ctensor._arguments import holds_everywhere
from ctensor._core import Tensor, op, parse_dim, parse_flag, parse_tensor
from ctensor._ops.arithmetic import where
from ctensor._typing import Dim, Number
from ctensor.autograd import no_grad


@op(method=True, inplace=True, out=True)
def masked_scatter(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """Return a copy with the first elements of `source` put, in row-major order, wherever `mask` holds."""
    op = "masked_scatter"
    if mask.dtype != _core.bool or source.dtype != input.dtype:
        raise RuntimeError(f"{op}: expected a bool mask and a source of {input.dtype}")
    input, mask = _core.broadcast_tensors(input, mask)
    selected = mask.sum()
    count = source.numel() if selected.is_meta else int(selected)
    if count > source.numel():
        raise RuntimeError(f"{op}: the mask selects {count} elements, but the source has shape {tuple(source.shape)}")
    return input.index_put((mask,), source.reshape(-1)[:count]).contiguous()


@op(function=False, method=True)
def fill_diagonal_(self: Tensor, fill_value: Number, wrap: bool = False) -> Tensor:
    """Set the elements whose indices are all equal. With `wrap`, a tall matrix starts again after skipping a row."""
    if self.ndim < 2 or (self.ndim > 2 and len(set(self.shape)) > 1):
        raise RuntimeError(f"fill_diagonal_: expected a matrix, or more dims of one size, not {tuple(self.shape)}")
    wraps = parse_flag(wrap, "fill_diagonal_") and self.ndim == 2
    for start in range(0, len(self), self.size(1) + 1) if wraps and self.numel() else [0]:
        diagonal = self[start:]
        while diagonal.ndim > 1:
            diagonal = diagonal.diagonal()
        diagonal.fill_(fill_value)
    return self


class _Groups:
    """What `scatter_reduce` reduces: each element of a table, and those of the source that are sent to it."""

    def __init__(self, dim: int, index: Tensor) -> None:
        self.dim, self.index = dim, index

    def total(self, own: Tensor, sent: Tensor) -> Tensor:
        return own.scatter_add(self.dim, self.index, sent)

    def count(self, own: Tensor, sent: Tensor) -> Tensor:
        return self.total(own.long(), sent.long())

    def extreme(self, own: Tensor, sent: Tensor, competes: Tensor, largest: bool) -> Tensor:
        """An element of `own` counts only where it `competes`. Ties share the gradient."""
        with no_grad():
            ordered, order = sent.sort(self.dim, descending=not largest)
            best = own.scatter(self.dim, self.index.gather(self.dim, order), ordered)  # the last assignment stays
            best = where(competes, best.maximum(own) if largest else best.minimum(own), best)
            if own.is_floating_point():
                best = best.masked_fill(self.count(own.isnan() & competes, sent.isnan()) > 0, nan)
        if not _is_tracked(own, sent):
            return best
        own_wins, sent_wins = (own == best) & competes, sent == best.gather(self.dim, self.index)
        moves = self.total(where(own_wins, _motion(own), 0), where(sent_wins, _motion(sent), 0))
        return _moved(best, moves / self.count(own_wins, sent_wins).clamp_min(1))

    def mean(self, own: Tensor, sent: Tensor, competes: Tensor) -> Tensor:
        sizes = self.count(competes, _core.ones_like(sent))
        if not own.is_floating_point():
            return self.total(own.long(), sent.long()) // sizes
        mean = self.total(own, sent) / sizes
        if holds_everywhere(mean.isfinite()):
            return mean
        # A sum may have overflowed, which the sum of the shares cannot.
        return where(mean.isfinite(), mean, self.total(own / sizes, sent / sizes.gather(self.dim, self.index)))

    def product(self, own: Tensor, sent: Tensor) -> Tensor:
        """The first two derivatives are right with any number of zeros."""
        value = own.detach().scatter(self.dim, self.index, sent.detach(), reduce="multiply")
        if not _is_tracked(own, sent):
            return value
        own, sent = own.double(), sent.double()  # a derivative may be in range where the product is not
        own_zero, sent_zero = own == 0, sent == 0
        own_rest, sent_rest = own.masked_fill(own_zero, 1), sent.masked_fill(sent_zero, 1)
        rest = own_rest.detach().scatter(self.dim, self.index, sent_rest.detach(), reduce="multiply")
        rest = rest * self.total(_relative_motion(own_rest), _relative_motion(sent_rest)).exp()

        # The product of the zeros, as a function of them: a, or ab = ((a + b)^2 - a^2 - b^2) / 2, or flat.
        own, sent = where(own_zero, own, 0), where(sent_zero, sent, 0)
        zeros = self.count(own_zero, sent_zero)
        first, second = self.total(own, sent), self.total(own * own, sent * sent)
        of_zeros = where(zeros == 1, first, where(zeros == 2, (first * first - second) / 2, zeros == 0))
        return _moved(value.double(), rest * of_zeros).to(value.dtype)


def _is_tracked(a: Tensor, b: Tensor) -> bool:
    return _core.is_grad_enabled() and (a.requires_grad or b.requires_grad)


def _motion(x: Tensor) -> Tensor:
    """Return zeros that have the derivatives of the finite elements of `x`."""
    return where(x.isfinite(), x - x.detach(), 0)


def _moved(value: Tensor, like: Tensor) -> Tensor:
    """Return `value` with the derivatives of `like`. Subtracting a zero, unlike adding one, keeps a -0."""
    return value - _motion(-like)


def _relative_motion(x: Tensor) -> Tensor:
    """Return zeros that have the derivatives of `log(abs(x))`."""
    return where(x.isfinite(), x / x.detach(), 1).log()


@op(method=True, inplace=True, out=True, axis="dim")
def scatter_reduce(
    input: Tensor,
    dim: Dim | None = None,
    index: Tensor | None = None,
    src: Tensor | None = None,
    reduce: str | None = None,
    *,
    include_self: bool = True,
) -> Tensor:
    """Like `scatter`, but what meets in a place is reduced by "sum", "prod", "mean", "amax" or "amin".

    Without `include_self`, an element of `input` counts only if nothing is sent to its place.
    """
    op = "scatter_reduce"
    d, index, src = parse_dim(input, dim, op), parse_tensor(index, op), parse_tensor(src, op)
    if reduce not in ("sum", "prod", "mean", "amax", "amin"):
        raise RuntimeError(f"{op}: reduce must be 'sum', 'prod', 'mean', 'amax' or 'amin', not {reduce!r}")
    if src.dtype != input.dtype:
        raise RuntimeError(f"{op}: the source must be {input.dtype} too, not {src.dtype}")
    if index.numel() == 0:  # of any shape
        return input.scatter_add(d, index, src)
    if src.ndim != index.ndim or any(have < need for have, need in zip(src.shape, index.shape, strict=True)):
        raise RuntimeError(f"{op}: a source of shape {tuple(src.shape)} is short of an index of {tuple(index.shape)}")
    wide = _core.promote_types(input.dtype, _core.float32) if input.is_floating_point() else input.dtype
    own, sent = input.to(wide), src[tuple(map(slice, index.shape))].rename(None).to(wide)
    groups = _Groups(d, index.rename(None))
    competes = _core.ones_like(own, dtype=_core.bool).scatter(d, index, parse_flag(include_self, op))
    if reduce in ("amax", "amin"):
        out = groups.extreme(own, sent, competes, reduce == "amax")
    elif reduce == "prod":
        out = groups.product(own.masked_fill(~competes, 1), sent)
    elif reduce == "mean":
        out = groups.mean(own.masked_fill(~competes, 0), sent, competes)
    else:
        out = groups.total(own.masked_fill(~competes, 0), sent)
    return out.to(input.dtype).contiguous()
