# Views of complex elements as pairs of real ones, and back. The gradient of each is the other, which makes the gradient
# of z equal to that of its real part plus i times that of its imaginary part. See Note [Complex numbers].


cdef Tensor split_parts(Tensor view):
    check_unchanged(ct_is_complex(view.v.dtype), view)
    check_ndim(view.v.shape.ndim + 1, "view_as_real")
    ct_view_as_real(&view.v)
    check_shape(&view.v.shape, "view_as_real")
    return view


cpdef Tensor as_real(Tensor z):
    cdef Tensor out = split_parts(view_of(parse_tensor(z, "view_as_real")))
    return finish(out, AS_REAL, (z,)) if is_watched(z) else out


cpdef Tensor as_complex(Tensor x, bint may_copy=True):
    cdef int last = parse_tensor(x, "view_as_complex").v.shape.ndim - 1
    if x.v.dtype not in (CT_F32, CT_F64) or last < 0 or x.v.shape.size[last] != 2:
        raise RuntimeError(
            "view_as_complex: expected float32 or float64 with a last dim of size 2, "
            f"not {dtype_name(x.v.dtype)} of shape {shape_of(x)}"
        )
    cdef bint has_pairs = ct_has_pairs(&x.v, x.storage.data)
    if not has_pairs and not may_copy:
        raise RuntimeError(
            "view_as_complex: the last dim must have stride 1, and the other strides and the offset must be even and "
            f"aligned, not {strides_of(&x.v)} and {offset_of(x)}; clone() the tensor in contiguous_format"
        )
    cdef Tensor out = view_of(x) if has_pairs else raw_copy(x, x.v.dtype, NULL, "view_as_complex")
    ct_view_as_complex(&out.v)
    return finish(out, AS_COMPLEX, (x,)) if is_watched(x) else out


cdef object as_real_rule(Task task, g):
    return as_complex(g)


cdef object as_complex_rule(Task task, g):
    return as_real(g)


cdef Primitive AS_REAL = built_in("view_as_real", families.PARTS, lambda z: as_real(z), as_real_rule)
cdef Primitive AS_COMPLEX = built_in("view_as_complex", families.PARTS, lambda x: as_complex(x), as_complex_rule)


cdef Tensor real_twin(Tensor x, Node node):
    """Return the elements of `x` as real ones, with the history that `node` would give them."""
    cdef Tensor twin = alias(x)
    if not ct_is_complex(x.v.dtype):
        twin.node = node
    elif node is None:
        split_parts(twin)
    else:
        link(split_parts(twin), AS_REAL, (node,), (), "view_as_real")
    return twin


cdef int take_history(Tensor x, Tensor twin) except -1:
    """Give `x` the history of its real twin."""
    if ct_is_complex(x.v.dtype):
        link(x, AS_COMPLEX, (twin.node,), (), "view_as_complex")
    else:
        x.node = twin.node
    return 0
