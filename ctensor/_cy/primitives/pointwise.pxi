# The pointwise primitives: promotion, broadcasting and gradients, for every row of csrc/ops/map/kernels/*_ops.h.

cdef enum Domain:
    ANY       # the result has the operands' common dtype
    NUMBERS   # likewise, but no operand may be bool
    NOT_BOOL  # likewise, but not bool
    INTEGERS  # likewise, but not floating
    BITS      # likewise, but neither floating nor bool
    FLOATS    # integers are first promoted to the default dtype
    DIVISION  # like NOT_BOOL, and an integer divisor must not be zero
    TRUTH     # the operands are cast to bool

cdef enum:
    RESULT = -1
    RESULT_IF_INTACT = -2  # or else None

cdef tuple DOMAINS = ("any", "numbers", "not_bool", "integers", "bits", "floats", "division", "truth")
cdef dict SLOTS = {"x": 0, "a": 0, "b": 1, "c": 2, "d": 3, "y": RESULT, "maybe_y": RESULT_IF_INTACT}
cdef dict KERNELS = {ct_ops[code].name.decode(): code for code in range(ct_op_count)}
cdef tuple DTYPE_PARAMS = tuple([(dtype,) for dtype in DTYPES])
cdef frozenset WRAPPING_KERNELS = frozenset(  # see Note [uint64]
    "add sub mul neg add_scaled eq ne where bitwise_not bitwise_and bitwise_or bitwise_xor bitwise_left_shift isnan "
    "isinf isfinite isposinf isneginf floor ceil trunc round addcmul".split()
)
cdef object ABOVE_EVERY_INT = float("inf"), BELOW_EVERY_INT = float("-inf")


@cython.final
cdef class Pointwise(Primitive):
    """`Pointwise(name, domain, *rules)` is a kernel with a gradient rule for each operand. Call it on the operands.

    domain: one of the words of `Domain`, in lower case.
    rules: each takes the upstream gradient, then by name what it reads: the operands a, b, c and d (x is a too) and
        the result y. Only that is saved. An operand may arrive as a number. None stands for a gradient of zero.
    kernel, on_bool: the kernel's name, if that is not the op's; and another for bool operands.
    rounds_once: each rule is one kernel or exact, so that a 16-bit gradient need not be computed in float32.
    minds_wrapping: an integer operand that wrapped round would change even the low bits of the result.
    """

    cdef void *vectorcall
    cdef readonly str kernel, domain_name
    cdef str in_place_name
    cdef int code, bool_code, inputs
    cdef Domain domain
    cdef ct_op_kind kind
    cdef bint keeps_floats, rounds_once, minds_wrapping
    cdef tuple rules, rule_slots

    def __init__(
        self, str name not None, str domain not None, *rules, str kernel=None, str on_bool=None, bint rounds_once=False,
        bint minds_wrapping=False,
    ):
        self.kernel, self.in_place_name, self.domain_name = kernel or name, f"{name}_", domain
        self.code, self.bool_code = KERNELS[self.kernel], KERNELS[on_bool or self.kernel]
        self.domain = <Domain><int>DOMAINS.index(domain)
        self.inputs, self.kind = ct_ops[self.code].inputs, ct_ops[self.code].kind
        self.keeps_floats = self.kind == CT_VALUE and self.domain not in (INTEGERS, BITS, TRUTH)
        self.rounds_once, self.minds_wrapping = rounds_once, minds_wrapping or self.domain in (DIVISION, BITS)
        self.rules = rules + (None,) * (self.inputs - len(rules))
        self.rule_slots = tuple([() if rule is None else slots_read_by(rule.__code__) for rule in self.rules])
        reads = tuple([[max(slot, RESULT) for slot in slots] for slots in self.rule_slots])
        Primitive.__init__(self, name, families.POINTWISE, None, None, reads)
        self.rule, self.vectorcall = pointwise_rule, <void *>call_pointwise
        enable_vectorcall(self, &self.vectorcall, False)

    def __call__(self, a, b=None, c=None, d=None, *, out=None):
        """The operands are tensors and Python numbers. `out` is that of a `direct` op."""
        return apply_to(out, self, a, b, c, d)

    def run(self, tuple operands not None, tuple params not None=(), str op=None):
        """The one param is the dtype to compute in."""
        cdef PyObject *pointers[CT_MAX_INPUTS]
        assert len(operands) == self.inputs
        for i in range(self.inputs):
            pointers[i] = <PyObject *>operands[i]
        return apply_general(self, pointers, (<DType?>params[0]).code if params else NO_DTYPE)

    def describe(self, DType dtype not None):
        """Return the kernel for `dtype`, that kernel's cost, and the dtype in which it takes numbers."""
        cdef int code = self.bool_code if dtype.code == CT_BOOL else self.code
        return code, ct_ops[code].cost, dtype if self.kind == CT_PREDICATE else compute_dtype(dtype)


