# The mode of `ct.compile`: it lists the primitives that a function asks for, and computes them later, together.
#
# Note [Tape]. Each result is a stand-in: a tensor with a shape but no memory. A flush computes those that anything
# still holds, and they become real where they are. It comes at the end of the call, and before anything that needs a
# value or changes one. The tape without its numbers and elements is the key of the plan that a flush runs.

# The families whose params a plan may build in. Any other primitive is run with those of the present call.
cdef frozenset LOWERED_FAMILIES = frozenset([
    families.POINTWISE, families.AXES, families.EXPAND, families.RESHAPE, families.SLICE, families.ALONG,
    families.NORMALISATION, families.REDUCTION, families.LOCATE, families.GATHER,
])
# The ops that give a tensor's values to the user. Others may read some on their way, even under `fullgraph`.
cdef frozenset READERS = frozenset("item tolist numpy __dlpack__ equal allclose".split())
cdef int64_t HUGE_RESULT = 1 << 24  # elements; with as many, the steps might not fit into memory one by one
cdef Node PENDING = link(Tensor.__new__(Tensor), CALL, (), (), "Compiled")  # a stand-in's history until its flush


@cython.final
@cython.freelist(256)
cdef class Slot:
    """A tensor on the tape."""

    cdef readonly int index
    cdef readonly Tensor tensor  # the object that the function has
    cdef readonly Tensor real    # its elements and history, as a plain tensor; None until they are computed
    cdef readonly Slot root      # of a view: the slot that first had its memory
    cdef readonly bint tracked
    cdef Tape tape
    cdef Py_ssize_t last_step    # that reads it
    cdef Py_ssize_t views        # how many on the tape have it as their base
    cdef bint is_wanted          # of a root: something holds it, or a view of it


cdef inline Slot root_of(Slot slot):
    return slot if slot.root is None else slot.root


@cython.final
@cython.freelist(256)
cdef class Step:
    cdef readonly Primitive primitive
    cdef readonly tuple operands, params, results  # slots; an operand may also be None, or a number's position
    cdef readonly bint is_recorded
    cdef str op


