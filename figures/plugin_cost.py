"""What the plugin adds to a pytest run that does not use it.

python figures/plugin_cost.py
"""

import statistics
import tempfile
from pathlib import Path

import goals
from scratch import PYTEST
from timing import cost

PAIRS = 40
TEST = "import sys\ndef test_it():\n    assert not {'pandas', 'numpy'} & set(sys.modules)\n"


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        Path(name, "test_it.py").write_text(TEST)
        pairs = [
            [cost([*PYTEST, *off], Path(name)).seconds for off in ([], ["-pno:hil"])]
            for _ in range(PAIRS)
        ]
    extra = statistics.median(loaded - bare for loaded, bare in pairs)
    print(f"pytest alone takes {1000 * statistics.median(p[1] for p in pairs):.0f} ms")
    goals.at_most("milliseconds more", 1000 * extra, 30)


if __name__ == "__main__":
    goals.run(main)
