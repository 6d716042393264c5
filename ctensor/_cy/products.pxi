# Matrix products. All go through `matrix_product`; the composite ones are in _ops/matmul.py and _ops/contractions.py.


cdef int fail_product(Tensor a, Tensor b, str op, str cause) except -1:
    if op == "linear":
        raise RuntimeError(f"linear: input {shape_of(a)} and weight {shape_of(b)[::-1]} cannot be multiplied: {cause}")
    raise RuntimeError(f"{op}: shapes {shape_of(a)} and {shape_of(b)} cannot be multiplied: {cause}")


cdef int product_shape(ct_shape *shape, Tensor a, Tensor b, Tensor bias, str op) except -1:
    """Check the operands of a product, and give its shape."""
    cdef int a_ndim = a.v.shape.ndim, b_ndim = b.v.shape.ndim
    if a_ndim == 0 or b_ndim == 0:
        fail_product(a, b, op, "both need at least one dim")
    cdef int64_t depth = a.v.shape.size[a_ndim - 1], b_depth = b.v.shape.size[max(b_ndim - 2, 0)]
    if depth != b_depth:
        fail_product(a, b, op, f"the contracted sizes {depth} and {b_depth} differ")
    cdef ct_dtype dtype = a.v.dtype, other = b.v.dtype if bias is None or b.v.dtype != a.v.dtype else bias.v.dtype
    if other != dtype:
        raise RuntimeError(f"{op}: expected the same dtype, not {dtype_name(dtype)} and {dtype_name(other)}")
    if dtype == CT_BOOL:
        raise NotImplementedError(f"{op}: not defined for {dtype_name(dtype)}")
    cdef ct_shape b_batch
    ct_shape_copy(shape, &a.v.shape)
    ct_shape_copy(&b_batch, &b.v.shape)
    shape.ndim, b_batch.ndim = max(a_ndim - 2, 0), max(b_ndim - 2, 0)
    if not ct_broadcast_shape(shape, &b_batch):
        fail_product(a, b, op, "the batch dims do not broadcast")
    if a_ndim > 1:
        shape.size[shape.ndim] = a.v.shape.size[a_ndim - 2]
        shape.ndim += 1
    if b_ndim > 1:
        shape.size[shape.ndim] = b.v.shape.size[b_ndim - 1]
        shape.ndim += 1
    if bias is not None and not ct_broadcasts_to(&bias.v.shape, shape):
        raise RuntimeError(f"{op}: cannot add shape {shape_of(bias)} to a product of shape {shape_tuple(shape)}")
    return 0


cdef tuple product_names(Tensor a, Tensor b, Tensor bias, str op):
    """Batch dims pair as in a pointwise op. The names of the contracted dims are not compared."""
    if a.labels is None and b.labels is None and (bias is None or bias.labels is None):
        return None
    cdef tuple left = names_of(a), right = names_of(b)
    cdef tuple names = unify(left[:-2], right[:-2], op) + left[-2:-1] + (right[-1:] if len(right) > 1 else ())
    if repeated_name(names) is not None:
        raise RuntimeError(f"{op}: the product of dims {left} and {right} has the duplicate {repeated_name(names)!r}")
    return names if bias is None else unify(names, names_of(bias), op)


cdef inline void as_matrices(ct_view *view, Tensor x, bint lacks_rows, bint lacks_columns) noexcept:
    ct_view_copy(view, &x.v)
    if lacks_columns:
        ct_view_unsqueeze(view, view.shape.ndim)
    if lacks_rows and view.shape.ndim:
        ct_view_unsqueeze(view, view.shape.ndim - 1)


cdef inline bint is_column_major(Tensor x) noexcept:
    cdef int last = x.v.shape.ndim - 1
    return last > 0 and x.v.stride[last - 1] == 1 and x.v.stride[last] > 1


