"""The user's own code as a member of the table."""

from collections.abc import Mapping

from hil.engines.compiled import Compiled
from hil.models.code import FORMAT, Code
from hil.models.model import Model


class OwnCode(Compiled):
    format = FORMAT
    runtimes: Mapping[str, str] = {"c": "gcc"}

    def code(self, model: Model, symbol: str) -> Code:
        assert model.code is not None
        return model.code
