"""What a failed build is said to have complained of."""

import subprocess
from pathlib import Path

import ninja
import pytest

from hil.errors import SubjectError
from hil.images.failures import build_failure

COMPLAINT = "main.c:3:1: error: oops"
NAMES = ("error.c", "micro_error_reporter.c", "undefined.c", "relocation.c", "Killed.c")


def test_ninjas_progress_is_no_complaint_whatever_the_files_are_called(tmp_path):
    (tmp_path / "build.ninja").write_text(
        "rule pass\n  command = true\n  description = Building C object $out\n"
        f"rule fail\n  command = echo '{COMPLAINT}' && false\n  description = Building error\n"
        + "".join(f"build {name}.o: pass\n" for name in NAMES)
        + f"build errors/main.o: fail {' '.join(f'{name}.o' for name in NAMES)}\n"
    )
    command = [Path(ninja.BIN_DIR, "ninja"), "-C", tmp_path]
    log = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    error = build_failure(log.replace(f"echo '{COMPLAINT}' && false", ""))
    assert isinstance(error, SubjectError)
    assert str(error) == f"the firmware does not build:\n  {COMPLAINT}"


@pytest.mark.parametrize(
    "complaint",
    [
        COMPLAINT,
        "error.c:1:10: fatal error: lost.h: No such file or directory",
        "ld.lld: error: undefined symbol: run",
        "error.c:(.text+0x4): undefined reference to `run'",
        "make: *** [Makefile:2: all] Error 1",
        "ModuleNotFoundError: No module named 'click'",
    ],
)
def test_a_name_with_error_in_it_does_not_crowd_out_the_complaint(complaint):
    lines = [
        "[ 50%] Building C object error.c.o",
        "Compiling .pio/build/s3/src/error.cpp.o",
        "In file included from tflm/error_reporter.h:4,",
        "error.c:7:9: warning: unused variable 'error' [-Wunused-variable]",
        "    7 |     int error;",
    ]
    error = build_failure("\n".join([*lines, complaint, "done"]))
    assert str(error) == f"the firmware does not build:\n  {complaint}"
