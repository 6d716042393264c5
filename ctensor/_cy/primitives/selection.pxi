# Gathering and scattering. Every op that takes indices or a mask builds a Selection.

from ctensor._arguments import IndexRangeError

cdef dict TRANSFERS = {"assign": CT_ASSIGN, "add": CT_ACCUMULATE, "multiply": CT_MULTIPLY}


@cython.final
cdef class Selection:
    """Some elements of a table, arranged as a picked array. It holds for any table of this shape, on any layout."""

    cdef ct_shape table_shape
    cdef Ranges window                 # applies first, and leaves the indexed dims whole
    cdef ct_selection picked           # its `follows` tells the dim of the table that each picked dim stands for
    cdef readonly Tensor positions     # checked indices of our own, in row-major order of the indexed dims
    cdef readonly int dims_after       # the positions broadcast to the picked array less this many last dims
    cdef readonly int place, spans     # the indices stand for `spans` dims of the picked array, from `place` on
    cdef readonly bint picks_slices    # no index runs along a dim that is also followed, or counts through several
    cdef readonly bint may_repeat      # the positions come from indices, not from a mask

    @property
    def shape(self):
        return shape_tuple(&self.picked.shape)

    @property
    def follows(self):
        return [None if dim == CT_NO_DIM else dim for dim in self.picked.follows[:self.picked.shape.ndim]]

    @property
    def indexed(self):
        return self.picked.indexed

    def as_ranges(self):
        return as_ranges(&self.window)

    def key(self):
        """Return all but the positions."""
        sizes = shape_tuple(&self.table_shape), ranges_key(&self.window), self.shape, tuple(self.follows)
        return sizes, self.indexed, self.dims_after, self.place, self.spans, self.picks_slices, self.may_repeat

    def with_batch(self, int64_t size):
        """Return the selection, still without positions, for each of `size` tables along a new first dim."""
        cdef Selection other = Selection.__new__(Selection)
        parse_shape(&other.table_shape, (size, *shape_tuple(&self.table_shape)), "vmap")
        with_first_dim(&other.window, &self.window, size)
        add_picked_dim(other, size, 0, "vmap")
        for length, dim in zip(self.shape, self.follows):
            add_picked_dim(other, length, CT_NO_DIM if dim is None else dim + 1, "vmap")
        other.place, other.spans, other.may_repeat = self.place + 1, self.spans, self.may_repeat
        return adopt_positions(other, None, self.picked.indexed << 1, self.dims_after)

    cdef Selection at(self, Tensor positions):
        """Return the same selection at other positions, which `locate` has given for indices of the same shapes."""
        if positions is self.positions:
            return self
        cdef Selection other = Selection.__new__(Selection)
        other.table_shape, other.window, other.picked = self.table_shape, self.window, self.picked
        other.place, other.spans, other.may_repeat = self.place, self.spans, self.may_repeat
        other.picks_slices = self.picks_slices
        return adopt_positions(other, positions, self.picked.indexed, self.dims_after)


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


cdef Selection set_positions(Selection selection, tuple indices, tuple dims, int dims_after, bint wraps, str op):
    """Each of `indices` counts through its ct_dims in `dims`."""
    cdef ct_dims indexed = 0
    check_shape(&selection.picked.shape, op)
    for mask in dims:
        indexed |= <ct_dims>mask
    selection.may_repeat = True
    return adopt_positions(selection, located(indices, dims, &selection.table_shape, wraps, op), indexed, dims_after)


cdef Selection adopt_positions(Selection selection, Tensor positions, ct_dims indexed, int dims_after):
    selection.positions, selection.picked.indexed, selection.dims_after = positions, indexed, dims_after
    return selection


# Positions. See Note [Own positions].


cdef Tensor without_repeats(Tensor index):
    """Shrink the dims along which `index` is expanded, so that those need one position and are moved as rows."""
    cdef Tensor distinct = alias(index)
    ct_view_drop_repeats(&distinct.v)
    return distinct


