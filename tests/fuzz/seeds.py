"""Makes the valid inputs from which each fuzz target starts.

`python seeds.py TARGET FOLDER` writes them, with tests/ on PYTHONPATH.
"""

import copy
import json
import lzma
import struct
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import gguf
import numpy as np
import safetensors.numpy

from formats.vocabulary import test_folder_tokenizers
from harness import ROOT, ingot
from harness.agent_requests import CLAUDE_CODE, CODEX, LLAMA_VIM, conversation
from harness.artifact_file import PREAMBLE, ArtifactFile
from harness.gguf_file import write_entries, write_gguf
from harness.hf_folder import write_folder
from harness.models import TINY_LLAMA, Llama3Rope, random_model
from harness.needs import SHARED
from harness.packed_folders import Packing, random_layer
from harness.plain_graphs import parse, saved
from harness.text_support import UNICODE_PARTS, write_vocabulary_gguf
from harness.vocabulary import small_vocabulary
from text.conversations import CONVERSATIONS, OPTIONS, QUESTION, TOOLS

# These import their neighbours by bare names.
sys.path += [str(ROOT / "tests" / name) for name in ["runtime/grammar", "text"]]
from runtime.grammar.test_json_schemas import CASES as SCHEMAS  # noqa: E402
from text import test_chat_templates  # noqa: E402

SMALLEST = replace(
    TINY_LLAMA, layers=1, width=4, heads=2, kv_heads=1, head_size=2, hidden=2, vocabulary=2
)
CHARACTERS = ["<unk>", "<s>", "</s>", "<0xFF>", "▁", "e", "t", "##e", "\n", "\n\n", "te", "▁te"]


def join(*parts):
    """An input of several parts, as takePart in Target.h reads it. None is an absent file."""

    def to_bytes(part):
        text = json.dumps(part, ensure_ascii=False) if isinstance(part, dict) else part or ""
        return text.encode() if isinstance(text, str) else text

    return b"\n=part=\n".join(map(to_bytes, parts))


def gguf_seeds(folder):
    path = folder / "model.gguf"
    types = "F32 F16 BF16 Q8_0 Q4_0 Q4_1 Q5_0 Q5_1 Q2_K Q3_K Q4_K Q5_K Q6_K IQ4_NL IQ4_XS MXFP4"
    types += " IQ3_S IQ3_XXS"
    for name in types.split():
        kind = gguf.GGMLQuantizationType[name]
        blocks = np.arange(2 * gguf.GGML_QUANT_SIZES[kind][1]).astype(np.uint8).reshape(2, -1)
        yield write_entries(path, tensors={"w": (blocks, kind)}).read_bytes()

    tensors = dict.fromkeys("ab", np.ones((2, 1, 2), np.float32))
    write_entries(path, tensors=tensors, split_max_tensors=1)
    yield join(*(part.read_bytes() for part in sorted(folder.glob("model-*-of-00002.gguf"))))

    windowed = replace(TINY_LLAMA, window=8, local_rope_base=100).blueprint()
    for scaling in ["linear", "yarn"]:
        keys = {"attention.sliding_window_pattern": [True, False], "rope.scaling.type": scaling}
        yield write_gguf(path, replace(windowed.changed(keys), tensors={})).read_bytes()

    common = {
        "tokens": CHARACTERS,
        "token_type": [2, 3, 3, 6, *[1] * 8],
        "unknown_token_id": 0,
        "bos_token_id": 1,
        "eos_token_id": 2,
        "tokenizer.chat_template": "{{ messages }}",
    }
    alphabet = list(small_vocabulary(259).ids())
    for keys in [
        common | {"model": "llama", "scores": [-1.0] * 12, "general.name": "Phi-3"},
        common | {"model": "gemma4", "merges": ["t e", "▁ te"]},
        common | {"model": "bert", "seperator_token_id": 2},
        {"model": "gpt2", "pre": "llama-bpe", "tokens": alphabet, "merges": ["Ġ e"]},
    ]:
        yield write_vocabulary_gguf(path, keys).read_bytes()


