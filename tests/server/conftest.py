import pytest

from tests.mock_judge import MockJudge
from tests.server.served import Served, add_assistants


@pytest.fixture(scope="session")
def mock():
    with MockJudge() as mock:
        yield mock


@pytest.fixture(scope="session")
def server(mock, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    add_assistants(folder, f'[chat]\nbase_url = "{mock.url}"\nmodel = "mock"\n')
    with Served(folder, "--judge", "mock", "--base-url", mock.url) as server:
        yield server
    assert "Traceback" not in server.log and server.key not in server.log