cdef Tensor located(tuple indices, tuple dims, const ct_shape *table, bint wraps, str op):
    """Check int32 or int64 indices into a table, and combine them. With `wraps`, -1 is the last index."""
    cdef list distinct = [without_repeats(index) for index in indices]
    cdef ct_shape shape
    cdef ct_locate_call call
    cdef Tensor index
    cdef bint watched = False
    shape.ndim = 0
    for index in distinct:
        ct_broadcast_shape(&shape, &index.v.shape)
    cdef Tensor positions = uninitialised(&shape, CT_I64, op)
    for i in range(len(indices)):
        index, watched = distinct[i], watched or is_watched(indices[i])
        call = ct_locate_call(&positions.v, &index.v, ct_reduced_count(table, dims[i]), wraps, i == 0)
        try:
            launch(<void *>ct_locate, &call, numel_of(positions), NEW_RESULT, op, positions, index)
        except IndexError:
            raise _arguments.index_range_error(index, call.size, dims[i], shape_tuple(table), op) from None
    return finish(positions, LOCATE, indices, (dims, shape_tuple(table), wraps, op)) if watched else positions


def _located(*arguments):
    cdef ct_shape table
    dims, shape, wraps, op = arguments[-4:]
    parse_shape(&table, shape, op)
    return located(arguments[:-4], dims, &table, wraps, op)


cdef Primitive LOCATE = built_in("locate", families.LOCATE, _located, NULL, (), 0)


cpdef Tensor true_positions(Tensor x, str op, bint decides_shape=True):
    """Return the row-major positions of the non-zero elements."""
    if current_mode() is META_MODE and not decides_shape:
        return uninitialised_vector(1, CT_I64, op)
    if current_mode() is META_MODE:
        raise NotImplementedError(f"{op}: the shape of the result depends on the data, which a meta tensor lacks")
    if decides_shape:
        interrupt(f"the shape of the result of `{op}` depends on which elements are non-zero")
    require_values(x, op)
    mode = swap_mode(None)
    try:
        return find_true(x, op)
    finally:
        swap_mode(mode)


cdef Tensor find_true(Tensor x, str op):
    cdef Tensor mask = alias(x) if x.v.dtype == CT_BOOL and ct_is_contiguous(&x.v) else raw_copy(x, CT_BOOL, NULL, op)
    cdef ct_census census
    cdef ct_count_call count = ct_count_call(&census, &mask.v)
    launch(<void *>ct_count_true, &count, numel_of(mask), NEW_RESULT, op, mask)
    cdef Tensor positions = uninitialised_vector(census.count, CT_I64, op)
    cdef ct_find_call find = ct_find_call(&census, <int64_t *>positions.v.data)
    launch(<void *>ct_find_true, &find, numel_of(mask), NEW_RESULT, op, positions)
    return positions


def true_coordinates(Tensor x not None, bint as_rows, str op):
    """Return the indices of the non-zero elements: a row for each, or else a row for each dim."""
    cdef ct_shape shape, whole = x.v.shape
    cdef Tensor positions = true_positions(x, op)
    shape.ndim, shape.size[0], shape.size[1] = 2, whole.ndim, numel_of(positions)
    cdef Tensor out = uninitialised(&shape, CT_I64, op)
    cdef ct_coordinates_call call = ct_coordinates_call(
        <int64_t *>out.v.data, <int64_t *>positions.v.data, shape.size[1], &whole
    )
    launch(<void *>ct_coordinates, &call, numel_of(out), NEW_RESULT, op, out)
    if as_rows:
        ct_view_transpose(&out.v, 0, 1)
    return finish(out, NONZERO, (x,), (as_rows, op))


cdef Primitive NONZERO = built_in("nonzero", families.OPAQUE, true_coordinates, NULL, (), 0)

# Gathering


