"""One synthetic rack's site, with every kind of trouble at once, used as a reader would use it."""

import datetime
import re
import subprocess
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect

from hil.gate.review import review
from hil.gate.verdict import Unjudged
from hil.measurement import Estimate, Latency, SampleResult, Score, StageResult
from hil.report import site
from hil.report.latest import of_history
from hil.report.nights import LONGEST, nights_of
from hil.store.history import History
from hil.store.result import Failure, Result
from support.browser import watched
from support.project import UserProject
from support.results import layer, measured, result_of, samples, store, verdicts
from support.traces import energy

BASE, NIGHTS, HOUR = 1_000_000, 30, 1 / 24
RED = [f"board-{at}" for at in (1, 2, 3, 4, 10)]
LOG = b"".join(b"line %d \xc3\xa9 <b>\n" % at for at in range(30_000))
NO_DEVICE = Failure(blame="farm", message="no device found.", whole_board=True)
PHONE = {"viewport": {"width": 390, "height": 700}, "has_touch": True}
LATEST = "latest.html"


def timed(ticks, board="board", benchmark="kws", code="a", **more):
    parts = {"samples": samples(4), "layers": [layer(0, ticks=ticks)], **more}
    provenance = {"source src/conv.c": code}
    return measured([ticks], board=board, benchmark=benchmark, provenance=provenance, **parts)


def on(board, ticks=BASE, benchmark="kws", code="a", **more):
    return result_of(timed(ticks, board, benchmark, code, **more), timed(BASE, board, benchmark))


def of_many_classes(is_after):
    """Of 14 classes, w1 was always taken for w2 once. Now w3 is taken for w5, and w7 is right."""
    mistakes = {1: 2} | ({3: 5, 17: 5} if is_after else {7: 8})
    rows = [
        SampleResult(
            name=f"row {at}",
            label=f"w{at % 14}",
            answer=f"w{mistakes.get(at, at % 14)}",
            matches=True,
        )
        for at in range(56)
    ]
    return timed(BASE, "board-5", "words", samples=rows)


def metered(scale):
    estimate = Estimate(cycles=725_000, instructions=1, clock_mhz=1, span=(0.9, 1.1), basis="")
    found = timed(round(BASE * scale), "twin", virtual=True, estimate=estimate)
    return found.with_energy(energy(seconds=scale, is_synthetic=True))


def budgeted():
    stages = [StageResult(name="front", latency=Latency(runs=[4000]))]
    scores = {"false_alarms_an_hour": Score(value=0.5, better="lower", is_share=False)}
    scores["misses"] = Score(value=0.02, better="lower")
    now = timed(BASE, "board-6", "wake", stages=stages, scores=scores, samples=[])
    budgets = {"stages": {"front": {"latency_instructions": 4321}}, "scores": {"misses": "5%"}}
    budgets |= {"latency_ms": 9, "latency_cycles": 9}
    return result_of(now, now).changed(verdicts=verdicts(now, now, budget=budgets))


def build(root):
    """Red from the 28th night, which has two commits, and worse on board-1 in the last."""
    project, runs = UserProject(root), root / "reports/runs"
    commits = [project.commit("Start")]
    for subject, file in [
        ("Unroll the loop", "src/conv.c"),
        ("Add a README", "README.md"),
        ("Unroll it again", "src/conv.c"),
    ]:
        project.write(file, subject)
        commits.append(project.commit(subject))
    npu = timed(BASE, "npu", runtime="vela", unit="estimated cycles", is_only_compiled=True)
    for night in range(NIGHTS):
        late = max(night - 26, 0)
        header = {"commit": commits[[0, 2, 2, 3][late]]}
        for board in RED:
            ticks = BASE + 50_000 * bool(late) * (2 if late == 3 and board == RED[0] else 1)
            kws = on(board, ticks, code="b" if late else "a")
            store(runs, night, kws, on(board, benchmark="vww"), **header)
        store(runs, night, on("board-7", BASE + 30 * night), **header)
        store(runs, night, result_of(npu, npu), **header)
    last = NIGHTS - 1
    store(runs, last - 3 * HOUR, on("board-8"), commit=commits[0], id="early")
    store(runs, last - 2 * HOUR, on("board-7", BASE + 840), id="repeated", **header)
    words = result_of(of_many_classes(True), of_many_classes(False), serial_log=LOG)
    store(runs, last, words, **header)
    store(runs, last, result_of(metered(1.1), metered(1), virtual=True), **header)
    store(runs, last, budgeted(), unjudged=[Unjudged(what="x.json", reason="no result")], **header)
    sick = {"board": "sick", "runtime": "builtin", "failure": NO_DEVICE}
    store(runs, last, *(Result(benchmark=x, **sick) for x in ("kws", "vww")), **header)
    # A later run of an earlier commit does not make that commit the newest.
    store(runs, last + HOUR, on("board-9"), commit=commits[1], id="late")
    history, folder = History([runs]), root / "reports/html"
    with pytest.MonkeyPatch.context() as patch, site.locked(folder):
        patch.setattr(site, "PAGED_RESULTS", 4)
        site.write_site(history, of_history(history, "", ["silent"], root), folder)
    return SimpleNamespace(project=project, folder=folder, commits=[x[:10] for x in commits])


