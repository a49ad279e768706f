"""`--namespace`, `--context` and `--server`, which may stand before or after a command, and the API that they name."""

import shlex
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Annotated, Any

import typer
import typer.main

from tradewind.cli.failures import BadInput

if TYPE_CHECKING:
    from tradewind.cli.remote.api import Api
    from tradewind.cli.remote.link import Route

_NAMES = ("server", "context", "namespace")


def _remember(ctx: typer.Context, param: typer.CallbackParam, value: str | None) -> None:
    if value is not None:
        ctx.meta[f"tradewind.{param.name}"] = value  # all levels of a command share `meta`


def target_options(taken: Iterable[str]) -> list[Any]:
    """For a command that has the flags `taken`, which keep their meaning."""

    def option(help: str, *flags: str) -> Any:
        return typer.Option(None, *flags, help=help, callback=_remember, expose_value=False, rich_help_panel="Server")

    namespace_flags = ["--namespace"] if "-n" in taken else ["--namespace", "-n"]

    def declared(
        namespace: str | None = option("Default: the context's, or `default`.", *namespace_flags),
        context: str | None = option("A context of the kubeconfig.", "--context"),
        server: str | None = option("An API's URL, or TRADEWIND_SERVER. Needs TRADEWIND_TOKEN.", "--server"),
        verbose: Annotated[bool, typer.Option("--verbose", "-v", hidden=True, expose_value=False)] = False,
    ) -> None: ...

    holder = typer.Typer(add_completion=False)
    holder.command()(declared)
    return typer.main.get_command(holder).params


def given(ctx: typer.Context, name: str) -> str | None:
    value: str | None = ctx.meta.get(f"tradewind.{name}")
    return value


def refuse_unused(ctx: typer.Context, when: str, *, but: str = "") -> None:
    """For a command that calls no server, where such a flag would mislead about where it acts."""
    for name in _NAMES:
        if name != but and given(ctx, name):
            raise BadInput(f"--{name} has no effect {when}; leave it out")


def namespace_in_files(ctx: typer.Context) -> str | None:
    refuse_unused(ctx, "with --file, which needs no server", but="namespace")
    return given(ctx, "namespace")


def route_finder(ctx: typer.Context) -> Callable[[], "Route"]:
    from tradewind.cli.remote.finding import choose

    if given(ctx, "server") and given(ctx, "context"):
        raise BadInput("--context has no effect with --server; keep one")
    return choose(**{name: given(ctx, name) for name in _NAMES})


def connect(ctx: typer.Context) -> "Api":
    from tradewind.cli.remote.api import Api

    api = Api(route_finder(ctx))
    ctx.call_on_close(api.close)
    return api


def command_line(ctx: typer.Context, *words: str) -> str:
    """A command to suggest, which goes to the same place as this one."""
    flags = [word for name in _NAMES if (value := given(ctx, name)) for word in (f"--{name}", value)]
    return f"`{shlex.join(['tradewind', *words, *flags])}`"
