"""Datasets, their events and their freshness."""
