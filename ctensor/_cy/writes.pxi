# Writes to a tensor's elements.
#
# A write is checked first, and then cannot fail or be interrupted. One that autograd need not see runs its kernel on
# the destination. Any other computes its value out of place, copies it in, and rewrites the history.


cdef bint overlaps_itself(Tensor x, str op) except -1:
    cdef c_bool overlaps = False
    if ct_overlaps_itself(&x.v, &overlaps) != CT_OK:
        raise_status(CT_NO_MEMORY, op)
    return overlaps


cdef int check_writable(Tensor x, str op) except -1:
    if x.storage.read_only:
        raise RuntimeError(f"{op}: the tensor's memory is read-only; clone() it first")
    if overlaps_itself(x, op):
        raise RuntimeError(
            f"{op}: more than one element of the written-to tensor, of shape {shape_of(x)} and strides {x.stride()}, "
            "refers to a single memory location; clone() it first"
        )
    cdef Tensor base = base_of(x)
    if is_tracked(base) and not has_history(base):
        raise RuntimeError(
            f"{op}: {'' if base is x else 'a view of '}a leaf tensor that requires grad cannot be used in an in-place "
            "operation; write under no_grad()"
        )
    if tracing_threads and trace_stage == _REHEARSING:
        note(x, "rehearse_write", ())
    return 0


cdef bint needs_recording(Tensor x, a=None, b=None, c=None) except -1:
    """Tell whether autograd must see a write to `x` that reads the operands. Raise if it must but cannot."""
    cdef Tensor base = base_of(x)
    if not is_float(x.v.dtype) or not (is_tracked(base) or is_tracked(a) or is_tracked(b) or is_tracked(c)):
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
    """Return `source`, or an unrecorded copy of it if a write to `x` could change it."""
    return raw_copy(source, source.v.dtype, &source.v, "copy") if ct_may_overlap(&x.v, &source.v) else source


cdef inline Tensor apart_or_same(Tensor x, Tensor source):
    """Like `apart_from`, for a kernel that reads each element just before it writes the one in the same place."""
    return source if ct_same_elements(&x.v, &source.v) else apart_from(x, source)


cdef int check_fits(Tensor x, const ct_shape *shape, ct_dtype dtype, str op) except -1:
    if not ct_same_shape(&x.v.shape, shape):
        raise RuntimeError(f"{op}: a result of shape {shape_tuple(shape)} does not fit a tensor of shape {shape_of(x)}")
    return check_castable(dtype, x, op)


cdef inline int check_castable(ct_dtype dtype, Tensor x, str op) except -1:
    if ct_kind_of(dtype) > ct_kind_of(x.v.dtype):
        raise RuntimeError(f"{op}: result type {dtype_name(dtype)} can't be cast to {dtype_name(x.v.dtype)}")
    return 0


cdef int write_elements(Tensor x, source, str op) except -1:
    cdef ct_scalar element
    cdef ct_view scalar
    cdef Tensor values = None
    cdef tuple names = names_after_write(x, source, op)
    if is_tracing():
        note(x, "write", (source if isinstance(source, Tensor) else scalar_tensor(source, x.v.dtype, op),))
        x.labels = names
        return 0
    if isinstance(source, Tensor):
        values = apart_or_same(x, source)
    else:
        store_exactly(&element, x.v.dtype, source, op)
        scalar_view(&scalar, &element, x.v.dtype)
    x.labels = names
    mark_written(x)
    if values is not None and ct_same_elements(&x.v, &values.v):
        return 0
    return copy_elements(&x.v, &scalar if values is None else &values.v, op, False)


cdef Tensor assign(Tensor x, source, str op):
    """Write a number, or a tensor that broadcasts, to `x`, as a cast would. Return `x`."""
    check_writable(x, op)
    if isinstance(source, Tensor) and not ct_broadcasts_to(&(<Tensor>source).v.shape, &x.v.shape):
        raise RuntimeError(f"{op}: the shape {shape_of(source)} does not broadcast to {shape_of(x)}")
    cdef bint recording = needs_recording(x, source)
    cdef Node value = input_node(source)
    write_elements(x, source, op)
    if recording:
        rewrite_history(x, value, True, op)
    return x


