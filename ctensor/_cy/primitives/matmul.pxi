# The matrix product, with an optional bias. Every other product is made from it.


cdef int fail_matmul(Tensor a, Tensor b, str op, str cause) except -1:
    if op == "linear":
        raise RuntimeError(f"linear: input {shape_of(a)} and weight {shape_of(b)[::-1]} cannot be multiplied: {cause}")
    raise RuntimeError(f"{op}: shapes {shape_of(a)} and {shape_of(b)} cannot be multiplied: {cause}")


cdef int matmul_shape(ct_shape *shape, Tensor a, Tensor b, Tensor bias, str op) except -1:
    """Check the operands, and give the result's shape."""
    cdef int a_ndim = a.v.shape.ndim, b_ndim = b.v.shape.ndim
    if a_ndim == 0 or b_ndim == 0:
        fail_matmul(a, b, op, "both need at least one dim")
    cdef int64_t depth = a.v.shape.size[a_ndim - 1], b_depth = b.v.shape.size[max(b_ndim - 2, 0)]
    if depth != b_depth:
        fail_matmul(a, b, op, f"the contracted sizes {depth} and {b_depth} differ")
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
        fail_matmul(a, b, op, "the batch dims do not broadcast")
    if a_ndim > 1:
        shape.size[shape.ndim] = a.v.shape.size[a_ndim - 2]
        shape.ndim += 1
    if b_ndim > 1:
        shape.size[shape.ndim] = b.v.shape.size[b_ndim - 1]
        shape.ndim += 1
    if bias is not None and not ct_broadcasts_to(&bias.v.shape, shape):
        raise RuntimeError(f"{op}: cannot add shape {shape_of(bias)} to a product of shape {shape_tuple(shape)}")
    return 0


cdef inline const ct_view *as_matrices(ct_view *view, Tensor x, bint lacks_rows, bint lacks_columns) noexcept:
    if x is None:
        return NULL
    ct_view_copy(view, &x.v)
    if lacks_columns:
        ct_view_unsqueeze(view, view.shape.ndim)
    if lacks_rows and view.shape.ndim:
        ct_view_unsqueeze(view, view.shape.ndim - 1)
    return view


cdef inline bint is_column_major(Tensor x) noexcept:
    cdef int last = x.v.shape.ndim - 1
    return last > 0 and x.v.stride[last - 1] == 1 and x.v.stride[last] > 1


