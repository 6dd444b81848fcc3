"""Kafka as a source of batches, and as a sink. Only `pure` and `fast` know a client library."""
