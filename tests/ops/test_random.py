"""Random numbers: the stream, the distributions and the generators."""

import copy
import pickle
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers.running import on_each_target, threads
from scipy import stats

import ctensor as ct

FLOATS = [ct.float16, ct.bfloat16, ct.float32, ct.float64]
N = 50_000


@pytest.fixture(autouse=True)
def _seeded():
    ct.manual_seed(0)


def philox(counter, key):
    (a, b, c, d), (k, m) = counter, key
    for _ in range(10):
        (p_high, p_low), (q_high, q_low) = divmod(a * 0xD2511F53, 2**32), divmod(c * 0xCD9E8D57, 2**32)
        a, b, c, d = q_high ^ b ^ k, q_low, p_high ^ d ^ m, p_low
        k, m = (k + 0x9E3779B9) % 2**32, (m + 0xBB67AE85) % 2**32
    return [a, b, c, d]


def test_the_reference_gives_the_known_answers_of_random123():
    assert philox([0] * 4, [0] * 2) == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    assert philox([2**32 - 1] * 4, [2**32 - 1] * 2) == [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]
    digits_of_pi = [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344], [0xA4093822, 0x299F31D0]
    assert philox(*digits_of_pi) == [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1]


@pytest.mark.parametrize(("seed", "block"), [(0, 0), (0x0123456789ABCDEF, 2**32 - 5), (2**64 - 1, 2**64 - 3)])
def test_the_stream_is_philox(target, seed, block):
    def generator():
        return ct.Generator().set_state(ct.from_numpy(np.array([seed, block], np.uint64).view(np.uint8)))

    counters = [divmod((block + i) % 2**64, 2**32)[::-1] for i in range(600)]
    words = np.array([philox([*c, 0, 0], divmod(seed, 2**32)[::-1]) for c in counters], np.uint32).ravel()
    wide = words.view(np.uint64)
    assert ct.rand(2400, generator=generator()).tolist() == ((words >> 8) / 2**24).tolist()
    assert ct.rand(1200, dtype=ct.float64, generator=generator()).tolist() == ((wide >> 11) / 2**53).tolist()
    assert ct.randint(1000, (1200,), generator=generator()).tolist() == [int(w) * 1000 >> 64 for w in wide]
    bits = ct.empty(1200, dtype=ct.int64).random_(-(2**63), None, generator=generator())
    assert bits.tolist() == [int(w) - 2**63 for w in wide]


def test_draws_depend_on_neither_target_nor_threads():
    def draws():
        ct.manual_seed(5)
        made = [ct.randperm(40_001), ct.randint(-(2**62), 2**63 - 1, (9001,)), ct.rand(3, 50).multinomial(9)]
        for dtype in FLOATS:
            x = ct.empty(40_003, dtype=dtype)
            made += [x.clone().uniform_(-2, 3), x.clone().normal_(1, 2), x.clone().exponential_(3), x.bernoulli_(0.3)]
        return [x.view(-1).view(ct.uint8).numpy().tobytes() for x in made]

    expected = draws()
    for count in (1, 5):
        with threads(count):
            assert all(actual == expected for actual in on_each_target(draws).values())


@pytest.mark.parametrize("name", ["uniform_", "normal_", "exponential_", "bernoulli_", "random_"])
def test_a_fill_is_the_same_on_any_layout_and_stays_inside(name):
    expected = getattr(ct.empty(7, 5), name)(generator=ct.Generator())
    for view in (lambda x: x[:35].view(7, 5), lambda x: x[:35].view(5, 7).T, lambda x: x[69::-2].view(7, 5)):
        memory = ct.full((99,), -99.0)
        assert ct.equal(getattr(view(memory), name)(generator=ct.Generator()), expected)
        assert (memory == -99).sum() == 99 - 35
    assert getattr(ct.empty(0, 3), name)().shape == (0, 3)
    assert getattr(ct.empty(()), name)(generator=ct.Generator()) == expected[0, 0]


