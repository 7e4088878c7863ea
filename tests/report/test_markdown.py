"""The Markdown summary of synthetic records, read as a Markdown parser reads it."""

import re

import pytest
from markdown_it import MarkdownIt

from hil.gate.review import review
from hil.measurement import Estimate, Latency, SampleResult, StageResult
from hil.report import latest, overview
from hil.report.markdown import Setting, summary
from hil.report.suspects import Suspects
from hil.store.commits import Commits, commits_since_change
from hil.store.history import History
from hil.store.record import read_run
from support.results import measured, result_of, store

SUBJECT = "@team `` </details> <img src=x> [a](https://example.com) #1 | **b** \x1b[2J\u2028# c"
BASELINE = "baselines/board.builtin.json"


@pytest.fixture
def summary_of(tmp_path):
    def write(*results, commit=None, **setting):
        run = read_run(store(tmp_path / "runs", 1, *results)).changed(commit=commit)
        return summary(overview.of_run(run), Setting(**setting))

    return write


def cells(text):
    html = MarkdownIt().enable("table").render(text)
    return re.findall(r"<td>(.*?)</td>", html)


def test_each_figure_has_its_unit_its_baseline_and_its_change(summary_of):
    text = summary_of(result_of(measured([1_250_000], flash_bytes=40_000), measured()))
    assert cells(text)[2:] == [
        "1,250,000 instructions<br>+25.00% from 1,000,000<br><strong>regressed</strong>",
        "100.0% of 200<br>unchanged",
        "1,000 bytes<br>unchanged",
        "40,000 bytes<br>-20.00% from 50,000<br>improved",
        "2,000 bytes<br>unchanged",
        "equal",
    ]


def test_a_first_run_shows_what_it_recorded(summary_of):
    now = measured()
    text = summary_of(result_of(now, now, recorded=True, changes=review(None, now)))
    assert cells(text)[1:5] == [
        "recorded",
        "1,000,000 instructions",
        "100.0% of 200",
        "1,000 bytes",
    ]
    assert "Replaced" not in text


def test_speed_with_wrong_outputs_is_no_gain_and_cannot_be_accepted(summary_of):
    wrong = measured([500_000], samples=[SampleResult(name="s", matches=False)])
    text = summary_of(result_of(wrong, measured()), accept_with="hil accept")
    assert cells(text)[2].endswith("-50.00% from 1,000,000<br>no credit: see the outputs")
    assert ("mprove" in text, "To accept" in text) == (False, False)


def test_stages_are_set_against_the_baseline_and_an_estimate_is_called_one(summary_of):
    before, now = (
        measured(stages=[StageResult(name="mfcc", latency=Latency(runs=[ticks]))])
        for ticks in (1000, 1500)
    )
    estimate = Estimate(cycles=10**6, instructions=1, clock_mhz=100, span=(0.8, 1.2), basis="")
    text = summary_of(result_of(now.changed(estimate=estimate), before))
    assert "`mfcc: 1,500 instructions, +50.00% from 1,000`" in text
    assert "an estimated 10 ms (8 to 12) at 100 MHz" in text


def test_the_subjects_since_the_baseline_stay_text_and_the_rest_is_counted(project, summary_of):
    project.write(BASELINE, "{}")
    start = project.commit("Record the baseline")
    for at in range(21):
        project.git("commit", "--quiet", "--allow-empty", "--message", f"Step {at}")
    end = project.commit(SUBJECT + "x" * 600)
    text = summary_of(result_of(measured([2e6]), measured()), commit=end, root=project.root)
    assert f"22 commits from the baseline's commit (`{start[:10]}`)" in text
    assert f"- and 2 more: `git log --no-merges {start[:10]}..{end[:10]}`" in text
    [line] = [token for token in MarkdownIt().parse(text) if "@team" in token.content]
    assert [(child.type, child.content[:16]) for child in line.children] == [
        ("code_inline", f"{end[:10]} @team"),
        ("text", " (cut short; the"),
    ]
    assert "\x1b" not in text


def test_a_shallow_clone_does_not_claim_that_there_are_no_commits(project, summary_of, tmp_path):
    project.write(BASELINE, "{}")
    project.commit("Record the baseline")
    end, shallow = project.commit("Slow it down"), tmp_path / "shallow"
    project.git("clone", "--quiet", "--depth=1", project.root.as_uri(), shallow)
    assert commits_since_change(project.root, BASELINE, end).count == 1
    text = summary_of(result_of(measured([2e6]), measured()), commit=end, root=shallow)
    assert "The commits are not known for `demo on board (builtin)`" in text


def test_drift_is_told_although_every_night_has_passed(tmp_path):
    for night in range(30):
        store(tmp_path, night, result_of(measured([1_000_000 + 30 * night]), measured()))
    text = summary(latest.of_history(History([tmp_path])))
    assert ("tinyml-hil: Passed" in text, "drifted by +0.0" in text) == (True, True)


def test_a_large_farm_fits_a_comment_and_says_what_is_left_out(summary_of):
    few = {"samples": [SampleResult(name="s", matches=True)]}
    results = [
        result_of(
            measured([2e6], board=f"b{at // 30}", benchmark=f"{'音' * 60}{at % 30}", **few),
            measured(**few),
        )
        for at in range(300)
    ]
    text = summary_of(*results, link="https://example.com/run (1)", accept_with="hil accept x")
    rest = r"See \[the report]\(https://example.com/run%20%281%29\) for (\d+) more (\w+)\."
    left = {noun: int(count) for count, noun in re.findall(rest, text)}
    assert len(text.encode()) <= 60_000
    assert left["results"] + text.count("+100.00% from 1,000,000<br>") == 300
    assert left.keys() == {"items", "results", "benchmarks"}
    assert "```sh\nhil accept x\n```" in text


def test_a_run_on_the_baselines_own_commit_blames_what_was_not_committed():
    suspects = Suspects(
        "{} to {}", Commits(start="abc", end="abc", count=0, subjects=()), is_dirty=True
    )
    assert suspects.opening("abc", "abc").startswith("no commit after abc, only changes that")
