"""The functions that layers are made of. Each family has a private module."""

from ctensor._core import (
    bilinear as bilinear,
    celu_ as celu_,
    conv1d as conv1d,
    conv2d as conv2d,
    conv3d as conv3d,
    conv_transpose1d as conv_transpose1d,
    conv_transpose2d as conv_transpose2d,
    conv_transpose3d as conv_transpose3d,
    cosine_similarity as cosine_similarity,
    hardshrink as hardshrink,
    layer_norm as layer_norm,
    linear as linear,
    pairwise_distance as pairwise_distance,
    pdist as pdist,
    prelu as prelu,
    relu_ as relu_,
    rms_norm as rms_norm,
    selu_ as selu_,
    threshold_ as threshold_,
)
from ctensor.nn.functional._activations import (
    celu as celu,
    elu as elu,
    glu as glu,
    hardsigmoid as hardsigmoid,
    hardswish as hardswish,
    hardtanh as hardtanh,
    leaky_relu as leaky_relu,
    logsigmoid as logsigmoid,
    mish as mish,
    relu as relu,
    relu6 as relu6,
    rrelu as rrelu,
    selu as selu,
    sigmoid as sigmoid,
    silu as silu,
    softplus as softplus,
    softshrink as softshrink,
    softsign as softsign,
    tanh as tanh,
    tanhshrink as tanhshrink,
    threshold as threshold,
)
from ctensor.nn.functional._attention import scaled_dot_product_attention as scaled_dot_product_attention
from ctensor.nn.functional._bags import embedding_bag as embedding_bag
from ctensor.nn.functional._classification import cross_entropy as cross_entropy, nll_loss as nll_loss
from ctensor.nn.functional._ctc import ctc_loss as ctc_loss
from ctensor.nn.functional._dropout import (
    alpha_dropout as alpha_dropout,
    dropout as dropout,
    dropout1d as dropout1d,
    dropout2d as dropout2d,
    dropout3d as dropout3d,
    feature_alpha_dropout as feature_alpha_dropout,
)
from ctensor.nn.functional._embedding import embedding as embedding, one_hot as one_hot
from ctensor.nn.functional._gelu import gelu as gelu
from ctensor.nn.functional._grids import affine_grid as affine_grid, grid_sample as grid_sample
from ctensor.nn.functional._likelihoods import (
    gaussian_nll_loss as gaussian_nll_loss,
    poisson_nll_loss as poisson_nll_loss,
)
from ctensor.nn.functional._losses import (
    binary_cross_entropy as binary_cross_entropy,
    binary_cross_entropy_with_logits as binary_cross_entropy_with_logits,
    huber_loss as huber_loss,
    kl_div as kl_div,
    l1_loss as l1_loss,
    mse_loss as mse_loss,
    smooth_l1_loss as smooth_l1_loss,
)
from ctensor.nn.functional._margins import (
    cosine_embedding_loss as cosine_embedding_loss,
    hinge_embedding_loss as hinge_embedding_loss,
    margin_ranking_loss as margin_ranking_loss,
    multi_margin_loss as multi_margin_loss,
    multilabel_margin_loss as multilabel_margin_loss,
    multilabel_soft_margin_loss as multilabel_soft_margin_loss,
    soft_margin_loss as soft_margin_loss,
    triplet_margin_loss as triplet_margin_loss,
    triplet_margin_with_distance_loss as triplet_margin_with_distance_loss,
)
from ctensor.nn.functional._multihead import multi_head_attention_forward as multi_head_attention_forward
from ctensor.nn.functional._normalisation import (
    batch_norm as batch_norm,
    group_norm as group_norm,
    instance_norm as instance_norm,
    local_response_norm as local_response_norm,
    normalize as normalize,
)
from ctensor.nn.functional._padding import pad as pad
from ctensor.nn.functional._patches import fold as fold, unfold as unfold
from ctensor.nn.functional._pooling import (
    adaptive_avg_pool1d as adaptive_avg_pool1d,
    adaptive_avg_pool2d as adaptive_avg_pool2d,
    adaptive_avg_pool3d as adaptive_avg_pool3d,
    adaptive_max_pool1d as adaptive_max_pool1d,
    adaptive_max_pool2d as adaptive_max_pool2d,
    adaptive_max_pool3d as adaptive_max_pool3d,
    avg_pool1d as avg_pool1d,
    avg_pool2d as avg_pool2d,
    avg_pool3d as avg_pool3d,
    lp_pool1d as lp_pool1d,
    lp_pool2d as lp_pool2d,
    lp_pool3d as lp_pool3d,
    max_pool1d as max_pool1d,
    max_pool2d as max_pool2d,
    max_pool3d as max_pool3d,
    max_unpool1d as max_unpool1d,
    max_unpool2d as max_unpool2d,
    max_unpool3d as max_unpool3d,
)
from ctensor.nn.functional._resampling import (
    channel_shuffle as channel_shuffle,
    interpolate as interpolate,
    pixel_shuffle as pixel_shuffle,
    pixel_unshuffle as pixel_unshuffle,
    upsample as upsample,
    upsample_bilinear as upsample_bilinear,
    upsample_nearest as upsample_nearest,
)
from ctensor.nn.functional._softmax import log_softmax as log_softmax, softmax as softmax, softmin as softmin