@pytest.mark.parametrize("dtype", [ct.float32, ct.float64])
def test_continuous_distributions(dtype):
    x = ct.empty(N, dtype=dtype)
    assert stats.kstest(x.uniform_(-1, 3).numpy(), stats.uniform(-1, 4).cdf).pvalue > 1e-3
    assert stats.kstest(x.exponential_(4).numpy(), stats.expon(0, 0.25).cdf).pvalue > 1e-3
    assert stats.kstest(x.normal_(2, 3).numpy(), stats.norm(2, 3).cdf).pvalue > 1e-3
    partners = ct.randn(N // 16, 2, 16, dtype=dtype)
    assert stats.kstest((partners[:, 0] - partners[:, 1]).flatten().numpy(), stats.norm(0, 2**0.5).cdf).pvalue > 1e-3
    scaled = ct.normal(ct.tensor([[1.0], [-5.0]], dtype=dtype), ct.full((N,), 2.0))
    assert stats.kstest(scaled[1].numpy(), stats.norm(-5, 2).cdf).pvalue > 1e-3


@pytest.mark.parametrize("dtype", FLOATS)
def test_uniform_never_reaches_its_upper_end(dtype):
    eps = ct.finfo(dtype).eps
    for low, high in [(0, 1), (1, 1 + 2 * eps), (-1 - 2 * eps, -1), (-1, 0)]:
        x = ct.empty(N, dtype=dtype).uniform_(low, high)
        assert low <= x.min().item() <= x.max().item() < high
    assert ct.empty(2, dtype=dtype).uniform_(**{"from": 3, "to": 3}).tolist() == [3, 3]


def assert_frequencies(samples, weights):
    counts, weights = np.bincount(samples.long().flatten().numpy(), minlength=len(weights)), np.array(weights)
    assert not counts[weights == 0].any()
    assert stats.chisquare(counts[weights > 0], weights[weights > 0] / weights.sum() * counts.sum()).pvalue > 1e-3


def test_discrete_distributions():
    assert_frequencies(ct.randint(2, 9, (N,)), [0, 0] + [1] * 7)
    assert_frequencies(ct.randint_like(ct.empty(N), 3), [1] * 3)
    assert_frequencies(ct.empty(N, dtype=ct.uint8).random_(), [1] * 256)
    assert_frequencies(ct.empty(N, dtype=ct.bool).bernoulli_(0.2), [4, 1])
    assert_frequencies(ct.bernoulli(ct.full((N,), 0.75)), [1, 3])
    assert ct.empty(9, 2).bernoulli_(ct.tensor([0.0, 1.0])).tolist() == [[0, 1]] * 9
    weights = [0.0, 1.0, 0.0, 5.0, 2.0, 0.0]
    assert_frequencies(ct.multinomial(ct.tensor(weights), N, True), weights)
    assert_frequencies(ct.multinomial(ct.tensor(weights, dtype=ct.float64) * 3e307, N, True), weights)
    distinct = ct.tensor(weights).expand(N, 6).multinomial(3)
    assert_frequencies(distinct[:, 0], weights)
    assert (distinct.sort().values == ct.tensor([1, 3, 4])).all()


def test_a_huge_range_is_unbiased():
    # Without rejection, one residue would be twice as likely as the others.
    assert_frequencies(ct.randint(-(2**63), 2**62, (N,)) % 3, [1, 1, 1])


def test_permutations():
    orders = Counter(tuple(ct.randperm(4).tolist()) for _ in range(4800))
    assert len(orders) == 24 and stats.chisquare(list(orders.values())).pvalue > 1e-3
    for n, dtype in [(0, ct.int64), (1, ct.int64), (5000, ct.int64), (256, ct.uint8), (99, ct.float32)]:
        order = ct.randperm(n, dtype=dtype)
        assert order.dtype == dtype and sorted(order.tolist()) == list(range(n))


def test_states():
    generator = ct.Generator().manual_seed(-1)
    assert generator.initial_seed() == 2**64 - 1
    ct.rand(5, generator=generator)
    twins = [pickle.loads(pickle.dumps(generator)), copy.deepcopy(generator), generator.clone_state()]
    ct.set_rng_state(generator.get_state())
    expected = ct.randn(9, generator=generator)
    with ct.random.fork_rng():
        ct.rand(3)
    assert all(ct.equal(ct.randn(9, generator=twin), expected) for twin in [*twins, None])
    assert ct.seed() == ct.initial_seed() != ct.seed()


def test_threads_share_out_the_stream():
    def draw(_):
        return ct.rand(40_000, dtype=ct.float64)[-1].item()

    expected = sorted(map(draw, range(32)))
    ct.manual_seed(0)
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(draw, range(32))) == expected


