"""Data as people keep it, and its way into the model's input."""

import gzip
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.io import wavfile

from hil import InputError
from hil.config.benchmark import load_benchmark
from hil.data.dataset import load_dataset
from hil.models.table import load_model
from support.graph import Graph

X = np.array([[0.5, -1.5], [2.5, 100], [-100, 0]])
STORED = [[1, -3], [5, 127], [-128, 0]]
LABELS = [1, 0, 1]


def loader(folder):
    def load(settings, shape=(1, 2), dtype="int8"):
        graph = Graph()
        graph.op("RESHAPE", [graph.input(shape, dtype, scale=0.5)], graph.tensor([1, 2], dtype))
        (folder / "benchmark.toml").write_text(f'model = "m.tflite"\n[data]\n{settings}')
        model = load_model(graph.save(folder / "m.tflite"))
        samples = load_dataset(load_benchmark(folder), model).spooled().samples
        return [np.frombuffer(s.read(), dtype).tolist() for s in samples], [
            s.label for s in samples
        ]

    return load


@pytest.fixture
def load(tmp_path):
    return loader(tmp_path)


@given(
    separator=st.sampled_from([",", ";", "\t", ", "]),
    end=st.sampled_from(["\n", "\r\n", "\r", "\n\n", "{0}{0}\n"]),
    top=st.lists(st.sampled_from(["Walks, 2026", "Sensor data"]), max_size=1),
    header=st.sampled_from([["a", "b", "Label"], ["0", "1", "label"], ["a", "b", "what"]]),
    has_index=st.booleans(),
)
def test_a_csv_file_reads_the_same_however_it_was_saved(
    tmp_path_factory, separator, end, top, header, has_index
):
    rows = [header, *([*map(str, x), ["cat", "dog"][y]] for x, y in zip(X, LABELS, strict=True))]
    rows = [[str(at or ""), *row] for at, row in enumerate(rows)] if has_index else rows
    lines = [separator.join(row) for row in rows]
    lines = [line.replace(".", ",") for line in lines] if separator == ";" else lines
    folder = tmp_path_factory.mktemp("csv")
    (folder / "a.csv").write_bytes(end.format(separator).join([*top, *lines]).encode("utf-8-sig"))
    assert loader(folder)('path = "a.csv"') == (STORED, LABELS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2,a\n1,,b\n1,2,b", "line 2, column 2"),
        ("1,2,a\n1,nan,b", "'nan' is no number"),
        ("1,2,3,4,5\n", "5 values in a row, but the model takes 2"),
        ("0,5,1\n1,5,0", "the first column or the last"),
        ("5,5,1\n5,5,7\n5,5,0", "3 classes"),
        ("a,b,label\n1,2,\n1,2,x", "line 2: it has no label"),
        ("1.5;2;a\n1,500;2;b", "both points and commas"),
    ],
)
def test_a_bad_csv_file_is_refused(load, tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        load('path = "a.csv"')


def test_npy_npz_and_one_hot_labels(load, tmp_path):
    np.save(tmp_path / "x_test.npy", np.asfortranarray(X))
    np.save(tmp_path / "y_test.npy", np.eye(2)[LABELS])
    np.savez_compressed(tmp_path / "a.npz", x=X.astype(">f4"), y=["dog", "cat", "dog"])
    assert load('path = "x_test.npy"') == load('path = "a.npz"') == (STORED, LABELS)


def test_idx_files_hold_pixels(load, tmp_path):
    (tmp_path / "t-images-idx3-ubyte").write_bytes(struct.pack(">4I", 0x803, 1, 1, 2) + b"\0\xff")
    (tmp_path / "t-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 0x801, 1) + b"\1")
    assert load('path = "."') == ([[-128, 127]], [1])


def test_pickles_bombs_and_wrong_shapes_are_refused(load, tmp_path):
    np.save(tmp_path / "pickle.npy", np.array([{}], object))
    np.save(tmp_path / "turned.npy", np.zeros((1, 3, 8)))
    (tmp_path / "b-idx3.gz").write_bytes(gzip.compress(struct.pack(">4I", 0x803, 2**31, 28, 28)))
    messages = {"pickle.npy": "Python objects", "b-idx3.gz": "limit", "turned.npy": "shape is 3x8"}
    for name, message in messages.items():
        with pytest.raises(InputError, match=message):
            load(f'path = "{name}"', (1, 8, 3))


def test_a_label_file_finds_its_files_loosely(load, tmp_path):
    (tmp_path / "d").mkdir()
    for name in ("A.bin", "b.bin", "stray.bin"):
        (tmp_path / "d" / name).write_bytes(b"ab")
    (tmp_path / "d/list.csv").write_text("who;Class;File\nme;Dog;C:\\d\\a.BIN\nme;cat;b")
    assert load('path = "d"\nclasses = ["cat", "dog"]')[1] == [1, 0]


@pytest.mark.parametrize(
    ("settings", "corner"),
    [
        ("", [127, -128, -128]),
        ('colour = "BGR"', [-128, -128, 127]),
        ('colour = "gray"', [-52, -52, -52]),
        ('colour = "yuv"', [-52, -44, 127]),
        ('crop = "centre"\nresize = "nearest"', [-128, 127, -128]),
        ("crop = [0, 4, 2, 2]", [-128, -128, 127]),
        ("mean = [250, 1, 2]\nscale = 2", [20, -4, -8]),
    ],
)
def test_a_picture_is_turned_upright_and_then_preprocessed(load, tmp_path, settings, corner):
    stripes = np.repeat(255 * np.eye(3, dtype=np.uint8), 2, axis=0)[None].repeat(2, axis=0)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(stripes).save(tmp_path / "a.png", exif=exif)
    settings = settings if "resize" in settings else f'{settings}\nresize = "nearest"'
    shape = (1, 2, 2, 3) if "centre" in settings else (1, 6, 2, 3)
    assert load(f'path = "a.png"\n[preprocess]\n{settings}', shape)[0][0][:3] == corner


def test_sound_is_the_same_at_another_rate_and_depth(load, tmp_path):
    def features(rate, convert):
        time = np.arange(rate) / rate
        tones = sum(np.sin(2 * np.pi * hertz * time) for hertz in range(110, 4000, 97)) / 50
        wavfile.write(tmp_path / "a.wav", rate, convert(tones))
        return load('path = "a.wav"', (1, 49, 10), "float32")[0][0][10:]

    plain = features(16_000, lambda x: np.int16(x * 32768))
    assert features(44_100, lambda x: np.float32(np.c_[x, x])) == pytest.approx(plain, abs=0.1)


def test_a_function_of_the_users_reads_any_file(load, tmp_path):
    (tmp_path / "a.dat").write_text("3")
    (tmp_path / "own.py").write_text("def read(path):\n    return [float(path.read_text())] * 2")
    settings = 'path = "."\nsuffixes = ["dat"]\n[preprocess]\nfunction = "own.py:read"'
    assert load(settings) == ([[6, 6]], [None])


def test_a_misspelt_key_names_the_right_one(load):
    with pytest.raises(InputError, match=r"preprocess\.mfcc\.strid\. Did you mean stride\?$"):
        load('path = "."\n[preprocess.mfcc]\nstrid = 1')
