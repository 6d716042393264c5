"""Everything that the benchmark measures. A new kernel takes a line here, and so does each of its rows."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ctensor.bench._workload import ANY_NDIM, DTYPES, FLOATS, Formula, Kernel, Workload


def _portable(family: str, name: str, formula: Formula, **options: Any) -> Kernel:
    """A kernel that every library spells alike."""
    return Kernel(family, name, formula, formula, **options)


def _numpy_max(lib: Any, x: Any, dim: int) -> Any:
    indices = x.argmax(dim, keepdims=True)
    return lib.take_along_axis(x, indices, dim).squeeze(dim), indices.squeeze(dim)


SUM = _portable("reduce", "sum", lambda x, dim: x.sum(dim), dtypes=DTYPES)
MEAN = _portable("reduce", "mean", lambda x, dim: x.mean(dim), dtypes=FLOATS)
PROD = _portable("reduce", "prod", lambda near_one, dim: near_one.prod(dim), one_dim=True)
AMAX = Kernel("reduce", "amax", lambda x, dim: x.amax(dim), lambda x, dim: x.max(dim))
AMIN = Kernel("reduce", "amin", lambda x, dim: x.amin(dim), lambda x, dim: x.min(dim))
MAX = Kernel("reduce", "max", lambda x, dim: x.max(dim), _numpy_max, one_dim=True)
ARGMAX = _portable("reduce", "argmax", lambda x, dim: x.argmax(dim), one_dim=True)
ARGMIN = _portable("reduce", "argmin", lambda x, dim: x.argmin(dim), one_dim=True)
ANY = _portable("reduce", "any", lambda zeros, dim: zeros.any(dim), dtypes=("bool",))
ALL = _portable("reduce", "all", lambda ones, dim: ones.all(dim), dtypes=("bool",))

SUM_TO_SIZE = Kernel("undo", "sum_to_size", lambda x, size: x.sum_to_size(size), lambda x, dim: x.sum(dim))
_GRAD_W: dict[str, Any] = {"grad": ("w",), "dtypes": FLOATS, "backward_only": True}
_BOTH_GRADS: dict[str, Any] = {"grad": ("x", "w"), "dtypes": FLOATS, "jax": lambda x, w: x * w}
MUL_GRAD_W = Kernel("undo", "mul_grad_w", lambda x, w: x * w, lambda x, g, dim: (g * x).sum(dim), **_GRAD_W)
MUL_FWD_BWD = Kernel("undo", "mul_fwd_bwd", lambda x, w: x * w, **_BOTH_GRADS)

ADD = _portable("map", "add", lambda x, y: x + y)
MUL = _portable("map", "mul", lambda x, w: x * w)
DIV = _portable("map", "div", lambda x, y: x / y, dtypes=FLOATS)
SQRT = _portable("map", "sqrt", lambda lib, near_one: lib.sqrt(near_one), dtypes=FLOATS)
RELU = Kernel("map", "relu", lambda x: x.relu(), lambda lib, x: lib.maximum(x, 0))
CLAMP = Kernel("map", "clamp", lambda x: x.clamp(0, 1), lambda x: x.clip(0, 1))
MAXIMUM = _portable("map", "maximum", lambda lib, x, y: lib.maximum(x, y))
LT = _portable("map", "lt", lambda x, y: x < y)
WHERE = _portable("map", "where", lambda lib, x, y, mask: lib.where(mask, x, y), dtypes=DTYPES)

EXP = _portable("math", "exp", lambda lib, x: lib.exp(x), dtypes=FLOATS)
LOG = _portable("math", "log", lambda lib, near_one: lib.log(near_one), dtypes=FLOATS)
TANH = _portable("math", "tanh", lambda lib, x: lib.tanh(x), dtypes=FLOATS)
SIGMOID = Kernel("math", "sigmoid", lambda x: x.sigmoid(), lambda lib, x: 1 / (1 + lib.exp(-x)), dtypes=FLOATS)
POW = _portable("math", "pow", lambda near_one, y: near_one**y, dtypes=FLOATS)
LOGADDEXP = _portable("math", "logaddexp", lambda lib, x, y: lib.logaddexp(x, y), dtypes=FLOATS)
SIN = _portable("math", "sin", lambda lib, x: lib.sin(x), dtypes=FLOATS)
ATAN2 = _portable("math", "atan2", lambda lib, x, y: lib.arctan2(x, y), dtypes=FLOATS)
ERF = Kernel("math", "erf", lambda x: x.erf(), dtypes=FLOATS)
LGAMMA = Kernel("math", "lgamma", lambda x: x.lgamma(), dtypes=FLOATS)
I0 = Kernel("math", "i0", lambda x: x.i0(), lambda lib, x: lib.i0(x), dtypes=FLOATS)
IGAMMA = Kernel("math", "igamma", lambda near_one, y: near_one.igamma(y.abs()), dtypes=FLOATS)
GELU = Kernel("math", "gelu_fwd_bwd", lambda lib, x: lib.nn.functional.gelu(x), grad=("x",), dtypes=FLOATS)

_OF_SQUARES: dict[str, Any] = {
    "dtypes": FLOATS,
    "ndims": range(2, 4),
    "largest": lambda shape: math.prod(shape[:-2]) * shape[-1] * max(shape[-2:]),
}
CHOLESKY = _portable("linalg", "cholesky", lambda lib, definite: lib.linalg.cholesky(definite), **_OF_SQUARES)
INV = _portable("linalg", "inv", lambda lib, definite: lib.linalg.inv(definite), **_OF_SQUARES)
SOLVE = _portable("linalg", "solve", lambda lib, definite: lib.linalg.solve(definite, definite[..., :2]), **_OF_SQUARES)
DET = _portable("linalg", "det", lambda lib, definite: lib.linalg.det(definite / 2), **_OF_SQUARES)
MATRIX_EXP = Kernel("linalg", "matrix_exp", lambda lib, definite: lib.linalg.matrix_exp(-definite), **_OF_SQUARES)
QR = _portable("linalg", "qr", lambda lib, definite: abs(lib.linalg.qr(definite)[0]), **_OF_SQUARES)
EIGH = _portable("linalg", "eigh", lambda lib, definite: lib.linalg.eigh(definite)[0], **_OF_SQUARES)
SVD = _portable("linalg", "svd", lambda lib, definite: lib.linalg.svd(definite)[1], **_OF_SQUARES)
CDIST = Kernel(
    "linalg",
    "cdist",
    lambda lib, x, y: lib.cdist(x, y),
    dtypes=FLOATS,
    ndims=range(2, 4),
    largest=lambda shape: math.prod(shape[:-1]) * max(shape[-2:]),
)

_ALONG_ONE_DIM: dict[str, Any] = {"one_dim": True, "ndims": ANY_NDIM[:-1]}  # the parts of a number take a dim too
FFT = _portable(
    "fft", "fft", lambda lib, pairs, dim: lib.fft.fft(pairs, None, dim), dtypes=FLOATS[:1], **_ALONG_ONE_DIM
)
RFFT = _portable("fft", "rfft", lambda lib, x, dim: lib.fft.rfft(x, None, dim), dtypes=FLOATS, **_ALONG_ONE_DIM)
RFFT2 = _portable("fft", "rfft2", lambda lib, x: lib.fft.rfft2(x), dtypes=FLOATS, ndims=ANY_NDIM[1:-1])

_BY_SQUARE: dict[str, Any] = {
    "dtypes": FLOATS,
    "fmas": lambda shape: math.prod(shape) * shape[-1],
    "largest": lambda shape: max(math.prod(shape), shape[-1] * shape[-1]),
}
MATMUL = _portable("matmul", "matmul", lambda x, square: x @ square, **_BY_SQUARE)
LINEAR = Kernel(
    "matmul",
    "linear",
    lambda lib, x, square, gain: lib.nn.functional.linear(x, square, gain),
    lambda x, square, gain: x @ square.T + gain,
    **_BY_SQUARE,
)


def _narrow_linear(lib: Any, x: Any, weight: Any) -> Any:
    return lib.nn.functional.linear(x.to(weight.dtype), weight).float()


def _int8_layer(lib: Any, x: Any, quantized: Any) -> Formula | None:
    if not hasattr(lib.nn, "Int8Linear"):
        return None
    linear = lib.nn.Linear(*quantized.shape, bias=False, device="meta")
    linear.weight = lib.nn.Parameter(quantized.float())
    layer = lib.nn.Int8Linear.from_linear(linear)
    return lambda: layer(x)


_NARROW: dict[str, Any] = _BY_SQUARE | {"dtypes": ("float32",)}
LINEAR_FLOAT16 = Kernel("weights", "linear_float16", lambda lib, x, half: _narrow_linear(lib, x, half), **_NARROW)
LINEAR_BFLOAT16 = Kernel(
    "weights",
    "linear_bfloat16",
    lambda lib, x, bfloat_bits: _narrow_linear(lib, x, bfloat_bits.view(lib.bfloat16)),
    **_NARROW,
)
LINEAR_INT8 = Kernel("weights", "linear_int8", _int8_layer, stateful=True, **_NARROW)
SCORES = _portable(
    "matmul",
    "scores",
    lambda x, y: x @ y.swapaxes(-1, -2),
    dtypes=FLOATS,
    fmas=lambda shape: math.prod(shape) * shape[-2],
    ndims=ANY_NDIM[1:],
    largest=lambda shape: math.prod(shape[:-1]) * max(shape[-2:]),
)


def _attend(lib: Any, query: Any, key: Any, value: Any, is_causal: bool = False) -> Any:
    return lib.nn.functional.scaled_dot_product_attention(query, key, value, is_causal=is_causal)


_HEADS: dict[str, Any] = {"dtypes": FLOATS, "ndims": SCORES.ndims, "largest": SCORES.largest}
ATTENTION = Kernel(
    "attention",
    "attention",
    lambda lib, x, y: _attend(lib, x, y, y),
    fmas=lambda shape: 2 * math.prod(shape) * shape[-2],
    **_HEADS,
)
CAUSAL = Kernel("attention", "causal_fwd_bwd", lambda lib, x, y: _attend(lib, x, y, y, True), grad=("x", "y"), **_HEADS)
DECODE = Kernel("attention", "decode", lambda lib, x, y: _attend(lib, y[..., :1, :], x, y), **_HEADS)

CUMSUM = _portable("scan", "cumsum", lambda x, dim: x.cumsum(dim), one_dim=True)
CUMPROD = _portable("scan", "cumprod", lambda near_one, dim: near_one.cumprod(dim), one_dim=True)
CUMMAX = Kernel("scan", "cummax", lambda x, dim: x.cummax(dim), one_dim=True)
_LOG_SCAN: dict[str, Any] = {"formula": lambda x, dim: x.logcumsumexp(dim), "dtypes": FLOATS, "one_dim": True}
LOGCUMSUMEXP = Kernel("scan", "logcumsumexp", numpy=lambda lib, x, dim: lib.logaddexp.accumulate(x, dim), **_LOG_SCAN)
LOGCUMSUMEXP_FWD_BWD = Kernel("scan", "logcumsumexp_fwd_bwd", grad=("x",), **_LOG_SCAN)


def _normalised(lib: Any, x: Any, gain: Any) -> Any:
    return lib.nn.functional.layer_norm(x, gain.shape, gain)


VAR = Kernel("rows", "var", lambda x, dim: x.var(dim), lambda x, dim: x.var(dim, ddof=1), dtypes=FLOATS)
LOGSUMEXP = Kernel("rows", "logsumexp", lambda x, dim: x.logsumexp(dim), dtypes=FLOATS)
_SOFTMAX: dict[str, Any] = {"formula": lambda x, dim: x.softmax(dim), "dtypes": FLOATS, "one_dim": True}
SOFTMAX = Kernel("rows", "softmax", **_SOFTMAX)
SOFTMAX_FWD_BWD = Kernel("rows", "softmax_fwd_bwd", grad=("x",), **_SOFTMAX)
LAYER_NORM = Kernel("rows", "layer_norm", _normalised, dtypes=FLOATS)
LAYER_NORM_FWD_BWD = Kernel("rows", "layer_norm_fwd_bwd", _normalised, grad=("x", "gain"), dtypes=FLOATS)


def _on_images(name: str, formula: Formula, **options: Any) -> Kernel:
    return Kernel("layers", name, formula, dtypes=FLOATS, ndims=range(4, 5), **options)


def _lstm(lib: Any, x: Any, square: Any) -> Callable[[], Any]:
    layer = lib.nn.LSTM(len(square), len(square), bias=False, dtype=x.dtype).requires_grad_(False)
    for weight in layer.parameters():
        weight.copy_(square.repeat(4, 1) / len(square))
    return lambda: layer(x)[0]


def _warped(lib: Any, x: Any) -> Any:
    return lib.nn.functional.grid_sample(x, x[:, [0, -1]].movedim(1, -1) / 4, align_corners=False)


def _by_running_statistics(lib: Any, x: Any) -> Any:
    return lib.nn.functional.batch_norm(x, x[0, :, 0, 0], x[0, :, 0, 0].exp())


def _ctc_loss(lib: Any, x: Any) -> Any:
    steps, batch, classes = x.shape
    labels = (lib.arange(steps // 4) % max(classes - 1, 1) + (classes > 1)).expand(batch, -1)
    return lib.nn.functional.ctc_loss(x.log_softmax(2), labels, [steps] * batch, [steps // 4] * batch)


MAX_POOL = _on_images("max_pool_fwd_bwd", lambda lib, x: lib.nn.functional.max_pool2d(x, 3, 2, 1), grad=("x",))
AVG_POOL = _on_images("avg_pool", lambda lib, x: lib.nn.functional.avg_pool2d(x, 3, 2, 1))
RESIZE = _on_images("resize", lambda lib, x: lib.nn.functional.interpolate(x, 24, mode="bilinear", antialias=True))
GROUP_NORM = _on_images("group_norm_fwd_bwd", lambda lib, x: lib.nn.functional.group_norm(x, 1), grad=("x",))
BATCH_NORM = _on_images("batch_norm_eval", _by_running_statistics)
GRID_SAMPLE = _on_images("grid_sample", _warped)
CTC_LOSS = Kernel("layers", "ctc_loss_fwd_bwd", _ctc_loss, grad=("x",), dtypes=FLOATS, ndims=range(3, 4))
LSTM = Kernel("layers", "lstm", _lstm, dtypes=FLOATS, ndims=range(3, 4), stateful=True)

TAKE_ROWS = _portable("index", "take_rows", lambda x, rows: x[rows], dtypes=DTYPES)
TAKE_ROWS_GRAD = Kernel("index", "take_rows_grad", TAKE_ROWS.formula, grad=("x",), dtypes=FLOATS, backward_only=True)
INDEX_SELECT = Kernel("index", "index_select", lambda x, rows: x.index_select(0, rows), lambda x, rows: x.take(rows, 0))
INDEX_ADD = Kernel("index", "index_add", lambda x, rows, y: x.index_add(0, rows, y))
GATHER = Kernel("index", "gather", lambda x, columns: x.gather(-1, columns), dtypes=DTYPES)
SCATTER_ADD = Kernel("index", "scatter_add", lambda x, columns, y: x.scatter_add(-1, columns, y))
SELECT_BY_MASK = Kernel("index", "select_by_mask", lambda x, mask: x[mask], dtypes=DTYPES)
NONZERO = Kernel("index", "nonzero", lambda x: x.nonzero(), dtypes=("bool", *FLOATS))


def _numpy_sort(lib: Any, x: Any, dim: int) -> Any:
    indices = lib.argsort(x, dim, **({"kind": "stable"} if lib.__name__ == "numpy" else {}))
    return lib.take_along_axis(x, indices, dim), indices


def _top(name: str, k: Callable[[int], int]) -> Kernel:
    """The largest `k(length)` values of each line. Their indices are left out, since peers order ties at will."""
    return Kernel("order", name, lambda x, dim: x.topk(k(x.shape[dim]), dim).values, one_dim=True)


SORT = Kernel("order", "sort", lambda x, dim: x.sort(dim=dim, stable=True), _numpy_sort, one_dim=True)
TOP_5 = _top("top_5", lambda length: min(5, length))
TOP_QUARTER = _top("top_quarter", lambda length: (length + 3) // 4)
MEDIAN = Kernel("order", "median", lambda x, dim: x.median(dim), one_dim=True)
SEARCHSORTED = _portable("order", "searchsorted", lambda lib, x, ascending: lib.searchsorted(ascending, x))


def _descent(name: str, **settings: Any) -> Kernel:
    """An optimizer's step on a copy of `x`, whose gradient is `y`. The result is the parameter and its state."""

    def start(lib: Any, x: Any, y: Any) -> Formula:
        parameter = x.clone().requires_grad_()
        parameter.grad = y
        optimizer = getattr(lib.optim, name)([parameter], **settings)

        def step() -> tuple[Any, ...]:
            optimizer.step()
            return parameter.detach(), *(value for key, value in optimizer.state[parameter].items() if key != "step")

        return step

    return Kernel("optim", f"{name.lower()}_step", start, dtypes=FLOATS, stateful=True)


