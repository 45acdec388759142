"""The same terminal for every test, however pytest was started."""

import signal

import pytest

# A shell's background job inherits an order to ignore Ctrl-C, which some tests press.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def terminal_width(monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
