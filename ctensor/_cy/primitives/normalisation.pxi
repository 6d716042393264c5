# layer_norm and rms_norm. The operands are the input, the weight and the bias; the params are the dims and eps.


cdef Tensor normalised(Primitive primitive, Tensor x, Tensor weight, Tensor bias, ct_dims dims, double eps, str op):
    cdef Tensor out = uninitialised(&x.v.shape, x.v.dtype, op)
    cdef ct_line_op kind = CT_LAYER_NORM if primitive is LAYER_NORM else CT_RMS_NORM
    cdef ct_line_call call = line_call(kind, x, dims, x.v.dtype, eps)
    call.out, call.weight, call.bias = &out.v, view_or_null(weight), view_or_null(bias)
    launch(<void *>ct_run_lines, &call, numel_of(x), NEW_RESULT, op, out, x, weight, bias)
    if is_watched(x) or is_watched(weight) or is_watched(bias):
        return finish(out, primitive, (x, weight, bias), (dims, eps), op)
    return out


cpdef list launch_norm_backward(Primitive forward, Tensor g, Tensor x, Tensor weight, ct_dims dims, double eps, dtypes):
    """Return the gradients of x, the weight and the bias in `dtypes`, or None for those that have none, in one pass."""
    cdef ct_view parameter
    ct_view_copy(&parameter, &g.v)
    ct_view_squeeze(&parameter, ct_all_dims(g.v.shape.ndim) & ~dims)
    cdef list grads = [
        dtype and uninitialised(&parameter.shape if i else &g.v.shape, (<DType?>dtype).code, forward.name)
        for i, dtype in enumerate(dtypes)
    ]
    cdef ct_line_op kind = CT_LAYER_NORM_BACKWARD if forward is LAYER_NORM else CT_RMS_NORM_BACKWARD
    if grads[0] is None and grads[1] is None:
        kind, x = CT_BIAS_BACKWARD, g
    cdef ct_line_call call = line_call(kind, x, dims, g.v.dtype, eps)
    call.g, call.weight, call.out = &g.v, view_or_null(weight), view_or_null(grads[0])
    call.weight_grad, call.bias_grad = view_or_null(grads[1]), view_or_null(grads[2])
    cdef list made = [grad for grad in grads if grad is not None]
    launch(<void *>ct_run_lines, &call, numel_of(g), NEW_RESULT, forward.name, made[0], g, x, weight)
    for grad in () if numel_of(g) else made:
        fill_elements(grad, 0, NEW_RESULT, forward.name)
    return grads


cdef object normalisation_rule(Task task, g):
    cdef Node node = task.node
    if needs_primitives():
        return node.primitive.vjp(task, g)
    dtypes = [source and DTYPES[(<Task>source).node.dtype] for source in task.wanted]
    dims, eps = node.params
    return launch_norm_backward(node.primitive, g, load(node, 0), load(node, 1), dims, eps, dtypes)


cdef Primitive normalisation(str name):
    def forward(Tensor x not None, Tensor weight, Tensor bias, ct_dims dims, double eps):
        check_unchanged(ct_is_float(x.v.dtype), x, dims)
        return normalised(primitive, x, weight, bias, dims, eps, name)

    primitive = built_in(name, families.NORMALISATION, forward, normalisation_rule, ((0, 1), (0,), ()))
    return primitive


cdef Primitive LAYER_NORM = normalisation("layer_norm"), RMS_NORM = normalisation("rms_norm")


cdef Tensor parse_parameter(Tensor parameter, str role, const ct_shape *shape, Tensor x, str op):
    if parameter is not None and not ct_same_shape(&parameter.v.shape, shape):
        raise RuntimeError(
            f"{op}: the {role} has shape {shape_of(parameter)}, but normalized_shape is {shape_tuple(shape)}"
        )
    if parameter is not None and parameter.v.dtype not in (x.v.dtype, ct_compute_dtype(x.v.dtype)):
        raise RuntimeError(
            f"{op}: the {role} is {dtype_name(parameter.v.dtype)}, but the input is {dtype_name(x.v.dtype)}"
        )
    return parameter


cdef Tensor parse_and_normalise(Primitive primitive, Tensor x, normalized_shape, Tensor weight, Tensor bias, eps):
    cdef str op = primitive.name
    cdef ct_shape shape
    parse_floats(x, op)
    if not is_sequence(normalized_shape):
        raise TypeError(f"{op}: normalized_shape must be a tuple of ints, not {type(normalized_shape).__name__}")
    parse_sizes(&shape, as_tuple(normalized_shape), op)
    cdef double epsilon = parse_number(eps, op)
    if shape.ndim == 0 or shape_of(x)[-shape.ndim:] != shape_tuple(&shape):
        raise RuntimeError(
            f"{op}: normalized_shape {shape_tuple(&shape)} must be the last one or more sizes of the input's shape "
            f"{shape_of(x)}"
        )
    cdef ct_dims dims = ct_all_dims(x.v.shape.ndim) & ~ct_all_dims(x.v.shape.ndim - shape.ndim)
    weight, bias = parse_parameter(weight, "weight", &shape, x, op), parse_parameter(bias, "bias", &shape, x, op)
    return normalised(primitive, x, weight, bias, dims, epsilon, op)


@op(out=True)
def layer_norm(
    input: Tensor, normalized_shape: Ints, weight: Tensor | None = None, bias: Tensor | None = None, eps: Number = 1e-5
) -> Tensor:
    """Return `(input - mean) / sqrt(variance + eps) * weight + bias`, over the last dims, of `normalized_shape`."""
    return parse_and_normalise(LAYER_NORM, input, normalized_shape, weight, bias, eps)


@op(out=True)
def rms_norm(input: Tensor, normalized_shape: Ints, weight: Tensor | None = None, eps: Number | None = None) -> Tensor:
    """Return `input / sqrt(mean(input ** 2) + eps) * weight`, over the last dims. `eps` defaults to the epsilon."""
    if eps is None:
        eps = DBL_EPSILON if input.v.dtype == CT_F64 else FLT_EPSILON
    return parse_and_normalise(RMS_NORM, input, normalized_shape, weight, None, eps)
