"""Schedules for the learning rate. Call a scheduler's `step` after the optimizer's."""

from ctensor.optim.lr_scheduler._base import LRScheduler
from ctensor.optim.lr_scheduler._combined import ChainedScheduler, SequentialLR
from ctensor.optim.lr_scheduler._cycles import CosineAnnealingLR, CosineAnnealingWarmRestarts, CyclicLR, OneCycleLR
from ctensor.optim.lr_scheduler._factors import (
    ConstantLR,
    ExponentialLR,
    LambdaLR,
    LinearLR,
    MultiplicativeLR,
    MultiStepLR,
    PolynomialLR,
    StepLR,
)
from ctensor.optim.lr_scheduler._plateau import ReduceLROnPlateau
from ctensor.optim.optimizer import Optimizer as Optimizer

__all__ = [
    "ChainedScheduler",
    "ConstantLR",
    "CosineAnnealingLR",
    "CosineAnnealingWarmRestarts",
    "CyclicLR",
    "ExponentialLR",
    "LRScheduler",
    "LambdaLR",
    "LinearLR",
    "MultiStepLR",
    "MultiplicativeLR",
    "OneCycleLR",
    "PolynomialLR",
    "ReduceLROnPlateau",
    "SequentialLR",
    "StepLR",
]

_LRScheduler = LRScheduler  # its older name, which many libraries subclass
