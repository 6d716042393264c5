# Generators, and the draws that have a kernel. See Note [Random stream]. The ops are in _ops/draws.py.

cdef dict DISTRIBUTIONS = {
    "uniform": CT_UNIFORM, "normal": CT_NORMAL, "exponential": CT_EXPONENTIAL, "bernoulli": CT_BERNOULLI
}


cdef class RandomStream:
    """The base of `Generator`, which is in _ops/generator.py."""

    cdef ct_stream stream

    @property
    def _state(self):
        """The seed, and how many blocks of its stream are used."""
        return self.stream.seed, self.stream.block

    @_state.setter
    def _state(self, state):
        self.stream = ct_stream(state[0], state[1])


default_generator = None  # until that module exports it


cdef ct_stream take_blocks(generator, uint64_t count, str op) except *:
    """Reserve the next blocks of a stream. Every draw comes through here, and the GIL keeps two from overlapping.

    Under a mode the stream stays where it is. One that wants the numbers runs the primitive itself.
    """
    if generator is not None and not isinstance(generator, RandomStream):
        raise TypeError(f"{op}: generator must be a ct.Generator, not {type(generator).__name__}")
    cdef RandomStream source = default_generator if generator is None else generator
    cdef ct_stream start = source.stream
    if current_mode() is None:
        source.stream.block += count
    return start


def reserve_draws(generator, uint64_t count, str op):
    """Skip `count` draws of 64 bits, and return a new generator that makes them."""
    cdef RandomStream reserved = type(default_generator)()
    mode = swap_mode(None)
    try:
        reserved.stream = take_blocks(generator, (count // 32 + (count % 32 != 0)) * 16, op)
    finally:
        swap_mode(mode)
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
