"""The base of every file format's model, and validation errors in plain words."""

import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Self, TypeVar

import pydantic

from hil.errors import InputError
from hil.text import suggestion

_NAME = r"^[A-Za-z0-9][A-Za-z0-9_+-]*$"

Name = Annotated[str, pydantic.StringConstraints(pattern=_NAME)]
"""A board's or a runtime's name, which becomes part of file names."""


def _arguments(value: object) -> object:
    if isinstance(value, str):
        raise ValueError('write a list of arguments, with the program first, as in ["make", "-j2"]')
    return value


Command = Annotated[tuple[str, ...], pydantic.BeforeValidator(_arguments)]
"""A program with its arguments, which is run with no shell."""

_FORMS = ("<text>", "<table>")

TEXT, TABLE = map(pydantic.Tag, _FORMS)
TEXT_OR_TABLE = pydantic.Discriminator(lambda value: _FORMS[isinstance(value, dict | Schema)])
"""It marks a key that takes either form, so that an error is told of the form that was meant."""


class Schema(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def changed(self, **fields: Any) -> Self:
        return self.model_copy(update=fields)

    @classmethod
    def parse(cls, data: object, source: object) -> Self:
        """Validate `data`, or raise one line that names `source` and the key at fault."""
        try:
            return cls.model_validate(data)
        except pydantic.ValidationError as error:
            # A misspelt key also shows as a missing one; the misspelling is the cause.
            first = min(error.errors(), key=lambda item: item["type"] != "extra_forbidden")
            raise InputError(f"{source}: {_describe(cls, first)}") from None


def _describe(model: type[Schema], error: Mapping[str, Any]) -> str:
    location = [str(part) for part in error["loc"] if part not in _FORMS]
    key = ".".join(location)
    if error["type"] == "extra_forbidden":
        return f"unknown key {key}. {suggestion(location[-1], _keys_at(model, location[:-1]))}"
    if error["type"] == "missing":
        return f"{key} is missing."
    reason = str(error["msg"]).removeprefix("Value error, ")
    if _NAME in reason:
        reason = "a name is ASCII letters and digits, and may go on with _, + and -"
    return f"{key} = {error['input']!r:.60}: {reason}." if key else f"{reason}."


def _keys_at(annotation: Any, location: Sequence[str]) -> list[str]:
    if isinstance(annotation, type) and issubclass(annotation, pydantic.BaseModel):
        fields = annotation.model_fields
        if not location:
            return list(fields)
        field = fields.get(location[0])
        return _keys_at(field.annotation, location[1:]) if field else []
    if typing.get_origin(annotation) in (dict, list, tuple):
        location = location[1:]
    return [key for inner in typing.get_args(annotation) for key in _keys_at(inner, location)]


S = TypeVar("S", bound=Schema)


def with_fields(fields: Mapping[str, tuple[Any, Any]]) -> Callable[[type[S]], type[S]]:
    """Give a schema the fields that the members of a seam bring, each as a type and a default."""

    def extend(base: type[S]) -> type[S]:
        given: dict[str, Any] = dict(fields)
        return pydantic.create_model(base.__name__, __base__=base, **given)

    return extend
