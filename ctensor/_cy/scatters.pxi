# Writing by an index tensor or a mask. Each op has a form that returns a copy, and one that writes in place.


cdef Tensor scatter_into(ct_transfer how, Tensor x, Selection selection, Tensor source, str op, bint in_place):
    if not in_place:
        return scattered(how, x, selection, source, op)
    check_writable(x, op)
    cdef Tensor result = alias(x)
    if needs_recording(x, source):  # the rule reads no elements, so even a recorded write needs no copy of `x`
        record_scatter(result, how, x, selection, source, op)
    if ct_numel(&selection.picked.shape) // 16 <= max(numel_of(x), 1 << 20):
        transfer(how, x, selection, apart_from(x, source), op, False)
    else:  # an expanded index can ask for days of work, so Ctrl-C must be able to stop it; the copy costs little
        draft = raw_copy(x, x.v.dtype, &x.v, op)
        transfer(how, draft, selection, source, op)
        copy_elements(&result.v, &draft.v, op, False)
    mark_written(x)
    if result.node is not None:
        rewrite_history(x, result.node, False, op)
    return x


cdef publish_both(define, str name, str doc):
    """Publish `define(op, in_place)` as the function and method `name`, and as the method that writes in place."""
    synonyms(named(define(name, False), name, doc), name)
    attach_in_place(define(f"{name}_", True), name)


cdef int check_source_dtype(Tensor x, Tensor source, str op) except -1:
    if source.v.dtype != x.v.dtype:
        raise RuntimeError(f"{op}: the source must be {dtype_name(x.v.dtype)} too, not {dtype_name(source.v.dtype)}")
    return 0


cdef Tensor fill_value(value, ct_dtype dtype, str op):
    """Return a number or a 0-d tensor as a 0-d tensor of `dtype`."""
    if not isinstance(value, Tensor):
        return scalar_tensor(parse_number(value, op), dtype, op)
    if (<Tensor>value).v.shape.ndim:
        raise RuntimeError(f"{op}: the value must be a number or a 0-d tensor, not of shape {shape_of(value)}")
    return converted(value, dtype)


# An element for each index


cdef Tensor scatter_source(Tensor x, Tensor index, Tensor source, str op):
    """Return the corner of `source` that has the shape of `index`."""
    check_source_dtype(x, source, op)
    if ct_same_shape(&source.v.shape, &index.v.shape):
        return source
    check_covers(source, "a source", index, CT_NO_DIM, op)
    cdef Ranges corner
    select_all(&corner, &source.v.shape)
    if numel_of(index) == 0:
        source = flatten(source)[:0]
    else:
        for d in range(source.v.shape.ndim):
            corner.lengths.size[d] = size_along(index, d)
        source = sliced(source, &corner)
    return reshaped(source, &index.v.shape)


def _define_scatter(str op, bint in_place):
    def function(Tensor input not None, dim=None, index=None, src=None, *, value=None, reduce=None, axis=None):
        if (src is None) == (value is None):
            raise TypeError(f"{op}: expected either src or value")
        if reduce not in (None, "add", "multiply"):
            raise RuntimeError(f"{op}: reduce must be 'add' or 'multiply', not {reduce!r}")
        cdef ct_transfer how = CT_ASSIGN if reduce is None else CT_ACCUMULATE if reduce == "add" else CT_MULTIPLY
        cdef int d = parse_dim(input, either(dim, axis, None, op), op)
        selection = elements_along(input, d, parse_tensor(index, op), op)
        if isinstance(src, Tensor):
            source = scatter_source(input, index, src, op)
        else:
            source = fill_value(value if src is None else src, input.v.dtype, op)
        return scatter_into(how, input, selection, source, op, in_place)

    return function


def _define_scatter_add(str op, bint in_place):
    def function(Tensor input not None, dim=None, index=None, src=None, *, axis=None):
        cdef int d = parse_dim(input, either(dim, axis, None, op), op)
        selection = elements_along(input, d, parse_tensor(index, op), op)
        source = scatter_source(input, index, parse_tensor(src, op), op)
        return scatter_into(CT_ACCUMULATE, input, selection, source, op, in_place)

    return function


publish_both(_define_scatter, "scatter", """Return a copy with `src`, a tensor or a number, put where `gather` reads.

    Of several elements for one place, the last in row-major order stays, unless `reduce` is "add" or "multiply".
    """)
publish_both(_define_scatter_add, "scatter_add", "Return a copy with `src` added, in order, where `gather` reads.")

# A slice for each index


cdef Tensor slice_source(Tensor x, int dim, Selection selection, source, str op):
    cdef Tensor slices = parse_tensor(source, op)
    check_source_dtype(x, slices, op)
    if not ct_same_shape(&slices.v.shape, &selection.picked.shape):
        raise IndexRangeError(
            f"{op}: these indices along dim {dim} of a tensor of shape {shape_of(x)} need a source of shape "
            f"{shape_tuple(&selection.picked.shape)}, not {shape_of(slices)}"
        )
    return slices


