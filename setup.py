"""Builds the optional kernel. All the other settings are in setup.cfg.

The system's compiler is tried first, and then Zig's, from the package `ziglang`. That package is
not a build requirement, because a requirement that cannot be had would stop the whole install.
"""

import os
import platform
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import BaseError, CCompilerError, CompileError

KERNEL = Path("rnncli/nn/kernel")
# The code picks its instruction set when it runs, and it relies on exact rounding and on NaN.
# So never add -march=native or -ffast-math here.
FLAGS = ["-std=gnu11", "-O3", "-g0", "-ffp-contract=fast", "-fno-math-errno"]
# On Windows the library must need none of MinGW's own DLLs. GCC does not align the stack for AVX
# there, so the assembler is told to use moves that work at any address.
MINGW_FLAGS = ["-static", "-Wa,-muse-unaligned-vector-move"]
# One build serves every version of Python, but for a free-threaded one, which has no stable ABI.
STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")

ZIGLANG = "ziglang==0.17.1"
# Without -mcpu, Zig may use every instruction of the machine that it runs on.
ZIG_FLAGS = ["-mcpu=baseline", "-shared", "-fPIC", "-s"]
ZIG_TARGETS = {  # for each wheel's platform tag
    "manylinux2014_x86_64": "x86_64-linux-gnu.2.17",
    "manylinux2014_aarch64": "aarch64-linux-gnu.2.17",
    "macosx_11_0_x86_64": "x86_64-macos.11.0",
    "macosx_11_0_arm64": "aarch64-macos.11.0",
    "win_amd64": "x86_64-windows-gnu",
}
WHEEL_PLATFORM = os.environ.get("RNNCLI_WHEEL_PLATFORM")  # `make wheels` sets it to such a tag


class BuildPlainLibrary(build_ext):
    def get_export_symbols(self, ext: Extension) -> list[str]:
        """ctypes loads the kernel, so it has no function for Python to import it by."""
        return []

    def get_ext_filename(self, fullname: str) -> str:
        if not WHEEL_PLATFORM:
            return super().get_ext_filename(fullname)
        suffix = ".pyd" if WHEEL_PLATFORM.startswith("win") else ".abi3.so"
        return os.path.join(*fullname.split(".")) + suffix

    def build_extension(self, ext: Extension) -> None:
        library = Path(self.get_ext_fullpath(ext.name))
        library.parent.mkdir(parents=True, exist_ok=True)
        if WHEEL_PLATFORM:
            compile_with_zig(ext.sources, library, ZIG_TARGETS[WHEEL_PLATFORM])
            return
        try:
            if os.name == "nt":
                compile_on_windows(ext.sources, library)
            else:
                super().build_extension(ext)
        except (BaseError, CCompilerError) as error:
            if os.environ.get("CC") or os.environ.get("RNNCLI_NO_ZIG"):
                raise
            self.warn(f"The system's compiler cannot build the kernel, so Zig is tried: {error}")
            compile_with_zig(ext.sources, library, own_zig_target())


def compile_on_windows(sources: list[str], library: Path) -> None:
    """Call CC or MinGW's GCC, since Microsoft's compiler has no vector extensions."""
    name = os.environ.get("CC") or "gcc"
    words = [name] if shutil.which(name) else shlex.split(name, posix=False)
    compiler = [word.strip('"') for word in words]
    flags = [] if "clang" in run(*compiler, "--version") else MINGW_FLAGS
    run(*compiler, *FLAGS, "-shared", *flags, *sources, "-o", library)


def own_zig_target() -> str:
    """A named system makes Zig use its own C headers. This machine may have none."""
    if sys.platform == "win32":
        return "native-windows-gnu"
    if sys.platform == "darwin":
        return "native-macos.11.0"
    if sys.platform == "linux":
        return "native-linux-gnu.2.17" if platform.libc_ver()[0] == "glibc" else "native-linux-musl"
    return "native"


def compile_with_zig(sources: list[str], library: Path, target: str) -> None:
    """Use the `ziglang` that is installed, or else download one and delete it afterwards."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        scratch = Path(name)
        cache = os.environ.get("ZIG_GLOBAL_CACHE_DIR", name)
        variables = {"ZIG_GLOBAL_CACHE_DIR": cache, "ZIG_LOCAL_CACHE_DIR": cache}
        if not is_installed("ziglang"):
            variables["PYTHONPATH"] = str(download_zig(scratch))
        built = scratch / library.name  # Zig leaves other files beside it
        zig = [sys.executable, "-m", "ziglang", "cc", "-target", target]
        run(*zig, *FLAGS, *ZIG_FLAGS, *sources, "-lm", "-o", built, **variables)
        shutil.copy(built, library)


def download_zig(scratch: Path) -> Path:
    """Return the folder that `ziglang` can be imported from."""
    python: str | Path = sys.executable
    if not is_installed("pip"):  # as when uv runs the build
        run(python, "-m", "venv", scratch / "env")
        python = scratch / "env" / ("Scripts" if os.name == "nt" else "bin") / "python"
    folder = scratch / "packages"
    options = ["--quiet", "--only-binary=:all:", "--no-compile", "--no-user", "--retries=1"]
    run(python, "-m", "pip", "install", *options, "--target", folder, ZIGLANG)
    return folder


def is_installed(package: str) -> bool:
    try:
        run(sys.executable, "-c", f"import {package}")
    except CompileError:
        return False
    return True


def run(*command: str | Path, **variables: str) -> str:
    """Run a program without the variables by which pip hides the user's packages from a build."""
    hiding = ("PYTHONPATH", "PYTHONNOUSERSITE")
    env = {name: value for name, value in os.environ.items() if name not in hiding} | variables
    try:
        done = subprocess.run(command, env=env, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise CompileError(f"{command[0]} cannot be run: {error}") from error
    if done.returncode:
        raise CompileError(done.stderr.strip() or f"{command[0]} failed.")
    return done.stdout


kernel = Extension(
    "rnncli.nn.kernel._kernel",
    sources=sorted(path.as_posix() for path in KERNEL.glob("*.c")),
    depends=sorted(path.as_posix() for path in KERNEL.glob("*.h")),
    extra_compile_args=FLAGS,
    libraries=["m"],
    py_limited_api=STABLE_ABI,
    optional=not WHEEL_PLATFORM,  # if nothing can build it, the install goes on with NumPy alone
)

wheel = {"py_limited_api": "cp311"} if STABLE_ABI else {}
if WHEEL_PLATFORM:
    wheel["plat_name"] = WHEEL_PLATFORM
    ZIG_FLAGS += ["-Wall", "-Wextra", "-Werror"]

setup(
    ext_modules=[kernel],
    cmdclass={"build_ext": BuildPlainLibrary},
    options={"bdist_wheel": wheel},
)
