# Reading by an index tensor or a mask.


cdef inline int64_t size_along(Tensor x, int dim) noexcept:
    """Here a 0-d tensor counts as a vector of one element."""
    return x.v.shape.size[dim] if x.v.shape.ndim else 1


cdef inline int check_index_dtype(Tensor index, str op, error=RuntimeError) except -1:
    if index.v.dtype != CT_I64 and index.v.dtype != CT_I32 and numel_of(index):
        raise error(f"{op}: the index must be int64 or int32, not {dtype_name(index.v.dtype)}")
    return 0


cdef inline int check_mask(Tensor mask, str op) except -1:
    if mask.v.dtype != CT_BOOL:
        raise RuntimeError(f"{op}: the mask must be bool, not {dtype_name(mask.v.dtype)}")
    return 0


cdef int check_covers(Tensor x, str role, Tensor index, int free_dim, str op) except -1:
    """Check that `x` has the dims of `index`, none but `free_dim` shorter. An empty index fits anything."""
    cdef int ndim = max(index.v.shape.ndim, 1)
    cdef bint covers = max(x.v.shape.ndim, 1) == ndim
    for d in range(ndim):
        covers = covers and (d == free_dim or size_along(index, d) <= size_along(x, d))
    if not covers and numel_of(index):
        raise RuntimeError(
            f"{op}: an index of shape {shape_of(index)} needs {role} with as many dims, and no shorter ones"
            f"{'' if free_dim == CT_NO_DIM else f' but dim {free_dim}'}, not one of shape {shape_of(x)}"
        )
    return 0


cdef Selection elements_along(Tensor x, int dim, Tensor index, str op, bint wraps=False):
    """Select an element for each of `index`: the one in the same place, but at that index along `dim`."""
    check_index_dtype(index, op)
    check_covers(x, "an input", index, dim, op)
    cdef Selection selection = new_selection(x)
    for d in range(index.v.shape.ndim):
        add_picked_dim(selection, index.v.shape.size[d], CT_NO_DIM if d == dim or d >= x.v.shape.ndim else d, op)
    selection.place, selection.spans = dim, dim < selection.picked.shape.ndim
    set_positions(selection, [(index, ct_dim_bit(dim) & ct_all_dims(x.v.shape.ndim))], 0, wraps, op)
    return selection


cdef Selection slices_along(Tensor x, int dim, Tensor index, str op, bint wraps=False):
    """Select the slice along `dim` at each entry of a vector."""
    if index.v.shape.ndim > 1:
        raise IndexRangeError(f"{op}: the index must be a vector, not of shape {shape_of(index)}")
    check_index_dtype(index, op)
    cdef Selection selection = new_selection(x)
    if x.v.shape.ndim == 0:
        if numel_of(index) != 1:
            raise RuntimeError(f"{op}: a 0-d tensor takes one index, not {numel_of(index)}")
        set_positions(selection, [(squeezed(index, 1), 0)], 0, wraps, op)
        return selection
    for d in range(x.v.shape.ndim):
        add_picked_dim(selection, numel_of(index) if d == dim else x.v.shape.size[d], CT_NO_DIM if d == dim else d, op)
    selection.place, selection.spans = dim, 1
    set_positions(selection, [(index, ct_dim_bit(dim))], x.v.shape.ndim - 1 - dim, wraps, op)
    return selection


@_public
def gather(Tensor input not None, dim=None, index=None, *, sparse_grad=False, axis=None):
    """Return a tensor shaped like `index`; for `dim=1`, `out[i, j, k] = input[i, index[i, j, k], k]`."""
    if parse_flag(sparse_grad, "gather"):
        raise NotImplementedError("gather: there are no sparse tensors, so sparse_grad must be False")
    cdef int d = parse_dim(input, either(dim, axis, None, "gather"), "gather")
    return gathered(input, elements_along(input, d, parse_tensor(index, "gather"), "gather"), "gather")


@_public
def index_select(Tensor input not None, dim=None, index=None, *, axis=None):
    """Return a copy of the slices along `dim` at the entries of the vector `index`."""
    cdef str op = "index_select"
    cdef int d = parse_dim(input, either(dim, axis, None, op), op)
    return gathered(input, slices_along(input, d, parse_tensor(index, op), op), op)


