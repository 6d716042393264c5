# Generators, and the draws that have a kernel. See Note [Random stream]. The composite ones are in _ops/random.py.


cdef class Generator:
    """A stream of random numbers: a seed, and how much of its stream is used. Threads may share one."""

    cdef ct_stream stream

    def __init__(self, device=None):
        check_device(device)
        end_trace("it makes a generator")
        self.stream = ct_stream(67280421310721, 0)  # PyTorch's default seed

    @property
    def device(self):
        return _types.device("cpu")

    def manual_seed(self, seed):
        """Start the stream of `seed`, and return the generator. A negative seed counts back from 2**64."""
        if seed is True or seed is False or not PyIndex_Check(seed):
            raise RuntimeError(f"manual_seed: expected an int, not {type(seed).__name__}")
        seed = PyNumber_Index(seed)
        if not -INT64_MAX - 1 <= seed <= UINT64_MAX:
            raise ValueError("manual_seed: the seed overflows 64 bits")
        end_trace("it seeds a generator")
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
        end_trace("it reads the state of a generator")
        cdef Tensor state = new_vector(sizeof(ct_stream), CT_U8, "get_state")
        (<ct_stream *>state.v.data)[0] = self.stream
        return state

    def set_state(self, new_state):
        """Go on from what `get_state` returned, and return the generator."""
        end_trace("it sets the state of a generator")
        cdef Tensor state = parse_tensor(new_state, "set_state")
        if state.v.dtype != CT_U8:
            raise TypeError(f"set_state: a generator's state is uint8, not {dtype_name(state.v.dtype)}")
        if shape_of(state) != (sizeof(ct_stream),):
            raise RuntimeError(f"set_state: a ctensor generator's state has shape (16,), not {shape_of(state)}")
        state = raw_copy(state, CT_U8, NULL, "set_state")
        self.stream = (<ct_stream *>state.v.data)[0]
        return self

    def clone_state(self):
        """Return a new generator in the same state."""
        return Generator().set_state(self.get_state())

    def __reduce__(self):
        return type(self), (), self.get_state()

    def __setstate__(self, state):
        self.set_state(state)


cdef Generator global_generator = Generator()
global_generator.seed()
export("Generator", Generator)
export("default_generator", global_generator)


cdef Generator parse_generator(generator, str op):
    if generator is not None and not isinstance(generator, Generator):
        raise TypeError(f"{op}: generator must be a ct.Generator, not {type(generator).__name__}")
    return global_generator if generator is None else generator


cdef ct_stream take_blocks(Generator generator, uint64_t count) except *:
    """Reserve the next blocks of a stream. Every draw comes through here, and the GIL keeps two from overlapping."""
    keep_whole()
    cdef ct_stream start = generator.stream
    if trace_stage != _REHEARSING:
        generator.stream.block += count
    return start


def _reserve_draws(generator, uint64_t count, str op):
    """Skip `count` draws of 64 bits, and return a new generator that makes them. See Note [Random stream]."""
    cdef Generator reserved = Generator()
    cdef uint64_t groups = count // 32 + (count % 32 != 0)
    reserved.stream = take_blocks(parse_generator(generator, op), groups * 16)
    return reserved


cdef Tensor run_draw(Tensor out, ct_draw draw, generator, str op, bint interruptible=True):
    """Fill a tensor of any layout, without recording."""
    cdef Generator source = parse_generator(generator, op)
    cdef Tensor dense = out if ct_is_contiguous(&out.v) else new_tensor(&out.v.shape, out.v.dtype, op)
    cdef ct_view view = dense.v
    cdef ct_stream stream = take_blocks(source, ct_draw_blocks(&draw, &view))
    cdef ct_draw_call call = ct_draw_call(&draw, &view, stream)
    cdef Unlocked state = unlock(numel_of(dense), interruptible)
    relock(state, ct_run_draw(&call), op)
    if dense is not out:
        copy_elements(&out.v, &view, op, interruptible)
    return out


