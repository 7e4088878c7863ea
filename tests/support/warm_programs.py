"""The Python programs that hil starts most often, as forks of a server that has imported them.

hil starts support/warm_client.py in the program's place. The fork takes over that client's streams,
folder, environment and process group, so hil reads it and ends it as it would the program.
"""

import contextlib
import gc
import importlib
import marshal
import os
import runpy
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from hil.devices.flashers import pyocd
from hil.system import process
from support.forking import can_fork, server_environment

_HOST_HARNESS = "hil.devices.emulators.host_harness"
_PROGRAMS = (["-m", _HOST_HARNESS], ["-m", "ethosu.vela"], ["-c", pyocd._WORKER])
_IMPORTS = (_HOST_HARNESS, "ethosu.vela.vela", "hil.devices.flashers.pyocd_worker")
ADDRESS = "HIL_TEST_WARM_PROGRAMS"
_CLIENT = Path(__file__).with_name("warm_client.py")
_spawn = process.spawn


def spawn(command, *, env=None, **options):
    """Stand in for `process.spawn`."""
    python, *words = map(str, command)
    words = words[1:] if words[:1] == ["-P"] else words
    is_served = python == sys.executable and words[:2] in _PROGRAMS
    if is_served and ADDRESS in os.environ and can_fork(os.environ | (env or {})):
        command = [python, "-IS", _CLIENT, os.environ[ADDRESS], *words]
    return _spawn(command, env=env, **options)


@contextlib.contextmanager
def served():
    """Run the server, and give its address. A client that comes early waits for it."""
    # A socket's path has to be shorter than those of pytest's folders.
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{folder}/socket")
        listener.listen()
        command = [sys.executable, "-m", __name__]
        environment = server_environment() | {"OPENBLAS_NUM_THREADS": "1"}
        with _spawn(
            command, stdin=listener, stdout=subprocess.DEVNULL, stderr=None, env=environment
        ):
            listener.close()
            yield f"{folder}/socket"


def _await_client():
    """Return a client's connection, in a fork that is for that client alone."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.socket(fileno=os.dup(0)) as listener:
        while True:
            connection, _ = listener.accept()
            if os.fork() == 0:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                return connection
            connection.close()


def _take_over(connection):
    """Return the client's command in a second fork. The first tells the client how that ended."""
    _, streams, _, _ = socket.recv_fds(connection, 1, 3)
    with connection.makefile("rb") as request:
        words, folder, environment, group = marshal.loads(request.read())
    os.setpgid(0, group)
    if program := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(program, 0)[1])
        for stream in streams:
            os.close(stream)
        connection.sendall(b"%d" % status)
        os._exit(0)
    connection.close()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(line_buffering=stream is sys.stderr or stream.isatty())
    os.chdir(folder)
    os.environb.clear()
    os.environb.update(environment)
    tempfile.tempdir = None
    return words


def main():
    for name in _IMPORTS:
        importlib.import_module(name)
    # runpy warns of a module that is imported already.
    del sys.modules[_HOST_HARNESS]
    gc.freeze()
    option, program, *sys.argv[1:] = _take_over(_await_client())
    if option == "-m":
        runpy.run_module(program, run_name="__main__", alter_sys=True)
    else:
        exec(program, {"__name__": "__main__"})


if __name__ == "__main__":
    main()
