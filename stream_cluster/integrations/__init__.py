"""Thin layers for scikit-learn, River and Spark. Each needs the extra of its name."""
