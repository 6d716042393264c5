"""Recurrent layers, and the cells that take one step of them."""

from __future__ import annotations

import warnings
from numbers import Real
from typing import Any

from ctensor._core import DType, Tensor, cat, empty, linear, parse_tensor, stack
from ctensor._typing import Device
from ctensor.nn import functional as F, init
from ctensor.nn.functional._precision import widened
from ctensor.nn.functional._recurrent import GATES, Cell, recur, step
from ctensor.nn.modules.module import Module, _Registered
from ctensor.nn.parameter import Parameter
from ctensor.nn.utils.rnn import PackedSequence, _checked_batch_sizes

__all__ = ["GRU", "LSTM", "RNN", "GRUCell", "LSTMCell", "RNNBase", "RNNCell", "RNNCellBase"]

_WEIGHTS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh", "weight_hr")


class _Recurrent(Module):
    input_size: int
    hidden_size: int

    def reset_parameters(self) -> None:
        """Draw every parameter uniformly from within `1 / sqrt(hidden_size)` of zero."""
        bound = self.hidden_size**-0.5 if self.hidden_size else 0
        for parameter in self.parameters():
            init.uniform_(parameter, -bound, bound)

    def _check_features(self, x: Tensor, weight: Tensor, dtype_error: type[Exception]) -> None:
        name = type(self).__name__
        if x.dtype != weight.dtype:
            raise dtype_error(f"{name}: the input is {x.dtype}, but the weights are {weight.dtype}")
        if x.size(-1) != self.input_size:
            raise RuntimeError(f"{name}: expected {self.input_size} features, not the shape {tuple(x.shape)}")

    def _states(self, hx: Any, x: Tensor, shapes: list[tuple[int, ...]]) -> list[Tensor]:
        """Return h, and an LSTM's c, widened."""
        name = type(self).__name__
        if hx is None:
            return [widened(x.new_zeros(shape), name) for shape in shapes]
        if len(shapes) == 2 and (not isinstance(hx, tuple | list) or len(hx) != 2):
            raise RuntimeError(f"{name}: the state must be a pair of h and c, not {type(hx).__name__}")
        states = [parse_tensor(state, name) for state in (hx if len(shapes) == 2 else [hx])]
        for state, shape in zip(states, shapes, strict=True):
            if state.shape != shape or state.dtype != x.dtype:
                raise RuntimeError(
                    f"{name}: expected a state of {x.dtype} of shape {shape}, not {state.dtype} of shape "
                    f"{tuple(state.shape)}"
                )
        return [widened(state, name) for state in states]

    def _weights(self, suffix: str = "") -> list[Any]:
        """Return them widened, and None for those that it lacks. Each call looks them up, as they may be replaced."""
        found = [getattr(self, name + suffix) if name in self._weight_names else None for name in _WEIGHTS]
        return [None if weight is None else widened(weight, type(self).__name__) for weight in found]

    @property
    def _weight_names(self) -> tuple[str, ...]:
        return _WEIGHTS[: 4 if self.bias else 2] + _WEIGHTS[4:] * bool(vars(self).get("proj_size"))

    def _repr_with(self, **defaults: object) -> str:
        changed = [name for name, default in defaults.items() if getattr(self, name, default) != default]
        return ", ".join(filter(None, [f"{self.input_size}, {self.hidden_size}", self._settings(*changed)]))


