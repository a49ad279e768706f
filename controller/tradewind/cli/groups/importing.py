"""`tradewind import`."""

from __future__ import annotations

import os
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tradewind.cli.failures import FAILED, BadInput
from tradewind.cli.options import AirflowPython, AirflowVariables
from tradewind.cli.output import eprint
from tradewind.cli.target import connect, given, refuse_unused
from tradewind.importer.conversion import FEATURES

if TYPE_CHECKING:
    from tradewind.cli.importing.destinations import Destination


def import_(
    ctx: typer.Context,
    paths: Annotated[list[Path], typer.Argument(help="Airflow's DAG files, folders of them, or zips.")],
    python: AirflowPython = None,
    out: Annotated[Path | None, typer.Option(help="Write a YAML file for each DAG into this folder.")] = None,
    apply: Annotated[bool, typer.Option("--apply", help="Apply to the `tradewind up` here, or the cluster.")] = False,
    watch: Annotated[bool, typer.Option("--watch", help="Again at each save. Without --out, it applies.")] = False,
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite a DAG of another file or project.")] = False,
    image: Annotated[str | None, typer.Option(help="For a cluster: an image with Airflow and the files.")] = None,
    assignments: AirflowVariables = None,
    variables: Annotated[Path | None, typer.Option(help="The same, from `airflow variables export`.")] = None,
    without: Annotated[list[str] | None, typer.Option(metavar="FEATURE", help="Leave this behind.")] = None,
    dags_folder: Annotated[Path | None, typer.Option(help="Airflow's, if a path is only a part of it.")] = None,
    timeout: Annotated[float, typer.Option(min=0.1, max=3600, help="Seconds for each file to load.")] = 30,
) -> None:
    """Turn Airflow's DAG files into resources, as YAML on standard output. Exits 1 if any has an error."""
    from tradewind.cli.importing.delivery import Delivery
    from tradewind.cli.importing.destinations import Cluster, Folder
    from tradewind.cli.importing.projects import check_paths, given_values, opened
    from tradewind.cli.remote.link import checked_name
    from tradewind.importer.conversion import Options

    began = time.monotonic()
    check_paths(paths, dags_folder)
    values = given_values(assignments or (), variables)
    if unknown := set(without or ()) - FEATURES.keys():
        raise BadInput(f"--without: there is no feature {min(unknown)!r}; choose from {', '.join(FEATURES)}")
    if replace and not (out or apply or watch):
        raise BadInput("--replace has no effect on standard output; add --out or --apply, or leave it out")
    if not (apply or (watch and not out)):
        refuse_unused(ctx, "without --apply", but="namespace")
    destinations: list[Destination] = [Folder(out, replaces=replace)] if out else []
    destinations += [_server(ctx, replaces=replace)] if apply or (watch and not out) else []
    is_local = not image and not any(isinstance(each, Cluster) for each in destinations)
    namespace = (name := given(ctx, "namespace")) and checked_name(name, "a namespace")
    options = Options(image, namespace, frozenset(without or ()), is_local, python)
    with opened(paths, dags_folder, python, timeout, options, values) as project:
        delivery = Delivery(project, destinations, has_image=bool(image))
        if watch:
            delivery.watching(began, ignored=[out] if out else [])
            return
        went_well = delivery.once(began)
    if not any(file.resources or file.errors for file in project.files.values()):
        raise BadInput(f"there is no DAG in {', '.join(map(str, paths))}; check the path and .airflowignore")
    raise typer.Exit(0 if went_well else FAILED)


def _server(ctx: typer.Context, *, replaces: bool) -> Destination:
    from tradewind.cli.importing.destinations import Cluster, Up
    from tradewind.cli.remote.cluster import link_to_cluster
    from tradewind.cli.remote.finding import SERVER_FILE, running_here
    from tradewind.local.state_folder import IMPORTED

    if given(ctx, "server") or os.environ.get("TRADEWIND_SERVER"):
        raise BadInput("the API takes no resources; leave out --server and TRADEWIND_SERVER, or use --out")
    if given(ctx, "context") is None and running_here():
        api = connect(ctx)
        eprint(f"applying to {api.where}")
        return Up(SERVER_FILE.with_name(IMPORTED), api, replaces=replaces)
    link, context, _ = link_to_cluster(given(ctx, "context"))
    ctx.call_on_close(link.close)
    namespace = given(ctx, "namespace") or context.namespace
    eprint(f"applying to the namespace {namespace} of the context {context.name}")
    return Cluster(link, namespace, replaces=replaces)
