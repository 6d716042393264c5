"""Measure the largest error of each elementary function, in ULPs.

    python bench/sweep_accuracy.py [NAME ...]                    # samples, in float32 and float64
    python bench/sweep_accuracy.py --every-float32 [NAME ...]    # all 2^32 inputs of the unary functions

Samples are compared with long double or mpmath. The full sweep compares with our own float64, which the samples
check, and needs a C compiler. With --state it can be stopped (see --seconds) and resumed.
To add a function, add a row to FUNCTIONS.
"""

import argparse
import ctypes
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import mpmath as mp
import numpy as np

import ctensor as ct
from ctensor.nn import functional

BLOCK = 1 << 15  # a block's inputs and results stay in the L2 cache
BLOCKS = (1 << 32) // BLOCK
mp.mp.prec = 100


class Function(NamedTuple):
    """A function to measure.

    ours: takes tensors.
    exact: takes long double arrays; `by_mpmath` makes one.
    ranges: more samples are drawn from each (low, high), besides those from all bit patterns. A range may instead be
        a function (rng, count, dtype) that returns an array for each input.
    floor: a result below this is measured in the ULPs of `floor`, which makes the bound an absolute one there.
    any_bits: whether to draw from all bit patterns, which some references cannot take.
    """

    name: str
    ours: Callable
    exact: Callable
    ranges: tuple = ((-1, 1), (-20, 20))
    floor: float = 0
    inputs: int = 1
    any_bits: bool = True


def by_mpmath(function):
    """Make a reference from a function of mpmath numbers. Its poles and complex results become NaN."""

    def at(*point):
        try:
            value = function(*(mp.mpf(float(x)) for x in point))
        except (ValueError, ZeroDivisionError, OverflowError):
            return np.nan
        if isinstance(value, mp.mpc):
            return np.nan
        high = float(value)
        return np.longdouble(high) + (float(value - high) if np.isfinite(high) else 0)

    def reference(*arrays):
        return np.array([at(*point) for point in zip(*arrays, strict=True)], np.longdouble)

    reference.is_slow = True
    return reference


def any_bits(rng, count, dtype):
    return np.frombuffer(rng.bytes(count * np.dtype(dtype).itemsize), dtype)


def finite_powers(rng, count, dtype):
    """Bases of any size and near 1, with exponents that spread the results over the whole range."""
    bases = np.where(rng.random(count) < 0.3, abs(any_bits(rng, count, dtype)), rng.uniform(0.5, 2, count))
    return bases, rng.uniform(-1.1, 1, count) * np.log(np.finfo(dtype).max) / np.log(bases)


def near_in_size(rng, count, dtype):
    """Pairs of any size, of which neither is negligible."""
    first = any_bits(rng, count, dtype)
    return first, first * rng.uniform(-1, 1, count)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def logit(x):
    return np.where(x < 0.25, np.log(x / (1 - x)), np.log1p((2 * x - 1) / (1 - x)))


def softplus(x):
    return np.logaddexp(x, 0)


def xlogy(x, y):
    return np.where((x == 0) & (y == y), 0, x * np.log(y))


def constant_power(exponent):
    return Function(f"x**{exponent}", lambda x: x**exponent, lambda x: x**exponent)


def levelled(function):
    """Make a reference from a function that is flat beyond 100, where mpmath may overflow."""
    return by_mpmath(lambda x: function(max(min(x, 100), -100)))


def gelu_with(share):
    """Make a reference for x times `share(x)`."""
    return by_mpmath(lambda x: x if x > 100 or mp.isnan(x) else 0 if x < -100 else x * share(x))


def tanh_share(x):
    return 1 / (1 + mp.exp(-mp.sqrt(8 / mp.pi) * (x + mp.mpf("0.044715") * x**3)))


def lgamma(x):
    return mp.inf if x <= 0 and mp.isint(x) else mp.loggamma(x).real


def both_sides(name, ours, exact):
    """The gamma functions have a relative bound on the right, and an absolute one among their zeros on the left."""
    ranges = ((0, 3), (0, 20), (0, 1000))
    return [
        Function(name, lambda x: ours(x.abs()), by_mpmath(lambda x: exact(abs(x))), ranges),
        Function(f"{name}(-x)", lambda x: ours(-x.abs()), by_mpmath(lambda x: exact(-abs(x))), ranges, floor=16),
    ]


def within(low, high, function):
    """Make a reference that is NaN outside the open interval, and for NaN."""
    return by_mpmath(lambda x: function(x) if low < x < high else mp.nan)


