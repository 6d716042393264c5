"""`ctensor-run`: run a PyTorch program, unchanged, with ctensor as its `torch`."""

from __future__ import annotations

import builtins
import os
import pkgutil
import runpy
import sys
from types import CodeType, ModuleType
from typing import Any, NoReturn

from ctensor._alias import install

_USAGE = """\
usage: ctensor-run SCRIPT [ARGS...]     run a script, in which `import torch` gives ctensor
       ctensor-run -m MODULE [ARGS...]  the same for a module
       ctensor-run -c CODE [ARGS...]    the same for a line of code
       ctensor-run --check PATH...      list the torch names in scripts or folders that ctensor lacks"""


def _refuse(problem: str) -> NoReturn:
    print(f"ctensor-run: {problem}\n{_USAGE}", file=sys.stderr)
    sys.exit(2)


def _existing(path: str) -> str:
    return path if os.path.exists(path) else _refuse(f"there is no file or folder {path!r}")


def _start_in(folder: str) -> dict[str, Any]:
    """Install the alias, make `folder` the first place for imports, and return the globals of a new `__main__`.

    That module stays when its code has run, for the sake of threads and `atexit`. `runpy.run_path` would remove it.
    """
    if not getattr(sys.flags, "safe_path", False) and not sys.flags.isolated:
        sys.path[0] = folder
    install()
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__builtins__=builtins)
    return vars(main)


def _run_module(name: str, sets_argv: bool) -> None:
    runpy._run_module_as_main(name, sets_argv)  # type: ignore[attr-defined]  # which is what `python` itself calls


def _code_in(path: str) -> CodeType:
    with open(path, "rb") as file:
        compiled: CodeType | None = pkgutil.read_code(file) if path.endswith(".pyc") else None
        return compiled or compile(file.read(), path, "exec", dont_inherit=True)


def _run_path(path: str) -> None:
    if pkgutil.get_importer(path) is None:
        namespace = _start_in(os.path.dirname(os.path.realpath(path)))
        namespace.update(__file__=path, __cached__=None)
        exec(_code_in(path), namespace)
    else:  # a folder or a zip archive
        _start_in(path)
        if sys.path[0] != path:
            sys.path.insert(0, path)
        _run_module("__main__", sets_argv=False)


def main() -> None:
    """Run the command line."""
    match sys.argv[1:]:
        case ["-h" | "--help"]:
            print(_USAGE)
        case ["--check", *paths] if paths:
            from pathlib import Path

            from ctensor._alias.survey import check

            install()
            sys.exit(check([Path(_existing(path)) for path in paths]))
        case ["-m", module, *arguments]:
            sys.argv[:] = ["-m", *arguments]
            _start_in(os.getcwd())
            _run_module(module, sets_argv=True)
        case ["-c", code, *arguments]:
            sys.argv[:] = ["-c", *arguments]
            exec(compile(code, "<string>", "exec", dont_inherit=True), _start_in(""))
        case [script, *arguments] if not script.startswith("-"):
            sys.argv[:] = [_existing(script), *arguments]
            _run_path(os.path.abspath(script))
        case _:
            _refuse("expected a script, -m, -c or --check. Python's own options go in `python OPTIONS -m ctensor.run`")


if __name__ == "__main__":
    main()
