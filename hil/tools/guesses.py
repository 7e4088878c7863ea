"""Scores the guesses of `hil init` on labelled samples, and corrects those that are clearly wrong.

A wrong scaling or order of the classes raises no error, so only the accuracy can reveal it.
"""

import contextlib
import functools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hil.config.benchmark import Benchmark
from hil.data.dataset import Dataset
from hil.data.preprocess import Preprocessor
from hil.data.scores import Scorer
from hil.errors import InputError, SetUpError, SubjectError
from hil.gate import statistics
from hil.models.model import Model
from hil.references.table import Reference
from hil.system.files import toml_lines
from hil.text import as_clause, counted, some_of

Keys = dict[str, Any]

_SAMPLES = 60
_GOOD_ACCURACY = 0.9
_SCALINGS: list[Keys] = [
    {"scale": 0.00392157},  # From 0 to 1
    {"mean": 127.5, "scale": 0.00784314},  # From -1 to 1
    {"values": "real"},
    {"values": "raw"},
    # The means and the deviations of ImageNet, which most models from PyTorch take.
    {"mean": (123.675, 116.28, 103.53), "scale": (0.017125, 0.017507, 0.017429)},
]
_LOUDNESS: list[Keys] = [{"normalise": "peak"}, {"normalise": "max"}]


@dataclass(frozen=True)
class _Trial:
    """A choice of settings, and whether the model answers each sample rightly with it."""

    is_right: Sequence[bool]
    preprocess: Keys = field(default_factory=dict)
    classes: tuple[str, ...] = ()
    """The order of the classes, if it is not the guessed one."""

    @property
    def right(self) -> int:
        return sum(self.is_right)

    def clearly_beats(self, other: "_Trial", tries: int = 1) -> bool:
        """Say whether it is better by more than the luckiest of so many tries would be."""
        pairs = list(zip(self.is_right, other.is_right, strict=True))
        gained, lost = pairs.count((True, False)), pairs.count((False, True))
        return gained > lost and statistics.paired_test(lost, gained) <= statistics.LEVEL / tries


def checked_guesses(
    benchmark: Benchmark, model: Model, dataset: Dataset, reference: Reference | None
) -> tuple[Benchmark, list[str]]:
    """Return the benchmark with each clearly better setting, and what to tell the user.

    A setting that the user gave is never replaced.
    """
    if dataset.kind not in ("classes", "regression"):
        return benchmark, []
    if reference is None:
        return benchmark, ["The samples are not scored, because that needs a --reference."]
    check = _check_classifier if dataset.kind == "classes" else _check_regression
    try:
        return check(benchmark, model, dataset.subset(_SAMPLES), reference)
    except (SetUpError, SubjectError) as error:
        return benchmark, [f"The samples are not scored: {as_clause(error)}."]


def doubts_about(benchmark: Benchmark, dataset: Dataset, accuracy: float | None) -> list[str]:
    """Say what was guessed for the score of a model's file, unless that is a good accuracy."""
    data, count, doubts = benchmark.definition.data, len(dataset.samples), []
    if data is None or dataset.kind not in ("classes", "regression"):
        return []
    if accuracy is not None:
        chance = max(Counter(sample.label for sample in dataset.samples).values()) / count
        if not statistics.beats_chance(round(accuracy * count), count, chance):
            doubts.append(f"is NO BETTER THAN CHANCE, which is {chance:.1%}")
        elif accuracy >= _GOOD_ACCURACY:
            return []
    # The preprocessor chooses its settings when it reads a sample.
    dataset.samples[0].read()
    guessed = sorted([*dataset.guesses, *_guessed_keys(benchmark, dataset)])
    if not data.classes and not all(map(str.isdecimal, dataset.classes)):
        guessed.append(f"the order of the classes ({some_of(dataset.classes)})")
    if guessed:
        doubts.append(f"rests on unchecked guesses: {', '.join(guessed)}")
    if not doubts:
        return []
    return [
        f"{benchmark.name}: the score {', and '.join(doubts)}. `hil init` with the same model and "
        "data tries other settings, and writes them down for you to edit."
    ]


def _check_classifier(
    benchmark: Benchmark, model: Model, dataset: Dataset, reference: Reference
) -> tuple[Benchmark, list[str]]:
    examiner = _Examiner(benchmark, model, dataset, reference)
    guess, best = examiner.search()
    count = len(dataset.samples)
    advice = [f"On this computer, the model gets {best.right} of {count} samples right."]
    changes = toml_lines(best.preprocess).splitlines()
    if best.classes:
        changes.append("the classes in the order above")
    if changes:
        advice.append(
            f"That is with {' and '.join(changes)}, as hil's usual guess gets only {guess.right} "
            "right. Check that the model was trained so."
        )
    chance = max(Counter(examiner.labels).values()) / count
    if not statistics.beats_chance(best.right, count, chance):
        yardstick = f"always naming the commonest class gives {chance:.1%}"
        advice.append(_warning(yardstick, benchmark, dataset))

    data, preprocess = benchmark.definition.data, benchmark.definition.preprocess
    if data and best.classes:
        data = data.changed(classes=best.classes)
    return benchmark.changed(data=data, preprocess=preprocess.changed(**best.preprocess)), advice


def _check_regression(
    benchmark: Benchmark, model: Model, dataset: Dataset, reference: Reference
) -> tuple[Benchmark, list[str]]:
    outputs = reference.outputs([sample.read for sample in dataset.samples], False, _quiet)
    scores, _ = Scorer(benchmark, model, dataset).scores(outputs)
    error, count = scores["mean_error"].value, counted(len(outputs), "sample")
    advice = [f"On this computer, the model's mean error on {count} is {error:.3g}."]
    targets = np.array([np.asarray(sample.target).ravel() for sample in dataset.samples], float)
    chance = np.abs(targets - np.median(targets, axis=0)).mean()
    if error >= chance > 0:
        yardstick = f"always answering the median gives {chance:.3g}"
        advice.append(_warning(yardstick, benchmark, dataset))
    return benchmark, advice


