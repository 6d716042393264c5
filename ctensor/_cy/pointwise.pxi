# The pointwise primitive: promotion, broadcasting and recording, for every op in `ct_ops`.

cdef enum Domain:
    ANY         # the result has the operands' common dtype
    NUMBERS     # likewise, but no operand may be bool
    NOT_BOOL    # likewise, but not bool
    INTEGERS    # likewise, but not floating
    BITS        # likewise, but neither floating nor bool
    FLOATS      # integers are first promoted to the default dtype
    DIVISION    # like NOT_BOOL, and an integer divisor must not be zero
    TRUTH       # the operands are cast to bool

cdef enum:
    RESULT = CT_MAX_INPUTS  # the result's slot in what a node saves, after the operands'
    SPARE_RESULT            # the result if it is still intact, or else None

cdef dict SLOTS = {"x": 0, "a": 0, "b": 1, "c": 2, "d": 3, "y": RESULT, "maybe_y": SPARE_RESULT}
cdef dict OP_CODES = {ct_ops[code].name.decode(): code for code in range(ct_op_count)}
# Each gradient of these is one kernel or exact, so in 16 bits it is rounded once as it is. The others run in float32.
cdef frozenset ROUND_GRADIENTS_ONCE = frozenset(
    "add sub mul grad_mul neg abs where clamp maximum minimum nan_to_num exp log sqrt tanh sigmoid relu leaky_relu elu "
    "gelu silu softplus logsigmoid".split()
)
cdef object ABOVE_EVERY_INT = float("inf"), BELOW_EVERY_INT = float("-inf")


@cython.final
cdef class Pointwise:
    cdef readonly str name
    cdef str in_place_name
    cdef int code
    cdef int bool_code  # arithmetic on bool means logic
    cdef Domain domain
    cdef int inputs
    cdef ct_op_kind kind
    cdef bint keeps_floats
    cdef bint widens_gradient  # from 16 bits to float32
    cdef bint minds_wrapping   # an integer operand that wrapped round would change even the low bits of the result
    cdef tuple rules, reads  # for each operand: its rule or None, and the slots that this reads


cdef Pointwise pointwise(str name, Domain domain, tuple rules=(), str kernel=None, str on_bool=None):
    """Define an op from its kernel and a gradient rule for each operand.

    A rule takes the upstream gradient, then by name what it reads: the operands a, b, c and d (x is a too) and the
    result y. Only that is saved. An operand may arrive as a Python number. None stands for a gradient of zero.
    """
    cdef Pointwise op = Pointwise.__new__(Pointwise)
    op.name, op.domain, op.code = name, domain, OP_CODES[kernel or name]
    op.in_place_name = f"{name}_"
    op.bool_code = OP_CODES[on_bool or kernel or name]
    op.inputs, op.kind = ct_ops[<int>op.code].inputs, ct_ops[<int>op.code].kind
    op.keeps_floats = op.kind == CT_VALUE and domain not in (INTEGERS, BITS, TRUTH)
    op.widens_gradient = name not in ROUND_GRADIENTS_ONCE
    op.minds_wrapping = domain in (DIVISION, BITS) or name in ("maximum", "minimum", "clamp")
    op.rules = rules + (None,) * (op.inputs - len(rules))
    op.reads = tuple([() if rule is None else slots_read_by(rule.__code__) for rule in op.rules])
    return op


cdef tuple slots_read_by(code):
    return tuple([SLOTS[name] for name in code.co_varnames[1:code.co_argcount]])


cdef object pointwise_rule(Node node, g, list wanted):
    cdef Pointwise op = node.details
    cdef list contributions = [None] * op.inputs
    for i in range(op.inputs):
        if wanted[i] is not None and op.rules[i] is None:
            contributions[i] = zero_gradient(&(<Pending>wanted[i]).node.shape, (<Tensor>g).v.dtype)
        elif wanted[i] is not None and op.widens_gradient and is_half(node.dtype):
            loaded = [None if slot == SPARE_RESULT else widened(load_slot(node, slot)) for slot in op.reads[i]]
            contributions[i] = op.rules[i](widened(g), *loaded)
        elif wanted[i] is not None:
            contributions[i] = call_rule(op.rules[i], op.reads[i], node, g)
    return contributions


cdef inline object call_rule(rule, tuple reads, Node node, g):
    if len(reads) <= 1:
        return rule(g, load_slot(node, reads[0])) if reads else rule(g)
    return rule(g, *[load_slot(node, slot) for slot in reads])


cdef object load_slot(Node node, int slot):
    check_not_freed(node)
    if slot == SPARE_RESULT and is_stale(<Saved?>node.saved[RESULT]):
        return None
    return load(node, min(slot, RESULT))


