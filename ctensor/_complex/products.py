"""The complex matrix product, as one real product, and convolutions, as four real ones."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ctensor import _core, _families
from ctensor._core import Primitive, Task, Tensor, as_complex, as_real, matmul_add


def _forward(a: Tensor, b: Tensor, bias: Tensor | None, a_is_vector: bool, b_is_vector: bool) -> Tensor:
    """A row of `a` is read as it lies, with the parts in turn. Each row of `b` is followed by i times itself."""
    pairs = as_real(b.unsqueeze(-1) if b_is_vector else b)
    turned = _core.stack([-pairs.select(-1, 1), pairs.select(-1, 0)], -1)
    right = _core.stack([pairs, turned], -3).flatten(-2).flatten(-3, -2)
    product = matmul_add(as_real(a).flatten(-2), right)
    out = as_complex(product if b_is_vector else product.unflatten(-1, (b.shape[-1], 2))).detach()
    return out if bias is None else out + bias


def _vjp(task: Task, g: Tensor) -> Any:
    a_is_vector, b_is_vector = task.params
    matrices = g.unsqueeze(-1) if b_is_vector else g
    matrices = matrices.unsqueeze(-2) if a_is_vector else matrices
    of_a = of_b = None
    if task.wants(0):
        b = task.load(1).conj()
        of_a = matrices @ (b.unsqueeze(0) if b_is_vector else b.mT)
    if task.wants(1):
        a = task.load(0).conj()
        a = a.unsqueeze(0) if a_is_vector else a
        if len(task.shape_of(1)) <= 2:  # the batch is only more rows
            a, matrices = a.flatten(0, -2), matrices.flatten(0, -2)
        of_b = (a.mT @ matrices).squeeze(-1) if b_is_vector else a.mT @ matrices
    return of_a, of_b, g


MATMUL = Primitive("complex_matmul", _families.MATRICES, _forward, _vjp, ((1,), (0,), ()))


def matmul(a: Tensor, b: Tensor, bias: Tensor | None, op: str) -> Tensor:
    """Stand in for `matmul_add`, which has checked the operands."""
    return MATMUL.run((a, b, bias), (a.ndim == 1, b.ndim == 1), op)


def convolution_form(name: str) -> Callable[..., Tensor]:
    """Return the form of a convolution. Three products would do, but would lose a small part beside a large one."""

    def form(real: Any, input: Tensor, weight: Tensor, bias: Tensor | None = None, *args: Any, **kwargs: Any) -> Tensor:
        def product(x: Tensor, w: Tensor, offset: Tensor | None = None) -> Tensor:
            return real(x, w, offset, *args, **kwargs)  # type: ignore[no-any-return]

        dtypes = [_core.parse_tensor(x, name).dtype for x in (input, weight, *([] if bias is None else [bias]))]
        if len(set(dtypes)) > 1:
            raise RuntimeError(f"{name}: expected operands of one dtype, not {' and '.join(map(str, dtypes))}")
        if not input.is_complex():
            return product(input, weight, bias)
        (a, b), (c, d) = (input.real, input.imag), (weight.real, weight.imag)
        u, v = (None, None) if bias is None else (bias.real, bias.imag)
        return _core.complex(product(a, c, u) - product(b, d), product(a, d, v) + product(b, c))

    return form
