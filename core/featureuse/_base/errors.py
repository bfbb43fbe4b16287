"""The errors that reach users as one line, without a traceback."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

Checked = TypeVar("Checked", bound=BaseModel)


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
        first = error.errors()[0]
        cause = ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")]))
        raise InputError(f"{what} are incomplete or wrong: {cause}.") from None
