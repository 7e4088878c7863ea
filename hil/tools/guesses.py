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
from hil.text import as_clause, some_of

Keys = dict[str, Any]

_SAMPLES = 60
_SCALINGS: list[Keys] = [
    {"scale": 1 / 255},
    {"mean": 127.5, "scale": 1 / 127.5},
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
    data, preprocess = benchmark.definition.data, benchmark.definition.preprocess
    if data is None or dataset.kind != "classes":
        return benchmark, []
    if reference is None:
        return benchmark, ["The samples were not scored, because that needs a --reference."]
    examiner = _Examiner(benchmark, model, dataset.subset(_SAMPLES), reference)
    try:
        guess, best = examiner.search()
    except (SetUpError, SubjectError) as error:
        return benchmark, [f"The samples were not scored: {as_clause(str(error))}."]

    count = len(best.is_right)
    advice = [f"on this computer, the model gets {best.right} of {count} samples right"]
    better = best.preprocess | ({"classes": best.classes} if best.classes else {})
    if better:
        keys = " and ".join(toml_lines(better).splitlines())
        advice.append(
            f"That is with {keys}, which hil has written because its usual guess gets only "
            f"{guess.right} right. Check that your training did the same."
        )
    chance = max(Counter(examiner.labels).values()) / count
    if not statistics.beats_chance(best.right, count, chance):
        suspects = [*dataset.guesses, "classes", "[preprocess]"]
        advice.append(
            f"That is NO BETTER THAN CHANCE: always naming the commonest class gives {chance:.1%}. "
            f"Before you record a baseline, compare these with your training: {some_of(suspects)}."
        )
    data = data.changed(classes=best.classes or data.classes)
    return benchmark.changed(data=data, preprocess=preprocess.changed(**best.preprocess)), advice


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
        assert self._dataset.preprocessor is not None
        given = self._benchmark.definition.preprocess.model_dump(exclude_defaults=True)
        guessed = self._dataset.preprocessor.settings.keys() - given.keys()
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
            outputs = self._reference.outputs(reads, False, lambda done, total: None)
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
