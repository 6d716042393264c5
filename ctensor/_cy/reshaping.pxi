# Views that regroup dims, or read the bytes as another dtype. The gradient of a reshape is the reshape back.


cdef Tensor reshaped(Tensor x, const ct_shape *shape, str op="reshape", bint may_copy=True):
    cdef Tensor out = view_of(x)
    if not ct_view_reshape(&out.v, shape):
        if not may_copy:
            raise RuntimeError(
                f"{op}: a tensor of shape {shape_of(x)} and strides {x.stride()} has no view of shape "
                f"{shape_tuple(shape)}; reshape() copies where it must"
            )
        out = raw_copy(x, x.v.dtype, NULL, op)
        ct_view_reshape(&out.v, shape)
    if x.labels is not None:
        with_names(out, names_after_reshape(x, shape))
    if is_tracked(x):
        record(out, op, reshape_rule, (x,))
    return note(out, "reshape", (x,)) if is_tracing() else out


cdef object reshape_rule(Node node, g, list wanted):
    return reshaped(g, input_shape(node, 0))


cdef int fit_sizes(ct_shape *shape, tuple sizes, int64_t count, Tensor x, str op) except -1:
    """Parse sizes that must hold `count` elements of `x`. One may be -1."""
    cdef int free = -1, d
    parse_sizes(shape, sizes, op)
    for d in range(shape.ndim):
        if shape.size[d] == -1:
            if free >= 0:
                raise RuntimeError(f"{op}: only one size in {sizes} may be -1")
            free, shape.size[d] = d, 1
    check_shape(shape, op)
    cdef int64_t known = ct_numel(shape)
    if free >= 0 and known:
        shape.size[free] = count // known
    if ct_numel(shape) != count or (free >= 0 and not known):
        raise RuntimeError(f"{op}: the sizes {sizes} do not fit {count} elements of a tensor of shape {shape_of(x)}")
    return 0


cdef inline bint is_plain_shape(ct_shape *shape, tuple sizes, int64_t count) noexcept:
    """Read the commonest sizes, small positive ints that hold `count` elements, with no more checks than they need."""
    cdef int64_t held = 1
    cdef int d
    shape.ndim = min(len(sizes), CT_MAX_DIMS)
    for d in range(shape.ndim):
        shape.size[d] = small_natural(PyTuple_GET_ITEM(sizes, d))
        if shape.size[d] <= 0 or held >> 32:
            return False
        held *= shape.size[d]
    return held == count and shape.ndim == len(sizes)


cdef inline Tensor reshape_to_sizes(Tensor x, tuple sizes, str op, bint may_copy):
    cdef ct_shape shape
    if not is_plain_shape(&shape, sizes, numel_of(x)):
        fit_sizes(&shape, sizes, numel_of(x), x, op)
    return reshaped(x, &shape, op, may_copy)


cdef Tensor reinterpreted(Tensor x, ct_dtype dtype):
    """Return the same bytes as elements of `dtype`. No gradient passes, so to autograd this is `detach`."""
    cdef Tensor out = alias(x)
    cdef int64_t old = ct_itemsize(x.v.dtype), new = ct_itemsize(dtype)
    cdef int last = x.v.shape.ndim - 1, d
    out.v.dtype = dtype
    if old == new:
        return out
    cdef bint fits = last >= 0 and x.v.stride[last] == 1 and ct_shape_fits(&x.v.shape, old)
    if fits:
        fits = x.v.shape.size[last] * old % new == 0 and <uintptr_t>x.v.data % new == 0
        fits &= (x.v.data - x.storage.data) % new == 0
        out.v.shape.size[last] = x.v.shape.size[last] * old // new
    for d in range(last):
        fits &= x.v.stride[d] * old % new == 0
        out.v.stride[d] = x.v.stride[d] * old // new
    if not fits:
        raise RuntimeError(
            f"view: {dtype_name(x.v.dtype)} of shape {shape_of(x)}, strides {x.stride()} and offset "
            f"{x.storage_offset()} has no view as {dtype_name(dtype)}; that takes a last dim of stride 1, whose rows "
            f"start and end at multiples of {new} bytes"
        )
    return out


@_method
def view(Tensor self not None, *shape, size=None, dtype=None):
    """Return a view of another shape, in which one size may be -1. It is an error if the strides do not allow it.

    Given a dtype instead, read the same bytes as that dtype. The last dim grows or shrinks to fit.
    """
    if dtype is not None or (len(shape) == 1 and type(shape[0]) is DType):
        if size is not None or len(shape) != (dtype is None):
            raise TypeError("view: expected either a shape or a dtype")
        return reinterpreted(self, parse_dtype(shape[0] if shape else dtype, NO_DTYPE, "view"))
    return reshape_to_sizes(self, spread(shape, size, "view"), "view", False)


@_public
def reshape(Tensor input not None, *sizes, shape=None):
    """Return the elements in another shape, in which one size may be -1: a view if possible, or else a copy."""
    return reshape_to_sizes(input, spread(sizes, shape, "reshape"), "reshape", True)