def ndtri(p):
    """Newton's method on the logarithm, since 2 p - 1 loses a tiny p."""
    if p > 1e-9:
        return mp.sqrt(2) * mp.erfinv(2 * p - 1)
    x = -mp.sqrt(-2 * mp.log(p))
    for _ in range(6):
        x -= mp.log(mp.ncdf(x) / p) * mp.ncdf(x) / mp.npdf(x)
    return x


def erfcx(x):
    return (
        mp.inf if x < -30 else 1 / (mp.sqrt(mp.pi) * x) if x > 1e12 else mp.erfc(x) * mp.exp(mp.fmul(x, x, exact=True))
    )


def log_ndtr(x):
    return -x * x / 2 if x < -1e15 else mp.log(mp.ncdf(x)) if x < 0 else mp.log1p(-mp.ncdf(max(-x, -100)))


def bessel(order, scaled):
    def exact(x):
        a, sign = abs(x), mp.sign(x) ** order
        if a > 1e25:
            return sign * (1 / mp.sqrt(2 * mp.pi * a) if scaled else mp.inf)
        return sign * mp.besseli(order, a) * mp.exp(-a * scaled)

    name = f"i{order}{'e' * scaled}"
    return Function(name, getattr(ct.special, name), by_mpmath(exact), ((-1, 1), (0, 8), (0, 30), (0, 720)))


def zeta(s, q):
    """mpmath's error is absolute, so it needs as many more bits as the result is small."""
    if s * mp.log(q) > 2000:
        return mp.mpf(0)
    with mp.workprec(100 + max(0, int(s * mp.log(q, 2)))):
        return mp.zeta(s, q)


def zeta_operands(rng, count, _):
    return 1 + 2 ** rng.uniform(-20, 6, count), 2 ** rng.uniform(-8, 12, count)


def polygamma(order):
    exact = within(0, np.inf, lambda x: mp.psi(order, x))
    return Function(
        f"polygamma{order}", lambda x: ct.polygamma(order, x), exact, (*POSITIVE, (0, 1000)), any_bits=False
    )


def small_shapes(rng, count, _):
    return 2 ** rng.uniform(-30, 5, count), 2 ** rng.uniform(-12, 9.5, count)


def around_the_mode(rng, count, _):
    shape = 2 ** rng.uniform(-1, 13, count)
    return shape, shape * np.exp(rng.normal(size=count) * rng.choice([1, 8], count) / np.sqrt(shape + 3))


def incomplete_gamma(name, exact):
    ranges = ((0, 1.5), (0, 30), small_shapes, around_the_mode)
    return Function(name, getattr(ct, name), by_mpmath(exact), ranges, inputs=2, any_bits=False)


def upper_gamma(a, x):
    return mp.gammainc(a, x, regularized=True) if x > a / 2 or a < 1 else 1 - lower_gamma(a, x)


def lower_gamma(a, x):
    if x > 2 * a + 1:
        return 1 - mp.gammainc(a, x, regularized=True)
    return x**a * mp.exp(-x) * mp.rgamma(a + 1) * mp.hyp1f1(1, a + 1, x, maxterms=10**6)


