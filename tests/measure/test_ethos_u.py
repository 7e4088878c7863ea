"""Models for an Ethos-U go through the real Vela, and are gated with nothing run."""

import json
import sys

import numpy as np
import pytest

import hil
from hil.cli import main
from hil.config.project import Project
from hil.devices.emulators import host
from hil.engines.table import VELA
from hil.errors import HilError, SubjectError
from hil.gate.judge import judge_against
from hil.gate.limits import Tolerances
from hil.gate.metrics import Metric
from hil.gate.verdict import Status
from hil.models import ethos_u
from hil.models.table import load_model
from hil.models.tflite import parse_tflite
from support import classifier, functions
from support.ethos_u import BOARD, convolutions, vela
from support.graph import Graph

BASELINE = f"suites/net/baselines/{BOARD}.vela.json"
OWN_INI = """\
; Our chip
[System_Config.Chip]
core_clock=400e6
axi0_port=Sram
axi1_port=OffChipFlash
Sram_clock_scale=1.0
OffChipFlash_clock_scale=0.25

[Memory_Mode.Base]
const_mem_area=Axi1
arena_mem_area=Axi0
cache_mem_area=Axi0

[Memory_Mode.Ours]
inherit=Memory_Mode.Base
"""
OWN_BOARD = """\
arch = "cortex-m"
cpu = "cortex-m55"
[memory]
flash = { origin = 0, size = 1_000_000 }
ram = { origin = 0x2000_0000, size = 30_000 }
[npu]
accelerator = "ethos-u55-64"
config = "chip.ini"
system_config = "Chip"
memory_mode = "Ours"
"""


def run(project, board=BOARD, **options):
    return functions.run(project, board=board, **options)


def recorded(project, graph, board=BOARD, settings=""):
    project.add_model("net", graph, settings)
    return functions.recorded(project, board=board)


def unjudged(result, metric="outputs"):
    """Return why a metric is not judged, which only a strict run fails for."""
    assert result.verdicts[metric].status.is_undecided
    assert result.fails(strict=True)
    assert not result.fails(strict=False)
    return result.verdicts[metric].summary


def with_own_board(project, ini=OWN_INI):
    project.write("boards/chip/board.toml", OWN_BOARD)
    project.write("boards/chip/chip.ini", ini)


def test_a_new_fallback_is_red_in_pytest_and_names_the_layer_the_reason_and_the_cure(project):
    project.add_model("net", convolutions((1, 2, 2)))
    assert project.pytest("--board", BOARD, "--update-baselines").status == 0
    provenance = json.loads((project.root / BASELINE).read_text())["provenance"]
    assert provenance["Vela"].startswith("5.")
    assert (provenance["NPU"], provenance["memory mode"]) == (BOARD, "Shared_Sram")
    green = project.pytest("--board", BOARD, "--hil-strict")
    green.assert_all_passed(6)
    assert f"{BOARD} (vela; compiled, not run): latency in estimated cycles" in green.text

    project.add_model("net", convolutions((1, 5, 1)))
    red = project.pytest("--board", BOARD)
    message = red.failed[f"test_fallbacks[{BOARD}-net]"]
    assert "(vela; compiled, not run): layer 1 CONV_2D now falls back to the CPU" in message
    assert "stride" in message.splitlines()[1].lower()
    assert "Use strides of 3 at most" in message
    assert "estimator" not in message
    # The CPU's layer is not free, so the model is slower although the NPU has less to do.
    assert "layer 1 CONV_2D +" in red.failed[f"test_latency[{BOARD}-net]"]

    assert project.hil("report", "--markdown", "summary.md").status == 0
    assert "compiled, not run" in (project.root / "summary.md").read_text()
    page = (project.root / "reports/html/latest.html").read_text()
    assert "<small>compiled, not run</small>" in page
    assert "CONV_2D (CPU)" in page

    # A suite from before there were NPUs has no test for them, and its run is red all the same.
    project.write("suites/test_regressions.py", "def test_any(measurement):\n    pass\n")
    old = project.pytest("--board", BOARD)
    assert (old.status, "now falls back to the CPU" in old.text) == (1, True)


