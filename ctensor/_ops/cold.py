"""The modules of ops that are imported when one of their names is first asked for, to keep `import ctensor` quick."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from ctensor import _core
from ctensor._core import Tensor

# All the names that each module publishes. "ct." marks one that is only a function, and "x." one that is only a method.
NAMES = {
    "assembling": "ct.block_diag diagflat ct.cartesian_prod ct.combinations ct.unravel_index nonzero_static",
    "bessel": "i0 i0_",
    "calculus": "ct.trapezoid ct.trapz ct.cumulative_trapezoid ct.gradient",
    "closeness": "isclose allclose equal",
    "contractions": "ct.einsum ct.tensordot inner",
    "convolution": "ct.conv1d ct.conv_transpose1d ct.conv2d ct.conv_transpose2d ct.conv3d ct.conv_transpose3d",
    "distances": "ct.cosine_similarity ct.pairwise_distance ct.pdist ct.bilinear",
    "frequencies": "histc histogram mode cov corrcoef",
    "gamma": (
        "lgamma lgamma_ digamma digamma_ ct.polygamma x.polygamma x.polygamma_ mvlgamma x.mvlgamma_ igamma x.igamma_ "
        "igammac x.igammac_"
    ),
    "linear_algebra": (
        "ct.cdist cholesky cholesky_solve cholesky_inverse inverse pinverse det slogdet logdet matrix_exp "
        "matrix_power qr svd lu lu_solve ct.lu_unpack triangular_solve"
    ),
    "names": "x.rename x.rename_ x.refine_names x.align_to x.align_as x.has_names",
    "norms": "norm dist x.renorm_ renorm",
    "quantiles": "aminmax quantile nanquantile",
    "random": "ct.normal bernoulli multinomial",
    "rearranging": (
        "flip fliplr flipud x.__reversed__ rot90 roll x.repeat tile repeat_interleave x.tril_ tril x.triu_ triu "
        "ct.tril_indices ct.triu_indices diag trace diff"
    ),
    "replacing": (
        "slice_scatter select_scatter diagonal_scatter as_strided_scatter ct.fill x.put_ put x.index_reduce_ "
        "index_reduce"
    ),
    "sampling": "ct.poisson ct.binomial",
    "scans": "x.cumsum_ cumsum x.cumprod_ cumprod logcumsumexp cummax cummin",
    "scattering": "x.masked_scatter_ masked_scatter x.fill_diagonal_ x.scatter_reduce_ scatter_reduce",
    "searching": "ct.searchsorted ct.bucketize ct.isin unique unique_consecutive bincount",
    "signals": "stft istft ct.hann_window ct.hamming_window ct.blackman_window ct.bartlett_window ct.kaiser_window",
    "sorting": "sort argsort msort topk kthvalue median nanmedian",
    "special": "erf erf_ erfc erfc_ erfinv erfinv_ sinc sinc_",
    "stacking": (
        "ct.atleast_1d ct.atleast_2d ct.atleast_3d ct.hstack ct.vstack ct.row_stack ct.dstack ct.column_stack "
        "tensor_split vsplit hsplit dsplit ct.meshgrid"
    ),
    "strided": "diagonal diag_embed x.unfold ct.constant_pad_nd x.as_strided_ as_strided",
}


def _homes(prefix: str) -> dict[str, str]:
    """Return the module of each function, for "ct.", or of each method, for "x."."""
    return {
        name.removeprefix(prefix): f"ctensor._ops.{module}"
        for module, names in NAMES.items()
        for name in names.split()
        if "." not in name.removeprefix(prefix)
    }


FUNCTIONS = _homes("ct.")


class _ColdMethod:
    """Holds the place of a method, until its module is imported and attaches the real one."""

    def __init__(self, name: str, module: str) -> None:
        self._name, self._module = name, module

    def __get__(self, instance: Tensor | None, owner: type | None = None) -> Any:
        import_module(self._module)
        return vars(Tensor)[self._name].__get__(instance, owner)


def _find_function(name: str) -> Any:
    if name not in FUNCTIONS:
        raise AttributeError(f"module {_core.__name__!r} has no attribute {name!r}")
    import_module(FUNCTIONS[name])
    return vars(_core)[name]


def import_all() -> None:
    """Complete the registry, for whoever walks it."""
    for module in NAMES:
        import_module(f"ctensor._ops.{module}")


vars(_core).update(__getattr__=_find_function, __dir__=lambda: sorted({*vars(_core), *FUNCTIONS}))
for _name, _module in _homes("x.").items():
    _core.attach(_name, _ColdMethod(_name, _module))