cdef int transfer(ct_transfer how, Tensor table, Selection selection, Tensor picked, Target target, str op) except -1:
    cdef bint fits = table.v.dtype == picked.v.dtype and ct_broadcasts_to(&picked.v.shape, &selection.picked.shape)
    if not fits or not ct_same_shape(&table.v.shape, &selection.table_shape):
        raise RuntimeError(f"{op}: a tensor has changed its shape or dtype since the indices were checked")
    cdef ct_view part, elements
    ct_view_copy(&part, &table.v)
    ct_view_copy(&elements, &picked.v)
    restrict(&part, &selection.window)
    cdef ct_selection picks = selection.picked
    ct_view_copy(&picks.positions, &selection.positions.v)  # only now, since a stand-in gets memory late
    for _ in range(selection.dims_after):
        ct_view_unsqueeze(&picks.positions, picks.positions.shape.ndim)
    cdef ct_transfer_call call = ct_transfer_call(how, &part, &picks, &elements)
    out, source = (picked, table) if how == CT_GATHER else (table, picked)
    work = ct_numel(&selection.picked.shape)
    return launch(<void *>ct_transfer_elements, &call, work, target, op, out, source, selection.positions)


cpdef Tensor gathered(Tensor table, Selection selection, str op):
    cdef Tensor out = uninitialised(&selection.picked.shape, table.v.dtype, op)
    transfer(CT_GATHER, table, selection, out, NEW_RESULT, op)
    if is_watched(table) or is_watched(selection.positions):
        return finish(out, GATHER, (table, selection.positions), (selection,), op)
    return out


@cython.final
cdef class ScatterGrad(Deferred):
    """`g` summed into the places that it was gathered from. Adding it costs its own size, not the table's."""

    cdef Tensor g
    cdef Selection selection

    cdef int add_to(self, Task target) except -1:
        if not is_tracked(self.g) and not is_tracked(target.total) and not is_observed():
            return transfer(CT_ACCUMULATE, writable_total(target), self.selection, self.g, NEW_RESULT, "backward")
        if target.total is None:
            target.total = expanded(scalar_tensor(0, target.node.dtype, "backward"), &target.node.shape)
        target.total = scattered(None, "add", target.total, self.selection, self.g, "gather_backward", True)
        return 0


cdef object gather_rule(Task task, g):
    cdef ScatterGrad gradient = ScatterGrad.__new__(ScatterGrad)
    gradient.g, gradient.selection = g, task.node.params[0]
    return gradient


cdef Primitive GATHER = built_in(
    "gather", families.GATHER, lambda x, at, picks: gathered(x, (<Selection?>picks).at(at), "gather"), gather_rule
)

# Scattering


cpdef Tensor scattered(out, str how, Tensor x, Selection selection, Tensor source, str op, bint keeps_layout=False):
    """Serve a `direct` op that assigns, adds or multiplies. `source` broadcasts to the picked array."""
    if source.v.dtype != x.v.dtype:
        raise RuntimeError(f"{op}: the source must be {dtype_name(x.v.dtype)} too, not {dtype_name(source.v.dtype)}")
    cdef tuple operands = (x, selection.positions, source), params = (selection, how, keeps_layout)
    cdef Tensor result
    if out is IN_PLACE_MARK:
        check_writable(x, op)
        # An expanded index can ask for days of work, which Ctrl-C must be able to stop. A copy then costs little.
        if not is_observed() and ct_numel(&selection.picked.shape) // 16 <= max(numel_of(x), 1 << 20):
            result = alias(x)
            if needs_recording(x, source):  # the rule reads no elements, so even a recorded write needs no copy of `x`
                record(result, SCATTER, operands, params, op)
            transfer(TRANSFERS[how], x, selection, apart_from(x, source), OVERWRITES, op)
            mark_written(x)
            if result.node is not None:
                rewrite_history(x, result.node, False, op)
            return x
    result = raw_copy(x, x.v.dtype, &x.v if keeps_layout else NULL, op)
    transfer(TRANSFERS[how], result, selection, source, NEW_RESULT, op)
    return served(out, x, finish(result, SCATTER, operands, params, op), op)


