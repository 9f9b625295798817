"""Runs FFmpeg's programs many times for the price of one start. Linking their 200 libraries is most of a small job."""

import atexit
import contextlib
import os
import socket
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from warpcli.ops.jit.compiler import find_compiler


def run(program, *arguments):
    """Gives its status, its output and its errors. Where it cannot be forked, it is started in the usual way."""
    if forked := _server(program):
        return forked(*arguments)
    done = subprocess.run([program, *arguments], capture_output=True, input=b"")
    return done.returncode, done.stdout, done.stderr


@cache
def _server(program):
    if sys.platform != "linux" or not (compiler := find_compiler()):
        return None
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    out, err = (tempfile.TemporaryFile(buffering=0) for _ in range(2))  # noqa: SIM115

    def forked(*arguments):
        ours.send(b"".join(os.fsencode(word) + b"\0" for word in (Path.cwd(), program, *arguments)))
        if not (status := ours.recv(4)):
            raise ConnectionError(f"the {program} that forks has ended")
        return os.waitstatus_to_exitcode(int.from_bytes(status, sys.byteorder)), _drain(out), _drain(err)

    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_suffix(".cpp"), f"{folder}/forking.so"
        subprocess.run([*compiler, "-shared", "-fPIC", source, "-o", library, "-ldl"], capture_output=True)
        with theirs:
            environment = os.environ | {"LD_PRELOAD": library, "LD_BIND_NOW": "1"}
            process = subprocess.Popen([program], stdin=theirs, stdout=out, stderr=err, env=environment)
        for end in (process.wait, process.kill, ours.close, out.close, err.close):  # they are called last to first
            atexit.register(end)
        with contextlib.suppress(ConnectionError):  # as from a static build, or a script that stands for the program
            return forked if forked("-version")[0] == 0 else None
    return None


def _drain(file):
    file.seek(0)
    written = file.read()
    file.seek(0)
    file.truncate()
    return written
