"""A nested object, to and from a flat dict of tensors and a JSON tree that says where they belong."""

from __future__ import annotations

import contextlib
import json
import math
from argparse import Namespace
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import numpy as np

from ctensor import _core
from ctensor._core import Tensor
from ctensor._pickling import as_bytes
from ctensor._types import Size, device
from ctensor.nn.parameter import Parameter
from ctensor.serialization._files import DTYPES, METADATA, BadFile, array_dtype

# A file says the least that it can, so that older readers open it: 2 for an array, a device or a Namespace, and 3 for
# complex128 or a complex number.
VERSION = 3
ENTRY = "ctensor"  # in the file's metadata
MAX_DEPTH = 100

_MAPPINGS = {"ordered_dict": OrderedDict, "dict": dict}  # a subclass comes before its base
_TUPLES = {"size": Size, "tuple": tuple}
_NAMED_DTYPES = DTYPES | {"C128": _core.complex128}  # the format has no tensors of the last
_DTYPE_NAMES = {dtype: name for name, dtype in _NAMED_DTYPES.items()}


def _tag_of(value: object, kinds: dict[str, Any]) -> str | None:
    return next((tag for tag, kind in kinds.items() if isinstance(value, kind)), None)


def with_attributes(target: Any, state: Any) -> Any:
    """An attribute may not hide a method, nor be one that Python or this library gives a meaning."""
    if not isinstance(state, dict) or not all(isinstance(name, str) for name in state):
        raise TypeError("attributes must be a dict with names as its keys")
    for name, value in state.items():
        if hasattr(type(target), name) or name.startswith("__") or name == "_idle_hooks":
            raise BadFile(f"it sets the attribute {name!r} of a {type(target).__name__}")
        vars(target)[name] = value
    return target


class _Encoder:
    def __init__(self) -> None:
        self.tensors: dict[str, Tensor] = {}
        self._first_keys: dict[tuple[Any, ...], str] = {}  # by the elements that a tensor stands for
        self.ordered_dicts: list[OrderedDict[Any, Any]] = []  # in the order in which they end
        self.version = 1

    def encode(self, value: Any, path: tuple[Any, ...]) -> Any:
        if len(path) > MAX_DEPTH:
            raise ValueError(f"save: the object contains itself, or is nested more than {MAX_DEPTH} deep")
        if isinstance(value, np.bool_ | np.integer | np.floating):
            value = value.item()  # which leaves a long double as it is
        if type(value) in (np.ndarray, np.memmap) or isinstance(value, np.number):
            with contextlib.suppress(ValueError):
                return self._encode_array(value, path)
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": repr(value)}
        if isinstance(value, complex):
            self.version = 3
            return {"complex": self.encode([value.real, value.imag], path)}
        if value is None or isinstance(value, int | float | str):
            return value
        if isinstance(value, Tensor):
            if value.is_meta:
                raise NotImplementedError(f"save: the meta tensor at {list(path)} has no values to store")
            return self._encode_tensor(value, path)
        if isinstance(value, _core.dtype):
            return {"dtype": _DTYPE_NAMES[value]}
        if isinstance(value, device):
            self.version = max(self.version, 2)
            return {"device": str(value)}
        if type(value) is Namespace:  # scripts keep their arguments beside the weights
            self.version = max(self.version, 2)
            return {"namespace": self.encode(vars(value), path)}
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
            f"save: obj{place} is of type {type(value).__name__}, but a checkpoint holds only tensors, arrays of "
            "numbers or text, numbers, strings, None, dicts, lists and tuples. Save a model's or an optimizer's "
            "state_dict(), and a generator's get_state()"
        )

    def _free_key(self, path: tuple[Any, ...]) -> str:
        key = ".".join(map(str, path)) if path else "tensor"
        while key in self.tensors or key == METADATA:
            key += "_"
        return key

    def _encode_array(self, value: Any, path: tuple[Any, ...]) -> dict[str, Any]:
        """An array is stored as a tensor of its dtype if the format has that, and otherwise as bytes."""
        dtype, key = array_dtype(value.dtype.str), self._free_key(path)
        raw = _core.from_numpy(np.ascontiguousarray(value).reshape(-1).view(np.uint8))
        own = getattr(_core, dtype.name, None) if dtype.isnative and value.size else None
        is_typed = own in DTYPES.values() and raw.data_ptr() % dtype.itemsize == 0
        self.tensors[key] = raw.view(own).view(value.shape) if own and is_typed else raw
        self.version = max(self.version, 2)
        return {"array" if isinstance(value, np.ndarray) else "scalar": [key, dtype.str, list(value.shape)]}

    def _encode_tensor(self, x: Tensor, path: tuple[Any, ...]) -> dict[str, Any]:
        key = self._free_key(path)
        first = self._first_keys.setdefault((x.data_ptr(), x.dtype, x.shape, x.stride()), key) if x.numel() else key
        if first == key or len(path) == 1:  # other tools must find every key of a flat dict
            self.tensors[key] = _core.view_as_real(x) if x.dtype is _core.complex128 else x
        if x.dtype is _core.complex128:
            self.version = 3
        node: dict[str, Any] = {"tensor": first}
        extras = {
            "copy": first != key and len(path) == 1 and key,
            "names": any(x.names) and x.names,
            "pairs": x.dtype is _core.complex128,
            "requires_grad": x.requires_grad,
            "parameter": isinstance(x, Parameter),
        }
        return node | {name: value for name, value in extras.items() if value}


