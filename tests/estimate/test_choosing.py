"""`hil estimate`, on real builds and traces."""

import json

import pytest

from hil.config.data import Data, Preprocess
from hil.config.project import Project
from hil.errors import InputError
from hil.estimate import runs, survey
from hil.estimate.candidates import subjects
from hil.estimate.choice import shortfall, under_tflm
from hil.gate.limits import Reserve
from hil.models.table import load_model
from hil.system.paths import SHIPPED
from support.browser import opened
from support.classifier import classifier, examples, float_classifier, save_files
from support.ethos_u import convolutions
from support.functions import add_function
from support.graph import Graph
from support.running import KEYWORD

M4 = "--board=nrf52840dk"
TINY = """
extends = "nrf52840dk"
[memory]
ram = { origin = 0x2000_0000, size = %d }
"""


def rows_of(project, *arguments, status=0):
    outcome = project.hil("estimate", *arguments, "--json")
    assert outcome.status == status, outcome.text
    return {(row["model"], row["board"]): row for row in json.loads(outcome.stdout)}


def refused_model():
    g = Graph()
    x = g.input([1, 4], "float32")
    g.op("MATRIX_DIAG", [x], g.tensor([1, 4, 4], "float32"), "MatrixDiagOptions")
    return g


def test_a_batterys_life_rests_on_a_stated_power(project):
    classifier().save(project.root / "m.tflite")
    asked = "m.tflite", M4, "--board=nucleo-l4r5zi", "--rate-hz=10", "--sleep-ua=0"
    assert "needs --capacity-mah as well" in project.hil("estimate", *asked).text
    rows = {board: x for (_, board), x in rows_of(project, *asked, "--capacity-mah=100").items()}
    assert rows["nrf52840dk"]["battery_hours"] is None
    row = rows["nucleo-l4r5zi"]
    assert row["battery_hours"] == pytest.approx(100_000 / (10 * 45 * row["ms"] / 1.8))
    assert "MLPerf Tiny v1.1" in row["power_source"]
    text = project.hil("estimate", *asked, "--capacity-mah=100", "--active-mw=9").text
    assert "taken as 9 mW, from --active-mw" in text
    assert "voltage is not known" in " ".join(text.split())


def test_each_model_has_a_row_on_each_board_whatever_becomes_of_it(project):
    classifier().save(project.root / "sound.tflite")
    classifier(order=(1, 0, 2, 3)).save(project.root / "<b>worse.tflite")
    refused_model().save(project.root / "odd.tflite")
    save_files(project.root / "data", examples(20))
    project.write("boards/tiny/board.toml", TINY % 16_400)
    models = "sound.tflite", "<b>worse.tflite", "odd.tflite"
    boards = M4, "--board=nucleo-f429zi", "--board=tiny"
    rows = rows_of(project, *models, *boards, "--data=data", "--max-ms=5", "--html=page.html")
    assert len(rows) == 9

    slow, fast = rows["sound", "nrf52840dk"], rows["sound", "nucleo-f429zi"]
    assert slow["ms_low"] < slow["ms"] < slow["ms_high"]
    assert slow["instructions"] == fast["instructions"]
    assert 1.5 < slow["ms"] / fast["ms"] < 3.5
    assert (slow["runtime"], slow["fits"], slow["deadline"]) == ("builtin-dsp", True, "meets")
    assert (slow["accuracy"], rows["<b>worse", "nrf52840dk"]["accuracy"]) == (1, 0.5)
    assert slow["tflm_arena_bytes"] > slow["arena_bytes"] > 0
    assert (slow["tflm_fits"], slow["outputs_right"]) == (True, True)

    cramped, odd = rows["sound", "tiny"], rows["odd", "tiny"]
    assert (cramped["fits"], cramped["meets_deadline"], cramped["ms"]) == (False, False, slow["ms"])
    assert "more RAM than the board's 16,400" in cramped["reason"]
    assert (odd["fits"], odd["ms"], odd["tflm_fits"]) == (None, None, None)
    assert "MATRIX_DIAG" in odd["reason"]

    with opened(project.root / "page.html", viewport={"width": 390, "height": 800}) as page:
        titles = page.locator("figure h2").all_inner_texts()
        assert titles == ["Accuracy against time", "Accuracy against RAM"]
        first, plot = page.locator("#in-time li").first.inner_text(), page.locator("figure").first
        assert first.startswith("sound on nucleo-f429zi (M4, 180 MHz;")
        assert "sound on nucleo-f429zi" in plot.locator("li.best").last.inner_text()
        named = " ".join(plot.locator("li").all_inner_texts())
        assert all(f"{x} on {y}" in named for x, y in rows if x != "odd")
        assert "tiny" not in " ".join(page.locator("li.best, #in-time").all_inner_texts())
        assert page.locator("#choices tbody tr").count() == 9
        assert "<b>worse" in page.inner_text("#choices")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        page.set_viewport_size({"width": 1280, "height": 800})
        table = page.locator("#choices").bounding_box()
        assert table["x"] + table["width"] <= 1280


