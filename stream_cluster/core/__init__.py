"""Arrays in, arrays out. Knows nothing of calls, files, SQL or Kafka."""
