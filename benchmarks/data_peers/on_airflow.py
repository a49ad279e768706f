from airflow.sdk import dag, task
from table import make, use


@dag
def hand_over() -> None:
    task(use)(task(make)())


runnable = hand_over()
if __name__ == "__main__":
    runnable.test()  # in one process, which spares Airflow its scheduler's delay
