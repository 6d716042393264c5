"""Comparisons, and the ops on bits and on truth values. None has a gradient."""

from ctensor._core import Pointwise, binary, unary

binary(Pointwise("eq", "any"), "Return `input == other`, element by element.")
binary(Pointwise("ne", "any"), "Return `input != other`.", "not_equal")
binary(Pointwise("lt", "any"), "Return `input < other`.", "less")
binary(Pointwise("le", "any"), "Return `input <= other`.", "less_equal")
binary(Pointwise("gt", "any"), "Return `input > other`.", "greater")
binary(Pointwise("ge", "any"), "Return `input >= other`.", "greater_equal")

unary(Pointwise("isnan", "any"), "Tell which elements are NaN.")
unary(Pointwise("isinf", "any"), "Tell which elements are inf or -inf.")
unary(Pointwise("isposinf", "any"), "Tell which elements are inf.")
unary(Pointwise("isneginf", "any"), "Tell which elements are -inf.")
unary(Pointwise("isfinite", "any"), "Tell which elements are neither infinite nor NaN.")

unary(Pointwise("bitwise_not", "integers", on_bool="logical_not"), "Flip every bit.")
binary(Pointwise("bitwise_and", "integers"), "Return the bits that are set in both.")
binary(Pointwise("bitwise_or", "integers"), "Return the bits that are set in either.")
binary(Pointwise("bitwise_xor", "integers"), "Return the bits that differ.")
binary(Pointwise("bitwise_left_shift", "bits"), "Shift left.")
binary(Pointwise("bitwise_right_shift", "bits"), "Shift right, keeping the sign.")

unary(Pointwise("logical_not", "truth"), "Tell which elements are zero.")
binary(Pointwise("logical_and", "truth", kernel="bitwise_and"), "Tell where both are non-zero.")
binary(Pointwise("logical_or", "truth", kernel="bitwise_or"), "Tell where either is non-zero.")
binary(Pointwise("logical_xor", "truth", kernel="bitwise_xor"), "Tell where exactly one is non-zero.")
