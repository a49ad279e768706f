"""Turns a DAG resource into the checked, resolved form that the engine runs."""
