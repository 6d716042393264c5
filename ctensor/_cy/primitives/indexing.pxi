# `x[key]` and `x[key] = value`, for keys that hold index tensors, sequences and masks as well as slices.


cdef inline bint is_basic_item(item) except -1:
    return type(item) is slice or item is None or item is Ellipsis or is_int_index(item)


cdef tuple key_items(key):
    if isinstance(key, tuple):
        return key if type(key) is tuple else tuple(key)
    if not isinstance(key, list) or len(key) >= CT_MAX_DIMS:
        return (key,)
    for item in key:  # PyTorch takes a short list of anything but numbers for a tuple
        if type(item) is int:
            continue
        if item is None or item is Ellipsis or isinstance(item, (Tensor, ndarray, list, tuple, range, slice)):
            warn("index: a list of sequences is read as a tuple; write x[tuple(key)] or x[ct.tensor(key)]")
            return tuple(key)
    return (key,)


cdef inline int basic_dims(tuple items) except -2:
    """Return how many dims a key of ints, slices, None and `...` consumes, or -1 if it holds anything else."""
    cdef int consumed = 0
    for item in items:
        if not is_basic_item(item):
            return -1
        consumed += item is not None and item is not Ellipsis
    return consumed


cdef Tensor index_tensor(item, str op):
    """Return an advanced index as int32, int64 or bool."""
    cdef Tensor index
    if isinstance(item, Tensor):
        index = detached(item)
    elif isinstance(item, ndarray) and item.dtype.kind == "u" and item.itemsize > 1:
        # Too large an index must not wrap round to a valid one.
        index = tensor_from_array(np.minimum(item.astype(np.uint64), np.uint64(INT64_MAX)).astype(np.int64), op)
    elif isinstance(item, ndarray) and item.dtype in FROM_NUMPY:
        index = tensor_from_array(item, op)
    elif isinstance(item, (type(True), np.bool_)) or (hasattr(item, "__len__") and hasattr(item, "__getitem__")):
        index = constant_from_data(item, NO_DTYPE, op)
    else:
        raise IndexError(f"{op}: expected ints, slices, None, `...`, index tensors or masks, not {type(item).__name__}")
    if index.v.dtype == CT_U8:
        warn(f"{op}: a uint8 index is read as a mask; convert it to bool, or to int64 for positions")
        return converted(index, CT_BOOL)
    if index.v.dtype in (CT_BOOL, CT_I32, CT_I64):
        return index
    if isinstance(item, Tensor) or index.v.dtype == CT_U64 or (ct_is_differentiable(index.v.dtype) and numel_of(index)):
        raise IndexError(f"{op}: an index must be int64, int32 or bool, not {dtype_name(index.v.dtype)}")
    return converted(index, CT_I64)


cdef inline int dims_consumed(item) except -1:
    if isinstance(item, Tensor):
        return (<Tensor>item).v.shape.ndim if (<Tensor>item).v.dtype == CT_BOOL else 1
    return item is not None and item is not Ellipsis


cdef Tensor mask_positions(Tensor mask, const ct_shape *shape, int dim, bint decides_shape, str op):
    for d in range(mask.v.shape.ndim):
        if mask.v.shape.size[d] != shape.size[dim + d]:
            raise IndexError(f"{op}: a mask of shape {shape_of(mask)} does not fit {shape_tuple(shape)} at dim {dim}")
    return true_positions(mask, op, decides_shape)


cpdef Selection parse_key(Tensor x, tuple key, str op, bint is_write=False):
    """Parse a key with at least one advanced item.

    Ints select first. The index tensors then broadcast together; their dims take the place of the indexed ones if no
    slice or None stands between those, and otherwise come first.
    """
    cdef list items = [
        index_tensor(item, op) if not is_basic_item(item) else int_index(item) if PyIndex_Check(item) else item
        for item in key
    ]
    cdef Selection selection = new_selection(x)
    cdef const ct_shape *shape = &selection.table_shape
    cdef Py_ssize_t skipped = shape.ndim, place = -1
    cdef list kept = [], indices = [], dims = []
    cdef int dim = 0
    cdef bint has_mask = False
    for item in items:
        skipped -= dims_consumed(item)
    if skipped < 0:
        raise IndexError(f"{op}: {shape.ndim - skipped} indices are too many for a tensor of shape {shape_of(x)}")
    for item in (*items, Ellipsis):
        if isinstance(item, Tensor):
            place = len(kept) if place in (-1, len(kept)) else 0
            has_mask |= (<Tensor>item).v.dtype == CT_BOOL
            is_mask = (<Tensor>item).v.dtype == CT_BOOL
            indices.append(mask_positions(item, shape, dim, not is_write, op) if is_mask else item)
            dims.append(ct_all_dims(dim + dims_consumed(item)) & ~ct_all_dims(dim))
        elif item is Ellipsis:
            kept.extend(range(dim, dim + skipped))
            dim, skipped = dim + skipped, 0
        elif item is None:
            kept.append(CT_NO_DIM)
        elif type(item) is slice:
            select_slice(&selection.window, dim, item)
            kept.append(dim)
        else:
            select_index(&selection.window, dim, item, op)
        dim += dims_consumed(item)
    arrange_picked_dims(selection, kept, place, indices, op)
    if has_mask and len(indices) == 1:  # its positions are our own already
        return adopt_positions(selection, indices[0], dims[0], len(kept) - place)
    selection.picks_slices = not has_mask
    return set_positions(selection, tuple(indices), tuple(dims), len(kept) - place, True, op)