@_method
def view_as(Tensor self not None, Tensor other not None):
    """Return a view with the shape of `other`."""
    return reshape_to_sizes(self, shape_of(other), "view", False)


@_method
def reshape_as(Tensor self not None, Tensor other not None):
    """Return the elements in the shape of `other`."""
    return reshape_to_sizes(self, shape_of(other), "reshape", True)


cdef Tensor regrouped(Tensor x, int first, int last, tuple sizes, tuple names, str op, bint may_copy):
    """Replace the dims from `first` to `last` by dims of `sizes` and `names`."""
    cdef tuple old = shape_of(x)
    cdef Tensor out = reshape_to_sizes(x, old[:first] + sizes + old[last + 1:], op, may_copy)
    if x.labels is None and names.count(None) == len(names):
        return out
    return with_names(out, parse_names(names_of(x)[:first] + names + names_of(x)[last + 1:], out.v.shape.ndim, op))


@_public
def flatten(Tensor input not None, start_dim=0, end_dim=-1, out_dim=None, *, dims=None):
    """Merge the dims from `start_dim` to `end_dim`, both included: a view if possible, or else a copy.

    The merged dim is named `out_dim`. `flatten(dims, out_dim)` lists the dims, which must be consecutive.
    """
    if dims is None and is_sequence(start_dim):
        dims, out_dim, start_dim, end_dim = start_dim, end_dim if out_dim is None else out_dim, 0, -1
    if dims is not None:
        if start_dim != 0 or end_dim != -1:
            raise TypeError("flatten: give either dims, or start_dim and end_dim")
        positions = [parse_dim(input, dim, "flatten") for dim in as_tuple(dims)]
        if not positions or positions != list(range(positions[0], positions[0] + len(positions))):
            raise RuntimeError(f"flatten: the dims {dims} must be consecutive in {names_of(input)}")
        start_dim, end_dim = positions[0], positions[-1]
    cdef int first = parse_dim(input, start_dim, "flatten"), last = parse_dim(input, end_dim, "flatten")
    if first > last:
        raise RuntimeError(f"flatten: start_dim {start_dim} comes after end_dim {end_dim}")
    if first == last and input.v.shape.ndim and out_dim is None:
        return input
    merged = ct_reduced_count(&input.v.shape, ct_all_dims(last + 1) & ~ct_all_dims(first))
    return regrouped(input, first, last, (merged,), (out_dim,), "flatten", True)


@_public
def ravel(Tensor input not None):
    """Return the elements as one contiguous dim."""
    return reshape_to_sizes(input.contiguous(), (numel_of(input),), "ravel", True)


@_public
def unflatten(Tensor input not None, dim=None, sizes=None, *, axis=None):
    """Return a view with one dim split into `sizes`, of which one may be -1. Each may be a pair `(name, size)`."""
    if input.v.shape.ndim == 0:
        raise RuntimeError("unflatten: a 0-d tensor has no dim to split")
    cdef int d = parse_dim(input, either(dim, axis, None, "unflatten"), "unflatten")
    cdef ct_shape parts
    pairs = [part if is_sequence(part) else (None, part) for part in (
        sizes.items() if isinstance(sizes, dict) else as_tuple(sizes)
    )]
    if not pairs:
        raise RuntimeError("unflatten: sizes must not be empty")
    fit_sizes(&parts, tuple([size for _, size in pairs]), input.v.shape.size[d], input, "unflatten")
    return regrouped(input, d, d, shape_tuple(&parts), tuple([name for name, _ in pairs]), "unflatten", False)


cdef Tensor squeezed(Tensor x, ct_dims dims):
    cdef Tensor out = view_of(x)
    ct_view_squeeze(&out.v, dims)
    if x.labels is not None:
        with_names(out, names_without(x, dims))
    if is_tracked(x):
        record(out, "squeeze", reshape_rule, (x,))
    return note(out, "reshape", (x,)) if is_tracing() else out


@_public
def squeeze(Tensor input not None, *dims, dim=None, axis=None):
    """Return a view without the dims of size 1: all of them, or those among `dim`."""
    dim = either(dim, axis, None, "squeeze")
    cdef ct_dims chosen = parse_dims(input, spread(dims, dim, "squeeze") if dims else dim, "squeeze")
    for d in range(input.v.shape.ndim):
        if input.v.shape.size[d] != 1:
            chosen &= ~ct_dim_bit(d)
    return squeezed(input, chosen)


@_public
def unsqueeze(Tensor input not None, dim=None, *, axis=None):
    """Return a view with a dim of size 1 inserted at position `dim`."""
    cdef int position = parse_new_dim(input, either(dim, axis, None, "unsqueeze"), "unsqueeze")
    check_ndim(input.v.shape.ndim + 1, "unsqueeze")
    cdef Tensor out = view_of(input)
    ct_view_unsqueeze(&out.v, position)
    if input.labels is not None:
        with_names(out, (*names_of(input)[:position], None, *names_of(input)[position:]))
    if is_tracked(input):
        record(out, "unsqueeze", reshape_rule, (input,))
    return note(out, "reshape", (input,)) if is_tracing() else out
