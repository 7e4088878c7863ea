"""A large night is written by two processes, unless hil runs beside other threads."""

import subprocess
import sys

from hil.report import site, timeline
from hil.report.latest import of_history
from hil.store.history import History
from support.results import layer, measured, result_of, store

BOARDS, BENCHMARKS, NIGHTS = 4, 15, 3

COUNTING_FORKS = """
import os
from hil.cli import main
os.cpu_count = lambda: 2
os.register_at_fork(before=lambda: print("fork"))
main(["report"])
"""
TROUBLE_IN_THE_COPY = """
import os, signal
from hil.system.forks import side_by_side
os.cpu_count, own = lambda: 2, os.getpid()
print(side_by_side(os.getpid, os.getppid) == (own, own))
print(side_by_side(int, lambda: os.getpid() == own or os.kill(os.getpid(), signal.SIGKILL)))
side_by_side(int, lambda: 1 / 0)
"""


def python(code, folder):
    return subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)


def store_night(runs, night):
    def at(ticks, board, benchmark):
        names = {"board": f"board{board}", "benchmark": f"benchmark{benchmark}"}
        return measured([ticks], layers=[layer(0, ticks=ticks)], **names)

    for board in range(BOARDS):
        pairs = [
            (at(1000 * (board + 1) + night * x, board, x), at(1000 * (board + 1), board, x))
            for x in range(BENCHMARKS)
        ]
        store(runs, night, *(result_of(*pair) for pair in pairs))


def test_a_night_that_two_processes_add_gives_the_site_that_one_writes_anew(tmp_path, monkeypatch):
    runs, added, anew = (tmp_path / "reports" / name for name in ("runs", "html", "anew"))

    def write_alone(folder):
        history = History([runs])
        with site.locked(folder):
            site.write_site(history, of_history(history, root=tmp_path), folder)

    for module in (site, timeline):
        monkeypatch.setattr(module, "WORTH_A_PROCESS", BOARDS * BENCHMARKS * NIGHTS)
    for night in range(NIGHTS - 1):
        store_night(runs, night)
    write_alone(added)
    store_night(runs, NIGHTS - 1)
    write_alone(anew)
    ended = python(COUNTING_FORKS, tmp_path)
    assert (ended.stdout.count("fork") >= 3, ended.stderr) == (True, "")
    assert "regressed" in ended.stdout
    ours, theirs = ({x.name: x.read_bytes() for x in y.glob("*.html")} for y in (added, anew))
    assert len(ours) == (BOARDS + 1) * NIGHTS + 2
    assert [name for name in ours | theirs if ours.get(name) != theirs.get(name)] == []


def test_what_fails_in_the_second_process_is_done_again_in_the_first(tmp_path):
    ended = python(TROUBLE_IN_THE_COPY, tmp_path)
    assert ended.stdout == "True\n(0, True)\n"
    assert ended.stderr.count("ZeroDivisionError") == 1