POSITIVE = ((0, 3), (0, 30))
ANGLES = ((-1, 1), (-20, 20), (-2e5, 2e5), (-2e9, 2e9))
BELL = ((-0.1, 0.1), (-2, 2), (-15, 15), (-40, 40))
WIDE = ((-1, 1), (-20, 20), (-110, 110), (-760, 760))
AROUND_ONE = ((0.7, 1.6), (0, 20))
FUNCTIONS = [
    Function("exp", ct.exp, np.exp, WIDE),
    Function("exp2", ct.exp2, np.exp2, (*WIDE, (-1100, 1100))),
    Function("expm1", ct.expm1, np.expm1, WIDE),
    Function("log", ct.log, np.log, AROUND_ONE),
    Function("log2", ct.log2, np.log2, AROUND_ONE),
    Function("log10", ct.log10, np.log10, AROUND_ONE),
    Function("log1p", ct.log1p, np.log1p),
    Function("sinh", ct.sinh, np.sinh, WIDE),
    Function("cosh", ct.cosh, np.cosh, WIDE),
    Function("tanh", ct.tanh, np.tanh),
    Function("asinh", ct.asinh, by_mpmath(mp.asinh), ((-1e-6, 1e-6), (-1, 1), (-20, 20), (1e8, 1e9))),
    Function("acosh", ct.acosh, by_mpmath(mp.acosh), ((1, 1.00001), (1, 2), (1, 20), (1e8, 1e9))),
    Function("atanh", ct.atanh, by_mpmath(mp.atanh), ((-1e-6, 1e-6), (-0.4, 0.4), (-1, 1), (0.9999, 1))),
    Function("hypot", ct.hypot, by_mpmath(mp.hypot), (*WIDE, near_in_size), inputs=2),
    Function("sigmoid", ct.sigmoid, sigmoid, WIDE),
    Function("logit", ct.logit, logit, ((0, 1), (0.4, 0.6))),
    Function("softplus", lambda x: functional.softplus(x, threshold=np.inf), softplus, WIDE),
    Function("logsigmoid", functional.logsigmoid, lambda x: -softplus(-x), WIDE),
    Function("silu", functional.silu, lambda x: np.maximum(x, -1e5) * sigmoid(x), WIDE),
    Function("elu", functional.elu, lambda x: np.where(x > 0, x, np.expm1(x))),
    Function("rsqrt", ct.rsqrt, lambda x: 1 / np.sqrt(x), AROUND_ONE),
    *map(constant_power, (-2, -1, 2, 3, 4)),
    Function("pow", ct.pow, np.power, ((0, 4), finite_powers), inputs=2),
    Function("xlogy", ct.xlogy, xlogy, AROUND_ONE, inputs=2),
    Function("logaddexp", ct.logaddexp, np.logaddexp, WIDE, floor=0.5, inputs=2),
    Function("sin", ct.sin, np.sin, ANGLES),
    Function("cos", ct.cos, np.cos, ANGLES),
    Function("tan", ct.tan, np.tan, ANGLES),
    Function("asin", ct.asin, np.arcsin, ((-1, 1),)),
    Function("acos", ct.acos, np.arccos, ((-1, 1),)),
    Function("atan", ct.atan, np.arctan),
    Function("atan2", ct.atan2, np.arctan2, inputs=2),
    Function("erf", ct.erf, levelled(mp.erf), BELL),
    Function("erfc", ct.erfc, levelled(mp.erfc), BELL),
    Function("gelu", functional.gelu, gelu_with(mp.ncdf), BELL),
    Function("gelu_tanh", lambda x: functional.gelu(x, "tanh"), gelu_with(tanh_share), BELL),
    *both_sides("lgamma", ct.lgamma, lgamma),
    *both_sides("digamma", ct.digamma, mp.digamma),
    *map(polygamma, (1, 2, 3, 10, 100)),
    Function("erfcx", ct.special.erfcx, by_mpmath(erfcx), BELL),
    Function("erfinv", ct.erfinv, within(-1, 1, mp.erfinv), ((-0.999999, 0.999999), (0.99, 0.9999999))),
    Function("ndtr", ct.special.ndtr, levelled(mp.ncdf), BELL),
    Function("log_ndtr", ct.special.log_ndtr, by_mpmath(log_ndtr), BELL),
    Function("ndtri", ct.special.ndtri, within(0, 1, ndtri), ((0, 0.999999), (0, 0.002))),
    Function("entr", ct.special.entr, lambda x: np.where(x < 0, -np.inf, -xlogy(x, x)), AROUND_ONE),
    Function("xlog1py", ct.special.xlog1py, lambda x, y: x * np.log1p(y), inputs=2),
    Function("sinc", ct.sinc, by_mpmath(mp.sincpi), ANGLES),
    *(bessel(order, scaled) for order in (0, 1) for scaled in (False, True)),
    Function("zeta", ct.special.zeta, by_mpmath(zeta), ((1.01, 20), zeta_operands), inputs=2, any_bits=False),
    incomplete_gamma("igamma", lower_gamma),
    incomplete_gamma("igammac", upper_gamma),
]


def errors_in_ulps(actual, exact, floor):
    """Infinity counts as the float after the largest. One NaN against a number is an infinite error."""
    info = np.finfo(actual.dtype)
    limit = np.ldexp(np.longdouble(1), info.maxexp)
    got, wanted = (np.clip(values.astype(np.longdouble), -limit, limit) for values in (actual, exact))
    _, exponent = np.frexp(np.clip(abs(wanted), max(floor, info.tiny), info.max))
    errors = np.ldexp(abs(got - wanted), info.nmant + 1 - exponent).astype(np.float64)
    return np.where(np.isnan(errors), np.where(np.isnan(got) & np.isnan(wanted), 0, np.inf), errors)


