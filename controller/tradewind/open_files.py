"""This process's limit on open files, of which each running task takes a few."""

import logging
import resource
import sys
from contextlib import suppress

log = logging.getLogger(__name__)

RESERVED = 256  # for the database, the API's clients, mail, webhooks and template workers


def limit() -> int:
    soft, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return sys.maxsize if soft == resource.RLIM_INFINITY else soft


def set_limit(wanted: int) -> None:
    """As far as the hard limit allows."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    soft = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    with suppress(ValueError):  # macOS has a lower limit than the one that it reports
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def allow_for_pods(parallelism: int) -> None:
    """A container often starts with a soft limit of 1,024."""
    needed = RESERVED + 3 * parallelism  # a Pod's log, its call to the task API, and the log of the Pod before it
    set_limit(max(limit(), 4 * needed))  # the clients of the API have no bound
    if limit() < needed:
        log.warning("%d task Pods may need %d open files, past the hard limit of %d", parallelism, needed, limit())
