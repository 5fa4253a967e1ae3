"""Every figure in docs/benchmarks.md is measured here: ``python -m benchmarks [NAME ...]``."""
