"""The pages of an install, through `tradewind ui` and the API server's proxy."""

import re
from urllib.parse import urlsplit

import yaml

from tests.cluster.api import wait_until
from tests.cluster.visits import pages
from tests.engine.api.served import dag
from tests.servers import devcluster


def test_a_kubeconfig_opens_the_pages_with_its_own_rights(cluster, tmp_path):
    cluster.apply(dag("paged", namespace=cluster.namespace))
    config = yaml.safe_load(devcluster.KUBECONFIG.read_text())
    config["users"][0]["user"] = {"token": cluster.token("tradewind-viewer", audiences=())}
    (tmp_path / "viewer").write_text(yaml.safe_dump(config))
    try:
        with pages(cluster, devcluster.KUBECONFIG) as (web, home):
            own_link = f'href="{urlsplit(home).path}/paged"'  # which the proxy would have rewritten
            wait_until(lambda: own_link in web.get(f"{home}?q=paged").text, "the DAG is listed")
            run = web.post(f"{home}/paged/trigger", {"run_id": "from-a-page"})
            assert (run.status_code, run.url) == (200, f"{home}/paged/runs/from-a-page")
            assert 'data-message="Triggered paged."' in run.text
            assert run.headers["Content-Security-Policy"].startswith("default-src 'none'")
            script = re.search(r'<script type="module" src="([^"]+)"', run.text)[1]
            assert web.get(home.partition("/ui/")[0] + script).headers["Content-Type"].startswith("text/javascript")
            assert 'class="box is-task' in web.get(f"{run.url}/graph").text  # Graphviz works in the image

        with pages(cluster, tmp_path / "viewer") as (web, home):
            assert "from-a-page" in web.get(f"{home}/paged").text
            refused = web.post(f"{home}/paged/trigger", {"run_id": "by-a-viewer"})
            assert (refused.status_code, "tradewind-viewer may not create dagruns" in refused.text) == (403, True)
            assert "by-a-viewer" not in web.get(f"{home}/paged/runs").text
    finally:
        cluster.kubectl("delete", "dags", "paged")
