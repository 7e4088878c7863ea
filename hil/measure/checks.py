"""Holds each stage's outputs against its reference, on the input that the device gave it."""

import contextlib
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hil.config.job import Job, Purpose
from hil.data.dataset import Dataset
from hil.errors import SetUpError, SubjectError
from hil.gate import held
from hil.gate.held import kept_form, kept_key
from hil.gate.limits import OutputTolerance, Tolerance
from hil.images.image import Image
from hil.logs.records import split_evenly
from hil.measure.dialects import Question
from hil.measure.differences import (
    Outputs,
    Probe,
    first_differing_layer,
    output_faults,
    tolerance_of,
    wrong_input,
)
from hil.models.model import Model, Stage, Tensor
from hil.references.table import Reference
from hil.references.tensors import Reads, join_inputs
from hil.references.tflite import OwnReference
from hil.system.progress import Progress
from hil.text import digest


@dataclass(frozen=True)
class Check:
    """What is known of the outputs of one stage, or of all."""

    matches: list[bool | None]
    notes: tuple[str, ...] = ()
    right: Mapping[int, Outputs] = field(default_factory=dict)
    """The outputs that the reference gave, by sample."""
    expected: Mapping[str, str] = field(default_factory=dict)
    """Their digests by input, to store with the benchmark."""
    kept: Mapping[str, str] = field(default_factory=dict)
    """The outputs that have no reference, as a baseline keeps them."""
    held: Mapping[str, str] = field(default_factory=dict)
    """What a baseline holds of the outputs that have one."""
    trace: Question[str] | None = None


