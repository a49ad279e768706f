"""What the DAG of examples/airflow needs, and what it must do."""

from tests.engine.command import ROOT

EXAMPLE = ROOT / "examples/airflow"
ORDERS = dict.fromkeys(("orders/2024-05-01/a", "orders/2024-05-01/b", "orders/2024-05-02/a"), b"1")


def values(s3, bucket):
    return f"""
apiVersion: v1
kind: Secret
metadata: {{name: archive, labels: {{tradewind.dev/readable: "true"}}}}
stringData: {{password: "{s3.password}", extra: '{s3.extra}'}}
---
apiVersion: tradewind.dev/v1alpha1
kind: Connection
metadata: {{name: archive}}
spec:
  type: aws
  login: {s3.login}
  passwordFrom: {{secretKeyRef: {{name: archive, key: password}}}}
  extraFrom: {{secretKeyRef: {{name: archive, key: extra}}}}
---
apiVersion: tradewind.dev/v1alpha1
kind: Variable
metadata: {{name: orders-bucket}}
spec: {{key: orders_bucket, value: {bucket}}}
"""


def assert_archived(s3, bucket, results, log):
    moved = ["archive/2024-05-01/a", "archive/2024-05-01/b"]
    assert results == {"move": moved, "count": 2}, log
    assert sorted(s3.sizes(bucket)) == [*moved, "orders/2024-05-02/a"]
    assert "Moving orders/2024-05-01/a to archive/2024-05-01/a" in log
    assert s3.password not in log
