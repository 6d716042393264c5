# The Tensor class: its state, its properties and Python's protocols. `@op` attaches its methods.
#
# Cython needs a class's slots in its body, so this file alone may call into every layer.

from ctensor import _layouts, _types

cdef enum:
    SPREADS_CLASS = 1  # the results of ops on the tensor are of its class
    OVERRIDES_OPS = 2  # its class has a `__torch_function__` of its own

cdef object Size = _types.Size, CPU = _types.device("cpu"), META = _types.device("meta"), tuple_new = tuple.__new__


cdef class Tensor:
    """A strided view of shared memory, with optional autograd history. Make one with `ct.tensor` or a factory."""

    cdef ct_view v
    cdef ct_storage *storage
    cdef object attributes  # the instance's dict; `dict_field` relies on its place
    cdef Node node          # present exactly if the tensor requires a gradient
    cdef Tensor base        # of a view: the tensor, itself no view, that it looks into
    cdef int64_t rewrites   # see Note [Writes through views]
    cdef tuple dim_names    # None if no dim has a name; see Note [Names]
    cdef Tensor gradient
    cdef object stands_for  # of a stand-in: what its mode has noted
    cdef int traits         # of a subclass
    cdef object __weakref__

    __array_priority__ = 1000  # makes `ndarray * tensor` our op
    _keeps_class = True  # whether ops on a subclass return that subclass

    def __cinit__(self, *args, **kwargs):
        unset_field(dict_field(self))
        self.storage = &NO_STORAGE
        self.v.data, self.v.dtype = NO_STORAGE.data, process.default_dtype
        self.v.shape.ndim, self.v.shape.size[0], self.v.stride[0] = 1, 0, 1
        if type(self) is not Tensor:
            self.traits = traits_of(type(self))
            process.watchers += self.traits == OVERRIDES_OPS
        if args:
            construct(self, args)

    def __init__(self, *args, device=None, **others):
        if others and type(self).__new__ is (<object>Tensor).__new__:  # or else a subclass's __new__ has taken them
            raise TypeError(f"Tensor() got an unexpected keyword argument {min(others)!r}")
        if names_meta(device):
            self.data = self.to(device)

    def __dealloc__(self):
        process.watchers -= self.traits == OVERRIDES_OPS
        ct_storage_release(self.storage)
        cdef void *gradient = <void *>self.gradient
        if self.gradient is not None:
            Py_INCREF(self.gradient)
            self.gradient = None
            release_link(gradient)

    @staticmethod
    def _make_subclass(cls, Tensor data not None, require_grad=False):
        require_object(data, "Parameter")
        cdef Tensor out = share(instance_of(cls), data)
        out.dim_names = data.dim_names
        set_requires_grad(out, require_grad)
        return out

    @property
    def shape(self):
        """The sizes of the dims."""
        return tuple_new(Size, shape_of(self))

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
        """The CPU, or "meta" for a tensor that has a shape but no elements."""
        return META if is_meta(self) else CPU

    @property
    def is_meta(self):
        """Whether the tensor has a shape but no elements."""
        return is_meta(self) or (thread.in_primitive and current_mode() is not None)  # a mode wants only its shapes

    @property
    def itemsize(self):
        """The bytes in one element."""
        return ct_itemsize(self.v.dtype)

    @property
    def T(self):
        """A view with the dims in reverse order."""
        return permute(self, tuple(range(self.v.shape.ndim - 1, -1, -1)))

    @property
    def mT(self):
        """A view with the last two dims swapped."""
        if self.v.shape.ndim == 1:
            raise RuntimeError("mT: expected a matrix or a batch of them, not a 1-d tensor")
        return transpose(self, max(self.v.shape.ndim - 2, 0), -1)

    @property
    def requires_grad(self):
        """Whether ops on this tensor are recorded for autograd."""
        return node_of(self) is not None

    @requires_grad.setter
    def requires_grad(self, value):
        if not isinstance(value, type(True)):
            raise RuntimeError("requires_grad must be True or False")
        set_requires_grad(self, value)

    @property
    def is_leaf(self):
        """Whether no recorded op made this tensor."""
        return not has_history(self)

    @property
    def grad_fn(self):
        """The record of the op that made this tensor, or None."""
        settle(self)
        return self.node if has_history(self) else None

    @property
    def retains_grad(self):
        """Whether this tensor is no leaf, and `retain_grad` has been called on it."""
        return has_history(self) and self.node.owner is not None

    @property
    def grad(self):
        """The gradient that `backward` has accumulated, or None."""
        return get_gradient(self)

    @grad.setter
    def grad(self, value):
        set_gradient(self, value)

    @grad.deleter
    def grad(self):
        set_gradient(self, None)

    @property
    def data(self):
        """The same elements, unseen by autograd. Assigning makes this tensor stand for other elements."""
        settle(self)
        return detached(self) if is_stand_in(self) else untracked_twin(self)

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
        if try_operand(value) is None:
            raise RuntimeError(f"in: expected a tensor or a number, not {type(value).__name__}")
        return operate("eq", self, value).any().item()

    def __getitem__(self, key):
        return __getitem__(self, key) if process.watchers else get_item(self, key)

    def __setitem__(self, key, value):
        __setitem__(self, key, value) if process.watchers else set_item(self, key, value)

    def __delitem__(self, key):
        raise TypeError("the elements of a tensor cannot be deleted")

    def __bool__(self):
        return only_element(self, "bool") != 0

    def __int__(self):
        return int(only_element(self, "int", ValueError))

    def __float__(self):
        return float(only_element(self, "float", ValueError))

    def __complex__(self):
        return complex(only_element(self, "complex", ValueError))

    def __index__(self):
        if ct_kind_of(self.v.dtype) > CT_KIND_INT or numel_of(self) != 1:
            raise TypeError("only an integer tensor of one element can be an index")
        interrupt("a tensor's value is used as a size or a position")
        return int(only_element(self, "index"))

    def __hash__(self):
        return <uintptr_t><void *>self >> 4

    def __repr__(self):
        interrupt("it prints a tensor")
        if is_stand_in(self):
            return f"tensor(<one sample of a batch>, size={shape_of(self)}, dtype={DTYPES[self.v.dtype]})"
        from ctensor._interop.printing import format_tensor
        return eagerly(without_overrides, (format_tensor, (self,), {}))

    def __getbuffer__(self, Py_buffer *buffer, int flags):
        lend_buffer(self, buffer, flags)

    def __richcmp__(self, other, int comparison):
        return operate(COMPARISONS[comparison], self, other)

    def __neg__(self):
        return self.neg() if process.watchers else apply(NEG, self)

    def __pos__(self):
        return self.positive()

    def __abs__(self):
        return self.abs()

    def __invert__(self):
        if ct_is_float(self.v.dtype):
            raise TypeError(f"~: not defined for {dtype_name(self.v.dtype)}")
        return self.bitwise_not()

    def __add__(self, other): return operate_quickly(ADD, self, other)
    def __radd__(self, other): return operate_quickly(ADD, other, self)
    def __iadd__(self, other): return operate("add_", self, other)
    def __sub__(self, other): return operate_quickly(SUB, self, other)
    def __rsub__(self, other): return operate_quickly(SUB, other, self)
    def __isub__(self, other): return operate("sub_", self, other)
    def __mul__(self, other): return operate_quickly(MUL, self, other)
    def __rmul__(self, other): return operate_quickly(MUL, other, self)
    def __imul__(self, other): return operate("mul_", self, other)
    def __truediv__(self, other): return operate_quickly(DIV, self, other)
    def __rtruediv__(self, other): return operate_quickly(DIV, other, self)
    def __itruediv__(self, other): return operate("div_", self, other)
    def __floordiv__(self, other): return operate("floor_divide", self, other)
    def __rfloordiv__(self, other): return operate("floor_divide", other, self)
    def __ifloordiv__(self, other): return operate("floor_divide_", self, other)
    def __mod__(self, other): return operate("remainder", self, other)
    def __rmod__(self, other): return operate("remainder", other, self)
    def __imod__(self, other): return operate("remainder_", self, other)
    def __pow__(self, other, modulus): return operate("pow", self, other) if modulus is None else NotImplemented
    def __rpow__(self, other, modulus): return operate("pow", other, self) if modulus is None else NotImplemented
    def __ipow__(self, other): return operate("pow_", self, other)
    def __matmul__(self, other): return NotImplemented if is_scalar(other) else operate("matmul", self, other)
    def __rmatmul__(self, other): return NotImplemented if is_scalar(other) else operate("matmul", other, self)
    def __and__(self, other): return operate("bitwise_and", self, other)
    def __rand__(self, other): return operate("bitwise_and", other, self)
    def __iand__(self, other): return operate("bitwise_and_", self, other)
    def __or__(self, other): return operate("bitwise_or", self, other)
    def __ror__(self, other): return operate("bitwise_or", other, self)
    def __ior__(self, other): return operate("bitwise_or_", self, other)
    def __xor__(self, other): return operate("bitwise_xor", self, other)
    def __rxor__(self, other): return operate("bitwise_xor", other, self)
    def __ixor__(self, other): return operate("bitwise_xor_", self, other)
    def __lshift__(self, other): return operate("bitwise_left_shift", self, other)
    def __rlshift__(self, other): return operate("bitwise_left_shift", other, self)
    def __ilshift__(self, other): return operate("bitwise_left_shift_", self, other)
    def __rshift__(self, other): return operate("bitwise_right_shift", self, other)
    def __rrshift__(self, other): return operate("bitwise_right_shift", other, self)
    def __irshift__(self, other): return operate("bitwise_right_shift_", self, other)


cdef dict COMPARISONS = {Py_EQ: "eq", Py_NE: "ne", Py_LT: "lt", Py_LE: "le", Py_GT: "gt", Py_GE: "ge"}


cdef object interruptibly(value):
    """Return `value`. A loop in C, such as that of `list`, never looks for Ctrl-C by itself."""
    PyErr_CheckSignals()
    return value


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
    Py_XDECREF(<PyObject *>(<Tensor>x).dim_names)
    Py_XDECREF(<PyObject *>(<Tensor>x).gradient)
    Py_XDECREF(<PyObject *>(<Tensor>x).stands_for)
    return True


# What a tensor holds before it is given memory. No count of references ever reaches zero from here.
cdef ct_storage NO_STORAGE
NO_STORAGE.references = INT64_MAX // 2
NO_STORAGE.data = <char *>&NO_STORAGE

cdef Tensor specimen = Tensor.__new__(Tensor)
make_lean(specimen, dict_field(specimen), drop_plain_tensor)
attach("__dict__", property(lambda self: PyObject_GenericGetDict(self, NULL)))
export("Tensor", Tensor)
