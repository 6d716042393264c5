"""Which ops take complex arguments, and how. An op that is not listed here, and lacks `takes_complex`, refuses them.

A *form* takes the op's own function, which is right for real arguments, and then the arguments.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any
from warnings import warn

import numpy as np

from ctensor import _core
from ctensor._complex.pointwise import angle, power
from ctensor._complex.products import convolution_form
from ctensor._complex.reductions import running_product, running_sum, scan_form, spread_form
from ctensor._core import DType, Op, Tensor, as_complex, as_real, complex128, parse_number, parse_operand

Form = Callable[..., Any]
_SQRT_HALF = 0.7071067811865476

# Their own functions are right as they are: they only move elements, or call primitives and ops that see to the rest.
UNCHANGED = {
    "describing": "size stride dim numel data_ptr is_contiguous is_floating_point is_complex storage_offset "
    "element_size untyped_storage has_names rename rename_ refine_names align_to align_as as_subclass",
    "autograd": "autograd.grad autograd.backward backward requires_grad_ retain_grad detach detach_ register_hook "
    "register_post_accumulate_grad_hook",
    "array API": "__array_namespace__ to_device",
    "interchange": "item tolist numpy from_numpy from_dlpack __dlpack__ __dlpack_device__ __getstate__ __setstate__ "
    "__reduce_ex__ __copy__ __deepcopy__ to_dense cpu cuda",
    "making": "empty zeros ones full empty_like zeros_like ones_like full_like new_empty new_zeros new_ones new_full "
    "new_tensor new scalar_tensor empty_strided new_empty_strided eye fill zero_ clone contiguous bool cfloat "
    "cdouble",
    "views": "view view_as reshape reshape_as flatten unflatten ravel permute transpose t swapaxes movedim squeeze "
    "unsqueeze expand expand_as broadcast_to broadcast_tensors select narrow split split_with_sizes chunk unbind "
    "tensor_split hsplit vsplit dsplit diagonal unfold as_strided atleast_1d atleast_2d atleast_3d meshgrid",
    "assembling": "cat stack hstack vstack dstack column_stack block_diag diag diagflat diag_embed cartesian_prod "
    "combinations flip fliplr flipud __reversed__ rot90 roll repeat tile repeat_interleave tril triu "
    "constant_pad_nd nn.functional.pad nn.functional.pixel_shuffle nn.functional.pixel_unshuffle "
    "nn.functional.channel_shuffle",
    "indexing": "__getitem__ __setitem__ gather index_select take take_along_dim masked_select nonzero argwhere "
    "nonzero_static scatter scatter_add index_add index_copy index_put masked_scatter put "
    "fill_diagonal_ slice_scatter select_scatter diagonal_scatter as_strided_scatter where",
    "arithmetic": "add sub rsub div positive addcmul addcdiv lerp isclose allclose equal diff "
    "nn.functional.tanh nn.functional.sigmoid nn.functional.normalize nn.functional.l1_loss nn.functional.dropout",
    "reducing": "sum mean prod any all count_nonzero sum_to_size trace norm dist trapezoid "
    "cumulative_trapezoid gradient cov corrcoef",
    "products": "matmul mm bmm mv dot vdot addmm addmv baddbmm addbmm addr cross outer kron inner einsum tensordot "
    "nn.functional.linear",
}
_UNCHANGED = frozenset(" ".join(UNCHANGED.values()).split())
_CONVOLUTIONS = [f"conv{kind}{dims}d" for kind in ("", "_transpose") for dims in (1, 2, 3)]
# The ops that are defined here check the dtypes of their arguments themselves.
_SELF_CHECKING = ("ctensor.fft", "ctensor.linalg", "ctensor._ops.linear_algebra")


def _cast(real: Form, *args: Any, **kwargs: Any) -> Any:
    result = real(*args, **kwargs)
    source = args[0] if args else kwargs["self"]
    if isinstance(result, Tensor) and source.dtype.is_complex:
        warn_if_real(result)
    return result


def _copy(real: Form, *args: Any, **kwargs: Any) -> Any:
    if args and isinstance(args[0], Tensor) and any(isinstance(x, Tensor) for x in (*args[1:], *kwargs.values())):
        warn_if_real(args[0])
    return real(*args, **kwargs)


def warn_if_real(x: Tensor) -> None:
    """Call this when complex values are cast into `x`."""
    if not x.dtype.is_complex and x.dtype is not _core.bool:
        warn("Casting complex values to real discards the imaginary part", stacklevel=3)


def _filling(name: str) -> Form:
    """A 0-d tensor that stands for a number may no more lose its imaginary part than a number may."""

    def form(real: Form, input: Tensor, *args: Any, **kwargs: Any) -> Any:
        value = kwargs.get("value", args[-1] if args else None)
        if isinstance(value, Tensor) and value.dtype.is_complex and not input.dtype.is_complex:
            raise RuntimeError(f"{name}: a complex value does not fit {input.dtype}")
        return real(input, *args, **kwargs)

    return form


def _pow(real: Form, input: Any, exponent: Any) -> Tensor:
    base, exponent = parse_operand(input, "pow"), parse_operand(exponent, "pow")
    if isinstance(base, Tensor) and isinstance(exponent, Tensor):
        _core.broadcast_shapes(base.shape, exponent.shape)
    return power(base, exponent)


def _float_power(real: Form, input: Any, exponent: Any) -> Tensor:
    operands = [parse_operand(x, "float_power") for x in (input, exponent)]
    if not any(isinstance(x, Tensor) for x in operands):
        raise TypeError("float_power: at least one operand must be a tensor")
    return _core.pow(*[x.cdouble() if isinstance(x, Tensor) else x for x in operands])


def _float_power_(real: Form, self: Tensor, exponent: Any) -> Tensor:
    if self.dtype is not complex128:
        raise RuntimeError(f"float_power_: the result is complex128, but the tensor is {self.dtype}")
    return self.pow_(exponent)


def _on_each_part(real: Form, input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    if not input.dtype.is_complex:
        raise TypeError(f"{real.__name__}: expected real numbers")
    return as_complex(real(as_real(input), *args, **kwargs))


def _draw(name: str, scale: float) -> Form:
    """The two parts of an element are drawn one after the other."""

    def form(real: Form, *sizes: Any, size: Any = None, generator: Any = None, dtype: Any = None) -> Tensor:
        part = _core.parse_dtype(dtype, _core.get_default_dtype(), name).to_real()
        return as_complex(real((*_core.spread(sizes, size, name), 2), generator=generator, dtype=part) * scale).detach()

    return form


def _draw_like(draw: Form) -> Form:
    def form(real: Form, input: Tensor, *, generator: Any = None, memory_format: Any = None, dtype: Any = None) -> Any:
        out = _core.empty_like(input, dtype=dtype, memory_format=memory_format)
        return out.copy_(draw(out.shape, generator=generator, dtype=out.dtype, device=out.device))

    return form


def _uniform_(real: Form, self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    real(_core.view_as_real(self), *args, **kwargs)
    return self


def _normal_(real: Form, self: Tensor, mean: Any = 0, std: Any = 1, *, generator: Any = None) -> Tensor:
    """As in PyTorch, each part has the mean, and half of the variance."""
    real(_core.view_as_real(self), mean, parse_number(std, "normal_") * _SQRT_HALF, generator=generator)
    return self


def _spaced(start: Any, end: Any, steps: Any, dtype: Any, name: str) -> tuple[Tensor, DType]:
    """Return a `linspace` in complex128, and the dtype that is asked for."""
    first, last = parse_number(start, name), parse_number(end, name)
    result = _core.parse_dtype(dtype, _core.result_type(1j, 1j), name)
    if not result.is_complex:
        raise RuntimeError(f"{name}: complex ends need a complex dtype, not {result}")
    parts = [_core.linspace(a, b, steps, dtype=float) for a, b in ((first.real, last.real), (first.imag, last.imag))]
    return _core.complex(*parts), result


def _linspace(real: Form, start: Any, end: Any, steps: Any, *, dtype: Any = None) -> Tensor:
    values, result = _spaced(start, end, steps, dtype, "linspace")
    return values.to(result)


def _logspace(real: Form, start: Any, end: Any, steps: Any, base: float = 10.0, *, dtype: Any = None) -> Tensor:
    exponents, result = _spaced(start, end, steps, dtype, "logspace")
    return _core.pow(base, exponents).to(result)


FORMS: dict[str, Form] = {
    **dict.fromkeys(
        ["to", "type", "type_as", "byte", "char", "short", "int", "long", "half", "bfloat16", "float", "double"], _cast
    ),
    "copy_": _copy,
    **{name: _filling(name) for name in ("fill_", "masked_fill", "index_fill")},
    "angle": lambda real, input: angle(input),
    "pow": _pow,
    "square": lambda real, input: power(input, 2),
    "float_power": _float_power,
    "float_power_": _float_power_,
    "nan_to_num": _on_each_part,
    "cumsum": scan_form(running_sum, "cumsum"),
    "cumprod": scan_form(running_product, "cumprod"),
    **dict.fromkeys(("var", "var_mean"), spread_form(_core.add)),
    **dict.fromkeys(("std", "std_mean"), spread_form(_core.hypot)),
    **{name: convolution_form(name) for name in _CONVOLUTIONS},
    "rand": _draw("rand", 1),
    "randn": _draw("randn", _SQRT_HALF),
    "rand_like": _draw_like(_core.rand),
    "randn_like": _draw_like(_core.randn),
    "uniform_": _uniform_,
    "normal_": _normal_,
    "linspace": _linspace,
    "logspace": _logspace,
}


def form_of(op: Op, arguments: tuple[Any, ...]) -> Form:
    """Return the function that serves a call with a complex tensor, number or dtype among its `arguments`."""
    name = op.name if op.module is None else f"{op.module}.{op.name}"
    own: Form = op.implementation
    if op.out_of_place is not None:  # which passes the door next
        return own
    if name in FORMS:
        return partial(FORMS[name], own)
    if name in _UNCHANGED or op.module in ("fft", "linalg") or own.__module__.startswith(_SELF_CHECKING):
        op.takes_complex = True  # so the door does not ask again
        return own
    if any(isinstance(value, complex | np.complexfloating) for value in arguments):
        raise TypeError(f"{op.name}: not defined for complex numbers")
    raise NotImplementedError(f"{op.name}: not defined for complex tensors")
