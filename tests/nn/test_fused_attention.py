"""Fused attention: its values and gradients, what its bits do not depend on, masked NaNs, dropout and memory."""

from math import inf, nan

import numpy as np
import pytest
from helpers.compare import assert_close, assert_same_bits
from helpers.running import peak_bytes, threads

import ctensor as ct
from ctensor.nn.functional import scaled_dot_product_attention as attend


@pytest.fixture(autouse=True)
def seeded():
    ct.manual_seed(0)


def operands(queries, keys, width=20, value_width=7, heads=2, shared=2, dtype=ct.float32):
    shapes = (heads, queries, width), (shared, keys, width), (shared, keys, value_width), (heads, queries, value_width)
    return [ct.randn(shape).to(dtype) for shape in shapes]


def with_gradients(function, g, *inputs, **options):
    inputs = [x.detach().requires_grad_() for x in inputs]
    out = function(*inputs, **options)
    return out.detach(), *ct.autograd.grad(out, inputs, g.to(out.dtype))


def formula(q, k, v, attn_mask=None, is_causal=False, enable_gqa=False, factors=1):
    k, v = (x.repeat_interleave(len(q) // len(x), 0) for x in (k, v))
    scores = q @ k.mT / q.shape[-1] ** 0.5
    mask = ct.ones(scores.shape[-2:]).tril().bool() if is_causal else attn_mask
    if mask is not None:
        scores = scores.masked_fill(~mask, -inf) if mask.dtype == ct.bool else scores + mask
    return (scores.softmax(-1) * factors) @ v


def masks(queries, keys):
    allowed = ct.rand(queries, keys) < 0.7
    allowed[0], allowed[:, 128:256] = False, False
    bias = ct.randn(queries, keys).masked_fill(~allowed, -inf)
    padding = ct.arange(keys) < keys * 2 // 3
    return [{}, {"is_causal": True}, *({"attn_mask": mask} for mask in (allowed, bias, padding))]


def assert_all_same(ours, theirs):
    for a, b in zip(ours, theirs, strict=True):
        assert_same_bits(a, b)


@pytest.mark.parametrize(("dtype", "tolerance"), [(ct.float32, 5e-6), (ct.float64, 1e-14)])
@pytest.mark.parametrize("sizes", [(1, 300, 64, 70), (3, 17), (7, 130, 3, 33), (9, 1), (70, 270), (135, 66, 33, 48)])
def test_values_and_gradients_are_right_and_the_same_on_every_target(sizes, dtype, tolerance):
    *inputs, g = operands(*sizes, heads=4, dtype=dtype)
    for options in masks(*sizes[:2]):
        ours = with_gradients(attend, g, *inputs, enable_gqa=True, **options)
        for a, b in zip(ours, with_gradients(formula, g, *(x.double() for x in inputs), **options), strict=True):
            assert (a - b).abs().max() <= tolerance * max(b.abs().max(), 4)
        for name in ct.available_targets():
            with ct.use_target(name):
                assert_all_same(with_gradients(attend, g, *inputs, enable_gqa=True, **options), ours)


@pytest.mark.parametrize("dtype", [ct.float32, ct.bfloat16, ct.float64])
def test_a_cached_step_is_that_row_of_the_whole_sequence(target, dtype):
    q, k, v, _ = operands(262, 262, heads=6, dtype=dtype)
    whole, visible = attend(q, k, v, is_causal=True, enable_gqa=True), ct.ones(262, 262).tril().bool()
    lowest = ct.zeros(262, 262, dtype=dtype).masked_fill(~visible, ct.finfo(dtype).min)

    def check(*inputs, rows=slice(None)):
        assert_same_bits(attend(q[:, rows], *inputs, enable_gqa=True).double(), whole[:, rows].double())

    check(k, v, lowest)
    for i in [0, 1, 15, 16, 33, 63, 64, 127, 128, 129, 255, 256, 261]:
        check(k[:, : i + 1], v[:, : i + 1], rows=slice(i, i + 1))
        for rows in (slice(i, i + 1), slice(i, i + 5), slice(i, i + 11)):
            check(k, v, visible[rows], rows=rows)


@pytest.mark.parametrize(("queries", "keys", "is_causal"), [(1, 5000, False), (2, 1500, False), (300, 400, True)])
def test_bits_do_not_depend_on_the_threads(queries, keys, is_causal):
    *inputs, g = operands(queries, keys, 64, 64, heads=1, shared=1)
    results = []
    for count in (1, 3):
        ct.manual_seed(1)
        with threads(count):
            results.append(with_gradients(attend, g, *inputs, dropout_p=0.1, is_causal=is_causal))
    assert_all_same(*results)


@pytest.mark.parametrize("queries", [2, 70])
def test_bits_do_not_depend_on_strides_or_storage(queries):
    *inputs, g = *operands(queries, 140, dtype=ct.float16)[:3], ct.randn(queries, 140).half(), ct.ones(2, queries, 7)
    expected = with_gradients(attend, g, *(x.float() for x in inputs))
    assert_all_same(with_gradients(attend, g[:1, :1, :1].expand_as(g), *inputs), [x.half() for x in expected])
    for relaid in (
        lambda x: x.mT.contiguous().mT,
        lambda x: ct.stack([x, x], -1)[..., 0],
        lambda x: ct.nn.functional.pad(x, (0, 256 - x.shape[-1]))[..., : x.shape[-1]],
    ):
        assert_all_same(with_gradients(attend, relaid(g), *(relaid(x.float()) for x in inputs)), expected)


@pytest.mark.parametrize("poison", [nan, inf, -inf])
@pytest.mark.parametrize("length", [5, 70])
def test_a_masked_key_does_not_leak(target, poison, length):
    q, k, allowed = ct.ones(length, 4), ct.ones(length, 4), ct.ones(length, length).tril().bool()
    k[3] = poison
    bias = ct.zeros(length, length).masked_fill(~allowed, -inf)
    for options in ({"is_causal": True}, {"attn_mask": allowed}, {"attn_mask": bias}):
        assert attend(q, k, k, **options)[:3].equal(q[:3])
        assert not attend(q, q, k, **options)[3:].isfinite().any()


@pytest.mark.parametrize("queries", [3, 70])
def test_a_masked_nan_changes_no_bit_of_any_gradient(target, queries):
    (q, k, v, g), allowed = operands(queries, 140), ct.ones(queries, 140, dtype=ct.bool)
    allowed[:, [3, 130]], allowed[1], g[:, 2] = False, False, 0
    expected = with_gradients(attend, g, q, k, v, attn_mask=allowed)
    q[:, 1], g[:, 1], k[:, 3], v[:, 3], k[:, 130], v[:, 130] = nan, inf, nan, inf, inf, nan
    assert_all_same(with_gradients(attend, g, q, k, v, attn_mask=allowed), expected)
    q[:, 2] = nan  # its result is NaN, but has no gradient
    assert_all_same(with_gradients(attend, g, q, k, v, attn_mask=allowed)[1:], expected[1:])


def test_a_row_masked_by_the_lowest_float_attends_evenly(target):
    mask = ct.full((1, 2), ct.finfo(ct.float32).min)
    gradients = with_gradients(attend, ct.ones(1, 3), ct.randn(1, 4), ct.randn(2, 4), ct.randn(2, 3), attn_mask=mask)
    assert gradients[3].tolist() == [[0.5] * 3] * 2


@pytest.mark.parametrize("queries", [1, 20])
def test_large_values_do_not_overflow_on_the_way(target, queries):
    out = attend(ct.zeros(queries, 4), ct.zeros(300, 4), ct.tensor([3e38, 1e-37]).expand(300, 2))
    assert_close(out / ct.tensor([3e38, 1e-37]), np.ones((queries, 2)), 1e-5)


@pytest.mark.parametrize(
    "sizes", [(0, 3, 4, 5), (2, 0, 4, 5), (20, 0, 4, 5), (20, 3, 0, 5), (2, 3, 0, 5), (20, 3, 4, 0)]
)
def test_empty_dims(sizes):
    q, k, v, g = operands(*sizes)
    expected = with_gradients(lambda q, k, v: (q @ k.mT).softmax(-1) @ v, g, q, k, v)
    for ours, theirs in zip(with_gradients(attend, g, q, k, v, scale=1), expected, strict=True):
        assert ours.shape == theirs.shape and ours.allclose(theirs, atol=1e-6)
    assert attend(q[:0], k[:0], v[:0]).shape == (0, sizes[0], sizes[3])


@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize(("queries", "keys"), [(1, 131), (5, 7), (200, 141), (70, 259)])
def test_dropout_takes_the_draws_of_rand(target, queries, keys, is_causal):
    *inputs, g = operands(queries, keys, heads=4)
    ct.manual_seed(3)
    ours = with_gradients(attend, g, *inputs, dropout_p=0.3, is_causal=is_causal, enable_gqa=True)
    following, factors = ct.rand(3), ct.zeros(4, queries, keys)
    ct.manual_seed(3)
    for start in range(0, queries, 64) if is_causal else [None]:
        part = factors[:, start : start + 64, : min(start + 64, queries)] if is_causal else factors
        part.copy_((ct.rand(part.shape) >= 0.3) / 0.7)
    assert ct.rand(3).equal(following)
    for a, b in zip(ours, with_gradients(formula, g, *inputs, is_causal=is_causal, factors=factors), strict=True):
        assert a.allclose(b, atol=2e-5)
    assert not attend(*inputs, dropout_p=1.0, enable_gqa=True).any()


def test_a_batch_of_values_shares_the_dropped_weights():
    q, k, v, _ = operands(20, 30, heads=1, shared=1)
    ct.manual_seed(3)
    alone = attend(q, k, v, dropout_p=0.5)
    ct.manual_seed(3)
    assert_same_bits(attend(q, k, v.expand(3, -1, -1), dropout_p=0.5), alone.expand(3, -1, -1))


@pytest.mark.parametrize("options", [{}, {"dropout_p": 0.4}, {"dropout_p": 0.4, "is_causal": True}])
def test_second_derivatives(options):
    inputs = operands(3, 4, 2, 2, heads=4, dtype=ct.float64)[:3]
    if "is_causal" not in options:
        inputs.append(ct.randn(3, 4).double().masked_fill(ct.eye(3, 4).bool(), -inf))

    def function(*inputs):
        ct.manual_seed(1)
        return attend(*inputs, enable_gqa=True, **options)

    inputs = [x.requires_grad_() for x in inputs]
    assert ct.autograd.gradcheck(function, inputs) and ct.autograd.gradgradcheck(function, inputs)


def test_the_result_may_be_written_to():
    q, k, v, g = operands(3, 4)
    assert_all_same(
        with_gradients(lambda *x: attend(*x).mul_(2), g, q, k, v), with_gradients(lambda *x: attend(*x) * 2, g, q, k, v)
    )


def test_names_and_the_meta_device():
    q, k, v, _ = operands(3, 4)
    assert attend(q.rename("H", "L", "E"), k, v.rename(None, "S", "V")).names == ("H", "L", "V")
    results = with_gradients(attend, ct.ones(2, 3, 7, device="meta"), *(x.to("meta") for x in (q, k, v)), dropout_p=0.5)
    assert [x.shape for x in results] == [(2, 3, 7), q.shape, k.shape, v.shape] and all(x.is_meta for x in results)


def test_memory_is_linear_in_the_length():
    *inputs, g = operands(1024, 1024, 8, 8, heads=1, shared=1)
    with threads(1):
        assert peak_bytes(lambda: with_gradients(attend, g, *inputs, dropout_p=0.1)) < 1024 * 1024 // 2


@pytest.mark.parametrize("options", [{}, {"dropout_p": 0.3}, {"dropout_p": 0.3, "is_causal": True}])
def test_compiled_attention_has_the_eager_bits_on_each_call(options):
    def function(q, k, v):
        return attend(q * 2, k, v, **options) + ct.rand(1)

    compiled = ct.compile(function, fullgraph=True)
    for seed in range(2):
        *inputs, g = operands(70, 70)
        results = []
        for variant in (function, compiled):
            ct.manual_seed(seed)
            results.append(with_gradients(variant, g, *inputs))
        assert_all_same(*results)