cdef object call_pointwise(Pointwise op, PyObject **args, size_t flagged_count, PyObject *keywords):
    cdef PyObject *operands[CT_MAX_INPUTS]
    cdef Py_ssize_t count = PyVectorcall_NARGS(flagged_count)
    assert count == op.inputs and (not keywords or <tuple>keywords == ONLY_OUT)
    for i in range(CT_MAX_INPUTS):
        operands[i] = args[i] if i < count else <PyObject *>None
    if not keywords or <object>args[count] is None:
        return apply_operands(op, operands)
    return op.__call__(*operand_tuple(op, operands), out=<object>args[count])


cdef tuple slots_read_by(code):
    return tuple([SLOTS[name] for name in code.co_varnames[1:code.co_argcount]])


@cython.boundscheck(False)
cdef object pointwise_rule(Task task, g):
    cdef Node node = task.node
    cdef Pointwise op = <Pointwise>node.primitive
    cdef list contributions = [None] * op.inputs
    cdef tuple slots
    for i in range(op.inputs):
        if task.wanted[i] is None:
            continue
        rule, slots = op.rules[i], <tuple>op.rule_slots[i]
        if rule is None:
            contributions[i] = filled(input_shape(node, i), (<Tensor>g).v.dtype, 0, "backward")
        elif not op.rounds_once and is_half(node.dtype):
            wide = [None if slot == RESULT_IF_INTACT else widened(load(node, slot)) for slot in slots]
            contributions[i] = rule(widened(g), *wide)
        elif len(slots) <= 1:
            contributions[i] = rule(g, load_slot(node, slots[0])) if slots else rule(g)
        else:
            contributions[i] = rule(g, *[load_slot(node, slot) for slot in slots])
    return contributions


cdef object load_slot(Node node, int slot):
    check_not_freed(node)
    if slot == RESULT_IF_INTACT and is_stale(<Saved?>node.saved[RESULT]):
        return None
    return load(node, max(slot, RESULT))


# Promotion


cdef ct_dtype operand_dtype(Pointwise op, PyObject **operands) except? CT_DTYPE_COUNT:
    """Return the dtype that `op` computes in."""
    cdef int first = op.kind == CT_SELECT, i
    cdef ct_dtype dtype = common_dtype(operands + first, op.inputs - first)
    if ct_is_complex(dtype):
        return dtype
    if op.domain == TRUTH:
        return CT_BOOL
    if op.domain == FLOATS:
        return dtype if ct_is_float(dtype) else process.default_dtype
    cdef bint bad_float = ct_is_float(dtype) and op.domain in (INTEGERS, BITS)
    if bad_float or (dtype == CT_BOOL and op.domain in (NOT_BOOL, DIVISION, BITS)):
        raise NotImplementedError(f"{op.name}: not defined for {dtype_name(dtype)}")
    for i in range(op.inputs):
        if op.domain == NUMBERS and common_dtype(operands + i, 1) == CT_BOOL:
            raise NotImplementedError(f"{op.name}: not defined for bool; use ~, ^ or the logical ops, or cast first")
        if ct_kind_of(dtype) == CT_KIND_INT and common_dtype(operands + i, 1) == CT_U64:
            refuse_signed(op, operands)
    return compared_dtype(operands, dtype) if op.kind == CT_PREDICATE and op.inputs == 2 else dtype


