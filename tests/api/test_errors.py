"""Bad input gives a clear error, and never a crash. The errors of single ops are rows of the table of samples."""

import inspect
import itertools
import traceback

import numpy as np
import pytest
from helpers.compare import outcome
from samples import OPS, each_op
from samples.spec import as_tuple

import ctensor as ct

HUGE = 2**32


def digits(text):
    return "".join(filter(str.isdigit, text))


def test_an_error_names_the_op_and_the_shapes():
    x, other = ct.ones(11, 13), ct.ones(17)
    for name, args, sizes in [
        ("add", [other], ["1113", "17"]),
        ("maximum", [other], ["1113", "17"]),
        ("view", [17, 19], ["1113", "1719"]),
        ("reshape", [17, 19], ["1113", "1719"]),
        ("expand", [17, 19], ["1113", "1719"]),
        ("sum_to_size", [17], ["1113", "17"]),
    ]:
        with pytest.raises(RuntimeError, match=name) as caught:
            getattr(x, name)(*args)
        assert all(size in digits(str(caught.value)) for size in sizes), caught.value


def test_a_bad_dim_or_permutation_names_the_op():
    x = ct.ones(2, 3)
    for error, name, args in [
        (IndexError, "sum", [7]),
        (IndexError, "transpose", [0, -7]),
        (IndexError, "select", [0, 7]),
        (RuntimeError, "mean", [(1, -1)]),
        (RuntimeError, "permute", [0, 0]),
        (RuntimeError, "permute", [0]),
    ]:
        with pytest.raises(error, match=name):
            getattr(x, name)(*args)


def test_ragged_lists():
    for data in ([[1, 2], [3]], [[1], [2, 3]], [[], [1]], [[[1, 2]], [[3]]], [np.ones(2), np.ones(3)]):
        with pytest.raises(ValueError, match="tensor"):
            ct.tensor(data)
    for data in ([[1, 2], 3], [1, [2, 3]]):
        with pytest.raises(TypeError):
            ct.tensor(data)


def test_data_that_are_not_numbers():
    for data in ("text", [None], [1, "2"], {1: 2}, object(), [2**64]):
        with pytest.raises((TypeError, ValueError, RuntimeError, OverflowError)):
            ct.tensor(data)


def test_a_list_that_contains_itself():
    data = []
    data.append(data)
    with pytest.raises((TypeError, ValueError, RuntimeError)):
        ct.tensor(data)


def test_negative_sizes():
    x = ct.ones(1)
    for make in (ct.zeros, ct.ones, ct.empty, x.new_zeros, x.expand, lambda shape: ct.full(shape, 1.0)):
        for shape in [(-2,), (2, -3), (-2, -2), (0, -2)]:
            with pytest.raises(RuntimeError):
                make(shape)


def test_sizes_that_overflow():
    column = ct.ones(1).expand(HUGE, 1)
    for call in (
        lambda: ct.ones(1).expand(HUGE, HUGE),
        lambda: ct.ones(0).view(HUGE, HUGE),
        lambda: ct.ones(0).reshape(HUGE, HUGE),
        lambda: ct.ones(0).unflatten(0, (HUGE, HUGE)),
        lambda: ct.ones(4).view(2**62 + 1, 4),
        lambda: ct.empty(HUGE, HUGE),
        lambda: ct.empty(2**62),
        lambda: ct.eye(HUGE),
        lambda: column + column.T,
    ):
        with pytest.raises(RuntimeError, match="overflow"):
            call()


def test_ranges_without_an_end():
    for args in [(float("inf"),), (float("nan"),), (0, 1, 0), (0, 1, 1e-300), (-(2**63), 2**63 - 1), (0, 5, -1)]:
        with pytest.raises(RuntimeError):
            ct.arange(*args)


def test_a_failed_allocation_is_a_memory_error():
    wide = ct.ones(1).expand(2**58)
    for call in (lambda: ct.empty(2**58), lambda: ct.arange(2**58), wide.contiguous, wide.neg, wide.double):
        with pytest.raises(MemoryError):
            call()