cdef Tensor draw_in_place(Tensor x, ct_draw draw, generator, str op):
    check_writable(x, op)
    if needs_recording(x):
        return assign(x, run_draw(new_tensor(&x.v.shape, x.v.dtype, op), draw, generator, op), op)
    mark_written(run_draw(x, draw, generator, op, False))
    return x


cdef ct_draw reals(Tensor x, ct_distribution distribution, double a, double b, str op) except *:
    if distribution != CT_BERNOULLI and not is_float(x.v.dtype):
        raise NotImplementedError(f"{op}: not defined for {dtype_name(x.v.dtype)}")
    return ct_draw(CT_DRAW_REALS, distribution, a, b, 0, 0)


# For each dtype, the run of integers that it holds without a gap.
cdef tuple WHOLE_RANGES = (
    (0, 1),
    (0, 255),
    *[(-(1 << bits), (1 << bits) - 1) for bits in map(int, (7, 15, 31, 63))],
    *[(-(1 << digits), 1 << digits) for digits in map(int, (11, 8, 24, 53))],
)


cdef ct_draw integers(Tensor x, low, high, str op) except *:
    """Describe a draw from [low, high). If `high` is None, it goes as far as the dtype."""
    low = parse_int(low, op)
    high = None if high is None else parse_int(high, op)
    least, most = WHOLE_RANGES[x.v.dtype]
    if high is None:
        high = most + 1
    if low >= high:
        raise RuntimeError(f"{op}: the range from {low} up to {high} is empty")
    if low < least or high - 1 > most:
        raise RuntimeError(f"{op}: {dtype_name(x.v.dtype)} does not hold every integer from {low} up to {high}")
    return ct_draw(CT_DRAW_INTEGERS, CT_UNIFORM, 0, 0, low, high - 1)


cdef define_standard_draw(str name, ct_distribution distribution, str what):
    cdef str like_name = f"{name}_like"

    def plain(*sizes, size=None, generator=None, **options):
        cdef Tensor out = constant(spread(sizes, size, name), None, default_dtype, parse_options(options, name))
        return run_draw(out, reals(out, distribution, 0, 1, name), generator, name)

    def like(input, *, generator=None, memory_format=None, **options):
        cdef Tensor out = constant_like(
            parse_tensor(input, like_name), None, memory_format, parse_options(options, like_name)
        )
        return run_draw(out, reals(out, distribution, 0, 1, like_name), generator, like_name)

    _function(named(plain, name, f"Return {what} of the given shape."))
    _function(named(like, like_name, f"Return {what} with the shape, dtype and layout of `input`."))


define_standard_draw("rand", CT_UNIFORM, "uniform values in [0, 1)")
define_standard_draw("randn", CT_NORMAL, "standard normal values")


cdef Tensor draw_between(Tensor out, low, high, generator, str op):
    """Serve the forms (high) and (low, high)."""
    if high is None:
        low, high = None, low
    return run_draw(out, integers(out, 0 if low is None else low, parse_int(high, op), op), generator, op)


@_function
def randint(low=None, high=None, size=None, *, generator=None, **options):
    """Return integers from `low` (by default 0) up to but not including `high`, all equally likely."""
    if size is None:
        high, size = None, high
    out = constant(parse_size(size, "randint"), None, CT_I64, parse_options(options, "randint"))
    return draw_between(out, low, high, generator, "randint")


@_function
def randint_like(Tensor input not None, low=None, high=None, *, generator=None, memory_format=None, **options):
    """Return integers as `randint` does, with the shape, dtype and layout of `input`."""
    out = constant_like(input, None, memory_format, parse_options(options, "randint_like"))
    return draw_between(out, low, high, generator, "randint_like")


@_function
def randperm(n, *, generator=None, **options):
    """Return the integers from 0 up to `n` in a random order."""
    cdef Tensor out = constant((n,), None, CT_I64, parse_options(options, "randperm"))
    cdef ct_draw draw = integers(out, 0, max(numel_of(out), 1), "randperm")
    draw.kind = CT_DRAW_PERMUTATION
    if out.v.dtype == CT_I64:
        return run_draw(out, draw, generator, "randperm")
    cdef Tensor order = run_draw(new_tensor(&out.v.shape, CT_I64, "randperm"), draw, generator, "randperm")
    copy_elements(&out.v, &order.v, "randperm")
    return out


