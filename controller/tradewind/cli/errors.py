"""Plain words for what keeps the engine from starting, in place of a traceback. A `Failure` never gets here."""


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
    from tradewind.kube.controller import CANNOT_START

    return f"cannot start: {error}" if isinstance(error, CANNOT_START) else None
