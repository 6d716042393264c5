"""Write ctensor/_core.pyi from the registry of ops, and from core.pyi.in: `python scripts/write_stub.py`."""

from __future__ import annotations

import inspect
import re
from pathlib import Path
from typing import Any

from ctensor import _core
from ctensor._ops import cold

TEMPLATE = Path(__file__).with_name("core.pyi.in")

# The ops whose result depends on their arguments: for each form, the parameters that it narrows and its result. A
# parameter that is narrowed to anything but None loses its default.
BY_DIM = [({"dim": "None"}, "Tensor"), ({"dim": "Dim"}, "ValuesAndIndices")]
EXTREME = [BY_DIM[0], ({"dim": "Tensor"}, "Tensor"), BY_DIM[1]]
AT_LEAST = "(tensor: Tensor, /) -> Tensor", "(*tensors: Tensor | TensorList) -> tuple[Tensor, ...]"
OVERLOADS: dict[str, Any] = {
    "max": EXTREME,
    "min": EXTREME,
    "median": BY_DIM,
    "nanmedian": BY_DIM,
    "size": [({"dim": "None"}, "Size"), ({"dim": "Dim"}, "int")],
    "stride": [({"dim": "None"}, "tuple[int, ...]"), ({"dim": "Dim"}, "int")],
    "nonzero": [({"as_tuple": "Literal[True]"}, "tuple[Tensor, ...]"), ({}, "Tensor")],
    "ct.where": [({"input": "Operand", "other": "Operand"}, "Tensor"), ({}, "tuple[Tensor, ...]")],
    "type": [({"dtype": "None"}, "str"), ({"dtype": "DType | type | str"}, "Tensor")],
    "numpy": [({}, "npt.NDArray[Any]")],
    **{f"atleast_{n}d": AT_LEAST for n in (1, 2, 3)},
}


class Verbatim(str):
    """Text that a signature shows without quotes."""

    def __repr__(self) -> str:
        return str(self)


def rendered(signature: inspect.Signature, narrowed: dict[str, str], result: str, is_method: bool) -> str:
    parameters = []
    for parameter in signature.parameters.values():
        is_required = parameter.default is parameter.empty or narrowed.get(parameter.name, "None") != "None"
        parameters.append(
            parameter.replace(
                annotation=Verbatim(narrowed.get(parameter.name, parameter.annotation)),
                default=parameter.empty if is_required else Verbatim("..."),
            )
        )
    if is_method:
        parameters[0] = parameters[0].replace(name="self", annotation=inspect.Parameter.empty)
    return f"{inspect.Signature(parameters)} -> {result}"


def declaration(name: str, function: Any, is_method: bool) -> list[str]:
    signature, is_op = inspect.signature(function), isinstance(function, _core.Op)
    result = "Self" if is_method and name[-1] == "_" != name[-2] else signature.return_annotation
    forms = OVERLOADS.get(name) or OVERLOADS.get(f"{'Tensor' if is_method else 'ct'}.{name}") if is_op else None
    texts = [
        form if isinstance(form, str) else rendered(signature, *form, is_method) for form in forms or [({}, result)]
    ]
    lines = []
    for text in texts:
        lines += ["@overload"] * (len(texts) > 1) + [f"def {name}{text}: ..."]
    return lines


def stub() -> str:
    cold.import_all()
    functions, methods = [f"__all__ = {sorted(_core.__all__)!r}".replace("'", '"')], []
    for name in sorted(_core.__all__):
        value = getattr(_core, name)
        if isinstance(value, _core.DType):
            functions.append(f"{name}: DType")
        elif callable(value) and not inspect.isclass(value):
            functions += (
                declaration(name, value, False) if name == value.__name__ else [f"{name} = _self.{value.__name__}"]
            )
    for name, value in sorted(vars(_core.Tensor).items()):
        if isinstance(value, _core.Op):
            is_shared = value.function and not value.out_of_place
            methods += [f"{name} = _self.{value.name}"] if is_shared else declaration(name, value, True)
    text = TEMPLATE.read_text().replace("{functions}", "\n".join(functions))
    text = text.replace("{methods}", "\n".join(f"    {line}" for line in methods))
    # The dtypes and the casts have the names of these builtins.
    text = re.sub(
        r"(?<=[ \[])(?<!def )(bool|int|float|complex|type)\b(?=[],\[)]| [|=]|: \.\.\.|$)",
        r"builtins.\1",
        text,
        flags=re.M,
    )
    return "# mypy: disable-error-code=overload-overlap\n" + text


if __name__ == "__main__":
    Path(_core.__file__).with_name("_core.pyi").write_text(stub(), encoding="utf-8")