def _define_index_add(str op, bint in_place):
    def function(Tensor input not None, dim=None, index=None, source=None, *, alpha=1, axis=None):
        cdef int d = parse_dim(input, either(dim, axis, None, op), op)
        alpha = parse_number(alpha, op)
        selection = slices_along(input, d, parse_tensor(index, op), op)
        slices = slice_source(input, d, selection, source, op)
        if alpha != 1 and is_half(input.v.dtype):  # the products must not be rounded before they are added
            total = scattered(CT_ACCUMULATE, widened(input), selection, apply2(MUL, widened(slices), alpha), op)
            return overwrite(input, total, op) if in_place else converted(total, input.v.dtype)
        if alpha != 1:
            factor = alpha if is_float(input.v.dtype) else scalar_tensor(alpha, input.v.dtype, op)
            slices = apply2(MUL, slices, factor)
        return scatter_into(CT_ACCUMULATE, input, selection, slices, op, in_place)

    return function


def _define_index_copy(str op, bint in_place):
    def function(Tensor input not None, dim=None, index=None, source=None, *, axis=None):
        cdef int d = parse_dim(input, either(dim, axis, None, op), op)
        selection = slices_along(input, d, parse_tensor(index, op), op)
        return scatter_into(CT_ASSIGN, input, selection, slice_source(input, d, selection, source, op), op, in_place)

    return function


def _define_index_fill(str op, bint in_place):
    def function(Tensor input not None, dim=None, index=None, value=None, *, axis=None):
        cdef int d = parse_dim(input, either(dim, axis, None, op), op)
        check_index_dtype(parse_tensor(index, op), op, IndexError)
        selection = slices_along(input, d, index, op, True)
        return scatter_into(CT_ASSIGN, input, selection, fill_value(value, input.v.dtype, op), op, in_place)

    return function


publish_both(_define_index_add, "index_add", "Return a copy with `alpha * source` added where `index_select` reads.")
publish_both(_define_index_copy, "index_copy", "Return a copy with `source` put where `index_select` reads.")
publish_both(_define_index_fill, "index_fill", "Return a copy with `value` put where `index_select` reads.")

# By a key


cdef Tensor fitted(Tensor value, const ct_shape *shape, str op):
    """Return `value` without the leading dims of size 1 that `shape` lacks, having checked that it broadcasts."""
    cdef int extra = 0
    while extra < value.v.shape.ndim - shape.ndim and value.v.shape.size[extra] == 1:
        extra += 1
    cdef Tensor source = squeezed(value, ct_all_dims(extra)) if extra else value
    if not ct_broadcasts_to(&source.v.shape, shape):
        raise RuntimeError(f"{op}: a value of shape {shape_of(value)} does not broadcast to {shape_tuple(shape)}")
    return source


cdef int set_item(Tensor x, key, value) except -1:
    cdef str op = "index_put_"
    cdef tuple items = key_items(key)
    cdef int consumed = basic_dims(items)
    cdef Tensor part
    value = parse_operand(value, "setitem")
    if consumed >= 0:
        part = basic_index(x, items, consumed)
        assign(part, fitted(value, &part.v.shape, "setitem") if isinstance(value, Tensor) else value, "setitem")
        return 0
    cdef Selection selection = parse_key(x, items, op)
    if not isinstance(value, Tensor):
        value = scalar_tensor(value, x.v.dtype, op)
    elif numel_of(value) == 1:
        value = converted(value, x.v.dtype)
    check_source_dtype(x, value, op)
    scatter_into(CT_ASSIGN, x, selection, fitted(value, &selection.picked.shape, op), op, True)
    return 0


def _define_index_put(str op, bint in_place):
    def function(Tensor input not None, indices, Tensor values not None, accumulate=False):
        if not is_sequence(indices):
            raise TypeError(f"{op}: the indices must be a tuple of tensors, not {type(indices).__name__}")
        cdef ct_transfer how = CT_ACCUMULATE if parse_flag(accumulate, op) else CT_ASSIGN
        cdef tuple key = tuple([parse_tensor(index, op) for index in indices])
        if not key:
            raise RuntimeError(f"{op}: there is no index")
        # True only adds a dim of size 1, and makes a key of 0-d tensors an advanced one.
        cdef Selection selection = parse_key(input, key if basic_dims(key) < 0 else (True, *key), op)
        check_source_dtype(input, values, op)
        return scatter_into(how, input, selection, fitted(values, &selection.picked.shape, op), op, in_place)

    return function


publish_both(_define_index_put, "index_put", "Return a copy with `values` put, or added, where `input[indices]` reads.")

# By a mask


def _define_masked_fill(str op, bint in_place):
    def function(Tensor input not None, Tensor mask not None, value):
        check_mask(mask, op)
        cdef ct_shape shape
        ct_shape_copy(&shape, &input.v.shape)
        if not ct_broadcast_shape(&shape, &mask.v.shape) or (in_place and not ct_same_shape(&shape, &input.v.shape)):
            raise RuntimeError(f"{op}: a mask of shape {shape_of(mask)} does not fit a tensor of {shape_of(input)}")
        names_after_write(input, mask, op)
        filler = fill_value(value, input.v.dtype, op)
        if not in_place:
            return as_contiguous(apply3(WHERE, mask, filler, input))
        check_writable(input, op)
        if needs_recording(input, filler):
            return overwrite(input, apply3(WHERE, mask, filler, input), op)
        return apply_to(input, WHERE, mask, filler, input)

    return function


publish_both(_define_masked_fill, "masked_fill", "Return a copy with `value` wherever the bool tensor `mask` holds.")
