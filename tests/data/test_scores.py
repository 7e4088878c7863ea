"""Each kind of score, on a model whose outputs are its inputs."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

from hil import run_benchmark
from hil.gate.verdict import Status
from hil.system.paths import SHIPPED
from support.graph import Graph

ROWS = [[0.7, 0.2, 0.1, 0], [0.5, 0.4, 0.1, 1], [0.1, 0.8, 0.1, 1], [0.4, 0.35, 0.25, 2]]


def save_identity(path, shape, result=None):
    graph = Graph()
    x = graph.input(shape, "float32")
    graph.op("RESHAPE", [x], graph.tensor(result or shape, "float32"))
    graph.save(path)


@pytest.fixture
def run(tmp_path):
    save_identity(tmp_path / "model.tflite", [1, 3])

    def run(settings, rows=ROWS, **options):
        np.savetxt(tmp_path / "rows.csv", rows, delimiter=",")
        text = f'model = "model.tflite"\n[data]\npath = "rows.csv"\nlabel_column = 4\n{settings}'
        (tmp_path / "benchmark.toml").write_text(text)
        return run_benchmark(tmp_path, "host", **options)

    return run


def values(result):
    assert result.failure is None
    return {name: score.value for name, score in result.measurement.scores.items()}


def test_top_k_recall_and_confusion(run):
    result = run('classes = ["a", "b", "c"]\n[score]\ntop_k = 2\nrecall = true')
    assert values(result) == {"top_2": 0.75, "recall_a": 1, "recall_b": 0.5, "recall_c": 0}
    assert result.measurement.confusion["b", "a"] == 1


def test_an_answer_below_the_threshold_is_unknown(run):
    samples = run("[score]\nthreshold = 0.6").measurement.samples
    assert [sample.answer for sample in samples] == ["0", "unknown", "1", "unknown"]


def test_a_recall_that_falls_is_red_although_accuracy_holds(run):
    assert run("[score]\nrecall = true", update_baseline=True).recorded
    favouring_the_second = "[preprocess]\nscale = [1, 4, 1]"
    verdict = run(f"[score]\nrecall = true\n{favouring_the_second}").verdicts["accuracy"]
    assert (verdict.status, verdict.score) == (Status.REGRESSED, "recall_0")


def test_an_autoencoders_error_gives_an_auc(run, tmp_path):
    graph = Graph()
    graph.op("RELU", [graph.input([1, 3], "float32")], graph.tensor([1, 3], "float32"))
    graph.save(tmp_path / "model.tflite")
    rows = [[-1, 0, 0, 0], [-3, 0, 0, 0], [-2, 0, 0, 1], [-4, 0, 0, 1]]
    assert values(run('[score]\nkind = "anomaly"', rows)) == {"AUC": 0.75}


def test_a_function_of_the_users_is_gated_in_its_own_direction(run, tmp_path):
    code = "def f(all):\n    return {'loss': sum(i.outputs[0][0, 0] for i in all)}"
    (tmp_path / "own.py").write_text(code)
    settings = '[score]\nfunction = "own.py:f"\nlower_is_better = ["loss"]'
    assert values(run(settings, update_baseline=True)) == {"loss": pytest.approx(1.7)}
    assert run(f"{settings}\n[preprocess]\nscale = 2").status is Status.REGRESSED
    assert run(f"{settings}\n[preprocess]\nscale = 0.5").status is Status.IMPROVED
    assert run(settings, [[0, 0, 1, 0]] * 4).status is Status.NOT_COMPARABLE

    (tmp_path / "own.py").write_text("def f(all):\n    return 1 / 0")
    assert "own.py, line 2: ZeroDivisionError" in run(settings).failure.message


def example(name, tmp_path):
    folder = shutil.copytree(SHIPPED / "examples" / name, tmp_path / name)
    (folder / "pictures").mkdir()
    return folder


def test_the_segmentation_example(tmp_path):
    folder = example("segmentation", tmp_path)
    save_identity(folder / "model.tflite", [1, 2, 2, 3])
    (folder / "masks").mkdir()
    Image.fromarray(255 * np.eye(3, dtype=np.uint8)[[[0, 0], [1, 1]]]).save(
        folder / "pictures/a.png"
    )
    Image.fromarray(np.uint8([[0, 0], [0, 1]])).save(folder / "masks/a.png")
    assert values(run_benchmark(folder, "host")) == {"mIoU": pytest.approx((2 / 3 + 1 / 2) / 2)}


def test_the_detection_example(tmp_path):
    folder = example("detection", tmp_path)
    save_identity(folder / "model.tflite", [1, 4, 4, 18])
    head = np.zeros((4, 4, 18))
    head[..., 4::6] = -9
    head[1, 2, 10:12] = 9
    np.save(folder / "pictures/a.npy", 127.5 + 127.5 * head)
    box = {"image_id": 1, "category_id": 1, "area": 1, "iscrowd": 0}
    boxes = [box | {"id": 1, "bbox": [15, 5, 20, 20]}, box | {"id": 2, "bbox": [0, 30, 9, 9]}]
    picture = {"id": 1, "file_name": "a.npy", "width": 40, "height": 40}
    truth = {"info": {}, "images": [picture], "annotations": boxes, "categories": [{"id": 1}]}
    (folder / "truth.json").write_text(json.dumps(truth))
    assert values(run_benchmark(folder, "host"))["mAP"] == pytest.approx(0.5, abs=0.01)
