"""A reader of pickles that can only make data.

`pickle.Unpickler` is unsafe even with a list of allowed names: a stream can still set attributes of those objects, call
their methods, or ask for gigabytes of memo. Here a name stands for one of the caller's own functions, nothing is
imported, and only plain containers are ever filled.
"""

from __future__ import annotations

import pickletools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ctensor.serialization._files import BadFile

_MAX_KEY_PARTS = 1000
_LITERALS = {
    *("INT", "BININT", "BININT1", "BININT2", "LONG", "LONG1", "LONG4", "FLOAT", "BINFLOAT", "NONE"),
    *("UNICODE", "BINUNICODE", "SHORT_BINUNICODE", "BINUNICODE8", "BINSTRING", "SHORT_BINSTRING"),
    *("BINBYTES", "SHORT_BINBYTES", "BINBYTES8", "BYTEARRAY8"),
}
_NEW: dict[str, Callable[[], Any]] = {
    "NEWTRUE": lambda: True,
    "NEWFALSE": bool,
    "EMPTY_TUPLE": tuple,
    "EMPTY_LIST": list,
    "EMPTY_DICT": dict,
    "EMPTY_SET": set,
}
# How many items an instruction takes from the stack. None means all since the last mark.
_TUPLES = {"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3, "TUPLE": None}
_FILLS = {"APPEND": 1, "APPENDS": None, "SETITEM": 2, "SETITEMS": None, "ADDITEMS": None}


@dataclass(frozen=True)
class Maker:
    """What an allowed class or function stands for. It is the only thing that a pickle can call."""

    name: str
    make: Callable[..., Any]


def hashable(key: Any) -> Any:
    """Hashing a deep tuple would overflow the C stack, and one that repeats its parts could take for ever."""
    parts = [key]
    for part in parts:
        if isinstance(part, tuple | frozenset):
            parts += part
        if len(parts) > _MAX_KEY_PARTS:
            raise ValueError(f"a key has more than {_MAX_KEY_PARTS} parts")
    return key


def _fill(container: Any, instruction: str, items: list[Any]) -> None:
    if instruction.startswith("APPEND") and isinstance(container, list):
        container += items
    elif instruction.startswith("SETITEM") and isinstance(container, dict):
        for key, value in zip(items[::2], items[1::2], strict=True):
            container[hashable(key)] = value
    elif instruction == "ADDITEMS" and isinstance(container, set):
        container.update(map(hashable, items))
    else:
        raise ValueError(f"{instruction} on a {type(container).__name__}")


def unpickle(
    data: bytes, find: Callable[[str], Any], fetch: Callable[[Any], Any], build: Callable[[Any, Any], None]
) -> Any:
    """Return the object. `find` resolves a dotted name, `fetch` a persistent id, and `build` gives an object its state.

    A damaged pickle is a ValueError, a TypeError or a LookupError.
    """
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[Any, Any] = {}

    def take(count: int | None) -> list[Any]:
        start = marks.pop() if count is None else len(stack) - count
        if not 0 <= start <= len(stack):
            raise ValueError("the stack is empty")
        items, stack[start:] = stack[start:], []
        return items

    for opcode, argument, _ in pickletools.genops(data):
        name = opcode.name
        if name in ("BINPUT", "LONG_BINPUT", "PUT", "MEMOIZE"):
            memo[len(memo) if argument is None else argument] = stack[-1]
        elif name in ("BINGET", "LONG_BINGET", "GET"):
            stack.append(memo[argument])
        elif name in _LITERALS:
            stack.append(argument)
        elif name in _NEW:
            stack.append(_NEW[name]())
        elif name == "MARK":
            marks.append(len(stack))
        elif name in _TUPLES:
            stack.append(tuple(take(_TUPLES[name])))
        elif name == "FROZENSET":
            stack.append(frozenset(map(hashable, take(None))))
        elif name in _FILLS:
            items = take(_FILLS[name])
            _fill(stack[-1], name, items)
        elif name in ("GLOBAL", "INST"):
            stack.append(find(str(argument).replace(" ", ".")))
            if name == "INST":
                raise ValueError("it makes an instance of an old-style class")
        elif name == "STACK_GLOBAL":
            stack.append(find(".".join(take(2))))
        elif name in ("REDUCE", "NEWOBJ"):
            maker, arguments = take(2)
            if not isinstance(maker, Maker) or not isinstance(arguments, tuple):
                raise ValueError(f"it calls a {type(maker).__name__} with a {type(arguments).__name__}")
            stack.append(maker.make(*arguments))
        elif name == "BINPERSID":
            stack.append(fetch(stack.pop()))
        elif name == "BUILD":
            state = stack.pop()
            build(stack[-1], state)
        elif name not in ("PROTO", "FRAME", "STOP"):
            raise BadFile(f"its pickle is corrupt, or has the unsupported instruction {name}")
    [result] = stack
    return result
