"""The runtime `executorch`. The tests that run a model need the user's library."""

import json
import os
import subprocess

import numpy as np
import pytest

from hil import InputError, SubjectError, run_benchmark, run_model
from hil.config.project import Project
from hil.engines.table import ENGINES
from hil.logs.diagnosis import diagnose
from hil.models.seeded import seeded_input
from hil.models.table import load_model
from hil.system.paths import SHIPPED
from support.executorch import PROGRAMS, copied
from support.running import running, small_graph

needs_library = pytest.mark.skipif(
    not os.environ.get("HIL_EXECUTORCH_LIB"),
    reason="needs an ExecuTorch library: set HIL_EXECUTORCH_LIB and HIL_EXECUTORCH_ROOT",
)
M4 = "-mthumb -mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16"
ADD = "aten::add.out"
DOUBLED = PROGRAMS / "doubled.pte"


def archive(project, name, *registered, flags=M4, tools="arm-none-eabi-"):
    """Make an archive that holds names as one does that registers them. Nothing links it."""
    texts = "".join(f'"{text}", ' for text in registered)
    project.write("a.c", f"const char *register_kernels[] = {{{texts}}};" * bool(texts) + "int x;")
    (project.root / name).parent.mkdir(parents=True, exist_ok=True)
    command = f"{tools}gcc {flags} -c a.c && {tools}ar rcD {name} a.o"
    subprocess.run(command, shell=True, cwd=project.root, check=True)


@pytest.fixture
def built(project):
    """A project with the folders of a build, and a function that gives a model's part."""
    project.write("executorch/runtime/executor/method.h", "")
    archive(project, "out/cortex-m4/libexecutorch_core.a")

    def part(model=DOUBLED, library='"out/{cpu}"', board=None):
        settings = f'executorch_lib = {library}\nexecutorch_root = "executorch"'
        project.write("hil.toml", f"[runtimes.mine]\n{settings}")
        target = Project.find(project.root).target(board, "mine")
        return ENGINES[target.runtime.engine].shared_part([load_model(model)], target)

    return part


def test_only_the_kernel_archives_that_the_model_calls_are_linked_whole(project, built):
    archive(project, "out/cortex-m4/kernels/libportable_ops_lib.a", ADD, "aten::mul.out")
    archive(project, "out/cortex-m4/lib/libportable_ops_lib.a", ADD, "aten::mul.out")
    archive(project, "out/cortex-m4/libcortex_m_ops_lib.a", "cortex_m::pad.out")
    archive(project, "out/cortex-m4/tools/libflatcc.a", flags="", tools="")
    part = built()
    assert part.provenance["kernel libraries"] == "libportable_ops_lib.a"
    assert part.cmake_variables["HIL_EXECUTORCH_OTHERS"].endswith("/libexecutorch_core.a")
    assert part.flash_advice.endswith(f"EXECUTORCH_SELECT_OPS_LIST: {ADD}")

    archive(project, "out/cortex-m4/libexecutorch_selected_kernels.a", ADD)
    selected = built()
    assert selected.provenance["kernel libraries"] == "libexecutorch_selected_kernels.a"
    assert (selected.flash_advice, selected.least_arena) == ("", load_model(DOUBLED).planned_bytes)
    assert selected.provenance["library"] != part.provenance["library"]


def test_hil_does_not_choose_between_two_kernels_or_two_builds(project, built):
    for name in ("plain", "quick"):
        archive(project, f"out/cortex-m4/lib{name}.a", ADD)
    with pytest.raises(InputError, match=f"libplain.a and .*libquick.a both have {ADD}"):
        built()
    part = built(library='["out/{cpu}", "out/{cpu}/libquick.a"]')
    assert part.provenance["kernel libraries"] == "libquick.a"

    archive(project, "out/cortex-m4/old/libplain.a", ADD, "aten::mul.out")
    with pytest.raises(InputError, match=r"old/libplain\.a differ"):
        built()


