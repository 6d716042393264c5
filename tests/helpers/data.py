"""Dtypes, sizes and values to test with. A dtype is given by its name, which NumPy, PyTorch and ctensor share."""

import numpy as np

FLOATS = ("float32", "float64")
INTEGERS = ("uint8", "int32", "int64")
NUMBERS = INTEGERS + FLOATS
DTYPES = ("bool", *NUMBERS)


def around(*sizes):
    return [size + offset for size in sizes for offset in (-1, 0, 1)]


# The sizes at which a kernel changes its path: a vector, an unrolled loop, a block, a chunk.
LENGTHS = sorted({*range(1, 36), *around(48, 64, 96, 128, 256, 2048, 4096, 8192), 143, 4096 + 128 + 17})
WIDTHS = [*range(1, 71), *around(256, 1024)]


def dtype_name(tensor):
    return str(tensor.dtype).rpartition(".")[2]


def anything(rng, shape, dtype):
    """Floats in (-2, 2), which in practice have no ties and sit on no kink; or small integers."""
    if dtype in FLOATS:
        return rng.uniform(-2, 2, shape).astype(dtype)
    low, high = {"bool": (0, 2), "uint8": (0, 10)}.get(dtype, (-9, 10))
    return rng.integers(low, high, shape).astype(dtype)


def positive(rng, shape, dtype):
    values = rng.uniform(0.5, 2, shape) if dtype in FLOATS else rng.integers(1, 10, shape)
    return values.astype(dtype)


def nonzero(rng, shape, dtype):
    return _with_signs(rng, positive(rng, shape, dtype))


def near_one(rng, shape, dtype):
    """Factors whose product neither overflows nor vanishes, however many there are. Integers are odd, and wrap."""
    spread = min(0.5, max(np.prod(shape), 1) ** -0.5)
    values = np.exp(rng.uniform(-spread, spread, shape)) if dtype in FLOATS else 2 * rng.integers(0, 2, shape) + 1
    return _with_signs(rng, np.asarray(values).astype(dtype))


def few_values(rng, shape, dtype):
    """0, 1 and 2, so that zeros and ties are common."""
    return rng.integers(0, 3, shape).astype(dtype)


def extreme(magnitude):
    """Floats of either sign within a factor of two below `magnitude`."""
    return lambda rng, shape, dtype: _with_signs(rng, np.asarray(rng.uniform(0.5, 1, shape) * magnitude, dtype))


def beyond_doubles(rng, shape, dtype):
    """Integers so large and so near each other that float64 cannot tell them apart."""
    return _with_signs(rng, np.asarray(2**60 + rng.integers(1, 10, shape), dtype))


def edge_values(dtype):
    """The values of a dtype at which arithmetic goes wrong."""
    if dtype == "bool":
        return np.array([False, True])
    if dtype in FLOATS:
        info = np.finfo(dtype)
        magnitudes = np.array([0, info.smallest_subnormal, info.tiny, 0.1, 1, 2.5, 3, info.max, np.inf], dtype)
        return np.concatenate([magnitudes, -magnitudes, np.array([np.nan], dtype)])
    info = np.iinfo(dtype)
    values = {0, 1, 2, 7, 127, 128, 2**24 + 1, 2**31, 2**32, 2**53 + 1, info.max - 1, info.max, info.min}
    return np.array(sorted(v for v in values | {-v for v in values} if info.min <= v <= info.max), dtype)


def edges(rng, shape, dtype):
    return np.asarray(rng.choice(edge_values(dtype), shape))


def _with_signs(rng, values):
    if values.dtype.kind in "bu":
        return values
    return np.where(rng.random(values.shape) < 0.5, -values, values)