cdef bint is_finite_in(ct_dtype dtype, double number) noexcept:
    cdef ct_scalar element
    ct_store_float(&element, dtype, number)
    return c_isfinite(ct_load_float(&element, dtype))


@_method
def uniform_(Tensor self not None, a=None, to=1, *, generator=None, **keywords):
    """Fill with uniform values from `a` (or `from`, by default 0) up to but not including `to`."""
    a = either(a, from_keyword(keywords, "uniform_"), None, "uniform_")
    cdef double low = 0 if a is None else parse_number(a, "uniform_"), high = parse_number(to, "uniform_")
    cdef ct_draw draw = reals(self, CT_UNIFORM, low, high, "uniform_")
    cdef ct_dtype dtype = self.v.dtype
    if not (low <= high and is_finite_in(dtype, max(-low, high)) and is_finite_in(dtype, high - low)):
        raise RuntimeError(f"uniform_: the range from {low} to {high} is reversed or overflows {dtype_name(dtype)}")
    return draw_in_place(self, draw, generator, "uniform_")


cdef object from_keyword(dict keywords, str op):
    """Return the argument `from`, which no signature can name."""
    value = keywords.pop("from", None)
    if keywords:
        raise TypeError(f"{op}() got an unexpected keyword argument {next(iter(keywords))!r}")
    return value


@_method
def random_(Tensor self not None, *bounds, generator=None, **keywords):
    """Fill with integers: `random_(to)` or `random_(from, to)`. Without `to`, they go as far as the dtype is exact."""
    if "to" in keywords:
        bounds += (keywords.pop("to"),)
    low = from_keyword(keywords, "random_")
    if low is not None:
        bounds = (low, *(bounds or (None,)))
    if len(bounds) > 2:
        raise TypeError("random_: expected at most the two bounds `from` and `to`")
    low, high = bounds if len(bounds) == 2 else (0, bounds[0] if bounds else None)
    return draw_in_place(self, integers(self, low, high, "random_"), generator, "random_")


@_method
def normal_(Tensor self not None, mean=0, std=1, *, generator=None):
    """Fill with normal values."""
    cdef double centre = parse_number(mean, "normal_"), deviation = parse_number(std, "normal_")
    if not deviation >= 0:
        raise RuntimeError(f"normal_: std must be at least 0, not {deviation}")
    return draw_in_place(self, reals(self, CT_NORMAL, centre, deviation, "normal_"), generator, "normal_")


@_method
def exponential_(Tensor self not None, lambd=1, *, generator=None):
    """Fill with exponential values, whose mean is 1 / `lambd`."""
    cdef double rate = parse_number(lambd, "exponential_")
    if not rate > 0:
        raise RuntimeError(f"exponential_: lambd must be positive, not {rate}")
    return draw_in_place(self, reals(self, CT_EXPONENTIAL, rate, 0, "exponential_"), generator, "exponential_")


@_method
def bernoulli_(Tensor self not None, p=0.5, *, generator=None):
    """Fill with ones, with probability `p`, and zeros. `p` is a number, or a tensor that broadcasts."""
    if isinstance(p, Tensor):
        check_writable(self, "bernoulli_")
        if not ct_broadcasts_to(&(<Tensor>p).v.shape, &self.v.shape):
            raise RuntimeError(f"bernoulli_: the shape {shape_of(p)} does not broadcast to {shape_of(self)}")
        return assign(self, p.detach().expand(shape_of(self)).bernoulli(generator=generator), "bernoulli_")
    cdef double chance = parse_number(p, "bernoulli_")
    if not 0 <= chance <= 1:
        raise RuntimeError(f"bernoulli_: p must be between 0 and 1, not {chance}")
    return draw_in_place(self, reals(self, CT_BERNOULLI, chance, 0, "bernoulli_"), generator, "bernoulli_")
