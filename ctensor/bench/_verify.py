"""``--verify``: one digest of a fixed set of results, which is the same on every machine, target and thread count."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterator

import numpy as np

import ctensor as ct
from ctensor import Tensor
from ctensor.nn import functional

_SHAPES = ((3, 5), (67, 9), (19, 131), (2, 2115))  # short, narrow, past a block and past a chunk; none a whole vector
_SHARED_SHAPE = (521, 1031)  # enough for several threads
_SPECIAL = (0.0, -0.0, math.inf, -math.inf, math.nan, 1e-40, -3e38, 1e22)
_UNARY = "exp expm1 log log1p sqrt rsqrt tanh sinh sigmoid sin cos tan asin atan erf erfc lgamma digamma"
_OF_ANY_REAL = "erfcx ndtr log_ndtr sinc i0 i0e i1 i1e"


def _integers(shape: tuple[int, ...], seed: int) -> Tensor:
    """24 scrambled bits each. No library's random stream or mathematics has a part in them."""
    bits = np.arange(math.prod(shape), dtype=np.uint64) + np.uint64(seed << 32)
    for _ in range(2):
        bits = (bits ^ bits >> np.uint64(29)) * np.uint64(0x9E3779B97F4A7C15)
    return ct.from_numpy((bits >> np.uint64(40)).astype(np.int64).reshape(shape))


def _reals(shape: tuple[int, ...], seed: int, dtype: ct.dtype) -> Tensor:
    """Between -4 and 4. The division fills the mantissa of either precision."""
    return (_integers(shape, seed) - (1 << 23)).to(dtype) / 2097143


def _pointwise(x: Tensor, y: Tensor) -> Iterator[Tensor]:
    yield from (getattr(x, name)() for name in _UNARY.split())
    yield from (x * y + x, x / y, x % y, x < y, x.abs() ** y, x.atan2(y), x.logaddexp(y), ct.where(x > 0, x, y))
    yield from (functional.gelu(x), functional.silu(x), functional.softplus(x), x.round())
    yield from (x.to(dtype).double() for dtype in (ct.float16, ct.bfloat16, ct.int32, ct.uint8))


def _special(x: Tensor, y: Tensor) -> Iterator[Tensor]:
    """Each special function, and the gradient that it gives."""
    x = x.clone().requires_grad_()
    shape, special = y * y * 3, ct.special
    results = [getattr(special, name)(x * 3) for name in _OF_ANY_REAL.split()]
    results += [(x / 4).erfinv(), special.ndtri(x**6 / 4096), special.entr(x), special.xlog1py(y, x), x.polygamma(3)]
    results += [special.zeta(shape, x), ct.igamma(shape, x * x * 3), ct.igammac(shape, x * x), x.mvlgamma(3)]
    for result in results:
        yield from (result, *ct.autograd.grad(result.sum(), x))


def _along(x: Tensor, dim: int) -> Iterator[Tensor]:
    yield from (x.sum(dim), x.mean(dim), (1 + x / 64).prod(dim), *x.max(dim), x.amin(dim), x.var(dim))
    yield from (x.logsumexp(dim), x.softmax(dim), x.log_softmax(dim))
    yield from (x.cumsum(dim), (1 + x / 64).cumprod(dim), *x.cummax(dim), x.logcumsumexp(dim))
    yield from (*x.sort(dim=dim, stable=True), *x.topk(2, dim), *x.median(dim))
    index = _integers(x.shape, 3) % x.shape[dim]
    yield from (x.gather(dim, index), x.scatter_add(dim, index, x), ct.cat([x, x], dim))


def _training(x: Tensor, y: Tensor) -> Iterator[Tensor]:
    """Two steps of a small model with each optimizer."""
    width = x.shape[1]
    weight, gain = (_reals((7, width), 4, x.dtype) / 8).requires_grad_(), y[0].clone().requires_grad_()
    labels = _integers(x.shape[:1], 5) % 7
    for optimizer in (ct.optim.SGD([weight, gain], 0.01, momentum=0.9), ct.optim.AdamW([weight, gain])):
        for _ in range(2):
            optimizer.zero_grad()
            logits = functional.linear(functional.layer_norm(x, (width,), gain).tanh(), weight)
            loss = functional.cross_entropy(logits, labels)
            loss.backward()
            optimizer.step()
            yield from (loss, weight, gain)