def test_what_the_library_lacks_is_named_before_anything_is_built(project, built):
    archive(project, "out/cortex-m4/libops.a", "aten::add.Scalar_out", "aten::relu.out")
    with pytest.raises(SubjectError, match=f"missing operator: .* has no {ADD}"):
        built()
    with pytest.raises(SubjectError, match=r"missing delegate: .* lowered to XnnpackBackend"):
        built(PROGRAMS / "delegated.pte")

    outcome = project.hil("inspect", PROGRAMS / "dense.bpte", "--runtime", "mine", "--json")
    found = json.loads(outcome.stdout)
    assert [layer["supported"] for layer in found["layers"]] == ["no", "no", "yes", "no", "no"]
    assert (outcome.status, found["fits"], found["planned_bytes"]) == (1, False, 176)


def test_a_library_that_does_not_suit_the_board_gets_one_message(project, built):
    archive(project, "out/cortex-m4/libops.a", ADD, flags="-mcpu=cortex-m55 -mfloat-abi=hard")
    with pytest.raises(InputError, match=r"libops\.a does not suit mps2-an386"):
        built()
    with pytest.raises(InputError, match="out/cortex-m55: there is no such library"):
        built(board="mps3-an547")
    with pytest.raises(InputError, match=r"no libexecutorch_core\.a"):
        built(library='"executorch"')
    with pytest.raises(InputError, match="only on a Cortex-M, which esp32c3 is not"):
        built(board="esp32c3")


def test_with_no_library_a_model_is_inspected_and_set_up_but_does_not_run(project):
    project.env |= {"HIL_EXECUTORCH_LIB": ""}
    copied("doubled.pte", project.root)
    project.write("right.py", "def twice(x):\n    return 2 * x\n")
    assert "unknown" in project.hil("inspect", "doubled.pte").stdout
    assert project.hil("init", "doubled.pte", "--reference", "right.py:twice").status == 0
    written = (project.root / "suites/doubled/benchmark.toml").read_text()
    assert 'model = "../../doubled.pte"\nreference = "../../right.py:twice"\n' in written
    outcome = project.hil("run", "suites/doubled")
    assert (outcome.status, "HIL_EXECUTORCH_LIB" in outcome.text) == (3, True)


def test_one_image_takes_no_models_of_two_interpreters(project):
    project.add_model("lite", small_graph())
    project.write("suites/own/benchmark.toml", f'model = "{DOUBLED}"\nbeside = ["../lite"]')
    assert (
        "cannot hold both TensorFlow Lite and ExecuTorch" in project.hil("run", "suites/own").text
    )


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (
            "Check failed (stack.size() == 15): Expected 15args received 14\nKernelCall failed at "
            "instruction 0:1 in operator cortex_m::quantized_conv2d.out: 0x23\n",
            "another release of ExecuTorch: its call of cortex_m::quantized_conv2d.out",
        ),
        ("Execution of method forward failed with status 0x23\n", "may be from another release"),
        (
            "KernelCall failed at instruction 0:2 in operator cortex_m::quantized_add.out: 0x1\n",
            "Export the model for this core",
        ),
        (
            "ExecuTorch's temporary pool lacks 1200 bytes\nKernelCall failed at instruction 0:0\n",
            "temporary memory needs at least 1,200 bytes more",
        ),
    ],
)
def test_what_the_runtime_prints_is_put_in_words(log, message):
    assert message in diagnose(log).message


