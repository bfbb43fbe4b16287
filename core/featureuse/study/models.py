"""Loading a study's networks."""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from featureuse._base.errors import InputError
from featureuse.models import trust
from featureuse.models.formats import code_files
from featureuse.models.spec import class_names
from featureuse.storage.folder import StudyFolder
from featureuse.storage.settings import Model
from featureuse.study.columns import model_files

if TYPE_CHECKING:
    from featureuse.models.network import Network


def load_network(study: StudyFolder, model: Model) -> "Network":
    """With whatever the study has done to it."""
    from featureuse.models.architectures import load_into
    from featureuse.models.network import load
    from featureuse.models.weights import read_weights

    if model.network is None:
        raise InputError(f"'{model.name}' is only scores here. This needs the model's own file.")
    file = model.network.with_paths(study.path)
    network = load(file)
    class_names(model.classes, network.outputs)
    if file.retrained:
        load_into(network.body, network.body.state_dict() | read_weights(Path(file.retrained)))
        network.spec = file.model_copy(update={"weights": ""})  # a cluster must get these weights, not load the old
    if removal := file.removed:
        from featureuse.explain.drsa import without

        return without(network, removal.layer, removal.output, read_weights(Path(removal.file))["block"], removal.usual)
    return network


def as_safetensors(study: StudyFolder, model: Model) -> bytes:
    """All of its weights, under the names that its architecture has without FeatureUse."""
    from safetensors.torch import save

    from featureuse.models.described import metadata
    from featureuse.models.weights import plain_state

    assert model.network
    return save(plain_state(load_network(study, model).body), metadata(model.network, model.classes))


def loaded(study: StudyFolder, model: Model) -> "Network":
    """The same object while its files and settings stay as they are."""
    stamps = tuple(model_files(study, model.network)["stamp"]) if model.network else ()
    return _loaded(study, model.model_dump_json(include={"name", "network", "scores", "ensemble"}), stamps)


@lru_cache(maxsize=4)
def _loaded(study: StudyFolder, model: str, stamps: tuple[str, ...]) -> "Network":
    from featureuse.models.devices import pick

    return load_network(study, Model.model_validate_json(model)).to(pick("auto"))


def trust_all(study: StudyFolder) -> None:
    for network in study.settings().networks:
        for file in code_files(network):
            trust.grant(study.path(file))
