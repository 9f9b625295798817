"""Serves as CXX under Wine: it hands the build to Linux's MinGW-w64 cross-compiler.

Wine can start a Linux program, but cannot wait for it or read its output. So both come back in files.
"""

import _winapi
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def on_linux(word):
    """Wine keeps a link to the top of each of its drives."""
    drives = f"{os.environ['WINEPREFIX']}/dosdevices"
    return re.sub(r"^(-I|)([A-Za-z]:)", lambda m: f"{m[1]}{drives}/{m[2].lower()}", word.replace("\\", "/"))


with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
    script = 'cd "$0"; x86_64-w64-mingw32-g++-posix "$@" > log 2>&1; echo $? > ending; mv ending status'
    command = ["/bin/sh", "-c", script, *map(on_linux, [folder, *sys.argv[1:]])]
    _winapi.CreateProcess(None, subprocess.list2cmdline(command), None, None, False, 0, None, None, None)
    while not Path(folder, "status").exists():
        time.sleep(0.02)
    sys.stdout.buffer.write(Path(folder, "log").read_bytes())
    sys.exit(int(Path(folder, "status").read_text()))
