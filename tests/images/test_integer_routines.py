"""An estimate's image has the same code as one that is linked with Zig's whole support library."""

from dataclasses import replace

import pytest

from hil.config.project import Project
from hil.engines.table import build_image
from hil.images.elf import read_elf
from hil.models.table import load_model
from hil.tracing.qemu import stand_in
from support.classifier import classifier, float_classifier


@pytest.mark.parametrize(
    ("board", "graph", "needs_the_whole"),
    [
        ("nucleo-g0b1re", float_classifier, True),
        pytest.param("nucleo-g0b1re", classifier, False, marks=pytest.mark.slow),
        pytest.param("nrf52840dk", classifier, False, marks=pytest.mark.slow),
        pytest.param("nrf52840dk", float_classifier, False, marks=pytest.mark.slow),
    ],
)
def test_only_an_image_that_needs_it_gets_the_whole(tmp_path, board, graph, needs_the_whole):
    graph().save(tmp_path / "m.tflite")
    model, project = load_model(tmp_path / "m.tflite"), Project.find(tmp_path)
    usual = project.target_on(stand_in(project.board(board)), "builtin")
    sparing = replace(usual, runtime=replace(usual.runtime, shares_support_library=True))
    ours, theirs = (build_image(model, target).elf for target in (sparing, usual))
    assert ("libcompiler_rt.a" in ours.with_suffix(".map").read_text()) == needs_the_whole
    code, same = (read_elf(elf).get_section_by_name(".text").data() for elf in (ours, theirs))
    assert code == same
