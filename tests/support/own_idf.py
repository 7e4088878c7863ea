"""examples/esp-idf as a user's project, with a tick of 1,000 Hz."""

import shutil

from hil.system.paths import SHIPPED
from hil.tools.export_harness import export_harness

NETWORK = "suites/zephyr/src/network.c"


def add_idf_project(project):
    """Add the benchmark `own`, and the files that it takes from examples/zephyr."""
    folder, examples = project.root / "suites/own", SHIPPED / "examples"
    left_out = shutil.ignore_patterns("build", "components", "harness", "sdkconfig")
    shutil.copytree(examples / "esp-idf", folder, ignore=left_out)
    shutil.copytree(examples / "zephyr", folder.with_name("zephyr"), ignore=left_out)
    (project.root / "suites/zephyr/benchmark.toml").unlink()
    project.append("suites/own/sdkconfig.defaults", "CONFIG_FREERTOS_HZ=1000\n")
    export_harness(folder / "components/hil")
    return folder
