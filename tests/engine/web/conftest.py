import pytest

from tests.engine.api.conftest import backend, grants, store_url  # noqa: F401
from tests.engine.api.served import served
from tests.engine.web.visitor import Visitor
from tradewind.api.app import create_app
from tradewind.web.mount import WithPages


@pytest.fixture
async def visitor(backend, grants):  # noqa: F811
    async with served(WithPages(create_app(backend, grants), backend, grants)) as client:
        yield Visitor(client)


@pytest.fixture
def api(visitor):
    return visitor.api
