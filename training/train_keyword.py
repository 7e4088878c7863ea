"""Make suites/keyword: a DS-CNN on MFCCs of synthetic speech from eSpeak NG.

The held-out samples are spoken by voices that the training never hears.
"""

import io
import shutil
import subprocess

import keras
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import signal
from scipy.io import wavfile

import export
from export import Floats
from hil.config.data import Mfcc
from hil.data import audio

WORDS = ["down", "go", "left", "no", "off", "on", "right", "stop", "up", "yes"]
CLASSES = [*WORDS, "silence", "unknown"]
OTHER_WORDS = ["bed", "bird", "cat", "dog", "eight", "five", "house", "nine", "one", "wow", "zero"]
ACCENTS = ["en-us", "en-gb", "en-gb-scotland", "en-gb-x-rp", "en-gb-x-gbclan", "en-029"]
TRAINING_VOICES = ["m1", "m2", "m3", "m4", "m5", "f1", "f2", "f3", "klatt", "klatt2", "croak"]
HELD_OUT_VOICES = ["m6", "m7", "f4", "f5", "klatt3"]
RATE = 16_000
UTTERANCES, TAKES, HELD_OUT = 2_400, 4, 120


def speak(label: str, voices: list[str], rng: np.random.Generator) -> Floats:
    if label == "silence":
        return np.zeros(1, np.float32)
    word = str(rng.choice(OTHER_WORDS)) if label == "unknown" else label
    voice = f"{rng.choice(ACCENTS)}+{rng.choice(voices)}"
    pitch, speed = str(rng.integers(20, 80)), str(rng.integers(110, 200))
    command = ["espeak-ng", "--stdout", "-v", voice, "-p", pitch, "-s", speed, word]
    wav = subprocess.run(command, check=True, capture_output=True).stdout
    rate, samples = wavfile.read(io.BytesIO(wav))
    speech: Floats = signal.resample_poly(np.trim_zeros(samples) / 32768, RATE, rate)[:RATE]
    return speech


def record(speech: Floats, rng: np.random.Generator) -> Floats:
    """One second with the word somewhere in it, in coloured noise at -6 to 15 dB SNR."""
    noise = signal.lfilter([1], [1, -rng.uniform(0, 0.95)], rng.normal(size=RATE))
    level = max(float(speech.std()), 0.01) * 10 ** (-rng.uniform(-6, 15) / 20)
    clip: Floats = (noise * level / noise.std()).astype(np.float32)
    start = rng.integers(RATE - len(speech) + 1)
    clip[start : start + len(speech)] += speech
    clip /= np.abs(clip).max()
    return clip


def mfcc(clips: list[Floats]) -> Floats:
    """49 frames of 10 coefficients: 30 ms windows every 20 ms, 40 mel bands to 4 kHz."""
    settings = Mfcc()
    windows = (sliding_window_view(clip, settings.window)[:: settings.stride] for clip in clips)
    features = [audio.mfcc(frames, RATE, settings, 10) for frames in windows]
    return np.asarray(features, np.float32)[..., None]


def dataset(count: int, takes: int, voices: list[str], seed: int) -> tuple[Floats, list[int]]:
    rng = np.random.default_rng(seed)
    labels = [index % len(CLASSES) for index in range(count)]
    spoken = [speak(CLASSES[label], voices, rng) for label in labels]
    features = [mfcc([record(speech, rng) for speech in spoken]) for _ in range(takes)]
    return np.concatenate(features), labels * takes


def write_clips() -> None:
    """Write one second of each class, in the held-out voices, for the example of a pipeline."""
    rng = np.random.default_rng(3)
    for label in CLASSES:
        folder = export.SUITES.parent / "examples" / "pipeline" / "clips" / label
        folder.mkdir(parents=True, exist_ok=True)
        clip = record(speak(label, HELD_OUT_VOICES, rng), rng)
        wavfile.write(folder / "0.wav", RATE, np.round(clip * 32767).astype(np.int16))


def ds_cnn() -> keras.Model:
    features = keras.Input((49, 10, 1))
    x = export.conv_bn_relu(features, keras.layers.Conv2D(64, (10, 4), 2, "same", use_bias=False))
    for _ in range(4):
        x = export.separable_block(x, 64)
    return keras.Model(features, export.classifier_head(x, len(CLASSES)))


def main() -> None:
    keras.utils.set_random_seed(1)
    folder = export.SUITES / "keyword"
    features, labels = dataset(UTTERANCES, TAKES, TRAINING_VOICES, seed=1)
    model = ds_cnn()
    export.train(model, features, labels, epochs=10)
    scale, zero_point = export.write_int8(model, features, folder / "model.tflite")

    features, labels = dataset(HELD_OUT, 1, HELD_OUT_VOICES, seed=2)
    print("held-out loss and accuracy, float:", model.evaluate(features, np.array(labels)))
    shutil.rmtree(folder / "data", ignore_errors=True)
    (folder / "data").mkdir()
    rows = []
    for index, (sample, label) in enumerate(zip(features, labels, strict=True)):
        name = f"{index:03}_{CLASSES[label]}.bin"
        quantised = np.clip(np.round(sample / scale) + zero_point, -128, 127).astype(np.int8)
        quantised.tofile(folder / "data" / name)
        rows.append(f"{name},{len(CLASSES)},{label}\n")
    (folder / "data" / "y_labels.csv").write_text("".join(rows), encoding="utf-8")
    write_clips()


if __name__ == "__main__":
    main()
