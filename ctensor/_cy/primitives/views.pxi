# The views that reorder, add, drop or repeat dims. The gradient of each is its inverse.

# Reordering. Dim d of the result is dim `order[d]` of the operand, or is new. The dims that are left out have size 1.


cdef Tensor arranged(Tensor x, const int *order, int ndim, str op):
    cdef Tensor out = view_of(x)
    ct_view_arrange(&out.v, order, ndim)
    if not is_watched(x):
        return out
    cdef tuple dims = PyTuple_New(ndim)
    for d in range(ndim):
        set_tuple_item(dims, d, None if order[d] == CT_NEW_DIM else order[d])
    return finish(out, AXES, (x,), (dims,), op)


cdef Tensor arranged_as(Tensor x, order, str op):
    """`order` is a sequence, with None for a new dim."""
    cdef int[CT_MAX_DIMS] dims
    check_ndim(len(order), op)
    for d in range(len(order)):
        dims[d] = CT_NEW_DIM if order[d] is None else order[d]
        check_unchanged(dims[d] < x.v.shape.ndim, x)
    return arranged(x, dims, len(order), op)


cdef object axes_rule(Task task, g):
    cdef int[CT_MAX_DIMS] inverse
    cdef int ndim = input_shape(task.node, 0).ndim, d
    cdef tuple order = task.node.params[0]
    for d in range(ndim):
        inverse[d] = CT_NEW_DIM
    for d in range(len(order)):
        if order[d] is not None:
            inverse[<int>order[d]] = d
    return arranged(g, inverse, ndim, "permute")


cdef Primitive AXES = built_in("axes", families.AXES, lambda x, order: arranged_as(x, order, "permute"), axes_rule)


cdef Tensor transposed(Tensor x, int a, int b):
    cdef int[CT_MAX_DIMS] order
    for d in range(x.v.shape.ndim):
        order[d] = b if d == a else a if d == b else d
    return arranged(x, order, x.v.shape.ndim, "transpose")


cdef Tensor squeezed(Tensor x, ct_dims dims):
    cdef int[CT_MAX_DIMS] order
    cdef int kept = 0
    for d in range(x.v.shape.ndim):
        order[kept] = d
        kept += not ct_has_dim(dims, d)
    return arranged(x, order, kept, "squeeze")


cdef Tensor unsqueezed(Tensor x, int position):
    cdef int[CT_MAX_DIMS] order
    check_ndim(x.v.shape.ndim + 1, "unsqueeze")
    for d in range(x.v.shape.ndim + 1):
        order[d] = CT_NEW_DIM if d == position else d - (d > position)
    return arranged(x, order, x.v.shape.ndim + 1, "unsqueeze")


@op(method=True)
def permute(input: Tensor, *order: Dims, dims: Dims | None = None) -> Tensor:
    """Return a view whose dim i is the input's dim `dims[i]`."""
    cdef list positions = [parse_dim(input, dim, "permute") for dim in spread(order, dims, "permute")]
    if len(positions) != input.v.shape.ndim or len(set(positions)) != len(positions):
        raise RuntimeError(f"permute: {tuple(positions)} is no permutation of the dims of shape {shape_of(input)}")
    return arranged_as(input, positions, "permute")


@op(method=True, inplace=True, view=True, aliases="swapdims")
def transpose(input: Tensor, dim0: Dim, dim1: Dim) -> Tensor:
    """Return a view with two dims swapped."""
    return transposed(input, parse_dim(input, dim0, "transpose"), parse_dim(input, dim1, "transpose"))


@op(method=True, inplace=True, view=True)
def t(input: Tensor) -> Tensor:
    """Return the transpose of a tensor of at most two dims, as a view."""
    if input.v.shape.ndim > 2:
        raise RuntimeError(f"t: expected at most 2 dims, not shape {shape_of(input)}")
    return transposed(input, 0, input.v.shape.ndim == 2)


@op(method=True, inplace=True, view=True, axis="dim")
def squeeze(input: Tensor, *dims: Dims, dim: Dims | None = None) -> Tensor:
    """Return a view without the dims of size 1: all of them, or those among `dim`."""
    cdef ct_dims chosen = parse_dims(input, spread(dims, dim, "squeeze") if dims else dim, "squeeze")
    for d in range(input.v.shape.ndim):
        if input.v.shape.size[d] != 1:
            chosen &= ~ct_dim_bit(d)
    return squeezed(input, chosen)


@op(method=True, inplace=True, view=True, axis="dim")
def unsqueeze(input: Tensor, dim: Dim | None = None) -> Tensor:
    """Return a view with a dim of size 1 inserted at position `dim`."""
    return unsqueezed(input, parse_new_dim(input, dim, "unsqueeze"))


# Repeating


cdef Tensor expanded(Tensor x, const ct_shape *shape):
    cdef Tensor out = view_of(x)
    ct_view_expand(&out.v, shape)
    return finish(out, EXPAND, (x,), (shape_of(out),)) if is_watched(x) else out


cpdef Tensor expand_to_sizes(Tensor x, tuple sizes, str op="expand"):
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


cdef Primitive EXPAND = built_in("expand", families.EXPAND, expand_to_sizes, pass_through)


@op(function=False, method=True)
def expand(self: Tensor, *sizes: Sizes, size: Ints | None = None) -> Tensor:
    """Return a view that repeats dims of size 1, and adds leading dims, without copying. -1 keeps a size."""
    return expand_to_sizes(self, spread(sizes, size, "expand"))


@public
def broadcast_shapes(*shapes: Sizes) -> Size:
    """Return the shape that all of `shapes` broadcast to."""
    cdef ct_shape result, shape
    result.ndim = 0
    for sizes in shapes:
        parse_shape(&shape, as_tuple(sizes), "broadcast_shapes")
        if not ct_broadcast_shape(&result, &shape):
            raise RuntimeError(f"broadcast_shapes: the shapes {shapes} do not match")
    return Size(shape_tuple(&result))


# The launchers of the primitives in _ops/strided.py, which check the arguments.


def view_diagonal(Tensor x not None, int64_t offset, int rows, int columns):
    cdef Tensor out = view_of(x)
    check_unchanged(True, x, ct_dim_bit(rows) | ct_dim_bit(columns))
    ct_view_diagonal(&out.v, offset, rows, columns)
    return out


def view_windows(Tensor x not None, int dim, int64_t size, int64_t step):
    cdef Tensor out = view_of(x)
    check_ndim(x.v.shape.ndim + 1, "unfold")
    check_unchanged(dim < max(x.v.shape.ndim, 1) and size <= size_along(x, dim), x)
    ct_view_windows(&out.v, dim, size, step)
    check_shape(&out.v.shape, "unfold")
    return out


def view_strided(Tensor x not None, tuple sizes not None, strides, int64_t offset):
    """Return any part of the storage of `x`."""
    cdef Tensor part = alias(x), base = base_of(x)
    parse_shape(&part.v.shape, sizes, "as_strided")
    for d in range(part.v.shape.ndim):
        part.v.stride[d] = strides[d]
    if not ct_view_place(&part.v, x.storage.data, x.storage.bytes, offset):
        raise RuntimeError(
            f"as_strided: shape {shape_of(part)}, strides {tuple(strides)} and offset {offset} are out of bounds for "
            f"a storage of {x.storage.bytes // ct_itemsize(x.v.dtype)} elements"
        )
    cdef Placement whole = placement_of(x), place = placement_of(part)
    if base is x or base.v.dtype != x.v.dtype or x.rewrites < 0 or whole.fills_around(place):
        return strided(x, None, whole, place, None)
    return strided(x, base, whole, place, placement_of(base))
