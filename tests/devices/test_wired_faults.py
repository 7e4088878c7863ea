"""What goes wrong between a host and a real board, injected into twins."""

import contextlib
from dataclasses import replace

import pytest

from hil import FarmError
from hil.config.benchmark import Benchmark, Definition
from hil.config.job import Job
from hil.config.project import Project
from hil.devices.protocols import batches
from hil.engines.table import build_image
from hil.farm.pool import Farm
from hil.measure.flow import evaluate
from hil.models.table import load_model
from hil.system.paths import SHIPPED
from support.running import KEYWORD, small_graph


class Bench:
    """One twin, and small models to measure on it."""

    def __init__(self, farm, folder, board):
        self.farm, self.folder, self.project = farm, folder, Project.find(SHIPPED)
        self.target = self.project.target(board, virtual=True)
        self.twin = farm.twin(self.target)
        self.width = 4

    def change_model(self):
        """Take a model that the twin has never held, whatever became of the earlier ones."""
        self.width += 1

    def run(self, samples=None, **board):
        small_graph(self.width).save(self.folder / "model.tflite")
        definition = Definition(model="model.tflite", timeout=3, samples=samples)
        benchmark = Benchmark("small", self.folder, definition)
        target = replace(self.target, board=self.target.board.model_copy(update=board))
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(self.farm, "twin", lambda target: self.twin)
            return evaluate(self.project, self.farm, Job(benchmark, target))

    def recovers(self, **board):
        """The steps of a run that ends well."""
        result = self.run(**board)
        assert result.failure is None
        assert result.measurement.mismatches == 0
        return result.steps


@contextlib.contextmanager
def bench_of(board, tmp_path_factory):
    with Farm() as farm:
        yield Bench(farm, tmp_path_factory.mktemp("bench"), board)


@pytest.fixture(scope="module")
def esp(tmp_path_factory):
    with bench_of("esp32s3", tmp_path_factory) as bench:
        yield bench


@pytest.fixture(scope="module")
def nucleo(tmp_path_factory):
    with bench_of("nucleo-h743zi", tmp_path_factory) as bench:
        yield bench


@pytest.fixture(params=["esp", "nucleo"])
def bench(request):
    return request.getfixturevalue(request.param)


def test_a_device_is_flashed_only_when_it_has_another_image(bench, monkeypatch):
    first = bench.run()
    with monkeypatch.context() as patch:
        # On a loaded machine a twin can take longer than a chip to say what it holds.
        patch.setattr("hil.devices.protocols.boot.GLANCE_TIMEOUT", 30)
        second = bench.run()
    bench.change_model()
    third = bench.run()
    assert (second.measurement.flashed, third.measurement.flashed) == (False, True)
    assert first.measurement.latency == second.measurement.latency != third.measurement.latency


def test_a_hole_in_flash_is_found_and_written_again(bench):
    bench.change_model()
    bench.twin.leave_hole(0x2400)
    [step] = bench.recovers()
    assert "MD5" in step or "bytes read back wrong, the first at 0x080024" in step


def test_flash_that_always_fails_is_a_farm_error(nucleo):
    nucleo.change_model()
    nucleo.twin.leave_hole(0x2400, times=99)
    result = nucleo.run()
    nucleo.twin.leave_hole(0, times=0)
    assert (result.failure.blame, result.verdicts) == ("farm", {})
    assert "read back wrong" in result.failure.message


def test_the_right_build_id_over_damaged_weights_is_flashed_again(esp):
    esp.recovers()
    esp.twin.bridge.write(0x3FC8_C000 + 0x2400, b"damage")
    result = esp.run()
    assert (result.measurement.flashed, result.measurement.mismatches) == (True, 0)


def test_a_port_that_vanishes_is_found_again(bench):
    bench.twin.after(b"sample=3", lambda: bench.twin.unplug(0.5))
    [step] = bench.recovers()
    assert step.startswith("the serial port vanished, and came back as /dev/pts/")


@pytest.mark.parametrize("spoilt", [{"drop": 30}, {"damage": 30}])
def test_lost_and_undecodable_bytes_are_asked_for_again(esp, spoilt):
    esp.twin.after(b"sample=3", lambda: esp.twin.spoil(**spoilt))
    result = esp.run()
    assert (result.measurement.retries, result.measurement.mismatches) == (1, 0)
    assert result.serial_log.isascii() == ("drop" in spoilt)


