"""`vmap`, and the mode that it runs a function under.

Note [Batching]. The function sees stand-ins of one sample's shape, each of which points to a real batch. So parsers,
composites and gradient rules run unchanged, and each primitive is then run on the batches by its family's rule. A
stand-in has the strides of its batch's samples, so a view of the one is a view of the other. Both record nodes: the
stand-ins for a `grad` inside, and the batches for one outside.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, NoReturn

from ctensor import _core, _families
from ctensor._arguments import holds_everywhere
from ctensor._core import Primitive, Tensor
from ctensor.autograd import Function
from ctensor.func import _trees
from ctensor.func._rules import Batched, filled_like, rule_of, with_rank

_DRAW = _core.built_in_primitive("draw")


class Batching(_core.Mode):
    """One level of `vmap`. Its batches may be stand-ins of the `outer` one."""

    def __init__(self, size: int, randomness: str) -> None:
        self.size, self.randomness, self.outer = size, randomness, _core.current_mode()

    def batch_of(self, x: object) -> Tensor | None:
        """Return the batch that `x` stands for at this level, or None."""
        noted = _core.stands_for(x) if isinstance(x, Tensor) else None
        return noted[1] if type(noted) is tuple and noted[0] is self else None

    def sample_of(self, batch: Tensor) -> Tensor:
        """Return a stand-in for an argument."""
        sample = _core.stand_in((), batch.dtype, batch)
        if batch.requires_grad:  # a transform inside can then tell that its result may be differentiated
            sample = _core.as_output(sample, _core.record_call("Vmap", (), lambda task, g: ()), 0)
        _core.set_stands_for(sample, (self, batch))
        return sample

    def outside(self, function: Callable[..., Any], *args: Any) -> Any:
        """Call `function` on batches. What it calls is no call of the user's."""
        _core.swap_mode(self.outer)
        try:
            return _core.within_op(function, args)
        finally:
            _core.swap_mode(self)

    def observe(self, primitive: Primitive, result: Any, operands: tuple[Any, ...], params: Any, op: str) -> Any:
        results = result if isinstance(result, tuple) else (result,)
        batches = [self.batch_of(x) for x in operands]
        if primitive is _DRAW and self.randomness != "same":
            return self.outside(self._draw, result, params, op)
        if any(batch is not None for batch in batches):
            return self.outside(self._run_on_batches, primitive, results, operands, batches, params)
        if primitive.name == "constant" or (self.outer is None and _core.has_memory(results[0])):
            return None  # it is real already
        return self.outside(self._run_once, primitive, result, operands, params, op)

    def _run_once(self, primitive: Primitive, model: Any, operands: tuple[Any, ...], params: Any, op: str) -> Any:
        is_like = primitive.name == "fill" and operands
        result = filled_like(operands[0], *params) if is_like else primitive.run(operands, params, op)
        return _core.laid_out_like(result, model) if primitive.name in ("fill", "copy") else result

    def _run_on_batches(
        self,
        primitive: Primitive,
        results: tuple[Tensor, ...],
        operands: tuple[Any, ...],
        batches: list[Tensor | None],
        params: tuple[Any, ...],
    ) -> None:
        given = [_plain(x) if batch is None else batch for x, batch in zip(operands, batches, strict=True)]
        has_batch, shape = [batch is not None for batch in batches], tuple(results[0].shape)
        computed = rule_of(primitive)(Batched(primitive, given, has_batch, params, self.size, shape))
        is_view = has_batch[0] and _core.geometry_of(results[0])[0] == _core.geometry_of(operands[0])[0]
        for sample, batch in zip(results, computed, strict=True):
            if primitive.family is _families.LOCATE:  # which drops the repeats that it happens to find
                batch = batch.expand(self.size, *shape)
            elif not is_view:
                batch = _core.laid_out_like(batch, sample)
            _core.set_stands_for(sample, (self, batch))

    def _draw(self, sample: Tensor, params: tuple[Any, ...], op: str) -> None:
        if self.randomness == "error":
            raise RuntimeError(f"vmap: {op} draws random numbers; pass randomness='same' or 'different'")
        if params[2] == "permutation":
            batch = _core.stack([_DRAW.run((), params) for _ in range(self.size)])
        else:
            batch = _DRAW.run((), ((self.size, *params[0]), *params[1:]))
        _core.set_stands_for(sample, (self, batch))

    def write(self, x: Tensor, source: Any, newer_than: int, op: str) -> bool:
        target, value = self.batch_of(x), self.batch_of(source)
        if target is None and value is not None:
            raise RuntimeError(
                f"vmap: {op} writes a value that differs between samples to a tensor that they share; use the "
                "out-of-place form, or make that tensor with `new_zeros` or `zeros_like` of a batched one"
            )
        if target is None:
            self.outside(_core.write_to, x, source, newer_than, op)
        else:
            self.outside(self._write_batch, target, source, value, newer_than, op)
        return target is None

    def _write_batch(self, target: Tensor, source: Any, value: Tensor | None, newer_than: int, op: str) -> None:
        _core.write_to(target, _plain(source) if value is None else with_rank(value, target.ndim - 1), newer_than, op)

    def before_read(self, x: Tensor, op: str) -> None:
        if _core.stands_for(x) is not None:
            self._refuse(f"`{op}` needs the value of a tensor, which differs between samples")

    def holds_everywhere(self, condition: Tensor) -> bool:
        batch = self.batch_of(condition)
        return self.outside(holds_everywhere, condition if batch is None else batch)  # type: ignore[no-any-return]

    def _refuse(self, reason: str) -> NoReturn:
        raise RuntimeError(f"vmap: {reason}; `item`, branches and shapes that depend on the data cannot be batched")

    def apply_function(self, function: type[Function], args: tuple[Any, ...]) -> Any:
        """A custom Function's forward gives its batches no history, so they get one whose rule maps its backward."""
        batches = [self.batch_of(x) for x in args]
        given = [x if batch is None else batch for x, batch in zip(args, batches, strict=True)]
        versions = [(x, x._version) for x in given if _core.is_tracked(x)]
        state = None if self.randomness == "error" else _core.default_generator.get_state()
        result = function._apply(args)
        samples = [y for y in _trees.leaves(result) if self.batch_of(y) is not None and y.requires_grad]
        if samples and versions:
            if any(x._version != version for x, version in versions):
                raise RuntimeError(
                    f"vmap: {function.__name__} writes to its input, so it cannot be differentiated from outside "
                    "`vmap`; let it return a new tensor"
                )
            chosen = [any(y is sample for sample in samples) for y in _trees.leaves(result)]
            in_dims = tuple([None if batch is None else 0 for batch in batches])
            details = function, chosen, in_dims, self.randomness, state
            outputs = self.outside(_BatchedFunction.apply, details, [self.batch_of(y) for y in samples], *given)
            for sample, batch in zip(samples, outputs, strict=True):
                _core.set_stands_for(sample, (self, batch))
        return result


