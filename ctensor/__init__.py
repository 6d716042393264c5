"""CPU tensors with autograd and PyTorch's API: fast on every layout, and the same bits on every CPU."""

try:
    from ctensor._core import *  # noqa: F403
except ModuleNotFoundError as _error:
    if _error.name != "ctensor._core":
        raise
    raise ImportError(
        f"ctensor was imported from {__path__[0]}, where its extension is not built. Run `pip install -e .` in the "
        "checkout; or, after `pip install .`, start Python from another directory."
    ) from None

from math import e, inf, nan, pi

from ctensor import autograd, cuda
from ctensor._printing import set_printoptions
from ctensor._targets import (
    available_targets,
    current_target,
    devectorize,
    is_devectorized,
    set_devectorize,
    use_target,
)
from ctensor._types import Size, contiguous_format, device, layout, memory_format, preserve_format, strided
from ctensor._version import __version__
from ctensor.autograd import enable_grad, inference_mode, no_grad, set_grad_enabled

newaxis = None
