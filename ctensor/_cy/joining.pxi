# Joining tensors along a dim, and cutting one into views. Each is the other's gradient.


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


cdef Tensor joined(tuple pieces, const ct_shape *shape, int dim, str op):
    """Join pieces whose shapes have been checked, as `ct_join` does."""
    cdef Tensor piece, out, origin = pieces[0]
    cdef ct_dtype dtype = origin.v.dtype
    cdef bint tracked = False
    cdef Py_ssize_t count = len(pieces), i
    cdef ct_join_call call
    cdef Unlocked state
    cdef tuple names = None
    cdef const ct_view **views = <const ct_view **>PyMem_Malloc(count * sizeof(void *))
    if not views:
        raise_status(CT_NO_MEMORY, op)
    try:
        for i in range(count):
            piece = <Tensor>pieces[i]
            views[i], dtype = &piece.v, ct_promote(dtype, piece.v.dtype)
            tracked = tracked or is_tracked(piece)
            if type(origin) is Tensor:
                origin = piece
            if piece.labels is not None and (op == "stack" or piece.v.shape.ndim == shape.ndim):
                names = unify(names, names_of(piece), op)
        out = new_tensor(shape, dtype, op, origin)
        with_names(out, names if names is None or len(names) == shape.ndim else (*names[:dim], None, *names[dim:]))
        call = ct_join_call(&out.v, dim, count, views)
        state = unlock(numel_of(out))
        relock(state, ct_join(&call), op)
    finally:
        PyMem_Free(views)
    if tracked:
        record(out, op, join_rule, pieces, (), (dim, [length_in(piece, shape, dim) for piece in pieces]))
    return out


cdef inline bint is_placeholder(Tensor piece) noexcept:
    """Tell whether the shape is (0,), which `cat` accepts beside any other."""
    return piece.v.shape.ndim == 1 and piece.v.shape.size[0] == 0


cdef inline int64_t length_in(Tensor piece, const ct_shape *whole, int dim) noexcept:
    if piece.v.shape.ndim == whole.ndim:
        return piece.v.shape.size[dim]
    return 0 if is_placeholder(piece) else 1


cdef object join_rule(Node node, g, list wanted):
    cdef int dim = node.details[0]
    cdef list lengths = node.details[1], contributions = [None] * len(wanted)
    cdef const ct_shape *shape
    cdef Ranges ranges
    select_all(&ranges, &node.shape)
    for i in range(len(wanted)):
        ranges.lengths.size[dim] = lengths[i]
        if wanted[i] is not None:
            shape = input_shape(node, i)
            if ct_numel(shape) == 0:
                contributions[i] = zero_gradient(shape, node.dtype)
            else:
                contributions[i] = sliced(g, &ranges, ct_dim_bit(dim) if shape.ndim < node.shape.ndim else 0)
        ranges.start[dim] += ranges.lengths.size[dim]
    return contributions


@_function
def cat(tensors, dim=0, *, axis=None):
    """Join tensors along `dim`, in their common dtype. Their other sizes must agree."""
    cdef tuple pieces = parse_pieces(tensors, "cat")
    if not pieces:
        raise ValueError("cat: expected at least one tensor")
    cdef Tensor piece, model = pieces[0]
    for piece in pieces:
        if piece.v.shape.ndim == 0:
            raise RuntimeError("cat: a 0-d tensor has no dim to join along; see stack")
        if is_placeholder(model):
            model = piece
    dim = either(dim, axis, 0, "cat")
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
    return joined(pieces, &shape, d, "cat")


export("concat", cat)
export("concatenate", cat)