@contextmanager
def drawing_from(state: Tensor) -> Iterator[None]:
    """Repeat the draws that followed `state`, and then go on where the default generator was."""
    present = _core.default_generator.get_state()
    _core.default_generator.set_state(state)
    try:
        yield
    finally:
        _core.default_generator.set_state(present)


def _plain(x: Any) -> Any:
    """A batch has no names, so an operand's would be misaligned."""
    return x.rename(None) if isinstance(x, Tensor) and x.has_names() else x


class _BatchedFunction(Function):
    """The results of a Function on a batch, which are known already. Its backward calls that Function again."""

    @staticmethod
    def forward(ctx: Any, details: tuple[Any, ...], results: list[Tensor], *args: Any) -> Any:
        ctx.details, ctx.args = details, [None if isinstance(x, Tensor) else x for x in args]
        ctx.save_for_backward(*[x if isinstance(x, Tensor) else None for x in args])
        return tuple(results)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        from ctensor.func._derivatives import vjp

        function, chosen, in_dims, randomness, state = ctx.details
        args = [other if x is None else x for x, other in zip(ctx.saved_tensors, ctx.args, strict=True)]
        wanted = [i for i, is_needed in enumerate(ctx.needs_input_grad[2:]) if is_needed]

        def pull_back(args: Sequence[Any], gradients: Sequence[Tensor]) -> Any:
            def apply(*primals: Tensor) -> tuple[Tensor, ...]:
                replaced = dict(zip(wanted, primals, strict=True))
                results = _trees.leaves(function.apply(*[replaced.get(i, x) for i, x in enumerate(args)]))
                return tuple([y for y, is_chosen in zip(results, chosen, strict=True) if is_chosen])

            return vjp(apply, *[args[i] for i in wanted])[1](tuple(gradients))

        with nullcontext() if state is None else drawing_from(state):
            pulled = vmap(pull_back, (in_dims, 0), randomness=randomness)(args, gradients)
        found = dict(zip(wanted, pulled, strict=True))
        for_args = [found.get(i) for i in range(len(args))]
        return None, None, *[g if g is None or dim == 0 else g.sum(0) for g, dim in zip(for_args, in_dims, strict=True)]


