"""Runs CApiTest.cpp, with artifacts and with what the command line makes of them."""

import numpy as np
import pytest

from harness import built_test_program, run
from harness.encoder import write_encoder
from harness.gguf_file import write_gguf
from harness.models import TINY_LLAMA, random_model
from harness.once import make_once
from harness.reference import reference_logits


@pytest.mark.parametrize(
    ("tests", "settings"),
    [
        ("-Faults.*", {"INGOT_SIM_DEVICES": "gfx1100,gfx1100"}),
        ("Faults.*", {"INGOT_SIM_FAIL_LAUNCH": 1}),
        (
            "Requests.StreamWhatTheCommandLinePrints:Requests.RunOnSeveralGpus",
            {"INGOT_SIM_DEVICES": "gfx1100,gfx1100", "INGOT_SIM_STALE_REPLAY": "2:late"},
        ),
    ],
    ids=["sound", "faulty", "stale"],
)
def test_the_c_api_on_a_device(store, tests, settings):
    decoder = store.compile(store.gguf(TINY_LLAMA, tokenizer=True))
    encoder = store.compile(make_once(store.root / "c_encoder", write_encoder) / "model.onnx")
    model = random_model()
    best, second = np.argsort(-reference_logits(model, [5, 6, 7])[-1])[:2].tolist()
    keys = {"tokenizer.ggml.suppress_tokens": [best], "general.sampling.top_k": 1}
    choosy = make_once(
        store.root / "c_choosy.gguf", lambda path: write_gguf(path, model, keys=keys)
    )
    variables = {
        "CHOOSY": store.compile(choosy).path,
        "SECOND_BEST": second,
        "DECODER": decoder.path,
        "NO_TOKENIZER": store.compile(store.gguf(TINY_LLAMA)).path,
        "SPLIT": store.compile(store.gguf(TINY_LLAMA), "--layer-split", "1,1").path,
        "ENCODER": encoder.path,
        "GREEDY": " ".join(map(str, decoder.greedy_tokens([5, 6, 7], 6))),
        "INGOT_DEVICE": "sim",
    }
    command = [built_test_program("c_api_test"), f"--gtest_filter={tests}"]
    result = run(*command, env=variables | settings, status=None)
    assert result.returncode == 0, result.stdout
    assert result.stderr == ""
