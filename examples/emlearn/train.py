"""Trains a random forest, and writes its C code and the held-out digits into generated/.

It needs `pip install emlearn scikit-learn`. The digits are those of UCI's "Optical Recognition
of Handwritten Digits", by E. Alpaydin and C. Kaynak, which scikit-learn carries.
"""

from pathlib import Path

import emlearn
import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

images, digits = load_digits(return_X_y=True)
training, held_out, training_digits, held_out_digits = train_test_split(
    images.astype(np.float32), digits, test_size=200, random_state=0
)
forest = RandomForestClassifier(10, random_state=0).fit(training, training_digits)


def predict(pixels: NDArray[np.float32]) -> int:
    """Return scikit-learn's answer, which is the reference for the C code."""
    return int(forest.predict([pixels])[0])


if __name__ == "__main__":
    folder = Path(__file__).with_name("generated")
    folder.mkdir(exist_ok=True)
    # emlearn tests with <, and scikit-learn with <=. They agree if no threshold is a pixel's value.
    for tree in forest.estimators_:
        tree.tree_.threshold[:] = np.floor(tree.tree_.threshold) + 0.5
    code = emlearn.convert(forest, method="inline", dtype="float")
    code.save(file=folder / "forest.h", name="forest")
    np.savez(folder / "digits.npz", x=held_out, y=held_out_digits)
