"""The peers' side of `benchmarks/data.py`. Each file runs in that peer's own environment."""
