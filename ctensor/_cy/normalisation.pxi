# layer_norm and rms_norm. Below, `y` is the input normalised, before any weight or bias.


@cython.final
cdef class Normalisation:
    cdef str op
    cdef bint centres
    cdef ct_dims dims
    cdef ct_shape shape  # of the parameters
    cdef double eps


cdef Tensor normalise(Normalisation how, Tensor x, Tensor weight=None, Tensor bias=None):
    cdef Tensor out = new_tensor(&x.v.shape, x.v.dtype, how.op, x)
    cdef ct_line_call call = line_call(CT_LAYER_NORM if how.centres else CT_RMS_NORM, x, how.dims, x.v.dtype, how.eps)
    call.out, call.weight, call.bias = &out.v, view_or_null(weight), view_or_null(bias)
    run_lines(&call, how.op)
    if is_tracing():
        operands = tuple([operand for operand in (x, weight, bias) if operand is not None])
        note_along(out, how.op, operands, how.dims, (how, weight is not None, bias is not None))
    if is_tracked(x) or is_tracked(weight) or is_tracked(bias):
        kept = (x if is_tracked(x) or is_tracked(weight) else None, weight if is_tracked(x) else None)
        record(out, how.op, normalise_rule, (x, weight, bias), kept, how)
    return out


cdef list normalise_backward(Normalisation how, Tensor g, Tensor x, Tensor weight, list dtypes):
    """Return the gradients of x, the weight and the bias in `dtypes`, or None for those that have none, in one pass."""
    cdef list grads = [
        None if dtypes[i] is None else new_tensor(&how.shape if i else &g.v.shape, dtypes[i], how.op) for i in range(3)
    ]
    cdef ct_line_op kind = CT_LAYER_NORM_BACKWARD if how.centres else CT_RMS_NORM_BACKWARD
    if grads[0] is None and grads[1] is None:
        kind, x = CT_BIAS_BACKWARD, g
    cdef ct_line_call call = line_call(kind, x, how.dims, g.v.dtype, how.eps)
    call.g, call.weight, call.out = &g.v, view_or_null(weight), view_or_null(grads[0])
    call.weight_grad, call.bias_grad = view_or_null(grads[1]), view_or_null(grads[2])
    run_lines(&call, how.op)
    return grads if numel_of(g) else [None if grad is None else filled(grad, 0) for grad in grads]


cdef object normalise_rule(Node node, g, list wanted):
    cdef Normalisation how = node.details
    x, weight = load(node, 0), load(node, 1)
    dtypes = [pending and (<Pending>pending).node.dtype for pending in wanted]
    cdef list grads = normalise_backward(how, g, x, weight, dtypes)
    if is_tracked(g) or is_tracked(x) or is_tracked(weight):
        if wanted[0] is not None:
            link_normalise_backward(grads[0], how, g if weight is None else apply2(CHAIN, g, weight), x)
        for i in (1, 2):
            if wanted[i] is not None:
                terms = apply2(CHAIN, g, normalise(how, x)) if i == 1 else g
                if is_tracked(terms):
                    record(grads[i], "sum", parameter_sum_rule, (terms,))
    return grads


cdef object parameter_sum_rule(Node node, g, list wanted):
    return expanded(g, input_shape(node, 0))


cdef Tensor link_normalise_backward(Tensor out, Normalisation how, Tensor g, Tensor x):
    """Record `out` as the gradient of x for the gradient `g` of y. That map from `g` is linear and symmetric."""
    if is_tracked(g) or is_tracked(x):
        record(out, f"{how.op}_backward", normalise_backward_rule, (g, x), (g, x, out), how)
    return out


cdef object normalise_backward_rule(Node node, h, list wanted):
    cdef Normalisation how = node.details
    cdef ct_dims dims = how.dims
    g, x, from_g = load(node, 0), load(node, 1), load(node, 2)
    from_h = link_normalise_backward(normalise_backward(how, h, x, None, [node.dtype, None, None])[0], how, h, x)
    if wanted[1] is None:
        return from_h, None
    y, centred = normalise(how, x), deviations(x, dims) if how.centres else x
    terms = (
        apply2(CHAIN, mean_over(apply2(CHAIN, h, from_g), dims), y)
        + apply2(CHAIN, mean_over(apply2(CHAIN, h, y), dims), from_g)
        + apply2(CHAIN, mean_over(apply2(CHAIN, g, y), dims), from_h)
    )
    return from_h, over(terms, -apply1(SQRT, mean_over(centred * centred, dims) + how.eps))


cdef Tensor parse_parameter(Normalisation how, Tensor x, value, str role):
    if value is None:
        return None
    cdef Tensor parameter = parse_tensor(value, how.op)
    if not ct_same_shape(&parameter.v.shape, &how.shape):
        raise RuntimeError(
            f"{how.op}: the {role} has shape {shape_of(parameter)}, but normalized_shape is {shape_tuple(&how.shape)}"
        )
    if parameter.v.dtype not in (x.v.dtype, ct_compute_dtype(x.v.dtype)):
        raise RuntimeError(
            f"{how.op}: the {role} is {dtype_name(parameter.v.dtype)}, but the input is {dtype_name(x.v.dtype)}"
        )
    return parameter


cdef Tensor parse_and_normalise(str op, input, normalized_shape, weight, bias, eps):
    cdef Tensor x = parse_floats(input, op)
    cdef Normalisation how = Normalisation.__new__(Normalisation)
    if not is_sequence(normalized_shape):
        raise TypeError(f"{op}: normalized_shape must be a tuple of ints, not {type(normalized_shape).__name__}")
    parse_sizes(&how.shape, as_tuple(normalized_shape), op)
    if how.shape.ndim == 0 or shape_of(x)[-how.shape.ndim:] != shape_tuple(&how.shape):
        raise RuntimeError(
            f"{op}: normalized_shape {shape_tuple(&how.shape)} must be the last one or more sizes of the input's shape "
            f"{shape_of(x)}"
        )
    how.op, how.centres, how.eps = op, op == "layer_norm", parse_number(eps, op)
    how.dims = ct_all_dims(x.v.shape.ndim) & ~ct_all_dims(x.v.shape.ndim - how.shape.ndim)
    return normalise(how, x, parse_parameter(how, x, weight, "weight"), parse_parameter(how, x, bias, "bias"))


@_function
def layer_norm(input, normalized_shape, weight=None, bias=None, eps=1e-5):
    """Return `(input - mean) / sqrt(variance + eps) * weight + bias`, over the last dims, of `normalized_shape`."""
    return parse_and_normalise("layer_norm", input, normalized_shape, weight, bias, eps)


@_function
def rms_norm(input, normalized_shape, weight=None, eps=None):
    """Return `input / sqrt(mean(input ** 2) + eps) * weight`, over the last dims. `eps` defaults to the epsilon."""
    if eps is None:
        eps = DBL_EPSILON if parse_tensor(input, "rms_norm").v.dtype == CT_F64 else FLT_EPSILON
    return parse_and_normalise("rms_norm", input, normalized_shape, weight, None, eps)


@_operation
def _standardised(input, dim, eps, str op):
    """Return `layer_norm` without parameters, over any dims."""
    cdef Tensor x = parse_floats(input, op)
    cdef Normalisation how = Normalisation.__new__(Normalisation)
    how.op, how.centres, how.eps, how.dims = op, True, parse_number(eps, op), parse_dims(x, dim, op)
    return normalise(how, x)
