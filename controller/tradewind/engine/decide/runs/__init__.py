"""Runs, their tasks and those tasks' attempts."""
