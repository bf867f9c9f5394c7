"""Steps of several sequences, through ingot-steps."""

import json

import numpy as np

from harness import built_test_program, run
from harness.accuracy import BOUNDS, assert_accurate
from harness.models import TINY_LLAMA, random_tokens
from harness.reference import read_model, reference_logits

POOL_PAGES = 8
PAGES = [[7, 2], [0], [5, 3]]


def test_sequences_share_steps_and_write_only_their_own_pages(store, tmp_path):
    path = store.gguf(TINY_LLAMA, "Q8_0")
    artifact = store.compile(path)
    [group] = artifact.inspect()["cache_groups"]
    lengths = [group["page_tokens"] + 3, 2, group["page_tokens"] + 1]
    texts = [random_tokens(TINY_LLAMA, length, seed) for seed, length in enumerate(lengths)]

    prefill = [{"tokens": text[:-1]} for text in texts] + [{"tokens": []}]
    decode = [{"tokens": text[-1:], "position": len(text) - 1} for text in texts]
    actions = [{"op": "pages", "slot": slot, "pages": pages} for slot, pages in enumerate(PAGES)]
    actions += [
        {"op": "fill", "pattern": [0, 0x7E]},
        {"op": "step", "sequences": prefill, "logits": "prefill.npy"},
        {"op": "step", "sequences": decode, "logits": "decode.npy"},
        {"op": "dump", "file": "pool.bin"},
    ]
    script = tmp_path / "script.json"
    script.write_text(json.dumps({"pool_pages": [POOL_PAGES], "actions": actions}))
    lines = run(built_test_program("ingot-steps"), artifact.path, script, cwd=tmp_path).stdout
    assert json.loads(lines.splitlines()[1]) == {
        "variant": "decode_batch",
        "graph": True,
        "rows": 4,
    }

    expected = [reference_logits(read_model(path), text) for text in texts]
    for name, rows in [("prefill.npy", slice(-1)), ("decode.npy", slice(-1, None))]:
        reference = np.concatenate([logits[rows] for logits in expected])
        assert_accurate(np.load(tmp_path / name), reference, BOUNDS["int8"])

    pool = np.fromfile(tmp_path / "pool.bin", np.float16).reshape(TINY_LLAMA.layers, POOL_PAGES, -1)
    written = np.isfinite(pool).sum(axis=(0, 2))
    values_per_token = TINY_LLAMA.layers * 2 * TINY_LLAMA.kv_heads * TINY_LLAMA.head_size
    assert [written[pages].sum() / values_per_token for pages in PAGES] == lengths
    assert written.sum() == sum(lengths) * values_per_token
