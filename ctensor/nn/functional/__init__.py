"""The functions that layers are made of. Each family has a private module."""

from ctensor._core import layer_norm as layer_norm, linear as linear, rms_norm as rms_norm
from ctensor.nn.functional._activations import (
    elu as elu,
    leaky_relu as leaky_relu,
    logsigmoid as logsigmoid,
    relu as relu,
    sigmoid as sigmoid,
    silu as silu,
    softplus as softplus,
    tanh as tanh,
)
from ctensor.nn.functional._gelu import gelu as gelu
from ctensor.nn.functional._padding import pad as pad
from ctensor.nn.functional._softmax import log_softmax as log_softmax, softmax as softmax
