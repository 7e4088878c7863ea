"""Runs Vela on a model, and reads what it has written."""

import csv
import io
import sys
import tempfile
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

from hil.engines.tflm.footprint import Kernels, kernels_for, lasting_bytes, scratch_bytes
from hil.engines.vela.configuration import Configuration, configuration_of, installed_vela
from hil.engines.vela.placement import fallbacks_of
from hil.errors import InputError, SubjectError
from hil.measurement import VELA, Fallback, Memory
from hil.models import ethos_u
from hil.models.model import Model
from hil.models.tflite import parse_tflite
from hil.system import process
from hil.targets.target import Target

_TIMEOUT = 600


@dataclass(frozen=True)
class Cycles:
    """What Vela expects of the NPU. It takes the layers on the CPU to cost nothing."""

    total: int
    clock_mhz: float
    by_layer: Mapping[int, int] = field(default_factory=dict)
    """It is empty for a model with subgraphs, of which Vela tells only the last."""


@dataclass(frozen=True)
class Compilation:
    source: Model
    compiled: Model
    configuration: Configuration
    provenance: dict[str, str]
    cycles: Cycles | None
    """It is None if the source was compiled already."""
    fallbacks: tuple[Fallback, ...]
    kernels: Kernels
    """Those on which TFLM runs the fallbacks."""
    log: str = ""

    @property
    def memory(self) -> Memory:
        """Return the model's own sizes. The RAM is what its memory mode puts into the SRAM."""
        plan, flash = ethos_u.plan_of(self.compiled), len(self.compiled.content)
        is_shared = self.configuration.is_in_sram("arena")
        tail = lasting_bytes(self.compiled, self.kernels)
        parts = {
            "(TFLM's structures and the state)": is_shared * tail,
            "(scratch of the CPU's layers)": is_shared * scratch_bytes(self.compiled, self.kernels),
            "(the NPU's cache)": (plan.has_cache or not is_shared) * plan.fast_bytes,
            "(model)": self.configuration.is_in_sram("const") * flash,
        }
        return Memory(
            arena_bytes=plan.arena_bytes,
            flash_bytes=flash,
            ram_bytes=is_shared * plan.arena_bytes + sum(parts.values()),
            flash_symbols={"(model)": flash},
            ram_symbols={name: size for name, size in parts.items() if size},
        )


def compile_model(model: Model, target: Target) -> Compilation:
    """Compile a model for the board's NPU. One that is compiled already must be for that NPU."""
    if model.beside or not model.is_one_tflite:
        raise InputError("Vela compiles one .tflite model. Give that a benchmark of its own.")
    configuration = configuration_of(target.board)
    kernels = kernels_for(target.board)
    facts = {"model": model.digest, **configuration.provenance}
    if own := ethos_u.accelerator_of(model):
        if own != configuration.npu.accelerator:
            raise SubjectError(
                f"it is compiled for an {own}, and the driver of this board's "
                f"{configuration.npu.accelerator} would refuse it. Give hil the model from before "
                f'Vela, or extend this board with accelerator = "{own}" under [npu].'
            )
        fallbacks = fallbacks_of(model, model, "")
        return Compilation(model, model, configuration, facts, None, fallbacks, kernels)

    facts |= {VELA: installed_vela().version, "Vela's flags": " ".join(target.runtime.flags)}
    with tempfile.TemporaryDirectory(prefix="hil-vela-") as name:
        folder = Path(name)
        log = _run_vela(model, configuration, target, folder)
        compiled = parse_tflite(model.path, (folder / "model_vela.tflite").read_bytes())
        cycles = _cycles(folder, has_subgraphs=bool(model.subgraphs))
    fallbacks = fallbacks_of(model, compiled, log)
    return Compilation(model, compiled, configuration, facts, cycles, fallbacks, kernels, log)


def _run_vela(model: Model, configuration: Configuration, target: Target, folder: Path) -> str:
    """Run it in a process of its own, because most of it is native code."""
    npu, source, settings = configuration.npu, folder / "model.tflite", folder / "vela.ini"
    source.write_bytes(model.content)
    configuration.write(settings)
    options = {
        "accelerator-config": npu.accelerator,
        "config": settings,
        "system-config": npu.system_config,
        "memory-mode": npu.memory_mode,
        "output-dir": folder,
    }
    command = [sys.executable, "-P", "-m", "ethosu.vela", str(source), *target.runtime.flags]
    command += ["--enable-debug-db", *(f"--{key}={value}" for key, value in options.items())]
    done = process.run(command, timeout=_TIMEOUT, name="Vela", cwd=target.root)
    if done.returncode == 0 and (folder / "model_vela.tflite").exists():
        return done.stdout
    told = process.last_lines(done.stdout.replace(f"{folder}/", ""), 3)
    raise SubjectError(f"Vela cannot compile it for an {npu.accelerator}.{told}")


def _rows(text: str) -> list[dict[str, str]]:
    return list(csv.DictReader(io.StringIO(text.strip())))


def _cycles(folder: Path, *, has_subgraphs: bool) -> Cycles:
    [summary] = _rows(next(folder.glob("model_summary_*.csv")).read_text(errors="replace"))
    by_layer: Counter[int] = Counter()
    if not has_subgraphs:
        database = (folder / "model_debug.xml").read_text(errors="replace")
        tables = {x.get("name"): x.text or "" for x in ElementTree.XML(database).iter("table")}
        layers = {row["id"]: int(row["ext_key"]) for row in _rows(tables["source"])}
        for row in _rows(tables.get("perf", "")):
            by_layer[layers.get(row["source_id"], -1)] += int(row["op_cycles"])
    total = round(float(summary["cycles_total"]))
    return Cycles(total, float(summary["core_clock"]) / 1e6, by_layer)
