"""Arguments for one case. Most suit their parameter, so that calls get past the checks; the others are wild."""

import contextlib
import io
import math

import numpy as np

import ctensor as ct
from fuzz import hostile

DTYPES = [ct.bool, ct.uint8, ct.int8, ct.int16, ct.int32, ct.int64, ct.float16, ct.bfloat16, ct.float32, ct.float64]
DTYPES += [ct.complex64, ct.complex128]
SIZES = [0, 1, 1, 2, 2, 3, 3, 3, 4, 5, 7, 8, 9, 16, 17, 33]
LONG_SIZES = [63, 64, 65, 127, 129, 257, 1000, 4097, 40_000]
HUGE_SIZES = [2**20, 2**31 - 1, 2**31, 2**32 + 1, 2**40, 2**59, 2**61, 2**62, 2**63 - 1]
STORED_LIMIT = 150_000  # elements
WILD_INTS = [-1, -2, 31, 32, 33, -33, 256, -(2**31), -(2**62), 1 - 2**63, -(2**63), 2**63, 2**64, 10**400, *HUGE_SIZES]
FLOATS = [0.0, -0.0, 0.1, 0.5, 1.0, 2.0, -1.5, 1e-45, 1e-310, 3e38, -1e308, math.inf, -math.inf, math.nan]
WORDS = {
    "reduction": ["none", "mean", "sum", "batchmean"],
    "reduce": ["sum", "prod", "mean", "amax", "amin", "add", "multiply"],
    "rounding_mode": ["floor", "trunc"],
    "interpolation": ["linear", "lower", "higher", "midpoint", "nearest"],
    "mode": ["constant", "reflect", "replicate", "circular", "fan_in", "fan_out"],
    "approximate": ["none", "tanh"],
    "norm": ["backward", "forward", "ortho"],
    "pad_mode": ["constant", "reflect", "replicate", "circular"],
    "side": ["left", "right"],
    "indexing": ["ij", "xy"],
    "nonlinearity": ["relu", "leaky_relu", "linear"],
    "device": ["cpu", "cpu", "meta"],
    "backend": ["mpi"],
    "group": [None],
    "op": [*ct.distributed.ReduceOp],
    "async_op": [False],
    "memory_format": [ct.contiguous_format, ct.preserve_format, ct.channels_last, ct.channels_last_3d],
}
# The method that makes a suitable argument, for the parameters of these names.
KINDS = {
    "dim": "dim axis dim0 dim1 dim2 axis0 axis1 start_dim end_dim dimension source destination",
    "dims": "dims axes",
    "shape": "size sizes shape shapes normalized_shape repeats reps stride shifts split_sizes pad s",
    "integer": "k n m start end length step steps offset diagonal chunks sections low high row col decimals "
    "storage_offset minlength num_samples num_classes split_size split_size_or_sections indices_or_sections seed "
    "ignore_index padding_idx correction count in_features out_features num_features num_embeddings embedding_dim "
    "embed_dim num_heads batch_size world_size rank n_fft hop_length win_length window_length M",
    "real": "alpha beta eps p q ord value fill_value min max mean std rtol atol nan posinf neginf lambd momentum delta "
    "threshold negative_slope label_smoothing dropout_p scale max_norm norm_type gain base lr d tau",
    "flag": "keepdim keepdims descending stable largest sorted reverse unbiased requires_grad inplace training right "
    "accumulate as_tuple return_inverse return_counts replacement is_causal create_graph retain_graph equal_nan "
    "include_self invert out_int32 copy non_blocking allow_unused log_target center normalized onesided return_complex "
    "align_to_window periodic sym",
    "positions": "index indices target sorter",
    "mask": "mask condition attn_mask",
    "tensors": "tensors operands inputs outputs params parameters grad_outputs",
    "dtype": "dtype type1 type2 from_ to",
    "key": "key",
    "names": "names",
    "data": "data ndarray buffer ext_tensor",
    "function": "func hook model",
    "module": "module",
    "equation": "equation",
    "generator": "generator",
    "file": "f",
}
KIND_OF = {name: kind for kind, names in KINDS.items() for name in names.split()}


