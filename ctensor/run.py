"""`ctensor-run`: run a PyTorch program, unchanged, with ctensor as its `torch`."""

from __future__ import annotations

import os
import runpy
import sys
from typing import NoReturn

from ctensor._alias import install

_USAGE = """\
usage: ctensor-run SCRIPT [ARGS...]     run a script, in which `import torch` gives ctensor
       ctensor-run -m MODULE [ARGS...]  the same for a module
       ctensor-run --check PATH         list the torch names in a script or folder that ctensor lacks"""


def _refuse(problem: str) -> NoReturn:
    print(f"ctensor-run: {problem}\n{_USAGE}", file=sys.stderr)
    sys.exit(2)


def _existing(path: str) -> str:
    return path if os.path.exists(path) else _refuse(f"there is no file or folder {path!r}")


def _start_in(folder: str) -> None:
    """Install the alias, and make `folder` the first place for imports, as `python` would."""
    if not getattr(sys.flags, "safe_path", False) and not sys.flags.isolated:
        sys.path[0] = folder
    install()


def main() -> None:
    """Run the command line."""
    match sys.argv[1:]:
        case ["-h" | "--help"]:
            print(_USAGE)
        case ["--check", path]:
            from pathlib import Path

            from ctensor._alias.survey import check

            install()
            sys.exit(check(Path(_existing(path))))
        case ["-m", module, *arguments]:
            sys.argv[1:] = arguments
            _start_in(os.getcwd())
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        case [script, *arguments] if not script.startswith("-"):
            sys.argv[:] = [_existing(script), *arguments]
            _start_in(os.path.dirname(os.path.realpath(script)))
            runpy.run_path(os.path.abspath(script), run_name="__main__")
        case _:
            _refuse("expected a script, -m MODULE or --check PATH")


if __name__ == "__main__":
    main()
