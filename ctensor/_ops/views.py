"""The views and casts that are other spellings of the extension's own, and those that cut a tensor into pieces."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ctensor import _core, _types
from ctensor._arguments import parse_size
from ctensor._core import DType, Tensor, attach, cut, expand_to_sizes, op, parse_dim, parse_int, parse_tensor, public
from ctensor._typing import Dim, Dims, Int, Ints, MemoryFormat, Sizes

# Describing

attach("layout", property(lambda self: _types.strided, doc="Always `ct.strided`."))
for _kind in ("cuda", "mps", "xpu", "xla", "sparse", "sparse_csr", "nested", "quantized", "mkldnn"):
    attach(f"is_{_kind}", property(lambda self: False, doc="Always False."))
attach("is_cpu", property(lambda self: not self.is_meta, doc="Whether the tensor is no meta tensor."))
attach(
    "nbytes", property(lambda self: self.shape.numel() * self.itemsize, doc="The bytes that a dense copy would take.")
)
attach("_grad", vars(Tensor)["grad"])
attach("nelement", _core.numel)


def _format(self: Tensor, spec: str) -> str:
    return object.__format__(self, spec) if self.ndim or self.is_meta else format(self.item(), spec)


attach("__format__", _format)


@op(function=False, method=True)
def storage_offset(self: Tensor) -> int:
    """Return how many elements into its storage the tensor starts."""
    return _core.geometry_of(self)[1]


@op(function=False, method=True)
def element_size(self: Tensor) -> int:
    """Return the bytes in one element."""
    return self.itemsize


@op(method=True)
def is_complex(input: Tensor) -> bool:
    """Tell whether the dtype is a complex one."""
    return input.dtype.is_complex


@public
def is_tensor(obj: object, /) -> bool:
    """Tell whether `obj` is a tensor."""
    return isinstance(obj, Tensor)


# Casting


@public
def can_cast(from_: DType, to: DType) -> bool:
    """Tell whether a result of dtype `from_` may be written into a tensor of dtype `to`."""
    if not isinstance(from_, DType) or not isinstance(to, DType):
        raise TypeError(f"can_cast: expected two dtypes, not {from_!r} and {to!r}")
    if from_.is_complex or to.is_complex:
        return to.is_complex
    return to.is_floating_point or from_ is _core.bool or not (from_.is_floating_point or to is _core.bool)


@op(function=False, method=True)
def cpu(self: Tensor, memory_format: MemoryFormat | None = None) -> Tensor:
    """Return the tensor itself, unless `memory_format` calls for a copy. A meta tensor has nothing to move."""
    return self.to("cpu", memory_format=memory_format)


@op(function=False, method=True)
def cuda(self: Tensor, device: Any = None, non_blocking: bool = False) -> Tensor:
    """Raise an error: ctensor computes on the CPU."""
    return self.to("cuda")


@op(function=False, method=True)
def type_as(self: Tensor, other: Tensor) -> Tensor:
    """Return the tensor in the dtype of `other`, and on its device."""
    return self.to(other)


# Reordering and regrouping


@op(method=True, inplace=True, view=True)
def swapaxes(input: Tensor, axis0: Dim, axis1: Dim) -> Tensor:
    """Return a view with two dims swapped."""
    return input.transpose(parse_dim(input, axis0, "swapaxes"), parse_dim(input, axis1, "swapaxes"))


@op(method=True, aliases="moveaxis")
def movedim(input: Tensor, source: Dims, destination: Dims) -> Tensor:
    """Return a view with the dims in `source` moved to `destination`, and the others in their old order."""
    sources, places = (
        [parse_dim(input, dim, "movedim") for dim in _core.spread((dims,), None, "movedim")]
        for dims in (source, destination)
    )
    if not len(sources) == len(places) == len(set(sources)) == len(set(places)):
        raise RuntimeError(f"movedim: {source} and {destination} must be equally long and repeat no dim")
    order = [d for d in range(input.ndim) if d not in sources]
    for place, dim in sorted(zip(places, sources, strict=True)):
        order.insert(place, dim)
    return input.permute(order[: input.ndim])


@op(function=False, method=True)
def view_as(self: Tensor, other: Tensor) -> Tensor:
    """Return a view with the shape of `other`."""
    return self.view(other.shape)


@op(function=False, method=True)
def reshape_as(self: Tensor, other: Tensor) -> Tensor:
    """Return the elements in the shape of `other`."""
    return self.reshape(other.shape)


@op(method=True)
def ravel(input: Tensor) -> Tensor:
    """Return the elements as one contiguous dim."""
    return input.contiguous().view(input.numel())


@op(method=True, axis="dim")
def unflatten(input: Tensor, dim: Dim | None = None, sizes: Sequence[Any] | Mapping[str, int] | None = None) -> Tensor:
    """Return a view with one dim split into `sizes`, of which one may be -1. Each may be a pair `(name, size)`."""
    if input.ndim == 0:
        raise RuntimeError("unflatten: a 0-d tensor has no dim to split")
    parts = sizes.items() if isinstance(sizes, Mapping) else _core.spread((sizes,), None, "unflatten")
    pairs = [part if isinstance(part, tuple | list) else (None, part) for part in parts]
    if not pairs:
        raise RuntimeError("unflatten: sizes must not be empty")
    names, lengths = zip(*pairs, strict=True)
    d = parse_dim(input, dim, "unflatten")
    return _core.regrouped(input, d, d, lengths, names, "unflatten")


# Repeating


@op(function=False, method=True)
def expand_as(self: Tensor, other: Tensor) -> Tensor:
    """Return a view expanded to the shape of `other`."""
    return expand_to_sizes(self, tuple(other.shape), "expand_as")


@op(method=True)
def broadcast_to(input: Tensor, *sizes: Sizes, size: Ints | None = None) -> Tensor:
    """Return a view expanded to the given shape."""
    return expand_to_sizes(input, _core.spread(sizes, size, "broadcast_to"), "broadcast_to")


@op()
def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    """Return views of the tensors, all expanded to their common shape."""
    shape = tuple(_core.broadcast_shapes(*[parse_tensor(x, "broadcast_tensors").shape for x in tensors]))
    return tuple([expand_to_sizes(x, shape, "broadcast_tensors") for x in tensors])


# Cutting


def _cut_dim(x: Tensor, dim: Dim | None, name: str) -> tuple[int, int]:
    """Return the dim and its size."""
    if x.ndim == 0:
        raise RuntimeError(f"{name}: a 0-d tensor has no dim to cut")
    d = parse_dim(x, dim, name)
    return d, x.size(d)


@op(method=True, axis="dim")
def narrow(input: Tensor, dim: Dim | None = None, start: Int | None = None, length: Int | None = None) -> Tensor:
    """Return the view of `length` indices along `dim`, from `start` on."""
    if isinstance(start, Tensor) and (start.is_floating_point() or start.dtype is _core.bool or start.numel() != 1):
        raise RuntimeError(f"narrow: start must be one integer, not {start.dtype} of shape {tuple(start.shape)}")
    first, count = parse_int(start, "narrow"), parse_int(length, "narrow")
    d, size = _cut_dim(input, dim, "narrow")
    if not -size <= first <= size:
        raise IndexError(f"narrow: start {first} is out of range for dim {d}, of size {size}")
    first += size if first < 0 else 0
    if not 0 <= count <= size - first:
        raise RuntimeError(f"narrow: {count} indices from {first} on do not fit dim {d}, of size {size}")
    return cut(input, d, [count], first)[0]


def _cut_evenly(x: Tensor, dim: int, size: int, length: int, name: str) -> tuple[Tensor, ...]:
    if length < 0 or (length == 0 and size):
        raise RuntimeError(f"{name}: dim {dim} of shape {tuple(x.shape)} cannot be cut into pieces of {length}")
    full = (size - 1) // length if size else 0
    return cut(x, dim, [length] * full + [size - full * length])


def _cut_to_sizes(x: Tensor, dim: Dim, sizes: Any, name: str) -> tuple[Tensor, ...]:
    lengths = [parse_int(size, name) for size in parse_size(sizes, name)]
    d, size = _cut_dim(x, dim, name)
    if min(lengths, default=0) < 0:
        raise RuntimeError(f"{name}: the sizes {lengths} include a negative one")
    if sum(lengths) != size:
        raise RuntimeError(f"{name}: the sizes {lengths} do not add up to dim {d} of shape {tuple(x.shape)}")
    return cut(x, d, lengths)


@op(method=True, axis="dim")
def split(
    tensor: Tensor, split_size_or_sections: Sizes | None = None, dim: Dim = 0, *, split_size: Sizes | None = None
) -> tuple[Tensor, ...]:
    """Return views along `dim`: of the given lengths, or all of one length but for a shorter last."""
    if split_size is not None and split_size_or_sections is not None:
        raise TypeError("split: expected the sizes once")
    sizes = split_size_or_sections if split_size is None else split_size
    if isinstance(sizes, tuple | list):
        return _cut_to_sizes(tensor, dim, sizes, "split")
    length = parse_int(sizes, "split")
    return _cut_evenly(tensor, *_cut_dim(tensor, dim, "split"), length, "split")


@op(method=True, axis="dim")
def split_with_sizes(input: Tensor, split_sizes: Ints, dim: Dim = 0) -> tuple[Tensor, ...]:
    """Return views of the given lengths along `dim`."""
    return _cut_to_sizes(input, dim, split_sizes, "split_with_sizes")


@op(method=True, axis="dim")
def chunk(input: Tensor, chunks: Int, dim: Dim = 0) -> tuple[Tensor, ...]:
    """Return at most `chunks` views along `dim`, all of one length but for a shorter last."""
    count = parse_int(chunks, "chunk")
    d, size = _cut_dim(input, dim, "chunk")
    if count <= 0:
        raise RuntimeError(f"chunk: expected a positive number of chunks, not {count}")
    return _cut_evenly(input, d, size, (size - 1) // count + 1, "chunk") if size else cut(input, d, [0] * count)


@op(method=True, axis="dim")
def unbind(input: Tensor, dim: Dim = 0) -> tuple[Tensor, ...]:
    """Return the view at each index along `dim`, without that dim."""
    d = _core.parse_real_dim(input, dim, "unbind")
    return cut(input, d, [1] * input.size(d), 0, True)
