"""Builds an image with ESP-IDF."""

import re
import shlex
from pathlib import Path
from typing import Annotated, Literal

import pydantic

from hil.errors import DoesNotFitError, SetUpError
from hil.images.failures import build_failure
from hil.images.image import Part, Sources
from hil.images.reads import rooted_flags
from hil.images.segments import Segment, idf_segments
from hil.images.toolchain import Toolchain, find_idf_py, output_of
from hil.schema import Schema
from hil.system import process
from hil.targets.board import Board
from hil.targets.target import Runtime, Target

TIMEOUT = 3600
_GUIDE = "https://docs.espressif.com/projects/esp-idf/en/stable/{}/get-started/"
_NO_REGISTRY = "Cannot establish a connection to the component registry"
_PSRAM = ["CONFIG_SPIRAM=y", "CONFIG_SPIRAM_SPEED_80M=y"]
_LOCKED_VERSION = re.compile(r"^  (\S+/\S+):\n(?:    .*\n)*?    version: '?([^'\s]+)", re.MULTILINE)

_OVERFLOWS = {
    "flash": re.compile(r"\(overflow (0x[0-9a-f]+)\)"),
    "RAM": re.compile(r"region `\w+' overflowed by (\d+) bytes"),
}


_SdkconfigLine = Annotated[str, pydantic.StringConstraints(pattern=r"^CONFIG_\w+=.*$")]


class IdfSettings(Schema):
    arena: Literal["internal", "psram"] = "internal"
    sdkconfig: tuple[_SdkconfigLine, ...] = ()


class IdfBuilder:
    settings: type[Schema] = IdfSettings
    sdk: str | None = "ESP-IDF"

    def toolchain_for(self, board: Board, wanted: str) -> str | None:
        return wanted if board.espressif_chip else None

    def toolchain(self, target: Target) -> Toolchain:
        return _find_idf(target.board)

    def firmware_folders(self, board: Board) -> tuple[str, ...]:
        return "idf", "idf/main"

    def has_external_arena(self, runtime: Runtime) -> bool:
        return runtime.settings(IdfSettings).arena == "psram"

    def configuration(self, target: Target, part: Part) -> tuple[Sources, dict[str, str]]:
        """Write the lines that follow the project's defaults, and so override them."""
        own = target.runtime.settings(IdfSettings).sdkconfig
        lines = [
            f"CONFIG_ESP_CONSOLE_UART_BAUDRATE={target.board.baud}",
            *_PSRAM * self.has_external_arena(target.runtime),
            *part.kconfig,
            *own,
        ]
        text = "".join(f"{line}\n" for line in lines)
        return {"generated/sdkconfig.defaults": text.encode()}, dict(x.split("=", 1) for x in own)

    def build(
        self, folder: Path, target: Target, toolchain: Toolchain, part: Part
    ) -> tuple[Path, str]:
        flags, _ = rooted_flags(target.runtime.flags, target.root)
        variables = {
            "IDF_TARGET": target.board.espressif_chip,
            "HIL_ENGINE": ";".join(part.folders(target.runtime.engine)),
            **part.cmake_variables,
            "HIL_FLAGS": shlex.join([f"-ffile-prefix-map={folder}/=", *flags]),
        }
        command: list[str | Path] = [*toolchain.compiler, "-C", folder / "firmware" / "idf"]
        command += ["-B", folder / "build", *(f"-D{k}={v}" for k, v in variables.items()), "build"]
        result = process.run(command, timeout=TIMEOUT, name="idf.py", cwd=folder)
        log = result.stdout.replace(f"{folder}/", "")
        if not result.returncode:
            return folder / "build" / "firmware.elf", log
        for memory, pattern in _OVERFLOWS.items():
            if match := pattern.search(log):
                excess = int(match[1], 0)
                raise DoesNotFitError(f"does not fit: it needs {excess:,} bytes more {memory}.")
        if _NO_REGISTRY in " ".join(log.split()):
            raise SetUpError(
                "ESP-IDF cannot reach its component registry. Go online, or name checkouts of "
                "esp-tflite-micro and esp-nn as `component_root` and `esp_nn_root` under "
                f"[runtimes.{target.runtime.name}] in hil.toml."
            )
        raise build_failure(log)

    def results(
        self, folder: Path, elf: Path, board: Board
    ) -> tuple[tuple[Segment, ...], dict[str, str]]:
        lock = folder / "firmware" / "idf" / "dependencies.lock"
        text = lock.read_text(errors="replace") if lock.exists() else ""
        return idf_segments(elf.parent), dict(_LOCKED_VERSION.findall(text))


def _find_idf(board: Board) -> Toolchain:
    command, guide = find_idf_py(), _GUIDE.format(board.espressif_chip)
    if command is None:
        raise SetUpError(
            f"ESP-IDF is not set up: IDF_PATH does not name it, and idf.py is not on PATH. Install "
            f"5.1 or later ({guide}) and source its activation script, or use --runtime builtin."
        )
    output = output_of(*command, "--version")
    match = re.search(r"ESP-IDF v(\d+)\.(\d+)\S*", output)
    if match is None:
        said = process.last_lines(output, 3)
        raise SetUpError(f"idf.py does not work. Source ESP-IDF's activation script.{said}")
    version = int(match[1]), int(match[2])
    if version < (5, 1):
        raise SetUpError(f"{match[0]} is too old. Install 5.1 or later ({guide}).")
    # firmware/runtime/pipeline/constructors_idf.c says why.
    misses = version < (5, 3) and board.arch == "xtensa"
    return Toolchain(match[0], command, cpu_flags=(), misses_library_constructors=misses)
