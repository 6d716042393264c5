"""Optimizers, and schedules for their learning rates."""

from typing import TYPE_CHECKING

from ctensor._lazy import import_lazily as _import_lazily
from ctensor.optim import lr_scheduler as lr_scheduler
from ctensor.optim.adadelta import Adadelta as Adadelta
from ctensor.optim.adagrad import Adagrad as Adagrad
from ctensor.optim.adam import Adam as Adam, AdamW as AdamW
from ctensor.optim.adamax import Adamax as Adamax
from ctensor.optim.lbfgs import LBFGS as LBFGS
from ctensor.optim.nadam import NAdam as NAdam
from ctensor.optim.optimizer import Optimizer as Optimizer
from ctensor.optim.radam import RAdam as RAdam
from ctensor.optim.rmsprop import RMSprop as RMSprop
from ctensor.optim.sgd import SGD as SGD

if TYPE_CHECKING:
    from ctensor.optim import swa_utils as swa_utils

_import_lazily(__name__, "swa_utils")
del TYPE_CHECKING
