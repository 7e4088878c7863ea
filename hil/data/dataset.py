"""A benchmark's samples. Only their names are held; each is read when it is needed."""

import contextlib
import functools
import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from hil.config.benchmark import Benchmark
from hil.config.data import Data, Scoring
from hil.data.arrays import Spool
from hil.data.audio import Listener, RunningFrontEnd
from hil.data.edge_impulse import classes_in_table
from hil.data.labels import UNKNOWN, Label, class_names, class_number, label_text
from hil.data.layouts import find_samples
from hil.data.listings import MAX_SAMPLES, Found, Item, check_count
from hil.data.preprocess import Preprocessor
from hil.data.recordings import Recording, find_recordings, recordings_split
from hil.errors import InputError
from hil.models.model import Array, Model
from hil.models.seeded import LATENCY_SEED, seeded_input
from hil.system.progress import Progress, silent
from hil.text import digest, folded, some_of

SEEDED_SAMPLES = 8
MAX_CLASSES = 10_000
_SHORTEST_WORD = 0.3


@dataclass(frozen=True, slots=True, eq=False)
class Sample:
    name: str
    label: int | None
    """The number of its class."""
    read: Callable[[], bytes]
    """Gives the bytes of the model's inputs."""
    target: Label | Array | None = None
    """Its label as the data has it. In a stream, the second at which its first input ends."""
    stored: Path | Callable[[], Array] | None = None
    """Its content before any preprocessing."""
    recording: Recording | None = None
    id: str = ""
    """A digest of that content and its label. It is known once the sample has been spooled."""

    def identified(self) -> "Sample":
        if self.stored is None:
            return self
        if isinstance(self.stored, Path):
            try:
                with self.stored.open("rb") as file:
                    content = hashlib.file_digest(file, "sha256").digest()
            except OSError as error:
                raise InputError(f"{self.stored}: {error.strerror}.") from None
        else:
            # The same numbers are the same sample, whatever type they were saved or read as.
            values = self.stored()
            content = (values.astype(float) if values.dtype.kind in "biuf" else values).tobytes()
        label = None if self.target is None else _single(self.target)
        text = repr(label.tolist()) if isinstance(label, np.ndarray) else label_text(label or 0.0)
        context = digest(repr(list(self.recording.events) if self.recording else ()).encode())
        return replace(
            self, id=digest(content, folded(text + context).encode(errors="replace"), length=12)
        )


@dataclass(frozen=True)
class Dataset:
    samples: Sequence[Sample]
    classes: Sequence[str] = ()
    is_subset: bool = False
    kind: str | None = None
    """How it is scored; None if it has no labels."""
    stride: float = 0
    """The seconds between two inferences of a stream."""
    has_recordings: bool = False
    """Whether each sample is a whole recording, whose inputs follow each other."""
    keeps_state: bool = False
    """Whether the model keeps its state from one input of a recording to the next."""
    preprocessor: Preprocessor | None = None
    is_seeded: bool = False
    lacks: str = ""
    """Why it is seeded, although the benchmark has data."""
    lacks_data: bool = False
    """Whether the reason is that the asset folder does not have the data."""
    left_out: int = 0
    """How many samples the subset leaves out."""
    labels_left_out: frozenset[int | None] = frozenset()
    """The classes of which it leaves out every sample."""
    split: str = ""
    """The split that its samples are of, if the data has splits."""
    columns: tuple[str, ...] = ()
    """The headings of the columns that the model is given, in their order."""
    notes: tuple[str, ...] = ()
    guesses: Mapping[str, object] = field(default_factory=dict)
    """The keys of [data] that were worked out."""

    def spooled(self, progress: Progress = silent) -> "Dataset":
        """Read every sample now and only once, so that a bad one stops no device."""
        spool, start, samples = Spool(), 0, []
        for done, sample in enumerate(self.samples):
            progress("reading samples", done, len(self.samples))
            spool.append(content := sample.read())
            read = functools.partial(spool.read, start, len(content))
            samples.append(replace(sample.identified(), read=read))
            start += len(content)
        return replace(self, samples=samples)

    def subset(self, count: int | None, by_class: bool = True) -> "Dataset":
        """Return a fixed choice, which `by_class` keeps the classes' shares.

        A smaller one is part of a larger one. Baselines depend on the choice, so it never changes.
        """
        if count is None or count >= len(self.samples):
            return self
        if self.kind == "stream" and not self.has_recordings:
            return self._with_only(self.samples[:count])
        groups = defaultdict(list)
        for sample in sorted(self.samples, key=lambda s: digest(s.name.encode(errors="replace"))):
            groups[sample.label if by_class else None].append(sample)
        ranked = sorted(
            ((rank + 0.5) / len(group), sample.name)
            for group in groups.values()
            for rank, sample in enumerate(group)
        )
        chosen = {name for _, name in ranked[:count]}
        return self._with_only([sample for sample in self.samples if sample.name in chosen])

    def _with_only(self, samples: Sequence[Sample]) -> "Dataset":
        labels = frozenset(s.label for s in self.samples) - {s.label for s in samples}
        left_out = len(self.samples) - len(samples)
        return replace(
            self, samples=samples, is_subset=True, left_out=left_out, labels_left_out=labels
        )


