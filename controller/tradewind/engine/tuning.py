"""Settings of the interpreter for a process that runs an engine for long."""

import gc
import sys


def tune_for_latency() -> None:
    """Call once everything is imported."""
    # While a thread compiles DAGs, the loop waits this long for the interpreter after each of its system calls.
    sys.setswitchinterval(0.0002)
    # A full collection stops the loop. Let it skip the libraries' objects, and come less often.
    gc.freeze()
    gc.set_threshold(10_000, 10, 10)
