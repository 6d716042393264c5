# The methods that describe a tensor without touching its elements.


@op(function=False, method=True, axis="dim")
def size(self: Tensor, dim: Dim | None = None) -> Any:
    """Return the shape, or the size of one dim."""
    return tuple_new(Size, shape_of(self)) if dim is None else self.v.shape.size[parse_real_dim(self, dim, "size")]


@op(function=False, method=True, axis="dim")
def stride(self: Tensor, dim: Dim | None = None) -> Any:
    """Return the steps between neighbours, in elements: along every dim, or along one."""
    return strides_of(&self.v) if dim is None else self.v.stride[parse_real_dim(self, dim, "stride")]


@op(function=False, method=True, aliases="ndimension")
def dim(self: Tensor) -> int:
    """Return the number of dims."""
    return self.v.shape.ndim


@op(method=True)
def numel(input: Tensor) -> int:
    """Return the number of elements."""
    return numel_of(input)


@op(function=False, method=True)
def data_ptr(self: Tensor) -> int:
    """Return the address of the first element, or 0 for a meta tensor."""
    interrupt("it calls `data_ptr`")
    require_object(self, "data_ptr")
    return 0 if is_meta(self) else <uintptr_t>self.v.data


@op(function=False, method=True)
def is_contiguous(self: Tensor, memory_format: MemoryFormat | None = None) -> Flag:
    """Tell whether the elements lie in row-major order, or that of `memory_format`, without gaps."""
    parse_preserves(memory_format, False, "is_contiguous")
    if channels_last_rank(memory_format):
        return self.v.shape.ndim == channels_last_rank(memory_format) and _layouts.is_dense_channels_last(self)
    return ct_is_contiguous(&self.v)


@op(method=True)
def is_floating_point(input: Tensor) -> Flag:
    """Tell whether the dtype is a floating one."""
    return ct_is_float(input.v.dtype)


@public
def result_type(tensor: Operand, other: Operand) -> DType:
    """Return the dtype of arithmetic on two tensors or numbers."""
    return DTYPES[pair_dtype(parse_operand(tensor, "result_type"), parse_operand(other, "result_type"))]


def geometry_of(Tensor x not None):
    """Return the storage's identity, the offset, the shape, the strides and the dtype."""
    return <uintptr_t>x.storage, offset_of(x), shape_of(x), strides_of(&x.v), DTYPES[x.v.dtype]


def is_read_only(Tensor x not None):
    return x.storage.read_only != 0


def whole_storage(Tensor x not None):
    """Return the storage that `x` looks into, as bytes."""
    require_object(x, "untyped_storage")
    cdef Tensor out = alias(x)
    out.v.data, out.v.dtype = x.storage.data, CT_U8
    out.v.shape.ndim, out.v.shape.size[0], out.v.stride[0] = 1, x.storage.bytes, 1
    return out
