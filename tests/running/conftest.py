import os

import pytest

import ragaskit as rk
from tests.mock_judge import MockJudge

# Some tests run RAGAS by itself, to compare with it.
os.environ["RAGAS_DO_NOT_TRACK"] = "true"


@pytest.fixture(scope="session")
def server():
    with MockJudge() as mock:
        yield mock


@pytest.fixture
def mock(server):
    server.reset()
    return server


@pytest.fixture(autouse=True)
def isolated(server, tmp_path, monkeypatch):
    """The default store lands in a temporary folder, and the default endpoint is the mock."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "key-from-the-environment")


@pytest.fixture
def judge(mock):
    return rk.Judge("mock", mock.url)
