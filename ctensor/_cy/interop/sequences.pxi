# Tensors from nested sequences, and back.


cdef object unwrapped(data, str op, ct_dtype wanted=NO_DTYPE):
    """Return `data` as a Python number, a tensor, a tuple or a list. `wanted` is the dtype that it is to be cast to."""
    if isinstance(data, (Tensor, tuple, list)) or type(data) is float or isinstance(data, int):
        return data
    if hasattr(data, "__array__") or isinstance(data, memoryview):
        return tensor_from_array(np.asarray(data), op)
    return data if is_number(data) else _arguments.as_list(data, wanted != NO_DTYPE, op)


cdef inline object unwrapped_item(item, str op, ct_dtype wanted):
    """As in PyTorch, a tensor of one element inside a sequence counts as a number, whatever its shape."""
    if isinstance(item, Tensor) and numel_of(item) == 1:
        settle(item)
        return drop_reduced(alias(item), ct_all_dims((<Tensor>item).v.shape.ndim), False)
    return unwrapped(item, op, wanted)


cdef ct_dtype infer_shape(ct_shape *shape, data, ct_dtype wanted, str op) except? CT_DTYPE_COUNT:
    """Find the shape, and a first guess at the dtype, by following the first item of each level."""
    sizes = []
    while is_sequence(data):
        if len(sizes) == CT_MAX_DIMS:
            raise ValueError(f"{op}: the data is nested more than {CT_MAX_DIMS} deep")
        sizes.append(len(data))
        data = unwrapped_item(data[0], op, wanted) if len(data) else 0.0
    parse_shape(shape, (*sizes, *(data.shape if isinstance(data, Tensor) else ())), op)
    return (<Tensor>data).v.dtype if isinstance(data, Tensor) else number_dtype(data)


cdef int fill_nested(Tensor whole, int dim, char *p, data, ct_dtype *needed, str op) except -1:
    """Store `data` at `p`. If `needed` is given, raise it to the dtype that the data calls for."""
    cdef const ct_view *out = &whole.v
    data = unwrapped_item(data, op, NO_DTYPE if needed else out.dtype)
    if is_number(data) and dim == out.shape.ndim:
        if not needed and ct_is_differentiable(out.dtype) and not holds(CT_I64, data):
            data = float(data)
        if needed:
            needed[0] = ct_promote(needed[0], number_dtype(data))
        return 0 if needed and needed[0] != out.dtype else store_exactly(p, out.dtype, data, op)
    if is_sequence(data) and dim < out.shape.ndim and len(data) == out.shape.size[dim]:
        PyErr_CheckSignals()
        for i in range(out.shape.size[dim]):
            fill_nested(whole, dim + 1, p + i * out.stride[dim] * ct_itemsize(out.dtype), data[i], needed, op)
        return 0
    cdef Tensor block = drop_reduced(alias(whole), ct_all_dims(dim), False)
    block.v.data = p
    if isinstance(data, Tensor) and ct_same_shape(&(<Tensor>data).v.shape, &block.v.shape):
        if needed:
            needed[0] = ct_promote(needed[0], (<Tensor>data).v.dtype)
        return copy_elements(block, data, NEW_RESULT, op)
    found = "a number" if is_number(data) else f"length {len(data)}" if is_sequence(data) else f"shape {shape_of(data)}"
    error = TypeError if is_number(data) or dim == out.shape.ndim else ValueError
    raise error(f"{op}: the data is ragged: at dim {dim}, expected shape {shape_of(block)} but found {found}")


cdef int require_nested_values(data, str op, int depth=0) except -1:
    if isinstance(data, Tensor):
        require_values(data, op)
    for item in data if is_sequence(data) and depth <= CT_MAX_DIMS else ():
        require_nested_values(item, op, depth + 1)
    return 0


cdef Tensor constant_from_data(data, ct_dtype dtype, str op):
    """Return a tensor of `data` that is on the CPU, whatever the mode. With NO_DTYPE, the data decides the dtype."""
    cdef ct_shape shape
    cdef Tensor out = None
    data = unwrapped(data, op, dtype)
    if isinstance(data, Tensor):
        return data
    if is_observed():
        require_nested_values(data, op)
    mode = swap_mode(None)  # the numbers need memory to go into
    cdef ct_dtype needed
    try:
        needed = infer_shape(&shape, data, dtype, op)
        while out is None or (dtype == NO_DTYPE and out.v.dtype != needed):
            out = uninitialised(&shape, needed if dtype == NO_DTYPE else dtype, op)
            fill_nested(out, 0, out.v.data, data, &needed if dtype == NO_DTYPE else NULL, op)
    finally:
        swap_mode(mode)
    return out if mode is None else finish(out, CONSTANT, ())


cdef Tensor tensor_from_data(data, ct_dtype dtype, str op):
    """Copy nested sequences of numbers, arrays and tensors."""
    data = unwrapped(data, op, dtype)
    cdef Tensor x = constant_from_data(data, dtype, op)
    if x is not data and current_mode() is None:
        return x
    cdef Tensor plain = without_history(detached(x))
    return with_names(copied(plain, x.v.dtype if dtype == NO_DTYPE else dtype, True), x.dim_names)


@op(factory=True, out=True, takes_complex=True)
def tensor(data: Any | None, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return a copy of `data`, without history: a number, nested sequences, a NumPy array or a tensor."""
    return tensor_from_data(data, parse_dtype_code(dtype, NO_DTYPE, "tensor"), "tensor")


@op(takes_complex=True)
def as_tensor(data: Any | None, dtype: DTypeLike | None = None, device: Device | None = None) -> Tensor:
    """Return `data` as a tensor, sharing its memory and keeping its history where possible."""
    cdef ct_dtype wanted = parse_dtype_code(dtype, NO_DTYPE, "as_tensor")
    if device is None and thread.defaults_to_meta and not isinstance(data, Tensor):
        device = META
    data = unwrapped(data, "as_tensor", wanted)
    cdef Tensor x = data if isinstance(data, Tensor) else tensor_from_data(data, wanted, "as_tensor")
    return converted(x, x.v.dtype if wanted == NO_DTYPE else wanted) if device is None else to(x, device, dtype=dtype)


cdef int construct(Tensor x, tuple args) except -1:
    cdef Tensor source = eagerly(_arguments.legacy_tensor, (args, DTYPES[process.default_dtype], None))
    require_object(source, "Tensor")
    share(x, source)
    if source is args[0]:
        finish(with_names(with_base(x, source), source.dim_names), ALIAS, (source,), (type(x), source.dim_names))
    return 0


@op(function=False, method=True)
def item(self: Tensor) -> Real:
    """Return the only element as a Python number."""
    return only_element(self, "item")


cdef object nested_list(const ct_view *view, int dim, const char *data):
    if dim == view.shape.ndim:
        return load_number(data, view.dtype)
    cdef int64_t step = view.stride[dim] * ct_itemsize(view.dtype), i
    cdef list items = [None] * view.shape.size[dim]  # fails at once if it is too long
    PyErr_CheckSignals()
    for i in range(view.shape.size[dim]):
        items[i] = nested_list(view, dim + 1, data + i * step)
    return items


@op(function=False, method=True)
def tolist(self: Tensor) -> Any:
    """Return the elements as nested lists of Python numbers."""
    require_values(self, "tolist")
    cdef Tensor x = alias(self)
    return nested_list(&x.v, 0, x.v.data)
