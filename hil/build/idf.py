"""Builds an image with ESP-IDF."""

import re
import shlex
from pathlib import Path

from hil import process
from hil.build.cmake import build_failure
from hil.build.reads import rooted_flags
from hil.build.sources import Sources
from hil.build.toolchain import Toolchain
from hil.errors import DoesNotFitError
from hil.project import Target

TIMEOUT = 3600

_OVERFLOWS = {
    "flash": re.compile(r"\(overflow (0x[0-9a-f]+)\)"),
    "RAM": re.compile(r"region `\w+' overflowed by (\d+) bytes"),
}


def idf_settings(target: Target) -> Sources:
    """What follows the project's own sdkconfig.defaults, and so overrides it."""
    runtime = target.runtime
    lines = [
        f"CONFIG_ESP_CONSOLE_UART_BAUDRATE={target.board.baud}",
        *(["CONFIG_SPIRAM=y", "CONFIG_SPIRAM_SPEED_80M=y"] if runtime.arena == "psram" else []),
        *(["CONFIG_NN_ANSI_C=y"] if runtime.engine == "tflm" and not runtime.esp_nn else []),
        *runtime.sdkconfig,
    ]
    return {"generated/sdkconfig.defaults": "".join(f"{line}\n" for line in lines).encode()}


def build_with_idf(folder: Path, target: Target, toolchain: Toolchain) -> tuple[Path, str]:
    """Build the sources laid out in `folder`; returns the ELF file and the compiler's output."""
    assert target.board.esptool is not None
    flags, _ = rooted_flags(target.runtime.flags, target.root)
    variables = {
        "IDF_TARGET": target.board.esptool.chip,
        "HIL_ENGINE": target.runtime.engine,
        "HIL_FLAGS": shlex.join([f"-ffile-prefix-map={folder}/=", *flags]),
    }
    command: list[str | Path] = [*toolchain.compiler, "-C", folder / "firmware" / "idf"]
    command += ["-B", folder / "build", *(f"-D{k}={v}" for k, v in variables.items()), "build"]
    result = process.run(command, timeout=TIMEOUT, name="idf.py", cwd=folder)
    log = result.stdout.replace(f"{folder}/", "")
    if result.returncode:
        for memory, pattern in _OVERFLOWS.items():
            if match := pattern.search(log):
                raise DoesNotFitError(
                    f"does not fit: it needs {int(match[1], 0):,} bytes more {memory}."
                )
        raise build_failure(log)
    return folder / "build" / "firmware.elf", log


def component_versions(folder: Path) -> dict[str, str]:
    """What the component manager chose, from the lock file of a build."""
    lock = folder / "firmware" / "idf" / "dependencies.lock"
    text = lock.read_text(errors="replace") if lock.exists() else ""
    return dict(
        re.findall(r"^  (\S+/\S+):\n(?:    .*\n)*?    version: '?([^'\s]+)", text, re.MULTILINE)
    )
