"""`hf:` models, from a mock of the hub."""

import json

import huggingface_hub
import pytest
from mock_hub import FORMER_NAME, REPOSITORY, Hub

from harness import DEMO_MODEL, demo_model_folder, ingot
from harness.encoder import write_encoder
from harness.models import TINY_LLAMA

NAME = "tiny Q8_0.gguf"


@pytest.fixture
def model(store):
    return store.gguf(TINY_LLAMA, "Q8_0")


@pytest.fixture
def hub(model):
    with Hub() as hub:
        hub.files = {NAME: model.read_bytes(), "README.md": b"words"}
        yield hub


@pytest.fixture
def fetch(hub, tmp_path):
    """Reads a model from the mock, and returns the result, with its IR as the output."""

    def fetch(name=REPOSITORY, status=0, **more):
        unset = dict.fromkeys(["HF_TOKEN", "HF_HUB_CACHE", "HF_HUB_OFFLINE"])
        env = unset | {"HF_ENDPOINT": hub.url, "HF_HOME": tmp_path, "no_proxy": "*"} | more
        return ingot("compile", f"hf:{name}", "--emit", "llm", "-o", "-", env=env, status=status)

    return fetch


def cached(tmp_path, name=NAME):
    """The file as the hub's own client finds it."""
    path = huggingface_hub.try_to_load_from_cache(REPOSITORY, name, cache_dir=tmp_path / "hub")
    return path and (tmp_path / path).read_bytes()


def test_a_file_is_fetched_once_into_the_usual_cache(hub, fetch, tmp_path):
    first = fetch(f"{REPOSITORY}/{NAME}")
    assert f"downloading {NAME}" in first.stderr
    assert "llm.attention" in first.stdout
    assert cached(tmp_path) == hub.files[NAME]
    assert cached(tmp_path, "README.md") is None
    assert fetch().stdout == first.stdout
    assert fetch(HF_HUB_OFFLINE=1).stdout == first.stdout
    hub.outage = 503
    assert "using the cached copy" in fetch().stderr
    assert hub.downloads == [(NAME, 0)]


def test_a_repository_that_was_renamed(fetch):
    assert "llm.attention" in fetch(FORMER_NAME).stdout


def test_the_list_of_files_is_bounded(fetch, monkeypatch):
    monkeypatch.setattr("mock_hub.COMMIT", json.loads("[" * 65 + "]" * 65))
    assert "list of files is nested deeper than the limit" in fetch(status=1).stderr


def test_a_folder_brings_its_settings_and_no_other_weights(store, hub, fetch, tmp_path):
    folder = {
        path.name: path.read_bytes() for path in store.folder(TINY_LLAMA, tokenizer=True).iterdir()
    }
    hub.files |= folder | {
        "consolidated.safetensors": b"again",
        "original/model.safetensors": b"again",
    }
    assert "llm.attention" in fetch().stdout
    assert {name for name in hub.files if cached(tmp_path, name)} == set(folder)


def test_an_encoder_brings_the_settings_of_its_modules(hub, fetch, tmp_path):
    write_encoder(tmp_path / "encoder")
    files = {
        "onnx/model.onnx": (tmp_path / "encoder/model.onnx").read_bytes(),
        "tokenizer.json": (tmp_path / "encoder/tokenizer.json").read_bytes(),
        "modules.json": b'[{"path": "1_Pooling", "type": "sentence_transformers.Pooling"}]',
        "1_Pooling/config.json": b'{"pooling_mode": "cls"}',
    }
    hub.files = files | {"openvino/config.json": b"{}", "2_Dense/model.safetensors": b"weights"}
    fetch()
    assert {name for name in hub.files if cached(tmp_path, name)} == set(files)


def test_a_broken_download_goes_on_where_it_stopped(hub, fetch, tmp_path):
    hub.cuts = [1000, 500, 0, 0]
    assert "the next run goes on from here" in fetch(status=1).stderr
    assert cached(tmp_path) is None
    fetch()
    assert [first for _, first in hub.downloads] == [0, 1000, 1500, 1500, 1500]
    assert cached(tmp_path) == hub.files[NAME]


def test_a_server_may_ignore_the_range(hub, fetch, tmp_path):
    hub.cuts, hub.honours_ranges = [1000], False
    fetch()
    assert cached(tmp_path) == hub.files[NAME]


def test_a_damaged_download_is_not_kept(hub, fetch, tmp_path):
    hub.served = {NAME: hub.files[NAME][::-1]}
    assert "does not match its hash" in fetch(status=1).stderr
    hub.served = {}
    fetch()
    assert cached(tmp_path) == hub.files[NAME]


def test_the_token_goes_to_the_hub_alone(hub, fetch, tmp_path):
    hub.token = "hf_secret"
    assert "set HF_TOKEN" in fetch(status=1).stderr
    assert "hf_wrong" not in fetch(status=1, HF_TOKEN="hf_wrong").stderr
    assert "hf_secret" not in fetch(HF_TOKEN="hf_secret").stderr
    assert hub.tokens_at_store == {None}
    (tmp_path / "token").write_bytes(b"hf_secret\r\n")
    fetch()


@pytest.mark.parametrize(
    ("name", "more_files", "message"),
    [
        (REPOSITORY, ["other.gguf"], "has several models; add /FILE"),
        (
            f"{REPOSITORY}/absent.gguf",
            [],
            f"has no file absent.gguf; add /FILE for one of these:\n  {NAME}",
        ),
        ("owner/absent", [], "was not found"),
        ("owner", [], "is not of the form hf:OWNER/REPO"),
        ("../model", [], "is not of the form hf:OWNER/REPO"),
        (REPOSITORY, ["../../outside.json"], "a name or a hash that cannot be one"),
    ],
)
def test_a_name_that_gives_no_model(hub, fetch, name, more_files, message):
    hub.files |= dict.fromkeys(more_files, b"")
    assert message in fetch(name, status=1).stderr
    assert hub.downloads == []


def test_offline_with_an_empty_cache(fetch):
    assert "is not in the cache" in fetch(status=1, HF_HUB_OFFLINE="TRUE").stderr


def test_the_cache_of_the_hubs_own_client_is_read():
    demo_model_folder()
    flags = ["--emit", "llm", "-o", "-"]
    text = ingot("compile", f"hf:{DEMO_MODEL}", *flags, env={"HF_HUB_OFFLINE": 1}).stdout
    assert text.count("llm.attention") == 30
