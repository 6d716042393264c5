"""Complex tensors: making them, their parts, their functions at the edges, and what stores or trains them."""

import cmath
import copy
import io
import itertools
import pickle
from math import inf, nan

import numpy as np
import pytest

import ctensor as ct
from ctensor.autograd import gradcheck, gradgradcheck

both_dtypes = pytest.mark.parametrize("dtype", [ct.complex64, ct.complex128], ids=str)
IN_CMATH = [
    "sqrt",
    "exp",
    "log",
    "log10",
    "sin",
    "cos",
    "tan",
    "sinh",
    "cosh",
    "tanh",
    "asin",
    "acos",
    "atan",
    "asinh",
    "acosh",
    "atanh",
]
ANALYTIC = [*IN_CMATH, *["reciprocal", "rsqrt", "exp2", "expm1", "sigmoid", "log2", "log1p", "square"]]


def sample(*shape, dtype=ct.complex128, seed=0):
    return ct.randn(shape, dtype=dtype, generator=ct.Generator().manual_seed(seed))


def test_dtypes_and_promotion():
    assert (ct.cfloat, ct.cdouble, ct.cfloat.itemsize, ct.cdouble.to_real()) == (
        ct.complex64,
        ct.complex128,
        8,
        ct.double,
    )
    assert ct.cfloat.is_complex and not ct.cfloat.is_floating_point and ct.finfo(ct.cfloat).bits == 32
    assert ct.tensor([1, 2.5, 1j]).dtype is ct.cfloat and ct.tensor(np.array([1j])).dtype is ct.cdouble
    single, double = ct.ones(2), ct.ones(2, dtype=ct.double)
    assert [(x * 1j).dtype for x in (single, double, single.long(), single.half())] == [ct.cfloat, ct.cdouble] + [
        ct.cfloat
    ] * 2
    assert (single * ct.tensor(1j, dtype=ct.cdouble)).dtype is ct.cfloat
    assert (double + single.cfloat()).dtype is ct.promote_types(ct.cfloat, ct.double) is ct.cdouble
    assert ct.can_cast(ct.double, ct.cfloat) and not ct.can_cast(ct.cfloat, ct.double)


def test_no_imaginary_part_is_lost_in_silence():
    z, x = ct.tensor([1 + 2j, 3j, 0]), ct.ones(3)
    with pytest.warns(UserWarning, match="discards the imaginary part"):
        assert z.float().tolist() == [1, 0, 0]
    with pytest.warns(UserWarning, match="discards the imaginary part"):
        assert ct.ones(3).copy_(z).tolist() == [1, 0, 0]
    with pytest.warns(UserWarning, match="discards the imaginary part"):
        ct.ones(3)[:] = z
    assert z.bool().tolist() == [True, True, False]
    for write in (x.mul_, x.add_, x.pow_, x.fill_):
        with pytest.raises(RuntimeError, match="complex"):
            write(1j)
    with pytest.raises(RuntimeError, match="masked_fill: a complex value"):
        x.masked_fill_(x > 0, z[0])
    with pytest.raises(RuntimeError, match="need an out of"):
        ct.complex(x.double(), x.double(), out=z)
    assert x.tolist() == [1, 1, 1]
    with pytest.raises(TypeError, match="complex"):
        float(z[0])
    with pytest.raises(TypeError, match="arange: not defined for complex"):
        ct.arange(3j)
    assert complex(z[0]) == z[0].item() == 1 + 2j


@both_dtypes
def test_parts_are_writable_views(dtype):
    z = ct.zeros(2, 3, dtype=dtype).T
    z.real = 1
    z.imag[0] = 2
    ct.view_as_real(z)[2, 1] = ct.tensor([5.0, 6.0])
    assert z.tolist() == [[1 + 2j] * 2, [1, 1], [1, 5 + 6j]]
    assert ct.view_as_complex(ct.view_as_real(z)).data_ptr() == z.data_ptr()
    for bad in (ct.ones(2, 3), ct.ones(2, 2).T, ct.ones(5)[1:3], ct.ones(2, 3)[:, :2], ct.ones(2).half(), ct.ones(())):
        with pytest.raises(RuntimeError, match="view_as_complex"):
            ct.view_as_complex(bad)


def test_gradients_follow_writes_through_parts():
    def through_real_views(z, x):
        w = z * 1
        before = w.imag
        w.real[1:].mul_(x[1:])
        w.imag = w.imag + x
        return w, before * 1

    def through_a_complex_view(z, x):
        pairs = ct.stack([x, x * x], -1)
        view = ct.view_as_complex(pairs)
        view[:2].mul_(z[:2])
        view[2] = x[0]
        return pairs, view

    for function in (through_real_views, through_a_complex_view):
        inputs = sample(3).requires_grad_(), sample(3, dtype=ct.double).requires_grad_()
        assert gradcheck(function, inputs) and gradgradcheck(function, inputs, fast_mode=True)
    with pytest.raises(RuntimeError, match="leaf"):
        sample(3).requires_grad_().real.zero_()


