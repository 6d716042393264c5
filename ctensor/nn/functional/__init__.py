"""The functions that layers are made of. Each family has a private module."""

from ctensor._core import (
    conv1d as conv1d,
    conv2d as conv2d,
    conv3d as conv3d,
    conv_transpose1d as conv_transpose1d,
    conv_transpose2d as conv_transpose2d,
    conv_transpose3d as conv_transpose3d,
    layer_norm as layer_norm,
    linear as linear,
    rms_norm as rms_norm,
)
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
from ctensor.nn.functional._attention import scaled_dot_product_attention as scaled_dot_product_attention
from ctensor.nn.functional._classification import cross_entropy as cross_entropy, nll_loss as nll_loss
from ctensor.nn.functional._dropout import dropout as dropout
from ctensor.nn.functional._embedding import embedding as embedding, one_hot as one_hot
from ctensor.nn.functional._gelu import gelu as gelu
from ctensor.nn.functional._losses import (
    binary_cross_entropy as binary_cross_entropy,
    binary_cross_entropy_with_logits as binary_cross_entropy_with_logits,
    huber_loss as huber_loss,
    kl_div as kl_div,
    l1_loss as l1_loss,
    mse_loss as mse_loss,
    smooth_l1_loss as smooth_l1_loss,
)
from ctensor.nn.functional._normalisation import batch_norm as batch_norm, normalize as normalize
from ctensor.nn.functional._padding import pad as pad
from ctensor.nn.functional._patches import fold as fold, unfold as unfold
from ctensor.nn.functional._softmax import log_softmax as log_softmax, softmax as softmax, softmin as softmin
