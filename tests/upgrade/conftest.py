import pytest

from tests.released import unpack


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """The files of the released commit."""
    return unpack(tmp_path_factory.mktemp("released"))
