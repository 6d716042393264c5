"""The functions that layers are made of. Each family has a private module."""

from ctensor.nn.functional._activations import relu as relu
