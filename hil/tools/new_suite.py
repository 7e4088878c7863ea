"""Writes the benchmark.toml of a user's model, with each guess spelt out as a key to edit.

It recognises microWakeWord's models, and reads their manifests.
"""

import contextlib
import json
import os
import shlex
import textwrap
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import pydantic

from hil.config.benchmark import ASSET_PREFIX, FILE_NAME, Benchmark, definition_file
from hil.config.data import Data, Scoring
from hil.config.job import Job
from hil.config.project import Project
from hil.data.dataset import Dataset, load_dataset
from hil.data.recordings import word_of
from hil.engines.table import trial
from hil.errors import InputError, MisfitError, SetUpError, SubjectError
from hil.farm.pool import Farm
from hil.measure.flow import measure
from hil.measurement import split_name
from hil.models.c_array import is_c_code
from hil.models.model import Model
from hil.models.table import load_model
from hil.references.table import reference_of
from hil.schema import Schema
from hil.system.files import read_text, toml_lines
from hil.system.paths import asset_folder
from hil.targets.target import Target
from hil.text import as_clause, counted, some_of
from hil.tools.guesses import checked_guesses
from hil.tools.inspection import fit
from hil.tools.new_function import model_table

_FRAME_MS, _FEATURES = 10, 40


class _Lenient(Schema):
    model_config = pydantic.ConfigDict(extra="ignore")


class _Micro(_Lenient):
    probability_cutoff: Annotated[float, pydantic.Field(ge=0, le=1)]
    sliding_window_size: pydantic.PositiveInt = pydantic.Field(
        validation_alias=pydantic.AliasChoices("sliding_window_size", "sliding_window_average_size")
    )
    feature_step_size: int = 20
    """Manifests of version 1 do not have it, and their models take frames of 20 ms."""


class _Manifest(_Lenient):
    wake_word: Annotated[str, pydantic.Field(min_length=1)]
    model: str
    micro: _Micro


class WakeWord(NamedTuple):
    model: Path
    word: str
    threshold: float = 0.97
    window: int = 5
    """How many outputs are averaged."""


def read_manifest(path: Path) -> WakeWord:
    try:
        manifest = _Manifest.parse(json.loads(read_text(path)), path)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not microWakeWord's JSON manifest: {error}.") from None
    if (step := manifest.micro.feature_step_size) != _FRAME_MS:
        raise InputError(
            f"{path}: its model takes a frame every {step} ms, and hil's front end makes one every "
            f"{_FRAME_MS}. Use a model of version 2."
        )
    # A manifest may name its model by a URL, and hil downloads nothing here.
    named = path.parent / manifest.model
    places = named, path.with_name(named.name), path.with_suffix(".tflite")
    if not (model := next(filter(Path.is_file, places), None)):
        raise InputError(f"{path}: its model {manifest.model} is not there. Put it beside it.")
    micro = manifest.micro
    word = word_of(manifest.wake_word)
    return WakeWord(model, word, micro.probability_cutoff, micro.sliding_window_size)


def guess_wake_word(model: Model, data: Data | None, folder: Path | None) -> WakeWord | None:
    """Take a streaming model of 40 features and one output for one of microWakeWord's."""
    is_streaming = any(layer.op == "VAR_HANDLE" for layer in model.layers)
    has_its_shapes = model.inputs[0].shape[-1:] == (_FEATURES,) and model.outputs[0].size == 1
    if not (is_streaming and has_its_shapes):
        return None
    if (beside := model.path.with_suffix(".json")).is_file():
        return read_manifest(beside)._replace(model=model.path)
    if data is None or folder is None or data.classes:
        return WakeWord(model.path, data.classes[0] if data else word_of(model.path.stem))
    words = sorted(word_of(child.name) for child in folder.glob("*/"))
    named = [word for word in words if f"_{word}_" in f"_{word_of(model.path.stem)}_"]
    if not named:
        raise InputError(
            f"{model.path}: it listens for a wake word. Say which with --classes, or give its "
            "JSON manifest in its place."
        )
    return WakeWord(model.path, max(named, key=len))


def as_stream(benchmark: Benchmark, model: Model, wake_word: WakeWord) -> Benchmark:
    """Give a benchmark the front end, the scoring and the class of a wake word."""
    definition, frames = benchmark.definition, model.input_size // _FEATURES
    average = wake_word.window * frames * _FRAME_MS / 1000
    data = definition.data
    return benchmark.changed(
        data=data and data.changed(classes=data.classes or (wake_word.word,)),
        preprocess=definition.preprocess.changed(micro_frontend=True),
        score=Scoring(kind="stream", threshold=wake_word.threshold, average=average),
    )


