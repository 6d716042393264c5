"""The base of the hooks that compute a weight anew before each `forward`."""

from __future__ import annotations

from typing import Any

from ctensor._core import Tensor
from ctensor.nn.modules.module import Module
from ctensor.nn.parameter import Parameter


class WeightHook:
    """It sets the plain attribute `name`, from members whose names are that and one of `suffixes`."""

    name: str
    suffixes: tuple[str, ...]

    def compute_weight(self, module: Module) -> Tensor:
        """Return the weight, and change nothing."""
        raise NotImplementedError

    def __call__(self, module: Module, inputs: Any) -> None:
        setattr(module, self.name, self.compute_weight(module))

    def members(self, module: Module) -> list[Any]:
        return [getattr(module, self.name + suffix) for suffix in self.suffixes]

    def weight_of(self, module: Module, op: str) -> Parameter:
        if (weight := module._parameters.get(self.name)) is None:
            if self.keys_on(module, self.name):
                raise RuntimeError(f"{op}: it has been applied to {self.name!r} already")
            raise AttributeError(f"{op}: {type(module).__name__} has no parameter {self.name!r}")
        return weight

    def attach(self, module: Module, members: list[Tensor]) -> None:
        for suffix, member in zip(self.suffixes, members, strict=True):
            if isinstance(member, Parameter):
                module.register_parameter(self.name + suffix, member)
            else:
                module.register_buffer(self.name + suffix, member)
        delattr(module, self.name)
        module.register_forward_pre_hook(self)

    @classmethod
    def keys_on(cls, module: Module, name: str) -> list[int]:
        hooks = {key: getattr(hook, "function", hook) for key, hook in module._forward_pre_hooks.items()}
        return [key for key, hook in hooks.items() if isinstance(hook, cls) and hook.name == name]

    @classmethod
    def remove_from(cls, module: Module, name: str, op: str) -> None:
        if not (keys := cls.keys_on(module, name)):
            raise ValueError(f"{op}: {type(module).__name__} has none on {name!r}")
        hook: Any = module._forward_pre_hooks.pop(keys[0]).function
        weight = Parameter(hook.compute_weight(module), hook.members(module)[0].requires_grad)
        for suffix in cls.suffixes:
            delattr(module, name + suffix)
        setattr(module, name, weight)
