import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from featureuse import InputError
from featureuse._base.progress import silent
from featureuse.cli.main import main
from featureuse.examples.lesion_images import invent, photograph
from featureuse.study.compute import compute_columns
from featureuse.study.folder import Study

ROOT = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    monkeypatch.setenv("FEATUREUSE_HOME", str(tmp_path / "home"))


@pytest.fixture
def real_data():
    folder = Path(os.environ.get("FEATUREUSE_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the real data sets are not here; set FEATUREUSE_DATA to their folder")
    return folder


@pytest.fixture
def cli(capsys):
    """Runs the command in this process. Returns its exit code, standard output and standard error."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return stopped.value.code or 0, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def example(tmp_path_factory):
    """The lesion example, computed. Tests must not change it."""
    folder = tmp_path_factory.mktemp("example") / "study"
    with pytest.raises(SystemExit) as stopped:
        main(["example", "lesions", "--out", str(folder)])
    assert not stopped.value.code
    return folder


@pytest.fixture
def study(example, tmp_path):
    """A copy of the example, free to change."""
    study = Study.open(Path(shutil.copytree(example, tmp_path / "study")))
    compute_columns(study, silent)  # copied files are hashed again
    return study


@pytest.fixture
def lesions(tmp_path):
    """A folder with six images and their masks."""
    rng = np.random.default_rng(0)
    for kind in ("images", "masks"):
        (tmp_path / kind).mkdir()
    for number in range(6):
        image, mask, _ = photograph(rng, invent(rng, number % 2 == 0), False, 96)
        Image.fromarray(image).save(tmp_path / "images" / f"{number:03d}.png")
        Image.fromarray(mask).save(tmp_path / "masks" / f"{number:03d}_segmentation.png")
    return tmp_path


@pytest.fixture
def table():
    """`used` enters the score. `confounded` only differs between the labels."""
    rng = np.random.default_rng(0)
    label = rng.integers(3, size=600)
    used, confounded, noise = rng.normal(size=(3, 600))
    return pd.DataFrame(
        {
            "id": [f"{number:04d}" for number in range(600)],
            "dx": np.array(["bkl", "mel", "nv"])[label],
            "used": used,
            "confounded": confounded + 2 * (label == 1),
            "net:mel": 1 / (1 + np.exp(2 - 4 * (label == 1) - 0.6 * used - noise)),
        }
    )


@pytest.fixture(scope="session")
def backbone():
    """The pretrained network, downloaded if need be."""
    from featureuse.models.backbone import backbone

    try:
        return backbone("resnet18.a1_in1k")
    except InputError as error:
        pytest.skip(str(error))
