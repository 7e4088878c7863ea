import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

from hil.system import process
from support import browser, warm_programs
from support.project import UserProject
from support.running import small_graph

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Projects of their own, which test_upgrade.py runs.
collect_ignore = ["released", "released_2"]

_ASSETS = Path(os.environ.get("HIL_ASSETS") or "no-assets").absolute()


@pytest.fixture(scope="session", autouse=True)
def _private_folders(tmp_path_factory, worker_id):
    """One image cache for all workers, and no assets unless a test asks for them."""
    base = tmp_path_factory.getbasetemp()
    shared = base if worker_id == "master" else base.parent
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HIL_CACHE", str(shared / "cache"))
        patch.setenv("HIL_ASSETS", str(shared / "no-assets"))
        patch.setenv("HIL_LOCKS", str(base / "locks"))
        yield


@pytest.fixture(scope="session", autouse=True)
def _warm_programs():
    with warm_programs.served() as address, pytest.MonkeyPatch.context() as patch:
        patch.setenv(warm_programs.ADDRESS, address)
        patch.setattr(process, "spawn", warm_programs.spawn)
        yield


@pytest.fixture(scope="session", autouse=True)
def _one_browser():
    with browser.RUNNING:
        yield


@pytest.fixture
def assets(monkeypatch):
    if not (_ASSETS / "models").is_dir():
        pytest.skip("needs the upstream models and data: set HIL_ASSETS")
    monkeypatch.setenv("HIL_ASSETS", str(_ASSETS))
    return _ASSETS


@pytest.fixture
def project(request, tmp_path, tmp_path_factory):
    """An empty project, in a folder with an awkward name.

    hil compiles the whole harness for each new path of a user's source. So the tests that are
    marked `same_folder` take turns in one folder, which each then moves into its `tmp_path`.
    """
    if request.node.get_closest_marker("same_folder"):
        folder = tmp_path_factory.getbasetemp() / "same-folder"
        yield UserProject(folder / "mein Gerät")
        folder.rename(tmp_path / folder.name)
    else:
        yield UserProject(tmp_path / "mein Gerät")


@pytest.fixture
def keyword_project(project):
    """A project with the shipped keyword benchmark, its baselines and 24 of its samples."""
    project.add_suite("keyword")
    project.edit("suites/keyword/benchmark.toml", "model =", "samples = 24\nmodel =")
    return project


@pytest.fixture
def model(tmp_path):
    """The file of a small model."""
    return small_graph().save(tmp_path / "small.tflite")


def pytest_configure(config):
    config.addinivalue_line("markers", "same_folder: its project shares a path, and so builds")


def pytest_collection_finish():
    """Spare the garbage collector the thousands of tests and all that they have imported."""
    gc.freeze()
