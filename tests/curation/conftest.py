import pytest

from tests.support.model_api import ModelApi


@pytest.fixture(scope="session")
def shared_model_api():
    api = ModelApi()
    yield api
    api.stop()


@pytest.fixture
def model_api(shared_model_api):
    shared_model_api.reset()
    return shared_model_api
