"""Special functions, under SciPy's names. One that `ctensor` itself also has is the same op."""

from ctensor import _core
from ctensor._ops.bessel import i0e, i1, i1e
from ctensor._ops.gamma import zeta
from ctensor._ops.special import entr, erfcx, log_ndtr, ndtr, ndtri, xlog1py

digamma = psi = _core.digamma
erf = _core.erf
erfc = _core.erfc
erfinv = _core.erfinv
exp2 = _core.exp2
expit = _core.sigmoid
expm1 = _core.expm1
gammainc = _core.igamma
gammaincc = _core.igammac
gammaln = _core.lgamma
i0 = _core.i0
log1p = _core.log1p
log_softmax = _core.log_softmax
logit = _core.logit
logsumexp = _core.logsumexp
multigammaln = _core.mvlgamma
polygamma = _core.polygamma
round = _core.round
sinc = _core.sinc
softmax = _core.softmax
xlogy = _core.xlogy

__all__ = [
    "digamma",
    "entr",
    "erf",
    "erfc",
    "erfcx",
    "erfinv",
    "exp2",
    "expit",
    "expm1",
    "gammainc",
    "gammaincc",
    "gammaln",
    "i0",
    "i0e",
    "i1",
    "i1e",
    "log1p",
    "log_ndtr",
    "log_softmax",
    "logit",
    "logsumexp",
    "multigammaln",
    "ndtr",
    "ndtri",
    "polygamma",
    "psi",
    "round",
    "sinc",
    "softmax",
    "xlog1py",
    "xlogy",
    "zeta",
]