cdef bint orders_uint64(Pointwise op, PyObject **operands, ct_dtype dtype) except -1:
    """Tell whether the kernel of `op` would be wrong to take an operand for signed. See Note [uint64]."""
    for i in range(op.inputs if ct_kind_of(dtype) == CT_KIND_INT else 0):
        if isinstance(<object>operands[i], Tensor) and (<Tensor>operands[i]).v.dtype == CT_U64:
            return op.kernel not in WRAPPING_KERNELS
    return False


cdef int refuse_signed(Pointwise op, PyObject **operands) except -1:
    """Check the operands of an op that has a uint64 among them."""
    for i in range(op.inputs):
        if isinstance(<object>operands[i], Tensor) and ct_is_signed((<Tensor>operands[i]).v.dtype):
            raise RuntimeError(f"{op.name}: no integer dtype holds both uint64 and signed values; cast one of them")
    return 0


cdef bint wraps_an_operand(PyObject **operands, int count, ct_dtype dtype) except -1:
    """Tell whether a number or a 0-d tensor among the operands may lie outside their common integer `dtype`."""
    for i in range(count if ct_kind_of(dtype) == CT_KIND_INT and dtype != CT_I64 else 0):
        if isinstance(<object>operands[i], Tensor):
            if ct_promote(dtype, (<Tensor>operands[i]).v.dtype) != dtype:
                return True
        elif not holds(dtype, <object>operands[i]):
            return True
    return False


cdef ct_dtype compared_dtype(PyObject **operands, ct_dtype common) except? CT_DTYPE_COUNT:
    """Return a dtype in which integers compare exactly. A number beyond int64 is replaced by an infinity."""
    cdef int at = isinstance(<object>operands[0], Tensor)  # where the number is
    if isinstance(<object>operands[at], Tensor) or not isinstance(<object>operands[1 - at], Tensor):
        return CT_I64 if wraps_an_operand(operands, 2, common) else common
    cdef ct_dtype own = (<Tensor>operands[1 - at]).v.dtype
    if ct_is_float(own) or common == CT_BOOL:
        return common
    number = <object>operands[at]
    if isinstance(number, float) and not number.is_integer():  # so no integer rounds to it or past it
        return CT_F64
    if own == CT_U64 and holds(own, int(number)):
        return own
    if own != CT_U64 and holds(CT_I64, int(number)):
        return own if own != CT_BOOL and holds(own, int(number)) else CT_I64
    operands[at] = <PyObject *>ABOVE_EVERY_INT if number > 0 else <PyObject *>BELOW_EVERY_INT
    return CT_F64


# Running

# An op's operands as the C library takes them, and the shape of its result.
ctypedef struct MapPlan:
    ct_dtype dtype
    ct_shape shape
    const ct_view *views[CT_MAX_INPUTS]
    ct_view scalars[CT_MAX_INPUTS]
    ct_scalar numbers[CT_MAX_INPUTS]


cdef int plan_map(MapPlan *plan, Pointwise op, PyObject **operands, ct_dtype dtype=CT_DTYPE_COUNT) except -1:
    """Work out the result's dtype and shape. It allocates nothing and reads no element."""
    cdef int i
    cdef bint matches = True
    plan.dtype = operand_dtype(op, operands) if dtype == NO_DTYPE else dtype
    # As in PyTorch, a number is compared in the tensor's own dtype, but enters arithmetic in the compute dtype.
    cdef bint keeps_dtype = op.kind == CT_PREDICATE or plan.dtype == CT_U64  # int64 lacks the upper half of uint64
    cdef ct_dtype of_numbers = plan.dtype if keeps_dtype else ct_compute_dtype(plan.dtype)
    plan.shape.ndim = 0
    for i in range(op.inputs):
        if isinstance(<object>operands[i], Tensor):
            plan.views[i] = &(<Tensor>operands[i]).v
            matches = matches and ct_broadcast_shape(&plan.shape, &plan.views[i].shape)
        else:
            store_number(&plan.numbers[i], of_numbers, <object>operands[i], op.name)
            scalar_view(&plan.scalars[i], &plan.numbers[i], of_numbers)
            plan.views[i] = &plan.scalars[i]
    if not matches:
        shapes = " and ".join([str(shape_tuple(&plan.views[i].shape)) for i in range(op.inputs)])
        raise RuntimeError(f"{op.name}: the shapes {shapes} do not broadcast together")
    return 0