def seeded_dataset(model: Model, count: int | None) -> Dataset:
    seeds = range(LATENCY_SEED, LATENCY_SEED + min(count or SEEDED_SAMPLES, MAX_SAMPLES))
    samples = [Sample(f"seed {s}", None, functools.partial(seeded_input, model, s)) for s in seeds]
    return Dataset(samples, is_seeded=True)


def load_dataset(
    benchmark: Benchmark,
    model: Model,
    count: int | None = None,
    front_end: RunningFrontEnd | None = None,
) -> Dataset:
    """Return the benchmark's data, or else its model's own cases, or else seeded inputs."""
    data, scoring = benchmark.definition.data, benchmark.definition.score
    if data is None and model.cases:
        reads = (functools.partial(bytes, case.inputs) for case in model.cases)
        samples = [Sample(f"case {at}", None, read) for at, read in enumerate(reads)]
        return Dataset(samples).subset(count)
    if data is None:
        return seeded_dataset(model, count)
    if benchmark.is_absent_asset(data.path):
        lacks = f"its data is missing. Put it in {benchmark.resolve(data.path)}"
        return replace(seeded_dataset(model, count), is_subset=True, lacks=lacks, lacks_data=True)
    preprocess, path = Preprocessor(benchmark, model, front_end), benchmark.resolve(data.path)
    if scoring.kind == "stream":
        return _stream(benchmark, data, model, preprocess).subset(count)
    found = _without_label_table(find_samples(benchmark, data, model), data, scoring, model)
    items = found.items
    outputs = _outputs(model, data, scoring, items)
    try:
        kind, classes, numbers = _labelled(items, data, scoring, outputs, found.other_labels)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    samples = []
    for (name, label, source), number in zip(items, numbers, strict=True):
        place = str(source) if isinstance(source, Path) else f"{path}, {name}"
        samples.append(
            Sample(name, number, functools.partial(preprocess, place, source), label, source)
        )
    by_class = bool(scoring.kind or not scoring.function)
    facts = {key: getattr(found, key) for key in ("split", "columns", "guesses")}
    facts["notes"] = (*found.notes, *_doubts(items, scoring, kind))
    whole = Dataset(samples, classes, kind=kind, preprocessor=preprocess, **facts)
    return whole.subset(count, by_class)