def test_a_reset_in_the_middle_of_a_run_is_survived(bench):
    bench.twin.after(b"sample=3", bench.twin.reset)
    [step] = bench.recovers()
    assert "the device reset itself" in step


@pytest.mark.parametrize("fault", ["reset", "damage"])
def test_a_mishap_in_a_batch_changes_no_output(esp, fault, monkeypatch):
    # On a loaded machine an inference would take too long to be worth a batch.
    monkeypatch.setattr(batches, "BATCH_SECONDS", 60)
    # The damage must reach past the signs of life, of which there is one for each sample.
    mishaps = {"reset": esp.twin.reset, "damage": lambda: esp.twin.spoil(damage=60)}
    esp.twin.after(b"verb=batch", mishaps[fault])
    result = esp.run(samples=40)
    assert (len(result.measurement.samples), result.measurement.mismatches) == (40, 0)
    assert len(result.steps) + result.measurement.retries == 1


@pytest.mark.slow
def test_a_probe_that_hangs_is_stopped_and_tried_again(nucleo):
    nucleo.change_model()
    nucleo.twin.hang_probe()
    assert nucleo.recovers(flash_timeout=12) == (
        "pyOCD did not finish in 12 s, and was stopped. Next: reset.",
    )


def test_a_chip_that_stays_in_download_mode_is_reset(esp):
    esp.change_model()
    esp.twin.chip.stuck_resets = 1
    [step] = esp.recovers()
    assert "stuck in download mode" in step


def test_another_kind_of_chip_is_not_written_to(nucleo):
    nucleo.recovers()
    before = nucleo.twin.bridge.read(0x0800_0000, 0x4000)
    settings = nucleo.target.board.pyocd
    other = settings.model_copy(
        update={"chip_id": settings.chip_id.model_copy(update={"value": 0x483})}
    )
    nucleo.change_model()
    result = nucleo.run(pyocd=other)
    assert "wrong board: its chip id is 0x450, not 0x483" in result.failure.message
    assert nucleo.twin.bridge.read(0x0800_0000, 0x4000) == before


def test_an_old_st_link_that_hides_the_chips_id_is_named(nucleo):
    nucleo.change_model()
    nucleo.twin.set_probe(stlink_version=28, hidden=nucleo.target.board.pyocd.chip_id.address)
    try:
        message = nucleo.run().failure.message
    finally:
        nucleo.twin.set_probe(stlink_version=None, hidden=None)
    assert "the ST-LINK's firmware V2J28 is older than V2J32. Upgrade it" in message
    assert "wrong board" not in message


@pytest.mark.parametrize(
    "board", ["stm32h7s78-dk", pytest.param("nucleo-f429zi", marks=pytest.mark.slow)]
)
def test_firmware_that_sleeps_is_attached_to_under_reset(board, tmp_path_factory):
    with bench_of(board, tmp_path_factory) as bench:
        bench.twin.set_probe(is_asleep=True)
        [step] = bench.recovers()
    assert step.startswith("pyOCD attached with under-reset, after: ")


@pytest.mark.slow
def test_a_j_link_is_told_its_device_and_gets_writes_of_one_packet(tmp_path_factory):
    with bench_of("nrf52840dk", tmp_path_factory) as bench:
        bench.twin.set_probe(is_jlink=True)
        bench.twin.limit_link(write_bytes=64)
        bench.twin.usb_id = "1366:1015"
        assert bench.recovers() == ()

        bench.change_model()
        nameless = bench.target.board.pyocd.model_copy(update={"jlink_device": None})
        with bench.farm.lease(
            replace(
                bench.target,
                board=bench.target.board.model_copy(update={"pyocd": nameless, "flash_timeout": 8}),
            )
        ) as device:
            image = build_image(load_model(KEYWORD), bench.target)
            with pytest.raises(FarmError, match="did not finish in 8 s"):
                device.load(image)


