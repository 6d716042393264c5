"""The transforms that differentiate. Each stands on the ordinary graph, so they compose in any order."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from ctensor import _core
from ctensor._core import Tensor
from ctensor.autograd import inference_mode
from ctensor.autograd.forward_ad import gradients_or_none, or_zeros, push_forward, with_own_node
from ctensor.func import _trees
from ctensor.func._vmap import vmap

Function = Callable[..., Any]
Argnums = int | tuple[int, ...]


def _floats(tree: Any, what: str) -> list[Tensor]:
    tensors = _trees.leaves(tree)
    for x in tensors:
        if not isinstance(x, Tensor) or not (x.is_floating_point() or x.is_complex()):
            raise RuntimeError(f"{what} must be floating tensors, not {x.dtype if isinstance(x, Tensor) else type(x)}")
    return tensors


class _Evaluation:
    """One recorded call of a function, on inputs that stand apart from the caller's in the graph.

    It is `nested` if it reads anything that the caller may differentiate. Only then do its results keep a history.
    """

    def __init__(self, name: str, func: Function, primals: tuple[Any, ...], has_aux: bool) -> None:
        self.name, self.primals, records = name, primals, _core.is_recording()
        mark = _core.graph_mark()
        with inference_mode(False):
            self.inputs = [with_own_node(x, records) for x in _floats(primals, f"{name}: the differentiated arguments")]
            result = func(*_trees.with_leaves(primals, self.inputs))
        if has_aux and not (isinstance(result, tuple) and len(result) == 2):
            raise RuntimeError(f"{name}: with has_aux=True the function must return a pair (result, aux)")
        self.result: Any = result[0] if has_aux else result
        self.aux: Any = result[1] if has_aux else None
        self.outputs = _trees.leaves(self.result)
        if not self.outputs or not all(isinstance(y, Tensor) for y in self.outputs):
            raise RuntimeError(f"{name}: the function must return one or more tensors")
        self.nested = records and bool(_core.nodes_before(_trees.leaves(result), mark))

    def pull_back(self, seeds: Sequence[Tensor | None], create_graph: bool, retain_graph: bool = True) -> list[Tensor]:
        return or_zeros(gradients_or_none(self.outputs, self.inputs, seeds, create_graph, retain_graph), self.inputs)

    def released(self, tree: Any) -> Any:
        return tree if self.nested else _trees.mapped(lambda x: x.detach() if isinstance(x, Tensor) else x, tree)

    def with_aux(self, has_aux: bool, *results: Any) -> tuple[Any, ...]:
        return (*results, self.released(self.aux)) if has_aux else results

    def keeps_history(self, vectors: Sequence[Tensor]) -> bool:
        return _core.is_recording() and (self.nested or any(v.requires_grad for v in vectors))

    def matching(self, vectors: Any, tree: Any, what: str) -> list[Tensor]:
        """Return the leaves of `vectors`, which must be shaped like those of `tree`."""
        try:
            found = _trees.per_leaf(vectors, tree, f"{self.name}: the {what}")
        except ValueError as error:
            raise RuntimeError(str(error)) from None
        for v, x in zip(found, _trees.leaves(tree), strict=True):
            if _core.parse_tensor(v, self.name).shape != x.shape:
                raise RuntimeError(f"{self.name}: the {what} have the shapes {tuple(v.shape)} and {tuple(x.shape)}")
        return found


def _eager(function: Function) -> Function:
    """Under `compile` a graph exists only after a flush, and these transforms read it throughout."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        return _core.eagerly(functools.partial(function, **kwargs), args)

    return call


def _of_chosen(func: Function, argnums: Argnums, args: tuple[Any, ...], kwargs: Any, name: str) -> tuple[Function, Any]:
    """Return `func` as a function of the arguments in `argnums` alone, and those."""
    chosen = argnums if isinstance(argnums, tuple) else (argnums,)
    if not chosen or not all(type(i) is int and -len(args) <= i < len(args) for i in chosen):
        raise RuntimeError(f"{name}: argnums={argnums!r} does not choose among {len(args)} positional arguments")
    chosen = tuple([i % len(args) for i in chosen])
    if len(set(chosen)) < len(chosen):
        raise RuntimeError(f"{name}: argnums={argnums!r} repeats an argument")

    def partial(*given: Any) -> Any:
        replaced = dict(zip(chosen, given, strict=True))
        return func(*[replaced.get(i, x) for i, x in enumerate(args)], **kwargs)

    return partial, tuple([args[i] for i in chosen])


def _by_argument(at: _Evaluation, argnums: Argnums, items: Sequence[Any]) -> Any:
    nested = _trees.with_leaves(at.primals, items)
    return nested if isinstance(argnums, tuple) else nested[0]