def _as_batch(x: object, dim: object) -> Tensor:
    if not isinstance(x, Tensor) or not isinstance(dim, int):
        raise ValueError(
            f"vmap: cannot map dim {dim!r} of a {type(x).__name__}; give None in in_dims for what is no tensor"
        )
    if not -x.ndim <= dim < x.ndim:
        raise ValueError(f"vmap: in_dims has {dim} for a tensor of shape {tuple(x.shape)}")
    plain: Tensor = _plain(x)
    return plain.movedim(dim, 0) if dim else plain


def _with_batch_at(mode: Batching, y: Any, dim: int | None) -> Any:
    batch = mode.batch_of(y)
    if dim is None:
        if batch is not None:
            raise ValueError("vmap: out_dims has None for a result that differs between samples")
        return y
    if not isinstance(y, Tensor):
        raise ValueError(f"vmap: the function must return tensors, not {type(y).__name__}; or give None in out_dims")
    batch = y.expand(mode.size, *y.shape) if batch is None else batch
    return batch.movedim(0, dim) if dim else batch


def _map_once(
    func: Callable[..., Any], args: Any, batches: dict[int, Tensor], kwargs: Any, out_dims: Any, randomness: str
) -> Any:
    mode = Batching(len(next(iter(batches.values()))), randomness)
    _core.swap_mode(None)  # a stand-in belongs to its own level alone
    try:
        samples = [mode.sample_of(batches[i]) if i in batches else x for i, x in enumerate(_trees.leaves(args))]
        _core.swap_mode(mode)
        result = func(*_trees.with_leaves(args, samples), **kwargs)
    finally:
        _core.swap_mode(mode.outer)
    if isinstance(result, Tensor) and isinstance(out_dims, tuple) and len(out_dims) == 1:
        (out_dims,) = out_dims
    dims = _trees.per_leaf(out_dims, result, "vmap: out_dims and the results", may_cover=True)
    outputs = [_with_batch_at(mode, y, dim) for y, dim in zip(_trees.leaves(result), dims, strict=True)]
    return _trees.with_leaves(result, outputs), dims


def vmap(
    func: Callable[..., Any],
    in_dims: Any = 0,
    out_dims: Any = 0,
    randomness: str = "error",
    *,
    chunk_size: int | None = None,
) -> Callable[..., Any]:
    """Return a function that applies `func` to each sample along `in_dims`, all at once, and stacks along `out_dims`.

    The dims are ints, or None for what is not mapped, nested like the arguments and the results. `randomness` is
    "error", "same" or "different". `chunk_size` bounds how many samples run together.
    """
    if randomness not in ("error", "same", "different"):
        raise RuntimeError(f"vmap: randomness must be 'error', 'same' or 'different', not {randomness!r}")
    if chunk_size is not None and _core.parse_int(chunk_size, "vmap") < 1:
        raise ValueError(f"vmap: chunk_size must be at least 1, not {chunk_size}")

    def run(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        dims = _trees.per_leaf(in_dims, args, "vmap: in_dims and the arguments", may_cover=True)
        pairs = enumerate(zip(_trees.leaves(args), dims, strict=True))
        batches = {i: _as_batch(x, dim) for i, (x, dim) in pairs if dim is not None}
        if len(sizes := {len(batch) for batch in batches.values()}) != 1:
            raise ValueError(
                f"vmap: expected one or more mapped dims, all of one size, not of the sizes {sorted(sizes)}"
            )
        if chunk_size is None or chunk_size >= max(sizes):
            return _map_once(func, args, batches, kwargs, out_dims, randomness)[0]
        state, chunks = _core.default_generator.get_state(), []
        for start in range(0, max(sizes), chunk_size):
            if randomness == "same":
                _core.default_generator.set_state(state)
            chunk = {i: batch[start : start + chunk_size] for i, batch in batches.items()}
            result, result_dims = _map_once(func, args, chunk, kwargs, out_dims, randomness)
            chunks.append(_trees.leaves(result))
        parts = zip(zip(*chunks, strict=True), result_dims, strict=True)
        return _trees.with_leaves(result, [ys[0] if dim is None else _core.cat(ys, dim) for ys, dim in parts])

    @functools.wraps(func)
    def mapped(*args: Any, **kwargs: Any) -> Any:
        return _core.eagerly(run, (args, kwargs))

    return mapped
