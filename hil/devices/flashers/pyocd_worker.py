"""A program that flashes and resets one target through pyOCD's API. Its argument is JSON.

pyOCD's own command waits for probes, prompts, matches ids by substring, runs the scripts that it
finds and does not read flash back. A process apart also survives a probe that hangs.
"""

import contextlib
import json
import logging
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pylink.errors import JLinkException
from pyocd.core import exceptions
from pyocd.core.session import Session
from pyocd.flash.loader import MemoryLoader
from pyocd.probe.aggregator import DebugProbeAggregator
from pyocd.target import TARGET

from hil.devices.flashers.pyocd_serving import check_core, check_vectors, plain_target, serve
from hil.devices.links.serial_numbers import same_serial
from hil.devices.pyocd_answers import ERASED, EXIT_LOCKED, EXIT_WRONG_IMAGE
from hil.devices.pyocd_targets import siblings, stm32l4r5
from hil.errors import EXIT_WRONG_SET_UP, FarmError, InputError, SetUpError

_THUMB = 1 << 24
_FIRST_STLINK_WITH_CSW = 32
"""Before V2J32 an ST-LINK cannot be told how to access memory (pyOCD's probe/stlink/stlink.py)."""
_RETRIES = {"halt": ("under-reset", "pre-reset"), "pre-reset": ("under-reset",)}
"""Firmware that sleeps keeps a probe out. Some chips show nothing under reset, as the H7S."""


_FAMILY_UNLOCK = "check_flash_security"
"""The step of an attachment in which pyOCD's nRF and Kinetis targets would erase a locked chip."""
_PACK_UNLOCK = "DebugDeviceUnlock"
"""The sequence by which a CMSIS pack opens a chip. It may erase, whatever `auto_unlock` says."""


class _LockedError(SetUpError):
    """The chip keeps debuggers out, and has been left as it was."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"{cause}. Nothing was written. To let hil erase all of this chip, set "
            "`erase_if_locked = true` for its device under [devices] in hil.toml."
        )


class _Hooks:
    """The delegate of a session, whose methods pyOCD calls by their names."""

    def __init__(self, may_erase: bool) -> None:
        self._may_erase = may_erase
        self.has_skipped_unlock = False

    def will_init_target(self, target: Any, init_sequence: Any) -> None:
        """Stop at a locked chip, where pyOCD would go on and fail for want of a core."""
        self._target = target

        def refuse_if_locked() -> None:
            # The nRF54L's target has no `is_locked` of its own.
            is_shut = hasattr(target, "ap_is_enabled") and not target.ap_is_enabled()
            if is_shut or (target.dp.aps and target.is_locked()):
                raise _LockedError(
                    "the chip is locked against debuggers, and only an erase opens it"
                )

        def with_refusal(steps: Any) -> Any:
            if steps is not None and steps.has_task(_FAMILY_UNLOCK):
                steps.insert_after(_FAMILY_UNLOCK, ("refuse_if_locked", refuse_if_locked))
            return steps

        if not self._may_erase:
            init_sequence.wrap_task("discovery", with_refusal)

    def unlock_device(self, target: Any = None) -> None:
        """Run a pack's unlock sequence only if the chip may be erased."""
        # pyOCD 0.47 documents this argument, but does not pass it.
        target = target or self._target
        if self._may_erase:
            target.call_pre_discovery_debug_sequence(_PACK_UNLOCK)
        elif target.debug_sequence_delegate:
            core = target.primary_core_pname
            self.has_skipped_unlock = target.has_debug_sequence(_PACK_UNLOCK, pname=core)

    def stop_debug_core(self, core: Any) -> bool:
        """Clear DEMCR first. pyOCD does so after the core runs, which stops a count."""
        core.write32(core.DEMCR, 0)
        core.resume()
        core.write32(core.DHCSR, core.DBGKEY)
        return True


def _probe(wanted: str) -> Any:
    # "kind:id" names one of pyOCD's plugins, such as remote:host:port, which takes no part-ids.
    if ":" in wanted:
        probes = DebugProbeAggregator.get_all_connected_probes(wanted)
    else:
        attached = DebugProbeAggregator.get_all_connected_probes()
        probes = [probe for probe in attached if same_serial(probe.unique_id, wanted)]
    if len(probes) != 1:
        raise FarmError(f"it finds {len(probes)} probes with the id {wanted}. Run `hil doctor`.")
    return probes[0]