def test_a_layer_that_has_moved_to_the_npu_does_not_excuse_one_that_has_left_it(project):
    recorded(project, convolutions((5, 1, 1), side=64))
    project.add_model("net", convolutions((2, 1, 5), side=64))
    verdict = run(project).verdicts[Metric.FALLBACKS]
    assert verdict.summary == "layer 2 CONV_2D now falls back to the CPU (1 -> 1 layer)"


def test_a_known_fallback_stays_green_when_layers_come_before_it(project):
    recorded(project, convolutions((5, 1)))
    graph = convolutions((1, 5, 1))
    project.add_model("net", graph)
    assert run(project).verdicts[Metric.FALLBACKS].status is Status.PASSED
    project.add_model("net", convolutions((5, 1), channels=12))
    assert run(project).verdicts[Metric.FALLBACKS].status is Status.PASSED
    project.add_model("net", convolutions((2, 2)))
    assert run(project).verdicts[Metric.FALLBACKS].status is Status.IMPROVED


def test_a_budget_refuses_fallbacks_with_no_baseline(project):
    project.add_model("net", convolutions((5,)), "[budget]\ncpu_layers = 0")
    verdict = run(project).verdicts[Metric.FALLBACKS]
    assert verdict.over_budget
    assert verdict.details[0].startswith("layer 0 CONV_2D: ")


