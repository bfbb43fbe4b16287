"""`featureuse example`."""

from pathlib import Path
from typing import Annotated

import typer

from featureuse._base.errors import InputError, unknown
from featureuse._base.methods import Entry
from featureuse._base.progress import progress_bar, say
from featureuse.cli.console import Trust
from featureuse.cli.findings import print_findings
from featureuse.cli.model_flags import ModelFlags, with_model_flags
from featureuse.examples import EXAMPLES, data_sets, published
from featureuse.examples.data_sets import DATA_SETS
from featureuse.experiments.methods import EXPERIMENTS
from featureuse.models.request import ModelRequest
from featureuse.runner.run import run
from featureuse.storage import library
from featureuse.storage.folder import StudyFolder
from featureuse.storage.jobs import Job
from featureuse.study.changes.models import add_model, network_file
from featureuse.study.model_proposals import name_of
from featureuse.study.snapshot import snapshot

ALL: dict[str, Entry] = {**EXAMPLES, **EXPERIMENTS, **DATA_SETS}


@with_model_flags
def example(
    flags: ModelFlags,
    name: Annotated[str | None, typer.Argument(help=f"{', '.join(ALL)}. Without one, lists them.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The new study's folder. [./NAME-example]")] = None,
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder of MNIST, HAM10000, COCO or CUB-200.")
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A species of cub, or a category of coco. Repeatable.")
    ] = None,
    model: Annotated[str | None, typer.Option(metavar="FILE", help="The model for a data set, as for predict.")] = None,
    trust: Trust = False,
) -> None:
    """Make and run an example study, or one of the published experiments."""
    if name is None:
        typer.echo("\n".join(f"{one.name}: {one.description}" for one in ALL.values()))
        return
    if name not in ALL:
        raise unknown("example", name, ALL)
    if (data is None and name in DATA_SETS) or (model and name not in DATA_SETS):
        raise InputError(f"{', '.join(DATA_SETS)} need --data with their folder, and only they take --model.")
    folder = (out or library.unused_folder(f"{name}-example", Path.cwd())).expanduser().resolve()
    cancelled = Job(folder).status() is not None
    if folder.is_file() or StudyFolder(folder).exists() or ((folder / "files").exists() and not cancelled):
        raise InputError(f"'{folder}' is already in use. Give --out a new folder, or recompute a study with 'run'.")
    with progress_bar() as bar, Job(folder).working(bar) as progress:
        if name in EXAMPLES:
            study = EXAMPLES[name].load()(folder, progress, 0)
        elif name in EXPERIMENTS:
            study = published.build(folder, name, data)
        else:
            assert data
            request = ModelRequest(**flags, trust=trust)
            loaded = request.network(model, say) if model else None  # first, so that a mistake leaves no study behind
            study = data_sets.build(folder, name, data.expanduser().resolve(), only or [])
            if model and loaded:
                file = network_file(study, loaded[0].spec, loaded[1], model)
                tested = data_sets.classes_in_question(study.settings(), file.classes)
                add_model(study, {"name": name_of(model), "network": file, "tested": tested})
        run(study, progress)
    print_findings(snapshot(study))
    say(f"To explore it, run 'featureuse dashboard' with the folder {folder}")
