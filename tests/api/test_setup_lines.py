"""What PyTorch programs do before and around their arithmetic."""

import array
import copy
import io
import pickle

import numpy as np
import pytest

import ctensor as ct
from ctensor.testing import assert_close


def test_an_absent_device_can_be_named_but_not_used():
    gpu = ct.device("cuda", 1)
    assert (gpu.type, gpu.index, gpu) == ("cuda", 1, pickle.loads(pickle.dumps(ct.device("cuda:1"))))
    assert (ct.accelerator.is_available(), ct.accelerator.current_accelerator()) == (False, None)
    uses = ct.ones(1).to, ct.nn.Linear(1, 1).to, ct.set_default_device, ct.Generator, ct.device.__enter__
    for use in (*uses, lambda device: ct.ones(1, device=device), lambda device: ct.load(io.BytesIO(), device)):
        with pytest.raises(RuntimeError, match="CPU alone"):
            use(gpu)
    for name in ("gpu", "cuda:", "cuda:-1", "cuda:x"):
        with pytest.raises(RuntimeError, match="knows no device"):
            ct.device(name)
    x = ct.ones(1)
    assert x.to_dense() is x
    assert x.is_sparse is x.is_nested is x.is_quantized is x.is_mps is False


def test_mixed_precision_is_off_or_an_error():
    weight = ct.ones(2, requires_grad=True)
    optimizer = ct.optim.SGD([weight], lr=0.5)
    with pytest.warns(UserWarning, match="no cuda device"):
        scaler, aimed_at_gpu = ct.cuda.amp.GradScaler(), ct.autocast("cuda", ct.float16)
    with aimed_at_gpu, ct.amp.autocast("cpu", enabled=False):
        loss = weight @ weight
    scaler.scale(loss).backward()
    scaler.unscale_(optimizer)
    scaler.step(optimizer)
    scaler.update()
    assert (loss.dtype, weight.tolist(), scaler.get_scale()) == (ct.float32, [0, 0], 1)
    for enabled in (ct.autocast, ct.GradScaler):
        with pytest.raises(NotImplementedError, match="enabled=False"):
            enabled("cpu")


def test_variable():
    x = ct.ones(2)
    y = ct.autograd.Variable(x, requires_grad=True)
    assert (y.requires_grad, x.requires_grad, y.data_ptr()) == (True, False, x.data_ptr())
    assert isinstance(x, ct.autograd.Variable)


def test_a_buffer_registers_itself():
    module = ct.nn.Module()
    module.kept = None
    module.kept, module.scratch = ct.nn.Buffer(ct.ones(2)), ct.nn.Buffer(ct.ones(1), persistent=False)
    module.scratch = module.scratch + 1
    for each in (module, copy.deepcopy(module), pickle.loads(pickle.dumps(module))):
        assert ([*dict(each.named_buffers())], [*each.state_dict()]) == (["kept", "scratch"], ["kept"])
    assert type(module.kept * 2) is ct.Tensor


def test_storages(tmp_path):
    x = ct.arange(6, dtype=ct.int16)
    storage = x[2:4].untyped_storage()
    assert (storage.data_ptr(), storage.nbytes(), storage[2:5].tolist()) == (x.data_ptr(), 12, [1, 0, 2])
    assert ct.empty(3, device="meta").untyped_storage().nbytes() == 12
    path = tmp_path / "bytes"
    path.write_bytes(bytes(range(8)))
    for shared, first in (False, 0), (True, 9):
        mapped = ct.UntypedStorage.from_file(path, shared, 8)
        assert ct.asarray(mapped[2:4], dtype=ct.uint8).untyped_storage().tolist() == [2, 3]
        ct.asarray(mapped, dtype=ct.uint8)[0] = 9
        assert path.read_bytes()[0] == first
    misaligned = ct.asarray(ct.UntypedStorage.from_file(path, False, 8)[1:5], dtype=ct.uint8)
    assert misaligned.view(ct.int32).item() == 0x04030201
    for nbytes in (9, -1):
        with pytest.raises(RuntimeError, match=f"cannot map {nbytes} bytes"):
            ct.UntypedStorage.from_file(path, False, nbytes)
    with path.open("rb") as file:  # a number would be taken for a descriptor, and closed
        with pytest.raises(TypeError, match="PathLike"):
            ct.UntypedStorage.from_file(file.fileno())
        assert len(file.read()) == 8