@pytest.fixture(scope="module")
def rack(tmp_path_factory):
    return build(tmp_path_factory.mktemp("rack") / "project")


@pytest.fixture
def visit(rack, request):
    with watched(**getattr(request, "param", {})) as page:

        def go(address):
            page.goto("about:blank")
            page.goto(address if "://" in address else f"{rack.folder.as_uri()}/{address}")
            return page

        yield go


on_a_phone = pytest.mark.parametrize("visit", [PHONE], indirect=True, ids=["phone"])


def section(page, board, benchmark="kws"):
    return page.locator(f"[id='{board}/builtin/{benchmark}']")


@pytest.mark.parametrize("visit", [{}, PHONE], indirect=True, ids=["laptop", "phone"])
def test_every_regression_has_a_line_on_the_first_screen(visit):
    page = visit(LATEST)
    lines = page.locator("#regressions li")
    expect(lines).to_have_count(7)
    expect(lines.last).to_be_in_viewport(ratio=1)
    expect(lines.filter(has_text="twin-virtual")).to_contain_text("synthetic", use_inner_text=True)
    assert "conv.c" not in page.inner_text("#regressions")


def test_results_share_a_range_that_ends_where_they_became_as_bad_as_they_are(visit, rack):
    page, (start, first, readme, second) = visit(LATEST), rack.commits
    once, twice = (page.locator("#causes > ul > li", has_text=x) for x in ("-2 (", "-1 ("))
    expect(once.locator(".commits li")).to_have_text(
        [f"{first} Unroll the loop changes src/conv.c", f"{readme} Add a README"]
    )
    assert once.text_content().count("what changed") == 1
    assert once.locator(".where").count() == 4
    expect(twice.locator(".commits b")).to_contain_text(["Unroll it again", "Unroll the loop"])
    expect(section(page, "board-1")).to_contain_text(f"hil bisect {start} {second} ")
    expect(section(page, "board-2")).to_contain_text(f"hil bisect {start} {readme} ")


def test_a_result_of_an_older_commit_is_not_green(visit, rack):
    page = visit(f"{LATEST}?verdict=older commit#board-8/builtin/kws")
    expect(page.locator("#matrix tbody th:visible")).to_contain_text(["board-8", "board-9"])
    assert page.locator("[data-outcome=passed]:is(a, h2 *):visible").count() == 0
    expect(page.locator(".older").first).to_contain_text(f"nothing about {rack.commits[-1]}")
    expect(section(page, "board-8").locator(".changed")).to_contain_text(f"by {rack.commits[0]}")
    expect(page.locator("#tally")).to_contain_text("2 results of an older commit")


def test_figures_have_their_units_and_say_why_they_disagree(visit):
    twin = section(visit(LATEST), "twin-virtual")
    expect(twin.locator(".message", has_text="energy reg")).to_contain_text("+100,000 instructions")
    expect(twin.locator(".estimate")).to_contain_text("725 ms")
    expect(twin.locator("dd.energy")).to_contain_text("330 uJ")
    expect(twin.locator("dd.power")).to_contain_text(re.compile(r"\(30 mW\).* 11 ms .*emulator's"))
    row = visit("night3-board-1.html").locator("#brief tbody tr").first
    expect(row).to_contain_text(re.compile("000 instructions.*1,000 bytes50,000 bytes"))


def test_every_budget_is_shown(visit):
    rows = section(visit(LATEST), "board-6", "wake").locator(".metrics tr")
    for name, budget in [("stage front", "4,321"), ("misses", "5.0%")]:
        expect(rows.filter(has_text=name).locator("[data-label=budget]")).to_have_text(budget)


def test_the_counts_are_those_of_what_is_shown(visit):
    page = visit(LATEST)
    counts = page.locator("#counts a:visible")
    expect(counts).to_have_text(["7 regressions", "3 errors", "1 drifting", "3 not judged"])
    expect(page.locator("#unjudged li")).to_have_count(3)
    expect(page.locator("#errors li")).to_contain_text(["never reported", "sick, 2 results"])
    page.select_option("[name=board]", "board-8")
    expect(counts).to_have_text(["1 not judged"])
    expect(page.locator("#filter span")).to_have_text("1 of 19 results: 1 passed")
    expect(page.locator("#causes")).to_be_hidden()
    page.select_option("[name=board]", "silent")
    expect(page.locator("#matrix a:visible").first).to_have_text("never reported")
    expect(visit(f"{LATEST}?verdict=failed").locator(".result:visible")).to_have_count(7)