SGD_STEP = _descent("SGD", lr=1e-3, momentum=0.9)
ADAM_STEP = _descent("Adam")


def _convolution(name: str, formula: Formula, *grad: str) -> Kernel:
    """A 3x3 layer with as many outputs as inputs. Winograd skips some of its FMAs, so none are counted."""
    return Kernel(
        "conv",
        name,
        formula,
        grad=grad,
        dtypes=FLOATS,
        ndims=range(4, 5),
        largest=lambda shape: max(4 * math.prod(shape), 16 * shape[1] ** 2),
    )


CONV = _convolution("conv2d", lambda lib, x, filters: lib.conv2d(x, filters, padding=1))
CONV_FWD_BWD = _convolution("conv2d_fwd_bwd", CONV.formula, "x", "filters")
STRIDED_CONV = _convolution("conv2d_stride_2", lambda lib, x, filters: lib.conv2d(x, filters, None, 2, 1))
TRANSPOSED_CONV = _convolution("conv_transpose2d", lambda lib, x, filters: lib.conv_transpose2d(x, filters, None, 2))
DEPTHWISE_CONV = _convolution(
    "conv2d_depthwise", lambda lib, x, filter_each: lib.conv2d(x, filter_each, padding=1, groups=x.shape[1])
)


def _draw(name: str, draw: Formula, dtypes: tuple[str, ...] = FLOATS, **options: Any) -> Kernel:
    """Each call has a new generator, so that it draws the same numbers."""
    return Kernel("random", name, lambda lib, x: draw(lib, x, generator=lib.Generator()), dtypes=dtypes, **options)


