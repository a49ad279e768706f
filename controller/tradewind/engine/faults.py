"""A fault of Tradewind's own, while it deals with one thing, must not stop it dealing with the others."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from tradewind.store.database import StoreError

log = logging.getLogger(__name__)


@contextmanager
def contained(what: str) -> Iterator[None]:
    """Only the store's failure goes further, since memory may then differ from it."""
    try:
        yield
    except StoreError:
        raise
    except Exception:
        log.exception("failed on %s", what)
