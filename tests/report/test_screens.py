"""The pages on a phone, on paper, in the dark and under the keyboard, in a real browser."""

import re

import pytest

from hil.estimate.choice import Choice, Quality, UnderTflm
from hil.estimate.page import choice_page
from hil.measurement import Estimate, FunctionResult, Latency, SampleResult, StageResult, Stream
from hil.report.html import comparison_page, report_page
from hil.report.links import Links, neighbours
from hil.report.nights import nights_of
from hil.report.overview import of_run
from hil.report.summarised import Summarised
from hil.report.timeline import Timelines
from hil.store.history import History
from hil.store.record import read_run
from hil.store.result import Failure, Result
from support.browser import chromium
from support.results import layer, measured, result_of, store

LONG = "tflite::ops::micro::reference_integer_ops::DepthwiseConvPerChannel<signed char, long>"
ESTIMATE = Estimate(
    cycles=10**9, instructions=10**9, clock_mhz=80, span=(0.9, 1.1), basis="made up"
)
STREAM = Stream(
    hours=2,
    stride=0.03,
    said=40,
    missed=4,
    false_alarms=20,
    threshold=0.5,
    most_misses=0.2,
    most_false_alarms=15,
    curve=[(0.0, 0, 20_000), (0.5, 4, 20), (0.9, 40, 0)],
)
LOG = b"%s\n" % (b"boot " * 200) * 300
PAGES = ["run", "comparison", "choice", "rack", "index", "brief", "night"]
SIDES = "builtin-with-clang", "builtin-with-gcc"
PRINTED_WIDTH = 718
"""A4 less Chromium's margins, in CSS pixels."""

NUMBER = r"(?<![\w./-])\d[\d,.]*(?![\w-])"
NUMBER_OR_WORD = rf"{NUMBER}|(?<![\w./:])[A-Za-z]\w{{1,24}}(?![\w./:])"

CUT_OFF = """(pattern) => {
  const found = [], texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  for (const range = new Range(); texts.nextNode(); ) {
    const text = texts.currentNode, parent = text.parentElement;
    if (!parent.checkVisibility() || parent.closest("pre.log")) continue;
    // A function's name can be longer than a line.
    if (text.data.includes("::")) continue;
    let left = 0, right = document.documentElement.clientWidth;
    for (let box = parent; box; box = box.parentElement) {
      if (getComputedStyle(box).overflowX === "visible") continue;
      const edges = box.getBoundingClientRect();
      [left, right] = [Math.max(left, edges.left), Math.min(right, edges.right)];
    }
    for (const number of text.data.matchAll(new RegExp(pattern, "g"))) {
      range.setStart(text, number.index);
      range.setEnd(text, number.index + number[0].replace(/[,.]$/, "").length);
      const boxes = [...range.getClientRects()].filter((box) => box.width);
      if (boxes.length > 1 || boxes.some((box) => box.left < left - 1 || box.right > right + 1))
        found.push(`${number[0]} in ${parent.closest("[id]")?.id} ${parent.className}`);
    }
  }
  return found;
}"""

TOO_WIDE = """(all) => all.filter((x) => x.scrollWidth > x.clientWidth + 1)
  .map((x) => `${x.scrollWidth} ${x.firstElementChild.className}`)"""

FAINT = """() => {
  const paint = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const known = new Map(), found = new Set();
  const luminance = (colours) => {
    for (const colour of colours) { paint.fillStyle = colour; paint.fillRect(0, 0, 1, 1); }
    const [r, g, b] = [...paint.getImageData(0, 0, 1, 1).data].map((value) => value / 255)
      .map((value) => value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  for (const element of document.body.querySelectorAll("*")) {
    const hasText = [...element.childNodes].some((node) => node.data?.trim());
    if (!hasText || !element.checkVisibility()) continue;
    const style = getComputedStyle(element), colours = [];
    for (let box = element; box; box = box.parentElement)
      colours.unshift(getComputedStyle(box).backgroundColor);
    const all = [...colours, element instanceof SVGElement ? style.fill : style.color];
    if (!known.has(`${all}`)) known.set(`${all}`, luminance(all) / luminance(colours));
    const ratio = known.get(`${all}`);
    if (Math.max(ratio, 1 / ratio) < 4.5) found.add(element.outerHTML.slice(0, 80));
  }
  return [...found];
}"""

