"""32-bit RISC-V cores with no FPU, with the pinned Clang."""

import re
from collections.abc import Mapping

from hil.errors import InputError
from hil.images.toolchain import Toolchain, clang
from hil.targets.board import Board
from hil.targets.target import Runtime


class RiscV:
    elf_machine = "EM_RISCV"
    toolchains: Mapping[str, str] = {"clang": "clang"}

    def toolchain(self, board: Board, runtime: Runtime) -> Toolchain:
        if board.fpu or not (match := re.fullmatch("rv32i([mac]*)", board.cpu.lower())):
            raise InputError(
                f"{board.name}: give a RISC-V `cpu` by its extensions, as in rv32imc, and no `fpu`."
            )
        return clang("riscv32-freestanding-none", "+".join(["generic_rv32", *match[1], "zicsr"]))