def test_asarray_shares_or_copies():
    source = np.arange(3.0)
    shared, copied = ct.asarray(source), ct.asarray(source, copy=True)
    source[0] = 5
    assert (shared[0].item(), copied[0].item(), ct.asarray(shared) is shared) == (5, 0, True)
    assert ct.asarray(array.array("i", [1, 2]), dtype=ct.int32).tolist() == [1, 2]
    assert ct.asarray([1.5], requires_grad=True).requires_grad
    for obj in ([1], source):
        with pytest.raises(ValueError, match="copy=False"):
            ct.asarray(obj, dtype=ct.int32, copy=False)


def test_custom_op():
    @ct.library.custom_op("tests::power", mutates_args=())
    def power(x, *, exponent=2):
        return ct.from_numpy(x.detach().numpy() ** exponent)

    def keep(ctx, inputs, keyword_only_inputs, output):
        ctx.save_for_backward(*inputs)
        ctx.exponent = keyword_only_inputs["exponent"]

    x = ct.tensor([2.0, 3.0], requires_grad=True)
    with pytest.raises(RuntimeError, match="no gradient rule"):
        power(x).sum().backward()
    with pytest.raises(NotImplementedError, match="meta"):
        power(x.to("meta"))
    with pytest.raises(NotImplementedError, match="positional"):
        power([x])
    power.register_autograd(
        lambda ctx, g: g * ctx.exponent * ctx.saved_tensors[0] ** (ctx.exponent - 1), setup_context=keep
    )
    ct.library.register_fake("tests::power")(lambda x, exponent: ct.empty_like(x))
    power(x, exponent=3).sum().backward()
    assert (power(x).tolist(), x.grad.tolist(), power(x.to("meta")).shape) == ([4, 9], [12, 27], (2,))


CLOSENESS = [
    lambda t: (t.tensor([1.0, 2.0]), t.tensor([1.0, 2.00001]), {}),
    lambda t: (t.tensor([1.0, 2.0]), t.tensor([1.0, 2.0001]), {}),
    lambda t: (t.ones(2).half(), t.ones(2) + 5e-4, {"check_dtype": False}),
    lambda t: (t.ones(2).double(), t.ones(2), {}),
    lambda t: (t.ones(2), t.ones(1, 2), {}),
    lambda t: (t.tensor(2**60), t.tensor(2**60 + 1), {}),
    lambda t: (t.tensor([True]), t.tensor([False]), {}),
    lambda t: (t.tensor(t.nan), t.tensor(t.nan), {}),
    lambda t: (t.tensor(t.nan), t.tensor(t.nan), {"equal_nan": True}),
    lambda t: (t.ones(2, 2).T, t.ones(2, 2), {"check_stride": True}),
    lambda t: ({"a": [1.0, np.ones(2), None]}, {"a": (1 + 1e-9, np.ones(2), None)}, {}),
    lambda t: ({"a": 1}, {"b": 1}, {}),
    lambda t: ([1], [1, 2], {}),
    lambda t: (1.0, 1.5, {"rtol": 0.0, "atol": 1.0}),
    lambda t: (1.0, 1.0, {"rtol": 0.0}),
    lambda t: (t.ones(1), np.ones(1), {}),
]


@pytest.mark.parametrize("case", CLOSENESS)
def test_assert_close_judges_as_pytorch(case):
    def verdict(library):
        actual, expected, options = case(library)
        try:
            library.testing.assert_close(actual, expected, **options)
        except (AssertionError, TypeError, ValueError) as error:
            return type(error)

    assert verdict(ct) == verdict(pytest.importorskip("torch"))


def test_assert_close_says_where():
    with pytest.raises(AssertionError, match=r"(?s)1 of 4 .*absolute difference: 2.0 at index \(1, 0\).*item \['w'\]"):
        assert_close({"w": ct.tensor([[1, 1], [3, 1]])}, {"w": ct.ones(2, 2, dtype=ct.int64)})


def test_tensorboard(tmp_path):
    pytest.importorskip("tensorboardX")
    from ctensor.utils.tensorboard import SummaryWriter

    with SummaryWriter(tmp_path) as writer:
        writer.add_scalar("loss", ct.tensor(1.2345, requires_grad=True), 1)
        writer.add_histogram("weights", ct.arange(9.0).bfloat16(), 1)
    log = next(tmp_path.iterdir()).read_bytes()
    assert np.float32(1.2345).tobytes() in log
    assert b"weights" in log
