# Changes to which elements a tensor object stands for: `.data`, and the in-place forms of the views.


cdef Tensor untracked_twin(Tensor x):
    """Return the same elements with neither the history nor the count of writes."""
    cdef Tensor twin = share(instance_of(type(x)), x) if x.traits else alias(x)
    cdef ct_storage *storage = ct_storage_twin(x.storage)
    if not storage:
        raise MemoryError
    ct_storage_release(twin.storage)
    twin.storage, twin.dim_names = storage, x.dim_names
    return twin


cdef inline void take_view(Tensor x, const ct_view *view) noexcept:
    process.rebindings += 1
    ct_view_copy(&x.v, view)


cdef int rebind(Tensor x, Tensor source, str op) except -1:
    """Make `x` stand for the elements of `source`. Autograd notices only a change of shape or dtype."""
    interrupt(None)
    require_object(x, op)
    require_object(source, op)
    # A kernel can bear a new address alone. But threads that never pause together would keep every old one alive.
    cdef bint moves_only = x.v.dtype == source.v.dtype and ct_same_strides(&x.v, &source.v) and not is_meta(source)
    if not moves_only or process.kept_bytes >= KEPT_LIMIT:
        wait_for_other_threads()
    cdef bint alike = x.v.dtype == source.v.dtype and ct_same_shape(&x.v.shape, &source.v.shape)
    cdef bint needs_new_leaf = node_of(x) is not None and not alike
    if alike and ct_same_elements(&x.v, &source.v) and x.storage.read_only == source.storage.read_only:
        return 0
    if needs_new_leaf and (has_history(x) or not ct_is_differentiable(source.v.dtype)):
        raise RuntimeError(
            f"{op}: a tensor that requires grad cannot become {dtype_name(source.v.dtype)} of shape "
            f"{shape_of(source)}, unless it is a leaf and stays floating"
        )
    cdef Tensor other = untracked_twin(source)
    other.storage.version = x.storage.version + (not alike)
    x.storage, other.storage = other.storage, x.storage
    if x.v.shape.ndim != source.v.shape.ndim:
        x.dim_names = source.dim_names
    take_view(x, &source.v)
    x.base = None
    x.rewrites = 0
    keep_until_idle(other, other.storage.bytes)
    if needs_new_leaf:
        renew_leaf(x)
    return 0


cdef int renew_leaf(Tensor x) except -1:
    set_requires_grad(x, False)
    return set_requires_grad(x, True)


cdef Tensor become_view(Tensor x, Op op, tuple args, dict kwargs):
    """Serve the in-place form of a view."""
    cdef str name = op.in_place.name
    interrupt(None)
    cdef Node previous = node_of(x)
    if previous is not None and has_history(x) != is_recording():
        raise RuntimeError(f"{name}: a leaf that requires grad needs no_grad() for this, and a result grad mode")
    cdef Tensor view = call_with_keywords(op, args, dict(kwargs))
    if wait_for_other_threads():
        return become_view(x, op, args, kwargs)  # since one of them may have changed the tensor
    take_view(x, &view.v)
    x.dim_names, x.stands_for = view.dim_names, view.stands_for
    mark_written(x)
    if view.node is not None:
        x.node = view.node
        move_owner(previous, view.node)
    elif previous is not None:
        renew_leaf(x)
    return x
