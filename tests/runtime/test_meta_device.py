"""The meta device outside single ops: defaults, modules, copies, and mixtures with tensors on the CPU."""

import copy
import io
import itertools
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers.running import SANITIZED, output_of

import ctensor as ct
from ctensor import nn
from ctensor.nn import functional as F


def meta(*shape, **options):
    return ct.empty(shape, device="meta", **options)


def model(**options):
    return nn.Sequential(
        nn.Embedding(5, 4, **options), nn.Linear(4, 3, **options), nn.BatchNorm1d(3, **options), nn.Dropout(),
        nn.LayerNorm(3, **options), nn.RMSNorm(3, **options),
    )  # fmt: skip


def devices(module):
    return {x.device.type for x in module.state_dict().values()}


@pytest.mark.skipif(sys.platform != "linux" or SANITIZED, reason="it limits the address space")
def test_huge_tensors_take_no_address_space():
    code = """
        import resource
        import ctensor as ct

        limit = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + 2**26
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        layer = ct.nn.Linear(10**7, 10**6, device="meta")
        x = ct.randn(10**6, 10**7, device="meta")
        ct.nn.functional.cross_entropy(layer(x).sort().values, x.argmax(1)).backward()
        ct.optim.Adam(layer.parameters()).step()
        print(layer.weight.grad.numel())
    """
    assert output_of(code) == str(10**13)


FACTORIES = {
    "zeros": (2, 3), "ones": (2,), "empty": (2,), "full": ((2,), 1), "arange": (1, 9, 3), "linspace": (0, 1, 4),
    "logspace": (0, 1, 4), "eye": (2, 3), "tensor": ([[1, 2]],), "as_tensor": ([1.0],), "rand": (3,), "randn": (3,),
    "randint": (5, (2,)), "randperm": (4,), "tril_indices": (3, 4), "triu_indices": (3, 4),
}  # fmt: skip


@pytest.mark.parametrize("name", FACTORIES)
def test_factories_take_the_device_or_its_default(name):
    def make(**options):
        return getattr(ct, name)(*FACTORIES[name], **options)

    expected, state = make(), ct.get_rng_state()
    with ct.device("meta"):
        made = [make(), make(device=None)]
    for x in [*made, make(device="meta")]:
        assert (x.is_meta, x.shape, x.dtype) == (True, expected.shape, expected.dtype)
    assert ct.equal(ct.get_rng_state(), state)
    with ct.device("meta"):
        assert make(device="cpu").is_cpu


DRAWS = [
    ct.rand_like, ct.randn_like, ct.bernoulli, lambda x: ct.multinomial(x, 2), lambda x: ct.normal(x, x), F.dropout,
    lambda x: ct.randint_like(x, 3), ct.Tensor.uniform_, ct.Tensor.normal_, ct.Tensor.exponential_, ct.Tensor.random_,
    ct.Tensor.bernoulli_, nn.init.trunc_normal_, nn.init.kaiming_uniform_, nn.init.xavier_normal_,
    lambda x: nn.init.trunc_normal_(x, a=5, b=6),
]  # fmt: skip


@pytest.mark.parametrize("draw", DRAWS)
def test_draws_leave_the_stream_alone(draw):
    expected, state = draw(ct.ones(3, 4)), ct.get_rng_state()
    x = draw(meta(3, 4))
    assert (x.is_meta, x.shape, x.dtype) == (True, expected.shape, expected.dtype)
    assert ct.equal(ct.get_rng_state(), state)


def test_triangle_indices_are_counted():
    for function in (ct.tril_indices, ct.triu_indices):
        for arguments in itertools.product(range(4), range(4), range(-5, 6)):
            assert function(*arguments, device="meta").shape == function(*arguments).shape


def test_a_given_size_replaces_the_data():
    counts = meta(3, dtype=ct.int64)
    assert meta(3, 2).repeat_interleave(counts, 0, output_size=7).shape == (7, 2)
    assert F.one_hot(counts, 5).shape == (3, 5)
    for function in (ct.repeat_interleave, F.one_hot):
        with pytest.raises(NotImplementedError, match="depends on the data"):
            function(counts)


