# Stand-ins: tensors without memory that a mode has made for values which it holds elsewhere, or has yet to compute.


def stand_in(shape, DType dtype not None, Tensor model=None):
    """Return a contiguous stand-in; or one that lies in its storage as `model[0]` does."""
    cdef Tensor out = Tensor.__new__(Tensor)
    parse_shape(&out.v.shape, tuple(shape), "vmap")
    out.v.dtype = dtype.code
    ct_set_contiguous_strides(&out.v)
    cdef int64_t size = numel_of(out) * dtype.itemsize if model is None else model.storage.bytes
    give_storage(out, storage_without_memory(False, size), size, "vmap")
    if model is not None:
        ct_view_copy(&out.v, &model.v)
        ct_view_squeeze(&out.v, 1)
        out.v.data = out.storage.data + (model.v.data - model.storage.data)
    return out


def stands_for(Tensor x not None):
    """Return what a mode has noted on a stand-in, or None."""
    return x.stands_for


def set_stands_for(Tensor x not None, value):
    x.stands_for = value


cdef int take_storage(Tensor x, Tensor real) except -1:
    cdef ct_storage *old = x.storage
    x.storage = ct_storage_retain(real.storage)
    ct_storage_release(old)
    return 0


cdef int become(Tensor x, Tensor real) except -1:
    """Give a stand-in the elements and the history that it stood for. It keeps its strides where those will do."""
    if x.v.dtype != real.v.dtype or not ct_same_shape(&x.v.shape, &real.v.shape):
        check_unchanged(False, real)
    x.node, x.v.data = node_of(real), real.v.data
    for d in range(x.v.shape.ndim):
        if x.v.shape.size[d] > 1:
            x.v.stride[d] = real.v.stride[d]
    return take_storage(x, real)


cpdef Tensor laid_out(Tensor x, tuple strides, bint copies=False):
    """Return `x`, or a copy, with dense `strides`; or if they are None, with any that repeat no element."""
    cdef ct_view model
    ct_view_copy(&model, &x.v)
    for d in range(model.shape.ndim):
        if strides is not None:
            model.stride[d] = strides[d]
        copies |= model.shape.size[d] > 1 and (model.stride[d] != x.v.stride[d] or model.stride[d] == 0)
    return copy_with_layout(x, x.v.dtype, &model) if copies else x


cpdef Tensor laid_out_like(Tensor x, Tensor model):
    """Return `x`, or a copy, with the strides of a dense stand-in. A further first dim of `x` goes outermost."""
    if x.v.shape.ndim == model.v.shape.ndim and not ct_same_shape(&x.v.shape, &model.v.shape):
        return x
    return laid_out(x, (max(numel_of(model), 1),) * (x.v.shape.ndim - model.v.shape.ndim) + strides_of(&model.v))
