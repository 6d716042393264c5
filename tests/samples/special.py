"""The special functions and GELU."""

import numpy as np
from helpers.data import DTYPES, FLOATS, NUMBERS, anything, positive
from scipy import special

from samples.exponentials import FLOATS_ONLY, elementary, on_floats, probabilities, sigmoid
from samples.pointwise import MISMATCH, SHAPE_PAIRS, binary, pointwise, unary
from samples.spec import Call, Fails, Op, T, floating


def between_poles(rng, shape, dtype):
    if dtype not in FLOATS:
        return positive(rng, shape, dtype)
    return np.asarray(rng.integers(-4, 10, shape) + rng.uniform(0.3, 0.7, shape)).astype(dtype)


def lgamma(x):
    return np.where(np.isinf(x), np.inf, special.gammaln(x))


def gelu(x, approximate="none"):
    share = special.ndtr(x) if approximate == "none" else sigmoid(np.sqrt(8 / np.pi) * (x + 0.044715 * x**3))
    return np.maximum(x, -1e5) * share


def gelu_tanh(library, x):
    return library.nn.functional.gelu(x, approximate="tanh")


def far_digamma(library, x):
    return library.digamma(x + 50)


def with_limits(function, at_infinity):
    """SciPy and NumPy give NaN at an infinity where the function has a limit."""
    return on_floats(lambda x: np.where(np.isinf(x), at_infinity(x), function(x)))


def sinc(x):
    """NumPy's does not reduce the angle exactly."""
    whole = np.rint(x)
    return np.where(x == 0, 1, np.sin(np.pi * (x - whole)) * (1 - 2 * (whole % 2)) / np.pi / x)


def polygamma(n, x):
    return special.polygamma(n, x * 1.0)


def mvlgamma(x, p):
    return lgamma(x[..., None] - np.arange(p) / 2).sum(-1) + p * (p - 1) / 4 * np.log(np.pi)


def above_two(rng, shape, dtype):
    return np.asarray(positive(rng, shape, dtype) + 2).astype(dtype)


def special_row(name, reference, values=anything, **options):
    return pointwise(name, reference, unary(values), **COMPOSITE | options)


def without_first_gradient(name, reference, first, **options):
    """Two rows: of both operands, and of the second alone, which has a gradient."""

    def of_second(library, x):
        dtype = x.dtype if x.dtype.is_floating_point else None  # PyTorch takes lgamma of the first in that one's dtype
        return Op(name, None, ()).spellings(library)[0](library.tensor(2.5, dtype=dtype, device=x.device), x)

    calls = [Call(T(*a, values=first), T(*b, values=positive)) for a, b in SHAPE_PAIRS]
    floats = {"dtypes": FLOATS, "eps": 32}
    return [
        Op(name, on_floats(reference), calls, MISMATCH, differentiable=False, **floats | options),
        Op(f"{name}(2.5, x)", lambda x: reference(2.5, x), unary(positive), via=of_second, result=floating, eps=32),
    ]


COMPOSITE = {"result": floating, "eps": 4}
BAD_FORMS = [Fails(RuntimeError, T(3), approximate="sigmoid"), Fails(TypeError, T(3), approximate=True)]

OPS = [
    elementary("erf", special.erf, unary()),
    elementary("erfc", special.erfc, unary()),
    pointwise("lgamma", on_floats(lgamma), unary(between_poles), **COMPOSITE),
    # PyTorch's trigamma has only 9 digits at small arguments, so gradients are compared with it at large ones.
    # ops/test_special.py compares them with mpmath everywhere.
    pointwise("digamma", on_floats(special.digamma), unary(between_poles), differentiable=False, **COMPOSITE),
    Op(
        "digamma(x + 50)", lambda x: special.digamma(x + 50.0), unary(), via=far_digamma, **COMPOSITE, rounds_once=False
    ),
    special_row("erfinv", on_floats(special.erfinv), probabilities, reads_result=True),
    special_row("special.erfcx", on_floats(special.erfcx), eps=8),
    special_row("special.ndtr", on_floats(special.ndtr), eps=16),
    special_row("special.log_ndtr", on_floats(special.log_ndtr), eps=16),
    special_row("special.ndtri", on_floats(special.ndtri), probabilities, reads_result=True),
    special_row("special.entr", on_floats(special.entr), positive),
    special_row("sinc", with_limits(sinc, np.zeros_like)),
    special_row("i0", with_limits(special.i0, abs), eps=8),
    special_row("special.i0e", on_floats(special.i0e), eps=8),
    special_row("special.i1", with_limits(special.i1, np.positive), eps=8),
    special_row("special.i1e", on_floats(special.i1e), eps=8),
    pointwise("special.xlog1py", on_floats(special.xlog1py), binary(positive, [2.5], [2.5]), MISMATCH, **COMPOSITE),
    Op(
        "ctensor.polygamma",
        polygamma,
        [Call(n, T(3, 5, values=positive)) for n in (2, 3)],
        [Fails(RuntimeError, -1, T(3)), Fails(TypeError, 1.5, T(3))],
        **COMPOSITE | {"eps": 16},
    ),
    Op("Tensor.polygamma", lambda x, n: polygamma(n, x), [Call(T(37, values=positive), 2)], **COMPOSITE | {"eps": 16}),
    Op(
        "mvlgamma",
        mvlgamma,
        [Call(T(*shape, values=above_two), p) for shape, p in [((3, 5), 3), ((), 1), ((2, 0), 2), ((37,), 4)]],
        [Fails(RuntimeError, T(3), 0)],
        dtypes=NUMBERS,
        **COMPOSITE,
    ),
    *without_first_gradient("igamma", special.gammainc, positive),
    *without_first_gradient("igammac", special.gammaincc, positive),
    *without_first_gradient("special.zeta", special.zeta, above_two, dtypes=DTYPES, result=floating),
    pointwise("nn.functional.gelu", gelu, [*unary(), Call(T(37), approximate="none")], BAD_FORMS, **FLOATS_ONLY),
    pointwise("gelu tanh", lambda x: gelu(x, "tanh"), unary(), via=gelu_tanh, **FLOATS_ONLY),
]