WATCH_FOCUS = """() => {
  const all = document.querySelectorAll("a[href], button, summary, select, input, [tabindex='0']");
  window.unseen = new Set([...all].filter((x) => x.checkVisibility()));
  addEventListener("focusin", ({ target }) => {
    const style = getComputedStyle(target);
    if (style.outlineStyle !== "none" && parseFloat(style.outlineWidth) >= 2) unseen.delete(target);
  });
  return unseen.size;
}"""


def crowded(is_after):
    """A synthetic measurement with every table, long names, and figures of ten digits."""
    ticks = [1_234_567_890 + is_after * (-1) ** at * at * 98_765_432 for at in range(6)]
    answers = [(at + is_after * (at < 97)) % 30 for at in range(150)]
    return measured(
        [sum(ticks)],
        layers=[layer(at, "DEPTHWISE_CONV_2D", n).changed(macs=999) for at, n in enumerate(ticks)],
        functions=[
            FunctionResult(name=f"{LONG}{at}", instructions=n, file=f"{'kernels/' * 6}a.cc", line=9)
            for at, n in enumerate(ticks * 5)
        ],
        stages=[StageResult(name="front", latency=Latency(runs=[ticks[2]]), reference=LONG)],
        flash_symbols={f"{LONG}{at}": 500_000 + is_after * (at - 20) * 9001 for at in range(41)},
        samples=[
            SampleResult(
                name=f"clip{at}", label=f"w{at % 30}", answer=f"w{x}", matches=not is_after
            )
            for at, x in enumerate(answers)
        ],
        stream=STREAM,
        estimate=ESTIMATE,
        split="test",
    )


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return tmp_path_factory.mktemp("runs")


@pytest.fixture(scope="module")
def pages(runs):
    before = crowded(False)
    for night in range(3):
        folder = store(runs, night, result_of(crowded(night == 2), before, serial_log=LOG))
    run = read_run(folder)
    rack = [
        result_of(
            *(
                measured([ticks], board=board, benchmark=f"person_detection_{at}")
                for ticks in (12_345_678 + at * 987_654, 12_345_678)
            )
        )
        for board in ("nucleo-h743zi-virtual", "esp32s3")
        for at in range(8)
    ]
    failure = Failure(blame="farm", message="no device answered in 12,000 ms")
    rack.append(Result(benchmark="demo", board="sick", runtime="builtin", failure=failure))
    rack_run = read_run(store(runs, 5, *rack))
    history = History([runs])
    summarised = Summarised(history, Links(history.headers, True, neighbours(history)), {}, {})
    sizes = {"arena_bytes": 1_234_567, "flash_bytes": 2_345_678, "ram_bytes": 1_345_678}
    choices = [
        Choice(
            f"person_detection_{at}",
            "stm32h7s78-dk",
            "builtin-dsp",
            estimate=ESTIMATE.changed(cycles=10 ** (at + 4)),
            fits=at > 0,
            quality=Quality("accuracy", 0.5 + at / 20, 100, "a"),
            tflm=UnderTflm(1_456_789, True),
            **sizes,
        )
        for at in range(6)
    ]
    return {
        "run": report_page(of_run(run, Timelines(history))),
        "comparison": comparison_page([(result_of(before), of_run(run).entries[0])], SIDES),
        "rack": report_page(of_run(rack_run)),
        "index": summarised.index_page(),
        "brief": summarised.brief_page(history.headers[rack_run.id]),
        "night": summarised.night_page(nights_of([*history.headers.values()])[-1], ""),
        "choice": choice_page(choices, [], 20),
    }


@pytest.fixture
def show(pages, tmp_path):
    def open_page(name, width=1440, unfold=True, **context):
        (tmp_path / "page.html").write_bytes(pages[name])
        page = chromium().new_page(viewport={"width": width, "height": 800}, **context)
        page.goto((tmp_path / "page.html").as_uri())
        if unfold:
            folds = ".problems details" if name == "rack" else "details"
            page.locator(folds).evaluate_all("(all) => all.forEach((x) => x.open = true)")
        return page

    yield open_page
    for context in chromium().contexts:
        context.close()


