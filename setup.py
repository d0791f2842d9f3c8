"""Builds the optional kernel. All the other settings are in setup.cfg."""

import os
import sysconfig
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

KERNEL = Path("rnncli/nn/kernel")
# The code picks its instruction set when it runs, and it relies on exact rounding and on NaN.
# So never add -march=native or -ffast-math here.
FLAGS = ["-std=gnu11", "-O3", "-g0", "-ffp-contract=fast", "-fno-math-errno"]
# On Windows the library must need none of MinGW's own DLLs. GCC does not align the stack for AVX
# there, so the assembler is told to use moves that work at any address.
MINGW_FLAGS = ["-shared", "-static", "-Wa,-muse-unaligned-vector-move"]
# One build serves every version of Python, but for a free-threaded one, which has no stable ABI.
STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")


class BuildPlainLibrary(build_ext):
    def get_export_symbols(self, ext):
        """ctypes loads the kernel, so it has no function for Python to import it by."""
        return []

    def build_extension(self, ext):
        """On Windows, call MinGW's GCC, since Microsoft's compiler has no vector extensions."""
        if os.name != "nt":
            super().build_extension(ext)
            return
        library = Path(self.get_ext_fullpath(ext.name))
        library.parent.mkdir(parents=True, exist_ok=True)
        self.spawn(["gcc", *FLAGS, *MINGW_FLAGS, *ext.sources, "-o", str(library)])


kernel = Extension(
    "rnncli.nn.kernel._kernel",
    sources=sorted(path.as_posix() for path in KERNEL.glob("*.c")),
    depends=sorted(path.as_posix() for path in KERNEL.glob("*.h")),
    extra_compile_args=FLAGS,
    libraries=["m"],
    py_limited_api=STABLE_ABI,
    optional=True,  # without a compiler, the install goes on and rnncli runs on NumPy
)

setup(
    ext_modules=[kernel],
    cmdclass={"build_ext": BuildPlainLibrary},
    options={"bdist_wheel": {"py_limited_api": "cp311"}} if STABLE_ABI else {},
)
