import pytest
import pytest_asyncio

from tests.unit.templating.support import IN_A_WORKER
from tradewind.templating.renderer import Renderer


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def renderer():
    renderer = Renderer()
    yield renderer
    await renderer.close()


@pytest.fixture(params=["", IN_A_WORKER], ids=["here", "worker"])
def where(request):
    """Text to put before a template, so that a test covers both ways of rendering."""
    return request.param
