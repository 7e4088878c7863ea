"""An engine whose source is the user's: the command that builds it, and what git knows of it."""

import json
import os
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from filelock import FileLock

from hil.errors import FarmError, InputError, SubjectError
from hil.images.failures import build_failure
from hil.images.generated import TIMEOUT, Build, still_making
from hil.images.image import Image, Part
from hil.images.reads import fingerprint, is_file, rooted_flags, with_named
from hil.images.toolchain import with_idf_py
from hil.system import process
from hil.system.files import write_atomically
from hil.system.paths import SHIPPED, cache_folder
from hil.system.progress import Progress
from hil.targets.target import Target
from hil.text import counted, digest, some_of

MAX_NAMED = 5
MAX_EDITS = 200

_REVISION = re.compile(r"\w[\w.+/-]*")
_MOVE = re.compile(r"(\w+) HEAD@\{(\d+)\}")
_COMPILED = (".c", ".cc", ".cpp", ".S")


def run_build_command(target: Target, progress: Progress) -> None:
    """Run the runtime's `build`, if it has one."""
    runtime = target.runtime
    if not runtime.build:
        return
    command, root, run = runtime.build, target.root, target.run
    with still_making(Build([command], root, root, lambda: _used_files(target), run=run)):
        run_once(command, root, run, lambda: progress(f"building {runtime.name}"))


def _used_files(target: Target) -> set[Path]:
    """Return the files that a runtime's settings name, and those that its sources name in turn."""
    runtime = target.runtime
    _, places = rooted_flags(runtime.flags, target.root)
    named = [value for value in runtime.options.values() if isinstance(value, Path)]
    folders = [*target.board.folders, runtime.firmware]
    own = [path for x in folders if not x.is_relative_to(SHIPPED) for path in x.rglob("*")]
    files = filter(is_file, [*places, *named, *own])
    return with_named(files, places, target.board.name)


def run_once(
    command: tuple[str, ...], folder: Path, run: str, announce: Callable[[], None]
) -> None:
    """Run a command of the user's, unless this run has done so. A failure is raised every time."""
    stamp = cache_folder() / "builds" / digest(repr([folder, command]).encode())
    stamp.parent.mkdir(parents=True, exist_ok=True)
    # pytest's workers share the run, and the others wait here for the first.
    with FileLock(stamp.with_suffix(".lock")):
        outcomes = _outcomes(stamp)
        if run not in outcomes:
            announce()
            ended = process.run(with_idf_py(command), timeout=TIMEOUT, cwd=folder)
            outcomes[run] = [ended.returncode, ended.stdout[-20_000:] if ended.returncode else ""]
            write_atomically(stamp, json.dumps(dict(list(outcomes.items())[-16:])).encode())
    status, output = outcomes[run]
    if status:
        error = build_failure(str(output))
        kind = FarmError if isinstance(error, FarmError) else SubjectError
        raise kind(f"`{shlex.join(command)}` ended with status {status}, so {error}")


