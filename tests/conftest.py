import gc
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock
from hypothesis import settings
from PIL import Image

import featureuse
from featureuse import InputError
from featureuse._base.progress import silent
from featureuse.cli.main import main
from featureuse.examples.lesion_images import invent, photograph
from featureuse.storage.folder import StudyFolder
from featureuse.study.compute import compute_columns

ROOT = Path(__file__).parents[1]
LESIONS, FEW_LESIONS = 220, 48  # of the example. The first leaves each class 50 images without a patch, and to spare

# A scan suggests names where the network for words happens to be downloaded. No test may depend on that.
os.environ["FEATUREUSE_WORDS"] = str(ROOT / "absent")

# Deadlines would be timed tests.
settings.register_profile("untimed", deadline=None)
settings.load_profile("untimed")


def pytest_addoption(parser):
    parser.addoption("--seed", type=int, default=0, help="of every network that the tests train")


def pytest_collection_modifyitems(items):
    for item in items:
        if {"backbone", "example", "real_data"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="module", autouse=True)
def libraries_exempt_from_collection():
    """Streamlit collects garbage after every drawing of a page, and would walk through all of PyTorch each time."""
    gc.freeze()


@pytest.fixture(scope="session")
def seed(request):
    return request.config.getoption("seed")


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    monkeypatch.setenv("FEATUREUSE_HOME", str(tmp_path / "home"))


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    """Only a power cut could show the difference."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture(autouse=True)
def no_folder_is_slow(monkeypatch):
    """On a busy machine a small one could seem so, and a page would then show its last listing."""
    monkeypatch.setattr("featureuse.storage.listings.SLOW_SECONDS", np.inf)


@pytest.fixture
def few_architectures(monkeypatch):
    """Trying every common one on a file of weights takes seconds. Other processes still do."""
    monkeypatch.setattr("featureuse.models.architectures.COMMON", ("test_resnet", "resnet18", "efficientnet_b0"))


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
def shared_folder(tmp_path_factory, worker_id):
    """Fills a folder once for all test processes. Tests must not change it."""
    base = tmp_path_factory.getbasetemp()

    def shared(name, fill):
        folder = (base if worker_id == "master" else base.parent) / name
        with FileLock(folder.with_suffix(".lock")):
            if not folder.with_suffix(".filled").exists():
                shutil.rmtree(folder, ignore_errors=True)
                fill(folder)
                folder.with_suffix(".filled").touch()
        return folder

    return shared


@pytest.fixture
def example(shared_folder, seed, few_architectures, request):
    """The folder of the study in `constructed.py`, computed. Tests must not change it."""
    import constructed

    def compute(folder):
        built = featureuse.Study(constructed.build(folder, lesions).folder)
        built.configure(seed=seed)
        built.run()

    def describe(folder):
        """A scan leaves the pretrained network's description of every image in the cache."""
        described = featureuse.Study(shutil.copytree(computed, folder))
        described.analyse("scan", model="fair")
        described.undo()

    lesions = FEW_LESIONS if request.node.get_closest_marker("small_example") else LESIONS
    computed = shared_folder(f"example-{lesions}", compute)
    if "backbone" in request.fixturenames:
        request.getfixturevalue("backbone")
        return shared_folder(f"described-{lesions}", describe)
    return computed


@pytest.fixture
def study(example, tmp_path):
    """A copy of the example, free to change."""
    study = StudyFolder.open(Path(shutil.copytree(example, tmp_path / "study")))
    compute_columns(study, silent)  # copied files are hashed again
    return study


@pytest.fixture
def opened(study):
    """The same copy, through the public interface."""
    return featureuse.Study(study.folder)


@pytest.fixture
def released(tmp_path):
    """The folder of a small study that release 4dd9fc7 saved."""
    shutil.unpack_archive(ROOT / "tests" / "studies" / "format-1.zip", tmp_path / "released")
    return tmp_path / "released"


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
