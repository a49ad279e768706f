"""DAGs written in Python. Loading a file makes ordinary resources, and a task loads it again for its function."""
