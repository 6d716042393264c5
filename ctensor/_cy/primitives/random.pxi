# Generators, and the draws that have a kernel. See Note [Random stream]. The ops are in _ops/random.py.

cdef dict DISTRIBUTIONS = {
    "uniform": CT_UNIFORM, "normal": CT_NORMAL, "exponential": CT_EXPONENTIAL, "bernoulli": CT_BERNOULLI
}


cdef class Generator:
    """A stream of random numbers: a seed, and how much of its stream is used. Threads may share one."""

    cdef ct_stream stream

    def __init__(self, device=None):
        if names_meta(device):
            raise RuntimeError("Generator: the meta device draws no numbers; use the CPU")
        interrupt("it makes a generator")
        self.stream = ct_stream(67280421310721, 0)  # PyTorch's default seed

    @property
    def device(self):
        return CPU

    def manual_seed(self, seed):
        """Start the stream of `seed`, and return the generator. A negative seed counts back from 2**64."""
        if seed is True or seed is False or not PyIndex_Check(seed):
            raise RuntimeError(f"manual_seed: expected an int, not {type(seed).__name__}")
        seed = PyNumber_Index(seed)
        if not -INT64_MAX - 1 <= seed <= UINT64_MAX:
            raise ValueError("manual_seed: the seed overflows 64 bits")
        interrupt("it seeds a generator")
        self.stream = ct_stream(seed & UINT64_MAX, 0)
        return self

    def seed(self):
        """Take a seed from the operating system, and return it."""
        return self.manual_seed(int.from_bytes(os.urandom(8), "little")).initial_seed()

    def initial_seed(self):
        """Return the seed."""
        return self.stream.seed

    def get_state(self):
        """Return the seed and the position, as 16 uint8."""
        interrupt("it reads the state of a generator")
        return tensor(list((<char *>&self.stream)[:sizeof(ct_stream)]), dtype=DTYPES[CT_U8], device=CPU)

    def set_state(self, new_state):
        """Go on from what `get_state` returned, and return the generator."""
        interrupt("it sets the state of a generator")
        cdef Tensor state = parse_tensor(new_state, "set_state")
        if state.v.dtype != CT_U8:
            raise TypeError(f"set_state: a generator's state is uint8, not {dtype_name(state.v.dtype)}")
        if shape_of(state) != (sizeof(ct_stream),):
            raise RuntimeError(f"set_state: a ctensor generator's state has shape (16,), not {shape_of(state)}")
        cdef bytes raw = bytes(state.tolist())
        memcpy(&self.stream, <char *>raw, sizeof(ct_stream))
        return self

    def clone_state(self):
        """Return a new generator in the same state."""
        return Generator().set_state(self.get_state())

    def __reduce__(self):
        return type(self), (), self.get_state()

    def __setstate__(self, state):
        self.set_state(state)


cdef Generator global_generator = export("default_generator", Generator())
global_generator.seed()
export("Generator", Generator)


cdef ct_stream take_blocks(generator, uint64_t count, str op) except *:
    """Reserve the next blocks of a stream. Every draw comes through here, and the GIL keeps two from overlapping.

    Under a mode the stream stays where it is. One that wants the numbers runs the primitive itself.
    """
    if generator is not None and not isinstance(generator, Generator):
        raise TypeError(f"{op}: generator must be a ct.Generator, not {type(generator).__name__}")
    cdef Generator source = global_generator if generator is None else generator
    cdef ct_stream start = source.stream
    if current_mode() is None:
        source.stream.block += count
    return start


def reserve_draws(generator, uint64_t count, str op):
    """Skip `count` draws of 64 bits, and return a new generator that makes them."""
    cdef Generator reserved = Generator()
    reserved.stream = take_blocks(generator, (count // 32 + (count % 32 != 0)) * 16, op)
    return reserved


cdef Tensor launch_draw(Tensor out, Target target, str kind, a, b, generator, str op):
    """Fill a contiguous tensor. `kind` is a distribution with a and b, or "integers" or "permutation" from a to b."""
    cdef ct_draw draw = ct_draw(CT_DRAW_INTEGERS if kind == "integers" else CT_DRAW_PERMUTATION, CT_UNIFORM, 0, 0, 0, 0)
    if kind in DISTRIBUTIONS:
        if kind != "bernoulli" and not ct_is_float(out.v.dtype):
            raise NotImplementedError(f"{op}: not defined for {dtype_name(out.v.dtype)}")
        draw.kind, draw.distribution, draw.a, draw.b = CT_DRAW_REALS, DISTRIBUTIONS[kind], a, b
    else:
        draw.lowest, draw.highest = a, b
    cdef ct_view view = out.v
    cdef ct_draw_call call = ct_draw_call(&draw, &view, take_blocks(generator, ct_draw_blocks(&draw, &view), op))
    launch(<void *>ct_run_draw, &call, numel_of(out), target, op, out)
    return out


def drawn(tuple sizes not None, DType dtype not None, str kind not None, a, b, generator, str op):
    """Return a new tensor of random values."""
    cdef ct_shape shape
    parse_shape(&shape, sizes, op)
    cdef Tensor out = launch_draw(uninitialised(&shape, dtype.code, op), NEW_RESULT, kind, a, b, generator, op)
    return finish(out, DRAW, (), (shape_of(out), dtype, kind, a, b, generator, op)) if process.watchers else out


cdef Primitive DRAW = built_in("draw", families.OPAQUE, drawn, NULL, (), 0)


def draw_in_place(Tensor x not None, str kind not None, a, b, generator, str op):
    check_writable(x, op)
    if needs_recording(x) or is_observed() or not ct_is_contiguous(&x.v):
        return assign(x, drawn(shape_of(x), DTYPES[x.v.dtype], kind, a, b, generator, op), op)
    mark_written(launch_draw(x, OVERWRITES, kind, a, b, generator, op))
    return x