class RNNBase(_Recurrent):
    """Layers of one kind of cell. `mode` is "RNN_TANH", "RNN_RELU", "GRU" or "LSTM".

    It is called with (T, B, features), (T, features) or a `PackedSequence`, and perhaps the first state. It returns
    the last layer's outputs and the last state, which has a row for each layer and direction.
    """

    mode: str
    num_layers: int
    batch_first: bool
    dropout: float
    bidirectional: bool
    proj_size: int

    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Device | None = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        name = type(self).__name__
        if not all(isinstance(flag, bool) for flag in (bias, batch_first)):
            raise TypeError(f"{name}: bias and batch_first must be bools, not {bias!r} and {batch_first!r}")
        if not all(isinstance(size, int) for size in (input_size, hidden_size)):
            raise TypeError(f"{name}: input_size and hidden_size must be ints, not {input_size!r} and {hidden_size!r}")
        if min(input_size, hidden_size, num_layers) < 1:
            raise ValueError(
                f"{name}: the sizes {input_size} and {hidden_size}, and {num_layers} layers, must be positive"
            )
        if isinstance(dropout, bool) or not isinstance(dropout, Real) or not 0 <= dropout <= 1:
            raise ValueError(f"{name}: dropout must be a number from 0 to 1, not {dropout!r}")
        if mode not in Cell.__members__:
            raise ValueError(f"{name}: there is no mode {mode!r}")
        if not 0 <= proj_size < hidden_size or (proj_size and mode != "LSTM"):
            raise ValueError(f"{name}: only an LSTM has a proj_size, which is below hidden_size, not {proj_size}")
        if dropout and num_layers == 1:
            warnings.warn(f"{name}: dropout comes between layers, so a single layer has none", stacklevel=2)
        self.mode, self.input_size, self.hidden_size, self.num_layers = mode, input_size, hidden_size, num_layers
        self.bias, self.batch_first, self.dropout = bias, batch_first, float(dropout)
        self.bidirectional, self.proj_size = bidirectional, proj_size
        gates, width, directions = hidden_size * GATES[Cell[mode]], proj_size or hidden_size, 1 + bool(bidirectional)
        for i, suffix in enumerate(self._suffixes()):
            inputs = input_size if i < directions else width * directions
            shapes = (gates, inputs), (gates, width), (gates,), (gates,), (proj_size, hidden_size)
            for role, shape in zip(_WEIGHTS, shapes, strict=True):
                if role in self._weight_names:
                    self.register_parameter(role + suffix, Parameter(empty(shape, device=device, dtype=dtype)))
        self.reset_parameters()

    def _suffixes(self) -> list[str]:
        directions = ("", "_reverse") if self.bidirectional else ("",)
        return [f"_l{layer}{direction}" for layer in range(self.num_layers) for direction in directions]

    @property
    def all_weights(self) -> list[list[Parameter]]:
        """The parameters of each layer and direction."""
        return [[getattr(self, name + suffix) for name in self._weight_names] for suffix in self._suffixes()]

    def flatten_parameters(self) -> None:
        """Do nothing: only a GPU wants the weights in one block."""

    def _run(self, x: Tensor, states: list[Tensor], batch_sizes: tuple[int, ...]) -> tuple[Tensor, list[Tensor]]:
        """Take the rows of a packed sequence through all layers."""
        cell, outputs, last = Cell[self.mode], [], []
        for i, suffix in enumerate(self._suffixes()):
            h, c = states[0][i], states[1][i] if cell is Cell.LSTM else None
            out, *state = recur(cell, x, h, c, self._weights(suffix), batch_sizes, suffix.endswith("reverse"))
            outputs.append(out)
            last.append(state[: len(states)])
            if len(outputs) == 1 + bool(self.bidirectional):
                x, outputs = cat(outputs, 1) if self.bidirectional else out, []
                if self.dropout and len(last) < len(states[0]):
                    x = F.dropout(x, self.dropout, self.training)
        return x, [stack(own) for own in zip(*last, strict=True)]

    def forward(self, input: Tensor | PackedSequence, hx: Any = None) -> tuple[Any, Any]:
        name, order, inverse = type(self).__name__, None, None
        if isinstance(input, PackedSequence):
            x, _, order, inverse = input
            if x.ndim != 2:
                raise RuntimeError(f"{name}: packed data must have 2 dims, not the shape {tuple(x.shape)}")
            batch_sizes = _checked_batch_sizes(input, name)
            batch = batch_sizes[:1]
        else:
            if parse_tensor(input, name).ndim not in (2, 3):
                raise ValueError(f"{name}: expected an input of 2 or 3 dims, not the shape {tuple(input.shape)}")
            x = input.transpose(0, 1) if self.batch_first and input.ndim == 3 else input
            if not len(x):
                raise RuntimeError(f"{name}: expected at least one step, not the shape {tuple(input.shape)}")
            batch = tuple(x.shape[1:-1])
            batch_sizes = (batch or (1,)) * len(x)
        self._check_features(x, self.weight_ih_l0, ValueError)
        widths = [self.proj_size or self.hidden_size, self.hidden_size][: 1 + (self.mode == "LSTM")]
        states = self._states(hx, x, [(len(self._suffixes()), *batch, width) for width in widths])
        states = [state.unsqueeze(1) if not batch else state if order is None else state[:, order] for state in states]
        out, states = self._run(widened(x, name).flatten(0, -2), states, batch_sizes)
        states = [
            state.squeeze(1) if not batch else state if inverse is None else state[:, inverse] for state in states
        ]
        last = tuple(state.to(x.dtype) for state in states) if len(states) == 2 else states[0].to(x.dtype)
        out = out.to(x.dtype).unflatten(0, x.shape[:-1])
        if isinstance(input, PackedSequence):
            return input._replace(data=out), last
        return out if x is input else out.transpose(0, 1), last

    def extra_repr(self) -> str:
        return self._repr_with(proj_size=0, num_layers=1, bias=True, batch_first=False, dropout=0, bidirectional=False)