_LIMITS = """\
# [tolerance]
# latency = "0.5%"

# [budget]
# arena_bytes = 100_000
# accuracy = "90%"
"""
_NO_REFERENCE = "No --reference: only a baseline can hold its outputs."
_USUAL_SAMPLES = 500
_CHECKED_SAMPLES = 20


_NO_MISTAKES = {"scores.misses": 0, "scores.false_alarms_an_hour": 0}


def model_suite(
    project: Project, target: Target, name: str | None, given: Benchmark
) -> tuple[dict[str, bytes], list[str]]:
    """Return a benchmark that refers to the model and the data where they are, and advice.

    Raises SubjectError if the target is known not to run the model.
    """
    name = name or given.name
    folder = project.root / "suites" / name
    if Path(name).name != name or name.startswith(".") or definition_file(folder).exists():
        raise InputError(f"{folder}: it is there already, or is no name. Choose another --name.")
    if (data := given.definition.data) and not given.resolve(data.path).exists():
        raise InputError(f"{given.resolve(data.path)}: no such file or folder.")
    if is_c_code(given.model_path):
        return _function_suite(given, folder)
    benchmark, model, wake_word = _recognised(given)
    doubts = _check_fit(model, target.for_format(model.format))

    dataset = _tried_dataset(benchmark, model)
    named = benchmark.definition.reference
    reference = reference_of(benchmark, replace(model, reference=named))
    corrected, findings = checked_guesses(benchmark, model, dataset, reference)
    if corrected.definition != benchmark.definition:
        benchmark, dataset = corrected, _tried_dataset(corrected, model)
    tables, advice = _tables(benchmark, dataset, folder)
    advice += findings
    if benchmark.definition.data:
        preview = shlex.join(["hil", "preview", os.path.relpath(folder)])
        advice.append(f"To see what the model sees: {preview}")
    text = toml_lines({"model": _reference(benchmark.model_path, folder)})
    if named:
        text += toml_lines({"reference": _named_reference(benchmark, folder)})
    elif reference is None:
        advice.append(_NO_REFERENCE)
    if (count := len(dataset.samples)) > _USUAL_SAMPLES:
        text += f"samples = {_USUAL_SAMPLES}  # of {count:,}\n"
    text += _tables_text(tables)
    limits = _LIMITS
    if dataset.kind == "stream":
        limits, remarks = _stream_budget(project, benchmark)
        advice += remarks
    elif wake_word:
        clips = toml_lines({"path": "clips", "classes": [wake_word.word]})
        limits = textwrap.indent(f"[data]\n{clips}\n[budget]\n{toml_lines(_NO_MISTAKES)}", "# ")
    return {f"suites/{name}/{FILE_NAME}": f"{text}\n{limits}".encode()}, advice + doubts


def _tried_dataset(benchmark: Benchmark, model: Model) -> Dataset:
    """Load the data and read a few samples, which shows their faults and what is guessed."""
    dataset = load_dataset(benchmark, model)
    try:
        dataset.subset(_CHECKED_SAMPLES).spooled()
    except MisfitError as error:
        raise MisfitError(
            f"{error} To set such keys, run `hil init` without --data, and edit its {FILE_NAME}."
        ) from None
    return dataset


def _function_suite(given: Benchmark, folder: Path) -> tuple[dict[str, bytes], list[str]]:
    """Return the benchmark of a C file, which may have keys that are left for the user."""
    table, definition = model_table(given.model_path, folder), given.definition
    tables = {"preprocess": definition.preprocess.model_dump(exclude_defaults=True)}
    if definition.data:
        data = definition.data.model_dump(exclude_defaults=True)
        for key in data.keys() & {"path", "labels"}:
            data[key] = _reference(given.resolve(data[key]), folder)
        tables = {"data": data, **tables}
    place, advice = f"suites/{folder.name}", table.advice
    if table.open_keys:
        keys = some_of([f"`{key}`" for key in table.open_keys])
        advice.append(
            f"The code does not tell everything. In {place}/{FILE_NAME}, fill in each ? of {keys}, "
            "and remove the # before it."
        )
    if definition.reference:
        reference = toml_lines({"reference": _named_reference(given, folder)})
    else:
        reference = '# reference = "reference.py:predict"\n'
        advice.append(_NO_REFERENCE)
    texts = {
        **table.wrapper,
        FILE_NAME: f"{table.text}{reference}{_tables_text(tables)}\n{_LIMITS}",
    }
    return {f"{place}/{name}": text.encode() for name, text in texts.items()}, advice


