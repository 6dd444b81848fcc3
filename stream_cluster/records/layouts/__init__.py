"""Layouts say which column holds what. The TOML files in this folder are the built-in ones."""

from stream_cluster.records.layouts.settings import InputSettings

__all__ = ["InputSettings"]
