"""Airflow's scheduling model as a Kubernetes operator."""
