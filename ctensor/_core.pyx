# cython: language_level=3, binding=True, infer_types=True, auto_pickle=False, annotation_typing=False
"""The compiled core: Tensor, its ops, their gradient rules and the autograd engine.

This is one extension, because two would each have their own copy of the C library's globals.
"""

include "_cy/c_api.pxi"
include "_cy/exports.pxi"
include "_cy/runtime.pxi"
include "_cy/dtypes.pxi"
include "_cy/arguments.pxi"
include "_cy/tensor.pxi"
include "_cy/properties.pxi"
include "_cy/graph.pxi"
include "_cy/contributions.pxi"
include "_cy/engine.pxi"
include "_cy/views.pxi"
include "_cy/slicing.pxi"
include "_cy/copies.pxi"
include "_cy/pointwise.pxi"
include "_cy/arithmetic.pxi"
include "_cy/exponentials.pxi"
include "_cy/trigonometry.pxi"
include "_cy/special.pxi"
include "_cy/reductions.pxi"
include "_cy/scans.pxi"
include "_cy/interchange.pxi"
include "_cy/factories.pxi"
