"""Convolutions and transposed convolutions.

Three primitives give the output, the input and the weight from the other two. Each one's gradients are the other two,
so there are derivatives of every order. Their params are the geometry, the result's shape and its memory format.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from ctensor import _families
from ctensor._core import Primitive, Task, Tensor, bool as bool_, int64, launch_convolution, op, parse_int, widened
from ctensor._layouts import has_channels_last
from ctensor._typing import Int, Sizes

Shape = tuple[int, ...]

_LARGEST_EXTENT = 1 << 61  # so that no sum of a few coordinates overflows in the kernels


class Geometry(NamedTuple):
    """Where the taps lie. The padding is that before each dim; the output's size implies that after it."""

    op: str
    stride: Shape
    padding: Shape
    dilation: Shape
    groups: int


def _keeps_channels_last(a: Tensor, b: Tensor) -> bool:
    return has_channels_last(a) or has_channels_last(b)


def _output(x: Tensor, weight: Tensor, geometry: Geometry, shape: Shape, bias: Tensor | None = None) -> Tensor:
    return OUTPUT.run((x, weight, bias), (geometry, shape, _keeps_channels_last(x, weight)), geometry.op)


def _input(y: Tensor, weight: Tensor, geometry: Geometry, shape: Shape, bias: Tensor | None = None) -> Tensor:
    return INPUT.run((y, weight, bias), (geometry, shape, _keeps_channels_last(y, weight)), geometry.op)


def _layer_vjp(task: Task, g: Tensor) -> Any:
    geometry, _, channels_last = task.params
    is_transposed = task.primitive is INPUT
    gradients: list[Tensor | None] = [None, None, None]
    if task.wants(0):
        adjoint = OUTPUT if is_transposed else INPUT
        gradients[0] = adjoint.run((g, task.load(1), None), (geometry, task.shape_of(0), channels_last), geometry.op)
    if task.wants(1):
        operands = (task.load(0), g) if is_transposed else (g, task.load(0))
        gradients[1] = WEIGHT.run(operands, (geometry, task.shape_of(1), channels_last), geometry.op)
    if task.wants(2):  # a sum along one dim has the same bits in every layout
        gradients[2] = g.rename(None).flatten(2).sum(2).sum(0)
    return gradients


def _weight_vjp(task: Task, g: Tensor) -> Any:
    geometry = task.params[0]
    return (
        _output(task.load(1), g, geometry, task.shape_of(0)) if task.wants(0) else None,
        _input(task.load(0), g, geometry, task.shape_of(1)) if task.wants(1) else None,
    )


_IMAGES = _families.FromFirst(lambda old, new, *params: range(len(old)))
OUTPUT: Primitive = Primitive(
    "convolution",
    _IMAGES,
    lambda x, weight, bias, *params: launch_convolution(None, x, weight, bias, *params),
    _layer_vjp,
    ((1,), (0,), ()),
)
INPUT: Primitive = Primitive(
    "transposed_convolution",
    _IMAGES,
    lambda y, weight, bias, *params: launch_convolution(y, None, weight, bias, *params),
    _layer_vjp,
    ((1,), (0,), ()),
)
WEIGHT: Primitive = Primitive(
    "convolution_weight",
    _families.OPAQUE,
    lambda y, x, *params: launch_convolution(y, x, None, None, *params),
    _weight_vjp,
    ((1,), (0,)),
)


def _batch_as_groups(call: Any) -> tuple[Tensor]:
    """Under `vmap`, each sample's channels become further groups."""
    geometry, shape, channels_last = call.params
    if call.size == 0:
        return (call.operands[0].new_zeros(0, *shape),)
    is_weight = call.primitive is WEIGHT
    channel_dims = (1, 1) if is_weight else (1, 0, 0)
    operands = [
        x if x is None else x.movedim(0, d).flatten(d, d + 1)
        for x, d in zip(call.all_whole(), channel_dims, strict=True)
    ]
    d = 0 if is_weight else 1
    joined = (*shape[:d], call.size * shape[d], *shape[d + 1 :])
    (out,) = call.run(operands, geometry._replace(groups=geometry.groups * call.size), joined, channels_last)
    return (out.unflatten(d, (call.size, shape[d])).movedim(d, 0),)


