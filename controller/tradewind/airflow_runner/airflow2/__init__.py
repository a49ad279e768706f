"""Airflow 2, whose tasks query its database: each query that an operator needs is answered before it is made."""
