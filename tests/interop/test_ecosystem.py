"""Tensors in other people's code: buffers, NumPy's functions, pandas, matplotlib and threadpoolctl."""

import array
import io
import mmap
import weakref

import numpy as np
import pytest
from helpers.compare import assert_equal, assert_same_bits, assert_within_eps
from helpers.data import DTYPES, anything
from helpers.gradients import leaf
from helpers.layouts import ALL_LAYOUTS
from helpers.running import output_of
from samples import OPS

import ctensor as ct


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_tensor_lends_its_memory_in_any_layout(dtype, rng):
    for layout in ALL_LAYOUTS:
        source = layout(anything(rng, (3, 4, 5), dtype))
        ours, theirs = memoryview(ct.from_numpy(source)), memoryview(source)
        for field in ("format", "shape", "strides", "readonly"):
            assert getattr(ours, field) == getattr(theirs, field), layout
        assert ours.tobytes() == source.tobytes(), layout
        assert ct.as_tensor(ours).data_ptr() == source.ctypes.data, layout


def test_a_buffer_can_be_written_and_outlives_the_tensors_hold_on_its_memory():
    x = ct.zeros(2000, dtype=ct.int32)
    io.BytesIO(np.int32([7, 8]).tobytes()).readinto(x)
    view = memoryview(x)
    x.data = ct.ones(1)
    ct.ones(2000, dtype=ct.int32)
    assert view[:3].tolist() == [7, 8, 0]


def test_a_buffer_that_would_mislead_is_refused():
    for x, cause in [(leaf([1]), "detach"), (ct.ones(2).bfloat16(), "bfloat16"), (ct.ones(2, 3).T, "contiguous")]:
        with pytest.raises(BufferError, match=cause):
            io.BytesIO().write(x)
    with pytest.raises(TypeError):
        io.BytesIO(b"ab").readinto(ct.frombuffer(b"cd", dtype=ct.uint8))


def test_frombuffer_shares_and_pins_its_buffer():
    numbers = array.array("i", range(5))
    x = ct.frombuffer(numbers, dtype=ct.int32, count=2, offset=4).neg_()
    assert numbers.tolist() == [0, -1, -2, 3, 4]
    with pytest.raises(BufferError):
        numbers.append(5)
    with mmap.mmap(-1, 16) as mapped:
        x = ct.frombuffer(mapped, dtype=ct.bfloat16, requires_grad=True)
        assert (x.tolist(), x.requires_grad) == ([0] * 8, True)
        with pytest.raises(BufferError):
            mapped.close()
        del x
    for options in [
        {"count": 6},
        {"count": 0},
        {"offset": -4},
        {"offset": 20},
        {"offset": 2},
        {"offset": 2, "count": 1},
    ]:
        with pytest.raises(ValueError, match="frombuffer"):
            ct.frombuffer(numbers, dtype=ct.int32, **options)


def test_numpys_reductions_call_ours_and_keep_the_gradient():
    x = leaf([[1, 2], [3, 6]])
    assert [f(x).item() for f in (np.sum, np.mean, np.prod, np.max, np.min, np.argmax)] == [12, 3, 36, 6, 1, 3]
    assert np.sum(x, axis=0, keepdims=True).tolist() == [[4, 8]]
    np.mean(x, axis=(1,))[0].backward()
    assert_equal(x.grad, [[0.5, 0.5], [0, 0]])


@pytest.mark.parametrize("dtype", ["float64", "int64", "bool"])
@pytest.mark.parametrize("function", [np.max, np.amax, np.min, np.amin, np.mean, np.std, np.var])
def test_numpys_statistics_keep_numpys_conventions(function, dtype):
    values = np.array([[1, 5, 0], [7, 3, 3]], dtype)
    choices = [{}, {"axis": 0}, {"axis": (0, 1), "keepdims": True}, {"axis": -1, "keepdims": True}]
    for options in choices + [{"ddof": 1}] * (function in (np.std, np.var)):
        result = function(ct.from_numpy(values), **options)
        assert_within_eps(result, np.asarray(function(values, **options)), 2, options)
    assert function(leaf(values.astype("float64")), 0).requires_grad


