"""Special functions, under SciPy's names. Each is the same op as one in `ctensor` itself."""

from ctensor import _core

digamma = psi = _core.digamma
erf = _core.erf
erfc = _core.erfc
exp2 = _core.exp2
expit = _core.sigmoid
expm1 = _core.expm1
gammaln = _core.lgamma
log1p = _core.log1p
log_softmax = _core.log_softmax
logit = _core.logit
logsumexp = _core.logsumexp
round = _core.round
softmax = _core.softmax
xlogy = _core.xlogy

__all__ = [
    "digamma",
    "erf",
    "erfc",
    "exp2",
    "expit",
    "expm1",
    "gammaln",
    "log1p",
    "log_softmax",
    "logit",
    "logsumexp",
    "psi",
    "round",
    "softmax",
    "xlogy",
]
