import uuid

import pytest
from hypothesis import HealthCheck, settings

import spanmill
from spanmill.client.connection import segment
from tests.support.server import TEST_SETTINGS, Server
from tests.support.stores import SERVERS_STORE, STORES

# The Phoenix client's checks of spans and annotations.
ON_EACH_STORE = tuple(
    f"tests/collector/api/test_{topic}.py"
    for topic in ("annotations", "dataframe", "projects", "spans", "traces")
)

TEST_SETTINGS.update(SPANMILL_FOLLOW__INTERVAL_SECONDS="0.1", SPANMILL_FOLLOW__QUIET_SECONDS="0.2")
SLOW_FILES = (
    "tests/collector/store/clickhouse/test_cluster.py",
    "tests/spanmill/cli/test_migrate_spans.py",
    "tests/spanmill/server/test_collector_role.py",
)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="Also run the slowest tests.")


def _is_slow(test):
    """Whole servers on ClickHouse. Its store and SQL are always tested."""
    has_server = {"server", "start_server"} & set(test.fixturenames)
    return test.nodeid.startswith(SLOW_FILES) or bool(has_server and "chdb" in test.name)


def pytest_collection_modifyitems(config, items):
    if not config.getoption("slow"):
        for test in filter(_is_slow, items):
            test.add_marker(pytest.mark.skip(reason="It is slow, so it runs only with --slow."))


def pytest_generate_tests(metafunc):
    if "server" in metafunc.fixturenames and metafunc.definition.nodeid.startswith(ON_EACH_STORE):
        metafunc.parametrize("server", STORES, indirect=True, scope="session")


@pytest.fixture(scope="session")
def servers():
    by_store = {}
    yield by_store
    for shared in by_store.values():
        shared.stop()


@pytest.fixture(scope="module", autouse=True)
def no_followers_left_behind(servers):
    """Each rule, judge and alert on a shared server would read every later test's changes."""
    yield
    for shared in servers.values():
        for kind in ("rules", "judges", "alerts"):
            for left in shared.http.get(f"/v1/{kind}").raise_for_status().json()["data"]:
                if not left["from_config"]:
                    shared.http.delete(f"/v1/{kind}/{segment(left['name'])}").raise_for_status()


@pytest.fixture(scope="session")
def server(request, servers, tmp_path_factory):
    """One server for all tests that keep to their own project and dataset names."""
    store = getattr(request, "param", SERVERS_STORE)
    if store not in servers:
        servers[store] = Server(tmp_path_factory.mktemp("server") / "data", store=store)
    return servers[store]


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


def pytest_make_parametrize_id(val, argname):
    """Workers must collect the same ids, and a gzip or zip file holds the time it was made at."""
    return argname if isinstance(val, bytes) else None
