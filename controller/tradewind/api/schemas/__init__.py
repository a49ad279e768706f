"""The bodies of the API's requests and answers, under Airflow's field names where it has them."""
