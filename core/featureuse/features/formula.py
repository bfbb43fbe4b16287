"""Formulas over columns. They are parsed and walked; nothing is ever run."""

import ast
import keyword
import operator
import re
from collections.abc import Callable, Collection, Mapping
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from featureuse._base.errors import InputError, counted, unknown
from featureuse.data.cells import as_text
from featureuse.data.kinds import numbers_of

LONGEST = 1000
ARITHMETIC = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.Mod: np.mod,
}
COMPARISONS = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
FUNCTIONS: dict[str, tuple[int, Callable[..., Any]]] = {
    "abs": (1, np.abs),
    "sqrt": (1, np.sqrt),
    "log": (1, np.log),
    "exp": (1, np.exp),
    "round": (1, np.round),
    "min": (2, np.minimum),
    "max": (2, np.maximum),
    "where": (3, lambda test, yes, no: np.where(np.isnan(test), np.nan, np.where(test != 0, yes, no))),
}
HELP = "Use columns, numbers, + - * / ^, comparisons, and, or, not, missing(), " + ", ".join(
    f"{name}()" for name in FUNCTIONS
)


_QUOTED = r"""`((?:[^`]|``)+)`|"[^"]*"|'[^']*'"""  # a backtick within a name is written twice
_NAME_OR_TEXT = re.compile(_QUOTED + r"|(?<![\w.])([^\W\d]\w*)(?!\w|\s*\()")


def spelled(name: str) -> str:
    return name if name.isidentifier() and not keyword.iskeyword(name) else f"`{name.replace('`', '``')}`"


def renamed(text: str, names: Mapping[str, str]) -> str:
    """The formula with other names for some of its columns. Quoted words and functions stay."""

    def new_name(found: re.Match[str]) -> str:
        old = (found[1] or found[2] or "").replace("``", "`")
        return spelled(names[old]) if old in names else found[0]

    return _NAME_OR_TEXT.sub(new_name, text)


