import pytest

from tradewind.store.database import Database


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request, tmp_path):
    return f"sqlite:///{tmp_path}/store.db" if request.param == "sqlite" else request.getfixturevalue("postgres_url")


@pytest.fixture
async def database(database_url):
    """Empty, with no schema."""
    database = Database.at(database_url)
    yield database
    await database.close()
