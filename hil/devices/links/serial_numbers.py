"""The serial numbers of probes and meters. pyOCD's worker imports this, so it imports nothing."""


def same_serial(a: str, b: str) -> bool:
    """Compare serial numbers. A J-Link pads its own with zeros on USB, and not in its library."""
    return a.lstrip("0").casefold() == b.lstrip("0").casefold()
