# The scan primitive, the cumulative ops made from it, and their gradient rules.


@cython.final
cdef class Scan:
    """A scan and its direction. It is also the `details` of the node that it records."""

    cdef ct_scan_op kind
    cdef int dim
    cdef bint reverse
    cdef str op

    cdef Scan onward(self, ct_scan_op kind):
        return new_scan(kind, self.dim, self.reverse, self.op)

    cdef Scan back(self, ct_scan_op kind):
        return new_scan(kind, self.dim, not self.reverse, self.op)

    cdef int run(self, ct_dtype dtype, Tensor a, Tensor b, Tensor out, Tensor second_out) except -1:
        if is_tracing():
            return 0
        cdef ct_scan_call call = ct_scan_call(self.kind, dtype, self.dim, self.reverse, &a.v, NULL, &out.v, NULL)
        if b is not None:
            call.b = &b.v
        if second_out is not None:
            call.second_out = &second_out.v
        cdef Unlocked state = unlock(numel_of(out))
        return relock(state, ct_scan(&call), self.op)

    cdef int trace(self, Tensor out, Tensor x, part=None, tuple keywords=()) except -1:
        if is_tracing() and x.v.shape.ndim:
            note_along(out, self.op, (x,), ct_dim_bit(self.dim), ((("reverse", self.reverse), *keywords), part))
        return 0


cdef Scan new_scan(ct_scan_op kind, int dim, bint reverse, str op):
    cdef Scan scan = Scan.__new__(Scan)
    scan.kind, scan.dim, scan.reverse, scan.op = kind, dim, reverse, op
    return scan


cdef Scan parse_scan(ct_scan_op kind, Tensor x, dim, axis, reverse, str op):
    dim = either(dim, axis, None, op)
    if dim is None:
        raise TypeError(f"{op}: expected the dim to scan along")
    return new_scan(kind, parse_dim(x, dim, op), parse_flag(reverse, op), op)


cdef Tensor scanned(Scan scan, Tensor x, ct_dtype dtype):
    """Return cumsum, cumprod or logcumsumexp."""
    cdef Tensor out = new_tensor(&x.v.shape, dtype, scan.op, x)
    scan.run(dtype, x, None, out, None)
    scan.trace(out, x, None, () if scan.kind == CT_LOGCUMSUMEXP else (("dtype", DTYPES[dtype]),))
    if is_tracked(x):
        record(out, scan.op, scan_rule, (x,), () if scan.kind == CT_CUMSUM else (x,), scan)
    return out


cdef object scan_rule(Node node, g, list wanted):
    cdef Scan scan = node.details
    if scan.kind == CT_CUMSUM:
        return scanned(scan.back(CT_CUMSUM), g, node.dtype)
    x = load(node, 0)
    if scan.kind == CT_LOGCUMSUMEXP:
        return softmax_scan(scan.onward(CT_SOFTMAX_SPREAD), x, g)
    # The factors before each element, times what follows it. Nothing is divided, so zeros are no special case.
    following = recurrence(scan.back(CT_RECUR_INCLUSIVE), x, g, CT_F64)
    return recurrence(scan.onward(CT_TIMES_PREFIX), x, following, node.dtype)


# The scans that gradients are made of. Their own gradients are made of the same ones.


cdef Tensor recurrence(Scan scan, Tensor a, Tensor b, ct_dtype dtype):
    """Return one of the three linear recurrences in `b` with factors `a`. It is computed in float64."""
    cdef Tensor out = new_tensor(&a.v.shape, dtype, scan.op, a, &a.v)
    scan.run(CT_F64, a, b, out, None)
    if is_tracked(a) or is_tracked(b):
        record(out, scan.op, recurrence_rule, (a, b), (a, b if scan.kind == CT_TIMES_PREFIX else out), scan)
    return out


cdef object recurrence_rule(Node node, g, list wanted):
    cdef Scan scan = node.details, back = scan.back(CT_RECUR_EXCLUSIVE)
    a, saved = load(node, 0), load(node, 1)
    if scan.kind == CT_TIMES_PREFIX:
        for_a = None if wanted[0] is None else recurrence(back, a, apply2(CHAIN, g, saved), CT_F64)
        return [None if wanted[i] is None else recurrence(scan, a, (for_a, g)[i], CT_F64) for i in range(2)]
    later = recurrence(back, a, g, CT_F64)
    if wanted[1] is None or scan.kind == CT_RECUR_EXCLUSIVE:
        return times(later, saved), later
    return times(later, saved), g + apply2(CHAIN, later, a)


