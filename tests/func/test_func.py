"""`ct.func`, forward mode and checkpoints, beside PyTorch's results and closed forms."""

import pytest
from helpers.compare import assert_close
from helpers.gradients import leaf, uneven

import ctensor as ct
from ctensor import func, nn
from ctensor.autograd import forward_ad, functional
from ctensor.utils.checkpoint import checkpoint, checkpoint_sequential


def data(*shape, seed=1):
    return ct.from_numpy(uneven(shape, seed=seed))


def cube_function(library):
    class Cube(library.autograd.Function):
        generate_vmap_rule = True

        @staticmethod
        def forward(x):
            return x**3

        @staticmethod
        def setup_context(ctx, inputs, output):
            ctx.save_for_backward(*inputs)

        @staticmethod
        def backward(ctx, g):
            return g * 4 * ctx.saved_tensors[0] ** 2  # wrong on purpose: only this rule gives the 4

    return Cube.apply


def written_in_place(x):
    y = x.exp() * 1
    y[0] = y[1] * 2
    y.masked_fill_(y > 2, 0.5)
    y.mul_(x)
    z = x.new_zeros(2, *x.shape)
    z[1] += y
    return z.sum()


# Each takes the library's `func`, the library, a 3 x 4 matrix and a vector of 4.
PROGRAMS = [
    "F.grad(lambda p: (p['a'] @ p['b'][0]).tanh().sum())({'a': m, 'b': [v]})",
    "F.grad_and_value(lambda m, v: ((m * v).sum(), v * 2), (1, 0), has_aux=True)(m, v)",
    "F.vjp(lambda m, v: (m @ v, v.sin()), m, v)[1]((m[:, 0], v))",
    "F.jvp(lambda m, v: {'y': (m * v).softmax(1)}, (m, v), (m.cos(), v))",
    "F.jacrev(lambda m, v: (m @ v).sin(), (0, 1))(m, v)",
    "F.jacrev(lambda v: v.cumsum(0).exp(), chunk_size=3)(v)",
    "F.jacfwd(lambda m, v: ((m @ v).sin(), v[1:]), (0, 1))(m, v)",
    "F.hessian(lambda m: (m @ v).logsumexp(0))(m)",
    "F.jacfwd(F.jacfwd(lambda v: v.prod() * v))(v)",
    "F.grad(F.grad(F.grad(L.sin)))(v[0])",
    "F.vmap(F.hessian(lambda x: (x * v).tanh().sum()))(m)",
    "F.vmap(F.vmap(L.atan2, (0, None)), (None, 0), 1)(v, m)",
    "F.vmap(lambda x: (x.outer(v), {'c': v}), 1, (-1, 0))(m)",
    "F.vmap(lambda x: x @ v, chunk_size=2)(m)",
    "F.vmap(lambda x, i: x[i])(m, L.tensor([3, 0, -1]))",
    "F.vmap(lambda i: m[:, i])(L.tensor([3, 0]))",
    "F.grad(lambda m: F.vmap(F.grad(lambda x: x.exp().softmax(0)[0]))(m).square().sum())(m)",
    "F.grad(lambda v: F.vmap(F.grad(lambda w, x: (w * x).tanh().sum()), (None, 0))(v, m).square().sum())(v)",
    "F.jvp(F.vmap(lambda x: x.cumsum(0) * x), (m,), (m.sin(),))",
    "F.vmap(lambda t: F.jvp(L.exp, (v,), (t,))[1])(m)",
    "F.vmap(F.grad(written_in_place))(m)",
    "F.grad(lambda m: F.vmap(written_in_place)(m).sum())(m)",
    "F.vmap(F.grad(lambda x: cube(x).sum()))(m)",
    "F.grad(lambda m: F.vmap(cube)(m).sum())(m)",
    "F.vmap(F.grad(lambda w, x: L.nn.functional.layer_norm(x, (4,), w, w).sin().sum()), (None, 0))(v, m)",
    "F.vmap(F.grad(lambda x, t: L.nn.functional.cross_entropy(x, t)))(m, L.tensor([1, 0, 3]))",
    "L.autograd.grad((x := v.clone().requires_grad_()).sin() * x[0], x, m, is_grads_batched=True)",
    "L.autograd.functional.jacobian(lambda m, v: (m @ v, v.sin()), (m, v), vectorize=True)",
    "L.autograd.functional.jacobian(lambda m, v: m @ v, (m, v), vectorize=True, strategy='forward-mode')",
    "L.autograd.functional.hessian(lambda m, v: (m @ v).sin().sum(), (m, v), vectorize=True)",
]


def assert_same_trees(ours, theirs):
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys()
        ours, theirs = list(ours.values()), list(theirs.values())
    if not isinstance(theirs, tuple | list):
        assert (ours.shape, ours.requires_grad) == (theirs.shape, False)
        return assert_close(ours, theirs.detach().numpy(), 1e-12)
    for pair in zip(ours, theirs, strict=True):
        assert_same_trees(*pair)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("program", PROGRAMS)