def _outcomes(stamp: Path) -> dict[str, list[object]]:
    """Return the exit status and the output of the latest runs, by their tokens."""
    try:
        return dict(json.loads(stamp.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _name(folder: Path, root: Path) -> str:
    """Name a folder. A baseline holds no path of one machine, so one elsewhere has no parents."""
    return os.path.relpath(folder, root) if folder.is_relative_to(root) else folder.name


def repositories(part: Part, root: Path) -> dict[str, Path]:
    """Return those of an engine's folders that have a history, by the key of their revision.

    A tree may be a folder of the project's own repository. A folder of headers counts if it is in
    a repository of its own, as CMSIS-NN is inside TFLM.
    """
    trees = {name: Path(os.path.normpath(tree)) for name, tree in part.trees.items()}
    found = {
        f"{name} revision": tree
        for name, tree in trees.items()
        if (tree / ".git").exists() or process.git(tree, "ls-files", "*.h")
    }
    for folder in (Path(os.path.normpath(folder)) for folder in part.headers):
        top = next((f for f in (folder, *folder.parents) if (f / ".git").exists()), None)
        if top and not any(known.is_relative_to(top) for known in (root, *trees.values())):
            found[f"{top.name} revision"] = top
    return found


def provenance(found: Mapping[str, Path], root: Path) -> dict[str, str]:
    """Return each one's commit, and a digest of each file that differs from that."""
    facts = {}
    for key, folder in found.items():
        question = ["log", "-1", "--format=%h", "."]
        if (folder / ".git").exists():
            question = ["describe", "--always", "--dirty"]
        if revision := process.git(folder, *question):
            facts[key] = revision
        edits = _files(folder, "HEAD")[:MAX_EDITS]
        for path, content in fingerprint(str(folder / name) for name in edits).items():
            facts[f"source {_name(folder, root)}/{Path(path).relative_to(folder)}"] = content
    return facts


def _files(folder: Path, *commits: str) -> list[str]:
    listing = process.git(folder, "diff", "--name-only", "--relative", "-z", *commits, "--")
    return [name for name in (listing or "").split("\0") if name and not (folder / name).is_dir()]


def histories(
    found: Mapping[str, Path], root: Path, before: Mapping[str, str], after: Mapping[str, str]
) -> Iterator[tuple[str, str]]:
    """Yield the commits and files behind each revision that has changed, by that change's text."""
    for key, folder in found.items():
        old, new = (side.get(key, "").removesuffix("-dirty") for side in (before, after))
        # A baseline's text must not become one of git's options.
        if old == new or not all(map(_REVISION.fullmatch, (old, new))):
            continue
        options = "--left-right", "--format=%m%h %s"
        log = process.git(folder, "log", *options, f"{old}...{new}", "--", ".")
        change = f"{key} {before[key]} -> {after[key]}"
        if log is None:
            yield change, f"its checkout does not have {old}"
            continue
        commits = [f"{line[1:80]}{' (taken out)' * (line[0] == '<')}" for line in log.splitlines()]
        files = [f"{_name(folder, root)}/{name}" for name in _files(folder, old, new)]
        parts = {"commit": commits, "file": files}
        told = (f"{counted(len(x), noun)}: {some_of(x, MAX_NAMED)}" for noun, x in parts.items())
        yield change, "; ".join(told)


def check_is_rebuilt(image: Image, target: Target, before: Mapping[str, str]) -> None:
    """Raise InputError if the library is older than a source that has changed since it was built.

    The files' times alone would not do, because a fresh clone gives every source a new one.
    `before` is the baseline's provenance, which has the commits if it is of the same library.
    """
    if target.runtime.build or not image.libraries:
        return
    is_same = image.provenance.get("library") == before.get("library")
    built = max(path.stat().st_mtime for path in image.libraries)
    for key, folder in image.repositories.items():
        old = before.get(key, "") if is_same else _commit_on_arrival(folder, image.libraries)
        old = old.removesuffix("-dirty")
        names = _files(folder, old) if _REVISION.fullmatch(old) else []
        newer = [
            name
            for name in names
            if name.endswith(_COMPILED)
            and is_file(folder / name)
            and (folder / name).stat().st_mtime > built
            and not _was_edited_alike(folder / name, f"{_name(folder, target.root)}/{name}", before)
        ]
        if newer:
            raise InputError(
                f"the library's sources in {folder} have changed since it was built: "
                f"{some_of(newer, MAX_NAMED)}. Build it again, or name the command that does as "
                f"`build` under [runtimes.{target.runtime.name}] in hil.toml. If they are no part "
                "of the library, touch its file."
            )


def _commit_on_arrival(folder: Path, libraries: Sequence[Path]) -> str:
    """Return what was checked out when the libraries came here, or HEAD if git cannot tell."""
    # One that git tracks comes during a checkout, just before the commit is noted.
    if any(process.git(path.parent, "ls-files", "--", path.name) for path in libraries):
        return "HEAD"
    arrival = max(path.stat().st_ctime for path in libraries)
    moves = process.git(folder, "log", "--walk-reflogs", "--date=unix", "--format=%H %gd") or ""
    return next((commit for commit, at in _MOVE.findall(moves) if int(at) <= arrival), "HEAD")


def _was_edited_alike(path: Path, name: str, before: Mapping[str, str]) -> bool:
    """Say whether the baseline was recorded with this very edit, before it was committed."""
    return before.get(f"source {name}") == fingerprint([str(path)])[str(path)]
