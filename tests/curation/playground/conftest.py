import pytest

import spanmill
from tests.support.model_api import KEY
from tests.support.server import Server

CONFIG = """
[playground]
max_retries = 2

[playground.providers.local]
base_url = "{url}/keyless/v1"
models = ["echo"]
extra_parameters = ["guided_choice"]

[playground.providers.official]
base_url = "{url}/v1"
api_key = "{key}"
responses = true

[playground.providers.gateway]
api = "anthropic"
base_url = "{url}/tenant-4711"
api_key = "{key}"

[playground.providers.stale]
base_url = "{url}/v1"
api_key = "sk-expired-0123456789"

[playground.providers.unset]
base_url = "{url}/v1"
api_key_env = "A_VARIABLE_THAT_IS_NOT_SET"
"""


@pytest.fixture(scope="session")
def model_server(shared_model_api, tmp_path_factory):
    """A server whose every provider is the mock."""
    ambient = {
        "OPENAI_ORG_ID": "org-private",
        "OPENAI_CUSTOM_HEADERS": f"X-Team-Token: private\nAuthorization: Bearer {KEY}",
    }
    started = Server(
        tmp_path_factory.mktemp("playground") / "data",
        config=CONFIG.format(url=shared_model_api.url, key=KEY),
        env=shared_model_api.environment | ambient,
    )
    yield started
    started.stop()


@pytest.fixture
def mill(model_server, model_api):
    with spanmill.Client(model_server.url) as connected:
        yield connected


@pytest.fixture
def spans_of(model_server):
    def read(project, trace_id):
        path = f"/v1/projects/{project}/spans"
        return model_server.http.get(path, params={"trace_id": trace_id}).json()["data"]

    return read
