# Sums, means, products and extremes. The params of each are the dims, keepdim, and the result's dtype.


cdef inline int launch_reduction(ct_reduction call, str op, Tensor out, Tensor x, factor=None) except -1:
    return launch(<void *>ct_reduce, &call, ct_numel(&call.x.shape), NEW_RESULT, op, out, x, factor)


cdef Tensor reduced(ct_reduction_op kind, Tensor x, ct_dims dims, bint keepdim, ct_dtype dtype, str op):
    if ct_is_complex(x.v.dtype) or ct_is_complex(dtype):
        return complex_forms().reduced(REDUCTIONS[kind], x, dims, keepdim, DTYPES[dtype], op)
    if dtype == CT_U64 and kind >= CT_MIN:
        return unsigned_forms().values_of(reduced(kind, unsigned_forms().keys_of(x), dims, keepdim, CT_I64, op))
    cdef Tensor out = uninitialised_reduction(x, dims, dtype, op)
    launch_reduction(ct_reduction(kind, dtype, dims, &x.v, NULL, &out.v, NULL, False), op, out, x)
    drop_reduced(out, dims, keepdim)
    return finish(out, REDUCTIONS[kind], (x,), (dims, keepdim, DTYPES[dtype]), op) if is_watched(x) else out


cpdef inline Tensor total_over(Tensor x, ct_dims dims):
    return reduced(CT_SUM, x, dims, True, x.v.dtype if ct_is_differentiable(x.v.dtype) else CT_I64, "sum")


cpdef Tensor with_reduced_dims(Task task, Tensor result):
    """Return a reduction's result, or its gradient, in the shape that keepdim gives."""
    cdef ct_shape shape
    ct_shape_copy(&shape, input_shape(task.node, 0))
    ct_collapse_dims(&shape, task.node.params[0])
    return result if result.v.shape.ndim == shape.ndim else reshaped(result, &shape)


cpdef Tensor over_reduced_dims(Task task, Tensor g):
    """Return the gradient of a reduction's result, repeated along the dims that were reduced."""
    return expanded(with_reduced_dims(task, g), input_shape(task.node, 0))


cdef object sum_rule(Task task, g):
    return over_reduced_dims(task, converted(g, (<Node>task.node.inputs[0]).dtype))


cdef object mean_rule(Task task, g):
    return sum_rule(task, apply(DIV, g, ct_reduced_count(input_shape(task.node, 0), task.node.params[0])))


cdef Primitive reduction(str name, ct_reduction_op kind, Rule rule, tuple reads):
    def forward(Tensor x not None, ct_dims dims, bint keepdim, DType dtype not None):
        check_unchanged(kind < CT_MIN or ct_reduced_count(&x.v.shape, dims), x, dims)
        return reduced(kind, x, dims, keepdim, dtype.code, name)

    return built_in(name, families.REDUCTION, forward, rule, reads)


cdef tuple REDUCTIONS = (  # in the order of ct_reduction_op
    reduction("sum", CT_SUM, sum_rule, ()),
    reduction("mean", CT_MEAN, mean_rule, ()),
    reduction("prod", CT_PROD, NULL, ((0,),)),
    reduction("amin", CT_MIN, NULL, ((0, -1),)),
    reduction("amax", CT_MAX, NULL, ((0, -1),)),
)


cdef define_accumulation(str name, ct_reduction_op kind, str doc):
    def function(
        input: Tensor, dim: Dims | None = None, keepdim: Flag = False, *, dtype: DTypeLike | None = None
    ) -> Tensor:
        cdef ct_dims dims = parse_dims(input, dim, name)
        cdef ct_dtype result = input.v.dtype if kind == CT_MEAN or ct_is_differentiable(input.v.dtype) else CT_I64
        result = parse_dtype_code(dtype, result, name)
        if kind == CT_MEAN and not ct_is_differentiable(result):
            raise RuntimeError(f"mean: expected a floating tensor, or a floating dtype=, not {dtype_name(result)}")
        return reduced(kind, input, dims, parse_flag(keepdim, name), result, name)

    function.__doc__ = doc
    op(name=name, method=True, out=True, axis="dim", keepdims=True)(function)


define_accumulation("sum", CT_SUM, "Sum over `dim`: one dim, several, or by default all. Integers sum to int64.")
define_accumulation("mean", CT_MEAN, "Average over `dim`: one dim, several, or by default all.")
define_accumulation("prod", CT_PROD, "Multiply over `dim`: one dim, several, or by default all.")


cpdef int check_has_extreme(Tensor x, ct_dims dims, error, str op) except -1:
    if ct_reduced_count(&x.v.shape, dims) == 0:
        raise error(f"{op}: there is no extreme along an empty dim of shape {shape_of(x)}")
    return 0


cdef define_extreme(str name, ct_reduction_op kind, bint is_truth, str doc):
    def function(input: Tensor, dim: Dims | None = None, keepdim: Flag = False) -> Tensor:
        cdef ct_dims dims = parse_dims(input, dim, name)
        cdef bint keep = parse_flag(keepdim, name)
        if not is_truth:
            check_has_extreme(input, dims, RuntimeError if dim is None else IndexError, name)
            return reduced(kind, input, dims, keep, input.v.dtype, name)
        if numel_of(input):
            out = reduced(kind, input, dims, keep, CT_BOOL, name)
        else:
            out = reduced(CT_SUM, input, dims, keep, CT_I64, name) == (kind == CT_MAX)  # all counts are 0
        return converted(out, CT_U8) if input.v.dtype == CT_U8 else out

    function.__doc__ = doc
    op(name=name, method=True, out=True, axis="dim", keepdims=True)(function)


define_extreme("amax", CT_MAX, False, "Return the maximum over `dim`, by default all. Ties share the gradient.")
define_extreme("amin", CT_MIN, False, "Return the minimum over `dim`, by default all. Ties share the gradient.")
define_extreme("any", CT_MAX, True, "Tell whether any element along `dim`, by default all, is non-zero.")
define_extreme("all", CT_MIN, True, "Tell whether every element along `dim`, by default all, is non-zero.")


def launch_extremes(Tensor x not None, ct_dims dims, bint keepdim, bint largest, bint with_values, str op):
    """Return the positions of the first extremes along one dim; `with_values`, after the extremes themselves."""
    if x.v.dtype == CT_U64:
        keys = unsigned_forms().keys_of(x)
        return unsigned_forms().restored(launch_extremes(keys, dims, keepdim, largest, with_values, op))
    check_unchanged(True, x, dims)
    check_has_extreme(x, dims, IndexError, op)
    cdef Tensor positions = uninitialised_reduction(x, dims, CT_I64, op)
    cdef Tensor values = uninitialised_reduction(x, dims, x.v.dtype, op) if with_values else None
    cdef ct_reduction_op kind = CT_MAX if largest else CT_MIN
    cdef ct_reduction call = ct_reduction(kind, x.v.dtype, dims, &x.v, NULL, view_or_null(values), &positions.v, False)
    launch_reduction(call, op, positions, x)
    drop_reduced(positions, dims, keepdim)
    return (drop_reduced(values, dims, keepdim), positions) if with_values else positions
