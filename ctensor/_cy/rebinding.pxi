# Changes to which elements a tensor object stands for: `.data`, and the in-place forms of the views.

cdef uint64_t rebindings = 0


cdef Tensor untracked_twin(Tensor x):
    """Return the same elements with neither the history nor the count of writes."""
    cdef Tensor twin = alias(x)
    cdef ct_storage *storage = ct_storage_twin(x.storage)
    if not storage:
        raise MemoryError
    ct_storage_release(twin.storage)
    twin.storage = storage
    return twin


cdef inline void take_view(Tensor x, const ct_view *view) noexcept:
    global rebindings
    rebindings += 1
    ct_view_copy(&x.v, view)


cdef int rebind(Tensor x, Tensor source, str op) except -1:
    """Make `x` stand for the elements of `source`. Autograd notices only a change of shape or dtype."""
    end_trace(f"`{op}` gives a tensor other memory")
    # A kernel can bear a new address alone. But threads that never pause together would keep every old one alive.
    if x.v.dtype != source.v.dtype or not ct_same_strides(&x.v, &source.v) or kept_bytes >= KEPT_LIMIT:
        wait_for_other_threads()
    cdef bint alike = x.v.dtype == source.v.dtype and ct_same_shape(&x.v.shape, &source.v.shape)
    cdef bint needs_new_leaf = node_of(x) is not None and not alike
    if alike and ct_same_elements(&x.v, &source.v) and x.storage.read_only == source.storage.read_only:
        return 0
    if needs_new_leaf and (has_history(x) or not is_float(source.v.dtype)):
        raise RuntimeError(
            f"{op}: a tensor that requires grad cannot become {dtype_name(source.v.dtype)} of shape "
            f"{shape_of(source)}, unless it is a leaf and stays floating"
        )
    cdef Tensor other = untracked_twin(source)
    other.storage.version = x.storage.version + (not alike)
    x.storage, other.storage = other.storage, x.storage
    if x.v.shape.ndim != source.v.shape.ndim:
        x.labels = source.labels
    take_view(x, &source.v)
    x.base = None
    x.rewrites = 0
    keep_until_idle(other)
    if needs_new_leaf:
        renew_leaf(x)
    return 0


cdef int renew_leaf(Tensor x) except -1:
    set_requires_grad(x, False)
    return set_requires_grad(x, True)


@_method
def detach_(Tensor self not None):
    """Cut the tensor off from its history, and return it. A view cannot be."""
    if self.base is not None:
        raise RuntimeError("detach_: a view cannot be detached in place; use detach()")
    if self.node is not None:
        self.node.keeper = None
        self.node = None
    return self


cdef define_view_in_place(str name):
    operation = getattr(Tensor, name)

    def method(Tensor self not None, *args, **kwargs):
        cdef Node previous = node_of(self)
        if previous is not None and has_history(self) != is_recording():
            raise RuntimeError(f"{name}_: a leaf that requires grad needs no_grad() for this, and a result grad mode")
        cdef Tensor view = operation(self, *args, **kwargs)
        if wait_for_other_threads():
            return method(self, *args, **kwargs)  # since one of them may have changed the tensor
        take_view(self, &view.v)
        self.labels = view.labels
        mark_written(self)
        if view.node is not None:
            self.node = view.node
            move_keeper(previous, view.node)
        elif previous is not None:
            renew_leaf(self)
        return self

    method.__wrapped__ = operation
    attach_in_place(method, name)


for _name in ("squeeze", "unsqueeze", "t", "transpose", "swapaxes", "swapdims"):
    define_view_in_place(_name)
