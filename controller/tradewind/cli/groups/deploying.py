"""`tradewind deploy`."""

import os
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from copy import deepcopy
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tradewind.cli.failures import BadInput, Failure
from tradewind.cli.offline import project_of
from tradewind.cli.options import ProjectPython
from tradewind.cli.output import eprint
from tradewind.cli.remote.api import Api
from tradewind.cli.target import given
from tradewind.wording import counted, in_units

if TYPE_CHECKING:
    from tradewind.cli.importing.destinations import Cluster
    from tradewind.local.bundles import Bundle
    from tradewind.local.files import Document
    from tradewind.local.python_files import Project


def deploy(
    ctx: typer.Context,
    folder: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="The project's folder.")],
    watch: Annotated[bool, typer.Option("--watch", help="Do it again at each save, until Ctrl-C.")] = False,
    replace: Annotated[bool, typer.Option("--replace", help="Take over DAGs that came from elsewhere.")] = False,
    python: ProjectPython = None,
) -> None:
    """Upload a folder as a bundle, and apply its DAGs to the cluster. No image is built."""
    from tradewind.cli.importing.delivery import changes
    from tradewind.cli.importing.destinations import Cluster
    from tradewind.cli.remote.cluster import link_to_cluster, route_through_cluster

    if given(ctx, "server") or os.environ.get("TRADEWIND_SERVER"):
        raise BadInput("`deploy` applies DAGs through Kubernetes; leave out --server and TRADEWIND_SERVER")
    project, context = project_of(python, folder), given(ctx, "context")
    # Not `connect`, which would prefer a `tradewind up` in this folder.
    with closing(Api(lambda: route_through_cluster(context, given(ctx, "namespace")))) as api:
        link = link_to_cluster(context)[0]
        ctx.call_on_close(link.close)
        cluster = Cluster(link, api.namespace, replaces=replace)
        if not watch:
            return _deploy(project, api, cluster)
        with suppress(KeyboardInterrupt):
            for _ in changes([folder], []):
                try:
                    _deploy(project, api, cluster)
                except Failure as failure:
                    eprint(f"error: {failure}")
                eprint("watching for changes; Ctrl-C stops it")
    return None


def _deploy(project: "Project", api: Api, cluster: "Cluster") -> None:
    from tradewind.cli.importing.destinations import Dag
    from tradewind.local.bundles import bundle_of
    from tradewind.local.files import load
    from tradewind.local.python_files import name_in
    from tradewind.local.repository import Repository
    from tradewind.sdk.trees import CannotStore

    began = time.monotonic()
    try:
        bundle = bundle_of(project.root)
    except (CannotStore, OSError) as error:
        raise BadInput(f"{project.root}: {error}") from None
    for name in bundle.keys:
        eprint(f"note: {name} holds a private key or a Secret, and is left out")
    loaded = load([project.root], Repository(), project)
    documents = [each for each in loaded.documents if each.kind == "DAG"]
    if problems := [*map(str, loaded.errors), *_obstacles(documents, bundle, api.namespace)]:
        raise BadInput("\n".join([*problems, "nothing was deployed"]))
    if not documents:
        raise BadInput(f"{project.root}: there is no DAG there")
    digest = _upload(api, bundle.data)
    dags = [Dag(_with_code(it, bundle, digest), "", name_in(project.root, it.file), project.root) for it in documents]
    if troubles := list(cluster.put(dags)):
        raise Failure("\n".join(troubles))
    code = f"{counted(len(bundle.digests), 'file')}, {in_units(len(bundle.data))}"
    eprint(f"deployed {counted(len(dags), 'DAG')} with {code} to {api.where} in {time.monotonic() - began:.1f} s")


def _obstacles(dags: list["Document"], bundle: "Bundle", namespace: str) -> Iterator[str]:
    for dag in dags:
        if dag.body["metadata"].get("namespace", namespace) != namespace:
            yield f"{dag.file}:{dag.line}: is for the namespace {dag.namespace}; remove that, or pass it as --namespace"
        files = {task["python"].get("file") for task in dag.body["spec"]["tasks"] if task.get("python")}
        for name in filter(None, files - bundle.digests.keys()):
            yield f"{dag.file}:{dag.line}: its tasks need {name}, which is left out of the bundle; see .gitignore"


def _upload(api: Api, data: bytes) -> str:
    from tradewind.sdk.bundles import BUNDLE_PIECE

    upload = api.post("bundles")["upload"]
    for number, start in enumerate(range(0, len(data), BUNDLE_PIECE)):
        api.upload(f"bundles/{upload}/{number}", data[start : start + BUNDLE_PIECE])
    return str(api.post(f"bundles/{upload}", size=len(data))["digest"])


def _with_code(dag: "Document", bundle: "Bundle", digest: str) -> dict[str, Any]:
    resource = deepcopy(dict(dag.body))
    resource["spec"]["code"] = {"bundle": digest}
    for python in (task.get("python") or {} for task in resource["spec"]["tasks"]):
        if python.get("revision"):  # which stands for the bundle in the cache's key
            python["revision"] += bundle.digest_without(python["file"])
    return resource
