# The methods that describe a tensor without touching its elements.


@_method
def size(Tensor self not None, dim=None, *, axis=None):
    """Return the shape, or the size of one dim."""
    dim = either(dim, axis, None, "size")
    return self.shape if dim is None else self.v.shape.size[parse_real_dim(self, dim, "size")]


@_method
def stride(Tensor self not None, dim=None, *, axis=None):
    """Return the steps between neighbours, in elements: along every dim, or along one."""
    dim = either(dim, axis, None, "stride")
    if dim is None:
        return tuple([self.v.stride[d] for d in range(self.v.shape.ndim)])
    return self.v.stride[parse_real_dim(self, dim, "stride")]


@_method
def dim(Tensor self not None):
    """Return the number of dims."""
    return self.v.shape.ndim


@_public
def numel(Tensor input not None):
    """Return the number of elements."""
    return numel_of(input)


attach("ndimension", dim)
attach("nelement", numel)


@_method
def element_size(Tensor self not None):
    """Return the bytes in one element."""
    return ct_itemsize(self.v.dtype)


@_method
def storage_offset(Tensor self not None):
    """Return how many elements into its storage the tensor starts."""
    return (self.v.data - self.storage.data) // ct_itemsize(self.v.dtype)


@_method
def data_ptr(Tensor self not None):
    """Return the address of the first element."""
    return <uintptr_t>self.v.data


@_method
def is_contiguous(Tensor self not None, memory_format=None):
    """Tell whether the elements lie in row-major order without gaps."""
    parse_preserves(memory_format, False, "is_contiguous")
    return ct_is_contiguous(&self.v)


@_public
def is_floating_point(Tensor input not None):
    """Tell whether the dtype is a floating one."""
    return is_float(input.v.dtype)


@_public
def is_complex(Tensor input not None):
    """Return False: there are no complex dtypes."""
    return False


@_function
def is_tensor(obj, /):
    """Tell whether `obj` is a tensor."""
    return isinstance(obj, Tensor)
