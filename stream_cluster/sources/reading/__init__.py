"""The parts of `FileSource`: content, tables, the ledger of what was read, and the sort."""
