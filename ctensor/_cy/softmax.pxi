# softmax, log_softmax and logsumexp, over one dim or several.


cdef Tensor shares(ct_line_op kind, Tensor x, ct_dims dims):
    cdef str op = "softmax" if kind == CT_SOFTMAX else "log_softmax"
    cdef Tensor out = mapped_lines(kind, x, dims, op)
    if is_tracked(x):
        record(out, op, softmax_rule, (x,), (out,), (dims, kind == CT_LOG_SOFTMAX))
    return out


cdef object softmax_rule(Node node, g, list wanted):
    return softmax_backward(g, load(node, 0), node.details)


cdef Tensor softmax_backward(Tensor g, Tensor y, tuple details):
    """Return `y * (g - sum(g * y))`; or for log_softmax, `g - exp(y) * sum(g)`."""
    dims, is_log = details
    cdef str op = "log_softmax_backward" if is_log else "softmax_backward"
    cdef Tensor out = mapped_lines(CT_LOG_SOFTMAX_BACKWARD if is_log else CT_SOFTMAX_BACKWARD, y, dims, op, g)
    if is_tracked(g) or is_tracked(y):
        record(out, op, log_softmax_backward_rule if is_log else softmax_backward_rule, (g, y), (g, y), details)
    return out


cdef Tensor dot_over(g, factor, ct_dims dims):
    return total_over(apply2(CHAIN, g, factor), dims)


cdef object softmax_backward_rule(Node node, h, list wanted):
    g, y, dims = load(node, 0), load(node, 1), node.details[0]
    return (
        wanted[0] and softmax_backward(h, y, node.details),
        wanted[1] and apply2(CHAIN, h, g - dot_over(g, y, dims)) - apply2(CHAIN, dot_over(h, y, dims), g),
    )


cdef object log_softmax_backward_rule(Node node, h, list wanted):
    weighted, dims = apply2(CHAIN, h, apply1(EXP, load(node, 1))), node.details[0]
    return wanted[0] and h - total_over(weighted, dims), wanted[1] and times(weighted, -total_over(load(node, 0), dims))


cdef define_softmax(str name, ct_line_op kind, str doc):
    def function(input, dim=None, dtype=None, *, axis=None):
        cdef Tensor x = parse_tensor(input, name)
        dim = either(dim, axis, None, name)
        if dim is None:
            raise TypeError(f"{name}: expected a dim, or several")
        cdef ct_dims dims = parse_dims(x, dim, name)
        return shares(kind, parse_floats(converted(x, parse_dtype(dtype, x.v.dtype, name)), name), dims)

    synonyms(named(function, name, doc), name)


define_softmax(
    "softmax", CT_SOFTMAX, "Return `exp(input)` over its sum along one dim or several. A line of -inf gives zeros."
)
define_softmax("log_softmax", CT_LOG_SOFTMAX, "Return the logarithm of `softmax`, without underflow.")


@_public
def logsumexp(Tensor input not None, dim=None, keepdim=False, *, axis=None, keepdims=None):
    """Return `log(sum(exp(input)))` over `dim`, by default all, without overflow."""
    cdef ct_dims dims = parse_dims(input, either(dim, axis, None, "logsumexp"), "logsumexp")
    cdef bint keep = parse_keepdim(keepdim, keepdims, "logsumexp")
    cdef ct_dtype dtype = input.v.dtype if is_float(input.v.dtype) else default_dtype
    cdef Tensor out = reduced_lines(CT_LOGSUMEXP, input, dims, keep, dtype, -INFINITY, "logsumexp")
    if is_tracked(input):
        record(out, "logsumexp", logsumexp_rule, (input,), (input,), dims)
    return out


cdef object logsumexp_rule(Node node, g, list wanted):
    # Not exp(x - y), since y is rounded.
    return times(over_lines(node, g), shares(CT_SOFTMAX, widened(load(node, 0)), node.details))