def test_the_index_gives_the_verdict_of_what_is_asked_for_and_shows_drift(visit):
    page = visit("index.html?benchmark=vww&verdict=failed")
    rows = page.locator("#runs tbody tr:visible")
    expect(rows).to_have_count(0)
    page.select_option("[name=verdict]", "")
    assert set(rows.locator("[data-outcome]").all_inner_texts()) == {"passed", "error"}
    page.get_by_role("button", name="Clear").click()
    expect(rows.filter(has_text="kws regressed").locator("[data-outcome=failed]")).to_have_count(16)
    page.select_option("[name=verdict]", "drifting")
    expect(rows.filter(has_text="night29-board-7")).to_contain_text("kws latency drifts +0.0")


def test_every_page_says_that_a_model_was_only_compiled(visit, rack):
    night = min(rack.folder.glob("night.*")).name
    for name in (LATEST, "index.html", night, "night0-npu.html", "night29-npu.html"):
        row = visit(f"{name}?board=npu").locator("tbody tr:visible", has_text="npu").first
        expect(row).to_contain_text("compiled, not run")


def test_the_address_is_the_whole_state_and_back_returns_to_it(visit):
    page = visit(LATEST)
    shown = page.locator(".result[open]:visible > summary")
    page.click("#matrix [href='#board-2/builtin/vww']")
    section(page, "board-2").locator("summary").first.click()
    section(page, "board-2", "vww").get_by_text("Confusion matrix").click()
    section(page, "board-2", "vww").get_by_role("button", name="share").click()
    page.select_option("[name=board]", "board-2")
    page.select_option("[name=board]", "board-3")
    expect(shown).to_contain_text(["kws on board-3"])
    other = page.url
    page.go_back()
    for _ in ("after Back", "opened anew"):
        expect(page.locator("[name=board]")).to_have_value("board-2")
        expect(shown).to_contain_text(["vww on board-2"])
        expect(shown).to_have_count(1)
        expect(page.locator(".confusion:visible")).to_have_count(1)
        expect(page.locator("[aria-sort=descending]")).to_have_text("share")
        visit(page.url)
    expect(visit(other).locator("[name=board]")).to_have_value("board-3")
    expect(shown).to_have_count(1)


def test_the_night_before_is_another_night_with_a_matrix_and_neighbours(visit):
    page = visit(LATEST)
    page.get_by_role("link", name="The night before: 2026-01-29").click()
    expect(page.locator("#tally")).to_have_text("5 regressed, 7 passed")
    for _ in range(2):
        page.click("[rel=prev]")
    expect(page).to_have_title("Passed, the night of 2026-01-27 - tinyml-hil")
    page.click("[rel=next]")
    page.locator("#matrix [data-outcome=regressed]").first.click()
    expect(page).to_have_title("Failed, run night27-board-1 - tinyml-hil")
    page.get_by_role("link", name="Its night").click()
    expect(page).to_have_title("Failed, the night of 2026-01-28 - tinyml-hil")