def _warning(yardstick: str, benchmark: Benchmark, dataset: Dataset) -> str:
    """Say that a score means nothing, and name the keys that may be the cause."""
    keys = [*dataset.guesses, *(["classes"] if dataset.classes else [])]
    keys += _given_keys(benchmark) | _guessed_keys(benchmark, dataset)
    suspects = f"these keys: {', '.join(sorted(keys))}" if keys else "the samples"
    return (
        f"That is NO BETTER THAN CHANCE: {yardstick}. Before you record a baseline, compare your "
        f"training with {suspects}."
    )


def _given_keys(benchmark: Benchmark) -> set[str]:
    return set(benchmark.definition.preprocess.model_dump(exclude_defaults=True))


def _guessed_keys(benchmark: Benchmark, dataset: Dataset) -> set[str]:
    """Return the keys of [preprocess] that hil has chosen for the samples that it has read."""
    used = dataset.preprocessor.settings if dataset.preprocessor else {}
    return used.keys() - _given_keys(benchmark)


def _quiet(done: int, total: int) -> None:
    """Show no progress."""


class _Examiner:
    """Runs the same samples through the reference under one setting after another."""

    def __init__(
        self, benchmark: Benchmark, model: Model, dataset: Dataset, reference: Reference
    ) -> None:
        self._benchmark, self._model = benchmark, model
        self._dataset, self._reference = dataset, reference
        self._scorer = Scorer(benchmark, model, dataset)
        self._known: dict[bytes, str] = {}
        """The answer to each input so far. Many settings give the same inputs."""
        self.labels = [dataset.classes[sample.label or 0] for sample in dataset.samples]

    def search(self) -> tuple[_Trial, _Trial]:
        """Return the trial of the guess, and the best one. That may be the same."""
        answers = self._answers([sample.read() for sample in self._dataset.samples])
        guess, best = self._as_guessed(answers, {}), self._in_best_order(answers, {})
        for choices in self._alternatives():
            if len(self.labels) - best.right < statistics.FEWEST_FLIPS:
                break
            trials = []
            for choice in choices:
                # A setting may not suit these samples, as three means do not suit a grey picture.
                with contextlib.suppress(InputError):
                    keys = best.preprocess | choice
                    trials.append(self._in_best_order(self._answers(self._inputs(keys)), keys))
            winners = [trial for trial in trials if trial.clearly_beats(best, len(trials))]
            best = max(winners, key=lambda trial: trial.right, default=best)
        return guess, best

    def _alternatives(self) -> list[list[Keys]]:
        """Return the usual choices for each thing that was guessed about the samples read."""
        guessed = _guessed_keys(self._benchmark, self._dataset)
        if "rate" in guessed:
            return [_LOUDNESS]
        alternatives = [_SCALINGS] if "values" in guessed else []
        if "colour" in guessed:
            alternatives += [[{"colour": "bgr"}], [{"crop": "centre"}]]
        return alternatives

    def _inputs(self, keys: Keys) -> list[bytes]:
        settings = self._benchmark.definition.preprocess.changed(**keys)
        preprocess = Preprocessor(self._benchmark.changed(preprocess=settings), self._model, None)
        return [preprocess(x.name, x.stored) for x in self._dataset.samples if x.stored]

    def _answers(self, inputs: Sequence[bytes]) -> list[str]:
        if new := [content for content in dict.fromkeys(inputs) if content not in self._known]:
            reads = [functools.partial(bytes, content) for content in new]
            outputs = self._reference.outputs(reads, False, _quiet)
            self._known.update(zip(new, map(self._scorer.answer, outputs), strict=True))
        return [self._known[content] for content in inputs]

    def _as_guessed(self, answers: Sequence[str], keys: Keys) -> _Trial:
        return _Trial([a == b for a, b in zip(answers, self.labels, strict=True)], keys)

    def _in_best_order(self, answers: Sequence[str], keys: Keys) -> _Trial:
        """Judge the answers, in another order of the classes if that is clearly better."""
        trial, classes = self._as_guessed(answers, keys), self._dataset.classes
        data = self._benchmark.definition.data
        if (data and data.classes) or all(map(str.isdecimal, classes)):
            return trial
        # An order that is fitted to the samples flatters them. So each sample is judged by the
        # order that the others suggest.
        pairs = list(zip(answers, self.labels, strict=True))
        held_out = [
            _meanings(pairs[:at] + pairs[at + 1 :], classes).get(answer) == label
            for at, (answer, label) in enumerate(pairs)
        ]
        if not _Trial(held_out).clearly_beats(trial):
            return trial
        meanings = _meanings(pairs, classes)
        is_right = [meanings.get(answer) == label for answer, label in pairs]
        order = tuple(meanings.get(name, name) for name in classes)
        return replace(trial, is_right=is_right, classes=order)


def _meanings(pairs: Sequence[tuple[str, str]], classes: Sequence[str]) -> dict[str, str]:
    """Give each answer a label of its own, so that most pairs of an answer and a label agree."""
    from scipy.optimize import linear_sum_assignment

    names = sorted({name for pair in pairs for name in pair} & set(classes))
    # Where the samples do not decide, an answer keeps its name.
    votes = np.eye(len(names)) / (len(names) + 1)
    for answer, label in pairs:
        if answer in names:
            votes[names.index(answer), names.index(label)] += 1
    answers, labels = linear_sum_assignment(votes, maximize=True)
    return {names[answer]: names[label] for answer, label in zip(answers, labels, strict=True)}