def test_a_chip_is_not_ruled_out_on_kernels_that_nobody_would_ship(project):
    classifier().save(project.root / "m.tflite")
    asked = "m.tflite", "--board=nucleo-g0b1re"
    [row] = rows_of(project, *asked).values()
    assert (row["runtime"], row["untuned_share"] > 0.2) == ("builtin", True)
    tight = f"--max-ms={row['ms_low'] * 0.9}"
    text = " ".join(project.hil("estimate", *asked, tight).stdout.split())
    assert ("Unknown: 1" in text, "CMSIS-NN" in text, "misses" in text) == (True, True, False)
    [chosen] = rows_of(project, *asked, tight, "--runtime=builtin").values()
    assert chosen["deadline"] == "misses"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--board=mps2-an386"], "has no [timing]"),
        (["--board=nrf52840"], "Did you mean nrf52840dk?"),
        (["--runtime=bultin"], "Did you mean builtin?"),
        (["--data=nowhere"], "nowhere"),
        (["--max-ms=nan"], "not a number of milliseconds"),
    ],
)
def test_a_slip_ends_the_command_before_anything_is_built(project, arguments, message):
    outcome = project.hil("estimate", KEYWORD, *arguments)
    assert (outcome.status, outcome.stdout) == (2, "")
    assert message in outcome.text
    assert "building" not in outcome.text


def test_fitting_counts_the_stack_the_reserve_and_an_image_in_ram():
    project = Project.find(SHIPPED)
    board, loaded = project.board("nrf52840dk"), project.board("stm32h7s78-dk")
    flash, room = board.memory.flash.size, board.memory.ram.size - board.memory.stack
    assert shortfall(board, Reserve(), flash, room, 500) == ""
    assert "needs 1 bytes more RAM" in shortfall(board, Reserve(), flash, room + 1, 500)
    assert "needs 16 bytes more RAM" in shortfall(board, Reserve(), 1, room, 16_400)
    assert "needs 7 bytes more flash" in shortfall(board, Reserve(flash=7), flash, room, 500)
    assert "needs 116 bytes more RAM" in shortfall(board, Reserve(ram=16_000), 1, room, 500)
    room = loaded.memory.ram.size - loaded.memory.stack
    assert shortfall(loaded, Reserve(), 1000, room - 1000, 500) == ""
    assert "1,001 for the image" in shortfall(loaded, Reserve(), 1001, room - 1000, 500)


def test_data_takes_the_place_of_a_benchmarks_own_only_where_it_suits(project, model):
    save_files(project.root / "data", examples(8))
    project.add_model("own", classifier(), '[data]\npath = "gone"\n')
    paths, target = [project.root / "suites/own", model], Project.find(project.root).target()
    data = Data(path=str(project.root / "data"))
    own, other = subjects(paths, target, data, Preprocess())
    assert (own.benchmark.definition.data.path, own.misfit) == (data.path, "")
    assert other.benchmark.definition.data is None
    assert "s000.npy" in other.misfit
    with pytest.raises(InputError, match="gone"):
        subjects(paths, target, None, Preprocess())


def test_tflm_is_never_said_to_fit_a_model_that_it_refuses():
    model = load_model(SHIPPED / "tests/models/cases/hybrid.tflite")
    assert under_tflm(model, Project.find(SHIPPED).board("nrf52840dk"), Reserve()) is None


@pytest.mark.parametrize(
    ("name", "ram", "fits"),
    [
        ("nrf52840dk", 45_000, True),
        ("apollo510-evb", 45_000, None),
        ("apollo510-evb", 50_000, True),
        ("apollo510-evb", 42_000, False),
    ],
)
def test_tflm_fits_only_if_it_does_with_either_kind_of_kernels(name, ram, fits):
    """The arena is 22,772 bytes, or 27,348 with CMSIS-NN for Helium."""
    board = Project.find(SHIPPED).board(name)
    memory = board.memory.changed(ram=board.memory.ram.changed(size=ram), stack=16_384)
    model = load_model(SHIPPED / "suites/keyword/model.tflite")
    assert under_tflm(model, board.changed(memory=memory), Reserve()).fits is fits


