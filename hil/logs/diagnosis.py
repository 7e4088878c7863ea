"""What ROMs, operating systems and libraries print when something goes wrong."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    name: str
    message: str
    is_subjects_fault: bool = True
    pc: int | None = None
    missing_bytes: int | None = None


@dataclass(frozen=True)
class _Sign:
    literal: str
    """The text that is searched for first, which is many times faster than a pattern."""
    rest: str
    """A pattern for what follows it."""
    name: str
    message: str
    """This and the name are formatted with the pattern's groups."""
    is_subjects_fault: bool = True


_HEX = r"0x(?P<pc>[0-9a-fA-F]{8})"
_MISSING = r"[a-z ]*\. Requested: \d+, available:? \d+, missing: (?P<missing>\d+)"
_ARENA = ("arena too small", "arena too small: it needs at least {missing:,} bytes more")
_OPERATOR = ("missing operator {op}", "missing operator: the resolver has no {op}")
_ESP_PC = rf"(?:(?s:.{{0,400}}?)\b(?:ME)?PC +: {_HEX})?"
_BROWNOUT = ("brownout", "brownout: the supply sagged. Use a better cable or a powered hub", False)

_SIGNS = (
    _Sign("Failed to ", f"(?:allocate|resize|set head){_MISSING}", *_ARENA),
    _Sign("Arena size is too small", r"\D*(?P<needed>\d+) but only (?P<had>\d+)", *_ARENA),
    _Sign("Didn't find op for builtin opcode '", r"(?P<op>\w{1,60})'", *_OPERATOR),
    _Sign(
        "Failed to ",
        r"get registration from op code",
        "missing operator",
        "missing operator: the resolver lacks one of the model's",
    ),
    _Sign(
        " (number ",
        r"(?P<index>\d+)f?\) failed to (?P<step>prepare|invoke)",
        "{step} failed",
        "TFLM failed to {step} layer {index}",
    ),
    _Sign("Failed starting model allocation", "", "set-up failed", "TFLM cannot set the model up"),
    _Sign("AllocateTensors", r"(?:\(\))? failed", "set-up failed", "AllocateTensors failed"),
    _Sign("Invoke failed", "", "invoke failed", "the inference failed"),
    _Sign("interpreter invocation failed", "", "invoke failed", "the inference failed"),
    _Sign("MicroProfiler errored out", "", "profiler full", "TFLM's profiler has too many events"),
    _Sign(
        "Guru Meditation Error",
        rf"[^(\n]*\((?P<cause>[^)\n]{{1,80}})\){_ESP_PC}",
        "panic",
        "crashed: ESP panic ({cause})",
    ),
    _Sign("abort() was called at PC ", _HEX, "panic", "crashed: ESP panic (abort)"),
    _Sign(
        "A stack overflow in task ",
        r"(?P<task>\S{1,40})",
        "panic",
        "crashed: stack overflow of the task {task}",
    ),
    _Sign(
        "Task watchdog got triggered",
        "",
        "watchdog",
        "the task watchdog fired, so the times are void. Turn it off for benchmarks",
        False,
    ),
    _Sign(
        "rst:0x", r"\w+ \((?P<cause>TG\dWDT\w+)", "watchdog", "a watchdog reset the chip ({cause})"
    ),
    _Sign("Brownout detector was triggered", "", *_BROWNOUT),
    _Sign("rst:0x", r"\w+ \(\w*BROWN_?OUT", *_BROWNOUT),
    _Sign(
        "waiting for download",
        r"(?!(?s:.*?)rst:0x)",
        "download mode",
        "the chip is stuck in download mode. Release its BOOT button, or press RESET",
        False,
    ),
    _Sign(
        "***** ",
        rf"(?P<kind>[A-Z]+) FAULT \*+(?:(?s:.{{0,3000}}?)\(r15/pc\): {_HEX})?",
        "Zephyr fault",
        "crashed: Zephyr {kind} fault",
    ),
    _Sign(
        "ZEPHYR FATAL ERROR ",
        r"\d+: (?P<cause>[\w ]{1,40}?)(?: on CPU|\s*$)",
        "Zephyr fault",
        "crashed: Zephyr fatal error ({cause})",
    ),
    _Sign(
        "MbedOS Fault Handler",
        r"(?s:.{0,200}?)FaultType: (?P<kind>\w{1,40})"
        r"(?:(?s:.{0,1000}?)\bPC *: (?P<pc>[0-9A-F]{8}))?",
        "Mbed fault",
        "crashed: Mbed OS {kind}",
    ),
    _Sign(
        "e-[",
        r"(?<![\w-]e-\[)(?P<text>[^\n]{1,200})\]",
        "firmware error",
        "the firmware says: {text}",
    ),
)

_BOOT_BANNERS = ("rst:0x", "*** Booting Zephyr OS")
_BOOT_LOOP = 3
_MAX_FALSE_STARTS = 10_000


def _find(sign: _Sign, text: str, end: int) -> re.Match[str] | None:
    pattern, at = None, -1
    for _ in range(_MAX_FALSE_STARTS):
        if (at := text.find(sign.literal, at + 1, end + len(sign.literal))) < 0:
            break
        pattern = pattern or re.compile(re.escape(sign.literal) + sign.rest, re.MULTILINE)
        if match := pattern.match(text, at):
            return match
    return None


def diagnose(text: str) -> Finding | None:
    """Return the first trouble in the text; what follows it is usually its effect."""
    first = None
    for sign in _SIGNS:
        if match := _find(sign, text, first[0].start() - 1 if first else len(text)):
            first = match, sign
    if first is None:
        return None
    groups, sign = first[0].groupdict(), first[1]
    missing = (
        int(groups["needed"]) - int(groups["had"]) if "needed" in groups else groups.get("missing")
    )
    values = groups | {"missing": None if missing is None else int(missing)}
    return Finding(
        sign.name.format_map(values),
        sign.message.format_map(values),
        sign.is_subjects_fault,
        int(groups["pc"], 16) if groups.get("pc") else None,
        None if missing is None else int(missing),
    )


def boot_loop(text: str) -> Finding | None:
    boots = max(map(text.count, _BOOT_BANNERS))
    if boots < _BOOT_LOOP:
        return None
    return Finding("boot loop", f"boot loop: the chip started {boots} times and measured nothing")


def cut_short(where: str) -> Finding:
    return Finding("cut short", f"the log is cut short {where}", is_subjects_fault=False)