class RNN(RNNBase):
    """Computes `h = tanh(W x + b + U h + c)` at each step, or the same with `relu`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        *args: Any,
        **kwargs: Any,
    ) -> None:
        if nonlinearity not in ("tanh", "relu"):
            raise ValueError(f"RNN: nonlinearity must be 'tanh' or 'relu', not {nonlinearity!r}")
        super().__init__(f"RNN_{nonlinearity.upper()}", input_size, hidden_size, num_layers, *args, **kwargs)
        self.nonlinearity = nonlinearity


class GRU(RNNBase):
    """Layers of gated recurrent units. The weights hold the reset gate, the update gate and the candidate."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__("GRU", *args, **kwargs)


class LSTM(RNNBase):
    """Layers of long short-term memory, whose state is `(h, c)`. With `proj_size`, h is projected to that size."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__("LSTM", *args, **kwargs)


class RNNCellBase(_Recurrent):
    """The parameters of one step, with `num_chunks` gates. It is called with (B, features) or (features,)."""

    weight_ih, weight_hh = _Registered[Parameter](), _Registered[Parameter]()

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool,
        num_chunks: int,
        device: Device | None = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        self.input_size, self.hidden_size, self.bias = input_size, hidden_size, bias
        gates = num_chunks * hidden_size
        for role, shape in zip(_WEIGHTS, [(gates, input_size), (gates, hidden_size), (gates,), (gates,)], strict=False):
            wanted = role in self._weight_names
            self.register_parameter(role, Parameter(empty(shape, device=device, dtype=dtype)) if wanted else None)
        self.reset_parameters()

    def _step(self, cell: Cell, x: Tensor, hx: Any) -> Any:
        name, count = type(self).__name__, 1 + (cell is Cell.LSTM)
        given = () if hx is None else hx if isinstance(hx, tuple | list) else (hx,)
        for own in (x, *given):
            if parse_tensor(own, name).ndim not in (1, 2):
                raise ValueError(f"{name}: expected 1 or 2 dims, not the shape {tuple(own.shape)}")
        self._check_features(x, self.weight_ih, RuntimeError)
        states = self._states(hx, x, [(*x.shape[:-1], self.hidden_size)] * count)
        h, c = states[0], states[-1]
        input_weight, weight, input_bias, bias, _ = self._weights()
        h, c = step(cell, linear(widened(x, name), input_weight, input_bias), linear(h, weight, bias), h, c)
        return h.to(x.dtype) if c is None else (h.to(x.dtype), c.to(x.dtype))

    def extra_repr(self) -> str:
        return self._repr_with(bias=True, nonlinearity="tanh")


class RNNCell(RNNCellBase):
    """One step of `RNN`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: Device | None = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 1, device, dtype)
        self.nonlinearity = nonlinearity

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Any:
        if self.nonlinearity not in ("tanh", "relu"):
            raise RuntimeError(f"RNNCell: nonlinearity must be 'tanh' or 'relu', not {self.nonlinearity!r}")
        return self._step(Cell[f"RNN_{self.nonlinearity.upper()}"], input, hx)


class GRUCell(RNNCellBase):
    """One step of `GRU`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Device | None = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 3, device, dtype)

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Any:
        return self._step(Cell.GRU, input, hx)


class LSTMCell(RNNCellBase):
    """One step of `LSTM`. It takes and returns the state `(h, c)`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Device | None = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 4, device, dtype)

    def forward(self, input: Tensor, hx: tuple[Tensor, Tensor] | None = None) -> Any:
        return self._step(Cell.LSTM, input, hx)