def _without_label_table(found: Found, data: Data, scoring: Scoring, model: Model) -> Found:
    """Put each sample's class in the place of its row in Edge Impulse's table of labels."""
    if scoring.function or scoring.kind == "regression":
        return found
    count = max(model.outputs[0].size, len(data.classes), 2)
    numbers = classes_in_table([item.label for item in found.items], count)
    if numbers is None:
        return found
    names = data.classes if len(data.classes) > max(numbers) else ()
    items = [
        item._replace(label=names[at] if names else float(at))
        for item, at in zip(found.items, numbers, strict=True)
    ]
    note = "the labels are the first column of Edge Impulse's table, which counts from 1"
    return replace(found, items=items, notes=(*found.notes, note))


def _doubts(items: Sequence[Item], scoring: Scoring, kind: str | None) -> list[str]:
    """Say so if the data gives no accuracy, unless [score] has asked for something else."""
    if scoring.kind or scoring.function:
        return []
    if kind is None:
        return ["no labels were found, so there is no accuracy. Give `labels` or --labels"]
    are_whole = (isinstance(x.label, np.ndarray) and not (x.label % 1).any() for x in items)
    if kind == "regression" and all(are_whole):
        return ["each label is several whole numbers, which are scored as a regression"]
    return []


def _outputs(model: Model, data: Data, scoring: Scoring, items: Sequence[Item] = ()) -> int:
    """Count the model's outputs. One that gives a class's number counts once for each class."""
    labels = {label_text(x.label) for x in items if isinstance(x.label, str | float)}
    is_numeric = labels and all(map(str.isdecimal, labels))
    count = len(data.classes) or (max(map(int, labels)) + 1 if is_numeric else len(labels))
    is_classifier = scoring.kind in (None, "classes", "stream") and not scoring.function
    has_several = 2 < count - bool(scoring.threshold) <= MAX_CLASSES
    return (
        count if model.gives_a_number and is_classifier and has_several else model.outputs[0].size
    )


def _single(label: Label | Array) -> Label | Array:
    """Return the class of a one-hot vector, and any other label as it is."""
    is_one_hot = isinstance(label, np.ndarray) and label.sum() == np.count_nonzero(label) == 1
    return float(np.argmax(label)) if is_one_hot else label


def _labelled(
    items: Sequence[Item],
    data: Data,
    scoring: Scoring,
    outputs: int,
    others: Collection[Label] = (),
) -> tuple[str | None, list[str], Sequence[int | None]]:
    given = [item.label for item in items if item.label is not None]
    if not given and scoring.kind:
        raise InputError(
            f"its samples have no labels, which {scoring.kind} needs. "
            "Give `labels` under [data], or leave `kind` out of [score]."
        )
    if given and scoring.function and not scoring.kind:
        # A function may take labels that are neither the model's classes nor its numbers.
        with contextlib.suppress(InputError):
            return _labelled(items, data, scoring.changed(function=None), outputs, others)
    if not given or (scoring.function and not scoring.kind):
        return None, list(data.classes), [None] * len(items)
    labels = [label for label in map(_single, given) if not isinstance(label, np.ndarray)]
    has_fractions = any(isinstance(label, float) and label % 1 for label in labels)
    is_continuous = len(labels) < len(given) or (has_fractions and outputs == 1)
    if (scoring.kind or ("regression" if is_continuous else "")) == "regression":
        for item, label in zip(items, given, strict=True):
            if isinstance(label, str) or np.size(label) != outputs:
                raise InputError(f"the label of {item.name} is not the model's {outputs} numbers.")
        return "regression", [], [None] * len(items)
    if len(labels) < len(given):
        raise InputError(
            "its labels are vectors, and not one-hot. "
            'Give each sample one class, or set kind = "regression" under [score].'
        )
    if scoring.kind == "anomaly":
        normal = set(map(folded, scoring.normal))
        flags = [int(folded(label_text(label)) not in normal) for label in labels]
        if len(set(flags)) < 2:
            raise InputError("an AUC needs both kinds. List the `normal` labels under [score].")
        return "anomaly", ["normal", "anomaly"], flags
    lacks_some = len(set(labels)) < max(outputs, 2)
    classes = _classes([*labels, *others] if lacks_some else labels, data, scoring, outputs)
    numbers = {label: class_number(label, classes, data) for label in dict.fromkeys(labels)}
    return "classes", classes, [numbers[label] for label in labels]


