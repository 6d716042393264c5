"""Joins cheap neighbouring steps of a kernel into one pass. Each op is still rounded, so the bits stay the same."""

from __future__ import annotations

from collections import Counter

from ctensor import _core
from ctensor._compile.computations import Map, Reduce
from ctensor._compile.fusion import Kernel, source_of
from ctensor._compile.graph import Value, in_order
from ctensor._compile.views import expanded
from ctensor._core import _C, DType

# (the outer kernel, the kernels of its operands, or None for one that is taken as it is): the compound kernel, which
# takes the operands of the inner kernels first. Earlier rows win.
COMPOUNDS: dict[tuple[str | None, ...], str] = {
    ("add", "mul", "mul"): "add_products",
    ("sub", "mul", "mul"): "sub_products",
    ("add", "mul", None): "mul_add",
    ("add", None, "mul"): "mul_add",
    ("sub", "mul", None): "mul_sub",
    ("sub", None, "mul"): "mul_sub_from",
    ("mul", "add", None): "add_mul",
    ("mul", None, "add"): "add_mul",
    ("mul", "sub", None): "sub_mul",
    ("mul", None, "sub"): "sub_mul",
    ("add", "grad_mul", None): "grad_mul_add",
    ("add", None, "grad_mul"): "grad_mul_add",
    ("square", "sub"): "sub_square",
    **{("where", test, None, None): f"where_{test}" for test in ("lt", "le", "gt", "ge")},
}
TERMS = {"grad_mul": _C.GRAD_MUL_TERMS, "sub_square": _C.SQUARED_DIFFERENCES}  # the kernels that a sum can take in
OPS = {kernel: _core.Pointwise(kernel, "floats") for kernel in COMPOUNDS.values()}


def kernel_of(step: Value, dtype: DType) -> str | None:
    """Return the kernel of a map that computes in `dtype`, if its result is that kernel's own."""
    if isinstance(step.op, Map) and step.op.computed is dtype and dtype in (_core.float32, _core.float64):
        return step.op.pointwise.kernel if step.dtype in (dtype, _core.bool) else None
    return None


def operands_of(step: Value) -> list[Value | float]:
    assert isinstance(step.op, Map)
    return step.op.operands(step.inputs)


def compound(step: Value, private: set[Value]) -> tuple[Value, list[Value]] | None:
    """Return a compound for `step` and the steps that it takes in. Those must be `private`: used just once."""
    if (outer := kernel_of(step, step.dtype)) is None:
        return None
    operands = operands_of(step)
    kernels = [
        kernel_of(x, step.dtype) if isinstance(x, Value) and x in private and x.shape == step.shape else None
        for x in operands
    ]
    for (name, *inner), kernel in COMPOUNDS.items() if any(kernels) else ():
        if name == outer and all(wanted in (None, found) for wanted, found in zip(inner, kernels, strict=True)):
            taken = [x for x, wanted in zip(operands, inner, strict=True) if wanted and isinstance(x, Value)]
            joined = [y for x in taken for y in operands_of(x)] + [x for x in operands if x not in taken]
            numbers = tuple([None if isinstance(x, Value) else x for x in joined])
            return Map(OPS[kernel], step.dtype, step.dtype, numbers)(
                *[x for x in joined if isinstance(x, Value)]
            ), taken
    return None


def compound_sum(step: Value, private: set[Value]) -> tuple[Value, list[Value]] | None:
    if not isinstance(op := step.op, Reduce) or op.kind > _C.MEAN or (terms := step.inputs[0]) not in private:
        return None
    if (kernel := kernel_of(terms, step.dtype)) not in TERMS or len(terms.inputs) != 2:
        return None
    joined = Reduce(op.name, op.kind, op.dims, op.result, TERMS[kernel or ""])
    return joined(*[expanded(x, terms.shape) for x in terms.inputs]), [terms]


def with_compounds(kernel: Kernel) -> Kernel:
    members = set(kernel.steps)
    uses = Counter([*kernel.stored, *[source_of(x) for step in kernel.steps for x in step.inputs]])
    new: dict[Value, Value] = {}
    steps: dict[Value, None] = {}
    private: set[Value] = set()
    for old in in_order(kernel.steps, lambda x: x.inputs if source_of(x) in members else ()):
        value = old.with_inputs(tuple([new.get(x, x) for x in old.inputs]))
        if old in members:
            value, taken = compound(value, private) or compound_sum(value, private) or (value, [])
            for step in taken:
                del steps[step]
            steps[value] = None
            if uses[old] == 1:  # being stored counts as a use
                private.add(value)
        new[old] = value if source_of(old) in members else old
    return Kernel(list(steps), [new[x] for x in kernel.stored])
