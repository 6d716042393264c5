# The gather and scatter primitive, and its gradients. Every op that takes indices or a mask builds a Selection.


class IndexRangeError(IndexError, RuntimeError):
    """An index is out of range. PyTorch raises now the one base and now the other, and code catches either."""


@cython.final
cdef class Selection:
    """Some elements of a table, arranged as a picked array. It holds for any table of this shape, on any layout."""

    cdef ct_shape table_shape
    cdef Ranges window        # applies first, and leaves the indexed dims whole
    cdef ct_selection picked  # its `follows` tells which dim of the table each dim of the picked array stands for
    cdef Tensor positions     # keeps those of `picked` alive; see Note [Own positions]
    cdef list indices         # as given to `set_positions`, until they have been gathered by
    cdef bint wraps
    cdef bint may_repeat      # the positions come from indices, not from a mask
    cdef int place, spans     # the indices stand for `spans` dims of the picked array, from `place` on


cdef Selection new_selection(Tensor table):
    """Start a selection, which `add_picked_dim` and then `set_positions` complete."""
    cdef Selection selection = Selection.__new__(Selection)
    ct_shape_copy(&selection.table_shape, &table.v.shape)
    select_all(&selection.window, &table.v.shape)
    return selection


cdef inline int add_picked_dim(Selection selection, int64_t size, int follows, str op) except -1:
    cdef int d = selection.picked.shape.ndim
    check_ndim(d + 1, op)
    selection.picked.shape.ndim, selection.picked.shape.size[d], selection.picked.follows[d] = d + 1, size, follows
    return 0


cdef inline void drop_repeats(ct_view *view, Tensor index) noexcept:
    """Shrink the dims along which `index` is expanded, so that those need one position and are moved as rows."""
    ct_view_copy(view, &index.v)
    for d in range(view.shape.ndim):
        if view.stride[d] == 0 and view.shape.size[d] > 1:
            view.shape.size[d] = 1


cdef int set_positions(Selection selection, list indices, int dims_after, bint wraps, str op) except -1:
    """Check and combine `indices`: pairs of an int32 or int64 tensor and the ct_dims that it counts through, in order.

    The tensors broadcast to the picked array less its last `dims_after` dims. With `wraps`, -1 is the last index.
    """
    cdef ct_shape shape
    cdef ct_view view
    cdef Tensor index
    cdef ct_dims dims
    cdef ct_locate_call call
    cdef Unlocked state
    check_shape(&selection.picked.shape, op)
    selection.indices, selection.wraps, selection.may_repeat, shape.ndim = indices, wraps, True, 0
    if is_tracing():  # the graph checks the indices when it runs
        for _, dims in indices:
            selection.picked.indexed |= dims
        return 0
    for index, _ in indices:
        drop_repeats(&view, index)
        ct_broadcast_shape(&shape, &view.shape)
    cdef Tensor positions = new_tensor(&shape, CT_I64, op)
    cdef bint is_first = True
    for index, dims in indices:
        drop_repeats(&view, index)
        size = ct_reduced_count(&selection.table_shape, dims)
        call = ct_locate_call(&positions.v, &view, size, wraps, is_first)
        state = unlock(numel_of(positions))
        status = ct_locate(&call)
        relock(state, CT_OK if status == CT_OUT_OF_RANGE else status, op)
        if status == CT_OUT_OF_RANGE:
            raise range_error(selection, index, dims, op)
        selection.picked.indexed |= dims
        is_first = False
    return adopt_positions(selection, positions, dims_after)


cdef int adopt_positions(Selection selection, Tensor positions, int dims_after) except -1:
    selection.positions = positions
    ct_view_copy(&selection.picked.positions, &positions.v)
    for _ in range(dims_after):
        ct_view_unsqueeze(&selection.picked.positions, selection.picked.positions.shape.ndim)
    return 0


cdef object range_error(Selection selection, Tensor index, ct_dims dims, str op):
    cdef Tensor distinct = alias(index)
    drop_repeats(&distinct.v, index)
    size, largest = ct_reduced_count(&selection.table_shape, dims), distinct.max().item()
    chosen = [d for d in range(selection.table_shape.ndim) if ct_has_dim(dims, d)]
    place = f"dim {chosen[0]}" if len(chosen) == 1 else "the elements"
    return IndexRangeError(
        f"{op}: index {largest if largest >= size else distinct.min().item()} is out of range for {place} of a tensor "
        f"of shape {shape_tuple(&selection.table_shape)}"
    )


cdef Tensor true_positions(Tensor x, str op):
    """Return the row-major positions of the non-zero elements."""
    if not op.startswith("index_put"):
        end_trace(f"the shape of the result of `{op}` depends on which elements are non-zero")
    cdef Tensor mask = alias(x) if x.v.dtype == CT_BOOL and ct_is_contiguous(&x.v) else raw_copy(x, CT_BOOL, NULL, op)
    cdef ct_census census
    cdef ct_shape shape
    cdef ct_count_call count_call = ct_count_call(&census, &mask.v)
    cdef Unlocked state = unlock(numel_of(mask))
    relock(state, ct_count_true(&count_call), op)
    shape.ndim, shape.size[0] = 1, census.count
    cdef Tensor positions = new_tensor(&shape, CT_I64, op)
    cdef ct_find_call find_call = ct_find_call(&census, <int64_t *>positions.v.data)
    state = unlock(numel_of(mask))
    relock(state, ct_find_true(&find_call), op)
    return positions


