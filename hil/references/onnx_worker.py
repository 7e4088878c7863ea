"""A program that runs a model on ONNX Runtime: `onnx_worker MODEL INPUTS OUTPUTS`.

INPUTS and OUTPUTS are .npz files with an array for each tensor, and a row for each inference.
"""

import sys
from pathlib import Path

import numpy as np

from hil.models.onnx.session import give_up, open_session


def main(model: Path, inputs: Path, outputs: Path) -> None:
    with np.load(inputs) as file:
        arrays = list(file.values())
    try:
        session = open_session(model.read_bytes())
        names = [value.name for value in session.get_inputs()]
        rows = [
            session.run(None, dict(zip(names, map(np.asarray, row), strict=True)))
            for row in zip(*arrays, strict=True)
        ]
    except Exception as error:
        give_up(error)
    np.savez(outputs, *map(np.stack, zip(*rows, strict=True)))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