def _tables_text(tables: dict[str, dict[str, Any]]) -> str:
    return "".join(f"\n[{key}]\n{toml_lines(table)}" for key, table in tables.items() if table)


def _check_fit(model: Model, target: Target) -> list[str]:
    """Raise SubjectError if the target cannot run the model. Return what could not be checked."""
    place, doubts = f"on {target.label} ({target.runtime.name})", []
    try:
        fits, verdict, _ = fit(model, target)
        if fits is False:
            raise SubjectError(f"{place}, {verdict}")
    except SetUpError as error:
        doubts.append(str(error))
    is_run = target.runtime.makes_images
    if is_run and model.is_one_tflite and (failure := trial(model, target.runtime.engine)):
        reason = f"its reference fails, so no output could be checked: {as_clause(failure)}"
        raise SubjectError(f"{place}, {reason}.")
    return doubts


def _recognised(benchmark: Benchmark) -> tuple[Benchmark, Model, WakeWord | None]:
    path, data = benchmark.model_path, benchmark.definition.data
    wake_word = read_manifest(path) if path.suffix.lower() == ".json" else None
    model = load_model(wake_word.model if wake_word else path)
    folder = benchmark.resolve(data.path) if data else None
    files = (folder, *folder.rglob("*")) if folder else ()
    has_sound = folder is None or any(file.suffix.lower() == ".wav" for file in files)
    if not wake_word and has_sound:
        wake_word = guess_wake_word(model, data, folder)
    if not wake_word:
        return benchmark, model, None
    return as_stream(benchmark.changed(model=str(model.path)), model, wake_word), model, wake_word


def _reference(path: Path, folder: Path) -> str:
    """Write a path as benchmark.toml has it: in the asset folder, or relative to the file."""
    path, assets = path.resolve(), asset_folder().resolve()
    if path.is_relative_to(assets):
        return f"{ASSET_PREFIX}{path.relative_to(assets).as_posix()}"
    return os.path.relpath(path, folder)


def _named_reference(benchmark: Benchmark, folder: Path) -> str:
    file, mark, function = benchmark.definition.reference.rpartition(".py:")
    if not mark:
        return _reference(benchmark.resolve(function), folder)
    return f"{_reference(benchmark.resolve(f'{file}.py'), folder)}:{function}"


def _tables(
    benchmark: Benchmark, dataset: Dataset, folder: Path
) -> tuple[dict[str, dict[str, Any]], list[str]]:
    definition = benchmark.definition
    tables = {
        "data": definition.data.model_dump(exclude_defaults=True) if definition.data else {},
        "preprocess": definition.preprocess.model_dump(exclude_defaults=True),
        "score": definition.score.model_dump(exclude_unset=True),
    }
    if definition.data is None:
        inputs = "seeded inputs" if dataset.is_seeded else "the file's own cases"
        return tables, [f"No --data: outputs are checked on {inputs}, and there is no accuracy."]
    data, guessed = tables["data"], dataset.preprocessor.settings if dataset.preprocessor else {}
    data |= {**dataset.guesses, **data}
    for key in data.keys() & {"path", "labels"}:
        data[key] = _reference(benchmark.resolve(data[key]), folder)
    count = counted(len(dataset.samples), "recording" if dataset.has_recordings else "sample")
    count += f" of {split_name(dataset.split)}" if dataset.split else ""
    advice = [f"{count}, scored as {dataset.kind or 'nothing: no labels'}", *dataset.notes]
    if dataset.classes:
        data["classes"] = dataset.classes
        advice.append(f"classes, in the model's order: {some_of(dataset.classes, 20)}")
    if not definition.preprocess.micro_frontend:
        if new := [key for key in guessed if key not in tables["preprocess"]]:
            advice.append(f"guessed under [preprocess], and to be as in training: {some_of(new)}")
        tables["preprocess"] |= guessed
        tables["preprocess.mfcc"] = tables["preprocess"].pop("mfcc", {})
    tables["score"] |= {"kind": dataset.kind} if dataset.kind else {}
    return tables, advice


def _stream_budget(project: Project, benchmark: Benchmark) -> tuple[str, list[str]]:
    """Allow no miss and no false alarm, unless the model is found to have some already."""
    budget = f"[budget]\n{toml_lines(_NO_MISTAKES)}"
    if not benchmark.fits_host:
        return budget, []
    with contextlib.suppress(SetUpError), Farm() as farm:
        stream = measure(farm, Job(benchmark, project.target("host"))).measurement.stream
        if stream and (stream.missed or stream.false_alarms):
            remark = f"On the host it {stream}, so the budget is left for you to set."
            return textwrap.indent(budget, "# "), [remark]
    return budget, []
