# Variances, norms, and the sums that skip NaN.

# Variance


cdef Tensor deviations(Tensor x, ct_dims dims):
    """Return `x` minus its mean, which is not rounded first."""
    cdef Tensor out = mapped_lines(CT_DEVIATIONS, x, dims, "deviations")
    if is_tracked(x):
        record(out, "deviations", deviations_rule, (x,), (), dims)
    return out


cdef object deviations_rule(Node node, g, list wanted):
    return deviations(g, node.details)


cdef object var_rule(Node node, g, list wanted):
    return times(over_lines(node, over(g, load(node, 1) / 2)), deviations(load(node, 0), node.details))


cdef object std_rule(Node node, g, list wanted):
    return times(over_lines(node, over(g, load(node, 1))), relative_to(deviations(load(node, 0), node.details), node))


cdef Tensor relative_to(Tensor x, Node node):
    """Divide by the size that `node` saved last. Where that is 0 the subgradient is 0."""
    size = with_reduced_dims(node, load(node, -1))
    return x / apply3(WHERE, size == 0, INFINITY, size)


cdef tuple spread_and_mean(ct_line_op kind, Tensor x, ct_dims dims, bint keepdim, correction, bint with_mean, str op):
    if is_half(x.v.dtype) and is_tracked(x):  # the gradient needs the spread before it is rounded
        wide = spread_and_mean(kind, widened(x), dims, keepdim, correction, with_mean, op)
        return converted(wide[0], x.v.dtype), converted(wide[1], x.v.dtype) if with_mean else None
    cdef Tensor out = new_reduced(x, dims, x.v.dtype, op)
    cdef Tensor mean = new_reduced(x, dims, x.v.dtype, op) if with_mean else None
    cdef ct_line_call call = line_call(kind, x, dims, x.v.dtype, correction)
    freedom = max(<object>ct_reduced_count(&x.v.shape, dims) - correction, 0)
    if freedom == 0 and numel_of(out):
        warn(f"{op}: degrees of freedom is <= 0; the correction should be less than the number of values")
    call.result, call.second_result = &out.v, view_or_null(mean)
    run_lines(&call, op)
    if is_tracing() and not with_mean:
        note_collapse(out, op, x, dims, ((*KEEPDIM, ("correction", correction)), None), kind, correction)
    for result in (out, mean)[:1 + with_mean]:
        drop_reduced(result if numel_of(x) else filled(result, NAN), dims, keepdim)
    if is_tracked(x):
        if kind == CT_VAR:
            record(out, "var", var_rule, (x,), (x, freedom), dims)
        else:
            record(out, "std", std_rule, (x,), (x, freedom, out), dims)
        if with_mean:
            record(mean, "mean", mean_rule, (x,), (), dims)
    return out, mean


cdef define_spread(str name, ct_line_op kind, str doc):
    cdef bint with_mean = name.endswith("_mean")

    def function(input, dim=None, unbiased=None, keepdim=False, *, correction=None, axis=None, keepdims=None):
        cdef Tensor x = parse_floats(input, name)
        if (dim is True or dim is False) and unbiased is None:
            dim, unbiased = None, dim
        if unbiased is not None and correction is not None:
            raise TypeError(f"{name}: give either unbiased or correction")
        if correction is None:
            correction = 1 if unbiased is None else parse_flag(unbiased, name)
        cdef ct_dims dims = parse_dims(x, either(dim, axis, None, name), name)
        cdef bint keep = parse_keepdim(keepdim, keepdims, name)
        results = spread_and_mean(kind, x, dims, keep, parse_number(correction, name), with_mean, name)
        return results if with_mean else results[0]

    named(function, name, f"Return {doc} over `dim`, by default all. The divisor is the count less `correction`.")
    export(name, function if with_mean else attach(name, function))


define_spread("var", CT_VAR, "the variance")
define_spread("std", CT_STD, "the standard deviation")
define_spread("var_mean", CT_VAR, "the variance and the mean")
define_spread("std_mean", CT_STD, "the standard deviation and the mean")

# Norms


@_operation
def _norm(Tensor x not None, bint euclidean, dim, keepdim, str op):
    """Return the 2-norm or the 1-norm."""
    cdef ct_dims dims = parse_dims(parse_floats(x, op), dim, op)
    if euclidean and is_half(x.v.dtype) and is_tracked(x):  # the gradient needs the norm before it is rounded
        return converted(_norm(widened(x), True, dim, keepdim, op), x.v.dtype)
    cdef ct_line_op kind = CT_NORM_2 if euclidean else CT_NORM_1
    cdef Tensor out = reduced_lines(kind, x, dims, parse_flag(keepdim, op), x.v.dtype, 0, op)
    if is_tracked(x):
        record(out, "linalg_vector_norm", norm_rule, (x,), (x, out if euclidean else None), dims)
    return out


cdef object norm_rule(Node node, g, list wanted):
    x = load(node, 0)
    return times(over_lines(node, g), apply1(SIGN, x) if node.saved[1] is None else relative_to(x, node))


# Sums that skip NaN


cdef object nansum_rule(Node node, g, list wanted):
    x = load(node, 0)
    counts = x == x
    g = with_reduced_dims(node, g)
    return only_where(counts, over(widened(g), total_over(counts, node.details)) if node.op == "nanmean" else g)


cdef define_skipping(str name, ct_line_op kind, str doc):
    def function(input, dim=None, keepdim=False, *, dtype=None, axis=None, keepdims=None):
        cdef Tensor x = parse_floats(input, name) if kind == CT_NANMEAN else parse_tensor(input, name)
        cdef ct_dims dims = parse_dims(x, either(dim, axis, None, name), name)
        cdef ct_dtype result = parse_dtype(dtype, x.v.dtype if is_float(x.v.dtype) else CT_I64, name)
        cdef bint keep = parse_keepdim(keepdim, keepdims, name)
        if not is_float(result) and kind == CT_NANMEAN:
            raise RuntimeError(f"nanmean: expected a floating dtype=, not {dtype_name(result)}")
        if not is_float(result):
            if result == CT_BOOL:  # any other cast makes NaN 0
                x = (x == x) & (x != 0)
            return reduced(CT_SUM, x, dims, keep, result, name)
        cdef Tensor out = reduced_lines(kind, x, dims, keep, result, NAN if kind == CT_NANMEAN else 0, name)
        if is_tracked(x):
            record(out, name, nansum_rule, (x,), (x,), dims)
        return out

    synonyms(named(function, name, doc), name)


define_skipping("nansum", CT_NANSUM, "Sum over `dim`, by default all, taking NaN as 0.")
define_skipping("nanmean", CT_NANMEAN, "Average the values that are not NaN over `dim`, by default all.")
