"""The circular functions and their inverses."""

import numpy as np
from helpers.data import FLOATS, few_values, nonzero

from samples.exponentials import elementary
from samples.pointwise import MISMATCH, binary, unary


def below_one(rng, shape, dtype):
    return rng.uniform(-0.9, 0.9, shape).astype(dtype) if dtype in FLOATS else few_values(rng, shape, dtype)


OPS = [
    elementary("sin", np.sin, unary()),
    elementary("cos", np.cos, unary()),
    elementary("tan", np.tan, unary(below_one)),
    elementary("asin", np.arcsin, unary(below_one)),
    elementary("acos", np.arccos, unary(below_one)),
    elementary("atan", np.arctan, unary()),
    elementary("atan2", np.arctan2, binary(nonzero), MISMATCH),
]
