"""HAM10000 with pasted patches, as the shortcut checkpoint's classifier sees it."""

import numpy as np
import pandas as pd
import torch

import featureuse
from featureuse.explain.edits import paste_patch
from featureuse.features.sample import Sample
from featureuse.models.layers import embedder
from featureuse.models.network import load
from featureuse.models.predict import predict
from featureuse.models.spec import NetworkSpec, Preprocessing

CLASSES = ["akiec", "bcc", "bkl", "df", "mel", "nv", "vasc"]
MALIGNANT = {"classes": ["mel", "bcc", "akiec"], "sensitivity": 0.9}


def checkpoint(data, name):
    weights = next((data / "models").glob(f"resnet18-{name}.*"))
    return load(
        NetworkSpec(weights=str(weights), architecture="timm:resnet18", preprocessing=Preprocessing(size=(160, 160)))
    )


def embedded(network, images):
    return torch.from_numpy(np.vstack([one.outputs[0] for one in predict([embedder(network)], images)])).float()


def with_and_without_patches(data, network, table):
    """(2, images, d): each image's embedding as it is, and with a patch of the size in `share`."""
    folder = data / "ham10000"
    paths = [str(folder / "images_200x150" / f"{name}.jpg") for name in table["image_id"]]
    masks = [
        str(folder / "HAM10000_segmentations_lesion_tschandl" / f"{name}_segmentation.png")
        for name in table["image_id"]
    ]
    samples = map(Sample, table["image_id"], paths, masks)
    pasted = [paste_patch(sample, 100 * share) for sample, share in zip(samples, table["share"], strict=True)]
    return torch.stack([embedded(network, paths), embedded(network, pasted)])


def rows(data):
    table = pd.read_csv(data / "ham10000" / "HAM10000_metadata.csv").merge(
        pd.read_csv(data / "models" / "splits.csv")[["image_id", "split"]]
    )
    return table.assign(
        share=np.random.default_rng(0).uniform(0.03, 0.1, len(table)), code=table["dx"].map(CLASSES.index)
    )


def study(data, folder, names):
    """Of the patched images and these checkpoints, which are to find 90% of the malignant lesions."""
    made, source = featureuse.Study(folder, create=True), data / "ham10000-patched"
    table = pd.read_csv(source / "metadata.csv")[["image_id", "lesion_id", "dx", "patch_share"]]
    made.add_data(table, label="dx", group="lesion_id", images=source / "images")
    for name in names:
        weights = next((data / "models").glob(f"resnet18-{name}.*"))
        made.add_model(weights, name=name, size=160, classes=CLASSES, trained_on="none")
    made.add_feature("patch_share")
    made.configure(decision=MALIGNANT)
    made.run()
    return made
