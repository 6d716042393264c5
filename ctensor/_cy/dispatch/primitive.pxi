# A primitive is a step that autograd and the modes see whole. Every one ends in `finish`.

# Turns the gradient `g` of a node's result into a contribution (see contributions.pxi) for its only operand, or into
# a sequence with one for each. It computes none for an operand that the task does not want. A rule is written in
# primitives, so that it can be differentiated again, and it never undoes a broadcast or a cast: the engine does.
ctypedef object (*Rule)(Task task, g)

cdef enum:
    MAX_READERS = 8  # only so many operands, and as many results, can be saved

cdef dict PRIMITIVES = {}


cdef inline uint32_t slot_bit(int slot) noexcept:
    return 1 << (slot if slot >= 0 else MAX_READERS + ~slot)


cdef class Primitive:
    """`Primitive(name, family, forward, vjp, reads, outputs)` defines one in Python.

    family: one of ctensor._families, which says how dims of the results come from those of the operands.
    forward: takes the operands, which are tensors, numbers or None, and then the params, which are anything else. It
        returns a new tensor or a tuple of them. The ops that it calls are neither recorded nor observed.
    vjp: the gradient rule, `vjp(task, g)`.
    reads: for each operand, the slots that its gradient needs saved. Operands count from 0, and results from -1 down.
    outputs: how many results, from the first, have a gradient. With several, `g` is a tuple in which some are None.
    """

    cdef readonly str name
    cdef readonly object family
    cdef uint32_t read_masks[MAX_READERS]  # see `slot_bit`
    cdef readonly int outputs
    cdef public object vjp
    cdef public object batch  # a rule for `vmap`, where its family's will not do
    cdef object forward
    cdef Rule rule         # in place of `vjp`
    cdef bint is_built_in  # `forward` calls `finish` itself, as the extension's own ops call it without `run`

    def __init__(self, str name not None, family, forward, vjp=None, tuple reads not None=(), int outputs=1):
        self.name, self.family, self.forward, self.vjp, self.outputs = name, family, forward, vjp, outputs
        assert len(reads) <= MAX_READERS
        for i in range(len(reads)):
            for slot in reads[i]:
                self.read_masks[i] |= slot_bit(slot)

    def __repr__(self):
        return f"<primitive {self.name}>"

    def run(self, tuple operands not None, tuple params not None=(), str op=None):
        """Compute the results, record them, and tell the mode. `op` names the step, by default as the primitive."""
        if self.is_built_in:
            return self.forward(*operands, *params)
        cdef bint was_inside = thread.in_primitive
        thread.in_primitive = True
        try:
            result = self.forward(*operands, *params)
        finally:
            thread.in_primitive = was_inside
        return finish(result, self, operands, params, op)

    def run_all(self, tuple operands not None, tuple params not None=()):
        """Like `run`, but the results are always a tuple."""
        return as_tuple(self.run(operands, params))

    def define_vjp(self, vjp):
        """A decorator, for a rule that is written after its primitive."""
        self.vjp = vjp
        return vjp


cdef Primitive built_in(str name, family, forward, Rule rule=NULL, tuple reads=(), int outputs=1):
    """Define a primitive of the extension's own. Without a `rule`, Python gives it a `vjp`."""
    cdef Primitive primitive = Primitive(name, family, forward, None, reads, outputs)
    primitive.rule, primitive.is_built_in = rule, True
    PRIMITIVES[name] = primitive
    return primitive


def built_in_primitive(str name):
    return PRIMITIVES[name]


cdef inline bint is_watched(operand) except -1:
    """Tell whether `finish` may have anything to do about `operand`. Ask this before building the params."""
    if process.watchers:
        return True
    if not isinstance(operand, Tensor):
        return False
    cdef Tensor x = <Tensor>operand
    return x.traits or x.dim_names is not None or (node_of(x) is not None and is_recording())


cdef object finish(result, Primitive primitive, tuple operands, tuple params=(), str op=None):
    """Give a primitive's new result, or a tuple of them, its class and names; tell the mode; record it. Return it."""
    cdef bint tracked = False, named = False
    cdef Tensor x
    cls = None
    if thread.in_primitive:
        return result
    for i in range(len(operands)):
        if isinstance(<object>PyTuple_GET_ITEM(operands, i), Tensor):
            x = <Tensor>PyTuple_GET_ITEM(operands, i)
            tracked |= node_of(x) is not None
            named |= x.dim_names is not None
            if x.traits == SPREADS_CLASS and cls is None:
                cls = type(x)
    if (named or cls is not None) and primitive.family is not families.ALIAS:
        names = None
        if named:
            names = primitive.family.names(operands, params, as_tuple(result)[0], op or primitive.name)
        result = inherited(result, cls, names)
    if is_observed():
        replacement = current_mode().observe(primitive, result, operands, params, op or primitive.name)
        if replacement is not None:
            return replacement
    if tracked and primitive.outputs and is_recording():
        record(result, primitive, operands, params, primitive.name if op is None else op)
    return result


cdef object inherited(result, cls, names):
    if type(result) is tuple:
        return tuple([inherited(item, cls, names) for item in result])
    cdef Tensor plain = result, out = plain
    if cls is not None:
        out = share(instance_of(cls), plain)
        out.base, out.rewrites = plain.base, plain.rewrites
    return with_names(out, names)