def flatten(obj: object) -> tuple[dict[str, Tensor], dict[str, str]]:
    """Return the tensors by their keys in the file, and the file's metadata."""
    encoder = _Encoder()
    document = {"version": 1, "object": encoder.encode(obj, ())}
    # The modules' versions stand beside the object, so that a reader which does not know of them opens the file too.
    carried = {i: state._metadata for i, state in enumerate(encoder.ordered_dicts) if hasattr(state, "_metadata")}
    if carried:
        document["state_metadata"] = [[i, encoder.encode(value, ("_metadata", i))] for i, value in carried.items()]
    document["version"] = encoder.version
    # Hugging Face's libraries refuse a file whose metadata does not say whose layout its weights have.
    return encoder.tensors, {"format": "pt", ENTRY: json.dumps(document, separators=(",", ":"))}


class _Decoder:
    def __init__(self, tensors: dict[str, Tensor], placed: Callable[[Tensor, str], Tensor]) -> None:
        self._tensors, self._placed = tensors, placed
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
            return _NAMED_DTYPES[content]
        if tag == "complex":
            return complex(*map(float, self.decode(content)))
        if tag == "device":
            return device(content)
        if tag == "namespace":
            return with_attributes(Namespace(), self.decode(content))
        if tag in ("array", "scalar"):
            key, code, shape = content
            self.unused.discard(key)
            array = as_bytes(self._tensors[key]).view(array_dtype(code)).reshape(shape)
            return array if tag == "array" else array[()]
        value = (_MAPPINGS | _TUPLES)[tag](self.decode(content))
        if isinstance(value, OrderedDict):
            self.ordered_dicts.append(value)
        return value

    def _decode_tensor(self, node: dict[str, Any]) -> Tensor:
        self.unused -= {node["tensor"], node.pop("copy", None)}
        identity = json.dumps(node)
        if identity not in self._made:
            kind = Parameter if node.get("parameter") else Tensor
            x = self._placed(self._tensors[node["tensor"]], "cpu")
            x = _core.as_complex(x) if node.get("pairs") else x
            x = Tensor._make_subclass(kind, x, node.get("requires_grad", False))
            x.names = node.get("names", x.names)
            self._made[identity] = x
        return self._made[identity]


def rebuild(tensors: dict[str, Tensor], metadata: dict[str, str], placed: Callable[[Tensor, str], Tensor]) -> Any:
    """The inverse of `flatten`. A file from another tool gives its tensors."""
    if ENTRY not in metadata:
        return {key: placed(x, "cpu") for key, x in tensors.items()}
    decoder = _Decoder(tensors, placed)
    try:
        document = json.loads(metadata[ENTRY])
        if document["version"] not in range(1, VERSION + 1):
            raise BadFile(f"it has format version {document['version']}, and this ctensor reads up to {VERSION}")
        obj = decoder.decode(document["object"])
        for index, node in document.get("state_metadata", ()):
            vars(decoder.ordered_dicts[index])["_metadata"] = decoder.decode(node)
    except (ValueError, TypeError, LookupError, RuntimeError, OverflowError) as error:
        raise BadFile(f"its metadata is corrupt ({type(error).__name__}: {error})") from None
    if decoder.unused:
        raise BadFile(f"its metadata is corrupt or out of date: it has no place for {sorted(decoder.unused)}")
    return obj
