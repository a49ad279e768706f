"""What the command line takes over from that of Airflow 2: its files, its connection URIs and its flags."""