cdef int transfer(
    ct_transfer how, Tensor table, Selection selection, Tensor picked, str op, bint interruptible=True
) except -1:
    cdef bint fits = table.v.dtype == picked.v.dtype and ct_broadcasts_to(&picked.v.shape, &selection.picked.shape)
    if not fits or not ct_same_shape(&table.v.shape, &selection.table_shape):
        raise RuntimeError(f"{op}: a tensor has changed its shape or dtype since the indices were checked")
    cdef ct_view part, elements
    ct_view_copy(&part, &table.v)
    ct_view_copy(&elements, &picked.v)
    restrict(&part, &selection.window)
    cdef ct_transfer_call call = ct_transfer_call(how, &part, &selection.picked, &elements)
    cdef Unlocked state = unlock(ct_numel(&selection.picked.shape), interruptible)
    return relock(state, ct_transfer_elements(&call), op)


# Gathering


cdef list picked_names(Tensor table, Selection selection):
    """An axis that is followed keeps its name. So does one that is indexed alone, unless its index brings names."""
    cdef Tensor index = selection.indices[0][0] if selection.indices and len(selection.indices) == 1 else None
    if table.labels is None and (index is None or index.labels is None):
        return None
    cdef tuple old = names_of(table)
    cdef int *follows = selection.picked.follows
    cdef list names = [None if follows[d] == CT_NO_DIM else old[follows[d]] for d in range(selection.picked.shape.ndim)]
    cdef list indexed = [old[d] for d in range(len(old)) if ct_has_dim(selection.picked.indexed, d)]
    cdef int count = selection.spans
    if count == 1 and len(indexed) == 1 and indexed[0] is not None:
        names[selection.place] = indexed[0]
    elif index is not None and count == index.v.shape.ndim and repeated_name([*names, *names_of(index)]) is None:
        names[selection.place:selection.place + count] = names_of(index)
    return names


cdef note_gather(Tensor out, Tensor table, Selection selection, str op):
    follows = [selection.picked.follows[d] for d in range(out.v.shape.ndim)]
    operands = (table, *[index for index, _ in selection.indices])
    dims = [bit.bit_length() - 1 for _, bit in selection.indices]
    picked = range(selection.place, selection.place + selection.spans)
    note(out, "gather", operands, (op, as_ranges(&selection.window), dims, selection.wraps, follows, picked))


cdef Tensor gathered(Tensor table, Selection selection, str op):
    cdef Tensor out = new_tensor(&selection.picked.shape, table.v.dtype, op, table)
    with_names(out, picked_names(table, selection))
    if is_tracing() and op in ("index", "index_select") and table.v.shape.ndim:
        note_gather(out, table, selection, op)
    else:
        transfer(CT_GATHER, table, selection, out, op)
    selection.indices = None
    if is_tracked(table):
        record(out, op, gather_rule, (table,), (), selection)
    return out


@cython.final
cdef class Sprinkle(Deferred):
    """`g` summed into the places that it was gathered from. Adding it costs its own size, not the table's."""

    cdef Tensor g
    cdef Selection selection

    cdef int add_to(self, Pending target) except -1:
        if not is_tracked(self.g) and not is_tracked(target.total):
            return transfer(CT_ACCUMULATE, writable_total(target), self.selection, self.g, "backward")
        cdef Tensor zero = expanded(scalar_tensor(0, target.node.dtype, "backward"), &target.node.shape)
        cdef Tensor total = zero if target.total is None else target.total
        target.total = scattered(CT_ACCUMULATE, total, self.selection, self.g, "gather_backward")
        return 0


cdef object gather_rule(Node node, g, list wanted):
    cdef Sprinkle sprinkle = Sprinkle.__new__(Sprinkle)
    sprinkle.g, sprinkle.selection = g, node.details
    return sprinkle


# Scattering. The source has the table's dtype, and broadcasts to the picked array.


cdef Tensor scattered(ct_transfer how, Tensor table, Selection selection, Tensor source, str op):
    cdef bint keeps_layout = op in ("index_fill", "index_put") or op.endswith("backward")  # as in PyTorch
    cdef Tensor out = raw_copy(table, table.v.dtype, &table.v if keeps_layout else NULL, op)
    transfer(how, out, selection, source, op)
    if is_tracked(table) or is_tracked(source):
        record_scatter(out, how, table, selection, source, op)
    return out


cdef int record_scatter(
    Tensor out, ct_transfer how, Tensor table, Selection selection, Tensor source, str op
) except -1:
    record(out, op, scatter_rule, (table, source), (), (selection, how))
    return 0


cdef Tensor survivors(Selection selection):
    """Tell which picked elements are the last to be assigned to their place."""
    cdef Tensor turns = reshaped(arange(ct_numel(&selection.picked.shape)), &selection.picked.shape)
    cdef Tensor last_turns = new_tensor(&selection.table_shape, CT_I64, "backward")  # read only where it is written
    transfer(CT_ASSIGN, last_turns, selection, turns, "backward")
    return gathered(last_turns, selection, "backward") == turns


cdef object scatter_rule(Node node, g, list wanted):
    selection, how = node.details
    if how == CT_MULTIPLY:
        raise NotImplementedError(f"{node.op}: reduce='multiply' has no gradient; use scatter_reduce with 'prod'")
    for_table = g
    if how == CT_ASSIGN and wanted[0] is not None:
        for_table = scattered(CT_ASSIGN, g, selection, scalar_tensor(0, node.dtype, "backward"), "scatter_backward")
    if wanted[1] is None:
        return for_table, None
    for_source = gathered(g, selection, "scatter_backward")
    if how == CT_ASSIGN and (<Selection>selection).may_repeat:
        for_source = only_where(survivors(selection), for_source)
    return for_table, for_source
