# Extremes with their positions: max, min, argmax and argmin.

from collections import namedtuple

cdef object ValuesAndIndices = namedtuple("ValuesAndIndices", "values indices", module=__name__)
globals()["ValuesAndIndices"] = ValuesAndIndices  # where pickle looks for it


cdef tuple locate(ct_reduction_op kind, Tensor x, dim, bint keepdim, bint with_values, str op):
    cdef ct_dims dims = ct_dim_bit(parse_dim(x, dim, op)) & ct_all_dims(x.v.shape.ndim)
    check_has_extreme(x, dims, IndexError, op)
    cdef Tensor positions = new_reduced(x, dims, CT_I64, op)
    cdef Tensor values = new_reduced(x, dims, x.v.dtype, op) if with_values else None
    cdef const ct_view *out = &values.v if with_values else NULL
    run_reduction(ct_reduction(kind, x.v.dtype, dims, &x.v, NULL, out, &positions.v, False), op)
    if is_tracing() and dims:
        note_collapse(positions, op, x, dims, (KEEPDIM, 1 if with_values else None))
        if with_values:
            note_collapse(values, op, x, dims, (KEEPDIM, 0))
    drop_reduced(positions, dims, keepdim)
    if with_values:
        drop_reduced(values, dims, keepdim)
        if is_tracked(x):
            record(values, op, located_rule, (x,), (positions,), dims)
    return values, positions


cdef object located_rule(Node node, g, list wanted):
    cdef ct_shape along
    ct_shape_copy(&along, input_shape(node, 0))
    ct_collapse_dims(&along, ~<ct_dims>node.details)
    chosen = reshaped(arange(ct_numel(&along)), &along) == with_reduced_dims(node, load(node, 0))
    return only_where(chosen, with_reduced_dims(node, g))


cdef define_located(str name, ct_reduction_op kind, Pointwise pairwise):
    cdef str arg_name = f"arg{name}"

    def extreme(input, dim=None, keepdim=False, *, other=None, axis=None, keepdims=None):
        cdef Tensor x = parse_tensor(input, name)
        cdef bint keep = parse_keepdim(keepdim, keepdims, name)
        dim = either(either(dim, axis, None, name), other, None, name)
        if other is not None or isinstance(dim, Tensor):
            if keep:
                raise TypeError(f"{name}: keepdim does not go with a second tensor")
            return apply2(pairwise, x, parse_tensor(dim, name))
        if dim is None:
            check_has_extreme(x, ct_all_dims(x.v.shape.ndim), RuntimeError, name)
            return reduced(kind, x, ct_all_dims(x.v.shape.ndim), keep, x.v.dtype, name)
        return tuple_new(ValuesAndIndices, locate(kind, x, dim, keep, True, name))

    def position(input, dim=None, keepdim=False, *, axis=None, keepdims=None):
        cdef Tensor x = parse_tensor(input, arg_name)
        cdef bint keep = parse_keepdim(keepdim, keepdims, arg_name)
        dim = either(dim, axis, None, arg_name)
        if x.v.dtype == CT_BOOL:
            raise RuntimeError(f"{arg_name}: not defined for bool")
        if dim is not None:
            return locate(kind, x, dim, keep, False, arg_name)[1]
        found = locate(kind, reshape_to_sizes(alias(x), (numel_of(x),), arg_name, True), 0, False, False, arg_name)[1]
        return found.view((1,) * x.v.shape.ndim) if keep else found

    word = f"{name}imum"
    synonyms(named(extreme, name, (
        f"Return the {word} of all elements; or `(values, indices)` along `dim`, where the first {word} gets the "
        f"gradient; or, given a second tensor, the {word} of each pair."
    )), name)
    synonyms(named(position, arg_name, (
        f"Return the index of the first {word} along `dim`, or in the flattened tensor. NaN counts as the {word}."
    )), arg_name)


define_located("max", CT_MAX, MAXIMUM)
define_located("min", CT_MIN, MINIMUM)
