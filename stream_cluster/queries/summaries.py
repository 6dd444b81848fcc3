"""Clusters and their changes, in the user's units."""

from typing import TYPE_CHECKING, Any

import numpy as np

from stream_cluster.records.feature_set import FeatureSet
from stream_cluster.times import rfc3339

if TYPE_CHECKING:
    from stream_cluster.core.summariser import Changes, Clusters

Document = dict[str, Any]


def span(found: "Clusters") -> Document:
    return {"from": rfc3339(found.start), "to": rfc3339(found.end), "n": _count(found.n.sum())}


def _count(n: float) -> int:
    return round(float(n))  # the loop gives every record a weight of one


def _each(found: "Clusters", features: FeatureSet) -> list[Document]:
    if not len(found.n):
        return []
    share = found.n / found.n.sum()
    mean = share @ found.centroids
    spread = np.sqrt(share @ (found.spread**2 + (found.centroids - mean) ** 2))
    representative, most_unusual = found.representative, found.most_unusual  # each is a search
    return [
        {
            "id": int(found.ids[i]),
            "n": _count(found.n[i]),
            "share": float(share[i]),
            "description": features.describe(found.centroids[i], mean, spread),
            "centroid": features.values(found.centroids[i]),
            "radius": float(found.radius[i]),
            "established": bool(found.established[i]),
            "representative": features.values(representative[i]),
            "most_unusual": features.values(most_unusual[i]),
        }
        for i in range(len(found.n))
    ]


def clusters(found: "Clusters", features: FeatureSet) -> Document:
    return {
        **span(found),
        "squared_error": float(found.squared_error),
        "clusters": _each(found, features),
    }


def changes(found: "Changes", features: FeatureSet) -> Document:
    before, after = _each(found.before, features), _each(found.after, features)
    return {
        **span(found.after),
        "versus": span(found.before),
        "appeared": [after[i] for i in found.appeared],
        "vanished": [before[i] for i in found.vanished],
        "persisted": [
            {**after[new], "moved": float(moved), "before": before[old]}
            for (old, new), moved in zip(found.persisted, found.moved, strict=True)
        ],
    }
