"""From rows to the feature matrix: layouts, feature definitions and caller history."""
