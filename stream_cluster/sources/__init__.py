"""Where records come from. A source hands the loop batches, each with its position."""
