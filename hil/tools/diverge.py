"""Where two devices' results part."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from hil.config.benchmark import Benchmark
from hil.data.dataset import Sample
from hil.devices.protocols.boot import boot
from hil.devices.protocols.harness import Harness
from hil.engines.table import build_image
from hil.farm.pool import Farm
from hil.measure.reference import first_differing_layer, output_difference
from hil.measure.samples import prepare_samples
from hil.models.table import load_model
from hil.system.progress import Progress
from hil.targets.target import Target

MAX_TRACED = 10


@dataclass(frozen=True)
class Divergence:
    target: Target
    samples: int
    differing: int
    places: dict[str, str]
    """Where each of the first samples that differ does so."""


def _compare(
    target: Target, ours: Harness, reference: Harness, samples: Sequence[Sample], progress: Progress
) -> Divergence:
    differing = 0
    places: dict[str, str] = {}
    for done, sample in enumerate(samples):
        progress(target.label, done, len(samples))
        content = sample.read()
        got, want = (side.infer_bytes(content) for side in (ours, reference))
        if difference := output_difference(ours.image.model, got, want, None):
            differing += 1
            if len(places) < MAX_TRACED:
                theirs = (
                    reference.layer_checksums(content, 0),
                    partial(reference.layer_output, content),
                )
                places[sample.name] = first_differing_layer(ours, content, *theirs) or difference
    return Divergence(target, len(samples), differing, places)


def diverge(
    farm: Farm, benchmark: Benchmark, targets: Sequence[Target], count: int, progress: Progress
) -> list[Divergence]:
    for target in targets:
        farm.check(target)
    model = load_model(benchmark.model_path)
    samples = prepare_samples(benchmark, model, count, progress).samples
    first, *images = [build_image(model, target, progress) for target in targets]
    found = []
    with farm.lease(targets[0]) as device:
        reference = boot(device, first)
        for target, image in zip(targets[1:], images, strict=True):
            with farm.lease(target) as other:
                found.append(_compare(target, boot(other, image), reference, samples, progress))
    return found
