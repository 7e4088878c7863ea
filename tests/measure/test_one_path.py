"""pytest, `hil run`, `hil accept` and `hil parse` give a case the same verdict in the same words.

Each case is a benchmark whose firmware prints a synthetic log, and that log saved in a file.
"""

import json
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass

import pytest

from hil.cli import main
from hil.logs.table import FORMATS
from support.project import UserProject

BOARD = "mps2-an386"
BASELINE = f"baselines/{BOARD}.own.json"
PATTERNS = [r"took (?P<latency>[\d.]+)", r"arena (?P<arena>\d+)", r"right (?P<accuracy>\d+)%"]
ROOM = 256
PRINTER = """
static const volatile char text[%d] = "TEXT";
static void start(void) {
  volatile unsigned *uart = (unsigned *)0x40004000;
  uart[4] = 16, uart[2] = 1;
  for (int at = 0; text[at]; at++) {
    while (uart[1] & 1) continue;
    uart[0] = text[at];
  }
  for (;;) continue;
}
__attribute__((section(".init"))) void *const vectors[] = {(void *)0x20001000, start};
"""


def log(*times, arena=900, right=90):
    lines = [f"took {time}" for time in times or ["5000 us"]]
    return "\n".join([*lines, f"arena {arena}", f"right {right}%", "done", ""])


def of_format(number):
    def rewrite(text):
        keys = "latency", "unit", "arena_bytes", "flash_bytes", "scores"
        return json.dumps({"format": number} | {key: json.loads(text)[key] for key in keys})

    return rewrite


@dataclass(frozen=True)
class Case:
    log: str
    words: str
    """What every way of judging says."""
    is_red: bool = True
    settings: str = ""
    stored: Callable[[str], str | None] = str
    """It turns the baseline of the usual log into the one that the case starts from."""
    recording: str = ""
    """What every way of recording says."""
    is_recorded: bool = True


OVER = "arena is over its budget (900 bytes; budget 800 bytes)"
SLOWER = "latency regressed 10.0% (5,000 -> 5,500 ticks; tolerance 1%"
LATER = "format 99 is from a later hil"
CASES = {
    "same": Case(log(), "", is_red=False),
    "within_the_default": Case(log("5040 us"), "", is_red=False),
    "slower": Case(log("5500 us"), SLOWER, recording="WORSE by 10.00%"),
    "faster": Case(log("4000 us"), "latency improved 20.0%", False, recording="better by 20.00%"),
    "within_its_tolerance": Case(log("5500 us"), "", False, 'tolerance.latency = "11%"'),
    "tolerance_of_the_board": Case(
        log("5040 us"), "tolerance 0.5%", settings=f'board.{BOARD}.tolerance.latency = "0.5%"'
    ),
    "one_slow_run": Case(
        log("5000 us", "9000 us", "5000 us", "5000 us", "5000 us"),
        "the worst latency regressed 80.0%",
    ),
    "less_accurate": Case(log(right=80), "accuracy regressed 10.0 points"),
    "over_budget": Case(
        log(), OVER, settings="budget.arena_bytes = 800", recording=OVER, is_recorded=False
    ),
    "budget_of_the_board": Case(
        log(),
        OVER,
        settings=f"board.{BOARD}.budget.arena_bytes = 800",
        recording=OVER,
        is_recorded=False,
    ),
    "budget_of_another_board": Case(log(), "", False, "board.esp32s3.budget.arena_bytes = 800"),
    "budget_in_another_unit": Case(
        log(), "budget.latency_ms: this device counts ticks", False, "budget.latency_ms = 1"
    ),
    "same_in_milliseconds": Case(log("5.0 ms"), "", is_red=False),
    "slower_in_seconds": Case(log("0.0055 s"), SLOWER),
    "other_unit": Case(
        log(),
        "the baseline counts cycles, and the device ticks",
        stored=lambda text: text.replace('"ticks"', '"cycles"', 1),
    ),
    "no_baseline": Case(log(), "latency has no baseline", stored=lambda text: None),
    "damaged": Case(
        log(),
        "damaged, or holds a merge conflict",
        stored=lambda text: f"<<<<<<< HEAD\n{text}",
        recording="NOT COMPARED, because the old file could not be read",
    ),
    "later_format": Case(log(), LATER, stored=of_format(99), recording=LATER, is_recorded=False),
    "format_1_same": Case(log(), "", is_red=False, stored=of_format(1)),
    "format_1_slower": Case(log("5500 us"), SLOWER, stored=of_format(1)),
    "format_2_same": Case(log(), "", is_red=False, stored=of_format(2)),
    "format_2_slower": Case(log("5500 us"), SLOWER, stored=of_format(2)),
}


