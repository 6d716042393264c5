"""Layers, containers and losses."""

from ctensor.nn.modules.activation import *  # noqa: F403
from ctensor.nn.modules.batchnorm import *  # noqa: F403
from ctensor.nn.modules.container import *  # noqa: F403
from ctensor.nn.modules.conv import *  # noqa: F403
from ctensor.nn.modules.distance import *  # noqa: F403
from ctensor.nn.modules.dropout import *  # noqa: F403
from ctensor.nn.modules.flatten import *  # noqa: F403
from ctensor.nn.modules.fold import *  # noqa: F403
from ctensor.nn.modules.instancenorm import *  # noqa: F403
from ctensor.nn.modules.int8 import *  # noqa: F403
from ctensor.nn.modules.linear import *  # noqa: F403
from ctensor.nn.modules.loss import *  # noqa: F403
from ctensor.nn.modules.module import *  # noqa: F403
from ctensor.nn.modules.normalization import *  # noqa: F403
from ctensor.nn.modules.padding import *  # noqa: F403
from ctensor.nn.modules.pooling import *  # noqa: F403
from ctensor.nn.modules.rnn import *  # noqa: F403
from ctensor.nn.modules.sparse import *  # noqa: F403
from ctensor.nn.modules.transformer import *  # noqa: F403
from ctensor.nn.modules.upsampling import *  # noqa: F403