LOSSES = "mse_loss l1_loss huber_loss smooth_l1_loss kl_div binary_cross_entropy binary_cross_entropy_with_logits"


@pytest.mark.parametrize("name", [*LOSSES.split(), "cross_entropy", "nll_loss"])
def test_losses(name):
    for reduction in ("none", "sum"):
        x = meta(3, 4, requires_grad=True)
        target = ct.ones(3, 4) if name in LOSSES.split() else ct.ones(3, dtype=ct.int64)
        loss = getattr(F, name)(x, target.to("meta"), reduction=reduction)
        loss.sum().backward()
        assert loss.shape == getattr(F, name)(ct.ones(3, 4), target, reduction=reduction).shape
        assert loss.is_meta and x.grad.is_meta


def test_the_default_nests_and_belongs_to_a_thread():
    ct.set_default_device("meta")
    try:
        with ct.device("cpu"):
            x = ct.ones(2)
        assert ct.get_default_device() == ct.device("meta")
        assert x.repeat_interleave(2).cumsum(0).tolist() == [1, 2, 3, 4]
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(ct.ones, 1).result().is_cpu
    finally:
        ct.set_default_device(None)
    assert ct.get_default_device() == ct.device("cpu")


def test_work_on_the_cpu_goes_on_under_a_meta_default():
    def work(layer, x):
        ct.manual_seed(0)
        nn.init.trunc_normal_(layer.weight, a=5, b=6)
        optimizer = ct.optim.Adam(layer.parameters())
        scheduler = ct.optim.lr_scheduler.CosineAnnealingLR(optimizer, 3)
        forward = ct.compile(lambda batch: (layer(batch) * 2 + 1)[1:].sum())
        for (batch,) in ct.utils.data.DataLoader(ct.utils.data.TensorDataset(x), 2, shuffle=True):
            forward(batch).backward()
            nn.utils.clip_grad_norm_(layer.parameters(), 1)
            optimizer.step()
            scheduler.step()
        ct.save(layer.double().to("cpu").weight, file := io.BytesIO())
        return ct.load(io.BytesIO(file.getvalue())).tolist()

    layer, x = nn.Linear(2, 2), ct.randn(6, 2)
    expected = work(copy.deepcopy(layer), x)
    with ct.device("meta"):
        assert work(layer, x) == expected


def test_repr():
    assert repr(meta(2, 3)) == "tensor(..., device='meta', size=(2, 3))"
    assert repr(meta(dtype=ct.int64)) == "tensor(..., device='meta', size=(), dtype=ctensor.int64)"


READS = [
    ct.Tensor.item, ct.Tensor.tolist, ct.Tensor.numpy, ct.Tensor.cpu, bool, int, float, np.asarray, np.from_dlpack,
    memoryview, ct.from_dlpack, lambda x: ct.tensor([x, x]), lambda x: ct.save({"x": x}, io.BytesIO()),
    lambda x: ct.allclose(x, x), lambda x: ct.equal(x, x), lambda x: 1 in x, lambda x: ct.Generator().set_state(x),
]  # fmt: skip


@pytest.mark.parametrize("read", READS)
def test_values_cannot_be_read(read):
    with pytest.raises((RuntimeError, TypeError, BufferError), match=r"meta|state"):
        read(meta(1))


WRITES = [
    lambda x, m: x.copy_(m), lambda x, m: x.add_(m), lambda x, m: x.data.mul_(m), lambda x, m: x.fill_(m[0]),
    lambda x, m: x.__setitem__(..., m), lambda x, m: x.__setitem__([0, 1], m), lambda x, m: x.__setitem__(m > 0, 5),
    lambda x, m: x.masked_fill_(m > 0, 5), lambda x, m: x.index_add_(0, m.long(), x), lambda x, m: ct.sin(m, out=x),
    lambda x, m: ct.cat([m, m], out=x), lambda x, m: ct.zeros(2, device="meta", out=x), lambda x, m: x.bernoulli_(m),
    lambda x, m: x.__setitem__(m[0].long(), 5), lambda x, m: F.batch_norm(m.expand(3, 2), x, x, training=True),
]  # fmt: skip


