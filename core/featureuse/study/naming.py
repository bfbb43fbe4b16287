"""What a reader sees in place of a study's column names and class codes."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace

from featureuse._base.errors import InputError
from featureuse.data.modalities import class_titles
from featureuse.data.names import Names
from featureuse.features.scorers import SCORERS
from featureuse.features.wording import wording_of
from featureuse.storage.settings import Settings
from featureuse.study.dataset import Dataset


def names_in(dataset: Dataset, settings: Settings) -> Names:
    data = settings.data
    wordings = {
        feature.name: wording_of(feature.name, feature.scorer, data.columns, dataset.nouns)
        for feature in settings.features
    }
    taken = Counter(wording.title.casefold() for wording in wordings.values())
    for name in (feature.name for feature in settings.features if feature.scorer not in SCORERS):
        if taken[(title := wordings[name].title).casefold()] > 1:
            distinct = f"{title} (yours)" if title.casefold() == name.casefold() else name
            wordings[name] = replace(wordings[name], title=distinct)
    with suppress(InputError):  # any column can be a filter or a subgroup
        wordings = {name: wording_of(name, None, data.columns, dataset.nouns) for name in dataset.frame} | wordings
    codes = [name for model in settings.models for name in model.classes]
    with suppress(InputError):
        codes += dataset.labels.findings
    return Names(wordings, class_titles(codes) | data.names, "images" if data.images else "samples", dataset.nouns)