def _session(request: dict[str, Any], connect_mode: str, may_erase: bool = False) -> Any:
    options = {
        "auto_unlock": may_erase,
        "pack": request["pack"],
        "frequency": request["frequency"],
        "connect_mode": connect_mode,
        "cache.enable_memory": False,
        # Without the device's name, a J-Link moves one word for each call of its library.
        "jlink.device": request["jlink_device"],
    }
    try:
        return Session(
            _probe(request["probe"]),
            target_override=request["target"],
            no_config=True,
            project_dir=str(Path.cwd()),
            resume_on_disconnect=request["start"],
            hide_programming_progress=True,
            options=options,
        )
    except exceptions.TargetSupportError:
        raise SetUpError(
            f"it knows no target {request['target']}. Run `pyocd pack install "
            f"{request['target']}`, or put the vendor's .pack file in the project's boards/."
        ) from None


@contextlib.contextmanager
def _connected(request: dict[str, Any], may_erase: bool = False) -> Iterator[Any]:
    """Attach to the core, in each mode in turn. Raises _LockedError unless it may erase."""
    failures: list[Exception] = []
    hooks = _Hooks(may_erase)
    for mode in (request["connect_mode"], *_RETRIES.get(request["connect_mode"], ())):
        with contextlib.closing(_session(request, mode, may_erase)) as session:
            session.delegate = hooks
            try:
                session.open()
            except _LockedError:
                _release_reset(session)
                raise
            except exceptions.Error as error:
                if not session.probe.is_open:
                    raise
                failures.append(error)
                _release_reset(session)
            except AssertionError as error:
                # pyOCD reads the id of an H7 itself, and asserts that it is right.
                if "DEV_ID 0x000" not in str(error):
                    raise
                raise SetUpError(f"{_id_is_hidden(session)} Nothing was written.") from None
            else:
                print(*(f"attached with {mode}, after: {error}" for error in failures[:1]))
                yield session
                return
    retried = ", even with a reset" if failures[1:] else ""
    failure = f"cannot attach to the core{retried}: {failures[0]}"
    if hooks.has_skipped_unlock:
        raise _LockedError(
            f"{failure.rstrip('.')}. The chip may be locked, and its pack's {_PACK_UNLOCK} was "
            "not run, because that may erase it"
        )
    raise FarmError(failure)


def _release_reset(session: Any) -> None:
    """Let go of the reset line, which an attachment that fails may have left asserted."""
    with contextlib.suppress(exceptions.Error):
        session.probe.assert_reset(False)


def _look_for_lock(request: dict[str, Any]) -> bool:
    """Erase a locked chip if the request allows it, and say whether that was done.

    The chip is not named to SEGGER's library, and its core is left halted.
    """
    request = request | {"jlink_device": None, "start": False}
    try:
        with _connected(request):
            return False
    except _LockedError:
        if not request["erase_if_locked"]:
            raise
    with _connected(request, may_erase=True):
        print(ERASED)
    return True


@contextlib.contextmanager
def _attached(request: dict[str, Any]) -> Iterator[Any]:
    """Attach to the core, and check that the chip is the board's."""
    # SEGGER's library has its own way to unlock a chip whose name it is told, which is to erase it.
    names_chip = request["jlink_device"] and _probe(request["probe"]).vendor_name == "Segger"
    was_erased = False
    if names_chip or request["erase_if_locked"]:
        was_erased = _look_for_lock(request)
    with _connected(request) as session:
        try:
            if request["chip_id"]:
                _check_chip(session, request["chip_id"])
            if request["cpu"]:
                check_core(session.target.selected_core, request["cpu"], request["fpu"])
        except SetUpError as error:
            outcome = (
                "It was locked, and has been erased." if was_erased else "Nothing was written."
            )
            raise SetUpError(f"{error} {outcome}") from None
        yield session


def _id_is_hidden(session: Any) -> SetUpError:
    stlink = getattr(session.probe, "_link", None)
    version = getattr(stlink, "hw_version", 0), getattr(stlink, "jtag_version", 0)
    if version[0] == 2 and version[1] < _FIRST_STLINK_WITH_CSW:
        return SetUpError(
            f"the chip's id reads 0, because the ST-LINK's firmware V2J{version[1]} is older than "
            f"V2J{_FIRST_STLINK_WITH_CSW}. Upgrade it with ST's STLinkUpgrade, and then switch the "
            "board off and on."
        )
    return SetUpError(
        "the chip's id reads 0. Either this is another kind of board, or a debugger has switched "
        "its debug registers off, which switching the board off and on mends."
    )


def _check_chip(session: Any, chip: dict[str, int]) -> None:
    try:
        found = session.target.read32(chip["address"])
    except (exceptions.TransferFaultError, JLinkException):
        raise SetUpError(f"wrong board: it has no chip id at {chip['address']:#x}.") from None
    if not found and chip["value"]:
        raise _id_is_hidden(session)
    if (found := found & chip["mask"]) != chip["value"]:
        raise SetUpError(f"wrong board: its chip id is {found:#x}, not {chip['value']:#x}.")


