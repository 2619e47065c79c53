"""Short and seeded by default. FUZZ_ROUNDS and FUZZ_SEED give the long form: see docs/limits.md."""

import random

import pytest

from tests.fuzz.odd import ROUNDS, SEED
from tests.support.model_api import ModelApi
from tests.support.server import Server


def pytest_collection_modifyitems(items):
    for item in items:
        if ROUNDS > 1 and "fuzzed" in item.fixturenames:
            item.add_marker(pytest.mark.timeout(0))


@pytest.fixture(scope="session")
def target(tmp_path_factory):
    """A server of its own, since fuzzing deletes things. Its only model provider is the mock."""
    models = ModelApi()
    server = Server(
        tmp_path_factory.mktemp("fuzz") / "data",
        config="playground.max_retries = 0",
        env=models.environment,
    )
    yield server
    server.kill()
    models.stop()


@pytest.fixture
def fuzzed(target):
    """The server, which must log no error: a fault in a stream or a thread shows only there."""
    start = target.log.stat().st_size
    yield target
    logged = target.log.read_bytes()[start:].decode(errors="replace").splitlines()
    errors = {line[-700:] for line in logged if '"error"' in line[:80].lower()}
    assert not errors, "\n\n".join(sorted(errors)[:20])


@pytest.fixture(params=range(SEED, SEED + ROUNDS), ids="seed-{}".format)
def rng(request):
    return random.Random(request.param)
