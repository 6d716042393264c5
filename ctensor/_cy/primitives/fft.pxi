# The launcher of the Fourier transforms. Their primitive is in ctensor/fft/.


def launch_fft(Tensor out not None, Tensor x not None, int dim, bint inverse, double scale, double edge_scale, str op):
    """Transform `x` along `dim` into the new tensor `out`, which may be `x` itself, and return that."""
    cdef ct_fft_call call = ct_fft_call(&out.v, &x.v, dim, inverse, scale, edge_scale)
    launch(<void *>ct_fft, &call, 4 * min(numel_of(out), UNLOCK_FROM), NEW_RESULT, op, out, x)
    return out
