"""Kafka as a source of batches, and as a sink. `client` is all that the rest knows of a client."""
