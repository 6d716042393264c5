"""Optimizers, and schedules for their learning rates."""

from ctensor.optim import lr_scheduler as lr_scheduler
from ctensor.optim.adam import Adam as Adam, AdamW as AdamW
from ctensor.optim.optimizer import Optimizer as Optimizer
from ctensor.optim.sgd import SGD as SGD
