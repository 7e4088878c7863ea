"""The pages as one site, walked in a real browser from files."""

import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from playwright.sync_api import expect

from hil.gate.verdict import Unjudged
from hil.report import site, summarised
from hil.report.latest import of_history
from hil.report.links import anchor
from hil.report.overview import of_run
from hil.store import history as history_module
from hil.store.history import History
from hil.store.record import read_run
from hil.store.result import Failure, Result
from support.browser import watched
from support.results import layer, measured, result_of, samples, store

ODD = "a/b #1 <i>é"
BASE = 1_000_000
NO_DEVICE = Failure(blame="farm", message="no device found. " * 12, whole_board=True)


def on(board, ticks=BASE, benchmark="demo", flags="-O2", compiler="gcc 13", **more):
    def one(ticks, provenance, **more):
        names = {"board": board, "benchmark": benchmark, "provenance": provenance, "unit": "cycles"}
        return measured(
            [ticks], layers=[layer(0, ticks=ticks)], **names, **{"samples": samples(4)} | more
        )

    now = one(ticks, {"compiler flags": flags, "compiler": compiler}, **more)
    return result_of(now, one(BASE, {"compiler flags": "-O2", "compiler": "gcc 13"}))


def write(folder, **options):
    history = History([folder / "runs"])
    with site.locked(folder / "html"):
        site.write_site(history, of_history(history), folder / "html", **options)
    return folder / "html"


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """Twelve nights. esp-10 is red from the ninth, esp-2 drifts, and one board is gone at last."""
    folder = tmp_path_factory.mktemp("site")
    for night in range(12):
        made = {"compiler": "gcc 14" if night > 2 else "gcc 13", "flags": "-O2"}
        made |= {"flags": "-Os", "ticks": BASE + 50_000} if night > 8 else {}
        store(
            folder / "runs",
            night,
            *(on("esp-10", benchmark=x, **made) for x in ("demo", ODD, "k2", "k10")),
        )
        store(folder / "runs", night, on("esp-2", BASE + 700 * night), on("esp-2", benchmark=ODD))
        store(folder / "runs", night, on("esp-11"))
    store(
        folder / "runs",
        11,
        Result(benchmark="demo", board="sick", runtime="builtin", failure=NO_DEVICE),
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(site, "PAGED_RESULTS", 8)
        patch.setattr(summarised, "FIRST_ROWS", 20)
        return write(folder)


@pytest.fixture
def page():
    with watched() as page:
        yield page


def broken_links(folder):
    return {
        (path.name, name)
        for path in folder.glob("*.html")
        for name in re.findall(r'href="([\w.+-]+\.html)', path.read_text("utf-8"))
        if not (folder / name).is_file()
    }


def test_every_run_has_a_page_with_a_title_of_its_own_and_no_link_is_broken(pages):
    titles = [
        re.search("<title>(.*)</title>", x.read_text("utf-8"))[1] for x in pages.glob("*.html")
    ]
    assert len(titles) == len(set(titles)) == 37 + 12 + 2
    assert broken_links(pages) == set()


def test_a_red_result_leads_to_its_last_good_run_and_says_what_changed_since(pages, page):
    page.goto((pages / "latest.html").as_uri())
    first = page.locator("#causes li").first
    expect(first).to_contain_text("since the baseline: compiler gcc 13 -> gcc 14; compiler flags")
    expect(first).to_contain_text("since the last good run of latency: compiler flags -O2 -> -Os")
    first.get_by_role("link", name="night8-esp-10").first.click()
    expect(page).to_have_title("Passed, run night8-esp-10 - tinyml-hil")
    expect(page.locator(".result[open] h2")).to_have_text(f"{ODD} on esp-10 (builtin): passed")
    page.click("[rel=next]")
    expect(page).to_have_title("Failed, run night9-esp-10 - tinyml-hil")


def test_a_point_of_a_trend_opens_its_run_by_key_and_by_click(pages, page):
    address = f"{(pages / 'latest.html').as_uri()}#esp-2/builtin/demo"
    page.goto(address)
    chart = page.locator("[id='esp-2/builtin/demo'] .chart").first
    expect(chart.locator(".date").first).to_have_text("2026-01-01")
    for key in ("Home", "ArrowRight", "Enter"):
        chart.press(key)
    expect(page).to_have_title("Passed, run night1-esp-2 - tinyml-hil")
    expect(page.locator("#brief tr:target")).to_contain_text("1,000,700 cycles")
    page.goto(address)
    chart.locator(".point").nth(4).click(force=True)
    expect(page).to_have_title("Passed, run night4-esp-2 - tinyml-hil")


def test_a_link_opens_a_folded_result_every_time(pages, page):
    page.goto(f"{(pages / 'latest.html').as_uri()}#esp-2/builtin/demo")
    expect(page.locator("[id='esp-2/builtin/demo']")).to_have_attribute("open", "")
    result = page.locator("[id='esp-11/builtin/demo']")
    for _ in range(2):
        page.click("#matrix [href='#esp-11/builtin/demo']")
        expect(result).to_have_attribute("open", "")
        result.locator("summary").first.click()
    assert anchor("a", "b", "c/d") != anchor("a", "b", "c%2Fd")


def test_the_matrix_and_the_list_have_one_natural_order(pages, page):
    page.goto((pages / "latest.html").as_uri())
    boards = [x.split()[0] for x in page.locator("#matrix tbody th").all_inner_texts()]
    assert boards == ["esp-10", "sick", "esp-2", "esp-11"]
    assert page.locator("#matrix thead th").all_inner_texts()[-2:] == ["k2", "k10"]
    linked = page.locator("#matrix a").evaluate_all("all => all.map(a => a.hash.slice(1))")
    assert linked == page.locator(".result").evaluate_all("all => all.map(x => x.id)")
    assert page.inner_text("#matrix .drift") == "latency drifts +0.63%"


def test_the_filter_is_kept_in_the_address(pages, page):
    page.goto((pages / "latest.html").as_uri())
    page.select_option("[name=benchmark]", ODD)
    page.select_option("[name=verdict]", "passed")
    page.reload()
    expect(page.locator(".result:visible h2")).to_have_text([f"{ODD} on esp-2 (builtin): passed"])
    expect(page.locator("#matrix th:visible")).to_have_text(["board", ODD, "esp-2 (builtin)"])
    expect(page.locator("#regressions")).to_be_hidden()
    page.evaluate("location.hash = 'esp-11/builtin/demo'")
    expect(page.locator("[id='esp-11/builtin/demo'] .metrics")).to_be_visible()
    assert "verdict" not in page.url

    page.goto(f"{(pages / 'index.html').as_uri()}?day=2026-01-11")
    expect(page.locator("#filter span")).to_have_text("3 of 37 runs")
    page.get_by_role("button", name="boards").click()
    boards = page.locator("#runs tbody tr:visible td:nth-child(3)")
    expect(boards).to_have_text(["esp-2", "esp-10", "esp-11"])
    page.goto(f"{(pages / 'index.html').as_uri()}?verdict=failed&runtime=builtin")
    expect(boards).to_have_text(["esp-10"] * 3)


def test_a_long_index_shows_its_newest_runs_and_offers_the_rest(pages, page):
    page.goto((pages / "index.html").as_uri())
    rows = page.locator("#runs tbody tr:visible")
    expect(rows).to_have_count(20)
    page.get_by_role("button", name="started").click()
    expect(rows.first).to_contain_text("2026-01-01 00:00")
    page.get_by_role("button", name="Show all 37").press("Enter")
    expect(rows).to_have_count(37)


def test_a_command_is_copied(pages, page):
    page.goto((pages / "night0-esp-2.html").as_uri())
    page.get_by_role("button", name="Copy").press("Enter")
    expect(page.locator(".copy")).to_have_text("Copied")
    page.evaluate("document.body.append(document.createElement('textarea'))")
    page.press("textarea", "ControlOrMeta+v")
    expect(page.locator("textarea")).to_have_value("hil report --run night0-esp-2")


def test_a_phones_first_screen_has_the_regressions_the_errors_and_the_count_of_drifts(pages, page):
    page.set_viewport_size({"width": 390, "height": 700})
    page.goto((pages / "latest.html").as_uri())
    for part in ("#regressions li", "#errors .story", "#counts [href='#warnings']"):
        expect(page.locator(part).first).to_be_in_viewport(ratio=0.4)
    for name in ("latest", "index", "night0-esp-2"):
        page.goto((pages / f"{name}.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_page_that_is_sent_alone_is_whole(pages, page, tmp_path):
    shutil.copy(pages / "night11-esp-10.html", tmp_path / "sent.html")
    page.goto((tmp_path / "sent.html").as_uri())
    expect(page.locator(".chart .line").first).to_be_visible()
    expect(page.locator("footer")).to_contain_text("hil report --run ID")


def as_released(summary):
    """Leave of a summary what the first release wrote."""
    text = summary.read_text().replace('"format":3', '"format":1')
    summary.write_text(re.sub(r'\],"outcome":.*', "]}", text))


@pytest.mark.parametrize("is_released", [False, True])
def test_the_index_gives_each_run_the_verdict_of_its_own_page(tmp_path, is_released):
    sick = Result(benchmark="demo", board="b", runtime="builtin", failure=NO_DEVICE)
    gap = {"strict": True, "unjudged": [Unjudged(what="a baseline", reason="no result")]}
    runs = tmp_path / "runs"
    records = [
        store(runs, 0, sick),
        store(runs, 1, result_of(measured())),
        store(runs, 2, result_of(measured()), strict=True),
        store(runs, 3, on("b")),
        store(runs, 4, on("b", 2 * BASE), sick.changed(benchmark="other")),
    ]
    records += [] if is_released else [store(runs, 5, on("b"), **gap)]
    for summary in runs.glob("*/summary.json") if is_released else ():
        as_released(summary)
    index = (write(tmp_path) / "index.html").read_text("utf-8")
    words = re.findall(r'<td data-outcome="([\w ]+)"', index)[::-1]
    assert words[:5] == ["error", "no baseline", "failed", "passed", "failed"]
    assert words == [of_run(read_run(record)).outcome for record in records]


def test_wrong_outputs_that_came_sooner_are_no_improvement(tmp_path, monkeypatch):
    wrong = [sample.changed(matches=False) for sample in samples(4)]
    result = on("b", BASE // 2, samples=wrong)
    # A record of the first release calls the latency improved.
    verdicts = result.verdicts | {"latency": on("b", BASE // 2).verdicts["latency"]}
    record = store(tmp_path / "runs", 0, result.changed(verdicts=verdicts), format=1)
    as_released(record / "summary.json")
    store(tmp_path / "runs", 1, on("b"))
    monkeypatch.setattr(site, "PAGED_RESULTS", 0)
    own = write(tmp_path) / "night0-b.html"
    assert '<small data-outcome="not comparable">' in own.read_text("utf-8")
    assert '<small data-outcome="improved">' not in own.read_text("utf-8")
    assert "had improved" not in own.with_name("latest.html").read_text("utf-8")
    write(tmp_path, full=True)
    assert re.search("wrong, so a change of 50.* is no gain", own.read_text("utf-8"))


def test_only_what_is_new_or_stale_is_written_again(tmp_path, monkeypatch):
    monkeypatch.setattr(site, "PAGED_RESULTS", 1)
    records = [store(tmp_path / "runs", night, on("b")) for night in range(6)]
    folder = write(tmp_path)
    for path in folder.iterdir():
        os.utime(path, (0, 0))
    shutil.rmtree(records[1])
    (folder / "night3-b.html").unlink()
    store(tmp_path / "runs", 6, on("b"))
    write(tmp_path)
    assert {x.stem for x in folder.glob("*.html") if not x.stat().st_mtime} == {
        "night1-b",
        "night4-b",
        *(f"night.2026010{day}T000000Z" for day in (2, 4, 5)),
    }
    assert 'rel=next href="night2-b.html"' in (folder / "night0-b.html").read_text("utf-8")
    kept = (folder / "night5-b.html").read_text("utf-8")
    assert 'rel=next href="night6-b.html"' in kept
    assert (kept.count("<nav "), "<h3>Trends" in kept) == (1, True)
    (folder / "pages.json").write_text("{")
    assert (write(tmp_path) / "night5-b.html").read_text("utf-8") == kept


def test_runs_that_end_together_all_reach_the_index(tmp_path):
    def end(board):
        run = read_run(store(tmp_path / "runs", 0, on(board)))
        site.write_run_page(run, tmp_path / "runs", tmp_path / "html")

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(end, "abcdef"))
    index = (tmp_path / "html/index.html").read_text("utf-8")
    assert sorted(re.findall(r'href="night0-(\w)', index)) == list("abcdef")
    assert all("Layers" in x.read_text("utf-8") for x in tmp_path.glob("html/night0*"))
    assert broken_links(tmp_path / "html") == set()


def test_the_cached_history_follows_its_records(tmp_path, monkeypatch):
    monkeypatch.setenv("HIL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(history_module, "WORTH_CACHING", 3)
    runs = tmp_path / "runs"
    records = [store(runs, night, on("b", BASE + night, clock_hz=night)) for night in (1, 2, 3, 5)]
    store(runs, 6, Result(benchmark="demo", board="b", runtime="builtin", failure=NO_DEVICE))
    History([runs])
    shutil.rmtree(records[0])
    (records[1] / "run.json").write_text("{")
    store(runs, 4, on("b", BASE + 4))
    cached = History([runs])
    assert cached.frame["latency"].dropna().tolist() == [BASE + 3, BASE + 4, BASE + 5]
    assert len(cached.damaged) == 1
    [copy] = tmp_path.glob("cache/history/*")
    copy.write_bytes(copy.read_bytes()[:500])
    fresh = History([runs])
    pd.testing.assert_frame_equal(cached.frame, fresh.frame)
    assert cached.headers == fresh.headers