@_function
def stack(tensors, dim=0, *, axis=None):
    """Join tensors of one shape along a new dim at position `dim`, in their common dtype."""
    cdef tuple pieces = parse_pieces(tensors, "stack")
    if not pieces:
        raise RuntimeError("stack: expected at least one tensor")
    cdef Tensor piece, model = pieces[0]
    dim = either(dim, axis, 0, "stack")
    cdef int d = parse_new_dim(holder_of(dim, pieces, model), dim, "stack")
    check_ndim(model.v.shape.ndim + 1, "stack")
    for piece in pieces:
        if not ct_same_shape(&model.v.shape, &piece.v.shape):
            raise RuntimeError(f"stack: the shapes {shape_of(model)} and {shape_of(piece)} differ")
    cdef ct_view whole
    ct_view_copy(&whole, &model.v)
    ct_view_unsqueeze(&whole, d)
    whole.shape.size[d] = len(pieces)
    return joined(pieces, &whole.shape, d, "stack")


# Cutting


cdef int parse_cut_dim(Tensor x, dim, axis, str op) except -1:
    if x.v.shape.ndim == 0:
        raise RuntimeError(f"{op}: a 0-d tensor has no dim to split")
    return parse_dim(x, either(dim, axis, 0, op), op)


cdef tuple cut(Tensor x, int dim, list lengths, bint drops_dim=False):
    """Return consecutive views of `x`, whose lengths add up to its own."""
    cdef Ranges ranges
    cdef list pieces = []
    select_all(&ranges, &x.v.shape)
    for length in lengths:
        ranges.lengths.size[dim] = length
        pieces.append(sliced(x, &ranges, ct_dim_bit(dim) if drops_dim else 0))
        ranges.start[dim] += ranges.lengths.size[dim]
        PyErr_CheckSignals()
    return tuple(pieces)


cdef tuple cut_evenly(Tensor x, int dim, int64_t length, str op):
    cdef int64_t size = x.v.shape.size[dim]
    if length < 0 or (length == 0 and size):
        raise RuntimeError(f"{op}: dim {dim} of shape {shape_of(x)} cannot be cut into pieces of {length}")
    cdef int64_t full = (size - 1) // length if size else 0
    cdef list lengths = [length]
    return cut(x, dim, lengths * <object>full + [size - full * length])


cdef tuple cut_to_sizes(Tensor x, int dim, sizes, str op):
    cdef list lengths = [parse_int(size, op) for size in parse_size(sizes, op)]
    total = 0
    for length in lengths:
        if length < 0:
            raise RuntimeError(f"{op}: the sizes {lengths} include a negative one")
        total += length
    if total != x.v.shape.size[dim]:
        raise RuntimeError(f"{op}: the sizes {lengths} do not add up to dim {dim} of shape {shape_of(x)}")
    return cut(x, dim, lengths)


@_public
def split(Tensor tensor not None, split_size_or_sections=None, dim=0, *, split_size=None, axis=None):
    """Return views along `dim`: of the given lengths, or all of one length but for a shorter last."""
    cdef int d = parse_cut_dim(tensor, dim, axis, "split")
    sizes = either(split_size_or_sections, split_size, None, "split")
    if is_sequence(sizes):
        return cut_to_sizes(tensor, d, sizes, "split")
    return cut_evenly(tensor, d, parse_int(sizes, "split"), "split")


@_public
def split_with_sizes(Tensor input not None, split_sizes, dim=0, *, axis=None):
    """Return views of the given lengths along `dim`."""
    return cut_to_sizes(input, parse_cut_dim(input, dim, axis, "split_with_sizes"), split_sizes, "split_with_sizes")


@_public
def chunk(Tensor input not None, chunks, dim=0, *, axis=None):
    """Return at most `chunks` views along `dim`, all of one length but for a shorter last."""
    cdef int d = parse_cut_dim(input, dim, axis, "chunk")
    cdef int64_t count = parse_int(chunks, "chunk"), size = input.v.shape.size[d]
    if count <= 0:
        raise RuntimeError(f"chunk: expected a positive number of chunks, not {count}")
    return cut_evenly(input, d, (size - 1) // count + 1, "chunk") if size else cut(input, d, [0] * count)


@_public
def unbind(Tensor input not None, dim=0, *, axis=None):
    """Return the view at each index along `dim`, without that dim."""
    cdef int d = parse_real_dim(input, either(dim, axis, 0, "unbind"), "unbind")
    return cut(input, d, [1] * input.v.shape.size[d], True)