@pytest.mark.parametrize("seed", range(4))
def test_the_layers_on_the_cpu_are_found_even_if_no_tensor_has_a_name(tmp_path, capsys, seed):
    strides = np.random.default_rng(seed).permutation([1, 1, 1, 2, 5, 5]).tolist()
    path = convolutions(strides, 128, 4, seed, is_named=seed % 2).save(tmp_path / "m.tflite")
    assert main(["inspect", str(path), "--board", BOARD, "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    on_cpu = [layer["index"] for layer in found["layers"] if layer["place"] == "CPU"]
    assert len(on_cpu) == vela(path)[1]["CPU operators ="] > 0
    assert {strides[at] for at in on_cpu} == {5}
    assert all("stride" in fallback["reason"].lower() for fallback in found["fallbacks"])


@pytest.mark.parametrize(
    ("board", "system"),
    [
        ("ethos-u55-256", "Ethos_U55_High_End_Embedded"),
        ("ethos-u65-256", "Ethos_U65_Embedded"),
        ("ethos-u85-256", "Ethos_U85_SYS_Flash_High"),
    ],
)
def test_the_figures_are_those_of_velas_own_command(tmp_path, board, system):
    path = convolutions((1, 2)).save(tmp_path / "m.tflite")
    compiled, summary = vela(path, board, system)
    measurement = hil.run_model(path, board)
    assert measurement.latency.median == summary["Total cycles"]
    assert sum(layer.ticks for layer in measurement.layers) == summary["Total cycles"]
    assert measurement.arena_bytes / 1024 == pytest.approx(summary["Total SRAM used"], abs=0.01)
    assert measurement.flash_bytes == compiled.stat().st_size
    assert (measurement.milliseconds, measurement.mismatches) == (None, None)
    assert measurement.estimate.ms == summary["Total cycles"] / 500_000
    assert ethos_u.accelerator_of(load_model(compiled)) == board


def test_a_layer_on_the_cpu_costs_what_it_does_on_the_core_alone(tmp_path):
    path = convolutions((5,), side=64).save(tmp_path / "m.tflite")
    on_the_core = hil.run_model(path, BOARD, runtime="builtin-dsp")
    assert not on_the_core.is_only_compiled
    assert hil.run_model(path, BOARD).estimate.ms == pytest.approx(on_the_core.estimate.ms, 0.01)


def test_the_ram_has_the_scratch_of_a_layer_on_the_cpu(tmp_path):
    """TFLM with CMSIS-NN used an arena of 35,172 bytes for Vela's file, on mps3-an547."""
    path = convolutions((5, 5), side=64).save(tmp_path / "m.tflite")
    compilation = VELA.compile(load_model(path), Project.find(tmp_path).target(BOARD))
    assert compilation.memory.ram_bytes == pytest.approx(35_172, abs=32)


def test_a_time_that_lacks_the_cpus_part_is_unknown_and_no_gain(project):
    with_own_board(project)
    recorded(project, convolutions((1, 2, 2)), "chip")
    project.add_model("net", convolutions((1, 5, 1)))
    result = run(project, "chip")
    assert (result.measurement.estimate, result.measurement.latency.runs) == (None, ())
    assert result.verdicts[Metric.LATENCY].status is Status.NOT_COMPARABLE
    assert "has no [timing]" in result.verdicts[Metric.LATENCY].summary


def test_accuracy_is_gated_and_called_the_host_references(project):
    project.write("suites/net/rows.csv", classifier.rows(classifier.examples(40)))
    recorded(project, classifier.classifier(), settings='[data]\npath = "rows.csv"')
    verdicts = run(project).verdicts
    assert (verdicts["accuracy"].value, verdicts["outputs"].status) == (1, Status.NOT_APPLICABLE)
    classifier.classifier((1, 0, 2, 3)).save(project.root / "suites/net/model.tflite")
    verdict = run(project).verdicts[Metric.ACCURACY]
    assert (verdict.status, verdict.value) == (Status.REGRESSED, 0.5)
    assert "it is the host reference's" in verdict.basis


def test_other_weights_that_nothing_scores_are_not_green(project, monkeypatch):
    before = recorded(project, convolutions())
    project.add_model("net", convolutions(seed=1))
    assert "the model has changed, and nothing scores it: output 0 moved" in unjudged(run(project))
    monkeypatch.setattr(host, "has_wheel", lambda: False)
    project.add_model("net", convolutions(seed=2))
    result = run(project)
    assert "nothing scores it: the host reference cannot run it" in unjudged(result)
    # A comparison is asked for between two models.
    compared = judge_against(result.measurement, before, Tolerances())
    assert compared[Metric.OUTPUTS].status is Status.NOT_APPLICABLE


def test_a_larger_arena_is_red_and_one_past_the_sram_does_not_fit(project):
    with_own_board(project)
    recorded(project, convolutions(side=16), "chip")
    project.add_model("net", convolutions(side=24))
    assert run(project, "chip").verdicts[Metric.ARENA].status is Status.REGRESSED
    project.add_model("net", convolutions(side=64))
    failure = run(project, "chip").failure
    assert failure.blame == "subject"
    assert "more SRAM than the board's 30,000. The largest tensors are those of" in failure.message


def test_the_advised_flag_makes_the_arena_smaller(project):
    before = recorded(project, convolutions((2, 1, 1, 2), 96, 32))
    project.write("hil.toml", '[runtimes.vela]\nflags = ["--optimise=Size"]')
    verdict = run(project).verdicts[Metric.ARENA]
    assert verdict.value < before.arena_bytes
    assert "Vela's flags none -> --optimise=Size" in verdict.details[-1]


@pytest.mark.parametrize(
    ("mode", "system", "parts"),
    [
        ("Sram_Only", "Ethos_U65_Embedded", ("arena_bytes", "flash_bytes")),
        ("Dedicated_Sram_384KB", "Ethos_U65_High_End", ()),
    ],
)
def test_the_ram_is_what_the_memory_mode_puts_into_sram(project, mode, system, parts):
    table = f'[npu]\nmemory_mode = "{mode}"\nsystem_config = "{system}"'
    project.write("boards/chip/board.toml", f'extends = "ethos-u65-256"\n{table}')
    path = project.add_model("net", convolutions((1, 1, 1)))
    measurement = run(project, "chip").measurement
    cache = vela(path, "ethos-u65-256", system, mode)[1]["Total SRAM used"] * 1024
    expected = sum(getattr(measurement, part) for part in parts) or cache
    assert expected - 10 <= measurement.ram_bytes < expected + 1000


def test_a_changed_configuration_is_named_and_a_reworded_one_is_no_change(project):
    with_own_board(project)
    recorded(project, convolutions(side=4, channels=32), "chip")
    reworded = "\ufeff" + OWN_INI.replace("=", " = ").replace("\n", "\r\n\r\n")
    with_own_board(project, reworded.replace("400e6", "400e6  ; as on the board"))
    same = run(project, "chip")
    assert same.baseline.other_inputs(same.measurement) == []
    with_own_board(project, OWN_INI.replace("0.25", "0.05"))
    assert "Vela's OffChipFlash_clock_scale 0.25 -> 0.05" in functions.told(
        run(project, "chip"), Metric.LATENCY
    )
    with_own_board(project, OWN_INI.replace("400e6", "100e6"))
    slower = run(project, "chip").verdicts[Metric.LATENCY]
    assert slower.status is Status.NOT_COMPARABLE
    assert "at 400 MHz, and the device estimated cycles at 100 MHz" in slower.summary


@pytest.mark.parametrize(
    ("ini", "words"),
    [
        (
            OWN_INI.replace(".Chip", ".Chips"),
            "no section [System_Config.Chip]. Choose from: Chips",
        ),
        (OWN_INI.replace("=Memory_Mode.Base", "=Memory_Mode.Ours"), "inherits from itself"),
        (f"Our chip\n{OWN_INI}", "not a configuration of Vela's"),
        (OWN_INI.replace("400e6", "fast"), "must set core_clock to a number of hertz"),
        (OWN_INI.replace("axi0_port", "AXI0_PORT"), "must set axi0_port to Sram or Dram"),
        (OWN_INI.replace("0.25", "quick"), "Vela cannot"),
    ],
    ids=["misspelt", "circle", "title", "clock", "key", "value"],
)
def test_a_bad_configuration_is_named(project, ini, words):
    with_own_board(project, ini)
    project.add_model("net", convolutions())
    assert words in run(project, "chip").failure.message


def test_an_estimate_that_another_vela_has_moved_is_no_regression(project):
    recorded(project, convolutions())
    stored = json.loads((project.root / BASELINE).read_text())
    stored["provenance"]["Vela"] = "4.0.0"
    project.write(BASELINE, json.dumps(stored))
    assert run(project).verdicts[Metric.LATENCY].status is Status.PASSED
    project.write(BASELINE, json.dumps(stored | {"latency": 100, "arena_bytes": 100}))
    verdicts = run(project).verdicts
    assert verdicts[Metric.LATENCY].status is Status.NOT_COMPARABLE
    assert verdicts[Metric.ARENA].status is Status.REGRESSED


def test_a_compiled_file_is_gated_on_its_sizes_and_only_for_its_own_npu(project, tmp_path):
    def put(graph, accelerator=BOARD):
        compiled, summary = vela(graph.save(tmp_path / "m.tflite"), accelerator)
        project.write("suites/net/benchmark.toml", 'model = "model.tflite"')
        compiled.replace(project.root / "suites/net/model.tflite")
        return summary

    summary = put(convolutions((1, 2)))
    measurement = functions.recorded(project, board=BOARD)
    assert measurement.arena_bytes == pytest.approx(1024 * summary["Total SRAM used"], 0.01)
    assert not run(project).fails(strict=True)
    for settings, metric, words in (
        ('[data]\npath = "rows.csv"', "accuracy", "cannot run a compiled file"),
        ('[budget]\naccuracy = "90%"', "accuracy", "this run has no figure"),
    ):
        project.write("suites/net/benchmark.toml", f'model = "model.tflite"\n{settings}')
        assert words in unjudged(run(project), metric)
    put(convolutions((1, 2), seed=1))
    assert "nothing scores it: the host reference cannot run a compiled" in unjudged(run(project))
    project.append("suites/net/benchmark.toml", '[retrained]\nflash = "5%"')
    assert "nothing scores it" in unjudged(run(project))
    put(convolutions((1, 5), side=48))
    assert {v.metric for v in run(project).having(Status.REGRESSED)} >= {"arena", "fallbacks"}
    put(convolutions((1, 2)), "ethos-u55-256")
    assert "it is compiled for an ethos-u55-256" in run(project).failure.message


def test_a_damaged_compiled_file_is_read_or_refused(tmp_path):
    path, _ = vela(convolutions((1, 5, 1), 16, 2).save(tmp_path / "m.tflite"))
    rng, refused = np.random.default_rng(0), 0
    for _ in range(300):
        content = np.frombuffer(path.read_bytes(), np.uint8).copy()
        content[rng.integers(len(content), size=6)] = rng.integers(256, size=6)
        try:
            model = parse_tflite(path, content.tobytes())
            if ethos_u.accelerator_of(model):
                assert ethos_u.plan_of(model).arena_bytes >= 0
        except HilError:
            refused += 1
    assert 0 < refused < 300


def test_a_layer_that_neither_side_runs_fails(tmp_path):
    g = Graph()
    g.op("SIGN", [g.input([1, 8], "float32")], g.tensor([1, 8], "float32"))
    with pytest.raises(SubjectError, match=r"neither on the NPU nor under TFLM\.\n  layer 0 SIGN"):
        hil.run_model(g.save(tmp_path / "m.tflite"), BOARD)


def test_estimate_sets_an_npu_beside_a_core(project):
    path = project.add_model("net", convolutions((1, 5, 1)))
    boards = ["--board", BOARD, "--board", "nrf52840dk"]
    npu, core = json.loads(project.hil("estimate", path, *boards, "--json").stdout)
    assert (npu["board"], npu["is_only_compiled"], npu["cpu_layers"]) == (BOARD, True, 1)
    assert (npu["outputs_right"], core["outputs_right"]) == (None, True)
    assert npu["ms_low"] < npu["ms"] < npu["ms_high"] < core["ms_low"]
    text = project.hil("estimate", path, *boards, "--html", "page.html").text
    assert "vela; compiled, not run" in text
    assert "on the CPU: layer 1 CONV_2D" in text
    assert "vela; compiled, not run" in (project.root / "page.html").read_text()


@pytest.mark.parametrize("command", ["build", "arena", "profile"])
def test_a_command_that_needs_a_run_says_so(tmp_path, capsys, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    assert main([command, str(convolutions().save(tmp_path / "m.tflite")), "--board", BOARD]) == 2
    assert "a model is compiled and not run" in capsys.readouterr().err


def test_init_writes_a_suite_for_an_npu_and_compare_sets_two_side_by_side(project, tmp_path):
    path = convolutions().save(tmp_path / "net.tflite")
    assert project.hil("init", path, "--board", BOARD).status == 0
    assert project.pytest("--board", BOARD, "--board", "ethos-u85-256").status == 0
    text = project.hil("compare", BOARD, "ethos-u85-256").text
    assert "net on ethos-u85-256 (vela; compiled, not run) against" in text
    assert "estimated cycles" in text


@pytest.mark.slow
def test_bisect_finds_the_commit_that_leaves_a_layer_to_the_cpu(project):
    with_own_board(project)
    project.write("hil.toml", "")
    commits = []
    for seed, stride in enumerate((2, 2, 5, 5)):
        project.add_model("net", convolutions((1, stride), seed=seed))
        commits.append(project.commit(f"Train {seed}"))
    search = "bisect", "HEAD~3", "HEAD", "--board=chip"
    assert "give --metric fallbacks" in project.hil(*search).text
    found = project.hil(*search, "--metric=fallbacks").stdout
    assert f"{commits[2]} Train 2 (test)\n  layer 1 CONV_2D now falls back to the CPU" in found


def test_a_function_runs_on_the_core_of_a_board_with_an_npu(project):
    functions.add_function(project)
    result = run(project)
    assert (result.runtime, result.verdicts["outputs"].status) == ("c", Status.PASSED)


def test_without_vela_the_message_installs_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ethosu", None)
    with pytest.raises(HilError, match=r"Vela\. Install it: \S+ -m pip install 'ethos-u-vela"):
        hil.run_model(convolutions().save(tmp_path / "m.tflite"), BOARD)