def grad_and_value(func: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Like `grad`, but the function returns `(gradient, value)`; with `has_aux`, `(gradient, (value, aux))`."""

    @functools.wraps(func)
    @_eager
    def gradient(*args: Any, **kwargs: Any) -> Any:
        at = _Evaluation("grad", *_of_chosen(func, argnums, args, kwargs, "grad"), has_aux)
        if not isinstance(at.result, Tensor) or at.result.ndim:
            raise RuntimeError("grad: the function must return a 0-d tensor; for others see vjp and jacrev")
        found = at.pull_back([None], at.nested, retain_graph=at.nested)
        value = at.with_aux(has_aux, at.released(at.result))
        return _by_argument(at, argnums, found), value if has_aux else value[0]

    return gradient


def grad(func: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Return a function that gives the gradient of `func`, whose result is 0-d, in the arguments at `argnums`.

    With `has_aux`, `func` returns `(result, aux)`, and the new function `(gradient, aux)`.
    """
    with_value = grad_and_value(func, argnums, has_aux)

    @functools.wraps(func)
    def gradient(*args: Any, **kwargs: Any) -> Any:
        found, value = with_value(*args, **kwargs)
        return (found, value[1]) if has_aux else found

    return gradient


@_eager
def vjp(func: Function, *primals: Any, has_aux: bool = False) -> Any:
    """Return `func(*primals)`, and a function that takes cotangents shaped like that and gives one for each primal."""
    at = _Evaluation("vjp", func, primals, has_aux)

    def pull(cotangents: Any, retain_graph: bool = True, create_graph: bool | None = None) -> Any:
        seeds = at.matching(cotangents, at.result, "cotangents and the results")
        records = at.keeps_history(seeds) if create_graph is None else create_graph
        return _trees.with_leaves(primals, at.pull_back(seeds, records, retain_graph))

    return at.with_aux(has_aux, at.released(at.result), pull)


@_eager
def jvp(
    func: Function, primals: tuple[Any, ...], tangents: tuple[Any, ...], *, strict: bool = False, has_aux: bool = False
) -> Any:
    """Return `func(*primals)`, and its derivative along `tangents`. With `strict`, each result must depend on them."""
    if not isinstance(primals, tuple):
        raise RuntimeError(f"jvp: primals must be a tuple, not {type(primals).__name__}")
    at = _Evaluation("jvp", func, primals, has_aux)
    vectors = at.matching(tangents, primals, "tangents and the primals")
    found = push_forward(at.outputs, at.inputs)(vectors, at.keeps_history(vectors))
    if strict and any(tangent is None for tangent in found):
        raise RuntimeError("jvp: a result does not depend on the primals, and strict=True")
    return at.with_aux(has_aux, at.released(at.result), _trees.with_leaves(at.result, or_zeros(found, at.outputs)))


def _on_each_unit_vector(linear: Function, models: Sequence[Tensor], **options: Any) -> list[list[Tensor]]:
    """Apply `linear` to each unit vector of all `models`. Block [i][j] has the dims of model i, then of result j."""
    if any(x.is_complex() for x in models):
        raise RuntimeError("a Jacobian needs real tensors; apply view_as_real to the complex ones")
    counts = [x.numel() for x in models]
    units = _core.eye(sum(counts), dtype=models[0].dtype).split(counts, 1)
    basis = [unit.to(x.dtype).reshape(sum(counts), *x.shape) for unit, x in zip(units, models, strict=True)]
    results = [(y.split(counts), y.shape[1:]) for y in vmap(linear, **options)(basis)]
    return [[rows[i].reshape((*x.shape, *shape)) for rows, shape in results] for i, x in enumerate(models)]


def jacrev(func: Function, argnums: Argnums = 0, *, has_aux: bool = False, chunk_size: int | None = None) -> Function:
    """Return a function that gives the Jacobian of `func`, row by row. The result's dims come first."""

    @functools.wraps(func)
    @_eager
    def jacobian(*args: Any, **kwargs: Any) -> Any:
        at = _Evaluation("jacrev", *_of_chosen(func, argnums, args, kwargs, "jacrev"), has_aux)
        blocks = _on_each_unit_vector(
            lambda seeds: at.pull_back(seeds, at.nested),
            _floats(at.result, "jacrev: the results"),
            chunk_size=chunk_size,
        )
        found = _trees.with_leaves(at.result, [_by_argument(at, argnums, row) for row in blocks])
        return at.with_aux(has_aux, found) if has_aux else found

    return jacobian


def jacfwd(func: Function, argnums: Argnums = 0, has_aux: bool = False, *, randomness: str = "error") -> Function:
    """Like `jacrev`, but column by column, which is less work if there are fewer arguments than results.

    `func` runs once, so `randomness` cannot be "different".
    """
    if randomness not in ("error", "same"):
        raise NotImplementedError(f"jacfwd: randomness must be 'error' or 'same', not {randomness!r}")

    @functools.wraps(func)
    @_eager
    def jacobian(*args: Any, **kwargs: Any) -> Any:
        at = _Evaluation("jacfwd", *_of_chosen(func, argnums, args, kwargs, "jacfwd"), has_aux)
        push = push_forward(at.outputs, at.inputs)
        columns = _on_each_unit_vector(lambda vectors: or_zeros(push(vectors, at.nested), at.outputs), at.inputs)
        rows = [
            [
                blocks[j].permute([*range(x.ndim, x.ndim + y.ndim), *range(x.ndim)])
                for x, blocks in zip(at.inputs, columns, strict=True)
            ]
            for j, y in enumerate(at.outputs)
        ]
        found = _trees.with_leaves(at.result, [_by_argument(at, argnums, row) for row in rows])
        return at.with_aux(has_aux, found) if has_aux else found

    return jacobian


def hessian(func: Function, argnums: Argnums = 0) -> Function:
    """Return a function that gives the second derivatives of `func`."""
    return jacrev(jacrev(func, argnums), argnums)