def test_the_flashers_time_follows_the_images_size_unless_the_board_states_one():
    board = Project.find(SHIPPED).board("nrf52840dk")
    assert board.flash_seconds(0) == 120
    assert board.flash_seconds(300_000) > 3 * 300_000 / 2000
    assert board.model_copy(update={"flash_timeout": 9}).flash_seconds(300_000) == 9


@pytest.mark.slow
def test_a_link_that_keeps_failing_falls_back_to_a_lower_rate(nucleo):
    nucleo.twin.limit_link(baud=115_200)
    try:
        first, second = nucleo.recovers(), nucleo.recovers()
    finally:
        nucleo.twin.limit_link()
        nucleo.farm.slowed.clear()
    assert first[-1].startswith("the serial link fails at 921,600 baud, so this run uses 115,200.")
    assert (len(first), second) == (3, first[-1:])


def test_the_doctor_opens_the_probe(nucleo, project):
    options = ["--board=nucleo-h743zi", "--port", nucleo.twin.port, "--probe", nucleo.twin.probe]
    assert project.hil("doctor", *options).status == 0
    nucleo.twin.set_probe(is_busy=True)
    outcome = project.hil("doctor", *options)
    nucleo.twin.set_probe(is_busy=False)
    assert (outcome.status, "Unable to claim interface. Close other" in outcome.text) == (3, True)


def test_pyocd_runs_no_script_or_settings_of_the_users(nucleo, tmp_path, monkeypatch):
    (tmp_path / "pyocd_user.py").write_text("raise SystemExit(1)")
    (tmp_path / "pyocd.yaml").write_text("user_script: pyocd_user.py")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYOCD_PROJECT_DIR", str(tmp_path))
    nucleo.change_model()
    assert nucleo.recovers() == ()


@pytest.fixture
def rack(project, esp):
    """A device that is unplugged, and after it a sound one."""
    project.add_model("small", small_graph(), "timeout = 3")
    project.write("conftest.py", "from hil.devices import wired\nwired.PORT_WAIT = 0.5")
    devices = {"dead": project.root / "port", "sound": esp.twin.port}
    for name, port in devices.items():
        table = f'[devices.{name}]\nboard = "esp32s3"\nvirtual = true\nurl = "{port}"'
        project.append("hil.toml", table)
    with esp.twin.running():
        yield project


TWIN = ("--board=esp32s3", "--virtual", "--update-baselines")


def test_a_power_cycle_brings_a_device_back(rack, esp):
    rack.edit(
        "hil.toml", "virtual =", f'power = ["ln", "-s", "{esp.twin.port}", "port"]\nvirtual ='
    )
    rack.pytest(*TWIN).assert_all_passed(5)
    [result] = rack.last_run().results
    remedies = [step.rpartition("Next: ")[2] for step in result.steps]
    assert (result.device, remedies) == ("dead", ["reset.", "flash again.", "power-cycle."])


def test_a_dead_device_is_quarantined_and_its_job_moves(rack):
    rack.pytest(*TWIN).assert_all_passed(5)
    [result] = rack.last_run().results
    assert result.device == "sound"
    assert result.steps[-2].startswith("quarantined dead")
    assert "Next: move to sound." in (rack.root / "reports/html/latest.html").read_text()
    assert "quarantined by" in rack.hil("farm", "status").text
    rack.pytest(*TWIN).assert_all_passed(5)
    assert rack.last_run().results[0].steps == ()


@pytest.mark.slow
def test_a_firmware_that_hangs_quarantines_nothing(rack):
    entry = "= parameters;"
    rack.plant("firmware/runtime/builtin/fully_connected.c", entry, f"{entry} for (;;) continue;")
    rack.edit("suites/small/benchmark.toml", "= 3", "= 1")
    assert "hang" in next(iter(rack.pytest(*TWIN, "--hil-tag=sound").errors.values()))
    assert "quarantined" not in rack.hil("farm", "status").text


def test_a_twin_that_stops_answering_is_not_used_again(monkeypatch):
    def no_answer(*words):
        raise FarmError("the emulator does not answer")

    target = Project.find(SHIPPED).target("esp32s3", virtual=True)
    with Farm() as farm:
        with farm.lease(target):
            stuck = farm.twin(target)
            monkeypatch.setattr(stuck.bridge, "ask", no_answer)
        with farm.lease(target) as device:
            assert device.bridge is not stuck.bridge
