"""DLPack, against NumPy, PyTorch and JAX."""

import ctypes
import weakref
from importlib.util import find_spec

import numpy as np
import pytest
from helpers.compare import assert_same_bits
from helpers.data import DTYPES, anything
from helpers.gradients import leaf
from helpers.layouts import ALL_LAYOUTS
from helpers.running import output_of

import ctensor as ct
from ctensor.utils.dlpack import to_dlpack

needs_versions = pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.1.0", reason="needs NumPy's DLPack 1.0")
VERSIONS = [None, (1, 0)]


class Legacy:
    """A producer from before DLPack 1.0."""

    def __init__(self, array):
        self.array, self.__dlpack_device__ = array, array.__dlpack_device__

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


def read_only():
    return np.frombuffer(np.arange(4.0).tobytes())


@needs_versions
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_layout_goes_both_ways_and_only_a_reversed_one_is_copied_out(dtype, rng):
    for layout in ALL_LAYOUTS:
        array = layout(anything(rng, (3, 4, 5), dtype))
        x = ct.from_dlpack(array)
        assert (x.data_ptr(), x.numpy().strides) == (array.ctypes.data, array.strides), layout
        assert_same_bits(x, array, layout)
        assert_same_bits(np.from_dlpack(Legacy(x)), array, layout)
        assert_same_bits(np.from_dlpack(x), array, layout)
        assert np.shares_memory(np.from_dlpack(x), array) == (min(array.strides) >= 0), layout


def test_empty_and_0d_tensors():
    for shape in [(), (0,), (2, 0, 3)]:
        array = np.ones(shape, "float32")
        assert_same_bits(np.from_dlpack(ct.from_dlpack(array)), array)


@pytest.mark.parametrize("dtype", [*DTYPES, "bfloat16"])
def test_pytorch_shares_memory_both_ways(torch, dtype):
    ours = ct.arange(6).view(2, 3).to(getattr(ct, dtype))[:, 1:].T
    for theirs in (torch.from_dlpack(ours), torch.from_dlpack(to_dlpack(ours))):
        assert (theirs.dtype, theirs.tolist()) == (getattr(torch, dtype), ours.tolist())
        for back in (ct.from_dlpack(theirs), ct.from_dlpack(torch.utils.dlpack.to_dlpack(theirs))):
            assert (back.dtype, back.data_ptr(), back.stride()) == (ours.dtype, ours.data_ptr(), ours.stride())
            back.mul_(True)


def test_pytorch_gets_a_copy_of_a_reversed_tensor(torch):
    assert torch.from_dlpack(ct.arange(3)[::-1]).tolist() == [2, 1, 0]
    assert torch.from_dlpack(ct.arange(3)[None][::-1]).tolist() == [[0, 1, 2]]


def test_pytorch_writes_to_read_only_memory_and_its_asarray_takes_raw_bytes(torch):
    """The manual warns of both."""
    x = ct.from_numpy(np.broadcast_to(np.ones(2), 2))
    torch.from_dlpack(x).zero_()
    assert x.tolist() == [0, 0]
    numbers = np.int64([1, 2])
    assert torch.asarray(ct.from_numpy(numbers)).tolist() == numbers.view("float32").tolist()


def test_jax_shares_memory_both_ways_and_stays_immutable():
    if not find_spec("jax"):
        pytest.skip("needs JAX")
    code = """
        import jax.numpy as jnp, pytest, ctensor as ct
        for dtype in ("float32", "bfloat16", "int32", "bool"):
            ours = ct.arange(6).view(2, 3).to(getattr(ct, dtype)).T
            theirs = jnp.from_dlpack(ours)
            assert (theirs.dtype, theirs.tolist()) == (dtype, ours.tolist())
            back = ct.from_dlpack(theirs)
            assert (back.data_ptr(), back.tolist()) == (ours.data_ptr(), ours.tolist())
            with pytest.raises(RuntimeError, match="read-only"):
                back.zero_()
    """
    output_of(code, JAX_PLATFORMS="cpu")  # in a process of its own, since JAX objects to a later fork


@needs_versions
def test_read_only_memory_stays_read_only_or_is_copied():
    x = ct.from_dlpack(read_only())
    for protected in (x, ct.from_dlpack(x), ct.from_dlpack(Legacy(np.ones(2)))):
        with pytest.raises(RuntimeError, match="read-only"):
            protected.zero_()
    assert not np.from_dlpack(x).flags.writeable
    ct.from_dlpack(to_dlpack(x)).zero_()
    ct.from_dlpack(x, copy=True).zero_()
    np.from_dlpack(x, copy=True)[:] = 0
    assert x.tolist() == [0, 1, 2, 3]


