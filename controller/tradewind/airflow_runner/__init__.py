"""Runs an `airflow` task in the user's Python. It needs only the SDK and Airflow, on Python 3.9 and later.

The importer shares `interpreter` and `loading`, so that it finds the same DAGs as a task does.
"""
