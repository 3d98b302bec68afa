"""Accuracy, speed and fault benchmarks. `python -m benchmarks --help` lists them."""