def test_a_program_gives_what_pytorch_gives(program):
    def run(library):
        m, v = (library.from_numpy(uneven(shape, seed=len(shape))) for shape in [(3, 4), (4,)])
        names = {"F": library.func, "L": library, "cube": cube_function(library), "written_in_place": written_in_place}
        return eval(program, names | {"m": m, "v": v})

    assert_same_trees(run(ct), run(pytest.importorskip("torch")))


def test_per_sample_gradients_and_an_ensemble_match_loops():
    ct.manual_seed(0)
    models = [nn.Sequential(nn.Linear(4, 5), nn.LayerNorm(5), nn.GELU(), nn.Linear(5, 2)).double() for _ in range(3)]
    model, x = models[0], data(6, 4)
    gradient = func.grad(lambda parameters, x: func.functional_call(model, parameters, x).square().sum())
    found = ct.vmap(gradient, (None, 0))(dict(model.named_parameters()), x)
    for i, sample in enumerate(x):
        expected = ct.autograd.grad(model(sample).square().sum(), list(model.parameters()))
        for batch, wanted in zip(found.values(), expected, strict=True):
            assert_close(batch[i], wanted.numpy(), 1e-12)
    together = ct.vmap(lambda *state: func.functional_call(model, state, x))(*func.stack_module_state(models))
    assert_close(together, ct.stack([each(x) for each in models]).detach().numpy(), 1e-12)


def test_a_number_is_written_where_each_sample_has_its_mask():
    def clipped(x):
        y = x.clone()
        y[y > 0] = 0
        return y

    assert ct.equal(ct.vmap(clipped)(data(3, 4)), data(3, 4).clamp(max=0))


def test_randomness():
    def noisy(x):
        return x + ct.rand(4)

    with pytest.raises(RuntimeError, match="randomness"):
        ct.vmap(noisy)(ct.zeros(3))
    for chunk_size in (None, 2):
        assert ct.vmap(noisy, randomness="same", chunk_size=chunk_size)(ct.zeros(3)).unique().numel() == 4
        assert ct.vmap(noisy, randomness="different", chunk_size=chunk_size)(ct.zeros(3)).unique().numel() == 12


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x * x.sum().item(), "cannot be batched"),
        (lambda x: x if x.sum() > 0 else -x, "cannot be batched"),
        (lambda x: x[x > 0], "cannot be batched"),
        (lambda x: ct.from_numpy(x.numpy()), "cannot be batched"),
        (lambda x: ct.zeros(4).add_(x), "that they share"),
        (lambda x: (x * leaf(1.0)).sum().backward(), "inside vmap"),
        (lambda x: nn.Parameter(x), "no values"),
    ],
)
def test_what_cannot_be_batched_is_a_clear_error(function, message):
    with pytest.raises(RuntimeError, match=message):
        ct.vmap(function)(ct.ones(3, 4))
    assert (ct.ones(2) + 1).tolist() == [2, 2]


def test_a_sample_that_escapes_has_no_values():
    kept = []
    ct.vmap(lambda x: (kept.append(x + 1), x)[1])(ct.ones(3, 4))
    for use in (lambda x: x + 1, lambda x: x.sum(), lambda x: x.tolist(), lambda x: x.zero_(), lambda x: x @ x):
        with pytest.raises(RuntimeError, match="no values"):
            use(kept[0])
    assert "sample" in repr(kept[0])


def test_transforms_and_compile_nest_either_way():
    def f(x):
        return (x.sin() * x).sum()

    x = data(3, 4)
    expected = (x.cos() * x + x.sin()).numpy()
    assert_close(ct.compile(ct.vmap(func.grad(f)), fullgraph=True)(x), expected, 1e-12)
    assert_close(ct.vmap(func.grad(ct.compile(f, fullgraph=True)))(x), expected, 1e-12)
    assert_close(func.hessian(ct.compile(f, fullgraph=True))(x), functional.hessian(f, x).numpy(), 1e-12)


def test_a_custom_function_has_a_tangent_through_its_backward():
    x = data(4)
    assert_close(func.jvp(cube_function(ct), (x,), (x,))[1], 4 * x.numpy() ** 3, 1e-12)


def test_dual_tensors():
    x, v = data(4), data(4, seed=2)
    with forward_ad.dual_level():
        primal, tangent = forward_ad.unpack_dual(forward_ad.make_dual(x, v).sin() * 2)
        assert forward_ad.unpack_dual(x).tangent is None
    assert_close(primal, 2 * x.sin().numpy(), 1e-12)
    assert_close(tangent, (2 * x.cos() * v).numpy(), 1e-12)
    with pytest.raises(RuntimeError, match="no such level"):
        forward_ad.make_dual(x, v)


