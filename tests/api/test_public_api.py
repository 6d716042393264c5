"""No public name or parameter is removed or changed. Adding one is allowed.

To hold new names too, run `python -m helpers.public > data/public_api.txt` in this folder.
"""

import ast
import functools
from pathlib import Path

import pytest
from helpers.public import signature

import ctensor as ct

PROMISED = (Path(__file__).parents[1] / "data" / "public_api.txt").read_text().splitlines()


def parse(text):
    """The positional parameters in order, and the keyword-only ones, as (name, default); and which stars there are."""
    args = ast.parse(f"def f{text}: ...").body[0].args
    names = [None] * len(args.posonlyargs) + [arg.arg for arg in args.args]
    defaults = [None] * (len(names) - len(args.defaults)) + [*map(ast.unparse, args.defaults)]
    keywords = zip(args.kwonlyargs, args.kw_defaults, strict=True)
    return (
        list(zip(names, defaults, strict=True)),
        {(arg.arg, default and ast.unparse(default)) for arg, default in keywords},
        {star for star in ("vararg", "kwarg") if getattr(args, star)},
    )


def keeps(old, new):
    """Whether every call that suited the signature `old` means the same to `new`."""
    if not old or not new:
        return not old
    (positional, keywords, stars), (new_positional, new_keywords, new_stars) = parse(old), parse(new)
    appended = new_positional[len(positional) :]
    return (
        len(new_positional) >= len(positional)
        and all(
            name == new_name and default in (None, new_default)
            for (name, default), (new_name, new_default) in zip(positional, new_positional, strict=False)
        )
        and not (appended and "vararg" in stars)
        and keywords <= {*appended, *new_keywords}
        and stars <= new_stars
        and all(default is not None for _, default in {*appended, *new_keywords} - keywords)
    )


def as_it_worked(path, old, new):
    """The release's signature, less what it showed but did not accept, and with a factory's `**options` spelled out."""
    if path.endswith("_"):  # an in-place form has never taken `out`, and its first parameter is the tensor itself
        old = old.replace(", *, out=None", "").replace(", out=None", "")
        old = old.replace("(self, other)", "(input, other)") if new.startswith("(input") else old
    options = "dtype=None, device=None, names=None, requires_grad=False, layout=None, pin_memory=None"
    return old.replace("**options", options if "*" in old.replace("**", "") else f"*, {options}")


def test_every_promised_name_is_there_with_its_signature():
    broken = []
    for line in PROMISED:
        path = line.partition("(")[0]
        current = signature(functools.reduce(getattr, path.split("."), ct))
        if not keeps(as_it_worked(path, line.removeprefix(path), current), current):
            broken.append(f"{line} is now {current}")
    assert broken == []


@pytest.mark.parametrize(
    ("new", "is_kept"),
    [
        ("(a, b=1, c=2, *, k=0, m=1)", True),
        ("(a, b=1, k=0)", True),
        ("(a=None, b=1, *, k=0)", True),
        ("(a, *, k=0)", False),
        ("(a, b=2, *, k=0)", False),
        ("(x, b=1, *, k=0)", False),
        ("(a, /, b=1, *, k=0)", False),
        ("(a, b=1)", False),
        ("(a, b=1, *, k=0, m)", False),
        ("", False),
    ],
)
def test_what_counts_as_a_change(new, is_kept):
    assert keeps("(a, b=1, *, k=0)", new) == is_kept