@dataclass(frozen=True)
class Checker:
    job: Job
    image: Image
    references: Sequence[Reference | None]
    """One for each stage."""
    dataset: Dataset
    stored: Mapping[str, str]
    """The digests of the right outputs, by the digest of their input."""
    progress: Progress

    @property
    def model(self) -> Model:
        return self.image.model

    def check(self, inputs: Sequence[str], sent: Sequence[Outputs]) -> Check:
        """Check what a device sent for each sample. `inputs` has the samples' digests."""
        chain = self.model.chain
        contents = [sample.read for sample in self.dataset.samples]
        checks, kept = [], dict[str, str]()
        # A device sends the last stage's outputs first.
        start = len(self.model.outputs)
        for stage, reference in zip(chain, self.references, strict=True):
            start = 0 if stage is chain[-1] else start
            outputs = [sample[start : start + len(stage.outputs)] for sample in sent]
            start += len(stage.outputs)
            if reference:
                keys = self._keys(reference, stage, contents, inputs)
                check = self._against(reference, stage, contents, keys, outputs)
                checks.append(self._with_evidence(check, reference, stage, inputs, outputs))
            else:
                samples = zip(inputs, outputs, strict=True)
                kept |= kept_outputs(stage.outputs, self._name(stage), samples)
            contents = [partial(_as_inputs, stage, got) for got in outputs]
        return Check(
            [_all_match([check.matches[at] for check in checks]) for at in range(len(sent))],
            notes=tuple(note for check in checks for note in check.notes),
            expected={key: value for x in checks for key, value in x.expected.items()},
            kept=kept | {key: value for x in checks for key, value in x.kept.items()},
            held={key: value for x in checks for key, value in x.held.items()},
            trace=next((check.trace for check in checks if check.trace), None),
        )

    def _name(self, stage: Stage) -> str:
        return stage.model.name if self.model.stages else ""

    def _tolerances(self, reference: Reference, stage: Stage) -> list[Tolerance | None]:
        is_last = stage is self.model.chain[-1]
        given = self.job.tuning.tolerance.outputs_of(self._name(stage), is_last)
        return [given or reference.tolerance(at) for at in range(len(stage.outputs))]

    def _keys(
        self, reference: Reference, stage: Stage, contents: Reads, inputs: Sequence[str]
    ) -> Sequence[str]:
        """Return the keys under which the reference's answers are stored, or "" if they are not."""
        keeps_state = self.dataset.keeps_state
        if isinstance(reference, OwnReference):
            return inputs
        context = f"{reference.digest} {stage.model.digest} {stage.stride} {keeps_state}".encode()
        return [digest(read(), context) if reference.digest else "" for read in contents]

    def _against(
        self,
        reference: Reference,
        stage: Stage,
        contents: Reads,
        keys: Sequence[str],
        outputs: Sequence[Outputs],
    ) -> Check:
        """Ask about the outputs that differ from their stored digest, or all for a recording."""
        tolerances = self._tolerances(reference, stage)
        known = [
            digest(*got) == self.stored[key] if key in self.stored else None
            for key, got in zip(keys, outputs, strict=True)
        ]
        is_recording = self.job.purpose is Purpose.RECORD
        doubtful = [at for at, match in enumerate(known) if not match or is_recording]
        if not doubtful:
            return Check(known)
        title = f"stage {self._name(stage)}: " if self.model.stages else ""
        probe = Probe(stage.inputs, contents, partial(self._ask, reference, stage))
        try:
            found = probe.ask([contents[at] for at in doubtful])
        except (SetUpError, SubjectError) as error:
            whose = f"{title}{reference.name} cannot be run: " if reference.name else ""
            reason = f"{whose}{str(error).rstrip('.')}"
            return without_reference(stage.model, known, tolerances[0], reason)
        right = dict(zip(doubtful, found, strict=True))
        faults = output_faults(stage.outputs, outputs, right, tolerances, probe)
        source = f" ({reference.name})" if reference.name else ""
        notes = [f"{title}{self.dataset.samples[at].name}: {faults[at]}{source}" for at in faults]
        return Check(
            [at not in faults for at in range(len(outputs))],
            notes=tuple(notes[:1]),
            right=right,
            expected={keys[at]: digest(*want) for at, want in right.items() if keys[at]},
        )

    def _with_evidence(
        self,
        check: Check,
        reference: Reference,
        stage: Stage,
        inputs: Sequence[str],
        outputs: Sequence[Outputs],
    ) -> Check:
        """Add what a baseline holds of a stage's outputs. The last stage's go by no name."""
        versions = [
            held.UNCHECKED if matches is None else reference.version or digest(*check.right[at])
            for at, matches in enumerate(check.matches)
        ]
        name = "" if stage is self.model.chain[-1] else self._name(stage)
        hold = partial(held_outputs, stage.outputs, name, inputs, outputs, versions)
        limits = self._tolerances(reference, stage)
        if not isinstance(reference, OwnReference):
            loose = [isinstance(limit, OutputTolerance) and limit.is_loose for limit in limits]
            return replace(check, held=hold(loose))
        # Where every bit must be the reference's, a few are enough to tell how far a model moves.
        may_differ = self.job.tuning.tolerance.mismatches or _is_tolerant(stage.model, limits[0])
        samples = zip(inputs, outputs, check.matches, strict=True)
        unsettled = ((key, got) for key, got, matches in samples if matches is None)
        return replace(
            check,
            held=hold(most=held.MOST_SAMPLES if may_differ else held.MOST_WITH_VALUES),
            kept=kept_outputs(stage.outputs, "", unsettled),
            trace=self._trace(check, reference, outputs),
        )

    def _trace(
        self, check: Check, reference: OwnReference, outputs: Sequence[Outputs]
    ) -> Question[str] | None:
        """Return the errand that finds where the first wrong sample goes wrong."""
        first = next((at for at in check.right if not check.matches[at]), None)
        if first is None:
            return None
        sample = self.dataset.samples[first]
        content = wrong_input(self.model, sample, outputs[first], check.right[first])
        with contextlib.suppress(SubjectError):
            right = reference.layer_outputs(content)
            checksums = {index: zlib.crc32(output) for index, output in right.items()}
            find = partial(
                first_differing_layer,
                content=content,
                theirs=checksums,
                output_of=right.__getitem__,
            )
            return Question(self.job, self.image, find)
        return None

    def _ask(self, reference: Reference, stage: Stage, contents: Reads) -> Sequence[Outputs]:
        """Run the reference. A stage keeps its state from window to window of one inference."""
        show, keeps_state = partial(self.progress, "host reference"), self.dataset.keeps_state
        if stage.stride == 0:
            return reference.outputs(contents, keeps_state, show)
        before = self.model.chain.index(stage) - 1
        size = (self.model.chain[before].outputs if before >= 0 else stage.inputs)[0].nbytes
        runs = []
        for read in contents:
            inferences = split_evenly(content := read(), len(content) // size)
            runs.append([inferences] if keeps_state else [[one] for one in inferences])
        reads = [partial(_windows, stage, run) for sample in runs for run in sample]
        found = iter(reference.outputs(reads, True, show))
        return [(b"".join(next(found)[0] for _ in sample),) for sample in runs]


def _as_inputs(stage: Stage, outputs: Outputs) -> bytes:
    return join_inputs([x.steps(data) for x, data in zip(stage.outputs, outputs, strict=True)])


def _windows(stage: Stage, inferences: Sequence[bytes]) -> bytes:
    [window] = stage.model.inputs
    views = (sliding_window_view(np.frombuffer(x, window.dtype), window.size) for x in inferences)
    return b"".join(view[:: stage.stride][: stage.repeats].tobytes() for view in views)


def _all_match(of_stages: Sequence[bool | None]) -> bool | None:
    """Say whether a sample is right in every stage, or None if that is not known."""
    if False in of_stages:
        return False
    return True if of_stages and all(of_stages) else None


def kept_outputs(
    tensors: Sequence[Tensor], stage: str, samples: Iterable[tuple[str, Outputs]]
) -> dict[str, str]:
    """Return what a baseline keeps of samples, each a digest of its input and its outputs."""
    return {
        kept_key(key, stage, index): kept_form(tensor.steps(outputs[index]))
        for key, outputs in samples
        for index, tensor in enumerate(tensors)
    }


def held_outputs(
    tensors: Sequence[Tensor],
    stage: str,
    inputs: Sequence[str],
    outputs: Sequence[Outputs],
    references: Sequence[str],
    loose: Sequence[bool] = (),
    most: int = held.MOST_SAMPLES,
) -> dict[str, str]:
    """Return what a baseline holds of outputs that have a reference.

    `references` has a digest of the reference for each sample, and `loose` says for each output
    whether its tolerance is loose. Samples are chosen by their digests, and not by their order.
    """
    found = {}
    places = {key: at for at, key in enumerate(inputs)}
    for rank, (key, at) in enumerate(sorted(places.items())[:most]):
        seed = zlib.crc32(key.encode()) if rank < held.MOST_WITH_VALUES else None
        for index, tensor in enumerate(tensors):
            values = np.frombuffer(outputs[at][index], tensor.dtype)
            is_loose = bool(loose and loose[index])
            entry = held.Held.of(values, references[at][:8], is_loose, seed)
            found[kept_key(key, stage, index)] = str(entry)
    return found


def _is_tolerant(model: Model, tolerance: Tolerance | None) -> bool:
    return any(tolerance_of(tensor, tolerance).allowance(1) for tensor in model.outputs)


def without_reference(
    model: Model, matches: list[bool | None], tolerance: Tolerance | None, reason: str
) -> Check:
    """Go by the stored digests, which can show that outputs differ but not by how much."""
    if _is_tolerant(model, tolerance):
        matches = [match or None for match in matches]
    if all(matches):
        return Check(matches)
    if False in matches:
        return Check(matches, (f"no layer can be named, because {reason}",))
    return Check(matches, (f"no stored outputs settle this model and these inputs, and {reason}",))