cpdef Tensor matmul_add(Tensor a, Tensor b, Tensor bias=None, str op="matmul"):
    """Return `a @ b + bias`, by the rules of `matmul`. The bias is None, or broadcasts to the product."""
    cdef ct_shape shape
    matmul_shape(&shape, a, b, bias, op)
    if ct_is_complex(a.v.dtype):
        return complex_forms().matmul(a, b, bias, op)
    cdef Tensor out = uninitialised(&shape, a.v.dtype, op)
    cdef bint a_is_vector = a.v.shape.ndim == 1, b_is_vector = b.v.shape.ndim == 1
    cdef ct_view result, left, right, addend
    cdef ct_matmul_call call = ct_matmul_call(
        as_matrices(&result, out, a_is_vector, b_is_vector),
        as_matrices(&left, a, a_is_vector, False),
        as_matrices(&right, b, False, b_is_vector),
        as_matrices(&addend, bias, a_is_vector, b_is_vector),
        CT_OVERWRITE,
        a_is_vector and b_is_vector and op != "linear",
    )
    cdef int64_t work = min(numel_of(out), 1 << 30) * (1 + min(left.shape.size[left.shape.ndim - 1], 1 << 30) // 8)
    launch(<void *>ct_matmul, &call, work, NEW_RESULT, op, out, a, b, bias)
    if is_watched(a) or is_watched(b) or is_watched(bias):
        return finish(out, MATMUL, (a, b, bias), (a_is_vector, b_is_vector, is_column_major(a), is_column_major(b)), op)
    return out


cdef inline Tensor matrix_transpose(Tensor x):
    return transposed(x, x.v.shape.ndim - 2, x.v.shape.ndim - 1)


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
        x = arranged_as(x, kept + [d for d in range(rows + 2) if d not in kept], "permute")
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
    x = matrix_transpose(matmul_add(matrix_transpose(y), x)) if column_major else matmul_add(matrix_transpose(x), y)
    return x if ct_same_shape(&x.v.shape, shape) else reshaped(x, shape)


cdef object matmul_rule(Task task, g):
    cdef Node node = task.node
    a_is_vector, b_is_vector, a_is_column_major, b_is_column_major = node.params
    cdef Tensor matrices = unsqueezed(g, (<Tensor>g).v.shape.ndim) if b_is_vector else g, of_a = None, of_b = None
    if a_is_vector:
        matrices = unsqueezed(matrices, matrices.v.shape.ndim - 1)
    cdef const ct_shape *batch = &matrices.v.shape
    if task.wanted[0] is not None:
        other = unsqueezed(load(node, 1), 0) if b_is_vector else matrix_transpose(load(node, 1))
        of_a = operand_gradient(matrix_transpose(matrices), other, input_shape(node, 0), batch, a_is_column_major)
    if task.wanted[1] is not None:
        other = unsqueezed(load(node, 0), 0) if a_is_vector else load(node, 0)
        of_b = operand_gradient(other, matrices, input_shape(node, 1), batch, b_is_column_major)
    return of_a, of_b, g


# The params only tell the rule about the operands, which it may not have saved.
cdef Primitive MATMUL = built_in(
    "matmul", families.MATRICES, lambda a, b, bias, *_: matmul_add(a, b, bias), matmul_rule, ((1,), (0,), ())
)


@op(name="matmul", method=True, out=True)
def matmul_op(input: Tensor, other: Tensor) -> Tensor:
    """Return `input @ other`. A vector counts as one row on the left or one column on the right; batches broadcast."""
    return matmul_add(input, other)


@op(module="nn.functional", out=True)
def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `input @ weight.T + bias`, in one pass."""
    if not 1 <= weight.v.shape.ndim <= 2:
        raise RuntimeError(f"linear: the weight must have 1 or 2 dims, not shape {shape_of(weight)}")
    return matmul_add(input, matrix_transpose(weight) if weight.v.shape.ndim == 2 else weight, bias, "linear")


def launch_int8_linear(Tensor x not None, Tensor weight not None, Tensor scale not None, Tensor bias):
    """Return a linear layer's result, by Note [Int8 products]. The operands are contiguous."""
    check_unchanged(x.v.shape.ndim > 0 and scale.v.shape.ndim == 1, x)
    cdef ct_shape shape
    ct_shape_copy(&shape, &x.v.shape)
    shape.size[shape.ndim - 1] = scale.v.shape.size[0]
    cdef Tensor out = uninitialised(&shape, CT_F32, "Int8Linear")
    cdef ct_view rows, packed, scales, addend
    cdef ct_int8_call call = ct_int8_call(
        &out.v,
        as_matrices(&rows, x, False, False),
        as_matrices(&packed, weight, False, False),
        as_matrices(&scales, scale, False, False),
        as_matrices(&addend, bias, False, False),
    )
    if not ct_int8_accepts(&call):
        raise RuntimeError(
            f"Int8Linear: input {shape_of(x)}, packed weight {shape_of(weight)} of {dtype_name(weight.v.dtype)}, "
            f"scale {shape_of(scale)} and bias {None if bias is None else shape_of(bias)} do not fit together"
        )
    cdef int64_t work = min(numel_of(out), 1 << 30) * (1 + rows.shape.size[shape.ndim - 1] // 32)
    launch(<void *>ct_int8_linear, &call, work, NEW_RESULT, "Int8Linear", out, x, weight, (scale, bias))
    return out


def _spin_fmas(bint in_float64):
    """Run FMAs on registers for a few milliseconds, and return how many. The benchmark's peak comes from this."""
    cdef int64_t count
    with nogil:
        count = ct_spin_fmas(CT_F64 if in_float64 else CT_F32, 1 << 20)
    return count
