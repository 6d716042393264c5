"""What `setup.py` decides: a machine's targets, the platforms that it refuses, and its repair of Cython's output."""

import runpy
from pathlib import Path

import pytest

pytest.importorskip("setuptools")
ROOT = Path(__file__).parents[2]
SETUP = runpy.run_path(str(ROOT / "setup.py"))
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


def platform_of(*defined, size="8", order="LITTLE"):
    macros = {"__SIZEOF_POINTER__": size, "__BYTE_ORDER__": f"__ORDER_{order}_ENDIAN__", **dict.fromkeys(defined, "1")}
    return SETUP["platform_of"](macros)


@pytest.mark.parametrize(
    ("macros", "widest", "os_file"),
    [
        ("__x86_64__", "avx512", "os_posix.c"),
        ("__x86_64__ _WIN32", "avx512", "os_windows.c"),
        ("__aarch64__", "neon", "os_posix.c"),
        ("__riscv", "scalar", "os_posix.c"),
    ],
)
def test_the_compilers_platform_decides_what_is_built(macros, widest, os_file, monkeypatch):
    monkeypatch.chdir(ROOT)
    machine, system = platform_of(*macros.split())
    targets = SETUP["targets_of"](machine)
    assert list(targets)[-1] == widest
    sources = [unit.source.name for unit in SETUP["csrc_units"](targets, system)]
    assert [name for name in sources if name.startswith("os_")] == [os_file]


def test_a_missing_compiler_is_explained():
    with pytest.raises(SystemExit, match="needs GCC or Clang"):
        SETUP["predefined_macros"]("no-such-compiler")


def test_only_64_bit_little_endian_platforms_build():
    for bits, order in [(32, "little"), (64, "big")]:
        with pytest.raises(SystemExit, match=f"is {bits}-bit {order}-endian"):
            platform_of(size=str(bits // 8), order=order.upper())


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
