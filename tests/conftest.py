import uuid

import pytest
from hypothesis import HealthCheck, settings

import spanmill
from tests.support.server import Server

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server for all tests that keep to their own project and dataset names."""
    shared = Server(tmp_path_factory.mktemp("server") / "data")
    yield shared
    shared.stop()


@pytest.fixture
def start_server(tmp_path):
    """Starts a server of the test's own, for other settings, restarts and crashes."""
    started = []

    def start(*arguments, data_dir=None, **options):
        started.append(Server(data_dir or tmp_path / f"data-{len(started)}", *arguments, **options))
        return started[-1]

    yield start
    for own in started:
        own.kill()


@pytest.fixture
def project():
    """A name that no other test uses. It suits a dataset or a prompt too."""
    return f"test-{uuid.uuid4().hex[:10]}"


@pytest.fixture(scope="session")
def phoenix(server):
    from phoenix.client import Client

    return Client(base_url=server.url)


@pytest.fixture(scope="session")
def client(server):
    with spanmill.Client(server.url) as connected:
        yield connected
