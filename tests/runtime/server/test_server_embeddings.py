"""/v1/embeddings, against ONNX Runtime."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
import tokenizers

from harness import ingot_error
from harness.artifact import Artifact
from harness.encoder import POSITIONS, WIDTH, hidden_states, write_encoder
from harness.needs import missing
from harness.once import make_once
from harness.server_support import CHAT, QUESTION, Server

EMBEDDINGS = "/v1/embeddings"
TEXTS = ["A cat.", "Zwölf Boxkämpfer", "b"]


def assert_close(response, expected, tolerance=2e-3):
    assert [item.index for item in response.data] == list(range(len(expected)))
    for item, vector in zip(response.data, expected, strict=True):
        assert np.linalg.norm(item.embedding - vector / np.linalg.norm(vector)) < tolerance


@pytest.fixture(scope="module")
def folder(store):
    return make_once(store.root / "encoder", write_encoder)


@pytest.fixture(scope="module")
def encoder(store, folder):
    return store.compile(folder / "model.onnx")


@pytest.fixture(scope="module")
def states(folder):
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
    return [hidden_states(folder / "model.onnx", list(tokenizer.encode(t).ids)) for t in TEXTS]


def test_embeddings(encoder, states):
    means = [state.mean(axis=0) for state in states]
    # The longest two share a batch.
    with Server(encoder, "-ub", 2 * max(map(len, states))) as server:
        create = server.client.embeddings.create
        response = create(model="any", input=TEXTS, encoding_format="float")
        assert_close(response, means)
        assert response.usage.prompt_tokens == sum(map(len, states))
        cut = server.client.embeddings.create(model="any", input=TEXTS, dimensions=5)
        assert_close(cut, [mean[:5] for mean in means])
        ids = server.ask("/tokenize", {"content": TEXTS[0], "add_special": True})["tokens"]
        assert_close(create(model="any", input=ids, encoding_format="float"), means[:1])

        for body, name in [
            ({"input": "a " * POSITIONS}, "input"),
            ({"input": []}, "input"),
            ({"input": "a", "dimensions": WIDTH + 1}, "dimensions"),
            ({"input": "a", "encoding_format": "hex"}, "encoding_format"),
        ]:
            assert server.refusal(EMBEDDINGS, body)["param"] == name
        assert "encoder" in server.refusal(CHAT, {"messages": QUESTION})["message"]
        assert server.ask("/health") == {"status": "ok"}


POOLINGS = {
    "cls_token": lambda rows: rows[0],
    "lasttoken": lambda rows: rows[-1],
    "max_tokens": lambda rows: rows.max(axis=0),
    "mean_tokens": lambda rows: rows.mean(axis=0),
    "mean_sqrt_len_tokens": lambda rows: rows.sum(axis=0) / len(rows) ** 0.5,
    "weightedmean_tokens": lambda rows: np.average(rows, 0, np.arange(len(rows)) + 1),
}


def assert_pools(artifact, flags, expected):
    with Server(artifact, *flags) as server:
        assert_close(server.client.embeddings.create(model="any", input=TEXTS), expected)


@pytest.mark.parametrize(("pooling", "row"), [("cls", 0), ("last", -1)])
def test_pooling(encoder, states, pooling, row):
    assert_pools(encoder, ["--pooling", pooling], [state[row] for state in states])


def modules(*kinds):
    paths = [f"{index}_{kind}" if index else "" for index, kind in enumerate(kinds)]
    return [
        {"path": path, "type": f"sentence_transformers.models.{kind}"}
        for path, kind in zip(paths, kinds, strict=True)
    ]


def pooling_by(*modes):
    return {"1_Pooling/config.json": {f"pooling_mode_{mode}": mode in modes for mode in POOLINGS}}


def repository(folder, root, files):
    """The encoder and its tokenizer in onnx/, below what sentence-transformers writes."""
    shutil.copytree(folder, root / "onnx")
    usual = {"modules.json": modules("Transformer", "Pooling", "Normalize")}
    for name, document in (usual | pooling_by("cls_token") | files).items():
        if document is not None:
            (root / name).parent.mkdir(exist_ok=True)
            (root / name).write_text("\ufeff" + json.dumps(document))
    return root / "onnx/model.onnx"


@pytest.mark.parametrize(
    ("mode", "files"),
    [
        *((mode, pooling_by(mode)) for mode in POOLINGS),
        ("lasttoken", {"1_Pooling/config.json": {"pooling_mode": "lasttoken"}}),
        ("cls_token", {"modules.json": None}),
    ],
)
def test_declared_pooling(store, folder, states, tmp_path, mode, files):
    artifact = store.compile(repository(folder, tmp_path, files), "--depfile", tmp_path / "rule")
    assert_pools(artifact, [], [POOLINGS[mode](state) for state in states])
    assert "1_Pooling/config.json" in (tmp_path / "rule").read_text()


def test_a_flag_overrides_the_declared_pooling(store, folder, states, tmp_path):
    artifact = store.compile(repository(folder, tmp_path / "plain", {}))
    assert artifact.inspect()["pooling"] == "cls"
    assert_pools(artifact, ["--pooling", "MAX"], [state.max(axis=0) for state in states])
    dense = {"modules.json": modules("Transformer", "Pooling", "Dense")}
    model = Artifact(repository(folder, tmp_path / "dense", dense))
    assert_pools(model, ["--pooling", "last"], [state[-1] for state in states])


def test_a_graph_that_pools_includes_its_modules(store, folder, states, tmp_path):
    dense = {"modules.json": modules("Transformer", "Pooling", "Dense")}
    path = repository(folder, tmp_path, dense)
    model, name = onnx.load(path), "sentence_embedding"
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(1), "second"))
    model.graph.node.append(
        onnx.helper.make_node("Gather", ["last_hidden_state", "second"], [name], axis=1)
    )
    model.graph.output.append(onnx.helper.make_tensor_value_info(name, 1, ["batch", WIDTH]))
    onnx.save(model, path)
    assert_pools(store.compile(path), [], [state[1] for state in states])


@pytest.mark.parametrize("lowercases", [False, True])
def test_do_lower_case(store, folder, tmp_path, lowercases):
    tokenizer = json.loads((folder / "tokenizer.json").read_text()) | {"normalizer": None}
    files = {"onnx/tokenizer.json": tokenizer}
    files["sentence_bert_config.json"] = {"do_lower_case": lowercases, "max_seq_length": 256}
    with Server(store.compile(repository(folder, tmp_path, files))) as server:
        tokens = server.ask("/tokenize", {"content": "B"})["tokens"]
    assert tokens == [tokenizer["model"]["vocab"]["b" if lowercases else "[UNK]"]]


SETTINGS = "config_sentence_transformers.json"


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("Dense", {"modules.json": modules("Transformer", "Pooling", "Dense")}),
        ("mine.Pooling", {"modules.json": [{"path": "1_Pooling", "type": "mine.Pooling"}]}),
        ("no Pooling", {"modules.json": modules("Transformer")}),
        ("modules.json should be a list", {"modules.json": [1]}),
        ("pooling_mode_max_tokens", pooling_by("cls_token", "max_tokens")),
        ("median", {"1_Pooling/config.json": {"pooling_mode": ["median"]}}),
        ("config.json is missing", {"1_Pooling/config.json": None}),
        ("default_prompt_name", {SETTINGS: {"default_prompt_name": "Q", "prompts": {"Q": "q: "}}}),
        ("truncate_dim", {SETTINGS: {"truncate_dim": 8}}),
    ],
)
def test_what_would_change_the_vector_is_refused_by_name(folder, tmp_path, name, files):
    model = repository(folder, tmp_path, files)
    assert name in ingot_error("compile", model, "--target", "gfx1100", "-o", tmp_path / "out")


def test_a_device_fault_fails_requests_and_health(encoder):
    with Server(encoder, env={"INGOT_SIM_FAIL_LAUNCH": "1"}, status=1) as server:
        assert "719" in server.refusal(EMBEDDINGS, {"input": "a"}, status=500)["message"]
        server.refusal("/health", status=503)
        server.refusal(EMBEDDINGS, {"input": "a"}, status=503)


@pytest.mark.sweep
def test_minilm(store):
    import huggingface_hub

    try:
        patterns = ["onnx/model.onnx", "*.json"]
        folder = Path(
            huggingface_hub.snapshot_download("Xenova/all-MiniLM-L6-v2", allow_patterns=patterns)
        )
    except OSError as error:
        missing(f"needs Xenova/all-MiniLM-L6-v2: {error}")
    model = folder / "onnx/model.onnx"
    with Server(store.compile(model)) as server:
        response = server.client.embeddings.create(model="any", input=TEXTS)
        assert server.refusal(EMBEDDINGS, {"input": "a " * 600})["param"] == "input"
        ids = [
            server.ask("/tokenize", {"content": text, "add_special": True})["tokens"]
            for text in TEXTS
        ]
    assert ids[0] == [101, 1037, 4937, 1012, 102]
    assert_close(response, [hidden_states(model, row).mean(axis=0) for row in ids], 0.015)