RAND = _draw("rand", lambda lib, x, **source: lib.rand(x.shape, dtype=x.dtype, **source))
RANDN = _draw("randn", lambda lib, x, **source: lib.randn(x.shape, dtype=x.dtype, **source))
BERNOULLI = _draw("bernoulli", lambda lib, x, **source: lib.empty_like(x).bernoulli_(0.9, **source))
RANDINT = _draw("randint", lambda lib, x, **source: lib.randint(1000, x.shape, **source), ("int64",))
RANDPERM = _draw("randperm", lambda lib, x, **source: lib.randperm(x.numel(), **source), ("int64",))
POISSON = _draw("poisson", lambda lib, x, **source: lib.poisson(x.abs() * 20, **source))
MULTINOMIAL = _draw("multinomial", lambda lib, x, **source: lib.multinomial(x.abs(), 1, **source), ndims=ANY_NDIM[:2])

CLONE = Kernel("copy", "clone", lambda x: x.clone(), lambda x: x.copy(), dtypes=DTYPES)
CONTIGUOUS = Kernel("copy", "contiguous", lambda x: x.contiguous(), lambda x: x.copy(), dtypes=DTYPES)
CAT = _portable("join", "cat", lambda lib, x, y, dim: lib.concatenate([x, y], dim), dtypes=DTYPES, one_dim=True)
CAT_MANY = _portable(
    "join",
    "cat_many",
    lambda lib, x, dim: lib.concatenate([x] * 256, dim),
    one_dim=True,
    largest=lambda shape: 256 * math.prod(shape),
)
STACK = _portable(
    "join", "stack", lambda lib, x, y, dim: lib.stack([x, y], dim + 1), dtypes=DTYPES, one_dim=True, ndims=ANY_NDIM[:-1]
)


