"""`ctensor-run --check`: find the names of PyTorch's in source files that ctensor lacks, without running the files."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from types import ModuleType

from ctensor._alias.stand_ins import Unusable


def _dotted(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Attribute):
        return [*_dotted(node.value), node.attr]
    return [node.id if isinstance(node, ast.Name) else ""]


def _names_in(tree: ast.AST) -> Iterator[tuple[int, str]]:
    """Yield the line and the full dotted name of each import, and of each attribute of something imported."""
    imported: dict[str, str] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for name in node.names:
                top = name.name.partition(".")[0]
                imported[name.asname or top] = name.name if name.asname else top
                yield node.lineno, name.name
        elif isinstance(node, ast.ImportFrom) and not node.level:
            for name in node.names:
                imported[name.asname or name.name] = f"{node.module}.{name.name}"
                yield node.lineno, f"{node.module}.{name.name}".removesuffix(".*")
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
            first, *rest = _dotted(node)
            if first in imported:
                yield node.lineno, ".".join([imported[first], *rest])


def _lack(name: str) -> str | None:
    """Return the first part of a dotted name that is absent or unusable, with which of the two it is."""
    path, value = "torch", sys.modules["torch"]
    for part in name.split(".")[1:]:
        path += f".{part}"
        if hasattr(value, part):
            value = getattr(value, part)
        elif isinstance(value, ModuleType):
            try:
                value = import_module(path)
            except ImportError:
                return f"{path} is absent"
        else:
            return f"{path} is absent"
        if isinstance(value, Unusable):
            return f"{path} is a placeholder, which raises if it is used"
    return None


def check(roots: list[Path]) -> int:
    """Print each lack once for a file, and return the exit status: 1 if there is any, or a file cannot be read."""
    files = [file for root in roots for file in (sorted(root.rglob("*.py")) if root.is_dir() else [root])]
    findings = 0
    for file in files:
        try:
            names = sorted(_names_in(ast.parse(file.read_bytes(), file)))
        except (OSError, SyntaxError, ValueError, RecursionError) as error:
            print(f"{file}: cannot be read: {error}")
            findings += 1
            continue
        first_lines: dict[str, int] = {}
        for line, name in names:
            if name.startswith("torch.") and (lack := _lack(name)):
                first_lines.setdefault(lack, line)
        for lack, line in first_lines.items():
            print(f"{file}:{line}: {lack}")
        findings += len(first_lines)
    print(f"files: {len(files)}, findings: {findings}. Methods of tensors, and arguments, are not checked.")
    return int(findings > 0)