cdef int rescue_saved(Tensor x, Node node, uint64_t newer_than) except -1:
    """Give the nodes behind a value for `x` their own copies of what they saved from its memory."""
    cdef Saved saved
    cdef Tensor copy
    if node is None or node._sequence <= newer_than:
        return 0
    for item in node.saved or ():
        if type(item) is Saved and (<Saved>item).tensor.storage == x.storage and not is_stale(item):
            saved = item
            copy = raw_copy(saved.tensor, saved.tensor.v.dtype, &saved.tensor.v, "copy")
            copy.node = node_of(saved.tensor)
            saved.tensor, saved.version = copy, copy.storage.version
    for source in node.inputs or ():
        rescue_saved(x, source, newer_than)
    return 0


cdef Tensor overwrite(Tensor x, Tensor result, str op, uint64_t newer_than=UINT64_MAX):
    """Write to `x` a result that was computed from it, by the nodes after `newer_than` or else by one. Return `x`."""
    check_writable(x, op)
    check_fits(x, &result.v.shape, result.v.dtype, op)
    cdef bint recording = needs_recording(x, result)
    cdef Node value = node_of(result)
    if recording and value is not None and not is_tracing():
        rescue_saved(x, value, min(newer_than, value._sequence - 1))
    write_elements(x, result, op)
    if recording:
        rewrite_history(x, value, False, op)
    return x


cdef Tensor update(Tensor x, function, tuple args, dict kwargs, str op):
    """Serve the in-place form of any function."""
    check_writable(x, op)
    cdef uint64_t before = nodes_made
    return overwrite(x, parse_tensor(function(*args, **kwargs), op), op, before)


cdef Tensor apply_directly(Pointwise op, PyObject **operands, Call *call, Tensor out):
    cdef list copies = []
    cdef tuple names = unify(out.labels, broadcast_names(operands, op.inputs, call.shape.ndim, op.name), op.name)
    for i in range(op.inputs):
        if isinstance(<object>operands[i], Tensor) and operands[i] != <PyObject *>out:
            copies.append(apart_or_same(out, <Tensor>operands[i]))
            call.views[i] = &(<Tensor>copies[len(copies) - 1]).v
    run_pointwise(op, call, &out.v, False)
    out.labels = names
    mark_written(out)
    return out


cdef Tensor apply_to(out, Pointwise op, a, b=None, c=None, d=None):
    """Run `op` into a new tensor if `out` is None, into `a` if it is IN_PLACE, and otherwise into `out`."""
    cdef PyObject *operands[CT_MAX_INPUTS]
    operands[:] = [<PyObject *>a, <PyObject *>b, <PyObject *>c, <PyObject *>d]
    return apply(op, operands) if out is None else apply_into(out, op, operands)


cdef Tensor apply_into(out, Pointwise op, PyObject **operands):
    cdef Call call
    cdef Tensor x = parse_tensor(<object>operands[0] if out is IN_PLACE else out, op.name)
    cdef uint64_t before = nodes_made
    cdef bint recording = needs_recording(x, <object>operands[1], <object>operands[2], <object>operands[3])
    prepare(&call, op, operands)
    if out is not IN_PLACE and (
        recording or is_tracked(<object>operands[0]) or not ct_same_shape(&call.shape, &x.v.shape)
    ):
        return deliver(out, apply(op, operands), op.name)
    check_writable(x, op.in_place_name)
    check_fits(x, &call.shape, CT_BOOL if op.kind == CT_PREDICATE else call.dtype, op.in_place_name)
    cdef bint rounds_twice = call.dtype != x.v.dtype and call.dtype != ct_compute_dtype(call.dtype)
    cdef bint needs_int64 = op.minds_wrapping and wraps_an_operand(operands, op.inputs, call.dtype)
    if recording or rounds_twice or needs_int64 or is_tracing():
        return overwrite(x, apply(op, operands), op.in_place_name, before)
    return apply_directly(op, operands, &call, x)