def test_numpys_other_functions_give_numpys_answer_or_an_error():
    values = np.array([[1.0, 5, 0], [7, 3, 3]])
    x = ct.from_numpy(values)
    for function in [
        np.nonzero,
        np.argwhere,
        np.size,
        np.transpose,
        np.cumsum,
        np.median,
        np.sort,
        lambda a: np.size(a, 1),
        lambda a: np.moveaxis(a[None], 0, -1),
        lambda a: np.repeat(a, 2, 1),
        lambda a: np.concatenate([a, values]),
    ]:
        assert np.array_equal(function(x), function(values)), function
    for refused in (lambda: np.max(x, initial=9), lambda: np.ones(2, like=x), lambda: x * np.ma.masked_less(values, 2)):
        with pytest.raises(TypeError):
            refused()


def test_another_librarys_array_keeps_its_turn_in_numpys_functions():
    class Foreign:
        def __array_function__(self, function, types, args, kwargs):
            return function.__name__

    assert np.concatenate([ct.ones(2), Foreign()]) == "concatenate"


def test_a_compiled_function_may_call_numpys_reductions():
    compiled = ct.compile(lambda x: np.sum(x) + np.max(x, axis=0), fullgraph=True)
    assert [compiled(ct.full((2, 1), value)).item() for value in (1.0, 2.0)] == [3, 6]


def takes_bools(op):
    return "bool" in op.dtypes or any(tensor.dtype == "bool" for tensor in op.calls[0].tensors)


@pytest.mark.parametrize("op", [op for op in OPS if takes_bools(op)], ids=str)
def test_any_byte_but_zero_is_true(op, target, rng):
    """Pillow's bilevel images, for one, hold 255."""

    def with_any_bytes(a):
        return np.array(a * rng.choice(np.uint8([1, 2, 128, 255]), a.shape)).view(bool) if a.dtype == bool else a.copy()

    call = op.calls[0]
    arrays = call.arrays("bool" if "bool" in op.dtypes else op.dtypes[-1])
    results = op.run_on(call, [*map(with_any_bytes, arrays)])
    for result, expected in zip(results, op.run_on(call, arrays), strict=True):
        assert_equal(result.double(), expected.double().numpy())


def test_any_byte_but_zero_is_true_in_a_fused_kernel():
    def logic(a, b):
        return ct.stack([(a & b) ^ (a < b), (a == b) * a, (a ^ b) | (a >= b)])

    a, b = np.uint8([0, 0, 1, 2, 255] * 40).view(bool), np.uint8([0, 4, 2, 0, 128] * 40).view(bool)
    expected = logic(ct.tensor(a.tolist()), ct.tensor(b.tolist()))
    assert ct.compile(logic, fullgraph=True)(ct.from_numpy(a), ct.from_numpy(b)).tolist() == expected.tolist()


def test_a_ufunc_gives_a_tensor_but_never_drops_a_gradient():
    x, out = ct.tensor([1.0, 4.0]), np.zeros(2, "float32")
    for result, expected in [(np.sqrt(x), [1, 2]), (np.maximum(out + 2, x), [2, 4]), (np.isnan(x[0]), False)]:
        assert (type(result), result.tolist()) == (ct.Tensor, expected)
    assert np.sqrt(x, out=out) is out
    assert np.multiply(x, 1j).tolist() == [1j, 4j]
    for convert in (np.sqrt, np.array, lambda x: np.stack([x, x]), lambda x: np.array([x, x])):
        with pytest.raises(RuntimeError, match="detach"):
            convert(leaf([1, 4]))


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.0.0", reason="needs NumPy's copy=False")
def test_numpy_can_forbid_a_copy():
    x = ct.arange(3)
    for convert in (np.asarray, ct.Tensor.__array__):
        assert np.shares_memory(convert(x, copy=False), x.numpy())
        assert not np.shares_memory(convert(x, copy=True), x.numpy())
        with pytest.raises(ValueError, match="copy"):
            convert(x, "float32", copy=False)


