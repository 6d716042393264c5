# The Tensor class: its state, its properties and Python's protocols. The other files attach its methods.

from operator import getitem, matmul as matmul_of, setitem

# What a tensor holds before it is given memory. No count of references ever reaches zero from here.
cdef ct_storage NO_STORAGE
NO_STORAGE.references = INT64_MAX // 2
NO_STORAGE.data = <char *>&NO_STORAGE


cdef class Tensor:
    """A strided view of shared memory, with optional autograd history. Make one with `ct.tensor` or a factory."""

    cdef ct_view v
    cdef ct_storage *storage
    cdef object attributes  # the instance's dict; `dict_field` relies on its place
    cdef Node node          # present exactly if the tensor requires a gradient
    cdef Tensor base        # of a view: the tensor, itself no view, that it looks into
    cdef int64_t rewrites   # see Note [Writes through views]
    cdef tuple labels       # the names of the dims, or None if none has one; see Note [Names]
    cdef Tensor gradient
    cdef object __weakref__

    __array_priority__ = 1000  # makes `ndarray * tensor` our op
    _keeps_class = True  # whether ops on a subclass return that subclass

    def __cinit__(self, *args, **kwargs):
        unset_field(dict_field(self))
        self.storage = &NO_STORAGE
        self.v.data, self.v.dtype = NO_STORAGE.data, default_dtype
        self.v.shape.ndim, self.v.shape.size[0], self.v.stride[0] = 1, 0, 1
        if args:
            end_trace("it calls the constructor of Tensor; `ct.tensor` and the factories can be traced")
            source = legacy_tensor(args, default_dtype)
            share(self, source)
            if source is args[0]:
                record_alias(self, source)

    def __init__(self, *args, device=None, **others):
        if others and type(self).__new__ is (<object>Tensor).__new__:  # or else a subclass's __new__ has taken them
            raise TypeError(f"Tensor() got an unexpected keyword argument {min(others)!r}")
        check_device(device)

    def __dealloc__(self):
        ct_storage_release(self.storage)
        cdef void *gradient = <void *>self.gradient
        if self.gradient is not None:
            Py_INCREF(self.gradient)
            self.gradient = None
            release_link(gradient)

    @staticmethod
    def _make_subclass(cls, Tensor data not None, require_grad=False):
        end_trace("it makes a parameter or a copy of a tensor object")
        cdef Tensor out = instance_of(cls)
        share(out, data)
        out.labels = data.labels
        set_requires_grad(out, require_grad)
        return out

    @property
    def shape(self):
        """The sizes of the dims."""
        return tuple_new(Size, shape_tuple(&self.v.shape))

    @property
    def ndim(self):
        """The number of dims."""
        return self.v.shape.ndim

    @property
    def names(self):
        """The name of each dim, or None for one without."""
        return names_of(self)

    @names.setter
    def names(self, names):
        set_names(self, names, "names")

    @property
    def dtype(self):
        """The type of the elements."""
        return DTYPES[self.v.dtype]

    @property
    def device(self):
        """Always the CPU."""
        return CPU

    @property
    def layout(self):
        """Always `ct.strided`."""
        return _types.strided

    @property
    def is_cuda(self):
        """Always False."""
        return False

    @property
    def is_cpu(self):
        """Always True."""
        return True

    @property
    def itemsize(self):
        """The bytes in one element."""
        return ct_itemsize(self.v.dtype)

    @property
    def nbytes(self):
        """The bytes that a dense copy would take."""
        return <object>numel_of(self) * ct_itemsize(self.v.dtype)

    @property
    def T(self):
        """A view with the dims in reverse order."""
        if is_between_ops():
            return trace_call(getattr, (self, "T"))
        return permuted(self, tuple(range(self.v.shape.ndim - 1, -1, -1)))

    @property
    def mT(self):
        """A view with the last two dims swapped."""
        if is_between_ops():
            return trace_call(getattr, (self, "mT"))
        if self.v.shape.ndim == 1:
            raise RuntimeError("mT: expected a matrix or a batch of them, not a 1-d tensor")
        return transposed(self, max(self.v.shape.ndim - 2, 0), max(self.v.shape.ndim - 1, 0))

    @property
    def requires_grad(self):
        """Whether ops on this tensor are recorded for autograd."""
        return node_of(self) is not None

    @requires_grad.setter
    def requires_grad(self, value):
        if not isinstance(value, type(True)):
            raise RuntimeError("requires_grad must be True or False")
        end_trace("it sets `requires_grad`")
        set_requires_grad(self, value)

    @property
    def is_leaf(self):
        """Whether no recorded op made this tensor."""
        return not has_history(self)

    @property
    def grad_fn(self):
        """The record of the op that made this tensor, or None."""
        return self.node if has_history(self) else None

    @property
    def grad(self):
        """The gradient that `backward` has accumulated, or None."""
        end_trace("it reads `.grad`")
        if self.gradient is None and has_history(self) and self.node.keeper is None:
            warn(
                "The .grad attribute of a Tensor that is not a leaf is never filled by backward(). Call retain_grad() "
                "on it first, or read the .grad of the leaf that it was computed from"
            )
        return self.gradient

    @grad.setter
    def grad(self, value):
        end_trace("it sets `.grad`")
        set_gradient(self, value)

    @grad.deleter
    def grad(self):
        self.gradient = None

    @property
    def _grad(self):
        return self.grad

    @_grad.setter
    def _grad(self, value):
        self.grad = value

    @_grad.deleter
    def _grad(self):
        del self.grad

    @property
    def data(self):
        """The same elements, unseen by autograd. Assigning makes this tensor stand for other elements."""
        return self.detach() if is_between_ops() else untracked_twin(self)

    @data.setter
    def data(self, value):
        rebind(self, parse_tensor(value, "data"), "data")

    @property
    def _version(self):
        return self.storage.version

    @property
    def _base(self):
        return self.base

    def __len__(self):
        if self.v.shape.ndim == 0:
            raise TypeError("len() of a 0-d tensor")
        return self.v.shape.size[0]

    def __iter__(self):
        if self.v.shape.ndim == 0:
            raise TypeError("iteration over a 0-d tensor")
        return map(self.__getitem__, map(interruptibly, range(self.v.shape.size[0])))

    def __contains__(self, value):
        found = operate(EQ, self, value)
        if found is NotImplemented:
            raise RuntimeError(f"in: expected a tensor or a number, not {type(value).__name__}")
        return found.any().item()

    def __getitem__(self, key):
        return trace_call(getitem, (self, key)) if is_between_ops() else get_item(self, key)

    def __setitem__(self, key, value):
        if is_between_ops():
            trace_call(setitem, (self, key, value))
        else:
            set_item(self, key, value)

    def __delitem__(self, key):
        raise TypeError("the elements of a tensor cannot be deleted")

    def __bool__(self):
        return only_element(self, "bool") != 0

    def __int__(self):
        return int(only_element(self, "int", ValueError))

    def __float__(self):
        return float(only_element(self, "float", ValueError))

    def __index__(self):
        if is_float(self.v.dtype) or numel_of(self) != 1:
            raise TypeError("only an integer tensor of one element can be an index")
        end_trace("a tensor's value is used as a size or a position")
        return ct_load_int(self.v.data, self.v.dtype)

    def __hash__(self):
        return <uintptr_t><void *>self >> 4

    def __repr__(self):
        end_trace("it prints a tensor")
        from ctensor._interop.printing import format_tensor
        return format_tensor(self)

    def __format__(self, spec):
        return format(self.item(), spec) if self.v.shape.ndim == 0 else object.__format__(self, spec)

    def __array_function__(self, function, types, args, kwargs):
        from ctensor._interop.numpy_functions import call
        return call(function, types, args, kwargs)

    def __getbuffer__(self, Py_buffer *buffer, int flags):
        lend_buffer(self, buffer, flags)

    def __richcmp__(self, other, int op):
        return operate(COMPARISONS[op], self, other)

    def __neg__(self):
        return self.neg() if tracing_threads else apply1(NEG, self)

    def __pos__(self):
        return self.positive()

    def __abs__(self):
        return self.abs() if tracing_threads else apply1(ABS, self)

    def __invert__(self):
        if is_float(self.v.dtype):
            raise TypeError(f"~: not defined for {dtype_name(self.v.dtype)}")
        return self.bitwise_not()

    def __add__(self, other):
        return operate(ADD, self, other)

    def __radd__(self, other):
        return operate(ADD, other, self)

    def __iadd__(self, other):
        return operate_in_place(ADD, self, other)

    def __sub__(self, other):
        return operate(SUB, self, other)

    def __rsub__(self, other):
        return operate(SUB, other, self)

    def __isub__(self, other):
        return operate_in_place(SUB, self, other)

    def __mul__(self, other):
        return operate(MUL, self, other)

    def __rmul__(self, other):
        return operate(MUL, other, self)

    def __imul__(self, other):
        return operate_in_place(MUL, self, other)

    def __matmul__(self, other):
        return matmul_operator(self, other)

    def __rmatmul__(self, other):
        return matmul_operator(other, self)

    def __truediv__(self, other):
        return operate(DIV, self, other)

    def __rtruediv__(self, other):
        return operate(DIV, other, self)

    def __itruediv__(self, other):
        return operate_in_place(DIV, self, other)

    def __floordiv__(self, other):
        return operate(FLOOR_DIVIDE, self, other)

    def __rfloordiv__(self, other):
        return operate(FLOOR_DIVIDE, other, self)

    def __ifloordiv__(self, other):
        return operate_in_place(FLOOR_DIVIDE, self, other)

    def __mod__(self, other):
        return operate(REMAINDER, self, other)

    def __rmod__(self, other):
        return operate(REMAINDER, other, self)

    def __imod__(self, other):
        return operate_in_place(REMAINDER, self, other)

    def __pow__(self, other, modulus):
        return NotImplemented if modulus is not None or try_operand(other) is None else globals()["pow"](self, other)

    def __rpow__(self, other, modulus):
        return NotImplemented if modulus is not None or try_operand(other) is None else globals()["pow"](other, self)

    def __ipow__(self, other):
        return NotImplemented if try_operand(other) is None else self.pow_(other)

    def __and__(self, other):
        return operate(BITWISE_AND, self, other)

    def __rand__(self, other):
        return operate(BITWISE_AND, other, self)

    def __iand__(self, other):
        return operate_in_place(BITWISE_AND, self, other)

    def __or__(self, other):
        return operate(BITWISE_OR, self, other)

    def __ror__(self, other):
        return operate(BITWISE_OR, other, self)

    def __ior__(self, other):
        return operate_in_place(BITWISE_OR, self, other)

    def __xor__(self, other):
        return operate(BITWISE_XOR, self, other)

    def __rxor__(self, other):
        return operate(BITWISE_XOR, other, self)

    def __ixor__(self, other):
        return operate_in_place(BITWISE_XOR, self, other)

    def __lshift__(self, other):
        return operate(LEFT_SHIFT, self, other)

    def __rlshift__(self, other):
        return operate(LEFT_SHIFT, other, self)

    def __ilshift__(self, other):
        return operate_in_place(LEFT_SHIFT, self, other)

    def __rshift__(self, other):
        return operate(RIGHT_SHIFT, self, other)

    def __rrshift__(self, other):
        return operate(RIGHT_SHIFT, other, self)

    def __irshift__(self, other):
        return operate_in_place(RIGHT_SHIFT, self, other)


