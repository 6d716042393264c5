"""Matrix products and contractions."""

import numpy as np
from helpers.data import DTYPES, NUMBERS

from samples.spec import Call, Fails, Op, T


def product(name, reference, calls, errors, **options):
    return Op(name, reference, calls, errors, **{"dtypes": NUMBERS, "eps": 16, "keeps_zero": False, **options})


def pairs(*shapes):
    return [Call(T(*a), T(*b)) for a, b in shapes]


def mismatches(*shapes):
    return [Fails(RuntimeError, T(*a), T(*b)) for a, b in shapes]


def add_product(x, a, b, beta=1, alpha=1):
    return beta * x + alpha * (a @ b)


def with_addend(name, a, b, addends):
    calls = [Call(T(*shape), T(*a), T(*b)) for shape in addends]
    scaled = [{"beta": 2}, {"alpha": 3}, {"beta": 0, "alpha": 2}]
    errors = [Fails(RuntimeError, T(7), T(*a), T(*b)), Fails(RuntimeError, T(7), T(*a), T(*b), alpha=2),
              Fails(RuntimeError, T(), T(1, *a), T(*b)), Fails(TypeError, T(), T(*a), T(*b), beta="1")]  # fmt: skip
    return product(name, add_product, calls + [Call(T(*addends[0]), T(*a), T(*b), **k) for k in scaled], errors)


def function(name):
    return lambda library, *args, **kwargs: getattr(library, name)(*args, **kwargs)


MATMULS = pairs(
    ((3, 4), (4, 5)), ((4,), (4,)), ((3, 4), (4,)), ((4,), (4, 5)), ((2, 3, 4), (4, 2)), ((3, 4), (2, 4, 2)),
    ((2, 1, 3, 2), (3, 2, 2)), ((4,), (2, 4, 3)), ((2, 3, 4), (4,)), ((2, 1, 3), (3, 1)), ((3, 1), (1, 2)),
)  # fmt: skip
# PyTorch lets these through as bool, which has no products.
EMPTY = pairs(((3, 0), (0, 2)), ((0, 3), (3, 2)), ((0, 2, 3), (3, 2)), ((0,), (0,)))
BAD_MATMULS = mismatches(((3, 4), (3, 4)), ((), (3,)), ((3,), (4,)), ((2, 3, 4), (3, 4, 2)))
EINSUMS = [
    Call("ij,jk->ik", T(3, 4), T(4, 2)), Call("bij,bkj", T(2, 3, 4), T(2, 2, 4)), Call("i,j", T(3), T(2)),
    Call("...ij,...j->...i", T(2, 1, 3, 2), T(3, 2)), Call("iij,j->i", T(3, 3, 2), T(2)),
    Call("ij,jk,kl,l", T(2, 3), T(3, 4), T(4, 2), T(2)), Call("Ba, aA", T(2, 3), T(3, 4)), Call(",i", T(), T(3)),
    Call("ij,ij->i", T(2, 3), T(1, 3)), Call("ij,ij->", T(2, 3), T(2, 3)),
]  # fmt: skip
BAD_EINSUMS = [
    Fails(RuntimeError, equation, T(2, 3), T(3, 4))
    for equation in ["ij", "i,jk", "ij,ik", "ij,jk->ii", "ij,jk->l", "i1,1k", "ii,jk", "..i,jk", "ij,jk->i->k"]
]

OPS = [
    product("matmul", np.matmul, MATMULS, BAD_MATMULS, beyond_torch=EMPTY),
    product("a @ b", np.matmul, MATMULS[:2], [Fails(TypeError, T(3), 2)], via=lambda _, a, b: a @ b),
    product("mm", np.matmul, MATMULS[:1], mismatches(((3,), (3, 2)), ((2, 3, 4), (4, 2)))),
    product("bmm", np.matmul, pairs(((2, 3, 4), (2, 4, 2))), mismatches(((1, 3, 4), (2, 4, 2)), ((3, 4), (4, 2)))),
    product("mv", np.matmul, pairs(((3, 19), (19,))), mismatches(((3, 4), (4, 1)), ((3, 4), (3,)))),
    product("dot", np.matmul, pairs(((19,), (19,))), mismatches(((3,), (4,)), ((1, 3), (3,)))),
    product("vdot", np.matmul, pairs(((5,), (5,))), mismatches(((3,), (4,)))),
    product("inner", np.inner, pairs(((2, 3), (4, 2, 3)), ((3,), (3,)), ((), (2, 3))), mismatches(((2, 3), (2, 1)))),
    product("outer", np.outer, pairs(((3,), (5,)), ((0,), (2,))), mismatches(((3, 1), (5,))), dtypes=DTYPES, eps=0,
            keeps_zero=True),
    product("kron", np.kron,
            pairs(((2, 3), (4, 2)), ((3,), (2, 1, 4)), ((2, 3), (5,)), ((), (2, 3)), ((), ()), ((0, 2), (3, 2))),
            [Fails(TypeError, T(3), 2)], dtypes=DTYPES, eps=0, keeps_zero=True),
    with_addend("addmm", (3, 4), (4, 2), [(3, 2), (2,), (3, 1), ()]),
    with_addend("addmv", (3, 4), (4,), [(3,), (1,), ()]),
    with_addend("baddbmm", (2, 3, 4), (2, 4, 2), [(2, 3, 2), (3, 2), (2, 1, 1)]),
    product(
        "nn.functional.linear",
        lambda x, w, b=0: x @ w.T + b,
        [Call(T(3, 4), T(2, 4), T(2)), Call(T(2, 3, 4), T(5, 4), T(5)), Call(T(4), T(2, 4), T(2)),
         Call(T(3, 4), T(2, 4)), Call(T(3, 4), T(4)), Call(T(3, 0), T(2, 0), T(2))],
        [*mismatches(((3, 4), (4, 2)), ((3, 4), (2, 2, 4))), Fails(RuntimeError, T(3, 4), T(2, 4), T(3))],
    ),
    product(
        "tensordot",
        lambda a, b, dims=2: np.tensordot(a, b, dims),
        [Call(T(2, 3, 4), T(3, 4, 2)), Call(T(2, 3), T(2), 0), Call(T(2, 3, 4), T(4, 3, 2), ([0, -1], [2, 0]))],
        [Fails(RuntimeError, T(2, 3), T(2, 3), dims) for dims in (1, 3, -1, ([0], [0, 1]), ([0, 0], [0, 0]))],
        via=function("tensordot"),
    ),
    product("einsum", np.einsum, EINSUMS, BAD_EINSUMS, via=function("einsum"),
            beyond_torch=[Call("ij,jk", T(2, 0), T(0, 3))]),
]  # fmt: skip