def _cast(to: str, *dtypes: str) -> Kernel:
    """A cast from `dtypes[0]` by default, and from any dtype but `to` on request."""
    sources = tuple(dict.fromkeys(dtype for dtype in (*dtypes, *DTYPES) if dtype != to))
    return Kernel("cast", f"to_{to}", lambda lib, x: x.to(getattr(lib, to)), lambda x: x.astype(to), dtypes=sources)


TO_FLOAT64 = _cast("float64")
TO_FLOAT16 = _cast("float16")
TO_INT32 = _cast("int32")
TO_FLOAT32 = _cast("float32", "uint8")


def _gaussian_sum(lib: Any, x: Any, y: Any) -> Any:
    return lib.exp(-((x[:, None] - y[None]) ** 2).sum(-1)).sum(1)


_COMPILED: dict[str, Any] = {"compiled": True, "dtypes": FLOATS}
CHAIN = _portable("compile", "chain", lambda lib, x, y: lib.tanh(x * y + 1) * x - y, **_COMPILED)
SQUARED_ERROR = _portable("compile", "squared_error", lambda x, y, dim: ((x - y) ** 2).sum(dim), **_COMPILED)
EVERY_EIGHTH = _portable("compile", "every_eighth", lambda lib, x, y: lib.exp(x + y)[::8], **_COMPILED)
GAUSSIAN_SUM = _portable(
    "compile",
    "gaussian_sum",
    _gaussian_sum,
    ndims=ANY_NDIM[1:-1],
    largest=lambda shape: shape[0] * math.prod(shape),
    **_COMPILED,
)

