"""`__torch_function__` and `as_subclass`."""

import operator

import pytest
from samples import each_op

import ctensor as ct
from ctensor import _core, nn
from ctensor.nn import functional as F

CHAINS_TWO_OPS = {"digamma(x + 50)", "meshgrid", "view"}


def recorder(library=ct, base=None):
    """A new subclass, whose `seen` lists the functions that were called on it."""

    class Recorder(base or library.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            cls.seen.append(func)
            return super().__torch_function__(func, types, args, kwargs or {})

    Recorder.seen = []
    return Recorder


def assert_seen_once(cls, function, *args, **kwargs):
    cls.seen.clear()
    result = function(*args, **kwargs)
    assert cls.seen == [function]
    return result


@each_op(lambda op: not op.via)
def test_a_subclass_sees_each_op_once(op):
    cls = recorder()
    for call in op.all_calls:
        arrays = call.arrays("float32" if "float32" in op.dtypes else "int64")
        expected = op.run_on(call, arrays)
        for position in range(len(arrays)):
            tensors = [ct.tensor(array) for array in arrays]
            tensors[position] = tensors[position].as_subclass(cls)
            cls.seen.clear()
            actual = op.run(call, tensors)
            assert cls.seen == op.spellings()[:1], call
            for y, plain in zip(actual, expected, strict=True):
                assert type(y) is cls
                assert repr(y.tolist()) == repr(plain.tolist())


@each_op(lambda op: op.via and not op.chains_ops)
def test_a_subclass_sees_operators_and_ops_on_sequences(op):
    cls = recorder()
    call = op.calls[0]
    arrays = call.arrays("float32" if "float32" in op.dtypes else "int64")
    actual = op.run(call, [ct.tensor(array).as_subclass(cls) for array in arrays])
    assert len(cls.seen) == (2 if op.name in CHAINS_TWO_OPS else 1)
    for y, plain in zip(actual, op.run_on(call, arrays), strict=True):
        assert type(y) is cls
        assert repr(y.tolist()) == repr(plain.tolist())


@each_op(lambda op: not op.via and op.kind != "view" and getattr(op.spellings()[0], "in_place", None))
def test_a_subclass_sees_each_in_place_form_once(op):
    cls, call = recorder(), op.calls[0]
    arrays = call.arrays("float32" if "float32" in op.dtypes else "int64")
    args, kwargs = call.bind([ct.tensor(array).as_subclass(cls) for array in arrays])
    if op.run_on(call, arrays)[0].shape != args[0].shape:
        args = (args[0].expand_as(op.run_on(call, arrays)[0]).clone(), *args[1:])
    assert assert_seen_once(cls, op.spellings()[0].in_place, *args, **kwargs) is args[0]


@pytest.mark.parametrize(
    "op", [op for op in _core.all_ops if not op.bypasses_overrides], ids=lambda op: op.__qualname__
)
def test_every_op_can_be_replaced(op):
    class Replacing(ct.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            return func, types, len(args), kwargs

    assert op(ct.ones(1).as_subclass(Replacing), key=1) == (op, (Replacing,), 1, {"key": 1})


BINARY = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor", "lshift", "rshift"]


@pytest.mark.parametrize("name", BINARY)
def test_reflected_and_augmented_operators(name):
    cls = recorder()
    x = ct.ones(2, dtype=ct.float32 if name == "truediv" else ct.int64).as_subclass(cls)
    assert type(getattr(operator, f"__{name}__")(2, x)) is cls
    assert getattr(operator, f"__i{name}__")(x, 2) is x
    assert cls.seen == [cls.seen[0], cls.seen[0].in_place]


def test_indexing_and_layers():
    cls = recorder()
    x = ct.ones(3, 4).as_subclass(cls)
    assert_seen_once(cls, ct.Tensor.__setitem__, x, 0, 2)
    assert_seen_once(cls, ct.Tensor.__getitem__, ct.ones(3), ct.tensor([0]).as_subclass(cls))
    assert_seen_once(cls, ct.add, ct.ones(3, 4), 1, out=x)
    assert_seen_once(cls, F.cross_entropy, x, ct.tensor([0, 1, 2]))
    assert_seen_once(cls, F.scaled_dot_product_attention, x, x, x)
    cls.seen.clear()
    assert type(nn.Sequential(nn.Linear(4, 2), nn.GELU(), nn.Dropout())(x)) is cls
    assert cls.seen == [F.linear, F.gelu, F.dropout]


def test_as_subclass_shares_memory_and_history_and_is_not_overridden():
    class Unwrapping(ct.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            return func(*(x.as_subclass(ct.Tensor) if isinstance(x, cls) else x for x in args), **(kwargs or {}))

    x = ct.ones(2, requires_grad=True)
    wrapped = x.as_subclass(Unwrapping)
    assert wrapped.data_ptr() == x.data_ptr() and type(wrapped * 3) is ct.Tensor
    (wrapped * 3).sum().backward()
    assert x.grad.tolist() == [3, 3]
    with pytest.raises(TypeError):
        x.as_subclass(int)


@pytest.fixture(params=["ctensor", "torch"])
def library(request):
    return pytest.importorskip(request.param)


def test_subclasses_go_before_their_bases_and_then_left_to_right(library):
    asked = []

    def declining(base):
        class Declining(base):
            @classmethod
            def __torch_function__(cls, func, types, args=(), kwargs=None):
                asked.append(cls)
                return NotImplemented

        return Declining

    first, second = declining(library.Tensor), declining(library.Tensor)
    child = declining(first)
    with pytest.raises(TypeError, match="__torch_function__"):
        library.cat([library.ones(1).as_subclass(cls) for cls in (first, second, first, child)])
    assert asked == [child, first, second]


def test_the_default_serves_related_classes_only(library):
    base, unrelated = recorder(library), recorder(library)
    child = type("Child", (base,), {})
    x, y, z = (library.ones(1).as_subclass(cls) for cls in (base, child, unrelated))
    assert type(library.add(x, y)) is child
    with pytest.raises(TypeError):
        library.add(x, z)


def test_objects_that_are_no_tensors(library):
    class Foreign:
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            return func.__name__

    x, other = library.ones(1), Foreign()
    assert [x + other, x * other, x @ other, x.add_(other)] == ["add", "mul", "matmul", "add_"]
    assert [library.mean(other), library.cat([x, other]), library.add(x, other=other)] == ["mean", "cat", "add"]
    assert library.nn.functional.mse_loss(x, other) == "mse_loss"


def test_a_subclass_of_parameter_sees_ops_but_does_not_spread(library):
    cls = recorder(library, library.nn.Parameter)
    layer = library.nn.Linear(2, 2)
    layer.weight = cls(library.ones(2, 2))
    cls.seen.clear()
    y = layer(library.ones(2))
    assert cls.seen == [library.nn.functional.linear] and type(y) is library.Tensor
    y.sum().backward()
    library.optim.SGD(layer.parameters(), lr=1).step()
    assert layer.weight.tolist() == [[0, 0], [0, 0]]


def test_an_error_leaves_overrides_on():
    cls = recorder()
    x = ct.ones(2).as_subclass(cls)
    with pytest.raises(RuntimeError):
        x + ct.ones(3)
    assert_seen_once(cls, ct.sin, x)


def test_a_tensor_of_pytorch_is_no_override():
    torch = pytest.importorskip("torch")
    x = ct.ones(2)
    for theirs in (torch.ones(2), torch.nn.Parameter(torch.ones(2))):
        for function in (operator.add, operator.mul, ct.maximum, torch.maximum):
            for args in [(x, theirs), (theirs, x)]:
                with pytest.raises(TypeError):
                    function(*args)
