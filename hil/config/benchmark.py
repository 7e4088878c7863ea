"""benchmark.toml."""

import functools
import itertools
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any, Literal, Self

import pydantic

from hil.config.data import Data, Preprocess, Scoring
from hil.config.firmware import OwnFirmware
from hil.config.model import CodeSettings, StageSettings, check_takes_reference
from hil.config.project import Project
from hil.energy.figures import Battery
from hil.engines.table import leading_format
from hil.errors import InputError
from hil.gate.limits import Budgets, Limits, Reserve, Retrained, Tolerances
from hil.gate.metrics import OF_THE_IMAGE, PLAIN, Metric
from hil.gate.verdict import Unjudged
from hil.models import code
from hil.models.c_array import is_c_code
from hil.models.model import TFLITE
from hil.models.table import format_of
from hil.schema import TABLE, TEXT, TEXT_OR_TABLE, Name, Schema
from hil.system.files import read_toml
from hil.system.paths import asset_folder
from hil.targets.board import target_name
from hil.targets.target import OWN, Target
from hil.text import suggestion

FILE_NAME = "benchmark.toml"
ASSET_PREFIX = "assets:"
MAX_MODELS = 16


class EnergySettings(Schema):
    seconds: Annotated[float, pydantic.Field(ge=0.01, le=60)] = 1
    """The least length of a window."""


class Tuning(Schema):
    """What a benchmark can set for all boards, and again for one."""

    samples: pydantic.PositiveInt | None = None
    runs: Annotated[int, pydantic.Field(ge=1, le=10_000)] | None = None
    timeout: Annotated[float, pydantic.Field(gt=0, allow_inf_nan=False)] | None = None
    tolerance: Tolerances = Tolerances.model_construct()
    budget: Budgets = Budgets.model_construct()
    reserve: Reserve = Reserve.model_construct()
    retrained: Retrained | None = None
    energy: EnergySettings | None = None
    battery: Battery | None = None

    @property
    def limits(self) -> Limits:
        return Limits(self.tolerance, self.budget, self.reserve, self.retrained)