def _scattered(Tensor x not None, Tensor positions not None, source, Selection selection not None, how, keeps_layout):
    return scattered(None, how, x, selection.at(positions), source, "scatter", keeps_layout)


cdef Primitive SCATTER = built_in("scatter", families.SCATTER, _scattered)

# The selections of the ops in _ops/indexing.py


cdef inline int check_index_dtype(Tensor index, str op) except -1:
    if index.v.dtype != CT_I64 and index.v.dtype != CT_I32 and numel_of(index):
        raise RuntimeError(f"{op}: the index must be int64 or int32, not {dtype_name(index.v.dtype)}")
    return 0


cpdef int check_covers(Tensor x, str role, Tensor index, free_dim, str op) except -1:
    """Check that `x` has the dims of `index`, none but `free_dim` shorter. An empty index fits anything."""
    cdef int ndim = max(index.v.shape.ndim, 1)
    cdef bint covers = max(x.v.shape.ndim, 1) == ndim
    for d in range(ndim):
        covers = covers and (d == free_dim or size_along(index, d) <= size_along(x, d))
    if not covers and numel_of(index):
        raise RuntimeError(
            f"{op}: an index of shape {shape_of(index)} needs {role} with as many dims, and no shorter ones"
            f"{'' if free_dim is None else f' but dim {free_dim}'}, not one of shape {shape_of(x)}"
        )
    return 0


def elements_along(Tensor x not None, dim, given, str op, bint wraps=False):
    """Select an element for each of an index: the one in the same place, but at that index along `dim`."""
    cdef int along = parse_dim(x, dim, op)
    cdef Tensor index = parse_tensor(given, op)
    check_index_dtype(index, op)
    check_covers(x, "an input", index, along, op)
    cdef Selection selection = new_selection(x)
    for d in range(index.v.shape.ndim):
        add_picked_dim(selection, index.v.shape.size[d], CT_NO_DIM if d == along or d >= x.v.shape.ndim else d, op)
    selection.place, selection.spans = along, along < selection.picked.shape.ndim
    return set_positions(selection, (index,), (ct_dim_bit(along) & ct_all_dims(x.v.shape.ndim),), 0, wraps, op)


def slices_along(Tensor x not None, dim, given, str op, bint wraps=False):
    """Select the slice along `dim` at each entry of a vector."""
    cdef int along = parse_dim(x, dim, op), ndim = x.v.shape.ndim
    cdef Tensor index = parse_tensor(given, op)
    if index.v.shape.ndim > 1:
        raise IndexRangeError(f"{op}: the index must be a vector, not of shape {shape_of(index)}")
    check_index_dtype(index, op)
    cdef Selection selection = new_selection(x)
    if ndim == 0:
        if numel_of(index) != 1:
            raise RuntimeError(f"{op}: a 0-d tensor takes one index, not {numel_of(index)}")
        return set_positions(selection, (squeezed(index, 1),), (0,), 0, wraps, op)
    for d in range(ndim):
        size = numel_of(index) if d == along else x.v.shape.size[d]
        add_picked_dim(selection, size, CT_NO_DIM if d == along else d, op)
    selection.place, selection.spans, selection.picks_slices = along, 1, True
    return set_positions(selection, (index,), (ct_dim_bit(along),), ndim - 1 - along, wraps, op)


def elements_in_order(Tensor x not None, Tensor index not None, str op):
    """Select an element for each of `index`, which counts through all of them in row-major order."""
    check_index_dtype(index, op)
    cdef Selection selection = new_selection(x)
    for d in range(index.v.shape.ndim):
        add_picked_dim(selection, index.v.shape.size[d], CT_NO_DIM, op)
    selection.spans = index.v.shape.ndim
    return set_positions(selection, (index,), (ct_all_dims(x.v.shape.ndim),), 0, True, op)