def _classes(labels: Sequence[Label], data: Data, scoring: Scoring, outputs: int) -> list[str]:
    """Return the classes. With a threshold, "unknown" may follow the model's own."""
    classes, has_threshold = list(data.classes or class_names(labels, outputs)), scoring.threshold
    if has_threshold and not data.classes and len(classes) == max(outputs, 2) + 1:
        classes = [name for name in classes if folded(name) != UNKNOWN]
    if len(classes) != max(outputs, 2):
        rest = " Name the class of all other labels with --other or `other`."
        raise InputError(
            f"{len(classes)} classes ({some_of(classes)}), but the model has {outputs} outputs. "
            "List the model's classes in its order, with --classes or `classes` under [data]."
            + (rest if len(classes) > outputs and not data.classes else "")
        )
    if has_threshold and UNKNOWN not in map(folded, classes):
        classes.append(UNKNOWN)
    return classes


def _stream(benchmark: Benchmark, data: Data, model: Model, preprocess: Preprocessor) -> Dataset:
    """Make a sample of each recording, or of each window if one recording needs no state."""
    path, settings = benchmark.resolve(data.path), benchmark.definition.preprocess
    outputs = _outputs(model, data, benchmark.definition.score)
    rate, listener = settings.rate, preprocess.listener
    if len(data.classes) not in (outputs, max(outputs, 2)):
        raise InputError(
            f"{path}: a stream needs `classes`, one for each of its {outputs} outputs."
        )
    labels = benchmark.resolve(data.labels) if data.labels else None
    recordings = find_recordings(path, labels, data)
    keeps_state, hop = _pace(model, benchmark.definition.score, listener, rate)
    has_recordings = keeps_state or path.is_dir() or settings.micro_frontend

    def inputs_of(recording: Recording) -> bytes:
        return preprocess.of_recording(recording.sound(rate), hop)

    samples, length = [], listener.length
    if has_recordings:
        for x in recordings:
            word, read = x.events[0].word if x.events else None, functools.partial(inputs_of, x)
            samples.append(Sample(x.name, word, read, length / rate, x.path, x))
    else:
        sound = recordings[0].sound(rate)
        starts = range(0, max(len(sound) - length, 0) + 1, hop)
        check_count(path, len(starts))
        for start in starts:
            name, window = f"{start / rate:.2f} s", sound[start : start + length]
            read, end = functools.partial(preprocess.of_sound, window), (start + length) / rate
            samples.append(Sample(name, None, read, end, window.copy, recordings[0]))
    pace: dict[str, Any] = {"has_recordings": has_recordings, "keeps_state": keeps_state}
    pace["split"] = recordings_split(path, data)[0]
    return Dataset(
        samples, data.classes, kind="stream", stride=hop / rate, preprocessor=preprocess, **pace
    )


def _pace(model: Model, scoring: Scoring, listener: Listener, rate: int) -> tuple[bool, int]:
    """Return whether the model keeps its state, and how many samples apart its inputs are.

    Keras' plain LSTM has state too, but takes a whole word at once and must forget it again.
    """
    is_brief = listener.length < _SHORTEST_WORD * rate
    has_state = any(layer.op == "VAR_HANDLE" for layer in model.layers) or (
        is_brief and any(tensor.is_variable for tensor in model.tensors)
    )
    keeps_state = has_state if scoring.keep_state is None else scoring.keep_state
    hop = round(scoring.stride * rate)
    if keeps_state and "stride" in scoring.model_fields_set and hop != listener.hop:
        raise InputError(
            f"{model.path}: it keeps its state, so it hears each frame once, at a stride of "
            f"{listener.hop / rate:g} s. Leave `stride` out of [score]."
        )
    return keeps_state, listener.hop if keeps_state else hop