class Definition(Tuning):
    format: Literal[1] = 1
    description: str = ""
    model: Annotated[Annotated[str, TEXT] | Annotated[CodeSettings, TABLE], TEXT_OR_TABLE] = ""
    reference: str = ""
    stages: Annotated[tuple[StageSettings, ...], pydantic.Field(max_length=MAX_MODELS)] = ()
    beside: Annotated[tuple[str, ...], pydantic.Field(max_length=MAX_MODELS)] = ()
    """The folders of the benchmarks whose models share its image."""
    firmware: OwnFirmware | None = None
    data: Data | None = None
    preprocess: Preprocess = Preprocess.model_construct()
    score: Scoring = Scoring.model_construct()
    boards: tuple[Name, ...] | None = None
    runtimes: tuple[Name, ...] | None = None
    tags: tuple[str, ...] = ()
    """What a device of the inventory must have."""
    virtual: Tuning | None = None
    board: dict[Name, Tuning] = {}

    @pydantic.model_validator(mode="after")
    def _has_one_subject(self) -> Self:
        if not (self.model or self.stages or self.firmware):
            raise ValueError(
                'model is missing. Name the model\'s file, as in model = "model.tflite"'
            )
        if self.model and isinstance(self.model, str):
            check_takes_reference(self.model, self.reference)
        elif self.reference:
            raise ValueError("`reference` belongs in the table of what it is the reference of")
        if self.stages and self.model:
            raise ValueError("[[stages]] name their own models. Leave the first `model` out")
        if self.firmware and (self.stages or self.beside):
            raise ValueError("[firmware] brings its own models. Leave `stages` and `beside` out")
        if self.firmware and self.model:
            raise ValueError("[firmware] brings its own model. Leave `model` out")
        if self.firmware and self.data and not self.firmware.protocol:
            raise ValueError('[firmware] takes [data] only with protocol = "hil" or "mlperf"')
        tunings = filter(None, (self, self.virtual, *self.board.values()))
        if self.score.kind != "stream" and any(t.budget.stride_share is not None for t in tunings):
            raise ValueError('budget.stride_share needs kind = "stream" under [score]')
        return self

    @pydantic.model_validator(mode="after")
    def _can_tell_a_retraining(self) -> Self:
        tunings = filter(None, (self, self.virtual, *self.board.values()))
        tables = [tuning.retrained for tuning in tunings if tuning.retrained]
        has_files = any(table.files for table in tables)
        if self.firmware and tables and (has_files or not self.firmware.reference):
            raise ValueError(
                "hil tells that an image has been retrained only by its `reference`. Name one "
                "under [firmware], and no `files` under [retrained]"
            )
        if tables and self.chain and not (has_files or any(stage.model for stage in self.chain)):
            raise ValueError(
                'name the sources that training writes under [retrained], as in files = ["model.h"]'
            )
        return self

    @pydantic.model_validator(mode="after")
    def _names_its_stages(self) -> Self:
        names = [stage.title for stage in self.stages]
        for name in (name for name in names if names.count(name) > 1):
            raise ValueError(f"two stages are called {name}. Give each a `name`")
        if self.firmware and self.firmware.end:
            return self  # Only its log can say which stages it has.
        for tuning in filter(None, (self, self.virtual, *self.board.values())):
            limited = {*(tuning.budget.stages or ()), *(tuning.tolerance.stages or ())}
            for name in sorted(limited - set(names)):
                raise ValueError(
                    f"no stage is called {name}. {suggestion(name, names)}".rstrip(". ")
                )
        return self

    @property
    def chain(self) -> tuple[StageSettings, ...]:
        """Return its stages. A model that is no pipeline is its own only stage."""
        if isinstance(self.model, CodeSettings):
            return (StageSettings.model_construct(**dict(self.model)),)
        if self.model:
            return (StageSettings.model_construct(model=self.model, reference=self.reference),)
        return self.stages

    @property
    def model_files(self) -> list[str]:
        """Return the files of the models that it runs, on the device or on the host."""
        front_end = self.preprocess.front_end
        files = [file for stage in self.chain for file in (stage.model, stage.reference)]
        files += [front_end.model] if front_end else []
        files += [self.firmware.reference] if self.firmware else []
        return [file for file in files if file and ".py:" not in file]


