from contextlib import closing

import pytest

from tests.support.stores import STORES


@pytest.fixture(params=STORES)
def reopen(request, tmp_path):
    return lambda: closing(STORES[request.param](tmp_path))


@pytest.fixture
def store(reopen):
    with reopen() as opened:
        yield opened
