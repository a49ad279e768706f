"""Airflow's templates: sandboxed, bounded, shell-safe, and aware of secrets."""
