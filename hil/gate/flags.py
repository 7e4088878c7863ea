"""Says how the compiler's flags differ from the baseline's."""

from collections import defaultdict
from collections.abc import Mapping

from hil.measurement import BUILT_FOR, COMPILED_FILES, FLAGS, MACHINE_CODE, file_mark
from hil.text import some_of

Provenance = Mapping[str, str]


def is_read_from_the_image(key: str, provenance: Provenance) -> bool:
    """Say whether the fact is one that only an image of the user's brings along."""
    keys = FLAGS, BUILT_FOR, COMPILED_FILES, MACHINE_CODE
    return "image" in provenance and key.startswith(keys)


def flag_changes(before: Provenance, after: Provenance) -> list[str]:
    """Return the changes between two images of the user's. What either lacks is not known."""
    changes = []
    if FLAGS in before and FLAGS in after:
        if before[FLAGS] != after[FLAGS]:
            changes.append(f"{FLAGS} {_difference(before[FLAGS], after[FLAGS])}")
        changes += _changes_of_files(before, after)
    if BUILT_FOR in before and BUILT_FOR in after and before[BUILT_FOR] != after[BUILT_FOR]:
        changes.append(f"{BUILT_FOR} {before[BUILT_FOR]} -> {after[BUILT_FOR]}")
    return changes


def _changes_of_files(before: Provenance, after: Provenance) -> list[str]:
    """A file that comes or goes with flags of its own is no change of flags."""
    old_files, new_files = (set(side.get(COMPILED_FILES, "").split()) for side in (before, after))
    files = defaultdict(list)
    for key in sorted(key for key in {*before, *after} if key.startswith(f"{FLAGS} of ")):
        name = key.removeprefix(f"{FLAGS} of ")
        old, new = (side.get(key, "the project's") for side in (before, after))
        if old != new and file_mark(name) in old_files & new_files:
            files[f"{old} -> {new}"].append(name)
    return [f"{FLAGS} of {some_of(names)}: {change}" for change, names in files.items()]


def _difference(before: str, after: str) -> str:
    old, new = before.split(), after.split()
    gone, added = ([x for x in one if x not in other] for one, other in ((old, new), (new, old)))
    if gone and added:
        return f"{' '.join(gone)} -> {' '.join(added)}"
    return f"without {' '.join(gone)}" if gone else f"with {' '.join(added)}"
