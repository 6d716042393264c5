# The launcher of pooling, resampling, normalisation by channel and recurrent layers.


def launch_layer(
    bytes driver not None, DType dtype not None, tuple arrays not None, bytes integers not None, bytes reals not None,
    int64_t work, str op,
):
    """Run a driver of layers.h on dense tensors that no other code can reach. The first is a new result."""
    cdef ct_layer_call call
    cdef Tensor x
    call.driver, call.dtype = driver, dtype.code
    call.integers, call.reals = <const int64_t *><const char *>integers, <const double *><const char *>reals
    for i in range(CT_LAYER_ARRAYS):
        x = arrays[i] if i < len(arrays) else None
        call.arrays[i] = x.v.data if x is not None else NULL
    launch(<void *>ct_run_layer, &call, work, NEW_RESULT, op, arrays[0], arrays)
