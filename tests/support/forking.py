"""`python -m MODULE` as a fork of a process that has already done the imports.

The tests start hil and pytest hundreds of times, and imports would be a good part of each start.
Each still has a process, a folder and an environment of its own.
"""

import atexit
import functools
import multiprocessing
import multiprocessing.forkserver
import os
import runpy
import sys
import tempfile
from pathlib import Path
from unittest import mock

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["support.preloaded"])
_READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ")
_TESTS = str(Path(__file__).parents[1])


def _read_at_start(environment):
    return {key: value for key, value in environment.items() if key.startswith(_READ_AT_START)}


_USUAL = _read_at_start(os.environ)


def can_fork(environment):
    """Say whether a new interpreter would start as the one that is forked did."""
    return _read_at_start(environment) == _USUAL


def _be(module, arguments, folder, environment, streams):
    for number, name in enumerate(streams, start=1):
        os.dup2(os.open(name, os.O_WRONLY | os.O_APPEND), number)
    assert "support.preloaded" in sys.modules
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    _USUAL.clear()
    _USUAL.update(_read_at_start(environment))
    tempfile.tempdir = None
    sys.argv[1:] = arguments
    sys.path[:] = [os.fspath(folder), *(x for x in sys.path if not x.startswith(_TESTS))]
    try:
        runpy.run_module(module, run_name="__main__", alter_sys=True)
    finally:
        atexit._run_exitfuncs()


def server_environment():
    """Return the variables with which another interpreter finds this package."""
    return {"PYTHONPATH": os.pathsep.join(filter(None, (os.environ.get("PYTHONPATH"), _TESTS)))}


@functools.cache
def _start_server():
    """The server takes no search path from this process, and says nothing if it misses a module."""
    with mock.patch.dict(os.environ, server_environment()):
        multiprocessing.forkserver.ensure_running()


def run_forked(module, arguments, folder, environment, timeout):
    """Return the exit status, the standard output and the standard error."""
    _start_server()
    with tempfile.NamedTemporaryFile("r") as out, tempfile.NamedTemporaryFile("r") as err:
        streams = out.name, err.name
        child = _CONTEXT.Process(target=_be, args=(module, arguments, folder, environment, streams))
        child.start()
        try:
            child.join(timeout)
            assert child.exitcode is not None, f"it did not end in {timeout} s:\n{out.read()}"
        finally:
            child.kill()
        return child.exitcode, out.read(), err.read()
