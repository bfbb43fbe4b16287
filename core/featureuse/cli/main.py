"""The commands, and how their errors become exit codes."""

import io
import sys
import warnings
from typing import Annotated

import typer

import featureuse
from featureuse._base.errors import Cancelled, InputError
from featureuse._base.progress import say
from featureuse.cli import (
    assess,
    attack,
    audit,
    dashboard,
    debias,
    example,
    explain,
    forecast,
    images,
    report,
    scan,
    stress,
    studies,
)

FAILED, USERS_MISTAKE = 1, 2

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
for command in (
    dashboard.dashboard,
    example.example,
    studies.run,
    audit.audit,
    assess.assess,
    assess.plan,
    forecast.forecast,
    scan.scan,
    images.score,
    images.predict,
    explain.explain,
    attack.attack,
    stress.stress_test,
    debias.debias,
    report.report,
):
    app.command()(command)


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
