"""The one door into the engine. `featureuse` takes its public names from here, and import-linter lets the command line
and the dashboard import nothing else. The names below are for those two, and are not public.
"""

from featureuse._base.arrays import Pixels
from featureuse._base.cluster import Machine
from featureuse._base.errors import Cancelled, DoesNotFit, InputError, checked, counted, listing, unknown
from featureuse._base.files import replacing, value_hash, write_bytes
from featureuse._base.methods import Entry
from featureuse._base.parallel import limited_cores
from featureuse._base.progress import progress_bar, reporting, say
from featureuse.adversarial.methods import ATTACKS
from featureuse.analyses.follow_ups import follow_ups
from featureuse.analyses.kinds import KINDS
from featureuse.analyses.options import PATHS
from featureuse.analyses.records import CANCELLED, Record, at_once, put_analysis, records, subject_of
from featureuse.analyses.result import Result, drawn
from featureuse.analyses.run import run
from featureuse.api.auditing import GateResult
from featureuse.api.commands import attack_images, joined_tables, remark_on_images, remark_on_unmatched
from featureuse.api.running import compute, require_whole
from featureuse.data.cells import as_text, spell
from featureuse.data.coco import read_coco
from featureuse.data.edits import ColumnEdit
from featureuse.data.export import csv_bytes
from featureuse.data.filters import Filter
from featureuse.data.findings import Blank, Uncertain
from featureuse.data.grey import in_grey_range
from featureuse.data.grey_sets import about_range
from featureuse.data.images import Unreadable, thumbnail
from featureuse.data.join import NO_LABEL
from featureuse.data.keypoints import keypoint_names
from featureuse.data.kinds import Column, infer_kind, read_column
from featureuse.data.layouts import LAYOUTS
from featureuse.data.proposals import id_columns, is_discrete, labels_meant
from featureuse.data.scores import Score
from featureuse.data.tables import TABLE_SUFFIXES, NoHeader
from featureuse.examples import EXAMPLES, data_sets, published
from featureuse.examples.data_sets import DATA_SETS
from featureuse.experiments import saved  # noqa: F401  (it adds the experiments to the table of analyses)
from featureuse.experiments.methods import EXPERIMENTS
from featureuse.explain.edits import EDITS
from featureuse.explain.methods import SALIENCY, flaw
from featureuse.features import formula
from featureuse.features.folder import score_folder
from featureuse.features.options import Color, Examples, Rating
from featureuse.features.ratings import read_ratings
from featureuse.features.recipe import Recipe
from featureuse.features.regions import range_around
from featureuse.features.scorers import DEFINABLE, SCORERS, Scorer, scorer_named
from featureuse.figures import charts
from featureuse.figures.blocks import Block, Chart, Grid, Offer, Pictures, Text, jpeg
from featureuse.figures.cell import error_rates, score_against_feature
from featureuse.figures.distribution import counts_by_label, distribution
from featureuse.figures.drivers import driver_bars
from featureuse.figures.export import NO_BROWSER, can_export, figure_bytes, file_name
from featureuse.figures.matrix import LEGEND, matrix, pages
from featureuse.figures.performance import confusion
from featureuse.figures.pictures import HEAT_LEGEND, with_heat, with_outline
from featureuse.figures.style import CONFIG
from featureuse.independence.methods import TESTS
from featureuse.models import trust
from featureuse.models.described import loading_lines
from featureuse.models.formats import FORMATS
from featureuse.models.performance import Performance, ScoreByScore
from featureuse.models.request import ModelRequest
from featureuse.models.spec import (
    MOST_COPIES,
    WEIGHT_SUFFIXES,
    Activation,
    Aggregate,
    NetworkSpec,
    PixelFormat,
    Precision,
    Proposal,
)
from featureuse.report.content import finished
from featureuse.report.files import report_bytes, tables_archive
from featureuse.study import changes, dependencies, duplicates, findings, library, models, moving, preprocessing_search
from featureuse.study.cell import Cell
from featureuse.study.columns import Computed, located
from featureuse.study.dataset import Dataset, names_of, table_of
from featureuse.study.decision import decidable
from featureuse.study.edits import ABOUT_EDITS, EDIT_TITLES, OWN_PAIRS
from featureuse.study.features import recipe_of
from featureuse.study.folder import StudyFolder
from featureuse.study.history import Step
from featureuse.study.jobs import Job
from featureuse.study.listings import LISTINGS
from featureuse.study.modality import MODALITIES, fits
from featureuse.study.models import ProposedModel, put_model, remove_model, set_tags
from featureuse.study.previews import Preview, browsing_order, previews, spread_rows
from featureuse.study.questions import (
    LABEL_QUESTIONS,
    OpenQuestion,
    about_images,
    about_labels,
    open_questions,
    unsettled_labels,
)
from featureuse.study.results import Results, current_results, results_of
from featureuse.study.saliency import conservation, overlay, saliency_panel
from featureuse.study.settings import Analysis, Audit, Feature, Model, Settings, TableFile, Training
from featureuse.study.snapshot import Snapshot, snapshot
from featureuse.study.summary import Concern, Summary, summary_of
from featureuse.study.vocabulary import fitted_words, proposed_role
from featureuse.usage import details, gate, harm, random_check
from featureuse.usage.answer import TOLERANCE
from featureuse.usage.names import ESTIMATED
from featureuse.usage.question import DEFAULT_TESTS
from featureuse.usage.sentences import impact_in_words, with_interval
from featureuse.usage.ties import hopeless
from featureuse.usage.verdicts import NOT_TESTABLE, USED