def safetensors_seeds(folder):
    def seed(tensors, config=None, settings=None, index=None):
        contents = safetensors.numpy.save(tensors)
        end = 8 + struct.unpack_from("<Q", contents)[0]
        return join(config, settings, index, contents[8:end], contents[end:])

    plain = {"a": np.ones((2, 3), np.float32), "b": np.ones(0, np.float16)}
    yield join(None, None, None, None, safetensors.numpy.save(plain))
    yield seed(plain, index={"weight_map": dict.fromkeys(plain, "shard.safetensors")})

    for packing in [
        Packing("gptq", 4, 16, act_order=True),
        Packing("gptq_v2", 8, -1, symmetric=True),
        Packing("awq", 4, 16),
    ]:
        tensors = random_layer(packing, 32, 8).tensors("layer")
        yield seed(tensors, {"quantization_config": packing.settings()})
        yield seed(tensors, settings=packing.settings() | {"dynamic": {"layer": {"bits": 8}}})

    write_folder(folder, random_model(replace(SMALLEST, rope_llama3=Llama3Rope(8, 1, 4, 64))))
    config = json.loads((folder / "config.json").read_bytes())
    tensors = safetensors.numpy.load_file(folder / "model.safetensors")
    yield seed(tensors, config)
    yarn = {"rope_type": "yarn", "factor": 4, "beta_fast": 32, "mscale": 1, "mscale_all_dim": 1}
    window = {"model_type": "mistral", "sliding_window": 8, "layer_types": ["sliding_attention"]}
    yield seed(tensors, config | window | {"rope_scaling": None, "rope_parameters": yarn})


def artifact_seeds(folder):
    path = folder / "model.ingot"

    def seed(model):
        ingot("compile", model, "--target", "gfx1100", "-o", path)
        return shrunk()

    def shrunk():
        file = ArtifactFile(path)
        # The target fills blobs with zeros. Few launches keep the mutations on all kinds of table.
        file.data = bytearray(256)
        blobs, file.header["blobs"] = file.header["blobs"], []
        # It takes 1 MiB of them, which the source would fill.
        sources = [module["source"] for module in file.target["modules"]]
        blobs = [blob | {"size": 1} if blob in sources else blob for blob in blobs]
        zeros = {blob["offset"]: file.add_blob(bytes(blob["size"])) for blob in blobs}

        def shrink(value):
            if isinstance(value, list):
                return [shrink(item) for item in value]
            if not isinstance(value, dict):
                return value
            if "checksum" in value:
                return zeros.get(value["offset"], value)
            if isinstance(value.get("launches"), list):
                points = [point | {"launches": 1} for point in value.get("checkpoints", [])[:1]]
                value = value | {"launches": value["launches"][:2], "checkpoints": points}
            return {key: item if key == "blobs" else shrink(item) for key, item in value.items()}

        file.header = shrink(file.header)
        contents = file.write(path).read_bytes()
        return contents[: PREAMBLE.size + 8] + contents[len(file.data) :]

    config = replace(TINY_LLAMA, layers=1, width=32, heads=1, kv_heads=1, hidden=32, vocabulary=260)
    yield seed(write_gguf(folder / "model.gguf", random_model(config, tokenizer=True)))
    graph = "g (float[n, 4] x, int64[m] i) => (float[m, 4] y) { y = Gather(x, i) }"
    yield seed(saved(parse(graph), folder))
    path.write_bytes(lzma.decompress((ROOT / "tests/released/format-1.ingot.xz").read_bytes()))
    yield shrunk()


def jinja_seeds(_):
    for source in (ROOT / "tests/text/language_cases.txt").read_text().splitlines():
        yield join(source, test_chat_templates.VARIABLES)
    for path in sorted(SHARED.glob("testdata/templates/*.jinja")):
        variables = {"messages": [QUESTION], "bos_token": "<s>", "eos_token": "</s>"}
        yield join(path.read_bytes(), variables | OPTIONS[2])