def _batch_layer(call: Any) -> tuple[Tensor]:
    """Samples that share the weight and the bias are only more images."""
    if any(call.has_batch[1:]):
        return _batch_as_groups(call)
    (x, *parameters), (geometry, shape, channels_last) = call.operands, call.params
    (out,) = call.run([x.flatten(0, 1), *parameters], geometry, (call.size * shape[0], *shape[1:]), channels_last)
    return (out.unflatten(0, (call.size, shape[0])),)


OUTPUT.batch = INPUT.batch = _batch_layer
WEIGHT.batch = _batch_as_groups


def parse_per_dim(value: object, dims: int, least: int, what: str, name: str) -> Shape:
    """Return an int for each of `dims` spatial dims, from one for all or one for each."""
    values = tuple(parse_int(n, name) for n in (value if isinstance(value, tuple | list) else (value,)))
    if len(values) not in (1, dims):
        raise RuntimeError(f"{name}: expected one {what} or {dims}, not {values}")
    if min(values) < least:
        raise RuntimeError(f"{name}: the {what} must be at least {least}, not {values}")
    if max(values) >= _LARGEST_EXTENT:
        raise RuntimeError(f"{name}: the {what} {values} overflows 64 bits")
    return values if len(values) == dims else values * dims


def _fault_of_operands(
    x: Tensor, weight: Tensor, bias: Tensor | None, dims: int, groups: int, is_transposed: bool
) -> str | None:
    if x.ndim not in (dims + 1, dims + 2) or weight.ndim != dims + 2:
        return f"expected an input of {dims + 1} or {dims + 2} dims and a weight of {dims + 2}"
    if groups <= 0:
        return f"the number of groups must be positive, not {groups}"
    whole, per_group, *kernel = weight.shape
    if whole % groups or whole < groups:
        return f"dim 0 of the weight must be a positive multiple of the {groups} groups"
    inputs, outputs = (whole, per_group * groups) if is_transposed else (per_group * groups, whole)
    if x.size(-dims - 1) != inputs:
        return f"with groups={groups} the weight needs {inputs} input channels, not {x.size(-dims - 1)}"
    if 0 in kernel:
        return "the kernel is empty"
    if bias is not None and bias.shape != (outputs,):
        return f"expected a bias of shape ({outputs},), not {tuple(bias.shape)}"
    if x.dtype != weight.dtype or (bias is not None and bias.dtype != x.dtype):
        return f"the dtypes differ: {', '.join(str(t.dtype) for t in (x, weight, bias) if t is not None)}"
    if 0 in x.shape[-dims:] and 0 not in x.shape[:-dims]:
        return "only the batch and the channels may be empty"
    return None


def _mismatch(name: str, x: Tensor, weight: Tensor, cause: str) -> RuntimeError:
    return RuntimeError(f"{name}: input of shape {tuple(x.shape)} and weight of shape {tuple(weight.shape)}: {cause}")


