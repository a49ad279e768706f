"""The example's Airflow operator in a Pod, against MinIO. `make airflow-on-cluster` builds its image and runs this."""

from tests.airflow_runner.archive import EXAMPLE, ORDERS, assert_archived, values
from tests.airflow_runner.s3 import amazon_python
from tests.cluster.stage import conditions, set_up
from tests.servers.s3 import S3Server

IMAGE = "tradewind-airflow:dev"


def test_a_teams_operator_runs_unchanged_in_its_image(cluster, smtp, host_ip, tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path))
    with S3Server(host_ip) as s3, set_up(cluster, smtp, host_ip) as stage:
        bucket = s3.create_bucket(ORDERS)
        cluster.apply(values(s3, bucket))
        try:
            cluster.tradewind("import", EXAMPLE / "dags", "--apply", "--python", amazon_python(2), "--image", IMAGE)
            stage.status("connections", "archive", lambda status: conditions(status)["Ready"]["status"] == "True")
            stage.trigger("archive_orders", "archive", logicalDate="2024-05-01T00:00:00Z")
            run_id = stage.finished("archive")["runId"]
            tasks = stage.tradewind(f"tasks states-for-dag-run archive_orders {run_id} -o json")
            log = stage.tradewind(f"tasks logs archive_orders move {run_id}")
            assert_archived(s3, bucket, {task["task_id"]: task["result"] for task in tasks}, log)
        finally:
            cluster.kubectl(
                "delete", "dag/archive-orders", "connections.tradewind.dev/archive", "secret/archive", check=False
            )
