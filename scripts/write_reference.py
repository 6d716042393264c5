"""Write docs/reference.md from the signatures and the docstrings: `python scripts/write_reference.py`."""

from __future__ import annotations

import inspect
import re
from enum import EnumMeta
from importlib import import_module
from pathlib import Path
from typing import Any

import ctensor as ct

MODULES = (
    "ctensor",
    "ctensor.amp",
    "ctensor.library",
    "ctensor.testing",
    "ctensor.autograd",
    "ctensor.autograd.functional",
    "ctensor.autograd.forward_ad",
    "ctensor.distributions",
    "ctensor.func",
    "ctensor.linalg",
    "ctensor.fft",
    "ctensor.signal.windows",
    "ctensor.nn",
    "ctensor.nn.functional",
    "ctensor.nn.init",
    "ctensor.nn.parallel",
    "ctensor.nn.utils",
    "ctensor.nn.utils.parametrizations",
    "ctensor.nn.utils.parametrize",
    "ctensor.optim",
    "ctensor.optim.lr_scheduler",
    "ctensor.optim.swa_utils",
    "ctensor.utils.checkpoint",
    "ctensor.special",
    "ctensor.utils.data",
    "ctensor.distributed",
)
INTRODUCTION = """# Reference

Each public function and class, with its arguments and the first paragraph of its docstring; `help()` shows the rest.
A dagger marks a function that is also a method of `Tensor`, and `_` one that has an in-place form.
`python scripts/write_reference.py` writes this page.
"""


def is_ours(value: Any) -> bool:
    home = getattr(value, "__module__", None) or ""
    return (callable(value) and home.startswith("ctensor")) or inspect.isdatadescriptor(value)


def arguments(value: Any) -> str:
    """Return the parameters without their types, or nothing for what has none to tell."""
    if not callable(value) or (inspect.isclass(value) and not inspect.isfunction(value.__init__)):
        return ""
    if isinstance(value, EnumMeta):  # whose signature is Python's own, and differs between its versions
        return ""
    parameters = [
        p.replace(annotation=p.empty) for p in inspect.signature(value).parameters.values() if p.name != "self"
    ]
    return re.sub(r"<[^<>]*>", "...", str(inspect.Signature(parameters)))


def table(title: str, owner: Any) -> str:
    """List the members of a module or of Tensor. Synonyms share a row."""
    rows: dict[int, tuple[list[str], Any]] = {}
    for name in sorted(getattr(owner, "__all__", None) or dir(owner), key=str.lower):
        value = getattr(owner, name)
        is_in_place_form = name.endswith("_") and owner in (ct, ct.Tensor) and hasattr(ct.Tensor, name[:-1])
        is_listed_above = owner is ct.Tensor and getattr(ct, name, None) is value
        if not name.startswith("_") and is_ours(value) and not is_in_place_form and not is_listed_above:
            rows.setdefault(id(value), ([], value))[0].append(name)
    lines = [f"## `{title}`", "", "| name | |", "| --- | --- |"]
    for names, value in rows.values():
        marks = " †" * (owner is ct and getattr(ct.Tensor, names[0], None) is value)
        marks += " `_`" * (owner in (ct, ct.Tensor) and hasattr(ct.Tensor, f"{names[0]}_"))
        summary = " ".join((inspect.getdoc(value) or "").split("\n\n")[0].split()).replace("|", "\\|")
        names.sort(key=lambda name: name != getattr(value, "__name__", name))
        spellings = ", ".join(f"`{name}`" for name in [names[0] + arguments(value), *names[1:]])
        lines.append(f"| {spellings}{marks} | {summary} |")
    return "\n".join(lines) + "\n"


def reference() -> str:
    tables = [table(name, import_module(name)) for name in MODULES]
    return "\n".join([INTRODUCTION, tables[0], table("Tensor", ct.Tensor), *tables[1:]])


if __name__ == "__main__":
    (Path(__file__).parents[1] / "docs" / "reference.md").write_text(reference(), encoding="utf-8")