class Table:
    """A project with every case in it. pytest has judged them all, and then recorded them all."""

    def __init__(self, folder):
        self.project = project = UserProject(folder / "project")
        project.write("hil.toml", "")
        self._image = compiled_printer(folder)
        self.write("usual", log(), "")
        assert project.pytest("--update-baselines").status == 0
        self._usual = (project.root / "suites/usual" / BASELINE).read_text()
        shutil.rmtree(project.root / "suites/usual")
        for name, case in CASES.items():
            self.write(name, case.log, case.settings)
            self.restore(name)
        project.pytest("--hil-strict")
        self.judged = {result.benchmark: result for result in project.last_run().results}
        project.pytest("--update-baselines")
        self.recorded = {result.benchmark: result for result in project.last_run().results}
        self.by_pytest = {name: self.stored(name) for name in CASES}

    def write(self, name, text, settings):
        image = 'image = [{ offset = 0, file = "image.bin" }]'
        table = f'[firmware]\n{image}\nend = "done"\npatterns = {json.dumps(PATTERNS)}\n'
        self.project.write(f"suites/{name}/benchmark.toml", f"{settings}\n{table}")
        self.project.write(f"suites/{name}/saved.log", text)
        blank, filled = (x.encode().ljust(ROOM, b"\0") for x in ("TEXT", text))
        path = self.project.root / "suites" / name / "image.bin"
        path.write_bytes(self._image.replace(blank, filled))

    def restore(self, name):
        (self.project.root / "suites" / name / BASELINE).unlink(missing_ok=True)
        if (text := CASES[name].stored(self._usual)) is not None:
            self.project.write(f"suites/{name}/{BASELINE}", text)

    def stored(self, name):
        """Return what a baseline has of the log."""
        content = json.loads((self.project.root / "suites" / name / BASELINE).read_text())
        return {key: content.get(key) for key in ("format", "latency", "unit", "scores", "worst")}


def compiled_printer(folder):
    compiler = "arm-none-eabi-gcc -mthumb -mcpu=cortex-m4 -O1 -nostdlib -xc - -o printer.elf"
    placing = "-Wl,--section-start=.init=0,-Ttext=0x100,-e0"
    subprocess.run([*compiler.split(), placing], input=PRINTER % ROOM, text=True, cwd=folder)
    copy = "arm-none-eabi-objcopy -j .init -j .text -j .rodata -j .data -Obinary printer.elf a.bin"
    subprocess.run(copy.split(), cwd=folder, check=True)
    return (folder / "a.bin").read_bytes()


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return Table(tmp_path_factory.mktemp("one-path"))


@pytest.fixture
def hil(table, monkeypatch, capsys):
    monkeypatch.chdir(table.project.root)
    monkeypatch.setattr("signal.signal", lambda *arguments: None)

    def run(*words):
        status = main(list(words))
        return status, "".join(capsys.readouterr())

    return run


def parsing(name, *more):
    return "parse", f"suites/{name}/saved.log", "--benchmark", f"suites/{name}", *more


def sentences_of(result):
    """Return all that pytest has said of a result."""
    if result.failure:
        return [result.failure.message.partition(".json: ")[2]]
    said = [verdict.summary for verdict in result.verdicts.values() if verdict.summary]
    # A saved log tells nothing of the image's size.
    said = [line for line in said if not line.startswith("flash")]
    gaps = [gap for gap in result.unjudged if gap.asked]
    return [*said, *map(str, gaps)]


def test_every_way_of_judging_agrees(table, hil):
    for name, case in CASES.items():
        table.restore(name)
        result, against = table.judged[name], ("--baseline", f"suites/{name}/{BASELINE}")
        sentences = sentences_of(result)
        assert result.fails(strict=True) == case.is_red, (name, sentences)
        assert case.words in "\n".join(sentences), (name, sentences)
        for command in (("run", f"suites/{name}"), parsing(name)):
            status, said = hil(*command, "--board", BOARD, *against)
            assert status == (2 if result.failure else case.is_red), (command, said)
            assert all(sentence in said for sentence in sentences), (command, sentences, said)


