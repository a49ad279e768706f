"""Plain words for what is wrong with the surroundings of a command, in place of a traceback."""

from pydantic import ValidationError

from tradewind.store.database import StoreError
from tradewind.vault.keyring import BadKey


def explain(error: BaseException) -> str | None:
    """None for a fault of Tradewind's own."""
    if isinstance(error, BaseExceptionGroup):
        return explain(error.exceptions[0])
    if isinstance(error, ValidationError) and error.title.endswith("Settings"):
        return "\n".join(f"TRADEWIND_{str(each['loc'][0]).upper()}: {each['msg']}" for each in error.errors())
    if isinstance(error, StoreError):
        return f"database: {error}"
    if isinstance(error, BadKey):
        return str(error)
    from tradewind.kube.controller import CANNOT_START

    return f"cannot start: {error}" if isinstance(error, CANNOT_START) else None
