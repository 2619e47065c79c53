import pytest

from tests.support.traffic import send_traffic


@pytest.fixture(scope="session")
def traffic(server):
    """Only for reading."""
    return send_traffic(server)


@pytest.fixture
def fresh(server):
    return send_traffic(server)
