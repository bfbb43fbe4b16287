"""The commands, and how their errors become exit codes."""

import io
import sys
import warnings
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

import featureuse
from featureuse._base.errors import Cancelled, InputError
from featureuse._base.progress import say

FAILED, USERS_MISTAKE = 1, 2
PLAIN: dict[str, Any] = {"add_completion": False, "rich_markup_mode": None, "pretty_exceptions_enable": False}
COMMANDS = {  # each one's module, and its line in the help
    "dashboard": ("dashboard", "Open the dashboard in a browser."),
    "example": ("example", "Make and run an example study."),
    "run": ("studies", "Compute all that a study lacks."),
    "audit": ("audit", "Does a model use these features?"),
    "assess": ("assess", "Does it work, and for whom?"),
    "plan": ("assess", "How many cases must we collect?"),
    "forecast": ("forecast", "How will it do at a site without labels?"),
    "scan": ("scan", "Find shortcuts that nobody thought to test."),
    "score": ("images", "Measure features of each image."),
    "predict": ("images", "Run a model on each image."),
    "explain": ("explain", "Show where a model looks."),
    "attack": ("attack", "Make adversarial images."),
    "stress-test": ("stress", "Which edits of the images break it?"),
    "debias": ("debias", "Retrain a model against a feature or edits."),
    "report": ("report", "Write a study's report as one file."),
}


def command_named(name: str) -> Any:
    alone = typer.Typer(**PLAIN)
    alone.command(name)(getattr(import_module(f"featureuse.cli.{COMMANDS[name][0]}"), name.replace("-", "_")))
    return typer.main.get_command(alone)


class _OnDemand(TyperGroup):
    """Only the command that runs is imported, so that the help needs none of the engine."""

    def __init__(self, **given: Any) -> None:
        given["commands"] = {name: TyperCommand(name, short_help=line) for name, (_, line) in COMMANDS.items()}
        super().__init__(**given)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, _, rest = super().resolve_command(ctx, args)
        return name, name and command_named(name), rest


app = typer.Typer(cls=_OnDemand, no_args_is_help=True, **PLAIN)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(featureuse.__version__)
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Does this model use this feature? Start with: featureuse dashboard"""


def main(arguments: list[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # redirected on Windows, its encoding lacks τ⁰ and ℜ
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with warnings.catch_warnings(action="always", category=featureuse.AuditWarning):
            warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
            app(arguments, prog_name="featureuse")
    except InputError as error:
        say(f"Error: {error}")
        sys.exit(USERS_MISTAKE)
    except Cancelled:
        say("Cancelled. What was finished is kept.")
        sys.exit(FAILED)
    except OSError as error:
        say(f"Error: {error}. Check the path, its permissions and the free space.")
        sys.exit(FAILED)
