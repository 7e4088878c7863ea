"""A stand-in for idf.py, which builds hil's real ESP-IDF project with this computer's compiler.

It can fail as ESP-IDF does. Each component is an archive, the archives are linked once and in
order, warnings are errors, and a manifest's dependency is private unless it says otherwise. Its
image cannot run.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import cmake
import ninja
import yaml

arguments = sys.argv[1:]
if arguments == ["--version"]:
    print(os.environ.get("STAND_IN_VERSION", "ESP-IDF v5.1.7"))
    sys.exit()
if failure := os.environ.get("STAND_IN_FAILURE"):
    sys.exit(failure)

source, build = (Path(arguments[arguments.index(flag) + 1]) for flag in ("-C", "-B"))
variables = [word for word in arguments if word.startswith("-D")]
for manifest in source.parent.glob("runtime/*/idf_component.yml"):
    need = yaml.safe_load(manifest.read_text())["dependencies"]["espressif/esp-tflite-micro"]
    need = need if isinstance(need, dict) else {}
    folder = need.get("override_path", Path(__file__).parents[1] / "component")
    variables += [
        f"-DMANAGED={folder}",
        f"-DMANAGED_SCOPE={need.get('require', 'private').upper()}",
    ]

[chip] = (word.partition("=")[2] for word in variables if word.startswith("-DIDF_TARGET="))
own = [source / "sdkconfig.defaults", *source.glob(f"sdkconfig.defaults.{chip}")]
defaults = [*own, build.parent / "generated/sdkconfig.defaults"]
lines = [line for path in defaults for line in path.read_text().splitlines() if line[:1] == "C"]
seen = {"arguments": arguments, "sdkconfig": lines}
Path(os.environ["STAND_IN_RECORD"]).write_text(json.dumps(seen))

program = Path(cmake.CMAKE_BIN_DIR, "cmake")
variables.append(f"-DCMAKE_MAKE_PROGRAM={Path(ninja.BIN_DIR, 'ninja')}")
for step in (["-G", "Ninja", "-S", source, "-B", build, *variables], ["--build", build]):
    if status := subprocess.run([program, *step]).returncode:
        sys.exit(status)
files = {"0x80000": "table.bin", "0x0": "bootloader.bin"}
for name in files.values():
    (build / name).write_text(f"{name:16}")
(build / "flasher_args.json").write_text(json.dumps({"flash_files": files}))
