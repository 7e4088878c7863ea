"""A firmware that the user builds. hil runs the command, and reads the image that it makes."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from hil.config.job import Job
from hil.errors import InputError
from hil.images.failures import build_failure
from hil.images.generated import TIMEOUT, Build, still_making
from hil.images.image import Firmware
from hil.images.machine_code import code_digest
from hil.images.own_firmware import ImageFiles, image_files, linked_files, read_firmware
from hil.images.toolchain import with_idf_py
from hil.measure.subjects import Subject
from hil.measurement import MACHINE_CODE
from hil.system import process
from hil.system.paths import cache_folder
from hil.targets.board import Board
from hil.text import digest


class UsersFirmware(Subject):
    @staticmethod
    def is_of(job: Job) -> bool:
        return job.benchmark.definition.firmware is not None

    def firmware(self) -> Firmware:
        """Run the user's command. An image with the harness must come of it, and gets an id."""
        image = self._files()
        first = image if isinstance(image, Path) else image[0][1]
        # One command may build every board's image in one place, and benchmarks may share an image.
        with _lock(b"folder", self.job.benchmark.folder), _lock(b"image", first):
            if self.settings.build:
                self._build(self.settings.build, image)
            board = self.job.target.board
            firmware = read_firmware(image, board, has_harness=self.settings.has_harness)
        # Only an image with a reference can count as retrained, and that asks after its code.
        if self.settings.reference and firmware.elf and (code := code_digest(firmware.elf)):
            return replace(firmware, provenance=firmware.provenance | {MACHINE_CODE: code})
        return firmware

    def _files(self) -> ImageFiles:
        named, board = self.settings.image, self.job.target.board

        def path_of(reference: str) -> Path:
            return self.job.benchmark.resolve(_filled(reference, board))

        if not isinstance(named, str):
            return [(part.offset, path_of(part.file)) for part in named]
        path = path_of(named)
        flash = None if board.espressif_chip else board.memory and board.memory.flash
        if flash and path.suffix.lower() == ".bin" and self.settings.protocol == "mlperf":
            # Submitters publish whole images, which begin with their vector table.
            return [(flash.origin, path)]
        return path

    def _build(self, words: Sequence[str], image: ImageFiles) -> None:
        self.progress("building")
        board, folder = self.job.target.board, self.job.benchmark.folder
        command = [_filled(word, board) for word in words]
        build = Build(
            commands=[command],
            folder=folder,
            root=self.job.target.root,
            used=lambda: image_files(image),
            board=board.name,
            makes_an_image=True,
        )
        has_harness = self.settings.has_harness
        with _made_anew(linked_files(image)) if has_harness else still_making(build):
            variables = {"HIL_BOARD": board.name}
            ended = process.run(with_idf_py(command), timeout=TIMEOUT, cwd=folder, env=variables)
            if ended.returncode:
                raise build_failure(ended.stdout)


def _filled(text: str, board: Board) -> str:
    if "{zephyr_board}" in text and not board.zephyr:
        raise InputError(
            f"{board.folders[-1] / 'board.toml'}: it does not say what Zephyr calls this board. "
            'Add that, as in zephyr = "nrf52840dk/nrf52840".'
        )
    return text.replace("{board}", board.name).replace("{zephyr_board}", board.zephyr)


def _lock(kind: bytes, path: Path) -> contextlib.AbstractContextManager[object]:
    return FileLock(cache_folder() / "locks" / digest(kind, bytes(path.resolve())))


def _move(path: Path, place: Path) -> None:
    try:
        # A pristine build removes the whole folder, with what was set aside in it.
        with contextlib.suppress(FileNotFoundError):
            path.replace(place)
    except OSError as error:
        raise InputError(
            f"{path}: it cannot be moved while the image is built: {error.strerror}. Let the "
            "`build` command leave the image in a folder that can be written."
        ) from None


@contextlib.contextmanager
def _made_anew(files: Sequence[Path]) -> Iterator[None]:
    """Set the files aside while a build runs, which costs an incremental build one link.

    Those that the build does not make again are put back, and raise InputError: it would be an old
    image that was measured.
    """
    aside = {path: path.with_name(f"{path.name}.before-hil") for path in files}
    try:
        for path, place in aside.items():
            _move(path, place)
        yield
    finally:
        missing = [path for path in files if not path.exists()]
        for path, place in aside.items():
            if path in missing:
                _move(place, path)
            place.unlink(missing_ok=True)
    if missing:
        raise InputError(
            f"{missing[0]}: the `build` command ended well but did not make this file, so it may "
            "be stale. Let `image` name what the command links, or leave `build` out to measure "
            "the file as it is."
        )