class Parsed:
    def __init__(self, text: str) -> None:
        self._quoted: dict[str, str] = {}
        if len(text) > LONGEST:
            raise InputError(f"The formula is longer than {LONGEST:,} characters. Split it into several features.")
        source = re.sub(_QUOTED + r"|\^|(?<![<>=!])=(?!=)", self._python, " ".join(text.splitlines()).strip())
        try:
            self._tree = ast.parse(source, mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            words = [found[2] for found in _NAME_OR_TEXT.finditer(text.replace("(", " + (")) if found[2]]
            for word in (word for word in words if word.lower() in ("and", "or", "not") and not word.islower()):
                raise InputError(f"Write {word} in small letters: {word.lower()}.") from None
            raise InputError(
                "The formula is incomplete, or has a misplaced sign. Put names with spaces or colons in `backticks`."
            ) from None
        called = {id(node.func) for node in ast.walk(self._tree) if isinstance(node, ast.Call)}
        names = [node.id for node in ast.walk(self._tree) if isinstance(node, ast.Name) and id(node) not in called]
        self.columns = list(dict.fromkeys(self._quoted.get(name, name) for name in names))

    def _python(self, match: re.Match[str]) -> str:
        if match[1]:
            self._quoted[name := f"_quoted_{len(self._quoted)}"] = match[1].replace("``", "`")
            return f" {name} ".lstrip() if match.start() == 0 else f" {name} "
        return {"^": "**", "=": "=="}.get(match[0], match[0])

    def require(self, known: Collection[str]) -> None:
        for name in self.columns:
            if name not in known:
                if column := self._compared_with(name):
                    raise InputError(
                        f"There is no column '{name}'. If it is a value, put it in quotes: {column} = \"{name}\"."
                    )
                raise unknown("column", name, known)

    def _compared_with(self, name: str) -> str | None:
        for node in ast.walk(self._tree):
            match node:
                case ast.Compare(ast.Name(left), [ast.Eq() | ast.NotEq()], [ast.Name(right)]) if right == name:
                    return spelled(self._quoted.get(left, left))
        return None

    def values(self, table: pd.DataFrame) -> pd.Series:
        """Missing where an input is, and where the result is no finite number. True is 1."""
        self.require(table.columns)
        try:
            with np.errstate(all="ignore"):
                result = np.broadcast_to(self._number(self._tree, table), len(table))
        except (RecursionError, OverflowError):
            raise InputError("The formula is nested too deeply, or has too large a number. Simplify it.") from None
        return pd.Series(np.where(np.isfinite(result), result, np.nan), table.index)

    def _column(self, node: ast.Name, table: pd.DataFrame) -> pd.Series:
        return table[self._quoted.get(node.id, node.id)]

    def _number(self, node: ast.expr, table: pd.DataFrame) -> Any:
        def number(one: ast.expr) -> Any:
            return self._number(one, table)

        match node:
            case ast.Constant(value=int() | float() as value):
                return np.float64(value)
            case ast.Name():
                values = self._column(node, table)
                if not isinstance(values.dtype, pd.CategoricalDtype):
                    return numbers_of(values)
                in_words = pd.to_numeric(values.cat.categories.to_series(), errors="coerce").isna().any()
                if values.cat.ordered and in_words:  # its lowest level is 0
                    return values.cat.codes.where(values.notna()).to_numpy(float)
                return numbers_of(values.astype(object))
            case ast.BinOp(left, op, right) if type(op) in ARITHMETIC:
                return ARITHMETIC[type(op)](number(left), number(right))
            case ast.UnaryOp(ast.USub(), operand):
                return -number(operand)
            case ast.UnaryOp(ast.Not(), operand):
                return 1 - _truth(number(operand))
            case ast.BoolOp(op, values):
                return reduce(
                    np.minimum if isinstance(op, ast.And) else np.maximum, [_truth(number(one)) for one in values]
                )
            case ast.Compare(left, ops, rights) if all(type(op) in COMPARISONS for op in ops):
                pairs = zip([left, *rights], ops, rights, strict=False)
                return reduce(np.minimum, [self._compare(*pair, table) for pair in pairs])
            case ast.Call(ast.Name("missing"), [ast.Name() as column], []):
                return self._column(column, table).isna().to_numpy(float)
            case ast.Call(ast.Name(name), arguments, []) if name in FUNCTIONS:
                count, function = FUNCTIONS[name]
                if len(arguments) != count:
                    raise InputError(f"{name}() takes {counted(count, 'value')}, not {len(arguments)}.")
                return function(*map(number, arguments))
            case ast.Constant(value=str() as word):
                raise InputError(f'Text must follow a column and a comparison, as in: column = "{word[:40]}".')
        raise InputError(f"'{ast.unparse(node)[:60]}' cannot be part of a formula. {HELP}.")

    def _compare(self, left: ast.expr, op: ast.cmpop, right: ast.expr, table: pd.DataFrame) -> Any:
        match (left, op, right):
            case (ast.Name() as column, _, ast.Constant(value=str() as word)):
                return _against_word(self._column(column, table), op, word)
        a, b = self._number(left, table), self._number(right, table)
        return np.where(np.isnan(a + b), np.nan, COMPARISONS[type(op)](a, b))


def _against_word(values: pd.Series, op: ast.cmpop, word: str) -> Any:
    ordered = isinstance(values.dtype, pd.CategoricalDtype) and values.cat.ordered
    words = as_text(values)
    known = as_text(values.cat.categories.to_series()) if ordered else words.dropna().drop_duplicates()
    if not (places := np.flatnonzero(known.str.casefold() == word.casefold())).size and len(known):
        raise unknown(f"value in '{values.name}' like", word, known.to_list())
    if ordered:
        holds = COMPARISONS[type(op)](values.cat.codes, places[0])
    elif isinstance(op, ast.Eq | ast.NotEq):
        holds = (words.str.casefold() == word.casefold()) == isinstance(op, ast.Eq)
    else:
        raise InputError(f"The values of '{values.name}' have no order. Compare them with = or !=.")
    return np.where(words.isna(), np.nan, holds)


def _truth(values: Any) -> Any:
    return np.abs(np.sign(values))
