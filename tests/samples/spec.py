"""What a row of the table is made of, and how to run one on ctensor, PyTorch or NumPy."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np
from helpers.data import DTYPES, FLOATS, anything
from helpers.gradients import uneven

import ctensor as ct


class T:
    """A tensor argument. It has the dtype under test unless it names one; `values` is from `helpers.data`."""

    def __init__(self, *shape, values=anything, dtype=None):
        self.shape, self.values, self.dtype = shape, values, dtype

    def __repr__(self):
        return f"T{list(self.shape)}"


class Fixed(T):
    """A tensor argument, such as an index, that keeps its values when a test overrides those of the others."""


@dataclass(frozen=True)
class Dim:
    """Marks an argument as a dim of the first tensor, or a tuple of its dims."""

    value: int | tuple[int, ...]


class Call:
    """The arguments of one call, with `T` for each tensor and `Dim` around each dim."""

    def __init__(self, *args, **kwargs):
        self.args, self.kwargs = args, kwargs
        self.tensors, self.dims = [], []
        self._substitute(self.tensors.append, self.dims.append)

    def __repr__(self):
        return f"({', '.join([*map(repr, self.args), *(f'{k}={v!r}' for k, v in self.kwargs.items())])})"

    def arrays(self, dtype, shape=None, values=None):
        """Seeded data for each tensor argument. `shape` and `values` override those of every `T`."""
        rng = np.random.default_rng(0)
        draws = [t.values if values is None or isinstance(t, Fixed) else values for t in self.tensors]
        return [
            draw(rng, t.shape if shape is None else shape, t.dtype or dtype)
            for draw, t in zip(draws, self.tensors, strict=True)
        ]

    def bind(self, tensors, dim=lambda position: position):
        """The args and kwargs, with `tensors` in place of the `T`s and `dim(position)` in place of each dim."""
        remaining = iter(tensors)
        return self._substitute(
            lambda _: next(remaining), lambda value: tuple(map(dim, value)) if isinstance(value, tuple) else dim(value)
        )

    def _substitute(self, on_tensor, on_dim):
        def visit(value):
            if isinstance(value, T):
                return on_tensor(value)
            if isinstance(value, Dim):
                return on_dim(value.value)
            return type(value)(map(visit, value)) if type(value) in (list, tuple) else value

        return visit(self.args), {name: visit(value) for name, value in self.kwargs.items()}


class Fails(Call):
    """A call that raises `error`, in ctensor and in PyTorch."""

    def __init__(self, error, /, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.error = error


def same(dtype):
    return dtype


def boolean(dtype):
    return "bool"


def index(dtype):
    return "int64"


def floating(dtype):
    return dtype if dtype in FLOATS else "float32"


def widened(dtype):
    return dtype if dtype in FLOATS else "int64"


@dataclass(frozen=True)
class Op:
    """One row of the table.

    name: "sum" is both `ct.sum` and `Tensor.sum`. A dotted path, such as "Tensor.view" or "ctensor.fill", is that one
        callable.
    reference: the op in NumPy, with the same arguments. It is given float64, int64 or bool arrays.
    calls: the first must work for all of `dtypes`. Those of a pointwise op or a reduction are resized by the tests.
    errors: calls that must raise.
    beyond_torch: more calls, on which ctensor differs from PyTorch on purpose.
    kind: "pointwise", "reduction" (which takes `dim=`), "view" (which shares memory), or "other" for no more tests.
    via: makes the call where `name` is only a label, as for an operator. It takes the library first.
    dtypes: those that the op accepts. It must raise `refusal` on the others.
    result: the dtype of the first call's result from that of its inputs; a tuple of these for several results.
    eps: the error allowed, in machine epsilons. 0 asks for the reference's result, rounded once.
    differentiable: whether a float result of float inputs has a gradient.
    keeps_zero: whether a zero upstream gradient gives zero whatever the inputs. Not so in a matrix product.
    rounds_once: whether a float16 result is the float32 one, rounded. It is not where `via` chains several ops.
    reads_result: whether the gradient is computed from the stored result, and so inherits its rounding to 16 bits.
    stays_in_range: whether nothing overflows unless the result does. Not so where a sum is rounded at each step.
    takes_16_bits: whether it accepts float16 and bfloat16 where it accepts float32. A factorisation does not.
    needs_full_rank: whether it raises for a singular matrix, as a broadcast one is.
    chains_ops: whether `via` calls other ops around this one.
    """

    name: str
    reference: Callable
    calls: Sequence[Call]
    errors: Sequence[Fails] = ()
    _: KW_ONLY
    beyond_torch: Sequence[Call] = ()
    kind: str = "other"
    via: Callable | None = None
    dtypes: Sequence[str] = DTYPES
    refusal: type[Exception] = RuntimeError
    result: Callable | tuple[Callable, ...] = same
    eps: float = 0
    differentiable: bool = True
    keeps_zero: bool = True
    rounds_once: bool = True
    reads_result: bool = False
    stays_in_range: bool = True
    takes_16_bits: bool = True
    needs_full_rank: bool = False
    chains_ops: bool = False

    def __str__(self):
        return self.name

    @property
    def all_calls(self):
        return [*self.calls, *self.beyond_torch]

    def spellings(self, library=ct):
        """Each callable that stands for this op."""
        if self.via:
            return [functools.partial(self.via, library)]
        paths = [self.name] if "." in self.name else [self.name, f"Tensor.{self.name}"]
        return [functools.reduce(getattr, path.removeprefix("ctensor.").split("."), library) for path in paths]

    def run(self, call, tensors, library=ct):
        """The op's results, always as a tuple."""
        args, kwargs = call.bind(tensors)
        return as_tuple(self.spellings(library)[0](*args, **kwargs))

    def run_on(self, call, arrays, library=ct):
        return self.run(call, [library.from_numpy(array) for array in arrays], library)

    def expected(self, call, arrays):
        """The reference's results, always as a tuple."""
        wide = {"f": np.float64, "i": np.int64, "u": np.int64, "b": np.bool_}
        args, kwargs = call.bind([array.astype(wide[array.dtype.kind]) for array in arrays])
        return tuple(map(np.asarray, as_tuple(self.reference(*args, **kwargs))))

    def gradients(self, call, arrays, upstream=uneven, wanted=None, library=ct):
        """The gradients in the float inputs, or in the `wanted` ones. `upstream(shape, dtype)` gives each output's."""
        wanted = float_positions(arrays) if wanted is None else wanted
        tensors = [library.from_numpy(array).requires_grad_(i in wanted) for i, array in enumerate(arrays)]
        outputs = [y for y in self.run(call, tensors, library) if y.dtype.is_floating_point]
        upstreams = [library.from_numpy(upstream(y.shape, y.detach().numpy().dtype)) for y in outputs]
        return library.autograd.grad(outputs, [tensors[i] for i in wanted], upstreams)

    def values_and_gradients(self, call, arrays, upstream=uneven):
        has_gradient = self.differentiable and float_positions(arrays)
        return (*self.run_on(call, arrays), *(self.gradients(call, arrays, upstream) if has_gradient else ()))


def as_tuple(result):
    return tuple(result) if isinstance(result, tuple | list) else (result,)


def float_positions(arrays):
    return [i for i, array in enumerate(arrays) if array.dtype.kind == "f"]
