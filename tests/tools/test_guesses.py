"""`hil init` scores its guesses about the data, and corrects those that are clearly wrong."""

import tomllib

import numpy as np
import pytest
from PIL import Image

from hil import run_benchmark
from hil.cli import main
from hil.config.benchmark import model_benchmark
from hil.config.data import Data, Preprocess
from hil.data.dataset import load_dataset
from hil.models.table import load_model
from hil.references.table import reference_of
from hil.tools.guesses import checked_guesses
from support.classifier import classifier, examples, save_files
from support.graph import Graph


def checked(model_path, data_path, classes=(), **preprocess):
    """Return the definition after the check, and what the user is told."""
    data = Data(path=str(data_path), classes=classes)
    benchmark = model_benchmark(model_path, data, Preprocess(**preprocess))
    model = load_model(model_path)
    dataset, reference = load_dataset(benchmark, model), reference_of(benchmark, model)
    corrected, advice = checked_guesses(benchmark, model, dataset, reference)
    return corrected.definition, "\n".join(advice)


def weighted_sums(path, shape, weights):
    """Save a float model with an output for each row of weights."""
    g = Graph()
    inputs = [g.input([1, *shape], "float32"), g.constant(np.array(weights), "float32"), -1]
    output = g.tensor([1, len(weights)], "float32")
    g.op("FULLY_CONNECTED", inputs, output, "FullyConnectedOptions")
    return g.save(path)


def test_real_words_get_the_order_and_the_loudness_that_the_model_was_trained_on(project, assets):
    model, data = assets / "models/mlperf_kws_int8.tflite", assets / "data/speech_commands"
    outcome = project.hil("init", model, "--data", data, "--name=kws", "--board=host")
    assert "gets 58 of 60 samples right" in outcome.text
    assert "usual guess gets only 26 right" in outcome.text
    suite = tomllib.loads((project.root / "suites/kws/benchmark.toml").read_text())
    assert suite["data"]["classes"][6:] == ["right", "stop", "up", "yes", "silence", "unknown"]
    assert suite["preprocess"]["normalise"] == "peak"
    assert run_benchmark(project.root / "suites/kws", samples=60).measurement.accuracy == 58 / 60


def test_the_scaling_and_the_colours_of_pictures_are_found_unless_they_are_given(tmp_path):
    """The model asks whether the first channel is above 0, which it expects to be blue's middle."""
    first_channel = np.tile([1, 0, 0], 4)
    model = weighted_sums(tmp_path / "m.tflite", [2, 2, 3], [-first_channel, first_channel])
    for at in range(60):
        label = at % 2
        blue = 20 + at + 140 * label
        red = blue if at % 3 else 255 - blue
        (folder := tmp_path / f"data/{label}").mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (2, 2), (red, 0, blue)).save(folder / f"{at}.png")

    definition, _ = checked(model, tmp_path / "data", colour="bgr")
    assert definition.preprocess == Preprocess(colour="bgr", mean=127.5, scale=0.00784314)
    definition, advice = checked(model, tmp_path / "data", mean=127.5)
    assert definition.preprocess == Preprocess(colour="bgr", mean=127.5)
    assert '60 of 60 samples right.\nThat is with colour = "bgr",' in advice
    definition, advice = checked(model, tmp_path / "data", scale=2.0)
    assert definition.preprocess == Preprocess(scale=2.0)
    assert "NO BETTER THAN CHANCE: always naming the commonest class gives 50.0%" in advice
    assert advice.endswith("these keys: classes, colour, resize, scale.")


@pytest.mark.parametrize(("given", "written"), [("", "badc"), ("abcd", "abcd")])
def test_the_order_of_the_classes_is_found_unless_it_is_given(tmp_path, given, written):
    save_files(tmp_path / "data", examples(24))
    model = classifier(order=(1, 0, 3, 2)).save(tmp_path / "m.tflite")
    definition, advice = checked(model, tmp_path / "data", tuple(given))
    assert definition.data.classes == tuple(written)
    assert ("NO BETTER THAN CHANCE" in advice) == bool(given)


def test_no_order_is_fitted_to_labels_that_are_noise(tmp_path):
    """The best order of twelve classes gets about a third of any 60 labels right."""
    model = weighted_sums(tmp_path / "m.tflite", [12], np.eye(12))
    noise = np.random.default_rng(0).random((60, 12), np.float32)
    save_files(tmp_path / "data", zip(noise, "abcdefghijkl" * 5, strict=True))
    definition, advice = checked(model, tmp_path / "data")
    assert (definition.data.classes, definition.preprocess) == ((), Preprocess())
    assert "NO BETTER THAN CHANCE" in advice


@pytest.mark.parametrize(("scale", "error"), [(1.0, "0.5"), (3.0, "10.5")])
def test_a_regression_is_held_against_always_answering_the_median(tmp_path, scale, error):
    model = weighted_sums(tmp_path / "m.tflite", [2], [[1, 0]])
    np.savez(tmp_path / "data.npz", x=np.c_[1:11, 1:11].astype("f4"), y=np.arange(1, 11) + 0.5)
    _, advice = checked(model, tmp_path / "data.npz", scale=scale)
    assert f"mean error on 10 samples is {error}." in advice
    assert ("always answering the median gives 2.5" in advice) == (scale != 1)


def test_a_computer_without_the_reference_says_that_nothing_is_scored(tmp_path, monkeypatch):
    monkeypatch.setattr("hil.devices.emulators.host.has_wheel", lambda: False)
    save_files(tmp_path / "data", examples(4))
    _, advice = checked(classifier().save(tmp_path / "m.tflite"), tmp_path / "data")
    assert advice.startswith("The samples are not scored: the tflite-micro wheel is not installed")


@pytest.mark.parametrize(
    "command", [("run", "--board=host"), ("estimate", "--board=ethos-u55-128")]
)
def test_a_poor_score_names_the_guesses_that_it_rests_on(tmp_path, monkeypatch, capsys, command):
    monkeypatch.chdir(tmp_path)
    save_files(tmp_path / "data", examples(24))
    classifier(order=(1, 0, 3, 2)).save(tmp_path / "m.tflite")
    assert main([*command, "m.tflite", "--data=data"]) == 0
    told = " ".join("".join(capsys.readouterr()).split())
    assert "m: the score is NO BETTER THAN CHANCE, which is 25.0%, and rests on unchecked" in told
    assert "the order of the classes (a, b, c, d). `hil init` with the same model" in told
    assert main([*command, "m.tflite", "--data=data", "--classes=b,a,d,c"]) == 0
    assert "hil init" not in "".join(capsys.readouterr())