def test_code_like_that_of_the_library_runs_and_its_constants_are_not_ram(project):
    """ExecuTorch is compiled with -fPIC, and has constructors."""
    project.write(
        "code.c",
        "const char weights[50000] = {7};\nint bias;\n"
        "__attribute__((constructor)) static void prepare(void) { bias = 2; }\n"
        "void f(const unsigned char *x, int *y) { *y = weights[*x * 0] + weights[*x + 1] + bias; }",
    )
    subprocess.run(
        f"arm-none-eabi-gcc {M4} -fPIC -c code.c", shell=True, cwd=project.root, check=True
    )
    ends = 'inputs = { type = "uint8", shape = 1 }\noutputs = { type = "int32", shape = 1 }'
    project.write("benchmark.toml", f'[model]\nlibraries = "code.o"\nfunction = "f"\n{ends}')
    measurement = run_benchmark(project.root).measurement
    assert set(measurement.outputs) == {(np.int32(9).tobytes(),)}
    assert measurement.ram_bytes < 10_000 < 50_000 < measurement.flash_bytes


@needs_library
@pytest.mark.parametrize(
    ("name", "board"),
    [("cnn.bpte", "mps2-an386"), ("cnn.bpte", "mps2-an505"), ("dense.bpte", "mps3-an547")],
)
def test_a_bundle_gives_its_own_outputs_and_a_time_for_each_operator(name, board):
    measurement, model = run_model(PROGRAMS / name, board), load_model(PROGRAMS / name)
    assert [sample.matches for sample in measurement.samples] == [True] * 3
    assert [layer.op for layer in measurement.layers] == [layer.op for layer in model.layers]
    total = sum(layer.ticks for layer in measurement.layers)
    assert total == pytest.approx(measurement.latency.median, rel=0.05)
    assert measurement.arena_pools["planned"] == model.planned_bytes
    assert measurement.arena_bytes == sum(measurement.arena_pools.values())


@needs_library
def test_a_wrong_weight_fails_the_bundled_cases(tmp_path):
    weights = load_model(PROGRAMS / "cnn.bpte").layers[1].weights[0].data
    path = copied("cnn.bpte", tmp_path, weights, weights[::-1])
    assert run_model(path).mismatches == 3


@needs_library
def test_state_starts_afresh_unless_it_is_kept():
    ones = np.ones(4, np.float32)
    with running(PROGRAMS / "memory.pte") as device:
        firsts = [device.infer(ones, keep_state=keeps)[0][0] for keeps in (False, True, False)]
    assert firsts == [102, 104, 102]


BACKEND = """
#include <executorch/runtime/backend/interface.h>
using namespace executorch::runtime;
struct Backend final : BackendInterface {
  mutable float calls = 0;
  bool is_available() const override { return true; }
  Result<DelegateHandle *> init(BackendInitContext &, FreeableBuffer *,
                                ArrayRef<CompileSpec>) const override { return &calls; }
  Error execute(BackendExecutionContext &, DelegateHandle *, Span<EValue *> ends) const override {
    auto &output = ends[ends.size() - 1]->toTensor();
    calls += STEP;
    for (int at = 0; at < output.numel(); at++) output.mutable_data_ptr<float>()[at] = calls;
    return Error::Ok;
  }
} backend;
static Error status = register_backend({"XnnpackBackend", &backend});
"""


@needs_library
@pytest.mark.parametrize("has_state", [False, True])
def test_a_delegate_that_keeps_state_is_refused(project, has_state):
    root, library = (os.environ[f"HIL_EXECUTORCH_{key}"] for key in ("ROOT", "LIB"))
    project.write("backend.cc", BACKEND)
    flags = f"-std=c++17 -fno-rtti -fno-exceptions -DC10_USING_CUSTOM_GENERATED_MACROS {M4}"
    flags += f" -I{root}/.. -I{root}/runtime/core/portable_type/c10 -DSTEP={int(has_state)}"
    command = f"arm-none-eabi-g++ {flags} -c backend.cc && arm-none-eabi-ar rc backend.a backend.o"
    subprocess.run(command, shell=True, cwd=project.root, check=True)
    project.write("hil.toml", f'[runtimes.executorch]\nexecutorch_lib = ["{library}", "backend.a"]')
    project.write("benchmark.toml", f'model = "{PROGRAMS / "delegated.pte"}"')
    failure = run_benchmark(project.root).failure
    if has_state:
        assert "same input again. hil cannot reset the state of a delegate" in failure.message
    else:
        assert failure is None


