# Joining tensors along a dim. The gradient cuts the result up again.


cdef tuple parse_pieces(tensors, str op):
    if not is_sequence(tensors):
        raise TypeError(f"{op}: expected a tuple or list of tensors, not {type(tensors).__name__}")
    cdef tuple pieces = tuple(tensors)
    for piece in pieces:
        parse_tensor(piece, op)
    return pieces


cdef Tensor holder_of(dim, tuple pieces, Tensor model):
    """Return a piece like `model` in which to look up `dim`: if that is a name, not every piece need have it."""
    for piece in pieces if isinstance(dim, str) else ():
        if dim in names_of(piece) and (<Tensor>piece).v.shape.ndim == model.v.shape.ndim:
            return piece
    return model


cdef inline bint is_placeholder(Tensor piece) noexcept:
    """Tell whether the shape is (0,), which `cat` accepts beside any other."""
    return piece.v.shape.ndim == 1 and piece.v.shape.size[0] == 0


cdef inline int64_t length_in(Tensor piece, const ct_shape *whole, int dim) noexcept:
    if piece.v.shape.ndim == whole.ndim:
        return piece.v.shape.size[dim]
    return 0 if is_placeholder(piece) else 1


cdef Tensor joined(Primitive primitive, tuple pieces, const ct_shape *shape, int dim):
    """Join pieces whose shapes have been checked, as `ct_join` does."""
    cdef Tensor piece, out
    cdef ct_dtype dtype = (<Tensor>pieces[0]).v.dtype
    cdef bint watched = False
    cdef Py_ssize_t count = len(pieces), i
    cdef const ct_view **views = <const ct_view **>PyMem_Malloc(count * sizeof(void *))
    cdef ct_join_call call
    if not views:
        raise_status(CT_NO_MEMORY, primitive.name)
    try:
        for i in range(count):
            piece = <Tensor>pieces[i]
            views[i], dtype, watched = &piece.v, ct_promote(dtype, piece.v.dtype), watched or is_watched(piece)
        out = uninitialised(shape, dtype, primitive.name)
        call = ct_join_call(&out.v, dim, count, views)
        launch(<void *>ct_join, &call, numel_of(out), NEW_RESULT, primitive.name, out, pieces)
    finally:
        PyMem_Free(views)
    if not watched:
        return out
    return finish(out, primitive, pieces, (dim, tuple([length_in(piece, shape, dim) for piece in pieces])))


cdef object join_rule(Task task, g):
    cdef Node node = task.node
    cdef int dim = node.params[0]
    cdef tuple lengths = node.params[1]
    cdef list contributions = [None] * len(lengths)
    cdef const ct_shape *shape
    cdef Ranges ranges
    select_all(&ranges, &node.shape)
    for i in range(len(lengths)):
        ranges.lengths.size[dim] = lengths[i]
        if task.wanted[i] is not None:
            shape = input_shape(node, i)
            if ct_numel(shape) == 0:
                contributions[i] = filled(shape, node.dtype, 0, "backward")
            else:
                contributions[i] = sliced(g, &ranges, ct_dim_bit(dim) if shape.ndim < node.shape.ndim else 0)
        ranges.start[dim] += ranges.lengths.size[dim]
    return contributions


# The params are the dim and the length of each piece.
cdef Primitive CAT = built_in("cat", families.CAT, lambda *args: concatenated(args[:-2], args[-2]), join_rule)
cdef Primitive STACK = built_in("stack", families.STACK, lambda *args: stacked(args[:-2], args[-2]), join_rule)


cdef Tensor concatenated(tuple pieces, dim):
    if not pieces:
        raise ValueError("cat: expected at least one tensor")
    cdef Tensor piece, model = pieces[0]
    for piece in pieces:
        if piece.v.shape.ndim == 0:
            raise RuntimeError("cat: a 0-d tensor has no dim to join along; see stack")
        if is_placeholder(model):
            model = piece
    if is_placeholder(model) and type(dim) is int:
        dim = 0
    cdef int d = parse_dim(holder_of(dim, pieces, model), dim, "cat")
    cdef int64_t total = 0
    cdef ct_shape shape
    ct_shape_copy(&shape, &model.v.shape)
    for piece in pieces:
        if is_placeholder(piece):
            continue
        shape.size[d] = length_in(piece, &shape, d)
        if not ct_same_shape(&shape, &piece.v.shape):
            raise RuntimeError(f"cat: the shapes {shape_of(model)} and {shape_of(piece)} differ outside dim {d}")
        if shape.size[d] > INT64_MAX - total:
            raise_status(CT_OVERFLOW, "cat")
        total += shape.size[d]
    shape.size[d] = total
    return joined(CAT, pieces, &shape, d)


cdef Tensor stacked(tuple pieces, dim):
    if not pieces:
        raise RuntimeError("stack: expected at least one tensor")
    cdef Tensor piece, model = pieces[0]
    cdef int d = parse_new_dim(holder_of(dim, pieces, model), dim, "stack")
    check_ndim(model.v.shape.ndim + 1, "stack")
    for piece in pieces:
        if not ct_same_shape(&model.v.shape, &piece.v.shape):
            raise RuntimeError(f"stack: the shapes {shape_of(model)} and {shape_of(piece)} differ")
    cdef ct_view whole
    ct_view_copy(&whole, &model.v)
    ct_view_unsqueeze(&whole, d)
    whole.shape.size[d] = len(pieces)
    return joined(STACK, pieces, &whole.shape, d)


@op(out=True, axis="dim", aliases="concat concatenate")
def cat(tensors: TensorList, dim: Dim = 0) -> Tensor:
    """Join tensors along `dim`, in their common dtype. Their other sizes must agree."""
    return concatenated(parse_pieces(tensors, "cat"), dim)


@op(out=True, axis="dim")
def stack(tensors: TensorList, dim: Dim = 0) -> Tensor:
    """Join tensors of one shape along a new dim at position `dim`, in their common dtype."""
    return stacked(parse_pieces(tensors, "stack"), dim)
