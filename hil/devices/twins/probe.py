"""A pyOCD probe plugin: an SWD debug port and a MEM-AP (ADIv5) in front of a twin.

Its id is `hil-twin:FOLDER`, so pyOCD's own commands work on a twin too.
"""

import struct
import time
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from pyocd.core import exceptions
from pyocd.core.plugin import Plugin
from pyocd.probe.debug_probe import DebugProbe

from hil.devices.twins import PROBE_KIND
from hil.devices.twins.bridge import TRAFFIC, Bridge, DebugLink
from hil.devices.twins.core_debug import PRIVATE_BUS, ROM_TABLE, CoreDebug

_DP_IDR, _DP_CTRL = 0x0, 0x4
_SW_DP = 0x2BA0_1477
_POWER_AND_RESET_REQUESTS = 0x5400_0000
"""Each is acknowledged by the bit above it."""

_CSW, _TAR, _DRW, _BASE, _IDR = 0x00, 0x04, 0x0C, 0xF8, 0xFC
_CSW_SIZE, _CSW_INCREMENT, _CSW_DEVICE_ENABLED = 0x07, 0x30, 0x40
_AHB_AP = 0x2477_0011
_JLINK_SECONDS_A_WORD = 0.002

# nRF52840 Product Specification, "CTRL-AP" and "NVMC".
_CTRL_AP, _CTRL_AP_ID = 1, 0x0288_0000
_ERASEALL, _APPROTECTSTATUS = 0x04, 0x0C
_NVMC_CONFIG, _NVMC_ERASEALL, _NVMC_ERASE_ENABLED = 0x4001_E504, 0x4001_E50C, 2

OTHER_ACCESS_PORTS = 0xF000_0000
"""A platform puts the registers of access port N at this address plus N * 0x100."""


