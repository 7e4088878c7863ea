"""Published results, each from a benchmark.toml alone."""

import numpy as np
import pytest

from hil import run_benchmark

SPEECH = '[data]\npath = "assets:data/speech_commands"\n'
COMMANDS = ["down", "go", "left", "no", "off", "on", "right", "stop", "up", "yes"]
WORDS = [*COMMANDS, "silence", "unknown"]
CASES = {
    "micro_speech_quantized": (
        f"""{SPEECH}classes = ["silence", "unknown", "yes", "no"]
        other = "unknown"
        [preprocess.front_end]
        model = "assets:models/audio_preprocessor_int8.tflite"
        """,
        (322, 357),
    ),
    "mlperf_kws_int8": (f'{SPEECH}classes = {WORDS}\n[preprocess]\nnormalise = "max"', (329, 357)),
    "mnist_lstm_int8": ('[data]\npath = "assets:data/mnist"', (9850, 10_000)),
}
slow = pytest.mark.slow


def measured(folder, model, settings, board):
    (folder / "benchmark.toml").write_text(f'model = "assets:models/{model}.tflite"\n{settings}')
    result = run_benchmark(folder, board)
    assert result.failure is None
    assert result.measurement.mismatches == 0
    return result.measurement


@pytest.mark.parametrize(
    ("model", "board"),
    [
        ("mlperf_kws_int8", "host"),
        ("micro_speech_quantized", "host"),
        pytest.param("mnist_lstm_int8", "host", marks=slow),
        pytest.param("mlperf_kws_int8", "mps2-an386", marks=slow),
        pytest.param("micro_speech_quantized", "mps2-an386", marks=slow),
    ],
)
def test_a_whole_data_set_gets_its_published_score(model, board, assets, tmp_path):
    settings, score = CASES[model]
    samples = measured(tmp_path, model, settings, board).samples
    assert (sum(sample.is_right for sample in samples), len(samples)) == score


@pytest.mark.parametrize("board", ["host", "mps2-an386"])
def test_tflms_two_pictures_hold_int8_bytes_already(board, assets, tmp_path):
    settings = '[data]\npath = "assets:data/tflm_person"\n[preprocess]\nvalues = "raw"'
    outputs = measured(tmp_path, "person_detect", settings, board).outputs
    assert [np.frombuffer(o, np.int8).tolist() for [o] in outputs] == [[57, -57], [-113, 113]]


def test_digits_in_a_csv_file_are_taken_for_pixels(assets, tmp_path):
    settings = 'samples = 100\n[data]\npath = "assets:data/mnist/mnist_5k.csv.gz"'
    assert measured(tmp_path, "mnist_lstm_int8", settings, "host").accuracy > 0.95


@pytest.mark.parametrize(("kind", "board"), [("int8", "mps2-an386"), ("float", "host")])
def test_hello_worlds_sine_has_a_small_mean_error(kind, board, assets, tmp_path):
    x = np.linspace(0, 6.28, 50)
    np.savetxt(tmp_path / "sine.csv", np.c_[x, np.sin(x)], delimiter=",")
    scores = measured(tmp_path, f"hello_world_{kind}", '[data]\npath = "sine.csv"', board).scores
    assert 0 < scores["mean_error"].value < 0.05


def test_keywords_are_found_in_a_long_recording(assets, tmp_path):
    from scipy.io import wavfile

    def clip(name):
        return wavfile.read(assets / f"data/tflm_speech/{name}_1000ms.wav")[1]

    quiet, yes, no = map(clip, ["silence/silence", "yes/yes", "no/no"])
    wavfile.write(tmp_path / "long.wav", 16_000, np.r_[quiet, yes, quiet, quiet, no, quiet])
    settings = CASES["micro_speech_quantized"][0].replace(
        SPEECH, '[score]\nkind = "stream"\n[data]\npath = "long.wav"\nlabels = "said.csv"\n'
    )
    for said, figures in [("1,yes\n4,no", [0, 0]), ("time;word\n1;yes\n4;yes", [3600 / 5.99, 0.5])]:
        (tmp_path / "said.csv").write_text(said)
        scores = measured(tmp_path, "micro_speech_quantized", settings, "host").scores
        assert [score.value for score in scores.values()] == pytest.approx(figures)