def _check_places(target: Any, segments: dict[int, bytes]) -> None:
    """Raise InputError if a part of the image lies where pyOCD knows of no flash and no RAM."""
    for address, data in segments.items():
        end = address + len(data)
        while address < end:
            region = target.memory_map.get_region_for_address(
                address, target.selected_core.node_name
            )
            if region is None or not (region.is_flash or region.is_writable):
                raise InputError(
                    f"the image has bytes at {address:#010x}, where pyOCD cannot write. Link it "
                    "for the chip's own memory, or give the board a flash command that can."
                )
            address = region.end + 1


def _keep_open(session: Any) -> None:
    """Mark an open nRF as unprotected in its UICR. A newer one locks itself without that mark."""
    if hasattr(session.target, "persist_unlock"):
        # pyOCD writes the mark only with this option, which erases only during an attachment.
        session.options.set("auto_unlock", True)
        session.target.persist_unlock()


def _write(session: Any, segments: dict[int, bytes]) -> None:
    loader = MemoryLoader(session, chip_erase="sector", trust_crc=False, keep_unwritten=False)
    for address, data in segments.items():
        loader.add_data(address, list(data))
    loader.commit()


def _verify(target: Any, segments: dict[int, bytes]) -> None:
    for address, data in segments.items():
        found = bytes(target.read_memory_block8(address, len(data)))
        if found != data:
            wrong = [at for at in range(len(data)) if found[at] != data[at]]
            raise FarmError(
                f"{len(wrong):,} bytes read back wrong, the first at {address + wrong[0]:#010x}."
            )


def _open(request: dict[str, Any]) -> None:
    """Open the probe alone, which leaves the target running."""
    with contextlib.closing(_session(request, request["connect_mode"])) as session:
        session.open(init_board=False)
        print(session.probe.description)


def _identify(request: dict[str, Any]) -> None:
    with _attached(request) as session:
        chip = request["chip_id"]
        core = session.target.selected_core
        checked = f"chip id {chip['value']:#x}" if chip else "board.toml has no chip id to check"
        place = f"{core.ap.short_description} of {session.probe.description}"
        print(f"{core.name} behind {place}, {checked}")


def _load(request: dict[str, Any]) -> None:
    """Write the segments, if there are any, and start the core from its reset or its entry."""
    segments = {int(at): Path(name).read_bytes() for at, name in request["files"].items()}
    with _attached(request) as session:
        target = session.target
        # The board knows its RAM better than pyOCD, whose map may lack most of it.
        low, high = request["ram"]
        in_ram = {at: data for at, data in segments.items() if low <= at <= high - len(data)}
        others = {at: data for at, data in segments.items() if at not in in_ram}
        _check_places(target, others)
        target.reset_and_halt()
        if segments and request["cpu"] and request["entry"] is not None:
            check_vectors(target.selected_core, min(segments))
        if segments:
            if any(target.memory_map.get_region_for_address(at).is_flash for at in others):
                _keep_open(session)
            _write(session, others)
            for address, data in in_ram.items():
                target.write_memory_block8(address, list(data))
            if request["entry"] is None:
                # A reset empties the caches, so that what is read is what flash holds.
                target.reset_and_halt()
            _verify(target, segments)
        if request["entry"] is not None:
            target.write_core_registers_raw(["xpsr", "pc"], [_THUMB, request["entry"] & ~1])
        if request["breakpoint"] is not None:
            serve(session, request["breakpoint"])


def main() -> int:
    logging.basicConfig(level=logging.ERROR, format="%(message)s")
    request = json.loads(sys.argv[1])
    TARGET.setdefault(stm32l4r5.NAME, stm32l4r5.Stm32L4R5)
    TARGET.update(siblings.TARGETS)
    if request["plain_memory"]:
        TARGET[request["target"]] = plain_target(request["plain_memory"])
    try:
        {"open": _open, "identify": _identify, "load": _load}[request["verb"]](request)
    except _LockedError as error:
        print(error)
        return EXIT_LOCKED
    except InputError as error:
        print(error)
        return EXIT_WRONG_IMAGE
    except (
        FarmError,
        exceptions.Error,
        JLinkException,
        OSError,
        ValueError,
        KeyError,  # It names a file that a CMSIS pack lacks, such as its flash algorithm.
        AssertionError,
    ) as error:
        print(str(error) or type(error).__name__)
        return EXIT_WRONG_SET_UP if isinstance(error, SetUpError) else 1
    return 0