def test_a_checkpoint_gives_the_same_gradients_and_keeps_less():
    def run(call):
        ct.manual_seed(0)
        model = nn.Sequential(*[layer for _ in range(6) for layer in (nn.Linear(64, 64), nn.Dropout(0.2), nn.Tanh())])
        x, before = ct.randn(512, 64), ct._core.memory_stats()["in_use"]
        loss = call(model, x).square().sum()
        held = ct._core.memory_stats()["in_use"] - before
        loss.backward()
        return held, [p.grad.tolist() for p in model.parameters()], ct.rand(1).item()

    plain = run(lambda model, x: model(x))
    for call in (lambda m, x: checkpoint(m, x, use_reentrant=False), lambda m, x: checkpoint_sequential(m, 6, x)):
        held, *rest = run(call)
        assert held < plain[0] * 0.6
        assert rest == list(plain[1:])


def test_a_checkpoint_has_second_derivatives():
    assert ct.autograd.gradgradcheck(lambda x: checkpoint(lambda y: y.sin() * y, x), (leaf(uneven((3,))),))


@pytest.mark.parametrize("in_dims", [0, (0, None)])
def test_a_tensor_like_a_sample_has_the_batches_of_all_levels(in_dims):
    def f(x, y):
        return ct.zeros_like(y).add_(y) + y.new_empty(3).copy_(y) + x

    x, y = data(2, 4, 3), data(2, 4, 3, seed=2) if in_dims == 0 else data(2, 3, seed=2)
    assert ct.equal(func.vmap(func.vmap(f, in_dims))(x, y), 2 * y.view(2, -1, 3) + x)


def test_a_batch_of_forward_hessians_of_a_norm():
    def f(x):
        return nn.functional.layer_norm(x, (4,)).sin().sum()

    x = data(2, 4)
    assert ct.allclose(func.vmap(func.jacfwd(func.jacfwd(f)))(x), ct.stack([functional.hessian(f, row) for row in x]))


@pytest.mark.parametrize("randomness", ["same", "different"])
def test_the_gradient_of_a_random_function_has_the_draws_of_its_result(randomness):
    class Noisy(ct.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.noise = ct.rand_like(x)
            return x * ctx.noise

        @staticmethod
        def backward(ctx, g):
            return g * ctx.noise

    x = ct.ones(3, 4, requires_grad=True)
    y = func.vmap(Noisy.apply, randomness=randomness)(x)
    state = ct.get_rng_state()
    y.sum().backward()
    assert ct.equal(x.grad, y)
    assert ct.equal(ct.get_rng_state(), state)


@pytest.mark.parametrize("randomness", ["same", "different"])
def test_draws_whose_parameters_have_the_batch(randomness):
    ct.manual_seed(0)
    drawn = func.vmap(lambda mean: ct.normal(mean, 1.0), randomness=randomness)(ct.zeros(2, 5))
    assert ct.equal(drawn[0], drawn[1]) == (randomness == "same")
    for count in (1, 2):
        pick = func.vmap(lambda weights, count=count: ct.multinomial(weights, count), randomness=randomness)
        assert pick(ct.eye(3) + 1e-12)[:, 0].tolist() == [0, 1, 2]
        with pytest.raises(RuntimeError, match="all zero"):
            pick(ct.eye(3, 2))


def test_a_function_that_writes_to_its_input_is_not_run_again_on_the_result():
    class Triple(ct.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.mark_dirty(x)
            return x.mul_(3)

        @staticmethod
        def backward(ctx, g):
            return 3 * g

    def f(x):
        return Triple.apply(x + 1).sum()

    assert func.vmap(func.grad(f))(ct.ones(2, 1)).tolist() == [[3], [3]]
    with pytest.raises(RuntimeError, match="writes to its input"):
        func.jvp(func.vmap(f), (ct.ones(2, 1),), (ct.ones(2, 1),))


def test_forward_mode_refuses_a_backward_that_it_cannot_follow():
    class Double(ct.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return 2 * x

        @staticmethod
        def backward(ctx, g):
            return ct.from_numpy(2 * g.detach().numpy())

    with pytest.raises(RuntimeError, match="Double: forward mode"):
        func.jvp(lambda x: Double.apply(x) + x, (ct.ones(2),), (ct.ones(2),))
    assert func.grad(lambda x: Double.apply(x).sum())(ct.ones(2)).tolist() == [2, 2]


def test_results_of_a_checkpoint_that_share_memory():
    x = ct.ones(2, 2, requires_grad=True)
    first, second = checkpoint(lambda x: (y := 2 * x, y), x)
    first.mul_(3)
    assert ct.autograd.grad(second.sum(), x)[0].tolist() == [[6, 6], [6, 6]]
    whole, row = checkpoint(lambda x: (y := 2 * x, y[0]), x)
    assert ct.autograd.grad(whole.sum() + row.sum(), x, retain_graph=True)[0].tolist() == [[4, 4], [2, 2]]
    with pytest.raises(RuntimeError, match="view"):
        row.mul_(3)
    whole.mul_(3)
    with pytest.raises(RuntimeError, match="view"):
        row.sum()
