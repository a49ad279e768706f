"""The example's own operator, on the Amazon provider's S3 hook, against MinIO."""

import pytest

from tests.airflow_runner.archive import EXAMPLE, ORDERS, assert_archived, values
from tests.airflow_runner.support import Ran, Runner
from tests.servers import airflow


def amazon_python(major):
    requirements = (f"apache-airflow=={airflow.VERSIONS[major]}", "apache-airflow-providers-amazon")
    return airflow.venv(f"airflow-{major}-amazon", *requirements) / "bin/python"


@pytest.mark.parametrize("major", airflow.VERSIONS)
def test_a_teams_operator_moves_objects_through_a_connection(major, s3, tmp_path):
    python = amazon_python(major)
    run, bucket = Runner(python, airflow.VERSIONS[major], tmp_path), s3.create_bucket(ORDERS)
    (tmp_path / "values.yaml").write_text(values(s3, bucket))
    ran = Ran(run.tradewind("run", EXAMPLE / "dags", "values.yaml", "--python", python, *run.usual))
    assert_archived(s3, bucket, ran.results, ran.everything)
