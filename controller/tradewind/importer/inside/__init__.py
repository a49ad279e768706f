"""What runs inside the user's Python. It needs no library but Airflow, on Python 3.9 and later."""