def worst_of(function, arrays, exact):
    """Return the largest error, and the inputs that give it."""
    errors = errors_in_ulps(function.ours(*map(ct.tensor, arrays)).numpy(), exact, function.floor)
    return float(errors.max()), [float(array[errors.argmax()]) for array in arrays]


def sample(function, dtype, count):
    rng = np.random.default_rng(0)
    count = count // 100 if hasattr(function.exact, "is_slow") else count
    draws = [[any_bits(rng, count, dtype) for _ in range(function.inputs)]] if function.any_bits else []
    draws += [
        r(rng, count, dtype) if callable(r) else rng.uniform(*r, (function.inputs, count)) for r in function.ranges
    ]
    arrays = [np.concatenate(parts).astype(dtype) for parts in zip(*draws, strict=True)]
    return worst_of(function, arrays, function.exact(*(array.astype(np.longdouble) for array in arrays)))


def compile_comparison():
    with tempfile.TemporaryDirectory() as directory:
        library, source = Path(directory, "compare.so"), Path(__file__).with_name("largest_error.c")
        flags = ["-O3", "-march=native", "-fno-trapping-math", "-shared", "-fPIC"]
        subprocess.run([os.environ.get("CC", "cc"), *flags, source, "-o", library], check=True)
        compare = ctypes.CDLL(str(library)).largest_error
    compare.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64, ctypes.c_double]
    compare.restype = ctypes.c_double
    return compare


def sweep(function, progress, compare, deadline):
    """Go on through the blocks of all float32s until the deadline. Return whether they are done."""
    offsets, bits = np.arange(BLOCK, dtype=np.uint32), np.empty(BLOCK, np.uint32)
    x, floor = ct.from_numpy(bits.view(np.float32)), max(function.floor, float(np.finfo(np.float32).tiny))
    while progress["blocks"] < BLOCKS and time.monotonic() < deadline:
        np.add(offsets, np.uint32(progress["blocks"] * BLOCK), out=bits)
        actual, exact = function.ours(x), function.ours(x.double())
        error = compare(actual.data_ptr(), exact.data_ptr(), BLOCK, floor)
        if error > progress["error"]:
            progress["error"], progress["worst_block"] = error, progress["blocks"]
        progress["blocks"] += 1
    return progress["blocks"] == BLOCKS


def report(name, inputs, error, point):
    print(f"{name:12} {inputs:16} {error:8.3f} ULP at {', '.join(map(repr, point))}", flush=True)


def sweep_all(functions, state_file, seconds):
    state = json.loads(state_file.read_text()) if state_file and state_file.exists() else {}
    compare, deadline = compile_comparison(), time.monotonic() + seconds
    for function in functions:
        progress = state.setdefault(function.name, {"blocks": 0, "error": 0, "worst_block": 0})
        done = sweep(function, progress, compare, deadline)
        if state_file:
            state_file.write_text(json.dumps(state))
        if not done:
            raise SystemExit(f"{function.name}: stopped at {progress['blocks'] / BLOCKS:.0%}")
        x = (np.arange(BLOCK) + progress["worst_block"] * BLOCK).astype(np.uint32).view(np.float32)
        _, point = worst_of(function, [x], function.ours(ct.tensor(x).double()).numpy())
        report(function.name, "every float32", progress["error"], point)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the functions to measure (default: all)")
    parser.add_argument("--samples", type=int, default=200_000, help="per range; a hundredth of it with mpmath")
    parser.add_argument("--every-float32", action="store_true")
    parser.add_argument("--state", type=Path, help="a file that keeps the full sweep's progress")
    parser.add_argument("--seconds", type=float, default=np.inf, help="stop the full sweep after this long")
    options = parser.parse_args()
    by_name = {function.name: function for function in FUNCTIONS}
    if unknown := set(options.names) - set(by_name):
        parser.error(f"no such function: {', '.join(sorted(unknown))}")
    if np.finfo(np.longdouble).nmant < 63:
        parser.error("this platform's long double is too short to be a reference")
    functions = [by_name[name] for name in options.names or by_name]
    ct.set_num_threads(1)
    np.seterr(all="ignore")
    if options.every_float32:
        sweep_all([function for function in functions if function.inputs == 1], options.state, options.seconds)
        return
    for function in functions:
        for dtype in ("float32", "float64"):
            report(function.name, f"sampled {dtype}", *sample(function, dtype, options.samples))


if __name__ == "__main__":
    main()
