"""Writes what the manual takes from the code: the commands of docs/cli.md and the signatures of docs/api.md.

python scripts/write_reference.py
"""

import inspect
import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperCommand

import featureuse
from featureuse.cli.main import COMMANDS, command_named

DOCS = Path(__file__).parents[1] / "docs"
GENERATED = "<!-- scripts/write_reference.py writes the rest. -->\n"
HEAD = "| Option | Meaning |\n|---|---|"


def flags(option: Any) -> str:
    return "/".join([*option.opts, *option.secondary_opts])


def row(option: Any) -> str:
    choices = re.search(r"[\w-]+(\|[\w-]+)+", option.get_help_record(typer.Context(TyperCommand("")))[0])
    value = option.metavar or (choices[0] if choices else "" if option.is_flag else "X")
    usage = f"{flags(option)} {value}".strip() + "..." * option.multiple
    default = "" if option.default is None or option.is_flag else f"[{option.default}]"
    meaning = [(option.help or "").replace(" Repeatable.", ""), "Required." * option.required, default]
    return "| `{}` | {} |".format(usage.replace("|", r"\|"), " ".join(filter(None, meaning)))


def commands() -> Iterator[str]:
    found = {name: command_named(name) for name in COMMANDS}
    options = {name: [one for one in found[name].params if one.param_type_name == "option"] for name in found}
    uses = Counter(row(option) for own in options.values() for option in own)
    commonest = {line.split("`")[1].split()[0]: line for line, count in uses.most_common()[::-1] if count > 1}
    shared = [line for line in uses if line in commonest.values()]
    for name, command in found.items():
        arguments = [one.metavar or f"[{one.name.upper()}]" for one in command.params if one not in options[name]]
        taken = [flags(option) for option in options[name] if row(option) in shared]
        about = command.help.split() + [f"Shared options: `{' '.join(taken)}`."] * bool(taken)
        yield f"## `{' '.join([name, *arguments])}`"
        yield textwrap.fill(" ".join(about), 130, break_on_hyphens=False)
        if own := [row(option) for option in options[name] if row(option) not in shared]:
            yield "\n".join([HEAD, *own])
    yield from ("## Shared options", "\n".join([HEAD, *shared]))


def signature(name: str) -> str:
    function = featureuse
    for part in name.split("."):
        function = getattr(function, part)
    whole = inspect.signature(function)
    plain = [one.replace(annotation=one.empty) for one in whole.parameters.values() if one.name != "self"]
    text = str(whole.replace(parameters=plain, return_annotation=whole.empty)).replace("'", '"')
    return textwrap.fill(name + text, 120, subsequent_indent="    ")


def pages() -> dict[Path, str]:
    cli, api = ((DOCS / name).read_text(encoding="utf-8") for name in ("cli.md", "api.md"))
    return {
        DOCS / "cli.md": cli.partition(GENERATED)[0] + GENERATED + "\n" + "\n\n".join(commands()) + "\n",
        DOCS / "api.md": re.sub(r"(?s)(?<=```text\n)([\w.]+)\(.*?(?=\n```)", lambda call: signature(call[1]), api),
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
