import functools

import pytest

from tests.support.experiments import Suite


@pytest.fixture
def new_suite(server, project):
    return functools.partial(Suite, server, project)
