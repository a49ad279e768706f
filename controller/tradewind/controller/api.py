"""The API on a cluster. Every replica listens, and the leader answers."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from starlette.middleware import Middleware

from tradewind.api.app import create_app
from tradewind.api.relay import Leader, Relay
from tradewind.api.server import listening_socket, serve
from tradewind.api.task_app import beside, create_task_app
from tradewind.engine.engine import Engine
from tradewind.kube.access import KubeAccess, PodTokens
from tradewind.kube.client import Kube
from tradewind.kube.tls import ApiTls
from tradewind.settings import ControllerSettings
from tradewind.store.database import Database
from tradewind.web.mount import WithPages


@dataclass(frozen=True, slots=True)
class _Backend:
    database: Database
    current_engine: Callable[[], Engine | None]

    @property
    def engine(self) -> Engine | None:
        return self.current_engine()

    def file_errors(self, namespace: str) -> Sequence[tuple[str, str]]:
        return ()


async def serve_api(
    settings: ControllerSettings,
    kube: Kube,
    tls: ApiTls,
    database: Database,
    current_engine: Callable[[], Engine | None],
    leader_address: Callable[[], Awaitable[str | None]],
) -> None:
    """Serve until cancelled. `leader_address` gives the leader's `settings.api_address`, or None if there is none."""
    backend, access = _Backend(database, current_engine), KubeAccess(kube, settings)
    relay = Middleware(Relay, backend, Leader(leader_address, tls.client, tls.server_name))
    app = WithPages(create_app(backend, access, relay), backend, access, relay, namespaces=settings.namespaces)
    both = beside(app, create_task_app(current_engine, PodTokens(kube), relay))
    await serve(both, listening_socket(settings.api_port), tls.server)