@pytest.mark.parametrize("write", WRITES)
def test_a_write_to_the_cpu_is_refused(write):
    x = ct.ones(2)
    with pytest.raises(NotImplementedError, match="meta"):
        write(x, meta(2))
    assert x.tolist() == [1, 1]


@pytest.mark.parametrize("optimizer", [ct.optim.SGD, ct.optim.Adam])
def test_an_optimizer_refuses_a_meta_gradient_on_the_cpu(optimizer):
    x = ct.ones(2, requires_grad=True)
    x.grad = meta(2)
    with pytest.raises(NotImplementedError, match="meta"):
        optimizer([x], lr=1).step()
    assert x.tolist() == [1, 1]


def test_a_meta_pass_leaves_the_gradients_on_the_cpu_alone():
    x, m = ct.ones(2, requires_grad=True), meta(2, requires_grad=True)
    (x * m).sum().backward()
    assert x.grad is None and m.grad.is_meta
    with pytest.raises(NotImplementedError, match="both"):
        ct.autograd.backward([x.sum(), m.sum()])


@pytest.mark.filterwarnings("ignore:compile.*runs eagerly")
def test_custom_functions_and_compile():
    class Double(ct.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x * 2

        @staticmethod
        def backward(ctx, g):
            return g * ct.full((2,), 2.0)

    x = meta(2, requires_grad=True)
    Double.apply(x).sum().backward()
    assert x.grad.is_meta
    layer = nn.Linear(2, 3)
    compiled = ct.compile(lambda x: layer(x).relu() * 2)
    assert [compiled(y).is_meta for y in (ct.ones(2), ct.ones(2), x, ct.ones(2))] == [False, False, True, False]
    layer.to("meta")
    assert compiled(ct.ones(2)).is_meta


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies(duplicate):
    x = duplicate(nn.Parameter(meta(2, 3).T))
    assert (type(x), x.is_meta, x.shape, x.stride(), x.requires_grad) == (nn.Parameter, True, (3, 2), (1, 3), True)


@pytest.mark.parametrize("optimizer", [ct.optim.SGD, ct.optim.AdamW])
def test_a_model_trains(optimizer):
    with ct.device("meta"):
        by_default = model()
    for module in (by_default, model(device="meta"), model().to("meta"), copy.deepcopy(by_default)):
        assert devices(module) == {"meta"}
        module(meta(6, dtype=ct.int64)).sum().backward()
        assert nn.utils.clip_grad_norm_(module.parameters(), 1, error_if_nonfinite=True).is_meta
        optimizer(module.parameters(), lr=0.1).step()
        assert all(p.grad.is_meta and p.grad.shape == p.shape for p in module.parameters())


@pytest.mark.parametrize("assign", [False, True])
def test_a_meta_model_is_given_values(assign):
    source, module, x = model().eval(), model(device="meta").eval(), ct.arange(5)
    with pytest.raises(NotImplementedError, match="meta"):
        module.to("cpu")
    with pytest.warns(UserWarning, match="assign=True"):
        module.load_state_dict(source.state_dict())
    with pytest.raises(RuntimeError, match="no values"):
        source.load_state_dict(module.state_dict())
    if not assign:
        module.to_empty(device="cpu")
    module.load_state_dict(source.state_dict(), assign=assign)
    assert devices(module) == {"cpu"} and all(p.requires_grad for p in module.parameters())
    assert ct.equal(module(x), source(x))


def test_empty_parameters_move_too():
    module = nn.ParameterList([ct.empty(0)])
    assert devices(module.to("meta")) == {"meta"}
    assert devices(module.to_empty(device="cpu")) == {"cpu"}
