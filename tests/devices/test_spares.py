"""The spare twins that a run of several jobs keeps."""

import pytest

from hil.config.project import Project
from hil.devices.twins import spares
from hil.farm.pool import Farm
from hil.system.paths import SHIPPED

TARGET = Project.find(SHIPPED).target("esp32s3", virtual=True)


@pytest.mark.parametrize(
    ("busy", "idle", "count"), [("esp32s3", 1, 1), ("esp32s3", 0, 0), ("", 1, 0)]
)
def test_one_starts_unasked_only_for_a_busy_board_and_an_idle_core(busy, idle, count, monkeypatch):
    monkeypatch.setattr(spares, "idle_cores", lambda: idle)
    with Farm() as farm:
        farm.busy = {busy}
        kept = farm.twin(TARGET).spares
        kept.wait()
        assert len(kept) == count


def test_one_is_kept_until_the_run_ends_but_not_after_an_error():
    with Farm() as farm:
        kept = farm.twin(TARGET).spares
        with pytest.raises(KeyError), kept.lend() as failed:
            raise KeyError
        with kept.lend() as sound:
            assert (failed.folder.exists(), len(kept)) == (False, 0)
        assert (sound.folder.exists(), len(kept)) == (True, 1)
    assert not sound.folder.exists()
