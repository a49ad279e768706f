"""What the engine reports for monitoring, once it is committed."""

from enum import Enum, StrEnum, auto


class Measure(Enum):
    """Each is noted with an amount, a namespace and the labels named here."""

    RUN_FINISHED = auto()  # state
    RUN_SECONDS = auto()
    LAG_SECONDS = auto()
    TASK_FINISHED = auto()  # state
    TASK_REPEATED = auto()  # why
    ATTEMPT_SECONDS = auto()
    PENDING_SECONDS = auto()
    TIMED_OUT = auto()  # what
    SLA_MISSED = auto()
    DATASET_EVENT = auto()
    NOTIFICATION_ENDED = auto()  # channel, outcome


Measurement = tuple[Measure, tuple[str, ...], float]


class Trouble(StrEnum):
    """A DAG stores when it last had each, since an alert must not hang on a counter that a restart resets."""

    RUN_FAILED = "run_failed"
    TIMED_OUT = "timed_out"
    SLA_MISSED = "sla_missed"
    UNDELIVERABLE = "undeliverable"
