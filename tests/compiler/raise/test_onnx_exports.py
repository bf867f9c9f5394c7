"""Real models, through the real exporters, give ONNX Runtime's greedy text."""

import numpy as np
import pytest
from export_decoder import EXPORTERS
from exports import download, export
from runtime_oracle import RuntimeDecoder

from harness import ingot
from harness.accuracy import BOUNDS, assert_accurate, decided_rows
from harness.cases import cases
from harness.checks import BOTH_PHASES, STEP_TOKENS, steps_of
from harness.demo import demo_gguf
from harness.needs import demo_model_folder
from harness.transformers_model import save_random_folder

pytestmark = pytest.mark.heavy

NEW_TOKENS = 12
PROMPTS = {
    "distilgpt2": "The President of the United",
    "demo": "<|im_start|>user\nWhat is the capital of France?<|im_end|>\n<|im_start|>assistant\n",
}


def source_of(model):
    if model == "demo":
        return demo_model_folder()
    return download("distilbert/distilgpt2", "*.json", "model.safetensors", "merges.txt")


def decode_launches(artifact):
    return len(steps_of(artifact.stats([1], 2), "decode")[-1]["launches"])


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("model", "exporter"),
    [
        ("distilgpt2", "optimum"),
        ("distilgpt2", "dynamo"),
        ("demo", "optimum"),
        ("demo", "dynamo"),
        ("demo", "genai-fp32"),
        ("demo", "genai-int4"),
    ],
)
def test_greedy_text_is_onnx_runtimes(store, model, exporter):
    import tokenizers

    source = source_of(model)
    path = export(source, exporter)
    tokenizer = tokenizers.Tokenizer.from_file(str(source / "tokenizer.json"))
    tokens, logits = RuntimeDecoder(path, head_size=64).greedy(
        tokenizer.encode(PROMPTS[model]).ids, NEW_TOKENS
    )
    count = decided_rows(logits)
    if model == "demo" and 2 in tokens[:count]:
        count = tokens.index(2)
    assert count >= 5

    artifact = store.compile(path, "--activations", "f16")
    flags = ["--device", "sim", "--temp", 0, "-n", count]
    text = ingot("run", artifact.path, "-p", PROMPTS[model], *flags).stdout
    print(f"{model} from {exporter}, {count} tokens: {text!r}")
    assert text.strip() == tokenizer.decode(tokens[:count]).strip()


@pytest.mark.sweep
@pytest.mark.parametrize("exporter", ["optimum", "dynamo", "genai-fp32", "genai-int4"])
def test_the_demo_model_takes_hardly_more_launches_than_its_gguf(store, exporter):
    artifact = store.compile(export(demo_model_folder(), exporter), "--activations", "f16")
    launches = decode_launches(artifact)
    baseline = decode_launches(store.compile(demo_gguf(), "--activations", "f16"))
    print(f"{exporter}: {launches} launches for a token; the GGUF takes {baseline}")
    assert launches <= 1.25 * baseline


@pytest.mark.parametrize(
    ("model_type", "exporter"),
    cases(
        [
            ("qwen3", "dynamo"),
            ("llama", "dynamo-23"),
            ("gemma2", "torchscript-eager"),
            ("qwen3", "torchscript"),
        ],
        quick=[("qwen3", "dynamo")],
    ),
)
def test_tiny_models_from_torch_give_onnx_runtimes_logits(store, tmp_path, model_type, exporter):
    sizes = {"vocab_size": 320, "hidden_size": 128, "intermediate_size": 96, "head_dim": 32}
    counts = {"num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2}
    window = {"sliding_window": 8} if model_type == "gemma2" else {}
    settings = sizes | counts | window | {"max_position_embeddings": 256}
    source = save_random_folder(tmp_path / "source", model_type, **settings)
    # In this process, which has already waited for torch to load.
    EXPORTERS[exporter](source, tmp_path / "exported")
    path = tmp_path / "exported" / "model.onnx"
    tokens = np.random.default_rng(0).integers(320, size=STEP_TOKENS + 1).tolist()
    logits = store.compile(path).logits(tokens, *BOTH_PHASES)
    assert_accurate(logits, RuntimeDecoder(path).logits(tokens), BOUNDS["f16"])