cdef object leaders_rule(Node node, g, list wanted):
    # Once their positions are known, cummax and cummin are CT_REPEAT_LEADERS.
    cdef Scan scan = node.details
    cdef Scan back = scan.back(CT_REPEAT_LEADERS if scan.kind == CT_SUM_TO_LEADERS else CT_SUM_TO_LEADERS)
    cdef Tensor positions = load(node, 0), out = new_tensor(&node.shape, node.dtype, scan.op, g)
    back.run(node.dtype, positions, g, out, None)
    if is_tracked(g):
        record(out, scan.op, leaders_rule, (g,), (positions,), back)
    return out


cdef Tensor softmax_scan(Scan scan, Tensor x, Tensor v):
    """Return `v` times the Jacobian of logcumsumexp at `x` (CT_SOFTMAX_AVERAGE), or times its transpose."""
    cdef ct_dtype dtype = ct_compute_dtype(x.v.dtype)
    cdef Tensor out = new_tensor(&x.v.shape, dtype, scan.op, x, &x.v), rises
    if scan.kind == CT_SOFTMAX_AVERAGE:
        scan.run(dtype, x, v, out, None)
    else:
        rises = new_tensor(&x.v.shape, dtype, scan.op, None, &x.v)
        scan.onward(CT_SOFTMAX_PREPARE).run(dtype, x, v, out, rises)
        scan.back(CT_SOFTMAX_SPREAD).run(dtype, rises, out, out, None)
    if is_tracked(x) or is_tracked(v):
        record(out, scan.op, softmax_scan_rule, (x, v), (x, v, out), scan)
    return out


cdef object softmax_scan_rule(Node node, g, list wanted):
    cdef Scan scan = node.details, transpose = scan.onward(CT_SOFTMAX_SPREAD)
    cdef bint averages = scan.kind == CT_SOFTMAX_AVERAGE
    x, v, y = load(node, 0), load(node, 1), load(node, 2)
    for_v = softmax_scan(transpose if averages else scan.onward(CT_SOFTMAX_AVERAGE), x, g)
    if wanted[0] is None:
        return None, for_v
    if averages:
        return apply2(CHAIN, for_v, v) - softmax_scan(transpose, x, apply2(CHAIN, g, y)), for_v
    return apply2(CHAIN, g, y) - softmax_scan(transpose, x, apply2(CHAIN, for_v, v)), for_v


# The public ops


cdef define_cumulative(str name, ct_scan_op kind, str what):
    def cumulative(input, dim=None, *, dtype=None, reverse=False, axis=None):
        cdef Tensor x = parse_tensor(input, name)
        cdef Scan scan = parse_scan(kind, x, dim, axis, reverse, name)
        cdef ct_dtype result = parse_dtype(dtype, x.v.dtype if is_float(x.v.dtype) else CT_I64, name)
        if result == CT_BOOL:
            raise NotImplementedError(f"{name}: not defined for dtype=bool")
        return scanned(scan, x if result == CT_I64 and not is_float(x.v.dtype) else converted(x, result), result)

    _in_place(synonyms(named(cumulative, name, (
        f"Return the running {what} along `dim`, from its end if `reverse`. Integers give int64; `dtype` casts the "
        "input first."
    )), name))


define_cumulative("cumsum", CT_CUMSUM, "sum")
define_cumulative("cumprod", CT_CUMPROD, "product")


@_public
def logcumsumexp(input, dim=None, *, reverse=False, axis=None):
    """Return `log(cumsum(exp(input)))` along `dim`, from its end if `reverse`, without overflow or underflow."""
    cdef Tensor x = parse_tensor(input, "logcumsumexp")
    cdef Scan scan = parse_scan(CT_LOGCUMSUMEXP, x, dim, axis, reverse, "logcumsumexp")
    return scanned(scan, parse_floats(x, "logcumsumexp"), x.v.dtype)


cdef define_running_extreme(str name, ct_scan_op kind, str what):
    def running_extreme(input, dim=None, *, reverse=False, axis=None):
        cdef Tensor x = parse_tensor(input, name)
        cdef Scan scan = parse_scan(kind, x, dim, axis, reverse, name)
        cdef Tensor values = new_tensor(&x.v.shape, x.v.dtype, name, x)
        cdef Tensor positions = new_tensor(&x.v.shape, CT_I64, name, x)
        scan.run(x.v.dtype, x, None, values, positions)
        scan.trace(values, x, 0)
        scan.trace(positions, x, 1)
        if is_tracked(x):
            record(values, name, leaders_rule, (x,), (positions,), scan)
        return tuple_new(ValuesAndIndices, (values, positions))

    synonyms(named(running_extreme, name, (
        f"Return the running {what} along `dim`, from its end if `reverse`, as `(values, indices)`. Of equals, the "
        f"one that is met last is chosen. NaN counts as the {what}."
    )), name)


define_running_extreme("cummax", CT_CUMMAX, "maximum")
define_running_extreme("cummin", CT_CUMMIN, "minimum")
