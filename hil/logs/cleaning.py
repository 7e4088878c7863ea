"""Taking off what terminals and people add to a log."""

import re

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]")
_TIME = r"(?:\d{4}-\d\d-\d\d[ T])?\d\d:\d\d:\d\d(?:[.,:]\d+)*Z?"
_PREFIX = re.compile(
    rf"\n(?:[ \t>\x00]+|\[{_TIME}\]|{_TIME}(?: ->)?|\[ *\d+\.\d+\]|\d{{5,}}\.\d{{3}} dut:)+"
)


def clean(log: bytes) -> str:
    """Return lines between newlines, with no colour codes, timestamps, quoting or indentation."""
    text = "\n" + log.decode("utf-8-sig", errors="replace").replace("\N{NO-BREAK SPACE}", " ")
    # The first comes twice for the "\r\r\n" of a terminal that adds its own "\r".
    for end in ("\r\n", "\r\n", "\n\r", "\r"):
        if "\r" in text:
            text = text.replace(end, "\n")
    if "\x1b" in text:
        text = _COLOUR.sub("", text)
    return _PREFIX.sub("\n", text)
