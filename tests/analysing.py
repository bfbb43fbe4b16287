"""Running an analysis of a study, and reading its result."""

from featureuse._base.progress import silent
from featureuse.figures.blocks import Offer, Table
from featureuse.study.analyses.records import Record, put_analysis
from featureuse.study.run import run
from featureuse.study.settings import Analysis
from featureuse.study.snapshot import snapshot


def analyse(study, kind, model, progress=silent, **options):
    analysis = Analysis(kind=kind, model=model, options=options)
    put_analysis(study, analysis)
    run(study, progress)
    return Record(snapshot(study), analysis)


def tables(record):
    assert record.blocks, record.failure
    return {block.name: block.frame for block in record.blocks if isinstance(block, Table)}


def offers(record, action):
    assert record.blocks, record.failure
    return [block.details for block in record.blocks if isinstance(block, Offer) and block.action == action]