# In float32: 64 KiB, which shows the arithmetic; 16 MiB, as most other rows; 256 MiB, which shows the memory.
SMALL = (16, 1024)
LARGE = (1024, 4096)
HUGE = (8192, 8192)
TALL = (1 << 19, 8)
IMAGES = (32, 32, 64, 64)

WORKLOADS = (
    Workload(SUM, "in cache", SMALL),
    Workload(SUM, "in cache", SMALL, 0),
    Workload(SUM, "from memory", HUGE),
    Workload(SUM, "long rows", LARGE, 1),
    Workload(SUM, "short rows", TALL, 1),
    Workload(SUM, "wide columns", LARGE, 0),
    Workload(SUM, "narrow columns", TALL, 0),
    Workload(SUM, "middle axis", (256, 256, 64), 1),
    Workload(SUM, "several axes", IMAGES, (0, 2, 3)),
    Workload(SUM, "transposed", LARGE, 1, "transposed"),
    Workload(SUM, "stepped", (1024, 2048), 1, "stepped"),
    Workload(SUM, "reversed", LARGE, 1, "reversed"),
    Workload(SUM, "broadcast", LARGE, 1, "broadcast"),
    Workload(SUM, "float64", (512, 4096), 1, dtype_override="float64"),
    Workload(SUM, "int32", LARGE, 1, dtype_override="int32"),
    Workload(MEAN, "long rows", LARGE, 1),
    Workload(MEAN, "narrow columns", TALL, 0),
    Workload(PROD, "long rows", LARGE, 1),
    Workload(AMAX, "in cache", SMALL, 1),
    Workload(AMAX, "long rows", LARGE, 1),
    Workload(AMAX, "short rows", TALL, 1),
    Workload(AMAX, "narrow columns", TALL, 0),
    Workload(AMIN, "wide columns", LARGE, 0),
    Workload(MAX, "long rows", LARGE, 1),
    Workload(ARGMAX, "in cache", SMALL, 1),
    Workload(ARGMAX, "short rows", TALL, 1),
    Workload(ARGMIN, "wide columns", LARGE, 0),
    Workload(ANY, "long rows", LARGE, 1),
    Workload(ALL, "wide columns", LARGE, 0),
    Workload(SUM_TO_SIZE, "in cache", (256, 64), 0),
    Workload(SUM_TO_SIZE, "bias", (16384, 256), 0),
    Workload(SUM_TO_SIZE, "per channel", IMAGES, (0, 2, 3)),
    Workload(MUL_GRAD_W, "in cache", (256, 64), 0),
    Workload(MUL_GRAD_W, "per column", (16384, 256), 0),
    Workload(MUL_GRAD_W, "narrow columns", TALL, 0),
    Workload(MUL_GRAD_W, "per row", LARGE, 1),
    Workload(MUL_GRAD_W, "permuted", (64, 256, 256), (0, 1), "permuted"),
    Workload(MUL_FWD_BWD, "per column", (16384, 256), 0),
    Workload(ADD, "call overhead", (4, 4)),
    Workload(ADD, "in cache", SMALL),
    Workload(ADD, "contiguous", LARGE),
    Workload(ADD, "one transposed", LARGE, view="transposed"),
    Workload(MUL, "per column", LARGE, 0),
    Workload(MUL, "narrow columns", TALL, 0),
    Workload(MUL, "short rows", TALL, 1),
    Workload(DIV, "in cache", SMALL),
    Workload(SQRT, "in cache", SMALL),
    Workload(RELU, "in cache", SMALL),
    Workload(RELU, "contiguous", LARGE),
    Workload(CLAMP, "in cache", SMALL),
    Workload(MAXIMUM, "in cache", SMALL),
    Workload(LT, "in cache", SMALL),
    Workload(WHERE, "in cache", SMALL),
    Workload(WHERE, "contiguous", LARGE),
    Workload(EXP, "in cache", SMALL),
    Workload(EXP, "contiguous", LARGE),
    Workload(EXP, "float64", SMALL, dtype_override="float64"),
    Workload(LOG, "in cache", SMALL),
    Workload(TANH, "in cache", SMALL),
    Workload(SIGMOID, "in cache", SMALL),
    Workload(POW, "in cache", SMALL),
    Workload(LOGADDEXP, "in cache", SMALL),
    Workload(SIN, "in cache", SMALL),
    Workload(SIN, "float64", SMALL, dtype_override="float64"),
    Workload(ATAN2, "in cache", SMALL),
    Workload(ERF, "in cache", SMALL),
    Workload(LGAMMA, "in cache", SMALL),
    Workload(I0, "in cache", SMALL),
    Workload(IGAMMA, "in cache", SMALL),
    Workload(GELU, "in cache", SMALL),
    Workload(MATMUL, "call overhead", (4, 4)),
    Workload(MATMUL, "square", (256, 256)),
    Workload(MATMUL, "transposed", (256, 256), view="transposed"),
    Workload(MATMUL, "float64", (256, 256), dtype_override="float64"),
    Workload(MATMUL, "one row", (1, 2048)),
    Workload(LINEAR, "one row", (1, 2048)),
    Workload(LINEAR, "few rows", (8, 1024)),
    Workload(LINEAR, "batch", (8, 128, 128)),
    Workload(SCORES, "batch", (16, 128, 32)),
    Workload(LINEAR_FLOAT16, "one row", (1, 2048)),
    Workload(LINEAR_BFLOAT16, "one row", (1, 2048)),
    Workload(LINEAR_BFLOAT16, "few rows", (4, 1024)),
    Workload(LINEAR_BFLOAT16, "batch", (64, 384)),
    Workload(LINEAR_INT8, "one row", (1, 2048)),
    Workload(LINEAR_INT8, "batch", (64, 384)),
    Workload(ATTENTION, "short heads", (2, 8, 128, 32)),
    Workload(CAUSAL, "long heads", (1, 2, 256, 64)),
    Workload(DECODE, "one query", (1, 4, 1024, 64)),
    Workload(CHOLESKY, "small batch", (2048, 4, 4)),
    Workload(CHOLESKY, "one matrix", (512, 512)),
    Workload(INV, "small batch", (1024, 8, 8)),
    Workload(INV, "one matrix", (256, 256)),
    Workload(SOLVE, "one small", (4, 4)),
    Workload(SOLVE, "one matrix", (256, 256)),
    Workload(DET, "small batch", (1024, 8, 8)),
    Workload(MATRIX_EXP, "one matrix", (64, 64)),
    Workload(QR, "one matrix", (256, 256)),
    Workload(EIGH, "small batch", (512, 8, 8)),
    Workload(EIGH, "one matrix", (128, 128)),
    Workload(SVD, "one matrix", (128, 128)),
    Workload(CDIST, "all pairs", (512, 16)),
    Workload(FFT, "short rows", (1024, 64), 1),
    Workload(FFT, "long rows", (4, 65536), 1),
    Workload(FFT, "prime length", (64, 1009), 1),
    Workload(FFT, "columns", (1024, 128), 0),
    Workload(RFFT, "audio frames", (3000, 400), 1),
    Workload(RFFT2, "small images", (32, 64, 64)),
    Workload(CUMSUM, "long rows", LARGE, 1),
    Workload(CUMSUM, "short rows", TALL, 1),
    Workload(CUMSUM, "wide columns", LARGE, 0),
    Workload(CUMPROD, "long rows", LARGE, 1),
    Workload(CUMMAX, "long rows", LARGE, 1),
    Workload(LOGCUMSUMEXP, "one line", (100_000,), 0),
    Workload(LOGCUMSUMEXP, "wide columns", (256, 1024), 0),
    Workload(LOGCUMSUMEXP_FWD_BWD, "long rows", (256, 1024), 1),
    Workload(VAR, "long rows", LARGE, 1),
    Workload(VAR, "wide columns", LARGE, 0),
    Workload(LOGSUMEXP, "short rows", (1 << 17, 10), 1),
    Workload(SOFTMAX, "in cache", SMALL, 1),
    Workload(SOFTMAX_FWD_BWD, "long rows", (1024, 1024), 1),
    Workload(LAYER_NORM, "in cache", SMALL),
    Workload(LAYER_NORM_FWD_BWD, "long rows", (1024, 768)),
    *(Workload(kernel, "images", (4, 32, 56, 56)) for kernel in (MAX_POOL, AVG_POOL, RESIZE, GROUP_NORM)),
    *(Workload(kernel, "images", (4, 32, 56, 56)) for kernel in (BATCH_NORM, GRID_SAMPLE)),
    Workload(CTC_LOSS, "batch", (64, 16, 32)),
    Workload(LSTM, "batch", (32, 16, 64)),
    Workload(TAKE_ROWS, "in cache", (256, 64)),
    Workload(TAKE_ROWS, "embedding", (32768, 128)),
    Workload(TAKE_ROWS, "short rows", (1 << 18, 4)),
    Workload(TAKE_ROWS_GRAD, "in cache", (256, 64)),
    Workload(TAKE_ROWS_GRAD, "embedding", (32768, 128)),
    Workload(INDEX_SELECT, "embedding", (32768, 128)),
    Workload(INDEX_ADD, "embedding", (32768, 128)),
    Workload(GATHER, "long rows", (1024, 1024)),
    Workload(SCATTER_ADD, "long rows", (1024, 1024)),
    Workload(SELECT_BY_MASK, "in cache", SMALL),
    Workload(SELECT_BY_MASK, "contiguous", (1024, 1024)),
    Workload(SELECT_BY_MASK, "transposed", (1024, 1024), view="transposed"),
    Workload(NONZERO, "half true", (1024, 1024)),
    Workload(SORT, "one line", (1 << 18,), 0),
    Workload(SORT, "long rows", (256, 1000), 1),
    Workload(SORT, "short rows", (1 << 15, 8), 1),
    Workload(TOP_5, "one line", (1 << 18,), 0),
    Workload(TOP_5, "long rows", (1024, 1000), 1),
    Workload(TOP_5, "short rows", (1 << 14, 16), 1),
    Workload(TOP_QUARTER, "long rows", (64, 4096), 1),
    Workload(MEDIAN, "long rows", (256, 1000), 1),
    Workload(SEARCHSORTED, "in cache", SMALL),
    Workload(SGD_STEP, "contiguous", (1024, 1024)),
    Workload(ADAM_STEP, "contiguous", (1024, 1024)),
    Workload(RAND, "contiguous", (256, 1024)),
    Workload(RANDN, "contiguous", (256, 1024)),
    Workload(BERNOULLI, "contiguous", (256, 1024)),
    Workload(RANDINT, "contiguous", (256, 1024)),
    Workload(RANDPERM, "one line", (1 << 18,)),
    Workload(POISSON, "contiguous", (64, 1024)),
    Workload(MULTINOMIAL, "long rows", (4, 50_000)),
    Workload(CLONE, "contiguous", LARGE),
    Workload(CONTIGUOUS, "in cache", (128, 128), view="transposed"),
    Workload(CONTIGUOUS, "transposed", LARGE, view="transposed"),
    Workload(CONTIGUOUS, "channels first", (3, 1024, 1024), view="permuted"),
    Workload(CONTIGUOUS, "stepped", (1024, 2048), view="stepped"),
    Workload(CAT, "call overhead", (4, 4), 0),
    Workload(CAT, "end to end", (512, 4096), 0),
    Workload(CAT, "side by side", (512, 4096), 1),
    Workload(CAT, "short rows", (1 << 18, 4), 1),
    Workload(CAT_MANY, "end to end", (4, 16), 0),
    Workload(CAT_MANY, "side by side", (64, 16), 1),
    Workload(CAT_MANY, "single columns", (1024, 1), 1),
    Workload(STACK, "interleaved", (256, 1024), 1),
    Workload(TO_FLOAT64, "in cache", SMALL),
    Workload(TO_FLOAT16, "in cache", SMALL),
    Workload(TO_INT32, "in cache", SMALL),
    Workload(TO_FLOAT32, "from uint8", LARGE),
    Workload(CONV, "one image", (1, 64, 28, 28)),
    Workload(CONV, "channels last", (1, 64, 28, 28), view="channels_last"),
    Workload(CONV_FWD_BWD, "batch", (4, 32, 28, 28)),
    Workload(STRIDED_CONV, "one image", (1, 64, 56, 56)),
    Workload(TRANSPOSED_CONV, "one image", (1, 64, 28, 28)),
    Workload(DEPTHWISE_CONV, "one image", (1, 144, 56, 56)),
    Workload(CHAIN, "call overhead", (4, 4)),
    Workload(CHAIN, "contiguous", LARGE),
    Workload(SQUARED_ERROR, "long rows", LARGE, 1),
    Workload(EVERY_EIGHTH, "contiguous", LARGE),
    Workload(GAUSSIAN_SUM, "all pairs", (1000, 3)),
)