cdef int record_pointwise(Tensor out, Pointwise op, PyObject **operands) except -1:
    cdef list inputs = [input_node(<object>operands[i]) for i in range(op.inputs)]
    cdef Node node = link(out, op.name, pointwise_rule, inputs, op)
    cdef int slot
    for i in range(op.inputs):
        for slot in () if inputs[i] is None else <tuple>op.reads[i]:
            if node.saved is NOTHING_SAVED:
                node.saved = [None] * (RESULT + 1)
            node.saved[min(slot, RESULT)] = save(out if slot >= RESULT else <object>operands[slot], out)
    return 0


cdef ct_dtype operand_dtype(Pointwise op, PyObject **operands) except? CT_DTYPE_COUNT:
    """Return the dtype that `op` computes in."""
    cdef int first = op.kind == CT_SELECT, i
    cdef ct_dtype dtype = common_dtype(operands + first, op.inputs - first)
    if op.domain == TRUTH:
        return CT_BOOL
    if op.domain == FLOATS:
        return dtype if is_float(dtype) else default_dtype
    cdef bint bad_float = is_float(dtype) and op.domain in (INTEGERS, BITS)
    if bad_float or (dtype == CT_BOOL and op.domain in (NOT_BOOL, DIVISION, BITS)):
        raise NotImplementedError(f"{op.name}: not defined for {dtype_name(dtype)}")
    for i in range(op.inputs):
        if op.domain == NUMBERS and common_dtype(operands + i, 1) == CT_BOOL:
            raise NotImplementedError(f"{op.name}: not defined for bool; use ~, ^ or the logical ops, or cast first")
    return compared_dtype(operands, dtype) if op.kind == CT_PREDICATE and op.inputs == 2 else dtype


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
    if is_float(own) or common == CT_BOOL:
        return common
    number = as_int_if_whole(<object>operands[at])
    if isinstance(number, float):  # not whole, so no integer rounds to it or past it
        return CT_F64
    if holds(CT_I64, number):
        return own if own != CT_BOOL and holds(own, number) else CT_I64
    operands[at] = <PyObject *>ABOVE_EVERY_INT if number > 0 else <PyObject *>BELOW_EVERY_INT
    return CT_F64


# An op's operands as the C library takes them, and the shape of its result.
ctypedef struct Call:
    ct_dtype dtype
    ct_shape shape
    const ct_view *views[CT_MAX_INPUTS]
    ct_view scalars[CT_MAX_INPUTS]
    ct_scalar elements[CT_MAX_INPUTS]


cdef int prepare(Call *call, Pointwise op, PyObject **operands, ct_dtype dtype=CT_DTYPE_COUNT) except -1:
    """Work out the result's dtype and shape. It allocates nothing and reads no element."""
    cdef int i
    cdef bint matches = True
    call.dtype = operand_dtype(op, operands) if dtype == NO_DTYPE else dtype
    # As in PyTorch, a number is compared in the tensor's own dtype, but enters arithmetic in the compute dtype.
    cdef ct_dtype number_dtype = call.dtype if op.kind == CT_PREDICATE else ct_compute_dtype(call.dtype)
    call.shape.ndim = 0
    for i in range(op.inputs):
        if isinstance(<object>operands[i], Tensor):
            call.views[i] = &(<Tensor>operands[i]).v
            matches = matches and ct_broadcast_shape(&call.shape, &call.views[i].shape)
        else:
            store_number(&call.elements[i], number_dtype, <object>operands[i], op.name)
            scalar_view(&call.scalars[i], &call.elements[i], number_dtype)
            call.views[i] = &call.scalars[i]
    if not matches:
        shapes = " and ".join([str(shape_tuple(&call.views[i].shape)) for i in range(op.inputs)])
        raise RuntimeError(f"{op.name}: the shapes {shapes} do not broadcast together")
    return 0


cdef int check_divisor(Pointwise op, Call *call) except -1:
    cdef Tensor divisor = new_tensor(&call.views[1].shape, call.dtype, op.name, None, call.views[1])
    copy_elements(&divisor.v, call.views[1], op.name)
    if not divisor.all():
        raise RuntimeError(f"{op.name}: ZeroDivisionError: integer division by zero")
    return 0


cdef inline int run_pointwise(Pointwise op, Call *call, const ct_view *out, bint interruptible) except -1:
    cdef int64_t count = ct_numel(&call.shape)
    if op.domain == DIVISION and not is_float(call.dtype) and count:
        check_divisor(op, call)
    cdef int code = op.bool_code if call.dtype == CT_BOOL else op.code
    cdef ct_map_call map_call = ct_map_call(code, call.dtype, out, &call.views[0])
    cdef Unlocked state = unlock(count, interruptible)
    cdef ct_status status = ct_run_map(&map_call)
    return relock(state, status, op.name)


