"""The table of op samples that drives the generic tests.

Every module of this package but `spec` has a list `OPS`, and is found by itself. To test a new op, add a row to the
module of its family, or add a module. `spec.Op` says what a row holds.
"""

import importlib
import pkgutil

import pytest

OPS = [
    op
    for module in pkgutil.iter_modules(__path__)
    if module.name != "spec"
    for op in importlib.import_module(f"{__name__}.{module.name}").OPS
]


def each_op(condition=lambda op: True):
    """Run the decorated test for each row that meets `condition`, passed as `op`."""
    return pytest.mark.parametrize("op", [op for op in OPS if condition(op)], ids=str)
