"""The Python array API standard, on ordinary tensors. `Tensor.__array_namespace__` returns this module."""

# ruff: noqa: F403

# `x as x` tells type checkers that a name is public.
from math import e as e, inf as inf, nan as nan, pi as pi
from typing import TYPE_CHECKING

from ctensor._core import (
    bfloat16 as bfloat16,
    bool as bool,
    complex64 as complex64,
    complex128 as complex128,
    float16 as float16,
    float32 as float32,
    float64 as float64,
    int8 as int8,
    int16 as int16,
    int32 as int32,
    int64 as int64,
    uint8 as uint8,
    uint16 as uint16,
    uint32 as uint32,
    uint64 as uint64,
)
from ctensor._lazy import import_lazily as _import_lazily
from ctensor.array_api._creation import *
from ctensor.array_api._dtypes import *
from ctensor.array_api._elementwise import *
from ctensor.array_api._manipulation import *
from ctensor.array_api._products import *
from ctensor.array_api._searching import *
from ctensor.array_api._statistics import *

if TYPE_CHECKING:
    from ctensor.array_api import fft as fft, linalg as linalg

_import_lazily(__name__, "fft", "linalg")
del TYPE_CHECKING

__array_api_version__ = "2025.12"
newaxis = None
