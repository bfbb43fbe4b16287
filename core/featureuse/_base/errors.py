"""The errors that reach users as one line, without a traceback."""

import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

Checked = TypeVar("Checked", bound=BaseModel)


# By the ending of pydantic's name for the mistake.
_CURES = {
    "missing": "is needed. Fill it in",
    "extra_forbidden": "is not one of the settings",
    "greater_than": "must be above {gt}, and is {given}",
    "greater_than_equal": "must be at least {ge}, and is {given}",
    "less_than": "must be below {lt}, and is {given}",
    "less_than_equal": "must be at most {le}, and is {given}",
    "too_short": "needs at least {min_length}",
    "too_long": "takes at most {max_length}",
    "literal_error": "must be {expected}, and is {given}",
    "pattern_mismatch": "cannot be {given}. Check its spelling, and leave out signs such as a colon",
    "int_parsing": "must be a whole number, and is {given}",
    "int_from_float": "must be a whole number, and is {given}",
    "float_parsing": "must be a number, and is {given}",
    "finite_number": "must be a number, and is {given}",
    "list_type": "must be a list, and is {given}",
}


class InputError(ValueError):
    """A mistake in the user's files or settings. The message names the cause and the cure."""


class DoesNotFit(InputError):
    """A method cannot be applied to this model. Other methods may."""


class AuditWarning(UserWarning):
    """Something about the table that can make verdicts wrong."""


class Cancelled(Exception):
    """The user stopped a running job."""


def listing(names: Iterable[object], most: int = 8) -> str:
    """Quote the first few names, and count the rest."""
    quoted = [f"'{name}'" for name in names]
    rest = len(quoted) - most
    return ", ".join(quoted[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, it leaves the other letters alone."""
    return text[:1].upper() + text[1:]


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """As in '1 row' and '2,000 rows'."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def unknown(what: str, name: object, choices: Iterable[object]) -> InputError:
    """The error for a name that is not among the choices, with the nearest one."""
    known = {str(choice).casefold(): choice for choice in choices}
    close = get_close_matches(str(name).casefold(), known, n=1)
    hint = f" Did you mean '{known[close[0]]}'?" if close else ""
    return InputError(f"There is no {what} '{name}'.{hint} Choose from {listing(known.values(), 20)}.")


def needs_extra(what: str, extra: str) -> InputError:
    return InputError(f'{what} needs an extra. In FeatureUse\'s folder, run: python -m pip install ".[{extra}]"')


def checked(kind: type[Checked], values: Mapping[str, Any], what: str) -> Checked:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise InputError(f"{what}: {in_words(error, kind)}") from None


def in_words(error: ValidationError, kind: type[BaseModel] | None = None) -> str:
    """The first mistake, with its field under the title that the user sees."""
    first = error.errors()[0]
    path, context = [part for part in first["loc"] if isinstance(part, str)], first.get("ctx", {})
    field = kind.model_fields.get(path[-1]) if kind and path else None
    name = f"“{(field and field.title) or path[-1]}”" if path else "It"
    if first["type"] == "value_error":
        cause = str(context["error"])
        return f"{capitalised(cause.rstrip('.'))}."
    cure = next((text for ending, text in _CURES.items() if first["type"].endswith(ending)), "cannot be {given}")
    return f"{name} {cure.format(given=repr(first['input'])[:60], **context)}."


def without_flags(message: object) -> str:
    """For a page, whose reader has no command line."""
    return re.sub(r" \(--[a-z][^)]*\)|(, or with|;) --[a-z][^.]*", "", str(message))
