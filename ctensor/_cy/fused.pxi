# A fused kernel, as _compile/tiling.py has planned it.

cdef extern from "drivers/fused.h":
    ctypedef struct ct_tiled_axis:
        int64_t size, tile, span
    ctypedef enum ct_home:
        CT_IN_PLACE
    ctypedef enum ct_step_kind:
        pass
    ctypedef struct ct_step_operand:
        ct_home home
        int64_t at
        ct_dtype dtype
        int64_t stride[CT_MAX_DIMS]
    ctypedef struct ct_step:
        ct_step_kind kind
        int op
        ct_dtype dtype
        ct_dims dims
        double constant
        bint is_last_use
        ct_shape shape
        int axis[CT_MAX_DIMS]
        int operands
        ct_step_operand operand[1 + CT_MAX_INPUTS]
    ctypedef struct ct_fused:
        int axes, steps
        ct_tiled_axis axis[CT_MAX_DIMS]
        ct_step *step
        int64_t scratch_bytes, buffer_bytes, cost
    ct_status ct_run_fused(const ct_fused *plan, char **buffers)


cdef int read_step(ct_step *step, given) except -1:
    cdef ct_step_operand *operand
    step.kind, step.op, step.dtype = given.kind, given.op, (<DType?>given.dtype).code
    step.dims, step.constant, step.is_last_use = given.dims, given.constant, given.is_last_use
    parse_shape(&step.shape, tuple(given.shape), "compile")
    for d in range(step.shape.ndim):
        step.axis[d] = given.axes[d]
    step.operands = len(given.operands)
    for i, (home, at, dtype, strides) in enumerate(given.operands):
        operand = &step.operand[<int>i]
        operand.home, operand.dtype = home, (<DType?>dtype).code
        if operand.home == CT_IN_PLACE:
            store_number(&operand.at, operand.dtype, at, "compile")
        else:
            operand.at = at
        for d in range(step.shape.ndim):
            operand.stride[d] = strides[d]
    return 0


cdef Tensor layout_model(buffer):
    """Return a tensor that describes a layout. It has no memory, so it must stay private."""
    shape, strides, dtype = buffer
    cdef Tensor model = blank(None)
    parse_shape(&model.v.shape, tuple(shape), "compile")
    model.v.dtype = (<DType?>dtype).code
    for d in range(model.v.shape.ndim):
        model.v.stride[d] = strides[d]
    return model


cdef Tensor allocated_like(Tensor model):
    cdef Tensor out = blank(None)
    ct_view_copy(&out.v, &model.v)
    allocate(out, "compile")
    return out


@cython.final
cdef class _FusedPlan:
    """Steps over buffers: the inputs, the results, and then the partial results."""

    cdef ct_fused plan
    cdef list expected  # a model of each input
    cdef list restaged  # for each input, None or a model of the copy that the steps read instead
    cdef list made      # a model of each other buffer
    cdef Py_ssize_t results
    cdef int64_t elements

    def __cinit__(self, layout):
        self.expected = [layout_model(buffer) for buffer in layout.inputs]
        self.restaged = [buffer and layout_model(buffer) for buffer in layout.restaged]
        self.made = [layout_model(buffer) for buffer in (*layout.results, *layout.partials)]
        self.results, self.elements = len(layout.results), min(layout.elements, INT64_MAX)
        self.plan.axes, self.plan.steps, self.plan.cost = len(layout.axes), len(layout.steps), layout.cost
        self.plan.scratch_bytes, self.plan.buffer_bytes = layout.scratch_bytes, min(layout.buffer_bytes, INT64_MAX)
        for a in range(self.plan.axes):
            self.plan.axis[a].size, self.plan.axis[a].tile, self.plan.axis[a].span = layout.axes[a]
        self.plan.step = <ct_step *>PyMem_Malloc(self.plan.steps * sizeof(ct_step))
        if not self.plan.step:
            raise MemoryError
        for s in range(self.plan.steps):
            read_step(&self.plan.step[s], layout.steps[s])

    def __dealloc__(self):
        PyMem_Free(self.plan.step)

    def run(self, tuple inputs not None):
        """Return the results, or None if the plan was made for other layouts."""
        cdef Tensor x, model
        cdef list held = []
        for x, model, copy in zip(inputs, self.expected, self.restaged):
            if x.v.dtype != model.v.dtype or not ct_same_strides(&x.v, &model.v):
                return None
            held.append(x if copy is None else raw_copy(x, x.v.dtype, &(<Tensor>copy).v, "compile"))
        held.extend([allocated_like(model) for model in self.made])
        cdef Unlocked state
        cdef char **buffers = <char **>PyMem_Malloc(len(held) * sizeof(char *))
        if not buffers:
            raise MemoryError
        try:
            for i in range(len(held)):
                buffers[i] = (<Tensor>held[i]).v.data
            state = unlock(self.elements)
            relock(state, ct_run_fused(&self.plan, buffers), "compile")
        finally:
            PyMem_Free(buffers)
        return held[len(inputs):len(inputs) + self.results]


def _describe_map(Pointwise op not None, DType dtype not None):
    """Return an op's kernel, that kernel's cost, and the dtype in which it takes numbers."""
    cdef int code = op.bool_code if dtype.code == CT_BOOL else op.code
    return code, ct_ops[code].cost, dtype if op.kind == CT_PREDICATE else _compute_dtype(dtype)


cpdef DType _compute_dtype(DType dtype):
    return DTYPES[ct_compute_dtype(dtype.code)]


cdef object fused_rule(Node node, g, list wanted):
    return tuple(node.details(node, g, tuple([pending is not None for pending in wanted])))


def _record_fused(tuple inputs not None, list results not None, tuple differentiable not None, backward):
    """Record a kernel like a custom function. `backward(node, gradients, wanted)` loads the inputs that it needs."""
    cdef Node call
    for x in inputs:
        if is_tracked(x):
            call = record(blank(None), "Fused", fused_rule, inputs, inputs, backward)
            for i in differentiable:
                link(<Tensor?>results[i], "Fused", output_rule, [call], i)
            return
