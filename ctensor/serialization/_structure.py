"""A nested object, to and from a flat dict of tensors and a JSON tree that says where they belong."""

from __future__ import annotations

import json
import math
from collections import OrderedDict
from typing import Any

import numpy as np

from ctensor import _core
from ctensor._core import Tensor
from ctensor._types import Size
from ctensor.nn.parameter import Parameter
from ctensor.serialization._files import DTYPES, METADATA, BadFile

VERSION = 1
ENTRY = "ctensor"  # in the file's metadata
MAX_DEPTH = 100

_MAPPINGS = {"ordered_dict": OrderedDict, "dict": dict}  # a subclass comes before its base
_TUPLES = {"size": Size, "tuple": tuple}
_DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}


def _tag_of(value: object, kinds: dict[str, Any]) -> str | None:
    return next((tag for tag, kind in kinds.items() if isinstance(value, kind)), None)


class _Encoder:
    def __init__(self) -> None:
        self.tensors: dict[str, Tensor] = {}
        self._first_keys: dict[tuple[Any, ...], str] = {}  # by the elements that a tensor stands for
        self.ordered_dicts: list[OrderedDict[Any, Any]] = []  # in the order in which they end

    def encode(self, value: Any, path: tuple[Any, ...]) -> Any:
        if len(path) > MAX_DEPTH:
            raise ValueError(f"save: the object contains itself, or is nested more than {MAX_DEPTH} deep")
        if isinstance(value, np.bool_ | np.integer | np.floating):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": repr(value)}
        if value is None or isinstance(value, int | float | str):
            return value
        if isinstance(value, Tensor):
            if value.is_meta:
                raise NotImplementedError(f"save: the meta tensor at {list(path)} has no values to store")
            return self._encode_tensor(value, path)
        if isinstance(value, _core.dtype):
            return {"dtype": _DTYPE_NAMES[value]}
        if tag := _tag_of(value, _MAPPINGS):
            pairs = [[self.encode(k, (*path, "key")), self.encode(v, (*path, k))] for k, v in value.items()]
            if isinstance(value, OrderedDict):
                self.ordered_dicts.append(value)
            return {tag: pairs}
        if isinstance(value, list | tuple):
            items = [self.encode(item, (*path, index)) for index, item in enumerate(value)]
            return {tag: items} if (tag := _tag_of(value, _TUPLES)) else items
        place = "".join(f"[{key!r}]" for key in path)
        raise TypeError(
            f"save: obj{place} is of type {type(value).__name__}, but a checkpoint holds only tensors, numbers, "
            "strings, None, dicts, lists and tuples. Save a model's or an optimizer's state_dict(), a generator's "
            "get_state(), and an array as a tensor"
        )

    def _encode_tensor(self, x: Tensor, path: tuple[Any, ...]) -> dict[str, Any]:
        key = ".".join(map(str, path)) if path else "tensor"
        while key in self.tensors or key == METADATA:
            key += "_"
        first = self._first_keys.setdefault((x.data_ptr(), x.dtype, x.shape, x.stride()), key) if x.numel() else key
        if first == key or len(path) == 1:  # other tools must find every key of a flat dict
            self.tensors[key] = x
        node: dict[str, Any] = {"tensor": first}
        extras = {
            "copy": first != key and len(path) == 1 and key,
            "names": any(x.names) and x.names,
            "requires_grad": x.requires_grad,
            "parameter": isinstance(x, Parameter),
        }
        return node | {name: value for name, value in extras.items() if value}


def flatten(obj: object) -> tuple[dict[str, Tensor], dict[str, str]]:
    """Return the tensors by their keys in the file, and the file's metadata."""
    encoder = _Encoder()
    document = {"version": VERSION, "object": encoder.encode(obj, ())}
    # The modules' versions stand beside the object, so that a reader which does not know of them opens the file too.
    carried = {i: state._metadata for i, state in enumerate(encoder.ordered_dicts) if hasattr(state, "_metadata")}
    if carried:
        document["state_metadata"] = [[i, encoder.encode(value, ("_metadata", i))] for i, value in carried.items()]
    # Hugging Face's libraries refuse a file whose metadata does not say whose layout its weights have.
    return encoder.tensors, {"format": "pt", ENTRY: json.dumps(document, separators=(",", ":"))}


class _Decoder:
    def __init__(self, tensors: dict[str, Tensor]) -> None:
        self._tensors = tensors
        self._made: dict[str, Tensor] = {}  # so that what was one object is one again
        self.unused = set(tensors)
        self.ordered_dicts: list[OrderedDict[Any, Any]] = []  # in the encoder's order

    def decode(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.decode(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "tensor" in node:
            return self._decode_tensor(node)
        [(tag, content)] = node.items()
        if tag == "float":
            return float(content)
        if tag == "dtype":
            return DTYPES[content]
        value = (_MAPPINGS | _TUPLES)[tag](self.decode(content))
        if isinstance(value, OrderedDict):
            self.ordered_dicts.append(value)
        return value

    def _decode_tensor(self, node: dict[str, Any]) -> Tensor:
        self.unused -= {node["tensor"], node.pop("copy", None)}
        identity = json.dumps(node)
        if identity not in self._made:
            kind = Parameter if node.get("parameter") else Tensor
            x = Tensor._make_subclass(kind, self._tensors[node["tensor"]], node.get("requires_grad", False))
            x.names = node.get("names", x.names)
            self._made[identity] = x
        return self._made[identity]


def rebuild(tensors: dict[str, Tensor], metadata: dict[str, str]) -> Any:
    """The inverse of `flatten`. A file from another tool gives its tensors."""
    if ENTRY not in metadata:
        return tensors
    decoder = _Decoder(tensors)
    try:
        document = json.loads(metadata[ENTRY])
        if document["version"] != VERSION:
            raise BadFile(f"it has format version {document['version']}, and this ctensor reads {VERSION}; upgrade it")
        obj = decoder.decode(document["object"])
        for index, node in document.get("state_metadata", ()):
            vars(decoder.ordered_dicts[index])["_metadata"] = decoder.decode(node)
    except (ValueError, TypeError, LookupError, RuntimeError, OverflowError) as error:
        raise BadFile(f"its metadata is corrupt ({type(error).__name__}: {error})") from None
    if decoder.unused:
        raise BadFile(f"its metadata is corrupt or out of date: it has no place for {sorted(decoder.unused)}")
    return obj
