"""Utilities."""

from typing import TYPE_CHECKING

from ctensor._lazy import import_lazily as _import_lazily
from ctensor.utils import hooks as hooks

if TYPE_CHECKING:
    from ctensor.utils import checkpoint as checkpoint, data as data, dlpack as dlpack

_import_lazily(__name__, "checkpoint", "data", "dlpack")
