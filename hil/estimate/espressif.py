"""The memories beside an Espressif chip, which its board.toml does not describe."""

from dataclasses import replace

from hil.images.builders.table import builder_of
from hil.targets.board import Board
from hil.targets.target import Target

_PSRAM_BYTES = {"esp32s3": 8 << 20}
"""The PSRAM of a chip's twin, which its usual modules have at most."""


def psram_bytes(board: Board) -> int:
    return _PSRAM_BYTES.get(board.espressif_chip or "", 0)


def with_arena_in_psram(target: Target) -> Target | None:
    """Return None if the target has no PSRAM, or if hil.toml says where its arena lies."""
    runtime = target.runtime
    if not (psram_bytes(target.board) and builder_of(runtime).sdk) or "arena" in runtime.options:
        return None
    options = {**runtime.options, "arena": "psram"}
    return replace(target, runtime=replace(runtime, options=options))


def psram_advice(runtime: str) -> str:
    return (
        "it does not run with its arena in internal RAM, so its figures are for a module with "
        f'PSRAM. To build it so, set arena = "psram" under [runtimes.{runtime}] in hil.toml. For '
        'octal PSRAM, which is quicker, add sdkconfig = ["CONFIG_SPIRAM_MODE_OCT=y"].'
    )


def lack_of_sdk(target: Target) -> str:
    """Say why a product would have more memory than an image of this target, if it would."""
    if not target.board.espressif_chip or builder_of(target.runtime).sdk:
        return ""
    arena = ", and can put the arena into PSRAM" if psram_bytes(target.board) else ""
    return (
        "That is an image with no SDK, all of which lies in internal RAM. "
        f"ESP-IDF leaves the weights in flash{arena}."
    )
