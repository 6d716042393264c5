"""What ops do with complex tensors. It is all made of real ops; see Note [Complex numbers].

The extension imports this package when it first meets a complex operand, and calls `form_of` at the door, and
`pointwise`, `reduced` and `matmul` in place of a kernel.
"""

from ctensor._complex.forms import form_of, warn_if_real
from ctensor._complex.pointwise import pointwise
from ctensor._complex.products import matmul
from ctensor._complex.reductions import reduced

__all__ = ["form_of", "matmul", "pointwise", "reduced", "warn_if_real"]