def test_options_and_autograd():
    x = ct.randn(2, 3, dtype=ct.float64, names=("N", "C"), requires_grad=True)
    like = ct.rand_like(x.t())
    assert (like.dtype, like.names, like.stride(), like.requires_grad) == (ct.float64, ("C", "N"), (1, 3), False)
    assert ct.randint(high=3, size=(2,), out=ct.empty(0, dtype=ct.int32)).dtype == ct.int32
    assert ct.normal(0, 1, (2, 3), requires_grad=True).requires_grad
    w = ct.ones(3, requires_grad=True)
    y = w * 2
    y[1:].normal_()
    (y + ct.normal(w, w) + ct.bernoulli(w)).sum().backward()
    assert w.grad.tolist() == [2, 0, 0]
    loss = (w * w).sum()
    with ct.no_grad():
        w.uniform_()
    with pytest.raises(RuntimeError):
        loss.backward()


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (NotImplementedError, lambda: ct.rand(2, dtype=ct.int64)),
        (TypeError, lambda: ct.randn(2, generator=0)),
        (TypeError, lambda: ct.randint(3, 5)),
        (TypeError, lambda: ct.normal(0.0, 1.0)),
        (TypeError, lambda: ct.empty(2).uniform_(b=2)),
        (TypeError, lambda: ct.set_rng_state(ct.zeros(16))),
        (ValueError, lambda: ct.manual_seed(2**64)),
        (RuntimeError, lambda: ct.set_rng_state(ct.zeros(5056, dtype=ct.uint8))),
        (RuntimeError, lambda: ct.randint(3, 3, (1,))),
        (RuntimeError, lambda: ct.randint(257, (1,), dtype=ct.uint8)),
        (RuntimeError, lambda: ct.randperm(-1)),
        (RuntimeError, lambda: ct.randperm(3000, dtype=ct.float16)),
        (RuntimeError, lambda: ct.empty(2).uniform_(1, 0)),
        (RuntimeError, lambda: ct.empty(2).uniform_(-3e38, 3e38)),
        (RuntimeError, lambda: ct.empty(2).normal_(0, -1)),
        (RuntimeError, lambda: ct.empty(2).exponential_(0)),
        (RuntimeError, lambda: ct.empty(2).bernoulli_(ct.nan)),
        (RuntimeError, lambda: ct.empty(1).expand(2).normal_()),
        (RuntimeError, lambda: ct.ones(2, requires_grad=True).normal_()),
        (RuntimeError, lambda: ct.bernoulli(ct.tensor([0.5, 1.5]))),
        (RuntimeError, lambda: ct.normal(0.0, ct.tensor([-1.0]))),
        (RuntimeError, lambda: ct.multinomial(ct.ones(2), 3)),
        (RuntimeError, lambda: ct.multinomial(ct.zeros(2), 1)),
        (RuntimeError, lambda: ct.multinomial(ct.tensor([1, ct.nan]), 1)),
    ],
)
def test_an_error_leaves_the_generator_as_it_was(error, call):
    state = ct.get_rng_state()
    with pytest.raises(error):
        call()
    assert ct.equal(ct.get_rng_state(), state)