def test_memory_maps_and_lists_of_arrays_go_in(tmp_path):
    mapped = np.memmap(tmp_path / "values", "float32", "w+", shape=(2, 3))
    x = ct.as_tensor(mapped)
    del mapped
    x[1] = 5
    assert np.fromfile(tmp_path / "values", "float32").tolist() == [0, 0, 0, 5, 5, 5]
    with pytest.raises(RuntimeError, match="read-only"):
        ct.as_tensor(np.memmap(tmp_path / "values", "float32", "r")).zero_()
    rows = [np.arange(3.0), np.arange(3.0)[::-1], np.arange(3, dtype=">f4")]
    assert_same_bits(ct.as_tensor(rows), np.array(rows))


def test_pandas_columns_go_in_and_tensors_make_columns():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"a": [1.0, 2.0, 3.0], "b": [4, 5, 6], "c": list("xyz")}, index=[9, 7, 8])
    assert ct.as_tensor(frame["a"]).data_ptr() == frame["a"].to_numpy().ctypes.data
    assert_same_bits(ct.as_tensor(frame["b"][::-1]), np.int64([6, 5, 4]))
    assert_same_bits(ct.as_tensor(frame[["a", "b"]], dtype=ct.float32), np.float32([[1, 4], [2, 5], [3, 6]]))
    with pytest.raises(TypeError):
        ct.as_tensor(frame["c"])
    frame["d"] = ct.arange(3.0)
    assert_same_bits(frame["d"].to_numpy(), np.float32([0, 1, 2]))


def test_matplotlib_plots_tensors():
    figure = pytest.importorskip("matplotlib.figure").Figure(figsize=(1, 1))
    axes, x = figure.subplots(), ct.arange(4.0)
    (line,) = axes.plot(x, x * x)
    assert line.get_xydata().tolist() == [[0, 0], [1, 1], [2, 4], [3, 9]]
    assert axes.scatter(x, -x, c=x).get_offsets()[3].tolist() == [3, -3]
    assert axes.hist(x, bins=2)[0].tolist() == [2, 2]
    assert axes.imshow(x.view(2, 2).T).get_array().tolist() == [[0, 2], [1, 3]]
    axes.bar(x, x)
    figure.savefig(io.BytesIO(), format="raw")


def test_a_weak_reference_dies_with_its_tensor_and_is_not_revived_by_the_next():
    x, y = ct.ones(2), ct.ones(2)
    alive, labels = weakref.ref(x), weakref.WeakValueDictionary(x=x, y=y)
    assert alive() is x
    del x
    x = ct.ones(2)
    assert (alive(), list(labels), weakref.getweakrefcount(x)) == (None, ["y"], 0)


@pytest.mark.parametrize("imports", ["ctensor as ct, threadpoolctl", "threadpoolctl, ctensor as ct"])
def test_threadpoolctl_controls_the_pool(imports, tmp_path):
    pytest.importorskip("threadpoolctl", minversion="3.2")
    code = f"""
        import {imports}
        import ctypes, shutil
        ctypes.CDLL(shutil.copy(ct._core.__file__, {str(tmp_path)!r}))  # another package's extension of the same name
        ct.set_num_threads(3)
        print([info["num_threads"] for info in threadpoolctl.threadpool_info() if info["user_api"] == "ctensor"])
        for limits, user_api in [(1, None), (2, "ctensor"), (1, "blas"), (1000, "ctensor")]:
            with threadpoolctl.threadpool_limits(limits, user_api):
                print(ct.get_num_threads())
        print(ct.get_num_threads(), type(threadpoolctl.__spec__.loader).__name__)
    """
    assert output_of(code).split() == ["[3]", "1", "2", "3", "256", "3", "SourceFileLoader"]
