"""A project: its folder, its hil.toml, and the boards and runtimes that it knows."""

import os
import secrets
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Self

from hil.config.boards import board_names, known_name, load_board, no_such_board
from hil.config.meters import ListedDevice, check_meters
from hil.config.runtimes import (
    SHIPPED_RUNTIMES,
    RuntimeSettings,
    derived_names,
    fit_to_board,
    resolve_runtime,
    stand_ins,
)
from hil.devices.twins.table import has_twin, twin_cpu, twin_emulator_of
from hil.errors import InputError
from hil.images.builders.table import builder_of
from hil.schema import Name, Schema
from hil.system.files import read_toml
from hil.system.paths import SHIPPED, project_root
from hil.targets.board import PLATFORM, Board, check_can_run
from hil.targets.inventory import FarmSettings
from hil.targets.target import Target


class BoardSettings(Schema):
    runtime: Name | None = None
    benchmarks: tuple[str, ...] | None = None


class Settings(Schema):
    format: Literal[1] = 1
    default_board: Name = "mps2-an386"
    benchmarks: tuple[str, ...] | None = None
    boards: dict[Name, BoardSettings] = {}
    runtimes: dict[Name, RuntimeSettings] = {}
    farm: FarmSettings = FarmSettings.model_construct()
    devices: dict[Name, ListedDevice] = {}


@dataclass(frozen=True)
class Project:
    root: Path
    settings: Settings
    run: str = field(default_factory=secrets.token_hex, compare=False)
    """A token of the run that it was read for, so that a build command is run once in each."""

    @classmethod
    def find(cls, start: Path | str = ".") -> Self:
        """Load the project of the nearest hil.toml at or above `start`, or else of `start`."""
        root = project_root(start)
        path = root / "hil.toml"
        project = cls(root, Settings.parse(read_toml(path), path) if path.is_file() else Settings())
        if (inventory := project.inventory_file) != path:
            own = Settings.parse(read_toml(inventory), inventory)
            changes = {"farm": own.farm, "devices": own.devices}
            project = cls(root, project.settings.changed(**changes))
        project = cls(root, project._with_known_names())
        check_meters(project.settings.devices, project.board, inventory)
        return project

    def _with_known_names(self) -> Settings:
        """Return the settings with each board's name checked, and spelt as hil spells it."""
        settings, path = self.settings, self.root / "hil.toml"
        boards = {self.board_name(name, path): own for name, own in settings.boards.items()}
        if len(boards) < len(settings.boards):
            raise InputError(f"{path}: two tables under [boards] name one target. Join them.")
        devices = {
            name: device.changed(board=self.board_name(device.board, self.inventory_file))
            for name, device in settings.devices.items()
        }
        default = self.known_name(settings.default_board) or settings.default_board
        return settings.changed(boards=boards, devices=devices, default_board=default)

    @property
    def inventory_file(self) -> Path:
        """Return the file that lists the devices, which a runner may keep apart from hil.toml."""
        return Path(os.environ.get("HIL_INVENTORY") or self.root / "hil.toml").absolute()

    def board_names(self) -> list[str]:
        """Return the boards that have a board.toml. Each of pyOCD's targets is a board too."""
        return board_names(self.board_roots)

    def known_name(self, name: str) -> str | None:
        """Return the name of the board or target that is meant, if there is one."""
        return known_name(name, self.board_roots)

    def board_name(self, name: str, source: Path) -> str:
        """Return the same for a name that a file gives, or raise InputError."""
        if known := self.known_name(name):
            return known
        raise InputError(f"{source}: {no_such_board(name, self.board_roots)}")

    def board(self, name: str) -> Board:
        return load_board(name, self.board_roots)

    def runtime_names(self) -> list[str]:
        own = self.settings.runtimes
        return sorted({*SHIPPED_RUNTIMES, *own, *derived_names(own)})

    def default_runtime(self, board: Board) -> str:
        return self._board_settings(board.name).runtime or board.runtime

    def target(
        self, board: str | None = None, runtime: str | None = None, virtual: bool = False
    ) -> Target:
        """Resolve a board and a runtime by name. Either may be left to its default.

        `virtual` means nothing to a board that is emulated anyway.
        """
        found = self.board(board or self.settings.default_board)
        return self.runnable_on(found, runtime, virtual)

    def runnable_on(self, found: Board, runtime: str | None, virtual: bool = False) -> Target:
        """Do as `target_on`, but refuse a board that hil cannot run this runtime's images on."""
        target = self.target_on(found, runtime, virtual)
        if target.runtime.makes_images:
            check_can_run(found)
        return target

    def target_on(self, found: Board, runtime: str | None = None, virtual: bool = False) -> Target:
        """Resolve a runtime for a board that need not have a folder, such as a stand-in."""
        name = runtime or self.default_runtime(found)
        resolved = fit_to_board(resolve_runtime(name, self.settings.runtimes, self.root), found)
        virtual = virtual and found.flasher is not None and resolved.makes_images
        if virtual and not has_twin(found):
            raise InputError(
                f"{found.name} has no virtual twin: its folder has no {PLATFORM}. "
                "Leave --virtual out, or choose another board."
            )
        sdk = builder_of(resolved).sdk
        if virtual and sdk and not twin_emulator_of(found).boots_sdks:
            raise InputError(
                f"the twin of {found.name} cannot boot {sdk}, which {name} uses. "
                f"Add --runtime {found.runtime}, or leave --virtual out."
            )
        others = stand_ins(resolved, self.settings.runtimes, self.root)
        if found.is_host or not (found.can_run or resolved.makes_images):
            others = {}
        target = Target(found, resolved, virtual, self.root, self.run, others)
        if virtual and twin_cpu(found) != found.cpu:
            # A Cortex-M33 has no FPU of double precision.
            emulated = found.changed(cpu=twin_cpu(found), fpu=found.fpu and "fpv5-sp-d16")
            return replace(target, board=emulated, real_board=found)
        return target

    def benchmarks_for(self, board: str) -> tuple[str, ...] | None:
        """Return the benchmarks that hil.toml selects for a board; None means all."""
        own = self._board_settings(board).benchmarks
        return self.settings.benchmarks if own is None else own

    def _board_settings(self, board: str) -> BoardSettings:
        return self.settings.boards.get(board, BoardSettings())

    @property
    def board_roots(self) -> list[Path]:
        return list(dict.fromkeys([self.root / "boards", SHIPPED / "boards"]))
