"""TFLM's needs as `hil estimate` works them out, against a real TFLM on an emulated Cortex-M.

python figures/tflm_arena.py BOARD MODEL.tflite...

It needs a library for the board, with CMSIS-NN or without, in HIL_TFLM_LIB and HIL_TFLM_ROOT.
"""

import sys
from pathlib import Path

import goals
from hil import run_model
from hil.config.project import Project
from hil.engines.tflm.footprint import Kernels, footprint, kernels_for
from hil.models.table import load_model


def main() -> None:
    board = Project.find(Path.cwd()).board(sys.argv[1])
    for path in map(Path, sys.argv[2:]):
        real = run_model(path, board.name, runtime="tflm", samples=1)
        is_tuned = "CMSIS_NN" in real.provenance.get("library defines", "").split()
        found = footprint(load_model(path), kernels_for(board) if is_tuned else Kernels.REFERENCE)
        assert found is not None
        assert real.arena_bytes is not None
        print(
            f"{path.stem}: arena {found.arena_bytes:,} against {real.arena_bytes:,}, "
            f"flash {found.flash_bytes:,} against {real.flash_bytes:,}"
        )
        if not found.uncounted:
            error = abs(found.arena_bytes - real.arena_bytes)
            goals.at_most(
                f"{path.stem}, the arena's error in bytes", error, 512 if is_tuned else 256
            )


if __name__ == "__main__":
    goals.run(main)
