"""The column of a feature by example, and which images to mark next."""

import numpy as np
import pandas as pd

from featureuse._base.arrays import Bools
from featureuse._base.files import value_hash
from featureuse.features import concepts
from featureuse.features.concepts import Concept
from featureuse.features.ids import uniform
from featureuse.features.options import Examples
from featureuse.features.presence import Presence, learn_presence
from featureuse.features.splitting import Smoother
from featureuse.study.embeddings import Embeddings

MOST_FITTED = 4000  # images. The others get the same line
_smoothers: dict[str, Smoother] = {}  # the last one, since each takes seconds and every mark asks again


def learnt(
    options: Examples, store: Embeddings, wanted: Bools, ids: pd.Series, groups: pd.Series
) -> tuple[Concept | Presence, pd.Series, pd.Series]:
    """With its values and its chances, by row."""
    known, described = store.of(np.flatnonzero(wanted))
    positive, negative, checks = (
        ids[known].isin(side).to_numpy() for side in (options.positives, options.negatives, options.checked)
    )
    embeddings, checks = described.astype(np.float32), checks & (positive | negative)
    found: Concept | Presence
    if options.reading == "chance":
        found = concepts.learn(embeddings, positive, negative, groups[known])
        values = pd.Series(concepts.presence(found.chances) if options.found else found.chances, known)
        # What the classifier has seen, it scores too well, and whoever marked it may have seen the model's score.
        values = values.mask(groups[known].isin(groups[known][positive | negative]))
    else:
        concepts.require_marks(positive & ~checks, negative & ~checks, groups[known])
        fitted = (uniform(ids[known], 0).argsort().argsort() < MOST_FITTED) | ((positive | negative) & ~checks)
        if (key := value_hash(options.backbone, store.keys.iloc[known[fitted]].to_list())) not in _smoothers:
            _smoothers.clear()
            _smoothers[key] = Smoother(embeddings[fitted], store.views)
        marks = np.select([positive, negative], [1.0, 0.0], np.nan)
        found = learn_presence(_smoothers[key], fitted, embeddings, marks, checks)
        values = pd.Series(found.values, known)
        if options.found:  # its examples were chosen with the model's help, and would confirm themselves
            values = values.mask(groups[known].isin(groups[known][(positive | negative) & ~checks]))
    return found, values.reindex(ids.index), pd.Series(found.chances, known)


def teaching_most(chances: pd.Series) -> pd.Index:
    """The least certain first."""
    return (chances - 0.5).abs().sort_values(kind="stable").index


def random_check(values: pd.Series, ids: pd.Series) -> pd.Index:
    """At random, and as many that it is found in as not, in no order that would tell which."""
    draws = pd.Series(uniform(ids[values.index], 1), values.index)[values.notna()]
    turns = pd.DataFrame({"turn": draws.groupby(values.dropna()).rank(), "place": uniform(ids[draws.index], 2)})
    return turns.sort_values(["turn", "place"]).index
