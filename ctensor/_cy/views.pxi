# What makes a tensor a view, and the views that reorder or repeat dims. The gradient of each is its inverse.


cdef inline Tensor view_of(Tensor x):
    cdef Tensor out = blank(x)
    share(out, x)
    set_base(out, x)
    return out


cdef inline int set_base(Tensor view, Tensor x) except -1:
    view.base = x if x.base is None else x.base
    view.rewrites = NEVER_REFRESHED if node_of(x) is not None and not is_recording() else x.rewrites
    return 0


cdef object pass_through(Node node, g, list wanted):
    return g


# Reordering


cdef Tensor permuted(Tensor x, tuple order):
    cdef int[CT_MAX_DIMS] positions
    for d in range(x.v.shape.ndim):
        positions[d] = order[d]
    cdef Tensor out = view_of(x)
    ct_view_permute(&out.v, positions)
    if x.labels is not None:
        with_names(out, [names_of(x)[d] for d in order])
    if is_tracked(x):
        record(out, "permute", permute_rule, (x,), (), order)
    return note(out, "permute", (x,), (order,)) if is_tracing() else out


cdef object permute_rule(Node node, g, list wanted):
    return permuted(g, tuple([node.details.index(d) for d in range(node.shape.ndim)]))


cdef Tensor transposed(Tensor x, int a, int b):
    cdef Tensor out = view_of(x)
    if a != b:
        ct_view_transpose(&out.v, a, b)
    if x.labels is not None:
        with_names(out, [names_of(x)[b if d == a else a if d == b else d] for d in range(x.v.shape.ndim)])
    if is_tracked(x):
        record(out, "transpose", transpose_rule, (x,), (), (a, b))
    return note(out, "transpose", (x,), (a, b)) if is_tracing() else out


cdef object transpose_rule(Node node, g, list wanted):
    return transposed(g, node.details[0], node.details[1])


@_public
def permute(Tensor input not None, *order, dims=None):
    """Return a view whose dim i is the input's dim `dims[i]`."""
    cdef tuple positions = tuple([parse_dim(input, dim, "permute") for dim in spread(order, dims, "permute")])
    if len(positions) != input.v.shape.ndim or len(set(positions)) != len(positions):
        raise RuntimeError(f"permute: {positions} is no permutation of the dims of shape {shape_of(input)}")
    return permuted(input, positions)


@_public
def transpose(Tensor input not None, dim0, dim1):
    """Return a view with two dims swapped."""
    return transposed(input, parse_dim(input, dim0, "transpose"), parse_dim(input, dim1, "transpose"))


@_public
def swapaxes(Tensor input not None, axis0, axis1):
    """Return a view with two dims swapped."""
    return transposed(input, parse_dim(input, axis0, "swapaxes"), parse_dim(input, axis1, "swapaxes"))


@_public
def t(Tensor input not None):
    """Return the transpose of a tensor of at most two dims, as a view."""
    if input.v.shape.ndim > 2:
        raise RuntimeError(f"t: expected at most 2 dims, not shape {shape_of(input)}")
    return transposed(input, 0, input.v.shape.ndim == 2)


@_public
def movedim(Tensor input not None, source, destination):
    """Return a view with the dims in `source` moved to `destination`, and the others in their old order."""
    sources = [parse_dim(input, dim, "movedim") for dim in as_tuple(source)]
    places = [parse_dim(input, dim, "movedim") for dim in as_tuple(destination)]
    if not len(sources) == len(places) == len(set(sources)) == len(set(places)):
        raise RuntimeError(f"movedim: {source} and {destination} must be equally long and repeat no dim")
    order = [d for d in range(input.v.shape.ndim) if d not in sources]
    for place, dim in sorted(zip(places, sources)):
        order.insert(place, dim)
    return permuted(input, tuple(order[:input.v.shape.ndim]))


synonyms(transpose, "swapdims")
synonyms(movedim, "moveaxis")

# Repeating


cdef Tensor expanded(Tensor x, const ct_shape *shape):
    cdef Tensor out = view_of(x)
    ct_view_expand(&out.v, shape)
    with_names_of(out, x)
    if is_tracked(x):
        record(out, "expand", pass_through, (x,))
    return note(out, "expand", (x,)) if is_tracing() else out


cdef Tensor expand_to_sizes(Tensor x, tuple sizes, str op):
    cdef ct_shape shape
    parse_sizes(&shape, sizes, op)
    cdef int added = shape.ndim - x.v.shape.ndim, d
    for d in range(max(added, 0), shape.ndim):
        if shape.size[d] == -1:
            shape.size[d] = x.v.shape.size[d - added]
    check_shape(&shape, op)
    if not ct_broadcasts_to(&x.v.shape, &shape):
        raise RuntimeError(f"{op}: shape {shape_of(x)} does not broadcast to {shape_tuple(&shape)}")
    return expanded(x, &shape)


@_method
def expand(Tensor self not None, *sizes, size=None):
    """Return a view that repeats dims of size 1, and adds leading dims, without copying. -1 keeps a size."""
    return expand_to_sizes(self, spread(sizes, size, "expand"), "expand")


@_method
def expand_as(Tensor self not None, Tensor other not None):
    """Return a view expanded to the shape of `other`."""
    return expand_to_sizes(self, shape_of(other), "expand_as")


@_public
def broadcast_to(Tensor input not None, *sizes, size=None):
    """Return a view expanded to the given shape."""
    return expand_to_sizes(input, spread(sizes, size, "broadcast_to"), "broadcast_to")


@_function
def broadcast_shapes(*shapes):
    """Return the shape that all of `shapes` broadcast to."""
    cdef ct_shape result, shape
    result.ndim = 0
    for sizes in shapes:
        parse_shape(&shape, as_tuple(sizes), "broadcast_shapes")
        if not ct_broadcast_shape(&result, &shape):
            raise RuntimeError(f"broadcast_shapes: the shapes {shapes} do not match")
    return Size(shape_tuple(&result))


@_function
def broadcast_tensors(*tensors):
    """Return views of the tensors, all expanded to their common shape."""
    cdef tuple sizes = tuple(broadcast_shapes(*[shape_of(parse_tensor(x, "broadcast_tensors")) for x in tensors]))
    return tuple([expand_to_sizes(x, sizes, "broadcast_tensors") for x in tensors])
