"""Worse models crossed with ordinary slips, each pair under a real `pytest --hil-strict`.

No worse model may exit with 0, unless the user asked for the gap and the run names it. The sound
model is never called regressed, stays green after a harmless slip, and fails after any other.
With a number, it tries only so many pairs, chosen by the seed.

python figures/slip_campaign.py [pairs] [seed]
"""

import math
import os
import random
import re
import shutil
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import goals
from hil.tools import scaffold
from models import classifiers
from slips import SLIPS, Slip
from trial import SAMPLES, WRONG, Trial

_ANY = "100000%"


class Model(NamedTuple):
    name: str
    board: str
    sound: Any
    graph: Any
    settings: dict[str, str]
    """Tolerances that leave only the model's own fault to catch it."""


def _model(name: str, loose: tuple[str, ...] = (), **changes: object) -> Model:
    sound, graph = classifiers.classifier(), classifiers.classifier(**changes)
    return Model(
        name, "mps2-an386", sound, graph, {f"tolerance.{metric}": _ANY for metric in loose}
    )


MODELS = [
    _model("sound"),
    _model("slower", ("arena", "flash", "ram"), idle_layers=1),
    _model("less accurate", ("latency",), order=(1, 2, 3, 0)),
    _model("bigger", ("latency",), ballast=200),
    Model(
        "NaN", "host", classifiers.float_classifier(), classifiers.float_classifier(math.nan), {}
    ),
]


def recorded(model: Model, root: Path) -> Trial:
    trial = Trial(root, model.board, {})
    list(scaffold.write_missing(root, scaffold.project_files(root)))
    data = {"data.path": "rows.csv", "data.classes": list(classifiers.CLASSES)}
    trial.set({"model": "model.tflite", **data, **model.settings})
    trial.rows = [classifiers.rows(classifiers.examples(SAMPLES, wrong=WRONG))]
    trial.write("suites/other/benchmark.toml", 'model = "model.tflite"\nsamples = 1')
    for name in ("net", "other"):
        model.sound.save(root / f"suites/{name}/model.tflite")
    trial.record()
    return trial


def outcome(model: Model, slip: Slip, start: Trial) -> str:
    """Return how the pair ended. What breaks the rule is in capitals."""
    with tempfile.TemporaryDirectory() as name:
        root = shutil.copytree(start.root, Path(name, "project"))
        slip.make(trial := Trial(root, start.board, start.settings))
        model.graph.save(trial.net / "model.tflite")
        ended = trial.pytest("--hil-strict", *trial.options)
    text, is_sound = ended.stdout, model.name == "sound"
    is_regressed = bool(re.search(r"^net .* (regressed|failed)$", text, re.MULTILINE))
    notes = "".join(re.findall(r"^note: not judged: .*net.*", text, re.MULTILINE))
    if "Traceback" in text or "INTERNALERROR" in text:
        word = "CRASHED"
    elif ended.returncode and is_sound:
        word = "FALSELY RED" if is_regressed or slip.is_harmless else "failed with no regression"
    elif ended.returncode:
        word = "regressed" if is_regressed else "failed with no regression"
    elif slip.note:
        word = "green, with the gap named" if slip.note in notes else "GREEN AND SILENT"
    else:
        word = "green" if is_sound and slip.is_harmless else "GREEN AND SILENT"
    if word.isupper():
        print(f"{model.name} with {slip.name}: {word}\n{text}", flush=True)
    return word


def main() -> None:
    pairs = [(model, slip) for model in MODELS for slip in SLIPS]
    count, seed = map(int, sys.argv[1:] + [str(len(pairs)), "0"][len(sys.argv) - 1 :])
    pairs = random.Random(seed).sample(pairs, count)
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(os.cpu_count()) as pool:
        made = pool.map(recorded, MODELS, (Path(name, model.name) for model in MODELS))
        starts = dict(zip((model.name for model in MODELS), made, strict=True))
        words = list(pool.map(lambda pair: outcome(pair[0], pair[1], starts[pair[0].name]), pairs))
    print(f"{len(pairs)} pairs, of {len(MODELS)} models and {len(SLIPS)} slips")
    for model in MODELS:
        own = Counter(word for pair, word in zip(pairs, words, strict=True) if pair[0] is model)
        print(f"{model.name}: {dict(sorted(own.items()))}")
    goals.at_most("pairs that broke the rule", sum(map(str.isupper, words)), 0)


if __name__ == "__main__":
    goals.run(main)
