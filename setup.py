"""Build the one extension. Its kernels are compiled once per target, each with that target's flags."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# The same bits everywhere: the compiler may neither fuse nor reorder floating-point operations.
# Without traps and errno it may still vectorise conditions and square roots, which changes no value.
COMMON = "-O2 -fPIC -fno-plt -fvisibility=hidden -fwrapv -fno-strict-aliasing -ffp-contract=off -fno-math-errno -Icsrc"
CSRC = "-std=c11 -fno-trapping-math -Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers"
SCALAR = "-fno-tree-vectorize -fno-tree-slp-vectorize"
NO_PACKING = "-fno-tree-slp-vectorize"  # one load of two fresh stores waits for all of a kernel's stores before them
VECTOR = "-ftree-vectorize"
AVX512 = "-mavx512f -mavx512dq -mavx512bw -mavx512vl -mbmi2 -mprefer-vector-width=512"
# CPython's C runtime is the UCRT, whichever one mingw-w64 defaults to. And GCC aligns a Windows stack to 16 bytes only,
# yet spills wider vectors to it with aligned moves.
WINDOWS = "-D_UCRT -DMS_WIN64= -Wa,-muse-unaligned-vector-move"
# The UCRT comes first, because mingw-w64's own fma and fmaf round wrongly.
WINDOWS_LINK = "-shared -static -s -Wl,--start-group -lucrt -lmingw32 -lmingwex -lgcc -lgcc_eh -Wl,--end-group"


def targets_of(machine: str) -> dict[str, str]:
    """Give the targets of an architecture, each with its flags. csrc/core/target.c chooses among them."""
    targets = {"scalar": SCALAR}
    if machine == "x86_64":
        targets["scalar_fma"] = f"{SCALAR} -mfma"
        targets["avx2"] = f"{VECTOR} -mfma -mavx2"
        targets["avx512"] = f"{VECTOR} -mfma {AVX512}"
    elif machine == "aarch64":
        targets["neon"] = VECTOR
    return targets


def predefined_macros(compiler: str) -> dict[str, str]:
    """Ask the compiler what it builds for, which need not be the machine that it runs on."""
    command = shlex.split(f"{compiler} {os.environ.get('CFLAGS', '')} -dM -E -x c -")
    try:
        listing = subprocess.run(command, input="", stdout=subprocess.PIPE, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"ctensor needs GCC or Clang, and on Windows mingw-w64's GCC; name one in CC. {compiler}: {error}")
    return dict(re.findall(r"#define (\w+) (.*)", listing))


def platform_of(macros: dict[str, str]) -> tuple[str, str]:
    """Give the architecture and the kind of system, or stop the build where it would compute wrong results."""
    bits = 8 * int(macros["__SIZEOF_POINTER__"])
    order = "little" if macros["__BYTE_ORDER__"] == "__ORDER_LITTLE_ENDIAN__" else "big"
    if (bits, order) != (64, "little"):
        sys.exit(f"ctensor needs a 64-bit little-endian platform, but the compiler's is {bits}-bit {order}-endian")
    machine = next((name for name in ("x86_64", "aarch64") if f"__{name}__" in macros), "other")
    return machine, "windows" if "_WIN32" in macros else "posix"


class Unit(NamedTuple):
    """One run of the compiler."""

    name: str
    source: Path
    flags: str


def csrc_units(targets: dict[str, str], system: str = "posix") -> list[Unit]:
    """List the compilations that make up the C library. See Note [Dispatch] in csrc/core/dispatch.h."""
    built = shlex.quote("-DCT_BUILT_ISAS(X,...)=" + " ".join(f"X({target},__VA_ARGS__)" for target in targets))
    units = []
    for table in sorted(Path("csrc/ops").glob("*/table.c")):
        for file, elem in re.findall(r"X\((\w+), ([uif]\d+)\)", table.read_text()):
            source = table.parent / "kernels" / f"{file}.c"
            for target, flags in targets.items():
                name = f"{table.parent.name}_{file}_{target}_{elem}"
                units.append(Unit(name, source, f"{CSRC} {flags} -DCT_TARGET={target} -DCT_ELEM={elem}"))
    for source in sorted([*Path("csrc/core").glob("*.c"), *Path("csrc/ops").glob("*/*.c")]):
        if not source.match("core/os_*.c") or source.stem == f"os_{system}":
            units.append(Unit(f"{source.parent.name}_{source.stem}", source, f"{CSRC} {NO_PACKING} {built}"))
    return units


def is_current(output: Path, inputs: list[Path]) -> bool:
    """Tell whether `output` exists and is newer than all of `inputs`."""
    return output.exists() and all(p.exists() and p.stat().st_mtime < output.stat().st_mtime for p in inputs)


def compile_unit(unit: Unit, compiler: str, folder: Path) -> str:
    """Compile a unit into `folder`, unless it is up to date there, and return the object file."""
    output = folder / f"{unit.name}.o"
    depends, last_command = output.with_suffix(".d"), output.with_suffix(".command")
    command = shlex.split(f"{compiler} {COMMON} {unit.flags} {os.environ.get('CFLAGS', '')}")
    command += ["-MMD", "-c", str(unit.source), "-o", str(output)]
    if last_command.exists() and last_command.read_text() == shlex.join(command):
        inputs = shlex.split(depends.read_text().split(": ", 1)[1].replace("\\\n", " "))
        if is_current(output, [Path(name) for name in inputs]):
            return str(output)
    last_command.unlink(missing_ok=True)
    subprocess.run(command, check=True)
    last_command.write_text(shlex.join(command))
    return str(output)


def mend_list_append(code: str) -> str:
    """When a comprehension runs out of memory, Cython 3.3's helper releases the item, and then its caller does too.

    Output that shows neither this fault nor its absence stops the build.
    """
    helpers = set(re.findall(r"unlikely\(__Pyx_ListComp_(\w+)\(", code))
    if helpers == {"Append"}:  # before 3.3, only the caller releases
        return code
    append = "int result = PyList_Append(list, x);\n    "
    faulty, mended = f"{append}Py_DECREF(x);", f"{append}if (result == 0) Py_DECREF(x);"
    call = r"unlikely\(__Pyx_ListComp_AppendAndDecref\("
    owning_call = rf"{call}\w+, (\w+)\)\)\) __PYX_ERR\(.*\n\s*\1 = 0;"  # it disowns the item only on success
    definitions = len(re.findall(r"int __Pyx_ListComp_AppendAndDecref\(.*\) \{", code))
    if (
        helpers - {"Append"} != {"AppendAndDecref"}
        or len(re.findall(call, code)) != len(re.findall(owning_call, code))
        or not 0 < definitions == code.count(faulty) + code.count(mended)
    ):
        raise RuntimeError(
            "cannot tell whether this Cython releases an item twice when a list comprehension runs out of memory: "
            "build with Cython 3.1 to 3.3, or teach mend_list_append in setup.py the new output"
        )
    return code.replace(faulty, mended)


def mend_tracebacks(code: str) -> str:
    """Cython caches a traceback's entries by line number alone, so it confuses the files that one module includes.

    The new key is unique while no file has 1024 lines.
    """
    return code.replace("c_line ? -c_line : py_line", "(int)((uintptr_t)funcname << 10) + py_line")


class BuildExtension(build_ext):
    """Compiles in parallel, and only what has changed. CC and CFLAGS are respected."""

    cc = os.environ.get("CC") or sysconfig.get_config_var("CC") or "gcc"

    def compile_unit(self, unit: Unit) -> str:
        return compile_unit(unit, self.cc, Path(self.build_temp))

    def compile_cython(self) -> str:
        root, generated = Path("ctensor/_core.pyx"), Path(self.build_temp, "_core.c")
        if not is_current(generated, [root, *Path("ctensor/_cy").rglob("*")]):
            generated.unlink(missing_ok=True)
            try:
                subprocess.run([sys.executable, "-m", "cython", "--fast-fail", root, "-o", generated], check=True)
                generated.write_text(mend_tracebacks(mend_list_append(generated.read_text("utf-8"))), "utf-8")
            except BaseException:
                generated.unlink(missing_ok=True)
                raise
        # An environment's own empty folder would only keep ccache from recognising the command.
        python = [path for path in self.include_dirs if any(Path(path).glob("*.h"))]
        includes = " ".join(f"-I{shlex.quote(str(path))}" for path in ["ctensor/_cy", *python])
        return self.compile_unit(Unit("core", generated, f"-DNDEBUG -DCYTHON_CLINE_IN_TRACEBACK=0 {includes}"))

    def link_for_windows(self, objects: list[str], output: Path) -> None:
        """There setuptools would use Microsoft's linker, and a command line is too short for all the objects."""
        listing = Path(self.build_temp, "objects.txt")
        listing.write_text("\n".join(f'"{Path(name).as_posix()}"' for name in objects))
        python = [*(f"-L{path}" for path in self.library_dirs), f"-lpython3{sys.version_info.minor}"]
        output.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run([*shlex.split(self.cc), f"@{listing}", *python, *WINDOWS_LINK.split(), "-o", output], check=True)

    def build_extension(self, ext: Extension) -> None:
        machine, system = platform_of(predefined_macros(self.cc))
        if system == "windows":
            self.cc += f" {WINDOWS}"
        Path(self.build_temp).mkdir(parents=True, exist_ok=True)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            glue = pool.submit(self.compile_cython)  # the longest job starts first
            objects = [*pool.map(self.compile_unit, csrc_units(targets_of(machine), system)), glue.result()]
        output = self.get_ext_fullpath(ext.name)
        if system == "windows":
            self.link_for_windows(objects, Path(output))
        else:
            self.compiler.link_shared_object(objects, output, libraries=["m"], extra_postargs=["-pthread"])


if __name__ == "__main__":
    setup(ext_modules=[Extension("ctensor._core", sources=[])], cmdclass={"build_ext": BuildExtension})
