"""The bases of operators, whose annotated attributes are a task's `with`, and of hooks, which make their clients."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from threading import RLock
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NoReturn, TypeVar

from tradewind.sdk.context import Connection
from tradewind.sdk.errors import Defer, FailTask
from tradewind.sdk.parameters import camel_case, converted, parameters_of

if TYPE_CHECKING:
    from typing import dataclass_transform
else:

    def dataclass_transform(**_):  # `typing` has this from Python 3.11 on; only type checkers read it
        return lambda cls: cls


Context = dict[str, Any]
Operator = TypeVar("Operator", bound="BaseOperator")

Client = TypeVar("Client")

_connections: dict[str, Connection] = {}
_clients: dict[tuple[type, str], Any] = {}
_lock = RLock()


@dataclass_transform(kw_only_default=True)
class BaseOperator(ABC):
    """Declare each parameter as `name: Annotated[TYPE, "description"] = DEFAULT`, and write `execute`."""

    ui_color: ClassVar[str] = ""  # of its tasks in graphs, such as "#e8f7e4"
    connections: ClassVar[Sequence[str]] = ()  # ids that its code names itself, beside its ConnectionId parameters

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name, annotation in getattr(cls, "__annotations__", {}).items():
            if hasattr(BaseOperator, name) and "ClassVar" not in str(annotation):
                raise TypeError(f"{cls.__name__}.{name} hides BaseOperator's own; call the parameter `{name}_`")

    def __init__(self, **values: Any) -> None:
        """Takes parameters by their attributes' names. Raises `ParameterError`."""
        vars(self).update(converted(type(self), {camel_case(name): value for name, value in values.items()}))
        self.validate()

    @classmethod
    def from_params(cls: type[Operator], values: Mapping[str, Any]) -> Operator:
        """Takes parameters as a task writes them: in camelCase, and as JSON. Raises `ParameterError`."""
        return cls(**values)

    def validate(self) -> None:  # noqa: B027
        """Raise `ParameterError` here for what the types cannot say, such as two parameters that exclude each other."""

    @abstractmethod
    def execute(self, context: Context) -> Any:
        """Does the work, and returns the task's result."""

    def defer(self, wait: Mapping[str, Any], method: Callable[..., Any], /, **kwargs: Any) -> NoReturn:
        """Ends this Pod. When `wait` is over, a new one makes the operator again and calls `method(context, **kwargs)`.

        `wait` is written like a task's, such as `{"duration": "5m"}`. Only `kwargs`, as JSON, are carried over.
        """
        if getattr(self, getattr(method, "__name__", ""), None) != method:
            raise TypeError("defer resumes in a method of the same operator; pass it as self.NAME")
        raise Defer(wait, method=method.__name__, kwargs=kwargs)

    def connection_ids(self) -> list[str]:
        """The ids of the Connections that the controller lets this operator read."""
        given = (getattr(self, each.attribute) for each in parameters_of(type(self)) if each.is_connection)
        return [*self.connections, *filter(None, given)]


class BaseHook(ABC, Generic[Client]):
    """Write `connect`. A task reads each connection once and connects once, however many hooks it makes."""

    connection_types: ClassVar[Sequence[str]] = ()  # the types that the hook accepts; empty for any

    def __init__(self, conn_id: str) -> None:
        self.conn_id = conn_id

    @abstractmethod
    def connect(self) -> Client:
        """Makes a new client from `self.connection`."""

    @property
    def connection(self) -> Connection:
        with _lock:
            if self.conn_id not in _connections:
                _connections[self.conn_id] = Connection.get(self.conn_id)
            connection = _connections[self.conn_id]
        if self.connection_types and connection.type and connection.type not in self.connection_types:
            raise FailTask(
                f"the connection {self.conn_id!r} is of type {connection.type}, "
                f"and {type(self).__name__} needs one of type {self.connection_types[0]}"
            )
        return connection

    @property
    def client(self) -> Client:
        """The client is made on first use and shared, so leave it open."""
        key = (type(self), self.conn_id)
        with _lock:
            if key not in _clients:
                _clients[key] = self.connect()
            client: Client = _clients[key]
        return client


def close_all() -> None:
    """Closes the shared clients and forgets the connections, as the end of a task's process does."""
    with _lock:
        clients = list(_clients.values())
        _clients.clear()
        _connections.clear()
    for client in clients:
        if hasattr(client, "close"):
            client.close()
