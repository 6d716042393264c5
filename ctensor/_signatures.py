"""The signature of an op as users see it: its function's, with the keywords that the door serves."""

from __future__ import annotations

from inspect import Parameter, Signature, signature
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ctensor._core import Op

_FACTORY_OPTIONS = {
    "device": ("Device | None", None),
    "names": ("Sequence[str | None] | None", None),
    "requires_grad": ("Flag", False),
    "layout": ("Layout | None", None),
    "pin_memory": ("Flag | None", None),
}


def signature_of(op: Op) -> Signature:
    """Serve `inspect.signature`."""
    source = op.out_of_place or op
    own = signature(source.implementation)
    added: dict[str, tuple[str, object]] = dict(_FACTORY_OPTIONS) if source.factory else {}
    if source.axis:
        added["axis"] = f"{str(own.parameters[source.axis].annotation).removesuffix(' | None')} | None", None
    if source.keepdims:
        added["keepdims"] = "Flag | None", None
    if op.out:
        added["out"] = "Out" if own.return_annotation == "Tensor" else "Any", None
    parameters = [p for p in own.parameters.values() if p.name != "out" or not source.direct]
    parameters += [
        Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
        for name, (annotation, default) in added.items()
    ]
    return own.replace(parameters=sorted(parameters, key=lambda p: p.kind))
