"""The servers that the tests of one worker share."""

import pytest

from harness.agent_model import agent_model, serve_agent
from harness.gguf_file import write_gguf
from harness.models import TINY_LLAMA
from harness.once import make_once
from harness.scripted_model import scripted_model
from harness.server_support import Server


@pytest.fixture(scope="session")
def scripted_artifact(store):
    model = make_once(store.root / "scripted.gguf", lambda path: write_gguf(path, scripted_model()))
    return store.compile(model)


@pytest.fixture(scope="session")
def scripted(scripted_artifact):
    with Server(scripted_artifact, "--kv-tokens", 32768, "--alias", "scripted") as server:
        yield server


@pytest.fixture(scope="session")
def random_gguf(store):
    return store.gguf(TINY_LLAMA, tokenizer=True)


@pytest.fixture(scope="session")
def random_artifact(store, random_gguf):
    return store.compile(random_gguf)


@pytest.fixture(scope="session")
def random_server(random_artifact):
    with Server(random_artifact, "--kv-tokens", 4096, "--deterministic") as server:
        yield server


@pytest.fixture(scope="session")
def agent_artifact(store):
    model = make_once(store.root / "agent.gguf", lambda path: write_gguf(path, agent_model()))
    return store.compile(model)


@pytest.fixture(scope="session")
def agent(agent_artifact):
    with serve_agent(agent_artifact) as server:
        yield server
