"""Airflow 3, whose tasks send messages to a supervisor: Tradewind answers in its place."""