cdef Tensor matrix_product(Tensor a, Tensor b, Tensor bias, str op):
    """Return `a @ b + bias`, by the rules of `matmul`. The bias is None, or broadcasts to the product."""
    cdef ct_shape shape
    product_shape(&shape, a, b, bias, op)
    cdef tuple names = product_names(a, b, bias, op)
    cdef Tensor out = with_names(new_tensor(&shape, a.v.dtype, op, b if type(a) is Tensor else a), names)
    cdef bint a_is_vector = a.v.shape.ndim == 1, b_is_vector = b.v.shape.ndim == 1
    cdef ct_view result, left, right, addend
    as_matrices(&result, out, a_is_vector, b_is_vector)
    as_matrices(&left, a, a_is_vector, False)
    as_matrices(&right, b, False, b_is_vector)
    if bias is not None:
        as_matrices(&addend, bias, a_is_vector, b_is_vector)
    cdef int64_t depth = left.shape.size[left.shape.ndim - 1]
    cdef ct_matmul_call call
    cdef Unlocked state
    if is_tracing():
        note(out, "matmul", (a, b) if bias is None else (a, b, bias))
    else:
        call = ct_matmul_call(&result, &left, &right, NULL, CT_OVERWRITE)
        call.bias = NULL if bias is None else &addend
        state = unlock(min(numel_of(out), 1 << 30) * (1 + min(depth, 1 << 30) // 8))
        relock(state, ct_matmul(&call), op)
    if is_tracked(a) or is_tracked(b) or is_tracked(bias):
        kept = (a if is_tracked(b) else None, b if is_tracked(a) else None)
        details = (a_is_vector, b_is_vector, is_column_major(a), is_column_major(b))
        record(out, op, product_rule, (a, b, bias), kept, details)
    return out


cdef inline Tensor turned(Tensor x):
    return transposed(x, x.v.shape.ndim - 2, x.v.shape.ndim - 1)


cdef Tensor with_unit_dim(Tensor x, int from_end):
    cdef ct_view view
    ct_view_copy(&view, &x.v)
    ct_view_unsqueeze(&view, view.shape.ndim - from_end)
    return reshaped(x, &view.shape)


cdef Tensor stacked_rows(Tensor x, int ndim, ct_dims dims):
    """Merge some batch dims, of the `ndim` dims that `x` broadcasts to, into its rows."""
    cdef int added = ndim - x.v.shape.ndim, rows = x.v.shape.ndim - 2, d
    cdef ct_dims merged = dims >> added | ct_dim_bit(rows)
    cdef ct_shape shape
    ct_shape_copy(&shape, &x.v.shape)
    ct_collapse_dims(&shape, merged)
    shape.size[rows] = ct_reduced_count(&x.v.shape, merged)
    cdef list kept = [d for d in range(rows) if not ct_has_dim(merged, d)]
    if kept:
        x = permuted(x, tuple(kept + [d for d in range(rows + 2) if d not in kept]))
    return reshaped(x, &shape)


cdef Tensor operand_gradient(Tensor x, Tensor y, const ct_shape *shape, const ct_shape *batch, bint column_major):
    """Return `x.mT @ y`, summed to an operand's `shape` and laid out like it. `batch` is the result's, as matrices.

    The dims that the operand was broadcast along join the contraction, so the products are never held one by one.
    """
    cdef ct_dims summed = 0
    cdef int own, d
    for d in range(batch.ndim - 2):
        own = d - (batch.ndim - shape.ndim)
        if batch.size[d] != 1 and (own < 0 or shape.size[own] == 1):
            summed |= ct_dim_bit(d)
    if summed:
        x, y = stacked_rows(x, batch.ndim, summed), stacked_rows(y, batch.ndim, summed)
    if column_major:
        x = turned(matrix_product(turned(y), x, None, "matmul"))
    else:
        x = matrix_product(turned(x), y, None, "matmul")
    return x if ct_same_shape(&x.v.shape, shape) else reshaped(x, shape)


cdef object product_rule(Node node, g, list wanted):
    a_is_vector, b_is_vector, a_is_column_major, b_is_column_major = <tuple>node.details
    cdef Tensor matrices = with_unit_dim(g, 0) if b_is_vector else g, other, of_a = None, of_b = None
    if a_is_vector:
        matrices = with_unit_dim(matrices, 1)
    cdef const ct_shape *batch = &matrices.v.shape
    if wanted[0] is not None:
        other = with_unit_dim(load(node, 1), 1) if b_is_vector else turned(load(node, 1))
        of_a = operand_gradient(turned(matrices), other, input_shape(node, 0), batch, a_is_column_major)
    if wanted[1] is not None:
        other = with_unit_dim(load(node, 0), 1) if a_is_vector else load(node, 0)
        of_b = operand_gradient(other, matrices, input_shape(node, 1), batch, b_is_column_major)
    return of_a, of_b, None if wanted[2] is None else g


cdef object matmul_operator(a, b):
    if is_between_ops():
        return trace_call(matmul_of, (a, b))
    a, b = try_operand(a), try_operand(b)
    return matrix_product(a, b, None, "matmul") if isinstance(a, Tensor) and isinstance(b, Tensor) else NotImplemented


@_operation
def _matrix_product(Tensor a not None, Tensor b not None, Tensor bias, str op not None):
    return matrix_product(a, b, bias, op)


cpdef Tensor _ranked_product(a, b, Tensor bias, int a_ndim, int b_ndim, str op):
    """Multiply operands that must have these numbers of dims, and that do not broadcast."""
    cdef Tensor left = parse_tensor(a, op), right = parse_tensor(b, op)
    if left.v.shape.ndim != a_ndim or right.v.shape.ndim != b_ndim:
        fail_product(left, right, op, f"expected {a_ndim} and {b_ndim} dims")
    if a_ndim == 3 and left.v.shape.size[0] != right.v.shape.size[0]:
        fail_product(left, right, op, "the batch sizes differ")
    return matrix_product(left, right, bias, op)


@_public
def matmul(Tensor input not None, Tensor other not None):
    """Return `input @ other`. A vector counts as one row on the left or one column on the right; batches broadcast."""
    return matrix_product(input, other, None, "matmul")


@_public
def mm(input, mat2):
    """Return the product of two matrices."""
    return _ranked_product(input, mat2, None, 2, 2, "mm")


@_public
def bmm(input, mat2):
    """Return the products of two equally long batches of matrices."""
    return _ranked_product(input, mat2, None, 3, 3, "bmm")


@_public
def mv(input, vec):
    """Return the product of a matrix and a vector."""
    return _ranked_product(input, vec, None, 2, 1, "mv")


@_public
def dot(input, tensor):
    """Return the inner product of two vectors."""
    return _ranked_product(input, tensor, None, 1, 1, "dot")


@_public
def vdot(input, other):
    """Return the inner product of two vectors. Without complex numbers it is `dot`."""
    return _ranked_product(input, other, None, 1, 1, "vdot")


@_operation
def linear(Tensor input not None, Tensor weight not None, Tensor bias=None):
    """Return `input @ weight.T + bias`, in one pass."""
    if not 1 <= weight.v.shape.ndim <= 2:
        raise RuntimeError(f"linear: the weight must have 1 or 2 dims, not shape {shape_of(weight)}")
    return matrix_product(input, turned(weight) if weight.v.shape.ndim == 2 else weight, bias, "linear")


def _spin_fmas(bint in_float64):
    """Run FMAs on registers for a few milliseconds, and return how many. The benchmark's peak comes from this."""
    cdef int64_t count
    with nogil:
        count = ct_spin_fmas(CT_F64 if in_float64 else CT_F32, 1 << 20)
    return count
