"""Spectral relevance analysis (Lapuschkin et al. 2019): groups of images whose heatmaps look alike."""

import warnings

import cv2
import numpy as np

from featureuse._base.arrays import Floats, Ints

SIDE, NEIGHBOURS, MOST_CLUSTERS = 12, 10, 10


def shrunk(heatmap: Floats) -> Floats:
    """Where the evidence lies, whatever its amount."""
    small = cv2.resize(heatmap.clip(min=0), (SIDE, SIDE), interpolation=cv2.INTER_AREA).ravel()
    return small.astype(float) / (float(np.linalg.norm(small)) or 1)


def cluster(heatmaps: Floats, count: int | None, seed: int) -> tuple[Ints, Floats]:
    """Each row's cluster, numbered from the largest, and its place on a map. By default the eigengap sets the count."""
    from scipy.linalg import eigh
    from scipy.sparse.csgraph import laplacian
    from sklearn.cluster import KMeans
    from sklearn.manifold import TSNE
    from sklearn.neighbors import kneighbors_graph
    from sklearn.preprocessing import normalize

    graph = kneighbors_graph(heatmaps, min(NEIGHBOURS, len(heatmaps) // 4))
    most = min(max(MOST_CLUSTERS, count or 0), len(heatmaps) // 2)
    values, vectors = eigh(laplacian((graph + graph.T).toarray(), normed=True), subset_by_index=(0, most))
    count = min(count or int(np.diff(values)[1:].argmax()) + 2, most)
    with warnings.catch_warnings(action="ignore"):  # identical heatmaps give fewer clusters
        labels = KMeans(count, n_init=10, random_state=seed).fit_predict(normalize(vectors[:, :count]))
        places = TSNE(
            perplexity=min(30, len(heatmaps) / 4), max_iter=500, init="random", random_state=seed
        ).fit_transform(heatmaps)
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels], places