def test_the_convention_for_gradients():
    z = ct.tensor([3 + 4j, 0], requires_grad=True)
    assert ct.autograd.grad(z.abs().sum(), z)[0].tolist() == pytest.approx([0.6 + 0.8j, 0])
    assert ct.autograd.grad((z * (1 + 2j)).real.sum(), z)[0].tolist() == [1 - 2j] * 2
    assert ct.autograd.grad(z.log()[0].imag, z)[0].tolist() == pytest.approx([-0.16 + 0.12j, 0])
    assert ct.func.jvp(ct.exp, (z.detach(),), (ct.full((2,), 1j),))[1].allclose(z.exp() * 1j)
    with pytest.raises(RuntimeError, match="no real scalar"):
        z.sum().backward()


@pytest.mark.parametrize("name", [*ANALYTIC, "abs", "angle", "sgn", "conj", "mul", "div", "pow", "matmul"])
def test_second_derivatives(name):
    inputs = [sample(2, 2, seed=i).requires_grad_() for i in range(2 if name in ("mul", "div", "pow", "matmul") else 1)]
    assert gradgradcheck(getattr(ct, name), inputs, fast_mode=True)


@pytest.mark.parametrize(
    "dtype, scales", [(ct.cfloat, [1e30, 1e-30, 8e37]), (ct.cdouble, [1e300, 1e-300, 4e307, 2.0**-1070])]
)
def test_division_does_not_overflow(dtype, scales):
    for s in scales:
        a, b = ct.tensor([3 * s + 4j * s, s + 2j * s], dtype=dtype)
        assert complex(a / b) == pytest.approx(2.2 - 0.4j, rel=2 * ct.finfo(dtype).eps)
        assert complex(a.sgn()) == pytest.approx(0.6 + 0.8j, rel=2 * ct.finfo(dtype).eps)
    assert (1 / ct.tensor([complex(inf, 1)], dtype=dtype)).item() == 0
    assert (ct.tensor([1 - 1j], dtype=dtype) / 0j).item() == complex(inf, -inf)


def matches(ours, theirs, sign_matters):
    if theirs != theirs or theirs == 0 or abs(theirs) == inf:
        return repr(ours) == repr(theirs) if sign_matters else repr(abs(ours)) == repr(abs(theirs))
    return abs(ours - theirs) <= 2e-15 * abs(theirs) + 1e-322


@pytest.mark.parametrize("name", IN_CMATH)
def test_branch_cuts_and_special_values(name):
    """Each part is accurate by itself. Beside a part that is not finite, the C standard leaves many signs open."""
    sizes = [0.0, 5e-324, 1e-200, 1e-9, 0.3, 1.0, 2.5, 30.0, 710.0, 1e200, 1.7e308, inf]
    points = [complex(x, y) for x, y in itertools.product([*sizes, *(-size for size in sizes), nan], repeat=2)]
    wrong = []
    for z, ours in zip(points, getattr(ct, name)(ct.tensor(points, dtype=ct.cdouble)).tolist(), strict=True):
        if name in ("tanh", "tan", "acosh") and 0 in (z.real, z.imag) and not cmath.isfinite(z):
            continue  # C23 has revised some of these, and Python before 3.14 has not
        try:
            theirs = getattr(cmath, name)(z)
        except (ValueError, OverflowError):
            assert not cmath.isfinite(ours), z
            continue
        if not all(matches(a, b, cmath.isfinite(z)) for a, b in ((ours.real, theirs.real), (ours.imag, theirs.imag))):
            wrong.append((z, ours, theirs))
    assert not wrong, (len(wrong), wrong[:6])


def test_special_values_on_the_axes_and_at_unknown_angles():
    z = ct.tensor([complex(0, inf), complex(0, nan), complex(inf, 0), complex(nan, 0)], dtype=ct.cdouble)
    assert str(z.tanh().tolist()) == "[nanj, nanj, (1+0j), (nan+0j)]"
    assert str(z.tan().tolist()) == "[1j, nanj, (nan+0j), (nan+0j)]"
    assert str(z.acosh().tolist()) == f"[(inf+{cmath.pi / 2}j), (nan+{cmath.pi / 2}j), (inf+0j), (nan+nanj)]"
    assert str(ct.tensor([complex(-inf, inf), complex(-inf, -nan)]).exp().tolist()) == "[0j, 0j]"