cdef int arrange_picked_dims(Selection selection, list kept, Py_ssize_t place, list indices, str op) except -1:
    """Give the picked array the dims that are `kept`, with those of the broadcast indices inserted at `place`."""
    cdef ct_shape shape
    cdef int dim
    shape.ndim = 0
    for index in indices:
        if not ct_broadcast_shape(&shape, &(<Tensor>index).v.shape):
            shapes = " and ".join([str(shape_of(other)) for other in indices])
            raise IndexError(f"{op}: indices of the shapes {shapes} do not broadcast together")
    selection.place, selection.spans = place, shape.ndim
    for i in range(len(kept) + 1):
        for d in range(shape.ndim if i == place else 0):
            add_picked_dim(selection, shape.size[d], CT_NO_DIM, op)
        if i < len(kept):
            dim = kept[i]
            add_picked_dim(selection, 1 if dim == CT_NO_DIM else selection.window.lengths.size[dim], dim, op)
    return 0


cdef Tensor fitted(Tensor value, const ct_shape *shape, str op):
    """Return `value` without the leading dims of size 1 that `shape` lacks, having checked that it broadcasts."""
    cdef int extra = 0
    while extra < value.v.shape.ndim - shape.ndim and value.v.shape.size[extra] == 1:
        extra += 1
    cdef Tensor source = squeezed(value, ct_all_dims(extra)) if extra else value
    if not ct_broadcasts_to(&source.v.shape, shape):
        raise RuntimeError(f"{op}: a value of shape {shape_of(value)} does not broadcast to {shape_tuple(shape)}")
    return source


cdef Tensor get_item(Tensor x, key):
    cdef tuple items = key_items(key)
    cdef int consumed = basic_dims(items)
    return basic_index(x, items, consumed) if consumed >= 0 else gathered(x, parse_key(x, items, "index"), "index")


cpdef Tensor put_at_key(out, str how, Tensor x, tuple key, Tensor values, str op):
    cdef Selection selection = parse_key(x, key, op, True)
    if current_mode() is META_MODE and not selection.may_repeat:  # any number of values may suit the mask
        values = (values * 0).sum().to(values.dtype)
    return scattered(out, how, x, selection, fitted(values, &selection.picked.shape, op), op, True)


cdef bint masks_first_dims(item, Tensor x) except -1:
    return isinstance(item, Tensor) and (<Tensor>item).v.dtype == CT_BOOL and item.shape == x.shape[:item.ndim]


cdef object set_item(Tensor x, key, value):
    cdef tuple items = key_items(key)
    cdef int consumed = basic_dims(items)
    cdef Tensor part
    value = parse_operand(value, "setitem")
    if isinstance(value, Tensor) and ct_is_complex((<Tensor>value).v.dtype):
        complex_forms().warn_if_real(x)
    if consumed >= 0:
        part = basic_index(x, items, consumed)
        assign(part, fitted(value, &part.v.shape, "setitem") if isinstance(value, Tensor) else value, "setitem")
        return
    if not isinstance(value, Tensor):
        value = scalar_tensor(value, x.v.dtype, "index_put_")
    elif numel_of(value) == 1:
        value = converted(value, x.v.dtype)
    if is_observed() and len(items) == 1 and not value.ndim and masks_first_dims(items[0], x):  # so no value is read
        x.masked_fill_(items[0][(..., *[None] * (x.ndim - items[0].ndim))], value)
        return
    put_at_key(IN_PLACE_MARK, "assign", x, items, value, "index_put_")


@op(function=False)
def __getitem__(self: Tensor, key: Any | None) -> Tensor:
    return get_item(self, key)


@op(function=False)
def __setitem__(self: Tensor, key: Any | None, value: Operand) -> None:
    set_item(self, key, value)
