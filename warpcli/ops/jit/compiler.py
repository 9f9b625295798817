"""The system's C++ compiler: which one, and what it must be told on Linux, macOS and Windows."""

import os
import platform
import shlex
import shutil
import subprocess
import sys
from functools import cache

from warpcli.errors import BuildError


def find_compiler() -> tuple[str, ...] | None:
    """The command in $CXX, or else the first usual one on the PATH."""
    # LLVM's own Windows build of clang++ imitates MSVC, whose libraries and symbols the kernels do not use.
    usual = ["g++"] if sys.platform == "win32" else ["c++", "g++", "clang++"]
    chosen = _words(os.environ.get("CXX", ""))
    for program, *options in [chosen] if chosen else [[name] for name in usual]:
        if (path := shutil.which(program)) and not _is_stub(path):
            return (path, *options)
    return None


def install_advice() -> str:
    ways = {
        "win32": "install MinGW-w64's g++ (as MSYS2 has it) and put it on the PATH",
        "darwin": "install Apple's compiler (xcode-select --install)",
    }
    return f"{ways.get(sys.platform, 'install g++ or clang++ (as with apt install g++)')}, or name one in CXX"


def library_suffix() -> str:
    return ".dll" if sys.platform == "win32" else ".so"


def library_flags() -> list[str]:
    """Those that make a library which this Python can load."""
    # Python does not look along the PATH for the DLLs that a DLL needs, so MinGW's runtime is linked in. And GCC spills
    # AVX registers with aligned moves, though it cannot align Windows's stack for them (GCC bug 54412).
    windows = ["-static", "-Wa,-muse-unaligned-vector-move"]
    macos = ["-fPIC", "-arch", platform.machine()]  # an Intel Python may be running on Apple silicon
    return ["-shared", *{"win32": windows, "darwin": macos}.get(sys.platform, ["-fPIC"])]


def _words(command: str) -> list[str]:
    """A program's whole path is one word, spaces and all. On Windows a backslash escapes nothing."""
    if command and shutil.which(command):
        return [command]
    try:
        return shlex.split(command.replace("\\", "/") if sys.platform == "win32" else command)
    except ValueError as error:
        raise BuildError(f"CXX is {command}, which is not a command: {str(error).lower()}") from None


def _is_stub(path: str) -> bool:
    """A Mac without the developer tools has a /usr/bin/c++ all the same, which only offers to install them."""
    return sys.platform == "darwin" and path.startswith("/usr/bin/") and not _has_developer_tools()


@cache
def _has_developer_tools() -> bool:
    found = subprocess.run(["/usr/bin/xcode-select", "--print-path"], capture_output=True, check=False)
    return os.path.isdir(found.stdout.strip())  # noqa: PTH112 (an upgrade of macOS can leave the setting without them)