class Values:
    """Draws from `rng`. The tensors of a case mostly share a shape and a dtype, and often their memory."""

    def __init__(self, rng):
        self.rng, self.pool, self.meddled = rng, [], False
        self.wildness = self.pick(0, 0.05, 0.15, 0.4)
        self.usual_dtype = self.pick(ct.float32, ct.float32, ct.float64, ct.int64, *rng.sample(DTYPES, 2))
        self.usual_shape = self.new_shape()
        self.meta_share = self.pick(0, 0, 0, 0, 0, 0.2, 0.5, 1)

    def pick(self, *choices):
        return self.rng.choice(choices)

    def chance(self, probability):
        return self.rng.random() < probability

    def several(self, make, count=None):
        items = [self.wild() if self.chance(self.wildness / 3) else make() for _ in range(count or self.pick(1, 2, 3))]
        return self.pick(tuple, list)(items)

    def argument(self, name):
        if self.chance(self.wildness * 0.7):
            return self.wild()
        if name in WORDS:
            return self.pick(*WORDS[name])
        value = getattr(self, KIND_OF.get(name, "tensor"))()
        return self.disguised(value) if self.chance(self.wildness * 1.5) else value

    def new_shape(self):
        shape = [self.pick(*SIZES) for _ in range(self.pick(0, 1, 1, 2, 2, 2, 2, 3, 3, 4))]
        if shape and self.chance(0.2):
            shape[self.rng.randrange(len(shape))] = self.pick(*LONG_SIZES)
        while math.prod(shape) > STORED_LIMIT:
            shape.remove(min(shape))
        if self.chance(0.12):
            for size in [self.pick(*HUGE_SIZES), *self.pick([], [], [0], [0, self.pick(*HUGE_SIZES)])]:
                shape.insert(self.rng.randint(0, len(shape)), size)
        if self.chance(0.04):
            shape = [1] * (self.pick(30, 31, 32) - len(shape)) + shape
            self.rng.shuffle(shape)
        return shape

    def shape(self):
        usual = self.usual_shape
        if self.chance(0.6):
            return list(usual)
        ones = [self.pick(1, size) for size in usual]
        return self.pick(usual[::-1], usual[1:], usual[-1:], usual[:1], usual[-1:] * 2, [], ones, self.new_shape())

    def dim(self):
        count = max(len(self.usual_shape), 1)
        if self.chance(0.15):
            return self.pick(None, "A", "B", (), count, self.dims())
        return self.rng.randrange(-count, count)

    def dims(self):
        count = len(self.usual_shape)
        return self.rng.sample(range(count), self.pick(count, self.rng.randint(0, count)))

    def integer(self):
        return self.pick(0, 1, 1, 2, 3, -1, self.pick(1, *self.usual_shape), self.pick(*SIZES, *WILD_INTS))

    def real(self):
        return self.pick(0.5, 1, 2, self.pick(*FLOATS, 1 - 2j))

    def flag(self):
        return self.chance(0.5)

    def dtype(self):
        return self.pick(*DTYPES)

    def generator(self):
        return ct.Generator().manual_seed(self.rng.getrandbits(64))

    def file(self):
        return io.BytesIO(self.rng.randbytes(self.pick(0, 7, 8, 100)))

    def function(self):
        return self.pick(lambda *x: ct.sin(x[0]).sum(), lambda *x: x, lambda *x: x[0] * x[-1], lambda *x: self.wild())

    def module(self):
        layer = ct.nn.Linear(self.pick(1, 2), 3, dtype=self.pick(ct.float16, ct.float32))
        layer.weight.grad = self.pick(None, self.laid_out([*layer.weight.shape], layer.weight.dtype))
        return layer

    def names(self):
        return [self.pick(None, None, letter, letter, "A", ...) for letter in "ABCDEFGH"[: len(self.usual_shape)]]

    def equation(self):
        def term():
            return "".join(self.pick(*"iijjkl", "...") for _ in self.pick(self.usual_shape, "1", "12"))

        return ",".join(term() for _ in range(self.pick(1, 2, 3))) + self.pick("", "->", f"->{term()}")

    def data(self):
        x = self.plain([min(size, 9) for size in self.shape()[:4]], self.pick(ct.bool, ct.int64, ct.float32)).numpy()
        return self.pick(x, x.T, x.tolist(), [x, x], x.astype(x.dtype.newbyteorder()), self.several(self.real))

    def key(self):
        def bound():
            return self.pick(None, None, self.integer(), self.disguised(self.integer()))

        def item():
            cut = slice(bound(), bound(), bound())
            return self.pick(self.integer, self.positions, self.mask, self.pick(self.flag, self.data, self.dims),
                             lambda: self.pick(None, ..., slice(None)), lambda: cut, lambda: cut)()  # fmt: skip

        return item() if self.chance(0.4) else tuple(self.several(item))

    def tensors(self):
        return self.several(self.tensor)

    def mask(self):
        return self.tensor(ct.bool)

    def positions(self):
        return self.tensor(self.pick(ct.int64, ct.int64, ct.int64, ct.int32))

    def plain(self, shape, dtype):
        """A dense tensor: of small whole numbers, which are also valid positions, or of every kind of value."""
        draw = np.random.default_rng(self.rng.getrandbits(32))
        if not dtype.is_floating_point and self.chance(0.8):
            values = draw.integers(0, max(min([9, *self.usual_shape]), 1) + (dtype is ct.bool), shape)
        elif dtype.is_floating_point and self.chance(0.7):
            values = draw.random(shape)
        else:
            values = draw.choice([*FLOATS, 2.0**31, 2.0**63, -(2.0**63), -1.0], shape)
        if dtype.is_complex:
            values = np.asarray(values, complex)
            values.imag = draw.choice(FLOATS, shape) if self.chance(0.3) else draw.random(shape)
        return ct.from_numpy(np.asarray(values)).to(dtype, copy=True)

    def laid_out(self, shape, dtype):
        """A tensor that is broadcast along its huge dims, and along the others has any strides, even overlapping."""
        stored = [1 if size >= HUGE_SIZES[0] or (size and self.chance(0.05)) else size for size in shape]
        while math.prod(stored) > STORED_LIMIT:
            stored[stored.index(max(stored))] = 1
        x = self.plain([math.prod(stored)], dtype)
        if self.chance(0.1):
            x = x.as_strided(stored, [self.pick(0, 1, 1, 1) for _ in stored])
        else:
            order = self.rng.sample(range(len(shape)), len(shape)) if self.chance(0.3) else range(len(shape))
            x = x.view([stored[d] for d in order]).permute(np.argsort(order).tolist())
        if shape and self.chance(0.15):
            x = x[..., ::-1] if self.chance(0.5) else ct.cat([x, x], -1)[..., ::2]
        if self.chance(0.03) and dtype is not ct.bfloat16:
            x = ct.from_numpy(np.broadcast_to(x.numpy(), x.shape))  # read-only
        try:
            return x if stored == shape else x.expand(shape)
        except RuntimeError:  # too many elements
            return x

    def tensor(self, dtype=None):
        if self.pool and not dtype and self.chance(0.3):
            return self.view_of(self.pick(*self.pool))
        return self.decorated(self.laid_out(self.shape(), dtype or self.pick(*[self.usual_dtype] * 9, self.dtype())))

    def decorated(self, x):
        if self.chance(self.meta_share):
            with contextlib.suppress(RuntimeError):  # too many bytes
                x = x.to("meta")
        if x.dtype.to_real().is_floating_point and self.chance(0.35):
            x = x.requires_grad_()
            can_multiply = 0 < x.numel() < HUGE_SIZES[0] and x.ndim + x.is_complex() <= 32
            x = x * 1 if can_multiply and self.flag() else x
            if self.chance(self.wildness / 2):
                x.register_hook(self.pick(lambda _: self.meddle(), lambda _: self.wild()))
        if x.ndim < 8 and self.chance(0.05):
            x = x.rename(*[self.pick(None, letter, letter) for letter in "ABCDEFGH"[: x.ndim]])
        self.pool.append(x)
        return x

    def view_of(self, x):
        with contextlib.suppress(IndexError, RuntimeError):
            return self.pick(lambda: x, lambda: x, x.detach, lambda: x.mT, lambda: x[::-1], lambda: x[0])()
        return x

    def meddle(self):
        """Change a tensor that the running op may be using."""
        self.meddled = True
        if not self.pool:
            return
        x, other = self.pick(*self.pool), self.plain([self.pick(0, 1, 2)] * self.pick(0, 1, 2, 5), self.dtype())
        with contextlib.suppress(IndexError, RuntimeError):
            self.pick(
                lambda: setattr(x, "data", other),
                lambda: setattr(x, "data", other.to(x.dtype)),
                lambda: setattr(x, "data", x.data.to("meta")),
                lambda: x.transpose_(0, -1),
                lambda: x.unsqueeze_(0),
                lambda: x.squeeze_(),
                lambda: x.fill_(100),
                lambda: x.detach_(),
                lambda: x.requires_grad_(not x.requires_grad),
                lambda: x.rename_(None),
            )()

    def disguised(self, value):
        """A hostile object that passes for `value`."""
        mischief = self.pick(self.meddle, self.meddle, self.meddle, hostile.nothing, hostile.refuse)
        if isinstance(value, int | float):
            later = self.pick([], [self.pick(*WILD_INTS)], [None], [self.integer()])
            return self.pick(hostile.Number, hostile.Real)([value, *later], mischief)
        if isinstance(value, str):
            name = hostile.Name(value)
            name.mischief = mischief
            return name
        if not isinstance(value, list | tuple) or isinstance(value, hostile.Items):
            return value
        if not value or self.flag():
            return hostile.Items(value, self.pick(0, 1, -1, 100), mischief)
        items, at = list(value), self.rng.randrange(len(value))
        items[at] = self.disguised(items[at]) if self.flag() else hostile.Real([1], items.clear)
        return items

    def wild(self):
        loop = []
        loop.append(loop)
        odd = (None, None, ..., True, "", "A", "\0\ud800", b"x", 1j, object(), {}, {1: 2}, {0}, (), [], [[]], [None],
               loop, slice(None), range(3), iter([0]), int, ct.Tensor, np.int64(1), np.uint64(2**64 - 1), np.True_,
               np.float32(0.5), np.array(["a"]), np.zeros((2, 0)), np.arange(3), (0,) * 33, [1] * 1000)  # fmt: skip
        return self.pick(
            lambda: self.pick(*odd),
            lambda: self.pick(*odd),
            lambda: self.pick(*WILD_INTS),
            lambda: self.pick(*FLOATS),
            lambda: [self.pick(0, 1, 2, *WILD_INTS) for _ in self.pick(self.usual_shape, "1", "12")],
            lambda: self.disguised(self.pick(self.integer, self.shape, self.dim)()),
            lambda: self.decorated(self.laid_out(self.new_shape(), self.dtype())),
            lambda: getattr(self, self.pick(*KINDS))(),
        )()
