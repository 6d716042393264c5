# Constant borders. The other modes of `pad` are composed in nn/functional/_padding.py.


@_operation
def _padded(Tensor x not None, tuple before, tuple after, value):
    """Return `x` with borders of `value`, whose widths are given for every dim."""
    cdef Window window = Window.__new__(Window)
    cdef ct_shape shape
    cdef ct_view inside
    select_all(&window.ranges, &x.v.shape)
    sizes = []
    for d in range(x.v.shape.ndim):
        window.ranges.start[d] = parse_int(before[d], "pad")
        assert window.ranges.start[d] >= 0 and parse_int(after[d], "pad") >= 0
        sizes.append(<object>window.ranges.start[d] + x.v.shape.size[d] + parse_int(after[d], "pad"))
    parse_shape(&shape, tuple(sizes), "pad")
    cdef Tensor out = filled(new_tensor(&shape, x.v.dtype, "pad", x), parse_number(value, "pad"), "pad")
    ct_view_copy(&inside, &out.v)
    restrict(&inside, &window.ranges)
    copy_elements(&inside, &x.v, "pad")
    if is_tracked(x):
        record(out, "pad", crop_rule, (x,), (), window)
    return out


cdef object crop_rule(Node node, g, list wanted):
    return sliced(g, &(<Window>node.details).ranges)
