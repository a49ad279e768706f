"""What can go wrong in a command, and how that is reported."""

FAILED = 1
BAD_INPUT = 2


class Failure(Exception):
    exit_code = FAILED


class BadInput(Failure):
    exit_code = BAD_INPUT


class Missing(Failure):
    """The API was reached, and does not have what was named."""


class Unavailable(Failure):
    """The API did not answer, and may in a moment."""


def explain(error: BaseException) -> str | None:
    """None for a fault of Tradewind's own. Each import waits until the cheaper ones have not matched."""
    if isinstance(error, BaseExceptionGroup):
        return explain(error.exceptions[0])
    from pydantic import ValidationError

    if isinstance(error, ValidationError) and error.title.endswith("Settings"):
        return "\n".join(f"TRADEWIND_{str(each['loc'][0]).upper()}: {each['msg']}" for each in error.errors())
    from tradewind.engine.faults import Restart
    from tradewind.store.database import StoreError
    from tradewind.vault.keyring import BadKey

    if isinstance(error, StoreError):
        return f"database: {error}"
    if isinstance(error, Restart):  # only `run` lets one out, after its traceback is logged
        return f"{error}; this is a bug to report"
    if isinstance(error, BadKey):
        return str(error)
    from tradewind.controller.controller import CANNOT_START

    return f"cannot start: {error}" if isinstance(error, CANNOT_START) else None
