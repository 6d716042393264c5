"""The public names of the package, and their signatures. `python -m helpers.public`, in tests/, prints them."""

import inspect
import re
from enum import EnumMeta
from types import ModuleType

import ctensor as ct

# The other special names are bookkeeping, which changes with the versions of Python and Cython.
SPECIAL_METHODS = re.compile(
    r"__([ri]?(add|sub|mul|truediv|floordiv|mod|pow|matmul|and|or|xor|lshift|rshift)|neg|pos|abs|invert|bool|int|float"
    r"|index|len|iter|reversed|contains|[gs]etitem|call|enter|exit|copy|deepcopy|array|dlpack|dlpack_device|version)__"
)


def is_public(name):
    return not name.startswith("_") or SPECIAL_METHODS.fullmatch(name)


def is_ours(value):
    return (getattr(value, "__module__", None) or "").startswith("ctensor")


def public_objects():
    """Everything public by its path, such as "nn.Linear.forward". Inherited members are not repeated."""
    found, opened = {}, set()
    modules = [("", ct)]
    for prefix, module in modules:
        for name in filter(is_public, sorted({*getattr(module, "__all__", dir(module)), *submodules(module)})):
            value = getattr(module, name)
            if isinstance(value, ModuleType):
                if value.__name__ == f"{module.__name__}.{name}":
                    modules.append((f"{prefix}{name}.", value))
            elif name != "TYPE_CHECKING" and name != "annotations":
                found[prefix + name] = value
                if inspect.isclass(value) and is_ours(value) and value not in opened:
                    opened.add(value)
                    found |= {f"{prefix}{name}.{member}": getattr(value, member) for member in members(value)}
    return found


def submodules(module):
    return [name for name in dir(module) if isinstance(getattr(module, name, None), ModuleType)]


def members(cls):
    """The class's own public members, and those that it has from private bases."""
    owners = [base for base in cls.__mro__ if base is cls or (is_ours(base) and "._" in f".{base.__qualname__}")]
    return sorted({name for owner in owners for name in vars(owner) if is_public(name) and hasattr(cls, name)})


def parameters(value):
    """The parameters of a callable; None if it is none, or does not tell."""
    if isinstance(value, EnumMeta):
        return None
    if inspect.isclass(value) and not (inspect.isfunction(value.__init__) or inspect.isfunction(value.__new__)):
        return None
    try:
        return list(inspect.signature(value).parameters.values())
    except (TypeError, ValueError):
        return None


def signature(value):
    """The signature without annotations. Python words those of its own slots differently from version to version."""
    listed = parameters(value)
    if listed is None or not is_ours(value):
        return ""
    text = str(inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in listed]))
    text = re.sub(r"<([\w.]+): \w+>", r"\1", text)  # a member of an enumeration
    return re.sub(r"<[^<>]* at 0x\w+>", "...", text)


if __name__ == "__main__":
    for path, value in sorted(public_objects().items()):
        print(path + signature(value))
