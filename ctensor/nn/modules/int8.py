"""Linear layers with int8 weights, for inference. See Note [Int8 products] in csrc/ops/matmul/int8.h."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeVar

from ctensor import _core
from ctensor._core import Primitive, Task, Tensor, float32, int8, op, zeros
from ctensor._families import Family, Names
from ctensor._typing import Device
from ctensor.nn import functional as F
from ctensor.nn.modules.activation import MultiheadAttention
from ctensor.nn.modules.linear import Linear
from ctensor.nn.modules.module import Module

__all__ = ["Int8Linear", "quantize_int8"]

_M = TypeVar("_M", bound=Module)
_BLOCK, _GROUP = 16, 4  # outputs and inputs that are stored together. Checkpoints hold this layout
_MAX_INPUTS = 1 << 17


def _packed(weight: Tensor) -> Tensor:
    weight = F.pad(weight, (0, -weight.shape[1] % _GROUP, 0, -weight.shape[0] % _BLOCK))
    blocks, groups = weight.shape[0] // _BLOCK, weight.shape[1] // _GROUP
    return weight.reshape(blocks, _BLOCK, groups, _GROUP).transpose(1, 2).contiguous()


def _dequantized(packed: Tensor, scale: Tensor, inputs: int) -> Tensor:
    weight = packed.transpose(1, 2).reshape(packed.shape[0] * _BLOCK, packed.shape[1] * _GROUP)
    return weight[: len(scale), :inputs].float() * scale.float()[:, None]


class _RowsOfFirst(Family):
    """Each row of the first operand gives a row of the result. The other operands are the layer's."""

    def names(self, operands: tuple[Any, ...], params: tuple[Any, ...], result: Tensor, op: str) -> Names:
        return (*operands[0].names[:-1], None)


def _forward(x: Tensor, packed: Tensor, scale: Tensor, bias: Tensor | None, inputs: int) -> Tensor:
    bias = None if bias is None else bias.float().contiguous()
    out = _core.launch_int8_linear(x.float().contiguous(), packed.contiguous(), scale.float().contiguous(), bias)
    return out if x.dtype is float32 else out.to(x.dtype)


def _vjp(task: Task, g: Tensor) -> Any:
    """Rounding has no slope, so this is the gradient of the layer that does not round its input."""
    if task.wants(2):
        raise RuntimeError("Int8Linear: the scale has no gradient")
    of_input = g.float() @ _dequantized(task.load(1), task.load(2), task.params[0]) if task.wants(0) else None
    return of_input, None, None, g


_INT8_LINEAR = Primitive("int8_linear", _RowsOfFirst(), _forward, _vjp, ((1, 2),))


@op(function=False)
def int8_linear(input: Tensor, packed_weight: Tensor, scale: Tensor, bias: Tensor | None, inputs: int) -> Tensor:
    """Return what an `Int8Linear` with these buffers and so many inputs gives."""
    if not input.dtype.is_floating_point or input.dtype is _core.float64:
        raise RuntimeError(f"Int8Linear: expected a float32, float16 or bfloat16 input, not {input.dtype}")
    if input.ndim == 0 or input.shape[-1] != inputs:
        raise RuntimeError(f"Int8Linear: expected an input whose last size is {inputs}, not shape {tuple(input.shape)}")
    return _INT8_LINEAR.run((input, packed_weight, scale, bias), (inputs,))