@settings(max_examples=50)
@given(nights=st.integers(2, 6), stray=st.integers(9 * 60, 21 * 60))
def test_a_run_by_day_splits_no_night(nights, stray):
    minutes = [1440 * night + at for night in range(nights) for at in range(60, 300, 30)]
    start = datetime.datetime(2026, 1, 1, tzinfo=datetime.UTC)
    runs = [
        SimpleNamespace(started=start + datetime.timedelta(minutes=at), night=at // 1440, at=at)
        for at in sorted([*minutes, stray])
    ]
    found = nights_of(runs)
    assert [run for night in found for run in night.runs] == runs
    assert all(night.runs[-1].started - night.runs[0].started <= LONGEST for night in found)
    own = [{run.night for run in night.runs if run.at != stray} for night in found]
    assert list(filter(None, own)) == [{night} for night in range(nights)]


def test_a_drift_fills_a_zoomed_trend_which_the_address_keeps(visit):
    page = visit(f"{LATEST}#board-7/builtin/kws")
    figure = section(page, "board-7").locator("figure").first
    assert figure.locator(".line").bounding_box()["height"] < 50
    figure.get_by_role("button", name="Zoom in").click()
    assert figure.locator(".line").bounding_box()["height"] > 90
    expect(figure.locator("text:not(.date)")).to_have_text(["1M", "1.0005M"])
    figure.get_by_role("button", name="Zoom in").click()
    visit(page.url)
    expect(figure.locator(".point")).to_have_count(15)
    figure.locator(".chart").press("Home")
    expect(figure.locator("output")).to_contain_text("01-01 00:00: 1,000,000 instructions")
    for _ in range(2):
        figure.get_by_role("button", name="Zoom out").click()
    expect(figure.locator(".point")).to_have_count(31)
    assert "zoom" not in page.url


@on_a_phone
def test_a_finger_scrubs_a_trend_and_stays_on_the_page(visit):
    page = visit(f"{LATEST}#board-7/builtin/kws")
    figure = section(page, "board-7").locator("figure").first
    figure.evaluate("(figure) => figure.querySelector('.chart').scrollIntoView(false)")
    expect(figure.locator("output")).to_be_in_viewport(ratio=1)
    box, touch = figure.locator(".chart").bounding_box(), page.context.new_cdp_session(page)
    for kind, x in [("Start", 300), ("Move", 200), ("Move", 100), ("Move", 20), ("End", None)]:
        points = [{"x": x, "y": box["y"] + 50}] if x else []
        touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    expect(figure.locator("output")).to_contain_text("run night0-board-7")
    figure.locator(".chart").tap()
    expect(figure.locator("output")).to_contain_text(re.compile(r"run night1\d-"))
    figure.locator("output a").tap()
    expect(page).to_have_title(re.compile(r"run night1\d-board-7"))


def test_the_confusion_matrix_marks_what_moved_and_samples_need_no_picture(visit):
    words = section(visit(LATEST), "board-5", "words")
    words.get_by_role("link", name="see the samples that flipped").click()
    expect(words.locator(".flipped figure").first).to_be_in_viewport()
    expect(words.locator(".flipped figure")).to_contain_text(["w3, taken for w5"] * 2 + ["right"])
    moved = {
        row.locator("th").text_content(): row.locator(".moved").all_text_contents()
        for row in words.locator(".confusion tr:has(.moved)").all()
    }
    assert moved == {"w3": ["2 -2", "2 +2"], "w7": ["4 +1"]}
    expect(words.locator(".classes")).to_contain_text("50.0% (-50.0 pt)w5 (2, 2 new)")


def test_a_log_that_is_cut_leads_to_the_whole_of_it(visit):
    for name in (LATEST, "night29-board-5.html"):
        page = visit(name)
        page.get_by_text("Serial log").click()
        assert "line 15000 " not in page.text_content(".log")
        page.get_by_role("link", name="Open the whole log").click()
        page.wait_for_url("**/*.txt")
        assert page.text_content("pre") == LOG.decode()


@on_a_phone
def test_a_phone_shows_the_result_that_a_link_opens_and_the_whole_name_in_the_filter(visit):
    page = visit("night3-board-10.html")
    page.set_viewport_size({"width": 390, "height": 200})
    visit("night3-board-10.html#board-10/builtin/kws")
    heading = page.locator("tr:target th")
    assert heading.evaluate(
        "(x) => { const at = x.getBoundingClientRect();"
        "return document.elementFromPoint(at.x + 5, at.y + 5) === x }"
    )
    select = visit(f"{LATEST}?board=board-10").locator("[name=board]")
    width = select.bounding_box()["width"]
    select.evaluate("(x) => x.style = 'flex: none; width: auto; max-width: none'")
    assert width >= select.bounding_box()["width"]


def test_every_printed_page_has_the_headings_of_its_table(visit):
    pdf = visit("index.html").pdf()
    text = subprocess.check_output(["pdftotext", "-layout", "-", "-"], input=pdf).decode()
    sheets = [sheet for sheet in text.split("\f") if "-board-" in sheet]
    assert len(sheets) > 2
    assert all(re.search("started +verdict +boards", sheet) for sheet in sheets)


def test_a_comparison_opens_with_both_sides_and_no_alarm(visit, project):
    slow, fast = timed(5 * BASE), timed(BASE, runtime="builtin-dsp", arena_bytes=1016)
    recorded = result_of(fast, fast, recorded=True, changes=review(None, fast))
    store(project.root / "reports/runs", 0, result_of(slow), recorded)
    project.hil("compare", "builtin", "builtin-dsp", "--html", "both.html")
    page = visit((project.root / "both.html").as_uri())
    expect(page.locator(".pair")).to_be_in_viewport(ratio=1)
    expect(page.locator(".pair tbody tr")).to_contain_text(
        [
            "5,000,000 instructions1,000,000 instructions -80.00% better",
            "100.0% of 4100.0% of 4",
            "1,000 bytes1,016 bytes +1.60% worse",
        ]
    )
    assert page.locator("h1[data-outcome], #regressions").count() == 0
    assert "recorded" not in page.inner_text("main")