@needs_library
def test_both_ways_of_a_branch_give_their_outputs():
    with running(PROGRAMS / "branches.pte") as device:
        firsts = [device.infer(np.full(4, x, np.float32))[0][0] for x in (3, -3)]
    assert firsts == [6, 9]


@needs_library
def test_each_pool_that_is_too_small_is_named():
    model = load_model(PROGRAMS / "largest.pte")
    pools, content = run_model(model.path).arena_pools, seeded_input(model, 0)
    assert pools["temporary"] >= 500 * 12
    with running(model.path) as device:
        for size, pool in ((pools["planned"] - 16, "planned"), (pools["planned"] + 16, "method")):
            with pytest.raises(SubjectError, match=f"ExecuTorch's {pool} memory needs at least"):
                device.init(size)
        device.init(sum(pools.values()) - 100)
        with pytest.raises(SubjectError, match="ExecuTorch's temporary memory needs at least"):
            device.infer_bytes(content)
        device.init(sum(pools.values()) + 32)
        values, places = device.infer(given := model.inputs[0].view(content))
    assert places.tolist() == np.argsort(-given)[:3].tolist()
    assert values.tolist() == given[places].tolist()


@needs_library
def test_a_call_with_other_arguments_is_blamed_on_the_release(tmp_path):
    path = copied("dense.bpte", tmp_path, b"\x0a\0\0\0aten::relu\0", b"\x09\0\0\0aten::mul\0\0")
    with pytest.raises(SubjectError, match=r"another release .* its call of aten::mul\.out"):
        run_model(path)


@needs_library
def test_programs_are_stages_beside_a_function_each_with_its_reference(project):
    project.write(
        "negate.c",
        "void negate(const float *x, float *y) { for (int i = 0; i < 144; i++) y[i] = -x[i]; }",
    )
    project.write("right.py", "def twice(x):\n    return 2 * x\ndef negate(x):\n    return -x\n")
    stage = f'[[stages]]\nmodel = "{DOUBLED}"\nreference = "right.py:twice"\n'
    between = '[[stages]]\nsources = "negate.c"\nfunction = "negate"\nreference = "right.py:negate"'
    project.write("benchmark.toml", f'{stage}{between}\n{stage}name = "again"')
    measurement = run_benchmark(project.root).measurement
    assert {sample.matches for sample in measurement.samples} == {True}
    assert [x.op for x in measurement.layers] == [f"doubled/{ADD}", "negate", f"again/{ADD}"]


@needs_library
def test_the_gate_passes_the_same_model_and_bisect_finds_a_slower_one(project):
    folder = project.root / "suites/own"
    project.write("suites/own/benchmark.toml", 'model = "model.pte"')
    copied("cnn_int8.pte", folder).rename(folder / "model.pte")
    assert project.pytest("--update-baselines").status == 0
    assert project.pytest().status == 0
    first = project.commit("Quantise the ends")
    project.write("notes.txt", "")
    project.commit("Add notes")
    (folder / "model.pte").write_bytes(load_model(PROGRAMS / "cnn.bpte").content)
    last = project.commit("Take floats")
    outcome = project.pytest()
    assert "cortex_m::quantize_per_tensor.out" in "".join(outcome.failed.values())
    found = project.hil("bisect", first, last, "--benchmark", "own")
    assert (found.status, "Take floats" in found.stdout) == (0, True), found.text


@needs_library
def test_the_example_is_as_accurate_as_the_model_that_it_was_made_from():
    ours, theirs = (
        run_benchmark(SHIPPED / folder, "mps2-an505").measurement
        for folder in ("examples/executorch", "suites/keyword")
    )
    assert (ours.mismatches, len(ours.samples)) == (0, 120)
    assert ours.accuracy == pytest.approx(theirs.accuracy, abs=0.01)
