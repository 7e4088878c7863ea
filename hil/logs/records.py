"""The wire format of the harness. See docs/protocol.md."""

import re
import zlib
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

VERSION = 1
MAX_LOG_BYTES = 256 << 20
MAX_LINE_BYTES = 32 << 20
MAX_REPLY_RECORDS = 100_000
PROMPT = b"hil>"
SIGN_OF_LIFE = b"."
ENDS = ("done", "error")

_LINE = re.compile(rb"(@hil\d{1,3} \d{1,10}\.\d{1,10} \w[^*@\r\n]*) \*([0-9a-f]{8})")

# base64.b85encode has "!", which starts a command, among its digits, and is twenty times slower.
_ZERO_DIGIT = ord("#")
_PLACES = 85 ** np.arange(4, -1, -1, dtype=np.uint32)


class Record(NamedTuple):
    exchange: int
    position: int
    kind: str
    fields: dict[str, str]
    version: int = VERSION

    def number(self, key: str) -> int:
        return int(self.fields[key], 0)


Reply = list[Record]
"""The records that answer one command, from `begin` to `done` or `error`."""


def _line(head: str, fields: Mapping[str, object]) -> bytes:
    body = (head + "".join(f" {key}={value}" for key, value in fields.items())).encode("ascii")
    return b"%s *%08x\r\n" % (body, zlib.crc32(body))


def encode_command(exchange: int, verb: str, fields: Mapping[str, object]) -> bytes:
    return _line(f"!hil{VERSION} {exchange} {verb}", fields)


def encode_record(exchange: int, position: int, kind: str, fields: Mapping[str, object]) -> bytes:
    return _line(f"@hil{VERSION} {exchange}.{position} {kind}", fields)


def encode_input(content: bytes) -> str:
    """Encode in base 85, padded with zeros to whole groups of four bytes."""
    words = np.frombuffer(content + bytes(-len(content) % 4), ">u4")
    digits = words[:, np.newaxis] // _PLACES % 85
    return str((digits + _ZERO_DIGIT).astype(np.uint8).tobytes(), "ascii")


def decode_input(text: str) -> bytes:
    """Decode base 85. The result keeps its padding."""
    digits = np.frombuffer(text.encode(), np.uint8).reshape(-1, len(_PLACES)) - _ZERO_DIGIT
    return (digits @ _PLACES).astype(">u4").tobytes()


def parse_fields(text: str) -> dict[str, str]:
    return {key: value for key, _, value in (word.partition("=") for word in text.split())}


def sift(log: bytes) -> tuple[list[bytes], bytes]:
    """Return the records whose CRC holds, less that CRC, and the text around all records."""
    parts = _LINE.split(log)
    pairs = zip(parts[1::3], parts[2::3], strict=True)
    return [body for body, crc in pairs if zlib.crc32(body) == int(crc, 16)], b"".join(parts[::3])


def decode_record(line: bytes) -> Record:
    tag, place, kind, *fields = line.decode("latin-1").split(" ", 3)
    exchange, position = map(int, place.split("."))
    return Record(exchange, position, kind, parse_fields("".join(fields)), int(tag[4:]))


def find_records(text: bytes) -> Iterator[Record]:
    return map(decode_record, sift(text)[0])


def is_whole(reply: Reply) -> bool:
    return reply[-1].kind in ENDS and all(r.position == at for at, r in enumerate(reply))


def other_text(log: bytes) -> str:
    """Return what the firmware printed beside its records, such as a library's messages."""
    return sift(log)[1].replace(PROMPT, b"").decode(errors="replace")


def split_evenly(data: bytes, count: int) -> list[bytes]:
    """Split an output of a batch into those of its samples."""
    size = len(data) // max(count, 1)
    return [data[at * size : (at + 1) * size] for at in range(count)]
