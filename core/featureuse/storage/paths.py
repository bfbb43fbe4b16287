"""The paths in a study's settings."""

from collections.abc import Callable

from featureuse.features.options import PATH_OPTIONS
from featureuse.storage.settings import Settings

OPTIONS_WITH_PATHS = (*PATH_OPTIONS, "scores", "new_images", "new_table", "new_masks")


def with_paths(settings: Settings, convert: Callable[[str], str]) -> Settings:
    """A copy in which every stored path is converted."""
    new = settings.model_copy(deep=True)
    data = new.data
    data.images, data.masks = (folder and convert(folder) for folder in (data.images, data.masks))
    for table in new.tables:
        table.path = convert(table.path)
    for model in new.models:
        model.network = model.network and model.network.with_paths(convert)
        model.trained_on.also = model.trained_on.also and convert(model.trained_on.also)
    features = [
        feature for feature in [*new.features, *new.unticked] if feature.scorer != "rating"
    ]  # whose file may not exist yet
    for options in [*(feature.options for feature in features), *(analysis.options for analysis in new.analyses)]:
        options |= {key: convert(options[key]) for key in OPTIONS_WITH_PATHS if isinstance(options.get(key), str)}
    return new


def stored_paths(settings: Settings) -> list[str]:
    found: dict[str, str] = {}
    with_paths(settings, lambda stored: found.setdefault(stored, stored))
    return list(found)