@dataclass(frozen=True)
class Benchmark:
    name: str
    folder: Path
    definition: Definition
    modules: dict[Path, dict[str, ModuleType]] = field(
        default_factory=dict, compare=False, repr=False
    )
    """What its Python files have imported from beside them, by their folder."""

    def changed(self, **keys: Any) -> Self:
        """Return it as if its benchmark.toml had these keys."""
        return replace(self, definition=self.definition.changed(**keys))

    def resolve(self, reference: str) -> Path:
        """Return the place of a path that is relative to benchmark.toml or the asset folder."""
        if reference.startswith(ASSET_PREFIX):
            return asset_folder() / reference.removeprefix(ASSET_PREFIX)
        return self.folder / Path(reference).expanduser()

    def is_absent_asset(self, reference: str) -> bool:
        return reference.startswith(ASSET_PREFIX) and not self.resolve(reference).exists()

    @property
    def model_path(self) -> Path:
        """Return its model's file, or benchmark.toml if that is what declares the model."""
        model = self.definition.model
        return self.resolve(model) if model and isinstance(model, str) else self.file

    @property
    def file(self) -> Path:
        return definition_file(self.folder)

    @functools.cached_property
    def neighbours(self) -> tuple["Benchmark", ...]:
        """Load the benchmarks that are beside it. What is beside those does not come with them."""
        found: dict[Path, Benchmark] = {self.folder.resolve(): self}
        for reference in self.definition.beside:
            folder = Path(os.path.normpath(self.resolve(reference)))
            folder = folder.parent if folder.name.lower() == FILE_NAME else folder
            problem = "is there already" if folder.resolve() in found else ""
            if not definition_file(folder).is_file():
                problem = f"is no folder with a {FILE_NAME}"
            elif (other := load_benchmark(folder)).definition.firmware:
                problem = "is a whole firmware"
            if problem:
                raise InputError(f"{self.file}: `beside` names {reference}, which {problem}.")
            found[folder.resolve()] = other
        return tuple(found.values())[1:]

    @property
    def formats(self) -> set[str]:
        """Return the formats of the models in its image."""
        stages = [stage for own in (self, *self.neighbours) for stage in own.definition.chain]
        return {format_of(Path(x.model)) if x.model else code.FORMAT for x in stages}

    @property
    def format(self) -> str:
        """Return the format of model that decides which runtime builds its image."""
        return leading_format(self.formats)

    @property
    def asset_models(self) -> list[str]:
        """Return the models that it takes from the asset folder, by their paths there."""
        files = self.definition.model_files
        files += [x.model for other in self.neighbours for x in other.definition.chain]
        return [x.removeprefix(ASSET_PREFIX) for x in files if x.startswith(ASSET_PREFIX)]

    @property
    def absent_models(self) -> list[str]:
        return [name for name in self.asset_models if not (asset_folder() / name).exists()]

    @property
    def needs_fetching(self) -> bool:
        return bool(self.absent_models)

    @property
    def fits_host(self) -> bool:
        """Say whether board `host` can run it, which takes just one TensorFlow Lite model."""
        own = self.definition
        is_one_file = bool(own.model) and isinstance(own.model, str) and not own.beside
        return is_one_file and self.format == TFLITE

    @property
    def is_built_by_hil(self) -> bool:
        """Say whether hil makes its image, and can therefore do so for any board and runtime."""
        return self.definition.firmware is None

    def has_ready_image(self, board: str) -> bool:
        """Say whether its image is a file that is here, and that no command makes."""
        own = self.definition.firmware
        if own is None or own.build or not isinstance(own.image, str):
            return False
        return self.resolve(own.image.replace("{board}", board)).exists()

    def on(self, target: Target) -> Target:
        """Return the target with the runtime and the serial rate that this benchmark has there."""
        own = self.definition.firmware
        if own is None:
            return target.for_format(self.format)
        board = target.board.changed(baud=own.baud) if own.protocol else target.board
        return replace(target, board=board, runtime=OWN)

    def runs_on(self, board: str, runtime: str) -> bool:
        boards, runtimes = self.definition.boards, self.definition.runtimes
        if board == "host" and not self.fits_host:
            return False
        is_listed = boards is None or any(self.means(name, board) for name in boards)
        return is_listed and (runtimes is None or runtime in runtimes)

    def means(self, name: str, board: str) -> bool:
        """Say whether a name in its file is that of a board. A target has many spellings."""
        if name == board or target_name(name) != target_name(board):
            return name == board
        return name not in Project.find(self.folder).board_names()

    def _table_for(self, board: str, suffix: str = "") -> Tuning | None:
        for name, table in self.definition.board.items():
            if name.endswith(suffix) and self.means(name.removesuffix(suffix), board):
                return table
        return None

    def tuning(self, board: str, virtual: bool = False) -> Tuning:
        """Return the settings, overridden by the board's, all twins' and its twin's in turn."""
        result = Tuning(**{key: getattr(self.definition, key) for key in Tuning.model_fields})
        if stages := self.definition.stages:
            tolerance = Tolerances.model_construct(stages={x.title: x.tolerance for x in stages})
            budget = Budgets.model_construct(stages={x.title: x.budget for x in stages})
            result = result.changed(
                tolerance=tolerance.overridden_by(result.tolerance),
                budget=budget.overridden_by(result.budget),
            )
        if board == "host":
            # Limits on time that were written for chips say nothing about this computer.
            tolerance = result.tolerance.changed(latency=None)
            budget = result.budget.changed(latency_ms=None)
            retrained = result.retrained and result.retrained.changed(latency=None)
            result = result.changed(tolerance=tolerance, budget=budget, retrained=retrained)
        tables = [self._table_for(board)]
        if virtual:
            tables += [self.definition.virtual, self._table_for(board, "-virtual")]
        for own in filter(None, tables):
            changes = {key: value for key, value in own if value is not None}
            changes["tolerance"] = result.tolerance.overridden_by(own.tolerance)
            changes["budget"] = result.budget.overridden_by(own.budget)
            changes["reserve"] = result.reserve.overridden_by(own.reserve)
            if result.retrained and own.retrained:
                files = own.retrained.files or result.retrained.files
                changes["retrained"] = result.retrained.overridden_by(
                    own.retrained.changed(files=files)
                )
            result = result.changed(**changes)
        return result

    def limits(self, board: str, virtual: bool = False) -> Limits:
        """Return the tolerances, budgets and reserve that hold on a board, or on "" for any."""
        limits = self.tuning(board, virtual).limits
        if not board:
            return replace(limits, unapplied=self._limits_of_boards())
        if self.definition.budget.latency_ms and limits.budgets.latency_ms is None:
            reason = "it is for a chip, and this is the host"
            gap = Unjudged(what="budget.latency_ms", reason=reason, asked=True)
            return replace(limits, unapplied={Metric.LATENCY: (gap,)})
        return limits

    def _limits_of_boards(self) -> dict[Metric, tuple[Unjudged, ...]]:
        """List the limits that hold only on some boards, by the metric that each is for."""
        tables = {f"board.{name}": own for name, own in self.definition.board.items()}
        tables["virtual"] = self.definition.virtual or Tuning()
        metrics = {x.row.key: x for x in PLAIN} | {str(x): x for x in Metric}
        metrics |= {"scores": Metric.ACCURACY, "mismatches": Metric.OUTPUTS}
        found: dict[Metric, tuple[Unjudged, ...]] = {}
        for (title, table), kind in itertools.product(tables.items(), ("budget", "tolerance")):
            for key in getattr(table, kind).model_dump(exclude_none=True):
                metric = metrics.get(key, Metric.LATENCY)
                gap = Unjudged(
                    what=f"{kind}.{key} under [{title}]",
                    reason="no board is named. Give --board",
                    # No log has these figures, whichever board it is from.
                    asked=metric in (*OF_THE_IMAGE, Metric.OUTPUTS),
                )
                found[metric] = (*found.get(metric, ()), gap)
        return found