def _narrow_weights() -> Iterator[Tensor]:
    """Linear layers in 16 bits and in int8, on one row, a few and many."""
    x, weight = _reals((19, 301), 7, ct.float32), _reals((83, 301), 8, ct.float32)
    linear = ct.nn.Linear(301, 83, device="meta")
    linear.weight, linear.bias = ct.nn.Parameter(weight), ct.nn.Parameter(weight[:, 0])
    quantized = ct.nn.Int8Linear.from_linear(linear)
    for rows in (x[:1], x[:3], x):
        yield quantized(rows)
        for dtype in (ct.float16, ct.bfloat16):
            narrow = weight.to(dtype)
            for laid_out in (narrow, narrow.t().contiguous().t()):
                yield functional.linear(rows.to(dtype), laid_out).float()


def _attention(dtype: ct.dtype) -> Iterator[Tensor]:
    """Few queries and many, past a block of keys, with shared heads and each kind of mask."""
    for queries in (1, 67):
        shapes = (4, queries, 19), (2, 131, 19), (2, 131, 5), (queries, 131)
        q, k, v, bias = (_reals(shape, 7 + i, dtype).requires_grad_() for i, shape in enumerate(shapes))
        for mask in (None, bias, bias > 0):
            out = functional.scaled_dot_product_attention(q, k, v, mask, is_causal=mask is None, enable_gqa=True)
            yield from (out, *ct.autograd.grad(out, (q, k, v), out.detach()))


def _images_and_sequences(dtype: ct.dtype) -> Iterator[Tensor]:
    """Each result, and the gradient that it gives to the input."""
    x, gain = _reals((3, 6, 19, 21), 7, dtype).requires_grad_(), _reals((6,), 8, dtype)
    results = [functional.max_pool2d(x, 3, 2, 1), functional.avg_pool2d(x, (2, 11), 2)]
    results += [functional.interpolate(x, (8, 30), mode=mode, antialias=True) for mode in ("bicubic", "lanczos")]
    results += [functional.interpolate(x, (25, 9), mode="bilinear"), functional.group_norm(x, 2, gain, gain)]
    results.append(functional.batch_norm(x, None, None, gain, training=True))
    last = x.contiguous(memory_format=ct.channels_last)
    results += [functional.batch_norm(last, gain, gain.abs(), gain, gain), functional.group_norm(last, 3)]
    yield functional.batch_norm(x.detach().repeat(5, 1, 1, 1), gain, gain.abs(), gain, gain)
    for mode, padding in (("bilinear", "zeros"), ("nearest", "border"), ("bicubic", "reflection")):
        results.append(functional.grid_sample(x, x[:, :2].movedim(1, -1) / 3, mode, padding, False))
    results.append(functional.ctc_loss(x.permute(3, 0, 1, 2)[..., 0], ct.arange(21) % 5 + 1, [21, 17, 9], [11, 7, 3]))
    for kind in (ct.nn.RNN, ct.nn.GRU, ct.nn.LSTM):
        layer = kind(21, 19, bidirectional=True, device="meta")  # so that nothing is drawn
        weights = {name: _reals(p.shape, 9 + i, dtype) / 16 for i, (name, p) in enumerate(layer.named_parameters())}
        layer.load_state_dict(weights, assign=True)
        results.append(layer(x[0])[0])
    for y in results:
        yield from (y, *ct.autograd.grad(y, x, _reals(y.shape, 9, dtype)))