def test_what_cannot_be_exported_is_refused():
    for x, options, cause in [
        (leaf([1]), {}, "detach"),
        (ct.ones(2)[::-1], {"copy": False}, "negative"),
        (ct.from_numpy(read_only()), {"copy": False}, "read-only"),
        (ct.ones(2), {"dl_device": (2, 0)}, "device"),
        (ct.ones(2), {"stream": 1}, "stream"),
    ]:
        with pytest.raises(BufferError, match=cause):
            x.__dlpack__(**options)


def awkward_arrays():
    unaligned = np.zeros(49, "uint8")[1:].view("float32").reshape(3, 4)
    field = np.zeros(5, [("value", "float64"), ("flag", "uint8")])["value"]
    unaligned[...], field[...] = np.arange(12).reshape(3, 4), np.arange(5)
    return [unaligned, unaligned.T, unaligned[::-1, ::2], unaligned[1, 2, ...], field, field[::-1]]


@pytest.mark.parametrize("array", awkward_arrays())
def test_an_unaligned_or_odd_strided_array_is_copied_unless_that_is_forbidden(array):
    for copy in (None, True):
        x = ct.from_dlpack(array, copy=copy)
        assert (x.tolist(), x.data_ptr() % x.itemsize) == (array.tolist(), 0)
        assert not np.shares_memory(x.add_(1).numpy(), array)
    with pytest.raises(BufferError, match=r"align|stride"):
        ct.from_dlpack(array, copy=False)


def test_an_unaligned_capsule_that_was_refused_can_still_be_copied():
    array = awkward_arrays()[0]
    capsule = array.__dlpack__()
    with pytest.raises(BufferError, match="align"):
        ct.from_dlpack(capsule, copy=False)
    assert ct.from_dlpack(capsule).tolist() == ct.from_dlpack(Legacy(array)).tolist() == array.tolist()


def test_a_device_asks_the_producer_to_bring_its_memory_to_the_cpu():
    class OnAnotherDevice:
        def __dlpack__(self, *, dl_device=None, copy=None, **options):
            if dl_device != (1, 0) or copy is False:
                raise BufferError("the memory is on another device")
            return ct.arange(3).__dlpack__(**options)

    for device in ("cpu", ct.device("cpu")):
        assert ct.from_dlpack(OnAnotherDevice(), device=device).tolist() == [0, 1, 2]
    for options in ({}, {"device": "cpu", "copy": False}):
        with pytest.raises(BufferError, match="another device"):
            ct.from_dlpack(OnAnotherDevice(), **options)
    assert ct.from_dlpack(Legacy(np.ones(1)), device="cpu").tolist() == [1]


def test_what_cannot_be_imported_is_refused():
    with pytest.raises(TypeError):
        ct.from_dlpack([1.0])
    capsule = to_dlpack(ct.ones(2))
    ct.from_dlpack(capsule)
    with pytest.raises(RuntimeError, match="once"):
        ct.from_dlpack(capsule)


@pytest.mark.parametrize(
    ("field", "value"), [("major", 2), ("device", 2), ("ndim", -1), ("ndim", 33), ("size", -1), ("stride", 2**62)]
)
def test_a_capsule_that_makes_no_sense_is_refused(field, value):
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    capsule = ct.ones(3).__dlpack__(max_version=(1, 0))
    header = pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
    address = header + {"major": 0, "device": 40, "ndim": 48, "size": 56, "stride": 64}[field]
    if field in ("size", "stride"):
        ctypes.POINTER(ctypes.c_int64).from_address(address)[0] = value
    else:
        ctypes.c_int32.from_address(address).value = value
    with pytest.raises((BufferError, RuntimeError), match="from_dlpack"):
        ct.from_dlpack(capsule)


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("consume", [ct.from_dlpack, lambda capsule: capsule], ids=["used", "unused"])
def test_the_memory_lives_as_long_as_its_last_holder(version, consume):
    array = np.arange(1000.0)
    alive, x = weakref.ref(array), ct.from_dlpack(array)
    holder = consume(x.__dlpack__(max_version=version))
    x.data = ct.ones(1)
    del array, x
    assert alive() is not None
    del holder
    assert alive() is None


def test_a_long_chain_of_owners_is_freed_and_a_holder_may_outlive_the_script():
    code = """
        import numpy as np, ctensor as ct
        x = ct.ones(3)
        for _ in range(50_000):
            x = ct.from_dlpack(x)
        del x
        np.kept = np.from_dlpack(ct.ones(3)), ct.ones(3).__dlpack__()
    """
    assert output_of(code) == ""


@pytest.mark.parametrize("read", [np.from_dlpack, memoryview, np.asarray, np.abs, ct.from_dlpack])
def test_a_compiled_function_hands_out_real_values(read):
    compiled = ct.compile(lambda x: x + read(x * 2).tolist()[0])
    assert [compiled(ct.full((1,), value)).item() for value in (1.0, 2.0)] == [3, 6]
