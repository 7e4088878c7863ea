"""A digest of an image's code that stays the same when only its constants change.

A larger model moves all that lies behind it, and the code holds the addresses of those things. So
each word that is an address counts as what it points at. An address that is spread over several
instructions is not recognised, and its moving counts as a change of the code.
"""

import bisect
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from elftools.elf.constants import SH_FLAGS

from hil.images.elf import read_elf, read_symbols
from hil.text import digest

_WORD = 4
_IDF_PAGE = 1 << 16
"""ESP-IDF rounds the end of its constants up to a page, and so has addresses beyond them."""
_MOST_TEXT = 16
"""What has no name is known by so many of its first bytes, or by those up to a string's end."""


class _Memory:
    """Says what lies at the addresses of an image."""

    def __init__(self, elf: Any) -> None:
        every = read_symbols(elf)
        symbols = [x for x in every if x.address and x.name[:1] not in ("", "$")]
        self.functions = [x for x in symbols if x.is_function and x.size]
        self._sized = sorted((x.address, x.size, x.name) for x in symbols if x.size)
        self._labels = {x.address: x.name for x in sorted(symbols, key=lambda x: x.name)}
        self.sections = {
            index: section
            for index, section in enumerate(elf.iter_sections())
            if section["sh_flags"] & SH_FLAGS.SHF_ALLOC
        }
        # On Arm, "$t" marks where instructions begin, and "$d" where data does.
        marks = (x for x in every if x.name[:2] in ("$t", "$d") and x.section in self.sections)
        self._marks = sorted((mark.address, mark.name[:2]) for mark in marks)
        constants = elf.get_section_by_name(".flash.rodata")
        self._idf_end = constants["sh_addr"] + constants["sh_size"] if constants else 0
        self._contents: dict[int, bytes] = {
            section["sh_addr"]: section.data()
            for section in self.sections.values()
            if section["sh_type"] != "SHT_NOBITS" and section["sh_size"]
        }

    def read(self, address: int, size: int) -> bytes:
        for start, content in self._contents.items():
            if 0 <= address - start < len(content):
                return content[address - start : address - start + size]
        return b""

    def _is_instruction(self, address: int) -> bool:
        after = bisect.bisect(self._marks, address, key=lambda mark: mark[0])
        return after > 0 and self._marks[after - 1][1] == "$t"

    def _meaning(self, word: int) -> bytes:
        if after := bisect.bisect(self._sized, word, key=lambda symbol: symbol[0]):
            start, size, name = self._sized[after - 1]
            if word < start + size:
                return f"{name}+{word - start}".encode()
        if word in self._labels:
            return self._labels[word].encode()
        if content := self.read(word, _MOST_TEXT):
            return b'"%s"' % content.partition(b"\0")[0]
        if self._idf_end and 0 <= word - self._idf_end <= _IDF_PAGE:
            return b"end+%d" % (word - self._idf_end)
        return b"%d" % word

    def without_addresses(self, start: int, size: int) -> bytes:
        """Return a digest of a stretch of code, in which each address counts by its meaning."""
        content, skipped = self.read(start, size), -start % _WORD
        body = content[skipped:]
        whole = len(body) - len(body) % _WORD
        words = np.frombuffer(body[:whole], "<u4").tolist()
        meanings = b" ".join(
            b"%d" % word if self._is_instruction(address) else self._meaning(word)
            for address, word in zip(itertools.count(start + skipped, _WORD), words)
        )
        return digest(content[:skipped], meanings, body[whole:]).encode()


def _stretches(elf: Any, memory: _Memory) -> Iterator[tuple[int, int]]:
    """Yield the address and the size of each stretch of code, with its literals."""
    if elf["e_machine"] == "EM_XTENSA":
        # Its literals lie between the functions, and its constants in other sections.
        for section in memory.sections.values():
            if section["sh_flags"] & SH_FLAGS.SHF_EXECINSTR:
                yield section["sh_addr"], section["sh_size"]
    else:
        # The low bit of an address says "Thumb".
        yield from {(function.address & ~1, function.size) for function in memory.functions}


def code_digest(path: Path) -> str | None:
    """Return None if the file is stripped of the symbols that tell its code from its constants."""
    elf = read_elf(path)
    memory = _Memory(elf)
    if not memory.functions:
        return None
    parts = [memory.without_addresses(*stretch) for stretch in _stretches(elf, memory)]
    return digest(*sorted(parts), length=8)
