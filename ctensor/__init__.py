"""CPU tensors with autograd and PyTorch's API: fast on every layout, and the same bits on every CPU."""

try:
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
    linalg as linalg,
    random as random,
    utils as utils,
)
from ctensor._interop.buffers import frombuffer as frombuffer
from ctensor._interop.printing import set_printoptions as set_printoptions
from ctensor._lazy import import_lazily as _import_lazily
from ctensor._limits import finfo as finfo, iinfo as iinfo
from ctensor._ops import names as _names  # noqa: F401
from ctensor._ops.closeness import allclose as allclose, equal as equal, isclose as isclose
from ctensor._ops.contractions import einsum as einsum, inner as inner, tensordot as tensordot
from ctensor._ops.elementwise import (
    acosh as acosh,
    asinh as asinh,
    atanh as atanh,
    copysign as copysign,
    deg2rad as deg2rad,
    fmax as fmax,
    fmin as fmin,
    heaviside as heaviside,
    hypot as hypot,
    isneginf as isneginf,
    isposinf as isposinf,
    logspace as logspace,
    rad2deg as rad2deg,
    signbit as signbit,
)
from ctensor._ops.matmul import addmm as addmm, addmv as addmv, baddbmm as baddbmm, outer as outer
from ctensor._ops.norms import dist as dist, norm as norm
from ctensor._ops.quantiles import (
    aminmax as aminmax,
    nanquantile as nanquantile,
    quantile as quantile,
)
from ctensor._ops.random import bernoulli as bernoulli, multinomial as multinomial, normal as normal
from ctensor._ops.rearranging import (
    diag as diag,
    diff as diff,
    flip as flip,
    fliplr as fliplr,
    flipud as flipud,
    repeat_interleave as repeat_interleave,
    roll as roll,
    rot90 as rot90,
    tile as tile,
    trace as trace,
    tril as tril,
    tril_indices as tril_indices,
    triu as triu,
    triu_indices as triu_indices,
)
from ctensor._ops.scattering import (
    masked_scatter as masked_scatter,
    scatter_reduce as scatter_reduce,
)
from ctensor._ops.searching import (
    bincount as bincount,
    bucketize as bucketize,
    isin as isin,
    searchsorted as searchsorted,
    unique as unique,
    unique_consecutive as unique_consecutive,
)
from ctensor._ops.stacking import (
    atleast_1d as atleast_1d,
    atleast_2d as atleast_2d,
    atleast_3d as atleast_3d,
    column_stack as column_stack,
    dstack as dstack,
    hstack as hstack,
    meshgrid as meshgrid,
    tensor_split as tensor_split,
    vstack as vstack,
)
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
from ctensor._runtime import thread_count as _thread_count, threadpools as _threadpools  # noqa: F401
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
        backends as backends,
        distributed as distributed,
        nn as nn,
        optim as optim,
        serialization as serialization,
    )
    from ctensor._compile import compile as compile
    from ctensor.serialization import load as load, save as save

_import_lazily(
    __name__,
    "backends",
    "distributed",
    "nn",
    "optim",
    "serialization",
    load="serialization",
    save="serialization",
    compile="_compile",
)
del TYPE_CHECKING

newaxis = None
