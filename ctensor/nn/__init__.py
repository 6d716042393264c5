"""The building blocks of neural networks."""

from ctensor.nn import (
    functional as functional,
    init as init,
    modules as modules,
    parallel as parallel,
    parameter as parameter,
    utils as utils,
)
from ctensor.nn.modules import *  # noqa: F403
from ctensor.nn.parameter import Buffer as Buffer, Parameter as Parameter