def test_on_an_esp32s3_neither_esp_nns_buffers_nor_psram_are_guessed(tmp_path):
    """With ESP-NN the first has an arena of 694,044 bytes, of which half is its tensors."""
    board, rows = Project.find(SHIPPED).board("esp32s3"), []
    for side in (146, 192, 800):
        model = load_model(convolutions((1,), side).save(tmp_path / f"{side}.tflite"))
        rows.append(under_tflm(model, board, Reserve()))
    assert [row.fits for row in rows] == [None, None, False]
    assert (rows[0].uncounted, "PSRAM" in rows[1].reason) == (("ESP-NN's CONV_2D",), True)


def test_a_firmware_of_the_users_is_refused(project):
    project.write("own/benchmark.toml", '[firmware]\nimage = "a.elf"\nprotocol = "hil"\n')
    with pytest.raises(InputError, match="firmware of your own"):
        survey(Project.find(project.root), [project.root / "own"])


@pytest.mark.slow
@pytest.mark.parametrize(("graph", "counts"), [(classifier, [2, 20]), (float_classifier, [20, 20])])
def test_the_data_runs_once_only_where_all_cores_give_the_same_bits(
    project, monkeypatch, graph, counts
):
    ran, measure = [], runs.measure

    def counting(*arguments):
        measured = measure(*arguments)
        ran.append(len(measured.measurement.samples))
        return measured

    monkeypatch.setattr(runs, "measure", counting)
    save_files(project.root / "data", examples(20, wrong=5))
    found = survey(
        Project.find(project.root),
        [graph().save(project.root / "model.tflite")],
        ["nrf52840dk", "nucleo-f429zi", "nucleo-g0b1re"],
        data=Data(path=str(project.root / "data")),
    )
    assert sorted(ran) == counts
    assert [(x.quality.value, x.quality.samples) for x in found.choices] == [(0.75, 20)] * 3


@pytest.mark.slow
def test_with_no_board_all_that_need_no_twin_are_estimated(project):
    rows = {board: row for (_, board), row in rows_of(project, KEYWORD).items()}
    assert {"nucleo-g0b1re", "nucleo-u575zi", "disco-f746ng", "nrf52840dk"} <= rows.keys()
    assert not any(name.startswith(("esp32", "mps", "host")) for name in rows)
    assert all(row["fits"] and row["ms_low"] < row["ms"] for row in rows.values())
    assert rows["nucleo-g0b1re"]["runtime"] == "builtin"
    assert rows["nucleo-h743zi"]["ms"] < rows["nrf52840dk"]["ms"] < rows["nucleo-g0b1re"]["ms"]


@pytest.mark.slow
def test_onnx_files_and_functions_are_estimated_with_their_reserve(project):
    add_function(project, top="[board.nucleo-f429zi]\nreserve = { ram = 196_000 }")
    onnx = SHIPPED / "tests/models/cases/onnx/digits_script.onnx"
    rows = rows_of(project, onnx, "suites/net", M4, "--board=nucleo-f429zi")
    assert [row["runtime"] for row in rows.values()] == ["emx-onnx-cgen"] * 2 + ["c"] * 2
    assert all(row["ms"] and row["outputs_right"] for row in rows.values())
    assert {row["tflm_arena_bytes"] for row in rows.values()} == {None}
    assert (rows["net", "nrf52840dk"]["fits"], rows["net", "nucleo-f429zi"]["fits"]) == (
        True,
        False,
    )


@pytest.mark.slow
def test_a_core_with_no_timings_has_sizes_and_an_unknown_time(project, model):
    asked = model, "--board=esp32c3"
    [row] = rows_of(project, *asked, "--max-ms=0.001").values()
    assert (row["ms"], row["fits"], row["deadline"]) == (None, True, "unknown")
    assert "no timings" in row["unknown"]
    [row] = rows_of(project, *asked, "--max-ms=200").values()
    assert row["deadline"] == "meets"


@pytest.mark.slow
def test_wrong_outputs_fail_the_command_and_meet_no_deadline(project, model):
    project.plant("firmware/runtime/builtin/fully_connected.c", "(sum, &", "(-sum, &")
    [row] = rows_of(project, model, M4, "--runtime=builtin", "--max-ms=99", status=1).values()
    assert (row["outputs_right"], row["deadline"]) == (False, "misses")
    assert "outputs differ" in row["reason"]