cdef Tensor taken(Tensor x, Tensor index, str op):
    check_index_dtype(index, op)
    cdef Selection selection = new_selection(x)
    for d in range(index.v.shape.ndim):
        add_picked_dim(selection, index.v.shape.size[d], CT_NO_DIM, op)
    selection.spans = index.v.shape.ndim
    set_positions(selection, [(index, ct_all_dims(x.v.shape.ndim))], 0, True, op)
    return gathered(x, selection, op)


@_public
def take(Tensor input not None, Tensor index not None):
    """Return a tensor shaped like `index`, which counts through the elements of `input` in row-major order."""
    return taken(input, index, "take")


@_public
def take_along_dim(Tensor input not None, Tensor indices not None, dim=None, *, axis=None):
    """Gather along `dim`, with the other dims broadcast. Without `dim`, both tensors are flattened first."""
    cdef str op = "take_along_dim"
    dim = either(dim, axis, None, op)
    if dim is None:
        return taken(input, flatten(indices), op)
    cdef int d = parse_dim(input, dim, op)
    cdef ct_shape shape, other
    ct_shape_copy(&shape, &input.v.shape)
    ct_shape_copy(&other, &indices.v.shape)
    shape.size[d] = other.size[d] = 1
    if shape.ndim != other.ndim or not ct_broadcast_shape(&shape, &other):
        raise RuntimeError(f"{op}: the shapes {shape_of(input)} and {shape_of(indices)} do not match beside dim {d}")
    shape.size[d] = size_along(input, d)
    input = broadcast_if_needed(input, &shape, op)
    shape.size[d] = size_along(indices, d)
    return gathered(input, elements_along(input, d, broadcast_if_needed(indices, &shape, op), op, True), op)


cdef Tensor broadcast_if_needed(Tensor x, const ct_shape *shape, str op):
    check_shape(shape, op)
    return x if ct_same_shape(&x.v.shape, shape) else expanded(x, shape)


@_public
def masked_select(Tensor input not None, Tensor mask not None):
    """Return a vector of the elements where `mask` holds, in row-major order. The two broadcast together."""
    cdef str op = "masked_select"
    cdef ct_shape shape
    check_mask(mask, op)
    ct_shape_copy(&shape, &input.v.shape)
    if not ct_broadcast_shape(&shape, &mask.v.shape):
        raise RuntimeError(f"{op}: the shapes {shape_of(input)} and {shape_of(mask)} do not broadcast together")
    input = broadcast_if_needed(input, &shape, op)
    cdef Tensor positions = true_positions(broadcast_if_needed(mask, &shape, op), op)
    cdef Selection selection = new_selection(input)
    add_picked_dim(selection, numel_of(positions), CT_NO_DIM, op)
    selection.picked.indexed = ct_all_dims(shape.ndim)
    adopt_positions(selection, positions, 0)
    return gathered(input, selection, op)


cdef Tensor true_coordinates(Tensor x, str op):
    """Return a row for each dim, with a column for each non-zero element."""
    x = with_names(alias(x), None)
    cdef Tensor positions = true_positions(x, op)
    cdef ct_shape shape
    shape.ndim, shape.size[0], shape.size[1] = 2, x.v.shape.ndim, numel_of(positions)
    cdef Tensor out = new_tensor(&shape, CT_I64, op, x)
    cdef ct_coordinates_call call = ct_coordinates_call(
        <int64_t *>out.v.data, <int64_t *>positions.v.data, shape.size[1], &x.v.shape
    )
    cdef Unlocked state = unlock(numel_of(out))
    relock(state, ct_coordinates(&call), op)
    return out


@_public
def nonzero(Tensor input not None, *, as_tuple=False):
    """Return the indices of the non-zero elements in row-major order: a row for each, or a vector for each dim."""
    if not parse_flag(as_tuple, "nonzero"):
        return argwhere(input)
    if input.v.shape.ndim <= 1:
        return (true_positions(input, "nonzero"),)
    return tuple(true_coordinates(input, "nonzero"))


@_public
def argwhere(Tensor input not None):
    """Return a matrix with the indices of one non-zero element in each row, in row-major order."""
    cdef Tensor out = true_coordinates(input, "nonzero")
    ct_view_transpose(&out.v, 0, 1)
    return out


@_public
def count_nonzero(Tensor input not None, dim=None, *, axis=None):
    """Return the number of non-zero elements over `dim`, by default all."""
    cdef ct_dims dims = parse_dims(input, either(dim, axis, None, "count_nonzero"), "count_nonzero")
    return reduced(CT_SUM, converted(input, CT_BOOL), dims, False, CT_I64, "count_nonzero")
