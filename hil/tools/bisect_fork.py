"""Laying a search out for `hil bisect --repo`: one repository moves, and all around it stays."""

import os
import re
import shutil
from pathlib import Path

from hil.config.benchmark import load_benchmark
from hil.config.project import Project
from hil.engines.table import engine_of
from hil.errors import FarmError, InputError
from hil.system import process
from hil.tools.bisect_step import Search, git, submodules


def copy_surroundings(search: Search) -> dict[str, str]:
    """Copy the project and the engine's trees as they are, and return the variables to set.

    What git ignores is copied too, so a build finds its downloads and its objects. Nothing that
    is built during the search then lands in the user's own folders.
    """
    top = process.git(search.root, "rev-parse", "--show-toplevel")
    wanted = {Path(top or search.root), search.checkout}
    board, name = (str(search.question.options[key] or "") for key in ("board", "runtime"))
    engine = engine_of(runtime := Project.find(search.root).target(board, name).runtime)
    wanted |= {path.resolve() for path in engine.folders(runtime) if path.is_dir()}
    trees = [
        tree for tree in wanted if not any(tree != w and tree.is_relative_to(w) for w in wanted)
    ]
    benchmark = load_benchmark(search.question.benchmark)
    data = benchmark.definition.data
    left_out = {search.folder, search.root / "reports", *submodules(search.checkout).values()}
    left_out |= {Path(os.path.normpath(benchmark.resolve(data.path)))} if data else set()

    links: list[Path] = []

    def ignored(folder: str, names: list[str]) -> list[str]:
        paths = (Path(folder, name) for name in names)
        links.extend(path for path in paths if path.is_symlink() and path.readlink().is_absolute())
        # CMake refuses a build folder that has moved, unless it may configure it again.
        return [
            name
            for name in names
            if name in (".git", "CMakeCache.txt")
            or Path(folder, name) in left_out
            or os.path.exists(Path(folder, name, "pyvenv.cfg"))  # noqa: PTH110
        ]

    try:
        for tree in trees:
            shutil.copytree(tree, search.mirrored(tree), symlinks=True, ignore=ignored)
    except OSError as error:
        raise FarmError(f"cannot copy the project for the search: {error!s:.300}") from None
    for environment in search.root.glob("*/pyvenv.cfg"):
        search.mirrored(environment.parent).symlink_to(environment.parent)

    git(search.checkout, "clone", "--shared", "--no-checkout", ".", str(search.folder / "clone"))
    (search.folder / "clone/.git").rename(search.tree / ".git")
    # With its index filled, git leaves the files that two commits share as old as they are.
    git(search.tree, "reset", "--quiet", "--refresh")

    starts = re.compile(f"({'|'.join(re.escape(str(tree)) for tree in trees)})(?=[/\"'\\s]|$)")

    def moved(text: str) -> str:
        text = text.replace("~/", f"{Path.home()}/")
        return starts.sub(lambda match: str(search.mirrored(Path(match[0]))), text)

    for link in links:
        # A link that leads into the user's own trees must lead into their copies.
        target = moved(str(link.resolve()))
        if target != str(link.resolve()) and search.mirrored(link).is_symlink():
            search.mirrored(link).unlink()
            search.mirrored(link).symlink_to(target)

    if (settings := search.mirrored(search.root) / "hil.toml").is_file():
        text = settings.read_text(encoding="utf-8-sig")
        settings.unlink()
        settings.write_text(moved(text), encoding="utf-8")
    given = {
        name: Path(os.environ[name]).expanduser()
        for name in engine.variables
        if os.environ.get(name)
    }
    return {name: moved(str(path.resolve())) for name, path in given.items()}


def check_that_it_moves(search: Search, first: str, last: str) -> None:
    if search.build_id(first) == search.build_id(last):
        raise InputError(
            f"both commits of {search.checkout.name} give the same image. If it is built into a "
            "library, give the runtime a `build` that makes that, with paths relative to the "
            "project."
        )
