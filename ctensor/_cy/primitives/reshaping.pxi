# Views that regroup dims, or read the bytes as another dtype. The gradient of a reshape is the reshape back.


cdef Tensor reshaped(Tensor x, const ct_shape *shape, str op="reshape", bint may_copy=True):
    cdef Tensor out = view_of(x)
    if not ct_view_reshape(&out.v, shape):
        if not may_copy:
            raise RuntimeError(
                f"{op}: a tensor of shape {shape_of(x)} and strides {strides_of(&x.v)} has no view of shape "
                f"{shape_tuple(shape)}; reshape() copies where it must"
            )
        out = raw_copy(x, x.v.dtype, NULL, op)
        ct_view_reshape(&out.v, shape)
    return finish(out, RESHAPE, (x,), (shape_of(out),), op) if is_watched(x) else out


cdef object reshape_rule(Task task, g):
    return reshaped(g, input_shape(task.node, 0))


cdef Primitive RESHAPE = built_in(
    "reshape", families.RESHAPE, lambda x, shape: reshape_to_sizes(x, shape, "reshape", True), reshape_rule
)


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


def reinterpreted(Tensor x not None, DType dtype not None):
    """Return the same bytes as elements of `dtype`. No gradient passes, so to autograd this is `detach`."""
    cdef Tensor out = alias(x)
    if not ct_view_reinterpret(&out.v, dtype.code, x.storage.data):
        raise RuntimeError(
            f"view: {dtype_name(x.v.dtype)} of shape {shape_of(x)}, strides {strides_of(&x.v)} and offset "
            f"{offset_of(x)} has no view as {dtype.name}; that takes a last dim of stride 1, whose rows start and end "
            f"at multiples of {dtype.itemsize} bytes"
        )
    return finish(out, REINTERPRET, (x,), (dtype,))


cdef Primitive REINTERPRET = built_in("view_dtype", families.LAST_DIM, reinterpreted, NULL, (), 0)


@op(function=False, method=True)
def view(self: Tensor, *shape: Sizes | DType, size: Ints | None = None, dtype: DType | None = None) -> Tensor:
    """Return a view of another shape, in which one size may be -1. It is an error if the strides do not allow it.

    Given a dtype instead, read the same bytes as that dtype. The last dim grows or shrinks to fit.
    """
    if dtype is not None or (len(shape) == 1 and type(shape[0]) is DType):
        if size is not None or len(shape) != (dtype is None):
            raise TypeError("view: expected either a shape or a dtype")
        return reinterpreted(self, shape[0] if shape else dtype)
    return reshape_to_sizes(self, spread(shape, size, "view"), "view", False)


@op(method=True)
def reshape(input: Tensor, *sizes: Sizes, shape: Ints | None = None) -> Tensor:
    """Return the elements in another shape, in which one size may be -1: a view if possible, or else a copy."""
    return reshape_to_sizes(input, spread(sizes, shape, "reshape"), "reshape", True)


cpdef Tensor regrouped(Tensor x, int first, int last, tuple sizes, tuple names, str op):
    """Replace the dims from `first` to `last` by dims of `sizes`, of which one may be -1, and of `names`."""
    cdef ct_shape parts
    check_unchanged(last < max(x.v.shape.ndim, 1), x)
    fit_sizes(&parts, sizes, ct_reduced_count(&x.v.shape, ct_all_dims(last + 1) & ~ct_all_dims(first)), x, op)
    cdef tuple old = shape_of(x)
    cdef Tensor out = reshape_to_sizes(x, old[:first] + shape_tuple(&parts) + old[last + 1:], op, True)
    if x.dim_names is None and names.count(None) == len(names):
        return out
    return with_names(out, parse_names(names_of(x)[:first] + names + names_of(x)[last + 1:], out.v.shape.ndim, op))


@op(method=True)
def flatten(
    input: Tensor, start_dim: Dims = 0, end_dim: Dim = -1, out_dim: Text | None = None, *, dims: Dims | None = None
) -> Tensor:
    """Merge the dims from `start_dim` to `end_dim`, both included: a view if possible, or else a copy.

    The merged dim is named `out_dim`. `flatten(dims, out_dim)` lists the dims, which must be consecutive.
    """
    if dims is not None or is_sequence(start_dim):
        start_dim, end_dim, out_dim = _arguments.bind_flatten_dims(input, start_dim, end_dim, out_dim, dims)
    cdef int first = parse_dim(input, start_dim, "flatten"), last = parse_dim(input, end_dim, "flatten")
    if first > last:
        raise RuntimeError(f"flatten: start_dim {start_dim} comes after end_dim {end_dim}")
    if first == last and input.v.shape.ndim and out_dim is None:
        return input
    return regrouped(input, first, last, (-1,), (out_dim,), "flatten")