def tokenizer_seeds(_):
    text = "The tea's<s> 1234 \n\n" + "".join(UNICODE_PARTS[:12])
    ids = {token: index for index, token in enumerate(CHARACTERS)}
    flags = {"special": True, "lstrip": True, "rstrip": True, "normalized": True}
    characters = {
        "added_tokens": [{"id": 1, "content": "<s>", **flags}],
        "post_processor": test_folder_tokenizers.around_text(["<s>"], ["</s>"], ids),
        "model": {
            "type": "BPE",
            "vocab": ids,
            "merges": [["t", "e"], ["▁", "te"]],
            "unk_token": "<unk>",
            "byte_fallback": True,
        },
    }
    settings = {
        "bos_token": "<s>",
        "eos_token": {"content": "</s>"},
        "added_tokens_decoder": {"12": {"content": "tea", "special": False}},
        "chat_template": [{"name": "default", "template": "{{ messages }}"}],
    }

    def styled(document, style):
        return document | style | {"model": document["model"] | style.get("model", {})}

    word_piece = {
        "normalizer": {"type": "BertNormalizer", "lowercase": True},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["<s>", 1], "sep": ["</s>", 2]},
        "model": {"type": "WordPiece", "max_input_chars_per_word": 9},
    }
    for style in [word_piece, *test_folder_tokenizers.CHARACTER_STYLES.values()]:
        yield join(styled(characters, style), settings, {"eos_token_id": [1, 2]}, text)
    for style in test_folder_tokenizers.BYTE_STYLES.values():
        yield join(styled(small_vocabulary(270).tokenizer, style), None, None, text)


def request_seeds(_):
    numbers = {"type": "number", "minimum": -1.5, "exclusiveMaximum": 120}
    more = [(numbers, [19.5]), ({"type": "string", "format": "date-time"}, ["2024-02-29T"])]
    for schema, values in [*SCHEMAS.values(), *more]:
        wanted = {"type": "json_schema", "json_schema": {"name": "n", "schema": schema}}
        yield join({"prompt": "a", "response_format": wanted}, json.dumps(values[0]))

    sampling = {
        **{"temperature": 0.5, "top_k": 4, "top_p": 0.9, "min_p": 0.1, "seed": 1, "n": 2},
        **{"frequency_penalty": 1, "repeat_penalty": 1.1, "logit_bias": {"7": -1}},
        **{"stop": ["a"], "max_tokens": 9, "ignore_eos": True},
        **{"stream": True, "stream_options": {"include_usage": True}},
    }
    yield join(sampling | {"prompt": [[1, 2], "b<|im_end|>"], "echo": True, "logprobs": 2})
    chat = {"logprobs": True, "top_logprobs": 2, "chat_template_kwargs": {"a": [1]}}
    yield join(sampling | chat | {"messages": CONVERSATIONS[9], "reasoning_effort": "none"})

    tools = copy.deepcopy(TOOLS)
    tools[0]["function"]["strict"] = True
    named = {"type": "function", "function": {"name": "weather"}}
    allowed = {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [named]}}
    call = '{"name": "weather", "arguments": {"place": "a", "days": [1]}}'
    for choice in ["auto", "required", named, allowed]:
        body = {"messages": CONVERSATIONS[12], "tools": tools, "tool_choice": choice}
        yield join(body, f"<think>a</think><tool_call>{call}</tool_call>")
        yield join(body | {"model": "llama"}, call.replace("arguments", "parameters"))

    patch = {"type": "custom", "name": "weather"}
    forced = CODEX | {"tools": [patch], "tool_choice": patch}
    shaped = {"input": "a", "text": {"format": {"type": "json_schema", "schema": numbers}}}
    for body in [CODEX, forced, shaped, CLAUDE_CODE, LLAMA_VIM]:
        for stream in [False, True]:
            yield join(body | {"model": None, "stream": stream}, json.dumps({"input": 'a\n"🦙'}))
    yield join(CLAUDE_CODE | {"max_tokens": None})
    yield join({"prompt": "a", "suffix": "b"})

    # With a `user`, the template refuses all that it can.
    for shape in ["sadus", "uutaau", "uCtdtu", "uCsubtcd", "sa"]:
        yield join({"messages": conversation(shape), "user": "a"})
    for body in [CODEX, CLAUDE_CODE]:
        yield join(body | {"user": "a"})


TARGETS = {
    "artifact": artifact_seeds,
    "gguf": gguf_seeds,
    "jinja": jinja_seeds,
    "request": request_seeds,
    "safetensors": safetensors_seeds,
    "tokenizer": tokenizer_seeds,
}


def write_seeds(target, folder):
    """Returns their paths."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        seeds = TARGETS[target](Path(scratch))
        files = {folder / f"seed-{index}": seed for index, seed in enumerate(seeds)}
    for path, seed in files.items():
        path.write_bytes(seed)
    return list(files)


if __name__ == "__main__":
    write_seeds(sys.argv[1], Path(sys.argv[2]))
