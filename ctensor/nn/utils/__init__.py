"""Utilities for training."""

from ctensor.nn.utils.clip_grad import *  # noqa: F403