class Int8Linear(Module):
    """A `Linear` for inference, with int8 weights and a scale for each output. It rounds each input row to int8 too.

    A new one holds zeros, for `load_state_dict` to replace; `from_linear` makes one from a trained layer.
    """

    packed_weight: Tensor
    scale: Tensor
    bias: Tensor | None

    def __init__(self, in_features: int, out_features: int, bias: bool = True, device: Device | None = None) -> None:
        super().__init__()
        if not 0 <= in_features <= _MAX_INPUTS:
            raise ValueError(f"Int8Linear: in_features must be from 0 to {_MAX_INPUTS}, not {in_features}")
        self.in_features, self.out_features = in_features, out_features
        shape = -(-out_features // _BLOCK), -(-in_features // _GROUP), _BLOCK, _GROUP
        self.register_buffer("packed_weight", zeros(shape, dtype=int8, device=device))
        self.register_buffer("scale", zeros(out_features, dtype=float32, device=device))
        self.register_buffer("bias", zeros(out_features, dtype=float32, device=device) if bias else None)

    @classmethod
    def from_linear(cls, linear: Linear) -> Int8Linear:
        """Return a layer with the rounded weights of `linear`, which stays as it is."""
        if not isinstance(linear, Linear):
            raise TypeError(f"Int8Linear.from_linear: expected a Linear, not {type(linear).__name__}")
        if not linear.weight.dtype.is_floating_point or linear.weight.dtype is _core.float64:
            raise RuntimeError(f"Int8Linear: expected float32, float16 or bfloat16 weights, not {linear.weight.dtype}")
        weight = linear.weight.detach().rename(None).float()
        layer = cls(weight.shape[1], weight.shape[0], linear.bias is not None, weight.device)
        if weight.numel():
            layer.scale = weight.abs().amax(1) / 127
            # A row of zeros divides to NaN, which is cast to 0.
            layer.packed_weight = _packed((weight / layer.scale[:, None]).round().clamp(-127, 127).to(int8))
        if linear.bias is not None:
            layer.bias = linear.bias.detach().rename(None).float().clone()
        return layer.train(linear.training)

    def dequantized_weight(self) -> Tensor:
        """Return the weight that the integers and the scales stand for, in float32 and in the shape of `Linear`'s."""
        return _dequantized(self.packed_weight, self.scale, self.in_features)

    def forward(self, input: Tensor) -> Tensor:
        own = self._buffers
        return int8_linear(input, own["packed_weight"], own["scale"], own["bias"], self.in_features)  # type: ignore[arg-type]

    def extra_repr(self) -> str:
        return f"{self._settings('in_features', 'out_features')}, bias={self.bias is not None}"


def quantize_int8(model: _M, *, skip: Iterable[str] = ()) -> _M:
    """Replace each `Linear` in `model` by an `Int8Linear`, in place, and return the model.

    It leaves subclasses of `Linear`, `MultiheadAttention`, and the modules whose dotted names are in `skip`, with all
    that they hold.
    """
    if not isinstance(model, Module) or isinstance(model, Linear):
        raise TypeError(
            f"quantize_int8: expected a module that holds layers, not {type(model).__name__}; "
            "Int8Linear.from_linear converts a single one"
        )
    if isinstance(skip, str):
        raise TypeError("quantize_int8: skip must be a collection of names, not one str")
    modules = dict(model.named_modules(remove_duplicate=False))
    skip = set(skip)
    if unknown := skip - modules.keys():
        raise ValueError(f"quantize_int8: the model has no modules named {sorted(unknown)}")
    skip |= {name for name, module in modules.items() if isinstance(module, MultiheadAttention)}  # it reads the weights
    kept = {id(module) for name in skip for module in modules[name].modules()}
    chosen = {name: module for name, module in modules.items() if type(module) is Linear and id(module) not in kept}

    # Nothing is replaced until all are made. A layer that is used in several places stays shared.
    made: dict[int, Int8Linear] = {}
    for name, linear in chosen.items():
        if linear._forward_hooks or linear._forward_pre_hooks or linear._backward_hooks or linear._backward_pre_hooks:
            raise RuntimeError(f"quantize_int8: {name!r} has hooks, which would be lost; remove them, or skip it")
        if "forward" in vars(linear):
            raise RuntimeError(f"quantize_int8: {name!r} has a forward of its own, which would be lost; skip it")
        if id(linear) not in made:
            made[id(linear)] = Int8Linear.from_linear(linear)
    for name, linear in chosen.items():
        parent, _, own_name = name.rpartition(".")
        modules[parent]._modules[own_name] = made[id(linear)]
    return model
