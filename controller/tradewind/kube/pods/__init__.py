"""Runs attempts as Pods."""
