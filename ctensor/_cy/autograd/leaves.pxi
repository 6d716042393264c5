# What users switch and read: `requires_grad`, `.grad`, and the grad modes.


cdef int set_requires_grad(Tensor x, bint wanted) except -1:
    if wanted == (node_of(x) is not None):
        return 0
    settle(x)
    if has_history(x):
        raise RuntimeError("requires_grad: only a leaf's flag can be changed; use detach() to leave the graph")
    if wanted and not ct_is_differentiable(x.v.dtype):
        raise RuntimeError(f"requires_grad: only floating tensors have gradients, not {dtype_name(x.v.dtype)} ones")
    if wanted:
        x.base, x.rewrites = None, 0  # a leaf's history is its own, and its views follow that
        x.node = new_node(x)
        x.node.owner = weak_reference(x)
        if dict_field(x)[0] and "_idle_hooks" in x.__dict__:
            extras_of(x.node).hooks = x.__dict__.pop("_idle_hooks")
    else:
        if x.node.extras is not None:  # a leaf keeps its hooks while it is frozen
            x._idle_hooks = x.node.extras.hooks
        x.node.owner = None
        x.node = None
    return 0


cdef Tensor get_gradient(Tensor x):
    if x.gradient is None and has_history(x) and x.node.owner is None:
        warn(
            "The .grad attribute of a Tensor that is not a leaf is never filled by backward(). Call retain_grad() "
            "on it first, or read the .grad of the leaf that it was computed from"
        )
    return x.gradient


cdef int set_gradient(Tensor x, value) except -1:
    cdef Tensor gradient = None if value is None else parse_tensor(value, "grad")
    if gradient is x:
        raise RuntimeError("grad: a tensor cannot be its own gradient")
    if gradient is not None and (gradient.v.dtype != x.v.dtype or not ct_same_shape(&gradient.v.shape, &x.v.shape)):
        raise RuntimeError(
            f"grad: expected {dtype_name(x.v.dtype)} of shape {shape_of(x)}, "
            f"not {dtype_name(gradient.v.dtype)} of shape {shape_of(gradient)}"
        )
    x.gradient = gradient
    return 0


cdef Node required_node(Tensor x, str op):
    settle(x)
    if node_of(x) is None:
        raise RuntimeError(f"{op}: the tensor does not require grad, so it has no gradient")
    return x.node


def hooks_of(Tensor x not None):
    return extras_of(required_node(x, "register_hook")).hooks


@op(function=False, method=True)
def retain_grad(self: Tensor) -> None:
    """Have `backward` fill this tensor's `.grad`, although it is no leaf."""
    required_node(self, "retain_grad").owner = weak_reference(self)


@op(method=True)
def detach(input: Tensor) -> Tensor:
    """Return a tensor that shares the elements but not the autograd history."""
    return detached(input)


@op(function=False, method=True)
def detach_(self: Tensor) -> Tensor:
    """Cut the tensor off from its history, and return it. A view cannot be."""
    if self.base is not None:
        raise RuntimeError("detach_: a view cannot be detached in place; use detach()")
    require_object(self, "detach_")
    if self.node is not None:
        self.node.owner = None
        self.node = None
    return self


@public
def is_grad_enabled() -> Flag:
    """Tell whether the calling thread has recording switched on."""
    return not thread.grad_disabled


@public
def is_inference_mode_enabled() -> Flag:
    """Tell whether the calling thread is inside `inference_mode`."""
    return thread.in_inference != 0


cpdef bint _swap_grad_enabled(bint enabled) noexcept:
    cdef bint previous = not thread.grad_disabled
    thread.grad_disabled = not enabled
    return previous


def _swap_inference(bint enabled):
    cdef bint previous = thread.in_inference
    thread.in_inference = enabled
    return previous


def _anomaly_mode():
    return find_origin, process.checks_nan


def _swap_anomaly_mode(describe_caller, bint check_nan):
    global find_origin
    previous = _anomaly_mode()
    find_origin, process.checks_nan = describe_caller, check_nan
    return previous
