"""Files, large results and the cache, in real Pods and on workers, under the restricted level."""

import pytest

from tests.cluster.api import wait_until
from tests.cluster.release import fresh_namespaces
from tests.cluster.stage import set_up
from tests.engine.data import expected
from tests.servers import devcluster
from tests.servers.s3 import S3Server, environment_for

VALUES = {"tasks": {"defaultImage": "python:3.12-slim"}, "replicas": 2}
ORDERS = "".join(f"{number}\n" for number in range(1, 300_001))


@pytest.fixture(scope="module")
def stage(smtp, host_ip):
    with fresh_namespaces() as cluster:
        cluster.install(VALUES)
        cluster.kubectl("label", "namespace", cluster.namespace, "pod-security.kubernetes.io/enforce=restricted")
        with set_up(cluster, smtp, host_ip) as stage:
            yield stage


def run(stage, dag, name):
    stage.trigger(dag, name)
    run_id = stage.finished(name)["runId"]
    listed = stage.tradewind(f"tasks states-for-dag-run {dag} {run_id} -o json")
    return run_id, {task["task_id"]: task for task in listed}


def play_files(stage, pool):
    text = expected.FILES.read_text().replace("Pool: none", f"Pool: {pool}")
    stage.cluster.apply(text.replace("- id: no_shell", "- id: no_shell\n      image: busybox:local"))
    run_id, tasks = run(stage, "files", f"files-{pool}-{len(stage.runs_of('files'))}")
    expected.check(tasks)
    assert stage.tradewind(f"files get files no_shell {run_id} --to -") == ORDERS
    return run_id


def test_files_go_between_pods_through_postgres(stage):
    play_files(stage, "none")
    dump = stage.cluster.dump_database()
    assert ["canary" in dump, b"canary".hex() in dump, "canary" in stage.stored_logs()] == [False] * 3
    stage.wait_until_pods_are_gone("files")


def test_a_hit_starts_no_task_and_a_moved_tag_is_a_miss(stage):
    def hits(name):
        tasks = run(stage, "cached", name)[1]
        assert [task["state"] for task in tasks.values()] == ["success"] * 3
        return [name for name, task in tasks.items() if task["cached_from"]], tasks["reads"]["result"]

    devcluster.tag_image("busybox:local", "moving:tag")
    stage.play("cache")
    made = hits("first")[1]
    assert hits("second") == (["in_pod", "on_worker"], made)
    devcluster.tag_image("python:3.12-slim", "moving:tag")
    assert hits("moved") == (["on_worker"], made)
    wait_until(
        lambda: all("worker" in pod["metadata"]["name"] for pod in stage.cluster.list("pods")), "no probe is left"
    )


def test_one_value_moves_the_store_to_a_bucket(stage, host_ip):
    cluster, before = stage.cluster, stage.finished("files-none-0")["runId"]
    with S3Server(host_ip) as s3:
        variables = environment_for(s3, bucket := s3.create_bucket())
        storage = {"url": variables.pop("TRADEWIND_STORAGE_URL"), "existingSecret": "bucket"}
        cluster.own.create("secrets", {"metadata": {"name": "bucket"}, "stringData": variables})
        cluster.install(VALUES | {"storage": storage})
        pieces = cluster.sql("SELECT count(*) FROM blob_piece")
        play_files(stage, "default")
        assert cluster.sql("SELECT count(*) FROM blob_piece") == pieces
        assert max(s3.sizes(bucket, f"store/{cluster.namespace}/").values()) > len(ORDERS)
        wait_until(lambda: s3.sizes(bucket, "store/_logs/"), "logs have moved", 180)
        assert stage.tradewind(f"tasks logs files extract {before}") == "done\n"
        assert stage.tradewind(f"files get files no_shell {before} --to -") == ORDERS
