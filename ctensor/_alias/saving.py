"""`torch.save` under the alias. Libraries give it any object: `Trainer` saves its arguments beside each checkpoint."""

from __future__ import annotations

import os
import pickle
import warnings
from typing import Any


def save(
    obj: object,
    f: Any,
    pickle_module: Any = pickle,
    pickle_protocol: int | None = None,
    _use_new_zipfile_serialization: bool = True,
) -> None:
    """Call `ctensor.save`. An object that it refuses is written as a plain pickle, with a warning.

    The options for pickling serve only that case. Neither of PyTorch's two formats is ever written.
    """
    from ctensor.serialization import _files, _structure

    try:
        tensors, metadata = _structure.flatten(obj)
    except TypeError as error:
        refusal = str(error).partition(", but")[0].removeprefix("save: ")
        content = pickle_module.dumps(obj, pickle_protocol)
    else:
        return _files.write(tensors, metadata, f)
    warnings.warn(
        f"torch.save: {refusal}, which is neither a tensor nor plain data, so the whole is written as a pickle. "
        "ctensor's torch.load runs no code and will refuse it; read it with pickle.load",
        stacklevel=2,
    )
    if not _files._is_path(f, "write", "save"):
        _files._write_all(f, content)
    elif os.path.exists(f) and not os.path.isfile(f):  # a device or a pipe must not be replaced
        with open(f, "wb") as stream:
            stream.write(content)
    else:
        with _files._replacing(f) as temporary, open(temporary, "wb") as stream:
            stream.write(content)
