"""All SQL: one schema on SQLite and PostgreSQL, a fenced writer and read-only snapshots."""
