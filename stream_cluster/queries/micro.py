"""A span's micro-clusters, at a size that an answer can hold."""

from stream_cluster.core import cf
from stream_cluster.core.kmeans import condensed
from stream_cluster.core.summariser import Clusters
from stream_cluster.queries.summaries import Document, span
from stream_cluster.records.feature_set import FeatureSet


def micro_clusters(found: Clusters, features: FeatureSet, limit: int) -> Document:
    """Past `limit`, neighbours within a cluster are merged. Pages would not do: the next
    checkpoint regroups the micro-clusters, so they would not add up."""
    stored, spare, listed = len(found.micro), max(limit - len(found), 0), []
    for index, cluster in enumerate(found.ids.tolist()):
        rows = found.micro.rows[found.labels == index]
        if stored > limit:
            rows = condensed(rows, found.space, 1 + spare * len(rows) // stored, 0)
        listed += [
            {"cluster": cluster, "n": round(n), "centroid": features.values(centroid)}
            for n, centroid in zip(rows[:, cf.N].tolist(), cf.means(rows), strict=True)
        ]
    return {**span(found), "stored": stored, "micro_clusters": listed}
