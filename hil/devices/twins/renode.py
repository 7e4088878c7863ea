"""Starting Renode with a board's platform. It opens no network port and downloads nothing."""

import contextlib
import os
import re
import shlex
import shutil
import string
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from hil.devices.twins.bridge import LOG, Bridge, Session
from hil.errors import FarmError, InputError, SetUpError
from hil.system import process
from hil.system.cache import use
from hil.system.files import read_text, write_atomically
from hil.targets.board import PLATFORM, Board, Region
from hil.text import digest

START_TIMEOUT = 120
MODELS = Path(__file__).with_name("models")
PACKAGE = "renode-cli=1.16.1"

_SCRIPT = """\
logLevel 3
include @models.cs
mach create
machine LoadPlatformDescription @platform.repl
emulation SetGlobalAdvanceImmediately true
emulation SetGlobalQuantum "0.005"
machine ServeTwin "."
"""
_USUAL_MIPS = 100
_PAGE = 0x400
_NOWHERE = 0xF100_0000
"""An address for a model that has no registers."""
_CONFIG = "[general]\ncompiler-cache-enabled = True\n"
_COMPILED = Path("renode", "compiler-cache")
_COMPLAINT = re.compile(
    r"There was an error|Could not compile|Fatal error|Errors during compilation"
)


def install_command(environment: str) -> str:
    place = f"{environment}/renode"
    return shlex.join(["micromamba", "create", "-y", "-p", place, "-c", "conda-forge", PACKAGE])


def find_renode() -> tuple[Path, dict[str, str]]:
    """Return the program, and the variables that conda-forge's build of it needs."""
    beside_hil = shutil.which("renode", path=Path(sys.prefix, "renode", "bin"))
    found = os.environ.get("HIL_RENODE") or beside_hil or shutil.which("renode")
    if not found:
        raise SetUpError(f"Renode is not installed. Install it: {install_command(sys.prefix)}")
    if not Path(found).is_file():
        raise SetUpError(
            f"HIL_RENODE is {found}, which is not a file. Name the program itself, as in "
            f"DIR/bin/renode, or unset it and install Renode: {install_command(sys.prefix)}"
        )
    prefix = Path(found).resolve().parents[1]
    conda = {"CONDA_PREFIX": str(prefix), "DOTNET_ROOT": str(prefix / "lib" / "dotnet")}
    return Path(found).absolute(), conda if (prefix / "conda-meta").is_dir() else {}


