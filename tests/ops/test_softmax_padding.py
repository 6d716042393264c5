"""A line of softmax and its kin keeps its bits when -inf is appended."""

from math import inf

import pytest
from helpers.compare import assert_same_bits

import ctensor as ct


def results(x, g, length):
    x = x.detach().requires_grad_()
    lines = x.softmax(1), x.log_softmax(1)
    gradients = [ct.autograd.grad(y, x, g)[0] for y in lines]
    return [y.detach()[:, :length] for y in (*lines, *gradients, x.logsumexp(1, keepdim=True))]


@pytest.mark.parametrize("dtype", [ct.float32, ct.float64])
@pytest.mark.parametrize(
    ("length", "longer"),
    [(3, [4, 17, 40]), (9, [16, 32]), (16, [17, 33, 100]), (31, [32, 33, 129, 2049]), (6000, [6145, 9000, 17000])],
)
def test_appending_minus_infinity_changes_no_bit(target, dtype, length, longer):
    x, g = ct.randn(2, 19 if length < 100 else 3, length, dtype=dtype, generator=ct.Generator().manual_seed(0)) * 3
    expected = results(x, g, length)
    for total in longer:
        padded, zeros = (ct.nn.functional.pad(y, (0, total - length), value=fill) for y, fill in ((x, -inf), (g, 0)))
        for lines in (padded, padded.T.contiguous().T):
            for ours, theirs in zip(results(lines, zeros, length), expected, strict=True):
                assert_same_bits(ours, theirs, total)
