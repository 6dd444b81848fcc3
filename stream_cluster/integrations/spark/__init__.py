"""Summaries merge, so Spark can make one for each partition."""

from stream_cluster.integrations.spark.frames import summarise

__all__ = ["summarise"]