@cython.final
cdef class Tape(Mode):
    """`Tape(choose_plan, refuse)`.

    `choose_plan(tape, live)` returns a Plan of _compile/plan.py, or None to have the steps run one by one. `refuse` is
    told why the function is no single graph. Without them the tape is only for reading, and stand-ins get real nodes.
    """

    cdef readonly list slots, steps, numbers
    cdef readonly int64_t largest  # the most elements of any result
    cdef list key
    cdef dict real_slots, number_positions  # by id
    cdef uint64_t rebindings
    cdef set volatile      # storages that NumPy may write to at any time
    cdef list unsearched   # nodes of flushes, behind which `saved` has not been collected yet
    cdef list saved        # what the flushes have saved, which may be more than eager mode would
    cdef uint64_t searched_from
    cdef object choose_plan, refuse

    def __init__(self, choose_plan=None, refuse=None):
        self.choose_plan, self.refuse, self.volatile, self.unsearched, self.saved = choose_plan, refuse, set(), [], []
        self.searched_from = process.nodes_made
        self.clear()

    cpdef clear(self):
        for slot in self.slots or ():
            if (<Slot>slot).tensor.stands_for is slot:
                (<Slot>slot).tensor.stands_for = None
        self.slots, self.steps, self.numbers, self.key = [], [], [], []
        self.real_slots, self.number_positions, self.largest = {}, {}, 0

    def signature(self, tuple live):
        """Return what two tapes share exactly if one plan serves both."""
        return tuple(self.key), live

    cpdef tuple arguments_of(self, Step step):
        """Return the numbers among the operands of a step, with None for the others, and its params."""
        return [self.numbers[x] if type(x) is int else None for x in step.operands], step.params

    # Recording

    cdef Slot new_slot(self, Tensor x, Slot root):
        cdef Slot slot = Slot.__new__(Slot)
        cdef int64_t[3 + 2 * CT_MAX_DIMS] fields
        slot.index, slot.tensor, slot.root, slot.tape = len(self.slots), x, root, self
        slot.tracked = x.node is not None and is_grad_on()
        self.slots.append(slot)
        fields[0], fields[1], fields[2] = x.v.dtype, slot.tracked, -1 if root is None else root.index
        for d in range(x.v.shape.ndim):
            fields[3 + 2 * d], fields[4 + 2 * d] = x.v.shape.size[d], x.v.stride[d]
        self.key.append((<char *>fields)[:(3 + 2 * x.v.shape.ndim) * sizeof(int64_t)])
        if not has_memory(x) and x.stands_for is None:
            x.stands_for = slot
            return slot
        slot.real = alias(x)  # so nothing that is done to the object reaches the tape
        slot.real.node = x.node if slot.tracked else None
        self.real_slots[<uintptr_t><void *>x] = slot
        return slot

    cpdef Slot slot_of(self, Tensor x):
        """Return the slot of an operand. One that the tape has not made is an input."""
        if type(x.stands_for) is Slot and (<Slot>x.stands_for).tape is self:
            return <Slot>x.stands_for
        if self.choose_plan is not None and not has_memory(x):
            raise RuntimeError(f"compile: {'a meta tensor has no values' if is_meta(x) else NO_VALUES}")
        if self.rebindings != process.rebindings:
            self.real_slots, self.rebindings = {}, process.rebindings
        node = node_of(x) if is_grad_on() else None
        cdef Slot slot = <Slot>self.real_slots.get(<uintptr_t><void *>x)
        if self.volatile and <uintptr_t>x.storage.data in self.volatile:
            return self.new_slot(self.outside(COPY.run, ((x,), (DTYPES[x.v.dtype], True))), None)
        return slot if slot is not None and slot.real.node is node else self.new_slot(x, None)

    cdef object number_position(self, number):
        """Numbers are inputs of the plan. Only one object is known to be equal to itself in the next call too."""
        position = self.number_positions.setdefault(<uintptr_t><void *>number, len(self.numbers))
        if position == len(self.numbers):
            self.numbers.append(number)
        self.key.append(~position)
        return position

    cpdef observe(self, Primitive primitive, result, tuple operands, tuple params, str op):
        cdef tuple results = as_tuple(result)
        cdef Tensor out = <Tensor>results[0]
        source = operands[0] if operands else None
        cdef bint is_view = isinstance(source, Tensor) and out.storage == (<Tensor>source).storage
        cdef bint is_lowered = type(primitive) is Pointwise or primitive.family in LOWERED_FAMILIES
        if primitive is CONSTANT:
            if out.storage.owner:
                self.volatile.add(<uintptr_t>out.storage.data)
            return None
        if not (is_lowered or primitive in (ALIAS, FILL, MATMUL)):
            if is_view and not has_memory(out):  # no plan can tell which part of the memory it needs
                self.flush()
            elif is_view:
                return None
            if not holds_stand_in(operands):
                return self.outside(primitive.run, (operands, params, op))
        if is_view and self.volatile and <uintptr_t>out.storage.data in self.volatile:
            return None
        cdef Step step = Step.__new__(Step)
        cdef bint has_selection = primitive is GATHER or primitive is SCATTER
        step.primitive, step.op, step.is_recorded = primitive, op, is_grad_on()
        # A selection would keep its positions alive, and so have them computed.
        step.params = ((<Selection>params[0]).at(None), *params[1:]) if has_selection else params
        given = (0 if params[2] is None else params[2],) if primitive is FILL else operands
        step.operands = tuple([self.operand(x) for x in given])
        self.key.append(primitive)
        self.key.append(step.is_recorded)
        if is_lowered:
            self.key.append(params[0].key() if primitive is SLICE or primitive is GATHER else params)
        cdef bint is_tracked_step = False
        for x in operands if primitive.outputs else ():
            is_tracked_step |= is_tracked(x)
        if is_tracked_step and has_memory(out):
            record(result, primitive, operands, params, op)
        for x in results[:primitive.outputs] if is_tracked_step and not has_memory(out) else ():
            (<Tensor>x).node = PENDING if ct_is_differentiable((<Tensor>x).v.dtype) else None
        cdef Slot root = None
        if is_view:
            root = root_of(step.operands[0])
        for x in () if is_view else results:
            (<Tensor>x).base = None  # which was at most a temporary of the primitive's
            self.largest = max(self.largest, numel_of(x))
        step.results = tuple([self.new_slot(x, root) for x in results])
        self.steps.append(step)
        if is_tracked_step and self.choose_plan is None:
            record(result, primitive, operands, params, op)
        return result

    cdef object operand(self, value):
        if value is None:
            self.key.append(None)
            return None
        if not isinstance(value, Tensor):
            return self.number_position(value)
        cdef Slot slot = self.slot_of(<Tensor>value)
        slot.last_step = len(self.steps)
        self.key.append(slot.index)
        return slot

    # What needs values

    cpdef settle(self, Tensor x):
        if type(x.stands_for) is Slot and self.choose_plan is not None:
            self.flush()

    cpdef before_read(self, Tensor x, str op):
        if self.refuse is not None and (thread.op == NULL or (<Op>thread.op).name in READERS):
            self.refuse(f"`{op}` reads a tensor's value")
        self.settle(x)
        if op in ("numpy", "__dlpack__"):
            self.flush()
            self.volatile.add(<uintptr_t>x.storage.data)

    cpdef step_aside(self, str reason):
        if self.choose_plan is None:
            return self
        if reason is not None:
            self.refuse(reason)
        self.flush()
        return None

    cpdef bint write(self, Tensor x, source, uint64_t newer_than, str op) except -1:
        cdef bint keeps_history = x.node is None or is_tracked(source)
        if type(x.stands_for) is Slot and x.base is None and x.storage.references == 1 and keeps_history:
            self.replace_contents(x, source, op)
            return True
        self.flush()
        self.outside(self.write_now, (x, source, newer_than, op))
        return True

    cdef replace_contents(self, Tensor x, source, str op):
        """Write to all of a stand-in that has no views: it trades places with a copy of the value."""
        value = source if isinstance(source, Tensor) else scalar_tensor(source, x.v.dtype, op)
        cdef Tensor copy = copy_with_layout(expanded(value, &x.v.shape), x.v.dtype, &x.v)
        (<Slot>x.stands_for).tensor, (<Slot>copy.stands_for).tensor = copy, x
        x.stands_for, copy.stands_for, x.node, copy.node = copy.stands_for, x.stands_for, copy.node, x.node
        x.storage, copy.storage = copy.storage, x.storage
        x.storage.version = copy.storage.version + 1

    def write_now(self, Tensor x not None, source, uint64_t newer_than, str op):
        """A fused kernel saves its inputs, so it gets a copy of any that is about to change."""
        self.saved += saved_behind(self.unsearched, self.searched_from)
        self.unsearched, self.searched_from = [], process.nodes_made
        rescue_saved(x, self.saved)
        write_to(x, source, newer_than, op)

    cdef object outside(self, function, tuple args):
        swap_mode(None)
        try:
            return function(*args)
        finally:
            swap_mode(self)

    # Computing

    cpdef tuple live_slots(self):
        """Return the positions of the results that anything but the tape, or a view on it, holds or has hooked."""
        cdef Slot slot
        cdef Node node
        cdef list live = []
        for slot in self.slots:
            slot.views, slot.is_wanted = 0, False
        for slot in self.slots:
            if slot.tensor.base is not None and type(slot.tensor.base.stands_for) is Slot:
                (<Slot>slot.tensor.base.stands_for).views += 1
        for slot in self.slots:
            node = slot.tensor.node
            if slot.real is not None and (slot.root is None or not slot.tracked):
                continue  # nobody can tell whether a plan takes this view anew
            if reference_count(<PyObject *>slot.tensor) > 1 + slot.views or (
                node is not None and (node.extras is not None or node.owner is not None) and node is not PENDING
            ):
                live.append(slot.index)
                root_of(slot).is_wanted = True
        return tuple(live)

    cpdef flush(self):
        """Compute what is pending. If that fails, the stand-ins from the failing step on stay without values."""
        if not self.steps:
            return self.clear() if self.slots else None
        cdef tuple live = self.live_slots()
        cdef ThreadState state = thread
        mode = swap_mode(None)
        thread.grad_disabled = thread.in_inference = thread.in_primitive = False
        thread.op = <PyObject *>any_op  # so neither an override nor the default device applies
        try:
            plan = self.choose_plan(self, live)
            self.run_steps() if plan is None else self.run_plan(plan)
        finally:
            self.clear()
            thread.grad_disabled, thread.in_inference = state.grad_disabled, state.in_inference
            thread.in_primitive, thread.op = state.in_primitive, state.op
            swap_mode(mode)

    cdef run_plan(self, plan):
        cdef Slot slot
        cdef Tensor x, root
        cdef list inputs = [(<Slot>self.slots[i]).real for i in plan.tensors]
        inputs += [number_as_operand(self.numbers[i], dtype) for i, dtype in plan.numbers]
        inputs += [self.arguments_of(self.steps[i]) for i in plan.arguments]
        try:
            results = plan.program.run(inputs)
        except Exception:
            if self.largest < HUGE_RESULT:  # eager mode would have computed what comes before the failing step
                self.run_steps()
            raise
        for i, real in zip(plan.outputs, results):
            x = (<Slot>self.slots[i]).tensor
            become(x, real)
            x.base, x.rewrites = None, 0
            if x.node is not None:
                self.unsearched.append(x.node)
        for i in plan.views:  # a root's stand-in began at the start of its storage
            slot = self.slots[i]
            x, root = slot.tensor, slot.root.tensor
            x.v.data = root.v.data + (x.v.data - x.storage.data)
            take_storage(x, root)
            if x.node is not None:
                x.rewrites = x.base.rewrites + 1
                refresh(x)

    cdef run_steps(self):
        cdef Step step
        cdef Slot slot
        for position, step in enumerate(self.steps):
            if (<Slot>step.results[0]).real is not None:
                continue
            thread.grad_disabled = not step.is_recorded
            operands = () if step.primitive is FILL else tuple([
                (<Slot>x).real if type(x) is Slot else x if x is None else self.numbers[x] for x in step.operands
            ])
            params = (Tensor, None) if step.primitive is ALIAS else step.params
            for slot, real in zip(step.results, as_tuple(step.primitive.run(operands, params, step.op))):
                slot.real = real if slot.root is not None else laid_out_like(real, slot.tensor)
                if root_of(slot).is_wanted:
                    become(slot.tensor, slot.real)
            for x in (*step.operands, *step.results):
                if type(x) is Slot and (<Slot>x).last_step <= position:
                    (<Slot>x).real = None


cdef Tensor number_as_operand(number, DType dtype):
    cdef Tensor out = scalar_tensor(None, dtype.code, "compile")
    store_number(out.v.data, dtype.code, number, "compile")
    return out


def run_calls(list calls not None, list slots not None, list outputs not None):
    """Make each call: a function, the slots that it reads, the slot or slice that it writes, and the slots to clear."""
    cdef list read, finished
    for function, read, written, finished in calls:
        slots[written] = function(*[slots[i] for i in read])
        for i in finished:
            slots[i] = None
    return [slots[i] for i in outputs]


def count_elements(*arguments):
    """Count the elements of the tensors among arguments, a few containers deep."""
    cdef double count = 0
    cdef list level, values = list(arguments)
    for _ in range(4):
        level, values = values, []
        for value in level:
            if isinstance(value, Tensor):
                count += numel_of(value)
            elif isinstance(value, (tuple, list, dict)):
                values += value.values() if isinstance(value, dict) else value
    return count
