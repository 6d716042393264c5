"""Making complex tensors, and taking them apart. What other ops do with them is in ctensor/_complex."""

from __future__ import annotations

from math import pi

from ctensor import _core, _families
from ctensor._core import Primitive, Tensor, as_complex, as_real, attach, op
from ctensor._typing import Operand, Out


@op(takes_complex=True)
def view_as_real(input: Tensor) -> Tensor:
    """Return a real view of a complex tensor, with a further last dim for the real and the imaginary part."""
    if not input.dtype.is_complex:
        raise RuntimeError(f"view_as_real: expected a complex tensor, not one of {input.dtype}")
    return as_real(input)


@op(takes_complex=True)
def view_as_complex(input: Tensor) -> Tensor:
    """Return a complex view of a real tensor whose last dim, of size 2 and stride 1, holds the two parts."""
    return as_complex(input, False)


def joined(real: Tensor, imag: Tensor) -> Tensor:
    """Return a new complex tensor of two parts that broadcast. Only a primitive's `forward` may call this."""
    pieces = (real, imag) if real.shape == imag.shape else _core.broadcast_tensors(real, imag)
    return as_complex(_core.stack(pieces, -1)).detach()


COMPLEX = Primitive("complex", _families.POINTWISE, joined, lambda task, g: (g.real, g.imag))


def _check_parts(a: Tensor, b: Tensor, name: str) -> None:
    if a.dtype is not b.dtype or a.dtype not in (_core.float32, _core.float64):
        raise RuntimeError(f"{name}: expected two tensors of float32 or two of float64, not {a.dtype} and {b.dtype}")
    try:
        _core.broadcast_shapes(a.shape, b.shape)
    except RuntimeError:
        raise RuntimeError(f"{name}: the shapes {tuple(a.shape)} and {tuple(b.shape)} do not broadcast") from None


@op(name="complex", direct=True, takes_complex=True)
def _complex(real: Tensor, imag: Tensor, *, out: Out = None) -> Tensor:
    """Return `real + imag * 1j`."""
    _check_parts(real, imag, "complex")
    if isinstance(out, Tensor) and out.dtype is not real.dtype.to_complex():
        raise RuntimeError(f"complex: parts of {real.dtype} need an out of {real.dtype.to_complex()}, not {out.dtype}")
    return _core.served(out, real, COMPLEX.run((real, imag)), "complex")


@op(out=True, takes_complex=True)
def polar(abs: Tensor, angle: Tensor) -> Tensor:
    """Return the complex numbers of the given magnitudes and angles."""
    _check_parts(abs, angle, "polar")
    return COMPLEX.run((abs * angle.cos(), abs * angle.sin()))


@op(takes_complex=True)
def real(input: Tensor) -> Tensor:
    """Return a view of the real parts, or a real tensor itself."""
    return as_real(input).select(-1, 0) if input.dtype.is_complex else input


@op(takes_complex=True)
def imag(input: Tensor) -> Tensor:
    """Return a view of the imaginary parts of a complex tensor."""
    if not input.dtype.is_complex:
        raise RuntimeError(f"imag: expected a complex tensor, not one of {input.dtype}")
    return as_real(input).select(-1, 1)


def _set_real(self: Tensor, value: Operand) -> None:
    real(self)[...] = value


def _set_imag(self: Tensor, value: Operand) -> None:
    imag(self)[...] = value


attach("real", property(real, _set_real, doc="A view of the real parts, or a real tensor itself."))
attach("imag", property(imag, _set_imag, doc="A view of the imaginary parts of a complex tensor."))


def _conjugate(z: Tensor) -> Tensor:
    pairs = as_real(z)
    return as_complex(pairs * pairs.new_tensor((1, -1))).detach()


CONJ: Primitive = Primitive("conj", _families.POINTWISE, _conjugate, lambda task, g: CONJ.run((g,)))


@op(method=True, takes_complex=True)
def conj(input: Tensor) -> Tensor:
    """Return the complex conjugates as a new tensor, or a real tensor itself."""
    return CONJ.run((input,)) if input.dtype.is_complex else input


@op(method=True, inplace_function=True, out=True, takes_complex=True)
def conj_physical(input: Tensor) -> Tensor:
    """The same as `conj`."""
    return conj(input)


@op(method=True, takes_complex=True)
def is_conj(input: Tensor) -> bool:
    """Return False: `conj` computes its result at once."""
    return False


@op(method=True, takes_complex=True)
def is_neg(input: Tensor) -> bool:
    """Return False: no view stands for the negatives of its elements."""
    return False


@op(method=True, takes_complex=True)
def resolve_conj(input: Tensor) -> Tensor:
    """Return the tensor itself, since no conjugation is ever pending."""
    return input


@op(method=True, takes_complex=True)
def resolve_neg(input: Tensor) -> Tensor:
    """Return the tensor itself, since no negation is ever pending."""
    return input


@op(method=True, takes_complex=True)
def adjoint(input: Tensor) -> Tensor:
    """Return the conjugate with the last two dims swapped. A complex tensor is copied, and a real one viewed."""
    if input.ndim == 1:
        raise RuntimeError("adjoint: expected a matrix or a batch of them, not a 1-d tensor")
    return conj(input).mT


def _matrix_adjoint(self: Tensor) -> Tensor:
    if self.ndim not in (0, 2):
        raise RuntimeError(f"H: expected a matrix, not shape {tuple(self.shape)}; see mH")
    return adjoint(self)


attach("mH", property(adjoint, doc="The conjugate with the last two dims swapped."))
attach("H", property(_matrix_adjoint, doc="The conjugate transpose of a matrix."))


@op(method=True, out=True)
def angle(input: Tensor) -> Tensor:
    """Return the angles from the positive real axis, in [-pi, pi]. That of a negative real number is pi."""
    x = input if input.is_floating_point() else input.to(_core.get_default_dtype())
    return _core.where(x.isnan(), x, x.sign().clamp(max=0).abs() * pi)


@op(method=True, takes_complex=True)
def isreal(input: Tensor) -> Tensor:
    """Tell which elements have no imaginary part."""
    return imag(input) == 0 if input.dtype.is_complex else _core.ones_like(input, dtype=_core.bool)
