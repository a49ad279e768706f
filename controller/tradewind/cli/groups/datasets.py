"""`tradewind datasets`."""

from typing import Annotated

import typer

from tradewind.cli.commands import group
from tradewind.cli.groups import graphs
from tradewind.cli.options import Limit, Output, PartitionKey, optional_date
from tradewind.cli.output import Format, show
from tradewind.cli.remote.api import Json
from tradewind.cli.target import connect


def list_datasets(ctx: typer.Context, output: Output = Format.TABLE) -> None:
    """List the datasets, with their producers and consumers."""
    datasets = connect(ctx).items("datasets")
    show(datasets, "uri names? producers consumers last_event_at stale", output, "there is no dataset")


def events(
    ctx: typer.Context,
    uri: Annotated[str | None, typer.Argument(help="Only this dataset's.")] = None,
    limit: Limit = None,
    output: Output = Format.TABLE,
) -> None:
    """List events, newest first, with what each consumer made of them."""
    _show_events(connect(ctx).items("dataset-events", limit, uri=uri), output)


def emit_event(
    ctx: typer.Context,
    key: Annotated[str, typer.Argument(help="A Dataset's name, or a URI.")],
    date: Annotated[
        str | None, typer.Option("--logical-date", "--exec-date", "-e", help="UTC by default. Default: now.")
    ] = None,
    partition_key: PartitionKey = None,
    output: Output = Format.TABLE,
) -> None:
    """Record that a dataset was updated, as a task's outlet would."""
    logical_date = optional_date(date, "--logical-date")
    event = connect(ctx).post("dataset-events", key=key, logical_date=logical_date, partition_key=partition_key)
    _show_events([event], output)


def _show_events(events: list[Json], output: Format) -> None:
    if not output.is_structured:
        events = [event | {"consumers": "; ".join(map(_describe_consumer, event["consumers"]))} for event in events]
    columns = "id dataset_uri timestamp logical_date partition_key? source_dag_id? source_run_id? extra? consumers?"
    show(events, columns, output, "there is no event")


def _describe_consumer(consumer: Json) -> str:
    detail = consumer["run_id"] or consumer["reason"]
    name = " ".join(filter(None, (consumer["dag_id"], consumer["partition_key"])))
    return f"{name}: {consumer['fate']}" + (f" ({detail})" if detail else "")


app = group(
    "Look at datasets, and update them.",
    {"list": list_datasets, "events": events, "emit": emit_event, "graph": graphs.dataset_graph},
)