cdef inline Tensor apply_flat(Pointwise op, PyObject **operands):
    """Run the commonest call, or return None: small floating tensors of one dtype and dense layout, and numbers."""
    cdef const ct_view *model = NULL
    cdef const ct_view *view
    cdef ct_map_args args
    cdef ct_scalar[CT_MAX_INPUTS] numbers
    cdef bint tracked = False
    cdef int i
    for i in range(op.inputs):
        if type(<object>operands[i]) is Tensor and (<Tensor>operands[i]).labels is None:
            view = &(<Tensor>operands[i]).v
            if model and (view.dtype != model.dtype or not ct_same_strides(model, view)):
                return None
            model, args.inputs[i].data, args.inputs[i].splat = view, view.data, False
            tracked = tracked or is_tracked(<object>operands[i])
        elif isinstance(<object>operands[i], Tensor):
            return None
        else:
            args.inputs[i].data, args.inputs[i].splat = <char *>&numbers[i], True
    if not model or not (ct_is_float(model.dtype) and ct_is_computed(model.dtype)):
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
    if tracked:
        record_pointwise(out, op, operands)
    return out


cdef Tensor apply(Pointwise op, PyObject **operands):
    """Run `op` on tensors and Python numbers."""
    cdef Tensor out = apply_flat(op, operands) if op.keeps_floats and not tracing_threads else None
    return apply_general(op, operands) if out is None else out


cdef int note_pointwise(Tensor out, Pointwise op, Call *call, PyObject **operands) except -1:
    cdef tuple given = tuple([<object>operands[i] for i in range(op.inputs)])
    if op.domain == DIVISION and not is_float(call.dtype):
        if not is_number(given[1]) or given[1] == 0 or not holds(call.dtype, given[1]):
            keep_whole()  # it must see every divisor
    note(out, "map", given, (op, DTYPES[call.dtype]))
    return 0


cdef Tensor apply_general(Pointwise op, PyObject **operands, ct_dtype dtype=CT_DTYPE_COUNT):
    cdef Call call
    cdef Tensor origin = None
    cdef bint tracked = False
    cdef int i
    prepare(&call, op, operands, dtype)
    if op.minds_wrapping and wraps_an_operand(operands, op.inputs, call.dtype):
        return converted(apply_general(op, operands, CT_I64), call.dtype)
    for i in range(op.inputs):
        if isinstance(<object>operands[i], Tensor):
            tracked = tracked or is_tracked(<object>operands[i])
            if origin is None or type(origin) is Tensor:
                origin = <Tensor>operands[i]
    cdef Tensor out = blank(origin)
    out.labels = broadcast_names(operands, op.inputs, call.shape.ndim, op.name)
    out.v.dtype = CT_BOOL if op.kind == CT_PREDICATE else call.dtype
    ct_shape_copy(&out.v.shape, &call.shape)
    ct_set_strides_like(&out.v, op.inputs, call.views)
    allocate(out, op.name)
    if is_tracing():
        note_pointwise(out, op, &call, operands)
    else:
        run_pointwise(op, &call, &out.v, True)
    if tracked and ct_is_differentiable(out.v.dtype):
        record_pointwise(out, op, operands)
    return out


cdef inline Tensor apply4(Pointwise op, a, b, c, d):
    cdef PyObject *operands[CT_MAX_INPUTS]
    operands[:] = [<PyObject *>a, <PyObject *>b, <PyObject *>c, <PyObject *>d]
    return apply(op, operands)


cdef inline Tensor apply3(Pointwise op, a, b, c):
    return apply4(op, a, b, c, None)


cdef inline Tensor apply2(Pointwise op, a, b):
    return apply4(op, a, b, None, None)


cdef inline Tensor apply1(Pointwise op, x):
    return apply4(op, x, None, None, None)


cdef object operate(Pointwise op, a, b):
    """Serve a binary operator."""
    if is_between_ops():
        return trace_call(_operate, (op, a, b))
    a, b = try_operand(a), try_operand(b)
    return NotImplemented if a is None or b is None else apply2(op, a, b)


def _operate(Pointwise op not None, a, b, bint in_place=False):
    return operate_in_place(op, a, b) if in_place else operate(op, a, b)


cdef Pointwise unary(Pointwise op, str doc, str other_names=""):
    """Publish `op` as a function and a method of one tensor, and unless it gives bool, also in place."""
    def function(input, *, out=None):
        return apply_to(out, op, parse_tensor(input, op.name))

    def in_place(input):
        return apply_to(IN_PLACE, op, input)

    synonyms(named(function, op.name, doc), f"{op.name} {other_names}")
    if op.kind == CT_VALUE:
        method = attach_in_place(in_place, f"{op.name} {other_names}")
        for name in f"{op.name} {other_names}".split():
            export(f"{name}_", method)
    return op


cdef Pointwise binary(Pointwise op, str doc, str other_names=""):
    """Publish `op` as a function and a method of two tensors or numbers, and as an in-place method."""
    def function(input, other, *, out=None):
        return apply_to(out, op, parse_operand(input, op.name), parse_operand(other, op.name))

    def in_place(self, other):
        return apply_to(IN_PLACE, op, self, parse_operand(other, op.in_place_name))

    synonyms(named(function, op.name, doc), f"{op.name} {other_names}")
    if op.name not in ("maximum", "minimum"):  # PyTorch has clamp_ for those
        attach_in_place(in_place, f"{op.name} {other_names}")
    return op