cdef inline tuple operand_tuple(Pointwise op, PyObject **operands):
    if op.inputs <= 2:
        return (<object>operands[0],) if op.inputs == 1 else (<object>operands[0], <object>operands[1])
    return tuple([<object>operands[i] for i in range(op.inputs)])


cdef inline int launch_map(Pointwise op, MapPlan *plan, PyObject **operands, Tensor out, Target target) except -1:
    cdef bint is_safe
    cdef int64_t count = ct_numel(&plan.shape)
    if op.domain == DIVISION and not ct_is_float(plan.dtype) and count:
        divisor = <object>operands[1]
        if not isinstance(divisor, Tensor):
            is_safe = ct_load_int(&plan.numbers[1], plan.scalars[1].dtype) != 0
        else:  # a mode runs the primitive again when it has the values
            is_safe = current_mode() is not None or raw_copy(divisor, plan.dtype, NULL, op.name).all()
        if not is_safe:
            raise RuntimeError(f"{op.name}: ZeroDivisionError: integer division by zero")
    cdef int kernel = op.bool_code if plan.dtype == CT_BOOL else op.code
    cdef ct_map_call call = ct_map_call(kernel, plan.dtype, &out.v, &plan.views[0])
    read = operand_tuple(op, operands) if process.watchers and has_memory(out) else None
    return launch(<void *>ct_run_map, &call, count, target, op.name, out, read)


cdef inline Tensor apply_flat(Pointwise op, PyObject **operands):
    """Run the commonest call, or return None: small floating tensors of one dtype and dense layout, and numbers.

    It is the one kernel that runs without `launch`, which has nothing to do while nobody watches a small op.
    """
    cdef const ct_view *model = NULL
    cdef const ct_view *view
    cdef ct_map_args args
    cdef ct_scalar[CT_MAX_INPUTS] numbers
    cdef bint watched = False
    cdef int i
    for i in range(op.inputs):
        if isinstance(<object>operands[i], Tensor):
            view = &(<Tensor>operands[i]).v
            if model and (view.dtype != model.dtype or not ct_same_strides(model, view)):
                return None
            model, args.inputs[i].data, args.inputs[i].splat = view, view.data, False
            watched = watched or is_watched(<object>operands[i])
        elif not isinstance(<object>operands[i], (float, int)):
            return None
        else:
            args.inputs[i].data, args.inputs[i].splat = <char *>&numbers[i], True
    if not model or (model.dtype != CT_F32 and model.dtype != CT_F64):
        return None
    args.width = ct_dense_count(model)
    if not 0 < args.width < UNLOCK_FROM // 8:
        return None
    for i in range(op.inputs):
        if args.inputs[i].splat:
            store_number(&numbers[i], model.dtype, <object>operands[i], op.name)
    cdef Tensor out = Tensor.__new__(Tensor)
    ct_view_copy(&out.v, model)
    allocate_bytes(out, args.width * ct_itemsize(model.dtype), op.name)
    args.out.data = out.v.data
    ct_map_flat(op.code, model.dtype, &args)
    return finish(out, op, operand_tuple(op, operands), DTYPE_PARAMS[model.dtype]) if watched else out


cdef Tensor apply_general(Pointwise op, PyObject **operands, ct_dtype dtype=CT_DTYPE_COUNT):
    cdef MapPlan plan
    plan_map(&plan, op, operands, dtype)
    if ct_is_complex(plan.dtype):
        return complex_forms().pointwise(op, operand_tuple(op, operands), DTYPES[plan.dtype])
    if op.minds_wrapping and wraps_an_operand(operands, op.inputs, plan.dtype):
        return converted(apply_general(op, operands, CT_I64), plan.dtype)
    cdef Tensor out = Tensor.__new__(Tensor)
    out.v.dtype = CT_BOOL if op.kind == CT_PREDICATE else plan.dtype
    if orders_uint64(op, operands, plan.dtype):
        return unsigned_forms().pointwise(op, operand_tuple(op, operands), DTYPES[out.v.dtype])
    ct_shape_copy(&out.v.shape, &plan.shape)
    ct_set_strides_like(&out.v, op.inputs, plan.views)
    launch_map(op, &plan, operands, allocate(out, op.name), NEW_RESULT)
    for i in range(op.inputs):
        if is_watched(<object>operands[i]):
            return finish(out, op, operand_tuple(op, operands), DTYPE_PARAMS[plan.dtype])
    return out


