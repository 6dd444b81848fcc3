"""What becomes of a flagged record: incidents and delivery."""