class TwinProbe(DebugProbe):
    product_name = "virtual probe"
    supported_wire_protocols = (DebugProbe.Protocol.DEFAULT, DebugProbe.Protocol.SWD)
    wire_protocol = DebugProbe.Protocol.SWD

    @classmethod
    def get_all_connected_probes(
        cls, unique_id: str | None = None, is_explicit: bool = False
    ) -> Sequence[DebugProbe]:
        probe = cls.get_probe_with_id(unique_id or "", is_explicit)
        return [probe] if probe else []

    @classmethod
    def get_probe_with_id(cls, unique_id: str, is_explicit: bool = False) -> DebugProbe | None:
        return cls(Path(unique_id)) if is_explicit and Path(unique_id, "bridge").exists() else None

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder
        self._is_open = False
        self._control = 0
        self._port = {_CSW: 0x2300_0052, _TAR: 0, _BASE: ROM_TABLE | 0b11, _IDR: _AHB_AP}

    @property
    def vendor_name(self) -> str:
        return "Segger" if DebugLink.read(self._folder).is_jlink else "tinyml-hil"

    @property
    def unique_id(self) -> str:
        return f"{PROBE_KIND}:{self._folder}"

    @property
    def capabilities(self) -> set[DebugProbe.Capability]:
        return {DebugProbe.Capability.SWJ_SEQUENCE, DebugProbe.Capability.MANAGED_AP_SELECTION}

    @property
    def is_open(self) -> bool:
        return self._is_open

    def open(self) -> None:
        self._state = DebugLink.read(self._folder)
        if self._state.is_busy:
            raise exceptions.ProbeError("Unable to claim interface")
        if self._state.stlink_version:
            # As pyOCD's driver for the ST-LINK has them.
            self._link = SimpleNamespace(hw_version=2, jtag_version=self._state.stlink_version)
        if self.session:
            # The twin is out of reset at once.
            self.session.options.set("reset.post_delay", 0)
        self._bridge = Bridge(self._folder, timeout=None)
        self._bridge.ask("attach")
        self._core = CoreDebug(self._bridge)
        self._is_open = True

    def close(self) -> None:
        self._bridge.close()
        self._is_open = False

    def connect(self, protocol: DebugProbe.Protocol | None = None) -> None:
        if self._state.is_locked and self._state.is_jlink and self._knows_device:
            self._erase_all()

    @property
    def _knows_device(self) -> bool:
        return bool(self.session and self.session.options.get("jlink.device"))

    def _read_other_port(self, number: int, register: int) -> int:
        if self._state.is_locked and (number, register) == (_CTRL_AP, _APPROTECTSTATUS):
            return 0
        return self._bridge.read_word(OTHER_ACCESS_PORTS + number * 0x100 + register)

    def _write_other_port(self, number: int, register: int, value: int) -> None:
        is_erase = (number, register, value) == (_CTRL_AP, _ERASEALL, 1)
        if is_erase and self._read_other_port(number, _IDR) == _CTRL_AP_ID:
            self._erase_all()

    def _erase_all(self) -> None:
        """Erase an nRF52's flash, which unlocks it."""
        self._bridge.write_word(_NVMC_CONFIG, _NVMC_ERASE_ENABLED)
        self._bridge.write_word(_NVMC_ERASEALL, 1)
        self._bridge.write_word(_NVMC_CONFIG, 0)
        self._state = DebugLink.change(self._folder, is_locked=False)

    def halt_at(self, address: int) -> None:
        """Have the core halt at the BKPT that is there, as silicon does unasked."""
        self._bridge.ask("trap", address)

    def disconnect(self) -> None:
        """There is no wire to release."""

    def set_clock(self, frequency: float) -> None:
        """There is no wire to clock."""

    def reset(self) -> None:
        self._wake()
        self._core.reset()

    def assert_reset(self, asserted: bool) -> None:
        if asserted:
            self._wake()
        self._core.set_reset_line(bool(asserted))

    def _wake(self) -> None:
        if self._state.is_asleep:
            self._state = DebugLink.change(self._folder, is_asleep=False)

    def is_reset_asserted(self) -> bool:
        return self._core.is_in_reset

    def _take_time(self, words: int, register: int | None = None) -> None:
        """Hold the link to its speed. Every transfer takes a word, even that of one byte."""
        if not self._state.bytes_a_second:
            return
        time.sleep(4 * words / self._state.bytes_a_second)
        place = f"{self._port[_TAR]} {self._bridge.ask('state')}" if register == _DRW else "0 -"
        with (self._folder / TRAFFIC).open("a") as file:
            print(4 * words, place, file=file)

    def read_dp(self, addr: int, now: bool = True) -> Any:
        self._take_time(1)
        acknowledged = self._control | (self._control & _POWER_AND_RESET_REQUESTS) << 1
        value = {_DP_IDR: _SW_DP, _DP_CTRL: acknowledged}.get(addr, 0)
        return value if now else lambda: value

    def write_dp(self, addr: int, data: int) -> None:
        self._take_time(1)
        if addr == _DP_CTRL:
            self._control = data

    def read_ap(self, addr: int, now: bool = True) -> Any:
        value = self.read_ap_multiple(addr)[0]
        return value if now else lambda: value

    def write_ap(self, addr: int, data: int) -> None:
        self.write_ap_multiple(addr, [data])

    def read_ap_multiple(self, addr: int, count: int = 1, now: bool = True) -> Any:
        number, addr = addr >> 24, addr % 0x100
        self._take_time(count, addr)
        if number != self._state.access_port:
            values = [self._read_other_port(number, addr)] * count
        elif addr == _DRW:
            values = self._read_memory(count)
        else:
            values = [self._port.get(addr, 0)] * count
        return values if now else lambda: values

    def write_ap_multiple(self, addr: int, values: Sequence[int]) -> None:
        number, addr = addr >> 24, addr % 0x100
        self._take_time(len(values), addr)
        if number != self._state.access_port:
            self._write_other_port(number, addr, values[-1])
        elif addr == _DRW:
            self._write_memory(values)
        elif addr == _CSW:
            self._port[_CSW] = values[-1] | _CSW_DEVICE_ENABLED
        elif addr == _TAR:
            self._port[_TAR] = values[-1]

    def _addresses(self, count: int) -> range:
        if self._state.is_asleep:
            raise exceptions.TransferTimeoutError("AP wait")
        if self._state.is_locked:
            raise exceptions.TransferFaultError("AP fault")
        if self._state.is_jlink and not self._knows_device:
            time.sleep(count * _JLINK_SECONDS_A_WORD)
        width = 1 << (self._port[_CSW] & _CSW_SIZE)
        addresses = range(self._port[_TAR], self._port[_TAR] + width * count, width)
        if self._port[_CSW] & _CSW_INCREMENT:
            self._port[_TAR] = addresses.stop
        return addresses

    # Bytes and half-words travel in the lane of the word that their address selects.
    def _read_memory(self, count: int) -> list[int]:
        addresses = self._addresses(count)
        start, width = addresses.start, addresses.step
        if start == self._state.hidden:
            return [0] * count
        if start >= PRIVATE_BUS:
            return [self._core.read(address & ~3) for address in addresses]
        data = self._bridge.read(start, count, width)
        if width == 4:
            return list(struct.unpack(f"<{count}I", data))
        return [
            int.from_bytes(data[at - start : at - start + width], "little") << at % 4 * 8
            for at in addresses
        ]

    def _write_memory(self, values: Sequence[int]) -> None:
        addresses = self._addresses(len(values))
        pairs, width = zip(addresses, values, strict=True), addresses.step
        if addresses.start >= PRIVATE_BUS:
            for address, value in pairs:
                self._core.write(address, value)
        elif width == 4:
            self._bridge.write(addresses.start, struct.pack(f"<{len(values)}I", *values), width)
        else:
            lanes = [value.to_bytes(4, "little")[at % 4 :][:width] for at, value in pairs]
            self._bridge.write(addresses.start, b"".join(lanes), width)


class TwinProbePlugin(Plugin):
    name = PROBE_KIND
    description = "The virtual probe of a tinyml-hil twin"

    def load(self) -> type[TwinProbe]:
        return TwinProbe