cdef object operate_in_place(Pointwise op, Tensor x, other):
    """Serve an augmented assignment."""
    if is_between_ops():
        return trace_call(_operate, (op, x, other, True))
    other = try_operand(other)
    return NotImplemented if other is None else apply_to(IN_PLACE, op, x, other)


cdef object deliver(out, result, str op):
    """Serve `out=`, for one result or a tuple of them. A tensor of the wrong shape is given new memory."""
    cdef tuple outs = as_tuple(out), results = as_tuple(result)
    cdef Tensor x, value
    if len(outs) != len(results) or is_sequence(out) != is_sequence(result):
        raise TypeError(f"{op}: out must be {f'{len(results)} tensors' if is_sequence(result) else 'a tensor'}")
    for destination, item in zip(outs, results):
        x = parse_tensor(destination, op)
        if not isinstance(item, Tensor):
            raise TypeError(f"{op}() got an unexpected keyword argument 'out'")
        if is_tracked(item) or is_tracked(x) or is_tracked(base_of(x)):
            raise RuntimeError(f"{op}: out= does not support automatic differentiation, but an argument requires grad")
        check_castable((<Tensor>item).v.dtype, x, op)
        check_writable(x, op)
        if ct_same_shape(&x.v.shape, &(<Tensor>item).v.shape):
            names_after_write(x, item, op)
        if numel_of(x) and not ct_same_shape(&x.v.shape, &(<Tensor>item).v.shape):
            warn(f"{op}: out was resized from shape {shape_of(x)} to {shape_of(item)}; pass an empty tensor instead")
    for x, value in zip(outs, results):
        if ct_same_shape(&x.v.shape, &value.v.shape):
            write_elements(x, value, op)
        else:
            rebind(x, raw_copy(value, x.v.dtype, NULL, op), op)
            x.labels = value.labels
    return tuple_new(type(result), outs) if isinstance(result, tuple) else out


@_method
def copy_(Tensor self not None, src=None, non_blocking=False, *, other=None):
    """Write the elements of `src`, also called `other`, broadcast and cast as needed, and return the tensor."""
    if (src is None) == (other is None):
        raise TypeError("copy_: expected the source once, as src or as other")
    src = other if src is None else src
    parse_flag(non_blocking, "copy_")  # on the CPU every copy has finished when it returns
    return assign(self, src if isinstance(src, Tensor) else parse_number(src, "copy_"), "copy_")


@_public
def fill_(Tensor input not None, value):
    """Set every element to a number or to a 0-d tensor's value, and return the tensor."""
    if isinstance(value, Tensor) and value.ndim:
        raise RuntimeError(f"fill_: expected a number or a 0-d tensor, not one of shape {shape_of(value)}")
    return assign(input, value if isinstance(value, Tensor) else parse_number(value, "fill_"), "fill_")


@_public
def zero_(Tensor input not None):
    """Set every element to zero, and return the tensor."""
    return assign(input, 0, "zero_")


def _in_place(Operation operation not None, str names=None):
    """Attach the in-place form of `operation` to Tensor, under each of `names` with an underscore."""
    def method(Tensor self not None, *args, **kwargs):
        kwargs["out"] = IN_PLACE
        return call_in_full(operation, (self, *args), kwargs)

    method.__wrapped__ = operation
    attach_in_place(method, names or operation.__name__)
    return operation


cdef attach_in_place(method, str names):
    first = names.split()[0]
    method = Operation(named(method, f"{first}_", f"The in-place form of `{first}`."))
    for name in names.split():
        attach(f"{name}_", method)
    return method
