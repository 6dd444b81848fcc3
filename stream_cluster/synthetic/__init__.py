"""Seeded call logs with known attacks, for the demo and for measuring detection."""

from stream_cluster.synthetic.log import Attack, generate

__all__ = ["Attack", "generate"]
