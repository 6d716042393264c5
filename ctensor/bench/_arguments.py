"""The command line of ``ctensor-bench``."""

from __future__ import annotations

import argparse
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from ctensor.bench._errors import UsageError
from ctensor.bench._libraries import PEERS
from ctensor.bench._select import ALL_DIMS
from ctensor.bench._workload import DTYPES, MAX_DIMS, Shape

_EXAMPLES = """\
examples:
  ctensor-bench                                   everything, in about 20 seconds
  ctensor-bench sum 'arg*' copy                   kernels by name, pattern or family
  ctensor-bench sum --shape 100000x3 --dim 0      your own problem
  ctensor-bench undo --peers torch --threads 2    against PyTorch
  ctensor-bench --compare old.json                what has become slower since --json old.json
  ctensor-bench --verify                          a digest to compare between machines

exit status: 0 on success, 1 if scalar and vector mode gave different bits, 2 on a bad argument,
3 if --compare found a regression"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message)  # argparse would print the whole usage as well


def _shape(text: str) -> Shape:
    if not re.fullmatch(r"[1-9][0-9]*([x,][1-9][0-9]*)*", text.replace(" ", "")):
        raise argparse.ArgumentTypeError(f"expected positive sizes such as 1000x64, not {text!r}")
    shape = tuple(map(int, re.split("[x,]", text.replace(" ", ""))))
    if len(shape) > MAX_DIMS:
        raise argparse.ArgumentTypeError(f"a tensor has at most {MAX_DIMS} dims, not {len(shape)}")
    return shape


def _dims(text: str) -> tuple[int, ...]:
    try:
        return ALL_DIMS if text == "all" else tuple(map(int, text.split(",")))
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected axes such as 1 or 0,2, or 'all', not {text!r}") from None


def _threads(text: str) -> int:
    if not re.fullmatch("[1-9][0-9]*", text):
        raise argparse.ArgumentTypeError(f"expected a positive integer, not {text!r}")
    return int(text)


def _peers(text: str) -> list[str]:
    names = [] if text == "none" else list(dict.fromkeys(name.strip() for name in text.split(",")))
    for name in names:
        if name not in PEERS:
            raise argparse.ArgumentTypeError(f"unknown peer {name!r}; expected some of {','.join(PEERS)}, or 'none'")
    return names


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    """Parse a command line. A flag that is absent is None. Raises UsageError."""
    parser = _Parser(
        prog="ctensor-bench",
        description="Time ctensor's kernels in scalar mode, in vector mode and in other libraries,\n"
        "and check that both modes give the same bits.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,  # an abbreviation would break when a flag is added
    )
    add = parser.add_argument
    add("patterns", nargs="*", default=[], metavar="PATTERN", help="kernels or families to run (default: all)")
    add("--list", action="store_true", help="show the rows without running them")
    add("--shape", type=_shape, help="run on this shape, such as 1000x64")
    add("--dim", type=_dims, help="axes to reduce or broadcast along, such as 1, 0,2 or all")
    add("--dtype", choices=DTYPES, metavar="DTYPE", help=f"one of {', '.join(DTYPES)}")
    add("--threads", type=_threads, metavar="N", help="threads for ctensor, PyTorch and JAX (default: 1, like NumPy)")
    add("--peers", type=_peers, metavar="NAMES", help=f"some of {','.join(PEERS)}, or none (default: numpy)")
    add("--json", type=Path, metavar="FILE", help="also write the results to FILE")
    add("--compare", type=Path, metavar="OLD", help="flag the rows that are slower than in OLD, a file from --json")
    add("--plot", type=Path, metavar="FILE", help="time a range of sizes, and draw them in a .png, .svg or .pdf")
    add("--verify", action="store_true", help="time nothing, and print a digest of a fixed set of results")
    options = parser.parse_intermixed_args(argv)
    for flag in ("threads", "peers", "json", "compare", "plot"):
        if options.list and getattr(options, flag) is not None:
            raise UsageError(f"--list runs nothing, so it takes no --{flag}")
    for flag, path in (("json", options.json), ("compare", options.compare)):
        if options.plot and path and os.path.realpath(path) == os.path.realpath(options.plot):
            raise UsageError(f"--plot would overwrite the file of --{flag}")
    for flag, value in vars(options).items():
        if options.verify and flag not in ("verify", "threads") and value != parser.get_default(flag):
            raise UsageError(f"--verify is fixed, so it takes no {'PATTERN' if flag == 'patterns' else '--' + flag}")
    return options
