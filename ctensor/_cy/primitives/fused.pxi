# A fused kernel, as _compile/tiling.py has planned it.

from types import SimpleNamespace

# The constants of the C library that plans are written in.
_C = SimpleNamespace(
    CACHE_LINE=CT_CACHE_LINE, CHUNK=CT_CHUNK, PACE_UNIT=CT_PACE_UNIT, WHOLE=CT_WHOLE,
    SUM=CT_SUM, MEAN=CT_MEAN, PROD=CT_PROD, MIN=CT_MIN, MAX=CT_MAX,
    IN_MEMORY=CT_IN_MEMORY, IN_SCRATCH=CT_IN_SCRATCH, IN_PLACE=CT_IN_PLACE,
    MAP_STEP=CT_MAP_STEP, COPY_STEP=CT_COPY_STEP, LINE_STEP=CT_LINE_STEP, LINE_RESULT_STEP=CT_LINE_RESULT_STEP,
    REDUCE_STEP=CT_REDUCE_STEP, SPLIT_REDUCE_STEP=CT_SPLIT_REDUCE_STEP, LOCATE_STEP=CT_LOCATE_STEP,
    PLAIN_TERMS=CT_PLAIN_TERMS, GRAD_MUL_TERMS=CT_GRAD_MUL_TERMS, SQUARED_DIFFERENCES=CT_SQUARED_DIFFERENCES,
)


cdef int read_step(ct_step *step, given) except -1:
    cdef ct_step_operand *operand
    step.kind, step.op, step.dtype = given.kind, given.op, (<DType?>given.dtype).code
    step.dims, step.terms, step.constant, step.streams = given.dims, given.terms, given.constant, given.streams
    parse_shape(&step.shape, tuple(given.shape), "compile")
    for d in range(step.shape.ndim):
        step.axis[d] = given.axes[d]
    step.ahead.buffer, step.ahead.pace, step.ahead.offset = given.ahead[:3]
    for a, stride in enumerate(given.ahead[3]):
        step.ahead.stride[<int>a] = stride
    step.operands = len(given.operands)
    for i, (home, at, dtype, strides) in enumerate(given.operands):
        operand = &step.operand[<int>i]
        operand.home, operand.dtype = home, (<DType?>dtype).code
        if operand.home == CT_IN_PLACE:
            store_number(&operand.number, operand.dtype, at, "compile")
        else:
            operand.at = at
        for d in range(step.shape.ndim):
            operand.stride[d] = strides[d]
    return 0


cdef Tensor layout_model(buffer):
    """Return a tensor that describes a layout. It has no memory, so it must stay private."""
    shape, strides, dtype = buffer
    cdef Tensor model = Tensor.__new__(Tensor)
    parse_shape(&model.v.shape, tuple(shape), "compile")
    model.v.dtype = (<DType?>dtype).code
    for d in range(model.v.shape.ndim):
        model.v.stride[d] = strides[d]
    return model


cdef Tensor allocated_like(Tensor model):
    cdef Tensor out = Tensor.__new__(Tensor)
    ct_view_copy(&out.v, &model.v)
    return allocate(out, "compile")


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
        self.plan.scratch_bytes = layout.scratch_bytes
        for a in range(self.plan.axes):
            self.plan.axis[a].size, self.plan.axis[a].tile, self.plan.axis[a].span = layout.axes[a]
        self.plan.step = <ct_step *>PyMem_Malloc(self.plan.steps * sizeof(ct_step))
        if not self.plan.step:
            raise MemoryError
        for s in range(self.plan.steps):
            read_step(&self.plan.step[s], layout.steps[s])

    def __dealloc__(self):
        PyMem_Free(self.plan.step)

    cdef bint fits(self, tuple inputs) except -1:
        cdef Tensor x, model
        for i in range(len(self.expected)):
            x, model = <Tensor?>inputs[i], <Tensor>self.expected[i]
            if x.v.dtype != model.v.dtype or not ct_same_strides(&x.v, &model.v):
                return False
        return True

    cdef list run(self, tuple inputs):
        cdef list held = list(inputs)
        cdef Py_ssize_t count = len(self.expected), i
        for i in range(count):
            if self.restaged[i] is not None:
                held[i] = raw_copy(held[i], (<Tensor>held[i]).v.dtype, &(<Tensor>self.restaged[i]).v, "compile")
        for model in self.made:
            held.append(allocated_like(model))
        cdef ct_fused_call call
        cdef char **buffers = <char **>PyMem_Malloc(len(held) * sizeof(char *))
        if not buffers:
            raise MemoryError
        try:
            for i in range(len(held)):
                buffers[i] = (<Tensor>held[i]).v.data
            call = ct_fused_call(&self.plan, buffers)
            launch(<void *>ct_run_fused, &call, self.elements, NEW_RESULT, "compile", held[count], inputs)
        finally:
            PyMem_Free(buffers)
        return held[count:count + self.results]


cdef class _FusedKernel:
    """Keeps a plan for each layout of the inputs. A subclass has `_plan(inputs)` and `_backward`.

    `_backward(task, gradients)` is like a custom function's, and loads the inputs that it needs.
    """

    cdef list plans
    cdef tuple differentiable  # which results
    cdef public bint keeps_last  # a plan has one more result, which is only saved, after the inputs

    def __init__(self, tuple differentiable not None):
        self.plans, self.differentiable = [], differentiable

    def __call__(self, *inputs):
        cdef _FusedPlan plan
        cdef Node call
        for plan in self.plans:
            if plan.fits(inputs):
                break
        else:
            plan = _FusedPlan(self._plan(inputs))
            if not plan.fits(inputs):
                raise RuntimeError("compile: a tensor has changed its shape or dtype while the graph was using it")
            self.plans = [plan, *self.plans[:7]]
        cdef list results = plan.run(inputs)
        cdef tuple kept = (results.pop(),) if self.keeps_last else ()
        for x in inputs if self.differentiable else ():
            if is_tracked(x):
                call = record_call("Fused", inputs, self._backward)
                keep_saved(call, inputs + kept)
                for i in self.differentiable:
                    link_output(results[i], call, i)
                break
        return results


def _outgrows_cache(size):
    return ct_outgrows_cache(min(size, INT64_MAX), 1)