def _parse_padding(padding: object, spans: list[int], stride: Shape, name: str) -> tuple[Shape, Shape]:
    """Return the padding before each dim, and its total. "same" puts an odd element after the end."""
    if not isinstance(padding, str):
        before = parse_per_dim(padding, len(spans), 0, "padding", name)
        return before, tuple(2 * n for n in before)
    if padding not in ("same", "valid"):
        raise RuntimeError(f"{name}: the padding must be numbers, 'same' or 'valid', not {padding!r}")
    if padding == "same" and max(stride) > 1:
        raise RuntimeError(f"{name}: padding='same' needs a stride of 1, not {stride}")
    totals = tuple(span - 1 if padding == "same" else 0 for span in spans)
    return tuple(n // 2 for n in totals), totals


def _computed(x: Any) -> Any:
    return widened(x) if x is None or x.dtype.is_floating_point else x.long()


def _convolve(
    name: str,
    dims: int,
    operands: tuple[Tensor, Tensor, Tensor | None],
    stride: object,
    padding: object,
    dilation: object,
    groups: object,
    output_padding: object = 0,
    is_transposed: bool = False,
) -> Tensor:
    x, weight, bias = operands
    count = parse_int(groups, name)
    if cause := _fault_of_operands(x, weight, bias, dims, count, is_transposed):
        raise _mismatch(name, x, weight, cause)
    if not x.dtype.is_floating_point and x.dtype != int64 and (is_transposed or x.dtype == bool_):
        raise NotImplementedError(f"{name}: not defined for {x.dtype}")
    steps, gaps = parse_per_dim(stride, dims, 1, "stride", name), parse_per_dim(dilation, dims, 1, "dilation", name)
    spans = [(taps - 1) * gap + 1 for taps, gap in zip(weight.shape[2:], gaps, strict=True)]
    if is_transposed and isinstance(padding, str):
        raise TypeError(f"{name}: the padding must be numbers, not {padding!r}")
    before, totals = _parse_padding(padding, spans, steps, name)
    given = x.shape[-dims:]
    if is_transposed:
        extra = parse_per_dim(output_padding, dims, 0, "output_padding", name)
        if any(n >= max(step, gap) for n, step, gap in zip(extra, steps, gaps, strict=True)):
            raise RuntimeError(f"{name}: the output_padding {extra} must be below the stride or the dilation")
        padded = [(given[d] - 1) * steps[d] + spans[d] + extra[d] for d in range(dims)]
        channels, sizes = weight.size(1) * count, [n - total for n, total in zip(padded, totals, strict=True)]
        if min(sizes) < (1 if x.numel() else 0):
            raise _mismatch(name, x, weight, f"the padding {before} leaves an output of size {tuple(sizes)}")
    else:
        padded = [n + total for n, total in zip(given, totals, strict=True)]
        channels, sizes = len(weight), [(padded[d] - spans[d]) // steps[d] + 1 for d in range(dims)]
        if min(sizes) < 1:
            cause = f"the kernel spans {tuple(spans)}, which is larger than the padded input's {tuple(padded)}"
            raise _mismatch(name, x, weight, cause)
    if max(padded) >= _LARGEST_EXTENT:
        raise _mismatch(name, x, weight, f"the padded size {tuple(padded)} overflows 64 bits")

    batch = x if x.ndim == dims + 2 else x.unsqueeze(0)
    geometry, shape = Geometry(name, steps, before, gaps, count), (len(batch), channels, *sizes)
    out = (_input if is_transposed else _output)(_computed(batch), _computed(weight), geometry, shape, _computed(bias))
    out = out if batch is x else out.squeeze(0)
    return out if out.dtype == x.dtype else out.to(x.dtype)


def _define(dims: int, axes: str) -> None:
    name, transposed_name = f"conv{dims}d", f"conv_transpose{dims}d"

    def plain(
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        groups: Int = 1,
    ) -> Tensor:
        return _convolve(name, dims, (input, weight, bias), stride, padding, dilation, groups)

    def transposed(
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        groups: Int = 1,
        dilation: Sizes = 1,
    ) -> Tensor:
        operands = (input, weight, bias)
        return _convolve(transposed_name, dims, operands, stride, padding, dilation, groups, output_padding, True)

    plain.__doc__ = (
        f"Cross-correlate an input `([batch,] in, {axes})` with a weight `(out, in / groups, *kernel)`.\n\n"
        'The padding is zeros. "valid" is none, and "same" keeps the size.'
    )
    transposed.__doc__ = (
        f"Apply the transpose of `{name}`, with a weight `(in, out / groups, *kernel)`.\n\n"
        "`padding` crops both ends of the result, and `output_padding` lengthens its far end."
    )
    op(name=name)(plain)
    op(name=transposed_name)(transposed)


_define(1, "length")
_define(2, "height, width")
_define(3, "depth, height, width")