@pytest.mark.parametrize("name", PAGES)
def test_nothing_is_cut_off_or_broken_on_a_laptop_on_a_phone_or_on_paper(show, name):
    page = show(name, 1280)
    assert page.evaluate(CUT_OFF, NUMBER) == []
    assert page.locator(".scroll").evaluate_all(TOO_WIDE) == []
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.evaluate(CUT_OFF, NUMBER) == []
    page.set_viewport_size({"width": PRINTED_WIDTH, "height": 1000})
    page.emulate_media(media="print")
    assert page.evaluate(CUT_OFF, NUMBER_OR_WORD) == []
    page.add_style_tag(content="table { margin-left: 700px !important }")
    assert page.evaluate(CUT_OFF, NUMBER) != []


def test_a_pair_that_does_not_fit_says_so_and_is_no_best_trade_off(show):
    page = show("choice", 1280)
    refused = page.locator("#choices tr:has([data-word=no])")
    assert "person_detection_0" in refused.inner_text()
    assert page.locator(".plots .unusable").count() == page.locator(".plots figure").count()
    assert "person_detection_0" not in " ".join(page.locator("li.best, #in-time").all_inner_texts())


def test_what_is_folded_is_printed(show):
    page = show("run", unfold=False)
    page.evaluate("document.querySelectorAll('details').forEach((x) => x.open = false)")
    folded = ".rest .flipped figure, .rest .symbols, .rest .functions, .confusion, .metrics"
    seen = "(all) => new Set(all.map((x) => x.checkVisibility())).values().toArray()"
    assert page.locator(folded).evaluate_all(seen) == [False]
    page.emulate_media(media="print")
    assert page.locator(folded).evaluate_all(seen) == [True]


@pytest.mark.parametrize("name", ["run", "choice", "rack", "index"])
def test_text_has_the_contrast_of_wcag_aa_in_the_light_and_in_the_dark(show, name):
    page = show(name)
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert page.evaluate(FAINT) == []
    page.add_style_tag(content=":root { --faint: #555 }")
    assert page.evaluate(FAINT) != []


@pytest.mark.parametrize("name", ["run", "choice", "index"])
def test_the_tab_key_reaches_every_control_and_shows_where_it_is(show, name):
    page = show(name)
    controls = page.evaluate(WATCH_FOCUS)
    assert controls > 10
    for _ in range(controls + 5):
        page.keyboard.press("Tab")
    assert page.evaluate("[...unseen].map((x) => x.outerHTML.slice(0, 80))") == []


def test_what_is_cut_short_says_so_and_opens(show, runs):
    page = show("run", unfold=False)
    for summary, rows, first, whole in [
        ("85 more that flipped", ".flipped figure", 12, 97),
        ("24 more symbols", ".symbols tbody tr", 16, 40),
        ("18 more functions", ".functions tbody tr", 12, 30),
        ("each class (30)", ".classes tbody tr", 0, 30),
        ("the 24 most confused of 30 classes", ".confusion tbody tr", 0, 24),
    ]:
        assert page.locator(f"{rows}:visible").count() == first
        page.locator("summary", has_text=summary).press("Enter")
        assert page.locator(f"{rows}:visible").count() == whole
    assert "bytes left out" in page.text_content(".log")
    assert (runs / page.text_content(".whole-log code")).read_bytes() == LOG
    assert "clip149" in page.text_content(".differing")
    assert "pictures of 0 of them" in page.inner_text(".undrawn")


def test_a_section_shows_what_its_figures_stand_on_and_nothing_green_beside_wrong_outputs(show):
    page = show("run")
    assert "an estimated 12,500 ms (11,250 to 13,750)" in page.inner_text(".estimate")
    assert page.inner_text("dd.data") == "150 samples; the samples are of the test split"
    assert re.search(
        r"front\s+1,432,098,754\s.*1,234,567,890\s+\+16.00%", page.inner_text(".stages")
    )
    assert page.text_content(".curve .chosen").strip() == "threshold 0.5"
    words = page.locator(".metrics [data-outcome]").all_inner_texts()
    assert set(words) == {"regressed", "regressed in stage front", "no credit"}
