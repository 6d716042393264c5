# Rounding to integers, and telling the non-finite values apart.

unary(pointwise("floor", NUMBERS), "Round down.")
unary(pointwise("ceil", NUMBERS), "Round up.")
cdef Pointwise TRUNC = unary(pointwise("trunc", NUMBERS), "Round towards zero.", "fix")
cdef Pointwise ROUND = pointwise("round", NUMBERS)
cdef Pointwise ROUND_DECIMALS = pointwise("round", FLOATS, (), "round_scaled")
unary(pointwise("isnan", ANY), "Tell which elements are NaN.")
unary(pointwise("isinf", ANY), "Tell which elements are inf or -inf.")
cdef Pointwise ISFINITE = unary(pointwise("isfinite", ANY), "Tell which elements are neither infinite nor NaN.")
cdef Pointwise NAN_TO_NUM = pointwise("nan_to_num", FLOATS, (lambda g, x: only_where(apply1(ISFINITE, x), g),))


@_in_place
@_public
def round_op(Tensor input not None, *, decimals=0):
    """Round to the nearest integer, or to `decimals` places, which may be negative. Ties go to the even digit."""
    cdef int64_t places = parse_int(decimals, "round")
    if places == 0:
        return apply1(ROUND, input)
    scale = float(f"1e{abs(<object>places)}")
    return apply3(ROUND_DECIMALS, parse_floats(input, "round"), scale if places > 0 else 1, 1 if places > 0 else scale)


@_in_place
@_public
def frac(Tensor input not None):
    """Return what `trunc` cuts off."""
    return parse_floats(input, "frac") - apply1(TRUNC, input)


cdef dict LARGEST_FLOAT = {CT_F16: 65504.0, CT_BF16: float.fromhex("0x1.fep127"), CT_F32: FLT_MAX, CT_F64: DBL_MAX}


@_in_place
@_public
def nan_to_num(Tensor input not None, nan=0.0, posinf=None, neginf=None):
    """Replace NaN, inf and -inf; by default with 0 and the dtype's largest and smallest values."""
    largest = LARGEST_FLOAT.get(input.v.dtype, 0)
    for_nan, high, low = [
        default if given is None else parse_number(given, "nan_to_num")
        for given, default in ((nan, 0), (posinf, largest), (neginf, -largest))
    ]
    return apply4(NAN_TO_NUM, input, for_nan, high, low) if is_float(input.v.dtype) else input.clone()
