"""Why a command ends early. Each message is printed as it is, and names the cause and the fix."""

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