__all__ = [
    "ABOUT_EDITS",
    "ATTACKS",
    "CANCELLED",
    "CONFIG",
    "DATA_SETS",
    "DEFAULT_TESTS",
    "DEFINABLE",
    "EDITS",
    "EDIT_TITLES",
    "ESTIMATED",
    "EXAMPLES",
    "EXPERIMENTS",
    "FORMATS",
    "HEAT_LEGEND",
    "KINDS",
    "LABEL_QUESTIONS",
    "LAYOUTS",
    "LEGEND",
    "LISTINGS",
    "MODALITIES",
    "MOST_COPIES",
    "NOT_TESTABLE",
    "NO_BROWSER",
    "NO_LABEL",
    "OWN_PAIRS",
    "PATHS",
    "SALIENCY",
    "SCORERS",
    "TABLE_SUFFIXES",
    "TESTS",
    "TOLERANCE",
    "USED",
    "WEIGHT_SUFFIXES",
    "Activation",
    "Aggregate",
    "Analysis",
    "Audit",
    "Blank",
    "Block",
    "Cancelled",
    "Cell",
    "Chart",
    "Color",
    "Column",
    "ColumnEdit",
    "Computed",
    "Concern",
    "Dataset",
    "DoesNotFit",
    "Entry",
    "Examples",
    "Feature",
    "Filter",
    "GateResult",
    "Grid",
    "InputError",
    "Job",
    "Machine",
    "Model",
    "ModelRequest",
    "NetworkSpec",
    "NoHeader",
    "Offer",
    "OpenQuestion",
    "Performance",
    "Pictures",
    "PixelFormat",
    "Pixels",
    "Precision",
    "Preview",
    "Proposal",
    "ProposedModel",
    "Rating",
    "Recipe",
    "Record",
    "Result",
    "Results",
    "Score",
    "ScoreByScore",
    "Scorer",
    "Settings",
    "Snapshot",
    "Step",
    "StudyFolder",
    "Summary",
    "TableFile",
    "Text",
    "Training",
    "Uncertain",
    "Unreadable",
    "about_images",
    "about_labels",
    "about_range",
    "as_text",
    "at_once",
    "attack_images",
    "browsing_order",
    "can_export",
    "changes",
    "charts",
    "checked",
    "compute",
    "confusion",
    "conservation",
    "counted",
    "counts_by_label",
    "csv_bytes",
    "current_results",
    "data_sets",
    "decidable",
    "dependencies",
    "details",
    "distribution",
    "drawn",
    "driver_bars",
    "duplicates",
    "error_rates",
    "figure_bytes",
    "file_name",
    "findings",
    "finished",
    "fits",
    "fitted_words",
    "flaw",
    "follow_ups",
    "formula",
    "gate",
    "harm",
    "hopeless",
    "id_columns",
    "impact_in_words",
    "in_grey_range",
    "infer_kind",
    "is_discrete",
    "joined_tables",
    "jpeg",
    "keypoint_names",
    "labels_meant",
    "library",
    "limited_cores",
    "listing",
    "loading_lines",
    "located",
    "matrix",
    "models",
    "moving",
    "names_of",
    "open_questions",
    "overlay",
    "pages",
    "preprocessing_search",
    "previews",
    "progress_bar",
    "proposed_role",
    "published",
    "put_analysis",
    "put_model",
    "random_check",
    "range_around",
    "read_coco",
    "read_column",
    "read_ratings",
    "recipe_of",
    "records",
    "remark_on_images",
    "remark_on_unmatched",
    "remove_model",
    "replacing",
    "report_bytes",
    "reporting",
    "require_whole",
    "results_of",
    "run",
    "saliency_panel",
    "say",
    "score_against_feature",
    "score_folder",
    "scorer_named",
    "set_tags",
    "snapshot",
    "spell",
    "spread_rows",
    "subject_of",
    "summary_of",
    "table_of",
    "tables_archive",
    "thumbnail",
    "trust",
    "unknown",
    "unsettled_labels",
    "value_hash",
    "with_heat",
    "with_interval",
    "with_outline",
    "write_bytes",
]