cdef Tensor apply_operands(Pointwise op, PyObject **operands):
    cdef Tensor out = apply_flat(op, operands) if op.keeps_floats and not process.watchers else None
    return apply_general(op, operands) if out is None else out


cdef inline Tensor apply(Pointwise op, a, b=None, c=None, d=None):
    """Run `op` on tensors and Python numbers."""
    cdef PyObject *operands[CT_MAX_INPUTS]
    operands[:] = [<PyObject *>a, <PyObject *>b, <PyObject *>c, <PyObject *>d]
    return apply_operands(op, operands)


cdef Tensor apply_to(out, Pointwise op, a, b=None, c=None, d=None):
    """Serve a `direct` op. In place, it writes to `a`; or if `a` is a condition, to the operand where that is false."""
    cdef PyObject *operands[CT_MAX_INPUTS]
    cdef MapPlan plan
    operands[:] = [<PyObject *>a, <PyObject *>b, <PyObject *>c, <PyObject *>d]
    if out is None:
        return apply_operands(op, operands)
    cdef Tensor x = parse_tensor(out if out is not IN_PLACE_MARK else c if op.kind == CT_SELECT else a, op.name)
    cdef uint64_t before = process.nodes_made
    cdef bint recording = needs_recording(x, b, c, d)
    plan_map(&plan, op, operands)
    if out is not IN_PLACE_MARK and (recording or is_tracked(a) or not ct_same_shape(&plan.shape, &x.v.shape)):
        return deliver(out, apply(op, a, b, c, d), op.name)
    cdef str name = op.in_place_name if out is IN_PLACE_MARK else op.name
    check_writable(x, name)
    if ct_is_complex(plan.dtype) or ct_is_complex(x.v.dtype):
        return overwrite(x, apply(op, a, b, c, d), before, name)
    check_fits(x, &plan.shape, CT_BOOL if op.kind == CT_PREDICATE else plan.dtype, name)
    cdef bint rounds_twice = plan.dtype != x.v.dtype and not ct_is_computed(plan.dtype)
    cdef bint is_direct = not (recording or rounds_twice or is_observed() or orders_uint64(op, operands, plan.dtype))
    cdef list held = []
    for i in range(op.inputs):
        if isinstance(<object>operands[i], Tensor) and operands[i] != <PyObject *>x:
            is_direct = is_direct and (<Tensor>operands[i]).dim_names is None
            if is_direct:
                held.append(apart_or_same(x, <Tensor>operands[i]))
                plan.views[i] = &(<Tensor>held[len(held) - 1]).v
    if not is_direct or (op.minds_wrapping and wraps_an_operand(operands, op.inputs, plan.dtype)):
        return overwrite(x, apply(op, a, b, c, d), before, name)
    launch_map(op, &plan, operands, x, OVERWRITES)
    mark_written(x)
    return x


# Publishing


def unary(Pointwise primitive not None, str doc not None, str aliases=""):
    """Make `primitive` a function and a method of one tensor, and unless it gives bool, an in-place one. Return it."""
    def function(input: Tensor, *, out: Out = None) -> Tensor:
        return apply_to(out, primitive, input)

    function.__doc__ = doc
    in_place = primitive.kind == CT_VALUE
    made = op(name=primitive.name, method=True, direct=True, inplace_function=in_place, aliases=aliases)(function)
    made.takes_complex = True  # the primitive sees to it
    return primitive


def binary(Pointwise primitive not None, str doc not None, str aliases="", bint inplace=True):
    """Make `primitive` a function and a method of two tensors or numbers. Return it."""
    def function(input: Operand, other: Operand, *, out: Out = None) -> Tensor:
        return apply_to(out, primitive, parse_operand(input, primitive.name), parse_operand(other, primitive.name))

    function.__doc__ = doc
    op(name=primitive.name, method=True, direct=True, inplace=inplace, aliases=aliases, takes_complex=True)(function)
    return primitive
