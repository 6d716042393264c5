# Writes to a tensor's elements.
#
# A write is checked first, and then cannot fail or be interrupted. The general way is to compute the value out of
# place, copy it in, and rewrite the history. A `direct` op runs its kernel on the destination where nobody can tell.


cdef bint overlaps_itself(Tensor x, str op) except -1:
    cdef c_bool overlaps = False
    if ct_overlaps_itself(&x.v, &overlaps) != CT_OK:
        raise_status(CT_NO_MEMORY, op)
    return overlaps


cpdef int check_writable(Tensor x, str op) except -1:
    if x.storage.read_only:
        raise RuntimeError(f"{op}: the tensor's memory is read-only; clone() it first")
    if overlaps_itself(x, op):
        raise RuntimeError(
            f"{op}: more than one element of the written-to tensor, of shape {shape_of(x)} and strides "
            f"{strides_of(&x.v)}, refers to a single memory location; clone() it first"
        )
    cdef Tensor base = base_of(x)
    if is_tracked(base) and not has_history(base):
        raise RuntimeError(
            f"{op}: {'' if base is x else 'a view of '}a leaf tensor that requires grad cannot be used in an in-place "
            "operation; write under no_grad()"
        )
    if current_mode() is META_MODE and not is_meta(x):
        raise NotImplementedError(f"{op}: a meta tensor has no values to put into a tensor on the CPU")
    return 0


cdef int check_fits(Tensor x, const ct_shape *shape, ct_dtype dtype, str op) except -1:
    if not ct_same_shape(&x.v.shape, shape):
        raise RuntimeError(f"{op}: a result of shape {shape_tuple(shape)} does not fit a tensor of shape {shape_of(x)}")
    return check_castable(dtype, x, op)


cdef inline int check_castable(ct_dtype dtype, Tensor x, str op) except -1:
    if ct_kind_of(dtype) > ct_kind_of(x.v.dtype):
        raise RuntimeError(f"{op}: result type {dtype_name(dtype)} can't be cast to {dtype_name(x.v.dtype)}")
    return 0


cdef bint needs_recording(Tensor x, a=None, b=None, c=None) except -1:
    """Tell whether autograd must see a write to `x` that reads the operands. Raise if it must but cannot."""
    cdef Tensor base = base_of(x)
    if not ct_is_differentiable(x.v.dtype) or not (is_tracked(base) or is_tracked(a) or is_tracked(b) or is_tracked(c)):
        return is_tracked(x)
    if base is not x and x.rewrites <= NEVER_REFRESHED:
        raise RuntimeError(
            "a view that was created in no_grad mode, or inside a custom Function, cannot be modified inplace with "
            "grad mode enabled"
        )
    if base is not x and overlaps_itself(base, "write"):
        raise RuntimeError("a write to a view has no gradient if elements of its base share a memory location")
    return True


cdef inline void mark_written(Tensor x) noexcept:
    x.storage.version += 1


cdef Tensor apart_from(Tensor x, Tensor source):
    """Return `source`, or a raw copy of it if a write to `x` could change it."""
    return raw_copy(source, source.v.dtype, &source.v, "copy") if ct_may_overlap(&x.v, &source.v) else source


cdef inline Tensor apart_or_same(Tensor x, Tensor source):
    """Like `apart_from`, for a kernel that reads each element just before it writes the one in the same place."""
    return source if ct_same_elements(&x.v, &source.v) else apart_from(x, source)


cdef tuple names_after_write(Tensor x, source, str op):
    if not isinstance(source, Tensor) or (<Tensor>source).dim_names is None:
        return x.dim_names
    return families.POINTWISE.names((x, source), (), x, op)


cdef uint64_t UNRELATED = ~<uint64_t>0  # as `newer_than`: the value was not computed from the tensor


cpdef Tensor write_to(Tensor x, source, uint64_t newer_than, str op):
    """Write to `x` a number, or a tensor that the nodes after `newer_than` have computed from it. Return `x`.

    The caller has checked that it fits. This is the only write of which a mode hears.
    """
    cdef bint recording = needs_recording(x, source)
    cdef tuple names = names_after_write(x, source, op)
    cdef Node value = input_node(source)
    if recording and newer_than != UNRELATED:
        rescue_saved(x, saved_behind([value], newer_than))
    if is_observed() and current_mode().write(x, source, newer_than, op):
        x.dim_names = names
        return x
    if not isinstance(source, Tensor):
        fill_elements(x, source, OVERWRITES, op)
    elif not has_memory(x) or not ct_same_elements(&x.v, &(<Tensor>source).v):
        copy_elements(x, apart_from(x, source), OVERWRITES, op)
    x.dim_names = names
    mark_written(x)
    if recording:
        rewrite_history(x, value, newer_than == UNRELATED, op)
    return x


cpdef Tensor assign(Tensor x, source, str op):
    """Write a number, or a tensor that broadcasts, to `x`, as a cast would. Return `x`."""
    check_writable(x, op)
    if isinstance(source, Tensor) and not ct_broadcasts_to(&(<Tensor>source).v.shape, &x.v.shape):
        raise RuntimeError(f"{op}: the shape {shape_of(source)} does not broadcast to {shape_of(x)}")
    return write_to(x, source, UNRELATED, op)


cdef Tensor overwrite(Tensor x, Tensor result, uint64_t newer_than, str op):
    """Write to `x` a result that the nodes after `newer_than` have computed from it. Return `x`."""
    check_writable(x, op)
    check_fits(x, &result.v.shape, result.v.dtype, op)
    return write_to(x, result, newer_than, op)


cdef Tensor update(Tensor x, Op op, tuple args, dict kwargs):
    """Serve the in-place form of any op."""
    check_writable(x, op.in_place.name)
    cdef uint64_t before = process.nodes_made
    return overwrite(x, call_with_keywords(op, args, kwargs), before, op.in_place.name)


cpdef Tensor served(out, Tensor x, Tensor result, str op):
    """Serve the `out` of a `direct` op on `x`, with a result that was computed apart, by one node."""
    if out is None:
        return result
    return overwrite(x, result, process.nodes_made - 1, op) if out is IN_PLACE_MARK else deliver(out, result, op)


cdef object deliver(out, result, str op):
    """Serve `out=`, for one result or a tuple of them. A tensor of the wrong shape is given new memory."""
    cdef tuple outs = as_tuple(out), results = as_tuple(result)
    cdef Tensor x, value
    if len(outs) != len(results) or is_sequence(out) != is_sequence(result):
        raise TypeError(f"{op}: out must be {f'{len(results)} tensors' if is_sequence(result) else 'a tensor'}")
    for destination, value in zip(outs, results):
        x = parse_tensor(destination, op)
        if is_tracked(value) or is_tracked(x) or is_tracked(base_of(x)):
            raise RuntimeError(f"{op}: out= does not support automatic differentiation, but an argument requires grad")
        check_castable(value.v.dtype, x, op)
        check_writable(x, op)
        if ct_same_shape(&x.v.shape, &value.v.shape):
            names_after_write(x, value, op)
        elif numel_of(x):
            warn(f"{op}: out was resized from shape {shape_of(x)} to {shape_of(value)}; pass an empty tensor instead")
    for x, value in zip(outs, results):
        if ct_same_shape(&x.v.shape, &value.v.shape):
            write_to(x, value, UNRELATED, op)
        else:
            rebind(x, copied(value, x.v.dtype, False), op)
            x.dim_names = value.dim_names
    return tuple_new(type(result), outs) if isinstance(result, tuple) else out