@both_dtypes
@pytest.mark.parametrize("name", ANALYTIC)
def test_accuracy(name, dtype):
    mpmath = pytest.importorskip("mpmath")
    others = {
        "reciprocal": lambda z: 1 / z,
        "rsqrt": lambda z: 1 / mpmath.sqrt(z),
        "exp2": lambda z: 2**z,
        "sigmoid": lambda z: 1 / (1 + mpmath.exp(-z)),
        "log2": lambda z: mpmath.log(z, 2),
        "square": lambda z: z * z,
    }
    z = (sample(40) * ct.logspace(-6, 0.3, 40)).to(dtype)
    with mpmath.workdps(40):
        exact = [(others.get(name) or getattr(mpmath, name))(mpmath.mpc(point)) for point in z.tolist()]
        errors = [abs(ours - y) / abs(y) for ours, y in zip(getattr(ct, name)(z).tolist(), exact, strict=True)]
    assert max(errors) <= (1 if dtype is ct.cfloat else 4) * ct.finfo(dtype).eps


def test_powers():
    z = ct.tensor([1 + 2j, 0])
    assert (z**3).tolist() == [-11 - 2j, 0] and (z**0).tolist() == [1, 1] and (z ** (2 + 1j))[1] == 0
    assert (z**-2)[0].item() == pytest.approx((1 + 2j) ** -2) and (2**z)[0].item() == pytest.approx(2 ** (1 + 2j))
    assert (ct.tensor(-4.0) ** (0.5 + 0j)).item() == 2j


@both_dtypes
def test_bits_depend_on_neither_target_nor_batch(dtype):
    a, b = sample(5, 70, dtype=dtype), sample(70, 3, dtype=dtype, seed=1)

    def results(rows):
        return [rows @ b, rows.tanh(), rows / b[:, 0], rows * b[:, 0], rows.cumprod(1), rows.sum(1), rows.prod(1)]

    expected = results(a)
    assert all(ct.equal(one, whole[2:3]) for one, whole in zip(results(a[2:3]), expected, strict=True))
    for target in ct.available_targets():
        with ct.use_target(target):
            assert all(map(ct.equal, results(a.T.contiguous().T), expected))


@both_dtypes
def test_draws_and_ranges(dtype):
    z = sample(20_000, dtype=dtype)
    assert z.var().item() == pytest.approx(1, abs=0.03) and z.imag.var().item() == pytest.approx(0.5, abs=0.02)
    assert abs(z.square().mean().item()) < 0.03
    ct.manual_seed(0)
    assert ct.rand_like(z).mean().item() == pytest.approx(0.5 + 0.5j, abs=0.01)
    assert z.normal_(0, 2).std().item() == pytest.approx(2, abs=0.05)
    assert ct.linspace(1, 2j, 3, dtype=dtype).tolist() == [1, 0.5 + 1j, 2j]
    assert ct.eye(2, dtype=dtype).tolist() == [[1, 0], [0, 1]]


def test_printing():
    assert repr(ct.tensor([1 + 2j, -10.5 - 1j])) == "tensor([  1.0000+2.j, -10.5000-1.j])"
    assert repr(ct.tensor(1j, dtype=ct.cdouble)) == "tensor(0.+1.j, dtype=ctensor.complex128)"


@both_dtypes
def test_interchange_and_storing(dtype):
    z = sample(4, 3, dtype=dtype)[::2].T
    for array in (z.numpy(), np.asarray(memoryview(z)), np.from_dlpack(z)):
        assert array.tolist() == z.tolist()
        assert ct.from_numpy(array).data_ptr() == z.data_ptr()
    assert ct.from_dlpack(z.numpy()).data_ptr() == z.data_ptr()
    stream = io.BytesIO()
    ct.save({"z": z, "again": z, "dtype": dtype, "number": 1 - 2j, "one": z[0, 0]}, stream)
    loaded = ct.load(io.BytesIO(stream.getvalue()))
    assert (loaded["dtype"], loaded["number"], loaded["one"]) == (dtype, 1 - 2j, z[0, 0])
    for twin in (loaded["z"], loaded["again"], pickle.loads(pickle.dumps(z)), copy.deepcopy(z)):
        assert twin.dtype is dtype and ct.equal(twin, z)


@both_dtypes
def test_files_and_memory_of_torch(dtype, torch):
    theirs = torch.from_dlpack(z := sample(2, 3, dtype=dtype))
    stream = io.BytesIO()
    torch.save([theirs, theirs.mH, theirs.clone().conj().imag], stream)
    assert all(map(ct.equal, ct.load(io.BytesIO(stream.getvalue())), [z, z.mH, -z.imag]))
    with pytest.raises(BufferError, match="dtype"):
        ct.from_dlpack(torch.zeros(2, dtype=torch.float8_e5m2))
    assert repr(z).replace("ctensor", "torch") == repr(theirs)