def definition_file(folder: Path) -> Path:
    """Return the folder's benchmark.toml in whatever letter case it has, or where it would be."""
    found = sorted(path for path in folder.glob("*.[tT]*") if path.name.lower() == FILE_NAME)
    if len(found) > 1:
        raise InputError(f"{folder}: it has both {found[0].name} and {found[1].name}. Remove one.")
    return found[0] if found else folder / FILE_NAME


def load_benchmark(folder: Path | str) -> Benchmark:
    folder = Path(folder).absolute()
    path = definition_file(folder)
    if not os.path.lexists(path):
        raise InputError(
            f"{path}: No such file or directory. Name a benchmark's folder, or make one with "
            "`hil init MODEL`."
        )
    return Benchmark(folder.name, folder, Definition.parse(read_toml(path), path))


def model_benchmark(
    model: Path, data: Data | None = None, preprocess: Preprocess | None = None, reference: str = ""
) -> Benchmark:
    """Make a benchmark with no benchmark.toml. Its paths are relative to the current folder."""
    keys: dict[str, Any] = {
        "data": data,
        "preprocess": preprocess or Preprocess(),
        "reference": reference,
    }
    if reference and is_c_code(model):
        # Only `hil init` can go on with it, and puts the reference into the [model] table.
        return Benchmark(
            model.stem, Path.cwd(), Definition.model_construct(model=str(model), **keys)
        )
    definition = Definition.parse({"model": str(model), **keys}, "the options")
    return Benchmark(model.stem, Path.cwd(), definition)