def test_every_way_of_recording_agrees(table, hil):
    for name, case in CASES.items():
        result, file = table.recorded[name], f"suites/{name}/{BASELINE}"
        remarks = [change.remark for change in result.changes if change.name != "flash"]
        sentences = sentences_of(result) if result.failure else [result.refusal, *remarks]
        assert result.recorded == case.is_recorded, name
        assert case.recording in "\n".join(sentences), (name, sentences)
        for command in (
            ("accept", "latest", "--benchmark", name),
            parsing(name, "--board", BOARD, "--baseline", file, "--update-baseline"),
        ):
            table.restore(name)
            status, said = hil(*command)
            assert (status == 0) == case.is_recorded, (command, said)
            assert all(sentence in said for sentence in sentences), (command, sentences, said)
            assert table.stored(name) == table.by_pytest[name], command


def test_a_budget_holds_with_no_baseline(hil):
    for command in (("run", "suites/over_budget"), parsing("over_budget")):
        status, said = hil(*command)
        assert (status, OVER in said, "no baseline" in said) == (1, True, False), said
    assert hil("run", "suites/slower")[0] == 0


@pytest.mark.parametrize("file", ["base.json", "esp32s3.own.json", "nrf52840dk.own.json"])
def test_only_the_option_says_which_board_a_log_is_from(project, file):
    limits = "[board.esp32s3]\nbudget.latency_ms = 1\n[board.nrf52840dk]\nbudget.latency_ms = 9"
    firmware = f'[firmware]\nimage = "a.elf"\nend = "done"\npatterns = {json.dumps(PATTERNS)}'
    project.write("suites/net/benchmark.toml", f"{firmware}\n{limits}")
    project.write("suites/net/saved.log", log("5 ms"))
    command = parsing("net", "--baseline", file)
    assert project.hil(*command, "--board", "nrf52840dk", "--update-baseline").status == 0

    over = project.hil(*command, "--board", "esp32s3")
    assert (over.status, "over its budget (5,000 microseconds" in over.text) == (1, True)
    unnamed = project.hil(*command)
    assert unnamed.status == 1
    assert "budget.latency_ms under [board.esp32s3]" in unnamed.text
    assert "Give --board" in unnamed.text
    assert project.hil(*command, "--board", "esp32s4").status == 2


@pytest.mark.parametrize("name", FORMATS)
def test_a_benchmark_may_name_every_format_that_the_parser_has(project, name, capsys):
    firmware = f'[firmware]\nimage = "a.elf"\nend = "done"\npatterns = {json.dumps(PATTERNS)}'
    project.write("net/benchmark.toml", f'{firmware}\nlog = "{name}"')
    project.write("saved.log", log())
    words = ["parse", str(project.root / "saved.log"), "--benchmark", str(project.root / "net")]
    assert main(words) == 0
    assert "5,000" in capsys.readouterr().out


NEW_KINDS = '''
"""A subject whose image is a number in a file, and a dialect that takes that for its latency."""
from dataclasses import dataclass

from hil.config.firmware import DIALECTS
from hil.images.image import Firmware
from hil.measure.dialects import Measured, Raw, origin_of
from hil.measure.subjects import Subject
from hil.measure.subjects.table import SUBJECTS
from hil.measurement import Latency, Measurement, Timing
from hil.units import Unit


class Number(Subject):
    @staticmethod
    def is_of(job):
        return job.benchmark.model_path.suffix == ".number"

    @property
    def settings(self):
        return super().settings.changed(protocol="number")

    def firmware(self):
        return Firmware(build_id=self.job.benchmark.model_path.read_text(), provenance={})


@dataclass
class Prepared:
    job: object
    firmware: Firmware
    raw: Raw

    def analyse(self, raw):
        timing = Timing(unit=raw.unit, latency=Latency(runs=(int(raw.log),)))
        return Measured(Measurement.of(origin_of(self.job, self.firmware, raw, {}), timing))


def prepare(subject, ask):
    firmware = subject.firmware()
    return Prepared(subject.job, firmware, Raw(log=firmware.build_id.encode(), unit=Unit.TICKS))


SUBJECTS.insert(0, Number)
DIALECTS["number"] = __name__
'''


def test_a_new_subject_and_a_new_dialect_are_each_a_module_and_a_row(project):
    project.write("conftest.py", NEW_KINDS)
    project.write("suites/net/benchmark.toml", 'model = "net.number"')
    project.write("suites/net/net.number", "1000")
    project.pytest("--update-baselines").assert_all_passed(5)
    project.write("suites/net/net.number", "1100")
    [message] = project.pytest("--hil-strict").failed.values()
    assert "latency regressed 10.0% (1,000 -> 1,100 ticks" in message