@pytest.mark.parametrize(
    "name", ["SGD", "Adam", "AdamW", "RMSprop", "Adagrad", "Adadelta", "Adamax", "NAdam", "RAdam", "LBFGS"]
)
def test_an_optimizer_steps_the_two_parts(name):
    z = ct.nn.Parameter(sample(3))
    pairs = ct.nn.Parameter(ct.view_as_real(z.detach()).clone())
    for param, as_complex in ((z, lambda p: p), (pairs, ct.view_as_complex)):
        optimizer = getattr(ct.optim, name)([param], lr=0.1, **{"momentum": 0.9} if name == "SGD" else {})

        def closure(param=param, as_complex=as_complex):
            param.grad = None
            (loss := (as_complex(param) * (1 + 1j) - 2j).abs().square().sum()).backward()
            return loss.detach()

        for _ in range(2):
            optimizer.step(closure)
            optimizer.load_state_dict(optimizer.state_dict())
    assert ct.equal(ct.view_as_real(z), pairs) and not ct.equal(z, sample(3))


def test_a_complex_layer_learns():
    ct.manual_seed(0)
    layer, x, weight = (
        ct.nn.Linear(3, 2, dtype=ct.cfloat),
        sample(32, 3, dtype=ct.cfloat),
        sample(2, 3, dtype=ct.cfloat),
    )
    optimizer = ct.optim.SGD(layer.parameters(), lr=0.5)
    for _ in range(60):
        optimizer.zero_grad()
        (layer(x) - x @ weight.T).abs().square().mean().backward()
        optimizer.step()
    assert layer.to(ct.cdouble).weight.allclose(weight.cdouble(), atol=1e-3)


@pytest.mark.parametrize("cast", ["half", "bfloat16", "float", "double"])
def test_the_real_casts_of_a_module_leave_complex_tensors_alone(cast):
    layer = ct.nn.Linear(2, 2)
    layer.phases = ct.nn.Parameter(sample(3))
    layer.register_buffer("rotations", sample(3, dtype=ct.cfloat))
    getattr(layer, cast)()
    assert layer.weight.dtype is getattr(ct, cast)
    assert ct.equal(layer.phases, sample(3)) and ct.equal(layer.rotations, sample(3, dtype=ct.cfloat))


@pytest.mark.parametrize(("order", "norm"), [(1, 17), (2, 13), (inf, 12)])
@pytest.mark.parametrize("scale", [1, 2e37])
def test_clipping_takes_the_magnitudes_of_complex_gradients(order, norm, scale):
    z, x = ct.zeros(1, dtype=ct.cfloat, requires_grad=True), ct.zeros(1, requires_grad=True)
    z.grad, x.grad = ct.tensor([3 + 4j]) * scale, ct.tensor([12.0]) * scale
    total = ct.nn.utils.clip_grad_norm_([z, x], 1, order)
    assert total.dtype is ct.float32 and total.item() == pytest.approx(norm * scale)
    assert [z.grad.item(), x.grad.item()] == pytest.approx([(3 + 4j) / norm, 12 / norm])


def test_a_convolution_filters_a_complex_signal():
    z, layer = sample(9), ct.nn.Conv1d(1, 1, 3, padding=2, dtype=ct.cdouble)
    taps, bias = layer.weight.detach().flatten().numpy(), layer.bias.item()
    np.testing.assert_allclose(layer(z[None])[0].detach(), np.convolve(z.numpy(), taps[::-1]) + bias, 1e-12)
    with pytest.raises(RuntimeError, match="conv1d: expected operands of one dtype"):
        layer(z.real[None])


def test_covariances_are_hermitian():
    z, counts = sample(3, 5), [1, 2, 3, 1, 2]
    np.testing.assert_allclose(z.cov(fweights=ct.tensor(counts)), np.cov(z.numpy(), fweights=counts), 1e-12)
    np.testing.assert_allclose(z.corrcoef(), np.corrcoef(z.numpy()), 1e-12)
    assert z.cfloat().cov().dtype is z.cfloat().corrcoef().dtype is ct.cfloat


@both_dtypes
def test_a_product_rounds_each_term_whichever_factor_is_broadcast(dtype, target):
    z, w = sample(4, 43, dtype=dtype), sample(43, dtype=dtype, seed=1)
    expected = ct.complex(z.real * w.real - z.imag * w.imag, z.real * w.imag + z.imag * w.real)
    assert ct.equal(z * w, expected) and ct.equal(w * z, expected) and not (z * z.conj()).imag.any()


def test_names_and_a_planned_size():
    z = sample(2, 3).rename("A", "B")
    assert z.exp().names == z.real.names == (z * 1j).names == ("A", "B") and z.sum("A").names == z.prod("A").names == (
        "B",
    )

    def rotated(x):
        return ct.view_as_real(ct.view_as_complex(x * 2) * 1j) + 1

    x = sample(1 << 17, 2, dtype=ct.float32)
    assert ct.equal(ct.compile(rotated)(x), rotated(x))
