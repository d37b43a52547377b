import os

import pytest
from hypothesis import settings
from support import ChatServer

settings.register_profile("quick", derandomize=True, max_examples=100, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def isolated(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.startswith("TABWRIGHT_") and name != "TABWRIGHT_CACHE":
            monkeypatch.delenv(name)
    monkeypatch.delenv("PREFECT_API_URL", raising=False)
    monkeypatch.setenv("TABWRIGHT_HOME", str(tmp_path_factory.mktemp("home")))


@pytest.fixture
def server():
    chat = ChatServer()
    yield chat
    chat.shutdown()
    chat.server_close()
