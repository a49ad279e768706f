"""What commands have in common: when they are loaded, the flags that they share or refuse, and how they end."""

import re
import sys
from collections.abc import Callable, Iterator, Mapping
from importlib import import_module
from typing import Any

import typer
import typer.main
from typer.core import TyperCommand, TyperGroup

from tradewind.cli.failures import BAD_INPUT, BadInput, Failure
from tradewind.cli.output import eprint
from tradewind.cli.target import target_options
from tradewind.formats.documents import Malformed

_NEGATIVE_NUMBER = re.compile(r"-\d*\.?\d+")

EVERY_COMMAND = "any"

_NO_SUBDAGS = "there are no SubDAGs; tasks are grouped with `group`"

# The flags of Airflow's commands that have no meaning here: the command, the flag's spellings, and the reason.
REFUSED: tuple[tuple[str, tuple[str, ...], str], ...] = (
    (EVERY_COMMAND, ("-S", "--subdir"), "the server holds the DAGs, and reads no folder for a command"),
    (EVERY_COMMAND, ("--imgcat",), "no image is drawn; pipe the DOT through `dot -Tpng` and `imgcat`"),
    (EVERY_COMMAND, ("--color",), "colour follows the terminal; NO_COLOR=1 turns it off"),
    ("dags backfill", ("-l", "--local"), "a backfill runs in the controller; `tradewind run` runs a DAG here"),
    ("dags backfill", ("-x", "--donot-pickle"), "DAGs are never pickled"),
    ("dags backfill", ("--delay-on-limit",), "the next run starts as soon as one ends; see --max-active-runs"),
    ("dags backfill", ("--disable-retry",), "tasks keep their `retries` in a backfill"),
    ("dags backfill", ("--pool",), "tasks keep their `pool` in a backfill; limit it with --max-active-runs"),
    ("tasks clear", ("-x", "--exclude-subdags"), _NO_SUBDAGS),
    ("tasks clear", ("-X", "--exclude-parentdag"), _NO_SUBDAGS),
    ("pools set", ("--include-deferred",), "a deferred task never holds a slot"),
)


class ApiCommand(TyperCommand):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params += target_options([flag for param in self.params for flag in param.opts])

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        try:
            if any(map(_NEGATIVE_NUMBER.fullmatch, args)):
                # A negative number is a value, as in `pools set NAME -1`. Check the real flags before letting it pass.
                self.make_parser(ctx).parse_args(["0" if _NEGATIVE_NUMBER.fullmatch(arg) else arg for arg in args])
                ctx.ignore_unknown_options = True
            return super().parse_args(ctx, args)
        except typer.TyperException as error:
            if reason := _refusal(f"{ctx.parent.info_name} {self.name}", getattr(error, "option_name", "")):
                raise BadInput(reason) from None
            raise


class ApiGroup(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.params += target_options(())


class Root(ApiGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except (Failure, Malformed) as failure:
            eprint(failure)
            raise typer.Exit(failure.exit_code if isinstance(failure, Failure) else BAD_INPUT) from None
        finally:
            sys.stdout.flush()  # Typer ends quietly on a closed pipe, where the flush at exit would complain


class LazyCommands(Mapping[str, Any]):
    """Loads only the command that is asked for. A source is `MODULE:NAME`, of a function or of a Typer."""

    def __init__(self, sources: Mapping[str, str]) -> None:
        self._sources = sources

    def __getitem__(self, name: str) -> Any:
        module, _, attribute = self._sources[name].partition(":")
        found = getattr(import_module(f"tradewind.cli.{module}"), attribute)
        holder = typer.Typer(add_completion=False)
        if isinstance(found, typer.Typer):
            holder.add_typer(found, name=name)
        else:
            holder.command(name, cls=ApiCommand if module.startswith("groups.") else None)(found)
        return typer.main.get_group(holder).commands[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._sources)

    def __len__(self) -> int:
        return len(self._sources)


def group(help: str, commands: Mapping[str, Callable[..., None]]) -> typer.Typer:
    app = typer.Typer(cls=ApiGroup, help=help, no_args_is_help=True)
    for name, function in commands.items():
        app.command(name, cls=ApiCommand)(function)
    return app


def _refusal(command: str, flag: str) -> str | None:
    for scope, spellings, reason in REFUSED:
        if scope in (command, EVERY_COMMAND) and flag in spellings:
            return f"Airflow's {flag} has no meaning here: {reason}"
    return None
