"""Writes a build id into an image that the user's build has linked with the exported harness.

The id is a digest of the linked image, so no build system has to pass it on, none can leave an old
one in place, and it takes the same room in every build.
"""

import functools
import hashlib
import operator
from collections.abc import Sequence

from hil.errors import InputError
from hil.images.segments import Segment

PLACEHOLDER = b"unstamped-hil-build-id"
"""The text of hil_build_id in firmware/export/identity.c."""

_MCUBOOT_MAGIC = (0x96F3B83D).to_bytes(4, "little")
# esptool's manual, "Firmware Image Format".
_ESP_MAGIC, _ESP_HEADER_BYTES, _ESP_CHECKSUM_SEED, _ESP_SECTOR = 0xE9, 24, 0xEF, 0x1000


def with_id(content: bytes, build_id: str) -> bytes:
    return content.replace(PLACEHOLDER, build_id.encode().ljust(len(PLACEHOLDER), b"\0"))


def stamped(
    segments: Sequence[Segment], build_id: str, name: object, *, is_espressif: bool
) -> tuple[Segment, ...]:
    """Return the segments with the id in them. Raises InputError if it has no one place there."""
    count = sum(data.count(PLACEHOLDER) for _, data in segments)
    if not count:
        raise InputError(
            f"{name}: the image has no place for a build id, so nothing could prove that it runs. "
            "Link it with the identity.c that `hil export-harness` writes, in place of a "
            "hil_build_id of your own, and call hil_serve."
        )
    if count > 1:
        raise InputError(
            f"{name}: the image holds the harness {count} times, so a build id could not prove "
            "which of them runs. Link it once."
        )
    [old] = (segment for segment in segments if PLACEHOLDER in segment.data)
    if old.data.startswith(_MCUBOOT_MAGIC):
        raise InputError(
            f"{name}: the image is signed for MCUboot, and the build id would break its signature. "
            "Build the benchmark without the bootloader."
        )
    data = with_id(old.data, build_id)
    new = Segment(old.address, _sealed(data, old.data.index(PLACEHOLDER)) if is_espressif else data)
    return tuple(new if segment is old else segment for segment in segments)


def _esp_parts(content: bytes, start: int) -> list[range]:
    """Return where the data of each segment lies, if an Espressif image starts here."""
    parts, at = [], start + _ESP_HEADER_BYTES
    for _ in range(content[start + 1] if content[start] == _ESP_MAGIC else 0):
        size = int.from_bytes(content[at + 4 : at + 8], "little")
        parts.append(range(at + 8, at := at + 8 + size))
    return parts if at < len(content) else []


def _sealed(content: bytes, changed: int) -> bytes:
    """Renew the checksum and the hash of the Espressif image around the byte that has changed.

    A merged file has a bootloader before that image.
    """
    for start in range(0, changed, _ESP_SECTOR):
        parts = _esp_parts(content, start)
        if any(changed in part for part in parts):
            data = b"".join(content[part.start : part.stop] for part in parts)
            checksum = functools.reduce(operator.xor, data, _ESP_CHECKSUM_SEED)
            image = content[start : parts[-1].stop | 15] + bytes([checksum])
            if content[start + _ESP_HEADER_BYTES - 1]:
                image += hashlib.sha256(image).digest()
            return content[:start] + image + content[start + len(image) :]
    return content
