"""One direction of a recurrent layer: a fused primitive, and the composite that it stands for."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from typing import Any

from ctensor import _core
from ctensor._core import Primitive, Task, Tensor, cat, linear, op
from ctensor._families import OPAQUE
from ctensor.nn.functional._launch import dense, gradients_by_reference, launch


class Cell(IntEnum):
    """In the order of `ct_cell`."""

    RNN_TANH, RNN_RELU, GRU, LSTM = range(4)


GATES, _KEPT = (1, 1, 3, 4), (2, 2, 5, 7)  # `ct_cell_gates` and `ct_cell_kept`

_Optional = Tensor | None
_Sizes = tuple[int, ...]


def step(cell: Cell, from_input: Tensor, from_hidden: Tensor, h: Tensor, c: Any) -> tuple[Tensor, Any]:
    """Return the next h and c, from the two parts of the gates. Only an LSTM has a c."""
    if cell is Cell.GRU:
        (reset, update, new), (h_reset, h_update, h_new) = from_input.chunk(3, -1), from_hidden.chunk(3, -1)
        candidate = (new + (reset + h_reset).sigmoid() * h_new).tanh()
        return candidate + (update + h_update).sigmoid() * (h - candidate), None
    gates = from_input + from_hidden
    if cell is not Cell.LSTM:
        return gates.tanh() if cell is Cell.RNN_TANH else gates.relu(), None
    input, forget, candidate, output = gates.chunk(4, -1)
    c = forget.sigmoid() * c + input.sigmoid() * candidate.tanh()
    return output.sigmoid() * c.tanh(), c


def _stepwise(
    from_input: Tensor,
    h: Tensor,
    c: Any,
    weight: Tensor,
    bias: _Optional,
    cell: Cell,
    batch_sizes: _Sizes,
    reverse: bool,
    keeps: bool = False,
    projection: _Optional = None,
) -> tuple[Tensor, Tensor, _Optional]:
    direction, outputs = -1 if reverse else 1, []
    for gates in from_input.split(batch_sizes)[::direction]:
        live = len(gates)
        new_h, new_c = step(cell, gates, linear(h[:live], weight, bias), h[:live], None if c is None else c[:live])
        outputs.append(new_h if projection is None else linear(new_h, projection))
        c = new_c if c is None or live == len(h) else cat([new_c, c[live:]])
        h = outputs[-1] if live == len(h) else cat([outputs[-1], h[live:]])
    return cat(outputs[::direction]), h, c


def _launch(driver: str, arrays: tuple[Any, ...], cell: Cell, batch_sizes: _Sizes, reverse: bool) -> None:
    (batch, hidden), rows = arrays[1].shape, sum(batch_sizes)
    if rows:
        integers = (cell, hidden, reverse, batch, rows, len(batch_sizes), *batch_sizes)
        launch(driver, arrays, integers, work=rows * hidden * hidden)


def _forward(
    from_input: Tensor,
    h: Tensor,
    c: _Optional,
    weight: Tensor,
    bias: _Optional,
    cell: Cell,
    batch_sizes: _Sizes,
    reverse: bool,
    keeps: bool,
) -> tuple[Tensor, ...]:
    """Return the outputs, the last h and c, and what the gradient needs. What is not wanted is empty."""
    dtype, hidden, rows = _core.compute_dtype(h.dtype), h.size(1), sum(batch_sizes)
    gates, state = hidden * GATES[cell], (batch_sizes[0], hidden)
    h = dense(h, dtype, state).clone()
    c = h.new_empty(0) if c is None else dense(c, dtype, state).clone()
    out, kept = h.new_empty((rows, hidden)), h.new_empty((rows, hidden * _KEPT[cell] * keeps))
    read = dense(from_input, dtype, (rows, gates)), dense(weight, dtype, (gates, hidden))
    bias = None if bias is None else dense(bias, dtype, (gates,))
    _launch("recur", (out, h, c, kept if keeps else None, *read, bias), cell, batch_sizes, reverse)
    return out, h, c, kept


def _backward(
    g: _Optional,
    g_h: _Optional,
    g_c: _Optional,
    weight: Tensor,
    kept: Tensor,
    cell: Cell,
    batch_sizes: _Sizes,
    reverse: bool,
) -> tuple[Tensor, ...]:
    """Return the gradients of the input's part of the gates, of the first h and c, and of a GRU's hidden part."""
    dtype, hidden, rows = _core.compute_dtype(kept.dtype), weight.size(1), sum(batch_sizes)
    gates, state = hidden * GATES[cell], (batch_sizes[0], hidden)
    kept = dense(kept, dtype, (rows, hidden * _KEPT[cell]))
    g = kept.new_zeros((rows, hidden)) if g is None else dense(g, dtype, (rows, hidden))
    g_h, g_c = (kept.new_zeros(state) if own is None else dense(own, dtype, state).clone() for own in (g_h, g_c))
    for_input, for_hidden = kept.new_empty((rows, gates)), kept.new_empty((rows, gates * (cell is Cell.GRU)))
    arrays = (for_input, g_h, g_c, for_hidden if cell is Cell.GRU else None, g, dense(weight, dtype, (gates, hidden)))
    _launch("recur_backward", (*arrays, kept), cell, batch_sizes, reverse)
    return for_input, g_h, g_c, for_hidden


def _vjp(task: Task, upstream: Any) -> Any:
    cell, batch_sizes, reverse, keeps = task.params
    if _core.is_grad_enabled() or not keeps:
        return gradients_by_reference(task, _stepwise, 5, upstream if cell is Cell.LSTM else upstream[:2])
    weight, kept = task.load(3), task.load(-4)
    for_input, for_h, for_c, for_hidden = _BACKWARD.run((*upstream, weight, kept), (cell, batch_sizes, reverse))
    for_hidden = for_hidden if cell is Cell.GRU else for_input
    return (
        for_input if task.wants(0) else None,
        for_h if task.wants(1) else None,
        for_c if task.wants(2) else None,
        for_hidden.t() @ kept[:, : weight.size(1)] if task.wants(3) else None,
        for_hidden.sum(0) if task.wants(4) else None,
    )


_RECUR = Primitive("recur", OPAQUE, _forward, _vjp, ((0, 1, 2, 3, 4, -4),) * 5, outputs=3)
_BACKWARD = Primitive("recur_backward", OPAQUE, _backward, outputs=0)


def recur(
    cell: Cell, x: Tensor, h: Tensor, c: _Optional, weights: Sequence[Any], batch_sizes: _Sizes, reverse: bool
) -> tuple[Tensor, Tensor, _Optional]:
    """Run over the rows of a packed sequence, and return the outputs and the last h and c.

    `weights` are those of the input and of h, their biases, and the projection. The last three may be None.
    """
    input_weight, weight, input_bias, bias, projection = weights
    if bias is not None and cell is not Cell.GRU:  # whose reset gate comes between the two
        input_bias, bias = input_bias + bias, None
    operands = (linear(x, input_weight, input_bias), h, c, weight, bias)
    if projection is not None:
        return _stepwise(*operands, cell, batch_sizes, reverse, projection=projection)
    return _fused(operands, cell, batch_sizes, reverse)


@op(function=False)
def _fused(
    operands: tuple[Any, ...], cell: Cell, batch_sizes: _Sizes, reverse: bool
) -> tuple[Tensor, Tensor, _Optional]:
    keeps = _core.is_grad_enabled() and any(own is not None and own.requires_grad for own in operands)
    out, h, last_c, _ = _RECUR.run(operands, (cell, batch_sizes, reverse, keeps), cell.name)
    return out, h, last_c if cell is Cell.LSTM else None
