"""Utilities for training."""

from ctensor.nn.utils import parametrizations as parametrizations, parametrize as parametrize, rnn as rnn
from ctensor.nn.utils.clip_grad import *  # noqa: F403
from ctensor.nn.utils.convert_parameters import *  # noqa: F403
from ctensor.nn.utils.spectral_norm import *  # noqa: F403
from ctensor.nn.utils.weight_norm import *  # noqa: F403