def test_more_than_32_dims():
    x = ct.ones((1,) * 32)
    for call in (
        lambda: ct.ones((1,) * 33),
        lambda: ct.ones((1,) * 1000),
        lambda: ct.tensor([x.tolist()]),
        lambda: ct.from_numpy(x.numpy()[None]),
        lambda: x.unsqueeze(0),
        lambda: x[None],
        lambda: x[(None,) * 1000],
        lambda: x.view((1,) * 33),
        lambda: x.expand((1,) * 33),
        lambda: x.unflatten(0, (1, 1)),
        lambda: x.permute(*range(1000)),
        lambda: x.sum((0,) * 1000),
    ):
        with pytest.raises((RuntimeError, ValueError, IndexError)):
            call()


ODD_VALUES = [
    None,
    "a",
    1.5,
    float("nan"),
    True,
    -1,
    2**31,
    2**63 - 1,
    -(2**63),
    2**64,
    (),
    (None,),
    (2**63 - 1, 2),
    ...,
]


@each_op(lambda op: len(op.calls[0].args) + len(op.calls[0].kwargs) > 1)
def test_an_odd_argument_gives_an_ordinary_error_or_a_sound_result(op):
    """Replace each argument in turn. A huge broadcast is a fair result, so only small ones are read."""
    call = op.calls[0]
    args, kwargs = call.bind(map(ct.from_numpy, call.arrays(op.dtypes[-1])))
    function = op.spellings()[0]
    for slot, value in itertools.product([*range(1, len(args)), *kwargs], ODD_VALUES):
        if slot in kwargs:
            result = outcome(function, *args, **{**kwargs, slot: value})
        else:
            result = outcome(function, *args[:slot], value, *args[slot + 1 :], **kwargs)
        if isinstance(result, Exception):
            assert isinstance(result, TypeError | ValueError | IndexError | RuntimeError | OverflowError), (slot, value)
        else:
            for y in as_tuple(result):
                if isinstance(y, ct.Tensor) and y.numel() < 1000:
                    assert y.clone().numpy().shape == y.shape, (slot, value)


def test_a_function_checks_that_it_was_given_a_tensor():
    for function, value in itertools.product([ct.neg, ct.sum, ct.zeros_like, ct.flatten, ct.clone], [None, "a", [1.0]]):
        with pytest.raises(TypeError):
            function(value)


def test_a_dtype_argument_is_checked_before_it_is_read():
    x = ct.ones(2, 2)
    for norm in (ct.norm, ct.linalg.norm, ct.linalg.vector_norm, ct.linalg.matrix_norm):
        with pytest.raises(TypeError, match="dtype"):
            norm(x, dtype=3)


def test_a_linear_layer_takes_a_width_of_zero_that_is_only_an_index():
    class Zero:
        def __index__(self):
            return 0

    assert ct.nn.Linear(Zero(), 2).bias.tolist() == [0, 0]


def test_block_diag_checks_every_argument_before_it_describes_them():
    with pytest.raises(TypeError, match="block_diag"):
        ct.block_diag(ct.ones(1, 1, 1), [1])


def test_a_function_with_an_inplace_flag_refuses_out_and_writes_nothing():
    functions = [getattr(ct.nn.functional, name) for name in ("relu", "leaky_relu", "hardtanh", "dropout")]
    for function in functions:
        assert "inplace" in inspect.signature(function).parameters
        x = ct.full((3,), -2.0)
        with pytest.raises(TypeError, match="out"):
            function(x, inplace=True, out=ct.zeros(3, requires_grad=True))
        assert x.tolist() == [-2.0] * 3


def test_a_traceback_tells_apart_the_same_line_of_two_included_files():
    places = {}
    for op in OPS:
        for call in op.errors:
            error = outcome(op.run_on, call, call.arrays(op.dtypes[-1]))
            for frame, line in traceback.walk_tb(error.__traceback__):
                if frame.f_code.co_filename.endswith(".pxi"):
                    places.setdefault(line, set()).add(frame.f_code.co_filename)
    assert any(len(files) > 1 for files in places.values())


def test_unusable_data_raises_what_torch_raises(torch):
    for data, dtype in itertools.product((None, [None], {1}, object(), "text", iter([1])), (None, "float32")):
        ours, theirs = (outcome(lib.tensor, data, dtype=dtype and getattr(lib, dtype)) for lib in (ct, torch))
        assert isinstance(ours, Exception) and type(ours) is type(theirs), (data, dtype)
    assert type(outcome(ct.ones(()).unflatten, 0, (1,))) is type(outcome(torch.ones(()).unflatten, 0, (1,)))