def _any_chip(board: Board) -> Iterator[str]:
    """Yield the parts of a platform that has the chip's memory and none of its peripherals."""
    assert board.memory is not None
    yield read_text(MODELS / "any-chip.repl")
    flash = board.memory.whole_flash
    names = iter(["ram", "flash"] if flash else ["ram"])
    mapped: list[Region] = []
    for region in board.twin_memory:
        # Renode maps memory in whole pages, and no page twice.
        parts = [Region.between(region.origin // _PAGE * _PAGE, region.end + -region.end % _PAGE)]
        for earlier in mapped:
            parts = [part for whole in parts for part in whole.without(earlier)]
        for part in parts:
            name = next(names, f"ram{len(mapped)}")
            kind = "" if name == "ram" else "Memory.MappedMemory"
            yield f"{name}: {kind} @ sysbus {part.origin:#x}\n    size: {part.size:#x}\n"
            mapped.append(part)
    if flash:
        place = f"@ sysbus {_NOWHERE:#x}\n    flash: flash\n    origin: {flash.origin:#x}"
        yield f"flashController: Twin.PlainFlash {place}\n"


def _platform(board: Board) -> str:
    path, memory = board.file(PLATFORM), board.memory
    assert memory is not None
    numbers = board.defines | {"RAM_ORIGIN": memory.ram.origin, "RAM_SIZE": memory.ram.size}
    if memory.flash:
        numbers |= {"FLASH_ORIGIN": memory.flash.origin, "FLASH_SIZE": memory.flash.size}
    for table in board.tables:
        numbers |= table.platform_values()
    # What all chips of an architecture have comes first.
    texts = [read_text(x) for x in [MODELS / f"{board.arch}.repl"] if x.exists()]
    if not board.has_uart:
        texts += _any_chip(board)
    if path:
        texts.append(read_text(path))
    values = {name: hex(number) for name, number in numbers.items()}
    try:
        return string.Template("\n".join(texts)).substitute(
            values, CPU=board.core.replace("plus", "+")
        )
    except (KeyError, ValueError) as error:
        raise InputError(f"{path}: board.toml gives no value for {error}.") from None


def _identity(program: Path) -> bytes:
    """Return what tells one installation of Renode from another."""
    return b"%s %d" % (bytes(program.resolve()), program.stat().st_ctime_ns)


def _offer_compiled(kept: Path, folder: Path) -> None:
    """Give Renode the models that an earlier start compiled, which saves it two seconds.

    Each twin has a copy, because Renode writes its cache with no regard for other processes.
    """
    (folder / _COMPILED).mkdir(parents=True)
    (folder / _COMPILED).with_name("config").write_text(_CONFIG)
    for path in kept.glob("[!.]*"):
        with contextlib.suppress(FileNotFoundError):
            shutil.copy(path, folder / _COMPILED)


def _keep_compiled(folder: Path, kept: Path) -> None:
    with contextlib.suppress(OSError, FarmError):
        for path in (folder / _COMPILED).glob("[!.]*"):
            if not (kept / path.name).exists():
                write_atomically(kept / path.name, path.read_bytes())


@contextlib.contextmanager
def _start(board: Board, folder: Path) -> Iterator[Session]:
    program, environment = find_renode()
    # As one file, because Renode takes a second or more to compile each.
    models = {path.name: path for home in (MODELS, *board.folders) for path in home.glob("*.cs")}
    source = "\n".join(map(read_text, models.values()))
    (folder / "models.cs").write_text(source)
    kept = use("twins", digest(source.encode(), _identity(program)))
    _offer_compiled(kept, folder)
    (folder / "platform.repl").write_text(_platform(board))
    (folder / "twin.resc").write_text(_SCRIPT)
    environment |= {
        "TMPDIR": str(folder),
        "XDG_CONFIG_HOME": str(folder),
        "DOTNET_EnableDiagnostics": "0",
        # A third of Renode's start goes into optimising code that only runs while it starts.
        "DOTNET_TieredPGO": "0",
        "DOTNET_TC_CallCountThreshold": "2000",
        "DOTNET_gcConcurrent": "0",
        "DOTNET_EnableWriteXorExecute": "0",
    }
    command: process.Command = [program, "--disable-gui", "--console", "--plain", "twin.resc"]
    log = folder / LOG
    with (
        log.open("wb") as output,
        process.spawn(
            command, stdin=subprocess.PIPE, stdout=output, cwd=folder, env=environment
        ) as renode,
    ):
        deadline = time.monotonic() + START_TIMEOUT
        while True:
            with contextlib.suppress(FileNotFoundError, ConnectionRefusedError):
                bridge = Bridge(folder)
                break
            time.sleep(0.02)
            text = log.read_text(errors="replace")
            if renode.poll() is not None or time.monotonic() > deadline or _COMPLAINT.search(text):
                time.sleep(0.2)
                raise SetUpError(
                    f"Renode does not start:{process.last_lines(log.read_text(errors='replace'))}"
                )
        with contextlib.closing(bridge):
            _keep_compiled(folder, kept)
            yield Session(bridge)


class Renode:
    title = "Renode"
    boots_sdks = False
    start_seconds = 1.5
    provenance: Mapping[str, str] = {}
    install_command = staticmethod(install_command)

    def serves(self, board: Board) -> bool:
        return not board.has_uart or board.file(PLATFORM) is not None

    def find(self) -> Path:
        return find_renode()[0]

    def start(self, board: Board, folder: Path) -> contextlib.AbstractContextManager[Session]:
        return _start(board, folder)

    def counts_per_instruction(self, board: Board) -> int:
        return board.virtual.counts_per_instruction

    def instructions_a_second(self, board: Board, clock_hz: int) -> int:
        """The board's platform sets it, whatever the port's clock is."""
        stated = re.findall(r"^\s+PerformanceInMips:\s*(\d+)", _platform(board), re.MULTILINE)
        return 1_000_000 * int(stated[-1] if stated else _USUAL_MIPS)
