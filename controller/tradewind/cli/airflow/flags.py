"""The flags of Airflow's commands that have no meaning here, each with the reason."""

EVERY_COMMAND = "any"

_NO_SUBDAGS = "there are no SubDAGs; tasks are grouped with `group`"

# The command, the flag's spellings, and why it is refused.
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


def refusal(command: str, flag: str) -> str | None:
    for scope, spellings, reason in REFUSED:
        if scope in (command, EVERY_COMMAND) and flag in spellings:
            return f"Airflow's {flag} has no meaning here: {reason}"
    return None
