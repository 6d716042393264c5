"""The ops that are written in Python, a module to a topic. Importing one registers its ops.

Those below are imported with the package, and those in `cold.py` when one of their ops is first asked for.
"""

from ctensor._ops import (  # noqa: F401
    activations,
    arithmetic,
    cold,
    complex_numbers,
    draws,
    exponentials,
    filling,
    generator,
    gradients,
    indexing,
    line_gradients,
    logic,
    matmul,
    ranges,
    reductions,
    rounding,
    second_derivatives,
    statistics,
    subclasses,
    trigonometry,
    typed_tensors,
    views,
)