cdef inline PyObject **dict_field(Tensor x) noexcept:
    return <PyObject **>&x.storage + 1


cdef bint drop_plain_tensor(PyObject *x) noexcept:
    """Release the fields of a dying tensor, unless it has any that need care. It must not be given a reference."""
    cdef PyObject **attributes = <PyObject **>&(<Tensor>x).storage + 1
    if attributes[0] or (<Tensor>x).gradient is not None or (<Tensor>x).storage.owner or has_weak_references(x):
        return False
    ct_storage_release((<Tensor>x).storage)
    Py_XDECREF(<PyObject *>(<Tensor>x).node)
    Py_XDECREF(<PyObject *>(<Tensor>x).base)
    Py_XDECREF(<PyObject *>(<Tensor>x).labels)
    Py_XDECREF(<PyObject *>(<Tensor>x).gradient)
    return True


cdef Tensor specimen = Tensor.__new__(Tensor)
make_lean(specimen, dict_field(specimen), drop_plain_tensor)
attach("__dict__", property(lambda self: PyObject_GenericGetDict(self, NULL)))
export("Tensor", Tensor)
cdef object CPU = _types.device("cpu")


cdef inline int64_t numel_of(Tensor x) noexcept:
    return ct_numel(&x.v.shape)


cdef inline tuple shape_of(Tensor x):
    return shape_tuple(&x.v.shape)


cdef object only_element(Tensor x, str op, error=RuntimeError):
    if numel_of(x) != 1:
        raise error(f"{op}: expected a tensor of one element, not one of shape {shape_of(x)}")
    before_reading(op)
    return load_number(x.v.data, x.v.dtype)