def _convolutions(dtype: ct.dtype) -> Iterator[Tensor]:
    """Direct, with few outputs, Winograd and depthwise. The input's gradient is a transposed convolution."""
    x = _reals((2, 18, 23, 25), 7, dtype).requires_grad_()
    for shape, stride in (((19, 18, 4, 3), 2), ((3, 18, 3, 3), 1), ((17, 18, 3, 3), 1), ((18, 1, 3, 3), 1)):
        weight, bias = (_reals(sizes, 8, dtype).requires_grad_() for sizes in (shape, shape[:1]))
        y = functional.conv2d(x, weight, bias, stride, 1, groups=18 // shape[1])
        yield from (y, *ct.autograd.grad(y, (x, weight, bias), _reals(y.shape, 9, dtype)))


def _factorisations(dtype: ct.dtype) -> Iterator[Tensor]:
    for shape in ((19, 5, 7), (3, 16, 11), (53, 70)):  # in lanes; at their limit; and in blocks
        a = _reals(shape, 11, dtype).requires_grad_()
        gram = a @ a.mT + ct.eye(shape[-2], dtype=dtype)
        yield from (*ct.linalg.lu_factor(a), *ct.linalg.qr(a), *ct.linalg.svd(a), *ct.linalg.eigh(gram))
        yield from (ct.linalg.cholesky(gram), ct.linalg.solve(gram, a), ct.linalg.matrix_exp(gram / -64))
        yield from ct.autograd.grad(ct.cdist(a, a.flip(-1)).sum() + ct.linalg.det(gram / 256).sum(), a)


def _complex(dtype: ct.dtype) -> Iterator[Tensor]:
    for shape in ((3, 5, 7), (29, 37)):  # one leaf, and several
        a = ct.view_as_complex(_reals((*shape, 2), 13, dtype))
        gram = a @ a.mH + ct.eye(shape[-2], dtype=dtype)
        results = [a * a.flip(-1), a / a.flip(-1), a.abs(), a.exp(), a.log(), a.sqrt()]
        results += [*ct.linalg.lu_factor(a), *ct.linalg.qr(a), *ct.linalg.svd(a), *ct.linalg.eigh(gram)]
        results += [ct.linalg.cholesky(gram), ct.linalg.solve(gram, a), ct.linalg.matrix_exp(gram / -64)]
        yield from (ct.view_as_real(result) if result.is_complex() else result for result in results)


def _keyed_draws(source: ct.Generator) -> Iterator[Tensor]:
    """Their parameters span each method's range."""
    from ctensor._ops.sampling import log_standard_gamma, von_mises

    size, chance = (
        (_reals((1001,), 9, ct.float64) * 2).exp().requires_grad_(),
        _reals((1001,), 10, ct.float64).sigmoid(),
    )
    logs = log_standard_gamma(size, source)
    yield from (logs, *ct.autograd.grad(logs.sum(), size), von_mises(size, source))
    yield from (ct.poisson(size, source), ct.binomial(size.ceil(), chance, source))


def _fourier_transforms(dtype: ct.dtype) -> Iterator[Tensor]:
    for shape in ((19, 120), (21, 77), (3, 1000), (2, 263), (1, 1 << 16)):  # in lanes, long, a prime, and for threads
        spectrum = ct.fft.rfft2(_reals(shape, 12, dtype))
        yield from (ct.view_as_real(spectrum), ct.view_as_real(ct.fft.ifft(spectrum)), ct.fft.hfft(spectrum, shape[1]))


def _results() -> Iterator[Tensor]:
    source = ct.Generator().manual_seed(1)
    fused = ct.compile(lambda x, y: ((x - y).tanh() * x).sum(1), fullgraph=True)
    for dtype in (ct.float32, ct.float64):
        special = ct.tensor(_SPECIAL, dtype=dtype)
        yield from _pointwise(special[:, None], special)
        yield from _special(special[:, None], special)
        yield from _special(_reals((331,), 1, dtype), _reals((331,), 2, dtype))
        for shape in _SHAPES:
            x, y = _reals(shape, 1, dtype), _reals(shape[::-1], 2, dtype).t()
            yield from _pointwise(x, y)
            yield from (*_along(x, 0), *_along(x, 1), *_along(y, 1))
            yield from (x @ y.t(), x[0] @ x.t(), x[:, 0] @ x, x[y > 0], fused(x, y))
            yield from _training(x, y)
            yield from (draw(shape, generator=source, dtype=dtype) for draw in (ct.rand, ct.randn))
        yield from _attention(dtype)
        yield from _convolutions(dtype)
        yield from _images_and_sequences(dtype)
        yield from _factorisations(dtype)
        yield from _complex(dtype)
        yield from _fourier_transforms(dtype)
        x = _reals(_SHARED_SHAPE, 6, dtype)
        yield from (x.sum(), x.sum(0), x.var(1), x[:5] @ x.t(), x[0, :272] @ x[:, :272].contiguous().t())
    yield from _narrow_weights()
    yield from (ct.randperm(1000, generator=source), ct.randint(1000, (1000,), generator=source))
    yield from _keyed_draws(source)


def digest() -> str:
    """Compute the results in the mode in force, and hash their types, shapes and bits. All NaNs count as one."""
    total = hashlib.sha256()
    for result in _results():
        array = result.detach().numpy().ravel()
        bits = array.view(f"u{array.itemsize}").astype("<u8")
        bits[array != array] = np.iinfo(np.uint64).max
        total.update(f"{array.dtype.name}{tuple(result.shape)}".encode() + bits.tobytes())
    return total.hexdigest()[:32]
