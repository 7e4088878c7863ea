"""The builtin engine as a member of the table."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from hil.devices.emulators.host import on_the_wheel
from hil.engines.builtin import plan
from hil.images.part import Part
from hil.models.model import TFLITE, Model
from hil.schema import Schema
from hil.targets.board import Board
from hil.targets.target import Runtime, Target
from hil.text import digest


class Builtin:
    format = TFLITE
    settings: type[Schema] = Schema
    runtimes: Mapping[str, str] = {"builtin": "clang", "builtin-gcc": "gcc", "builtin-idf": "idf"}
    is_hosted = False
    variables: tuple[str, ...] = ()
    refusal = staticmethod(plan.refusal)
    reference = staticmethod(on_the_wheel)

    def toolchain_for(self, board: Board, runtime: Runtime) -> str | None:
        return None if board.is_host else runtime.toolchain

    def part(self, model: Model, target: Target) -> Part:
        text, arena = plan.lower(model)
        source = text.encode()
        return Part({"generated/model.c": source}, {"plan": digest(source)}, arena, True)

    def shared_part(self, models: Sequence[Model], target: Target) -> Part:
        plans = plan.lower_together(models)
        sources = {f"generated/model{at}.c": x.source.encode() for at, x in enumerate(plans)}
        names = [f"hil_plan{at}" for at in range(len(plans))]
        sources["generated/plans.c"] = (
            f'#include "plan.h"\nextern const hil_plan {", ".join(names)};\n'
            f"const hil_plan *const hil_model_plans[] = {{&{', &'.join(names)}}};\n"
        ).encode()
        return Part(sources, {"plan": digest(*sources.values())}, plans[0].arena_bytes, True)

    def folders(self, runtime: Runtime) -> Iterable[Path]:
        return ()

    def checks(self, target: Target) -> Mapping[str, Callable[[], object]]:
        return {}
