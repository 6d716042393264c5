"""What `setup.py` decides: a machine's targets, the platforms that it refuses, and its repair of Cython's output."""

import runpy
from pathlib import Path

import pytest

pytest.importorskip("setuptools")
SETUP = runpy.run_path(str(Path(__file__).parents[2] / "setup.py"))
mend = SETUP["mend_list_append"]

BORROWING_CALL = "if (unlikely(__Pyx_ListComp_Append(t1, t2))) __PYX_ERR(1, 2, error)\n"
FAULTY = """
static CYTHON_INLINE int __Pyx_ListComp_AppendAndDecref(PyObject* list, PyObject* x) {
    int result = PyList_Append(list, x);
    Py_DECREF(x);
    return result;
}
      if (unlikely(__Pyx_ListComp_AppendAndDecref(t1, t2))) __PYX_ERR(1, 2, error)
      t2 = 0;
"""
MENDED = FAULTY.replace("Py_DECREF", "if (result == 0) Py_DECREF")


def test_every_name_of_an_architecture_gets_its_targets():
    for machines, widest in [("x86_64 amd64 AMD64", "avx512"), ("aarch64 arm64 ARM64", "neon"), ("riscv64", "scalar")]:
        assert {list(SETUP["targets_of"](machine))[-1] for machine in machines.split()} == {widest}


def test_only_64_bit_little_endian_platforms_build():
    SETUP["check_platform"](64, "little")
    for bits, order in [(32, "little"), (64, "big")]:
        with pytest.raises(SystemExit, match=f"is {bits}-bit {order}-endian"):
            SETUP["check_platform"](bits, order)


def test_the_double_release_is_mended_where_it_is():
    assert (mend(FAULTY), mend(BORROWING_CALL + FAULTY)) == (MENDED, BORROWING_CALL + MENDED)
    assert (mend(MENDED), mend(BORROWING_CALL)) == (MENDED, BORROWING_CALL)


@pytest.mark.parametrize(
    ("old", "new"),
    [("int result", "int status"), ("AppendAndDecref", "Steal"), ("ListComp", "Comprehension"), ("t2 = 0;", "")],
)
def test_output_that_is_not_recognised_stops_the_build(old, new):
    with pytest.raises(RuntimeError, match="cannot tell"):
        mend(FAULTY.replace(old, new))
