"""CPU tensors with autograd and PyTorch's API: fast on every layout, and the same bits on every CPU."""

try:
    # These register functions with the extension, which then exports them.
    from ctensor import _interop as _interop, _ops as _ops, _runtime as _runtime
    from ctensor._core import *  # noqa: F403
except ModuleNotFoundError as _error:
    if _error.name != "ctensor._core":
        raise
    raise ImportError(
        f"ctensor was imported from {__file__}, where its extension is not built. Run `pip install -e .` in the "
        "checkout; or, after `pip install .`, start Python from another directory."
    ) from None

# `x as x` tells type checkers that a name is public.
from math import e as e, inf as inf, nan as nan, pi as pi
from typing import TYPE_CHECKING

from ctensor import (
    _moved as _moved,
    _pickling as _pickling,
    autograd as autograd,
    cuda as cuda,
    random as random,
    utils as utils,
)
from ctensor._interop import numpy_functions as _numpy_functions  # noqa: F401
from ctensor._interop.storage import UntypedStorage as UntypedStorage
from ctensor._lazy import import_lazily as _import_lazily
from ctensor._limits import finfo as finfo, iinfo as iinfo
from ctensor._ops.typed_tensors import (
    BFloat16Tensor as BFloat16Tensor,
    BoolTensor as BoolTensor,
    ByteTensor as ByteTensor,
    CharTensor as CharTensor,
    DoubleTensor as DoubleTensor,
    FloatTensor as FloatTensor,
    HalfTensor as HalfTensor,
    IntTensor as IntTensor,
    LongTensor as LongTensor,
    ShortTensor as ShortTensor,
)
from ctensor._runtime.devices import get_default_device as get_default_device, set_default_device as set_default_device
from ctensor._runtime.numerics import (
    are_deterministic_algorithms_enabled as are_deterministic_algorithms_enabled,
    get_float32_matmul_precision as get_float32_matmul_precision,
    is_deterministic_algorithms_warn_only_enabled as is_deterministic_algorithms_warn_only_enabled,
    set_float32_matmul_precision as set_float32_matmul_precision,
    use_deterministic_algorithms as use_deterministic_algorithms,
)
from ctensor._runtime.targets import (
    available_targets as available_targets,
    current_target as current_target,
    devectorize as devectorize,
    is_devectorized as is_devectorized,
    set_devectorize as set_devectorize,
    use_target as use_target,
)
from ctensor._types import (
    Size as Size,
    channels_last as channels_last,
    channels_last_3d as channels_last_3d,
    contiguous_format as contiguous_format,
    device as device,
    layout as layout,
    memory_format as memory_format,
    preserve_format as preserve_format,
    strided as strided,
)
from ctensor._version import __version__ as __version__
from ctensor.autograd import (
    enable_grad as enable_grad,
    inference_mode as inference_mode,
    no_grad as no_grad,
    set_grad_enabled as set_grad_enabled,
)
from ctensor.random import (
    get_rng_state as get_rng_state,
    initial_seed as initial_seed,
    manual_seed as manual_seed,
    seed as seed,
    set_rng_state as set_rng_state,
)

if TYPE_CHECKING:
    from ctensor import (
        accelerator as accelerator,
        amp as amp,
        array_api as array_api,
        backends as backends,
        distributed as distributed,
        distributions as distributions,
        fft as fft,
        func as func,
        library as library,
        linalg as linalg,
        nn as nn,
        optim as optim,
        serialization as serialization,
        signal as signal,
        special as special,
        testing as testing,
    )
    from ctensor._compile import compile as compile
    from ctensor._interop.buffers import asarray as asarray, frombuffer as frombuffer
    from ctensor._interop.printing import set_printoptions as set_printoptions
    from ctensor.amp import (
        GradScaler as GradScaler,
        autocast as autocast,
        get_autocast_dtype as get_autocast_dtype,
        is_autocast_enabled as is_autocast_enabled,
    )
    from ctensor.func import vmap as vmap
    from ctensor.nn.functional import (
        adaptive_avg_pool1d as adaptive_avg_pool1d,
        avg_pool1d as avg_pool1d,
        channel_shuffle as channel_shuffle,
        group_norm as group_norm,
        max_pool1d as max_pool1d,
        max_pool2d as max_pool2d,
        max_pool3d as max_pool3d,
        pixel_shuffle as pixel_shuffle,
        pixel_unshuffle as pixel_unshuffle,
    )
    from ctensor.serialization import load as load, save as save

_import_lazily(
    __name__,
    "accelerator",
    "amp",
    "array_api",
    "backends",
    "library",
    "testing",
    "distributed",
    "distributions",
    "fft",
    "func",
    "linalg",
    "nn",
    "optim",
    "serialization",
    "signal",
    "special",
    load="serialization",
    save="serialization",
    compile="_compile",
    autocast="amp",
    GradScaler="amp",
    is_autocast_enabled="amp",
    get_autocast_dtype="amp",
    vmap="func",
    asarray="_interop.buffers",
    frombuffer="_interop.buffers",
    set_printoptions="_interop.printing",
    **dict.fromkeys(["adaptive_avg_pool1d", "avg_pool1d", "max_pool1d", "max_pool2d", "max_pool3d"], "nn.functional"),
    **dict.fromkeys(["channel_shuffle", "group_norm", "pixel_shuffle", "pixel_unshuffle"], "nn.functional"),
    **dict.fromkeys(_ops.cold.FUNCTIONS, "_core"),
)
del TYPE_CHECKING

newaxis = None
