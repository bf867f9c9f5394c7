"""The files in which drafters come, and those that are refused."""

import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy

from harness import families, ingot, ingot_error
from harness.drafters import (
    DRAFTED,
    GEMMA4,
    MASK_TOKEN,
    RECURRENT,
    assert_drafts_match,
    assert_same_drafts,
    watch_drafts,
)
from harness.families import Sizes
from harness.gguf_file import write_gguf
from harness.models import TINY_LLAMA, random_model
from harness.transformers_model import save_random_folder

AS_MODULE = ["--target", "gfx1100", "--emit", "llm", "-o", "-"]


def test_a_draft_layer_beside_its_model(store, tmp_path):
    whole = DRAFTED["layers"].model
    layers = {name: None for name in whole.tensors if re.match(r"blk\.[012]\.", name)}
    write_gguf(tmp_path / "mtp-Model-9B-BF16.gguf", whole.changed(tensors=layers))
    model = write_gguf(tmp_path / "Model-9B-UD-Q4_K_XL.gguf", RECURRENT)
    artifacts = [store.compile(model), DRAFTED["layers"].compile(store)]
    assert_same_drafts(*(watch_drafts(artifact, tmp_path) for artifact in artifacts))

    assert "@drafter" not in ingot("compile", model, *AS_MODULE, "--no-draft-layers").stdout
    other = shutil.copy(model, tmp_path / "Model-27B-Q4_0.gguf")
    assert "@drafter" not in ingot("compile", other, *AS_MODULE).stdout
    named = ["-md", tmp_path / "mtp-Model-9B-BF16.gguf"]
    assert "kind = layers" in ingot("compile", other, *AS_MODULE, *named).stdout

    named[1].rename(tmp_path / "mtp-Model-BF16.gguf")
    module = tmp_path / "m.mlir"
    module.write_text(ingot("compile", model, *AS_MODULE).stdout)
    assert "drafter" in store.compile(module).inspect()


def test_no_other_kind_of_file_beside_a_model_is_taken(store, tmp_path):
    model = shutil.copy(DRAFTED["assistant"].model_file(store), tmp_path / "m.gguf")
    for other in [model, DRAFTED["assistant"].drafter_file(store)]:
        shutil.copy(other, tmp_path / "mtp-m.gguf")
        assert "@drafter" not in ingot("compile", model, *AS_MODULE).stdout


def test_a_module_keeps_its_draft_layer(store, tmp_path):
    pair, module = DRAFTED["layers"], tmp_path / "m.mlir"
    module.write_text(ingot("compile", pair.model_file(store), *AS_MODULE).stdout)
    assert watch_drafts(store.compile(module), tmp_path) == watch_drafts(
        pair.compile(store), tmp_path
    )


DFLASH_MODULES = {
    "enc.output_norm": "hidden_norm",
    "output_norm": "norm",
    "attn_norm": "input_layernorm",
    "ffn_norm": "post_attention_layernorm",
    "attn_output": "self_attn.o_proj",
    **{f"attn_{x}_norm": f"self_attn.{x}_norm" for x in "qk"},
    **{f"attn_{x}": f"self_attn.{x}_proj" for x in "qkv"},
    **{f"ffn_{x}": f"mlp.{x}_proj" for x in ["gate", "up", "down"]},
    "fc": "fc",
}


def test_a_block_drafters_folder(store, tmp_path):
    pair, folder = DRAFTED["block"], tmp_path / "dflash"
    tensors = {}
    for name in pair.drafter.tensors:
        module = next(module for module in DFLASH_MODULES if module in name)
        stored = name.replace("blk.", "layers.").replace(module, DFLASH_MODULES[module])
        values = pair.drafter.values(name)
        tensors[stored] = values.astype(np.float16) if values.ndim == 2 else values
    config = {
        "model_type": "qwen3",
        "architectures": ["DFlashDraftModel"],
        "block_size": 6,
        "dflash_config": {"mask_token_id": MASK_TOKEN, "target_layer_ids": [0, 1]},
        "num_target_layers": 3,
        "num_hidden_layers": Sizes.layers,
        "hidden_size": Sizes.width,
        "intermediate_size": Sizes.hidden,
        "num_attention_heads": Sizes.heads,
        "num_key_value_heads": Sizes.kv_heads,
        "head_dim": Sizes.head_size,
        "vocab_size": Sizes.vocabulary,
        "max_position_embeddings": Sizes.context,
        "rms_norm_eps": Sizes.epsilon,
        "rope_theta": Sizes.rope_base,
        "tie_word_embeddings": False,
    }
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(config))
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    artifacts = [store.compile(pair.model_file(store), "-md", folder), pair.compile(store)]
    assert_same_drafts(*(watch_drafts(artifact, tmp_path) for artifact in artifacts))

    def drafter_text(name, **keys):
        (folder / "config.json").write_text(json.dumps(config | keys))
        module = ingot("compile", DRAFTED[name].model_file(store), "-md", folder, *AS_MODULE)
        return module.stdout.split("@drafter")[1]

    assert drafter_text("block", is_causal=False) == drafter_text("block")
    assert "mask<causal>" in drafter_text("block", is_causal=True)
    assert "mask<causal>" not in drafter_text("block")
    # Gemma multiplies its embeddings by the root of its width.
    assert "9.7979" in drafter_text("block-windowed") and "9.7979" not in drafter_text("block")


@pytest.mark.heavy
@pytest.mark.sweep
def test_an_assistants_folder_matches_transformers(store, tmp_path):
    import torch
    import transformers

    # Every text fits the window: transformers lets a draft see two more keys than llama.cpp does.
    text_config = {
        "vocab_size": 320,
        "hidden_size": 128,
        "intermediate_size": 160,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 32,
        "global_head_dim": 64,
        "max_position_embeddings": 256,
        "sliding_window": 128,
        "layer_types": ["sliding_attention", "full_attention"],
        "hidden_size_per_layer_input": 0,
        "vocab_size_per_layer_input": 0,
    }

    def adjust(name, values):
        return values * 0.5 if name.endswith(("q_norm.weight", "k_norm.weight")) else values

    own = {"backbone_hidden_size": 128, "text_config": text_config | {"hidden_size": 64}}
    folders = [
        save_random_folder(tmp_path / "m", "gemma4_text", adjust, **text_config),
        save_random_folder(tmp_path / "assistant", "gemma4_assistant", adjust, **own),
    ]
    model, assistant = (
        transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
        for folder in folders
    )

    @torch.no_grad()
    def reference(text, draft):
        read = model.model(torch.tensor([text[:-1]]), return_shared_kv_states=True)
        state = read.last_hidden_state[:, -1:]
        for token in [text[-1], *draft[:-1]]:
            embedding = model.get_input_embeddings()(torch.tensor([[token]]))
            result = assistant(
                inputs_embeds=torch.cat([embedding, state], dim=-1),
                position_ids=torch.tensor([[len(text) - 1]]),
                shared_kv_states=read.shared_kv_states,
            )
            state = result.last_hidden_state
        return result.logits[0].numpy()

    # Some also have a table of integers, by which a CPU may skip most logits.
    tensors = safetensors.numpy.load_file(folders[1] / "model.safetensors")
    tensors["masked_embedding.token_ordering"] = np.arange(320)
    shutil.copytree(folders[1], tmp_path / "ordered")
    safetensors.numpy.save_file(tensors, tmp_path / "ordered" / "model.safetensors")
    drafts = watch_drafts(store.compile(folders[0], "-md", tmp_path / "ordered"), tmp_path)
    assert_drafts_match(drafts, reference)


def test_a_small_model_may_have_fewer_tokens(store, tmp_path):
    small = write_gguf(tmp_path / "small.gguf", families.llama(Sizes(vocabulary=316)))
    artifact = store.compile(DRAFTED["block"].model_file(store), "-md", small)
    prompt, sampled = [5, 319, 317], ["-n", 12, "--temp", 9, "--top-k", 0, "--seed", 1]
    drafted, plain = (
        artifact.run(prompt, *sampled, "--spec-type", kind) for kind in ["auto", "none"]
    )
    assert drafted.stdout == plain.stdout and "drafted tokens accepted" in drafted.stderr


BLOCK = DRAFTED["block"].drafter
REFUSED = {
    "drafts only for Gemma 4": ("block", DRAFTED["assistant"].drafter),
    "drafts for a model of width 128": (
        "assistant",
        families.gemma4_assistant(replace(GEMMA4, width=128), 64),
    ),
    "reads the input of layer 9, and the model has 3": (
        "block",
        BLOCK.changed({"target_layers": [1, 9]}),
    ),
    "leaves no token to draft": ("block", BLOCK.changed({"block_size": 1})),
    "'fc.weight' is missing": ("block", BLOCK.changed(tensors={"fc.weight": None})),
    "markov_w1.weight": (
        "block",
        BLOCK.changed(tensors={"markov_w1.weight": BLOCK.tensors["fc.weight"]}),
    ),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_drafter_that_does_not_fit_is_refused(store, tmp_path, message):
    name, drafter = REFUSED[message]
    keys = {"tokenizer.ggml.mask_token_id": MASK_TOKEN}
    path = write_gguf(tmp_path / "drafter.gguf", drafter, keys=keys)
    assert message in ingot_error(
        "compile", DRAFTED[name].model_file(store), "-md", path, *AS_MODULE
    )


def test_another_vocabulary_is_refused(store, tmp_path):
    small = random_model(TINY_LLAMA, tokenizer=True)
    tokens = sorted(small.vocabulary.ids(), key=small.vocabulary.ids().get)
    swapped = {"tokenizer.ggml.tokens": tokens[:40] + tokens[40:80][::-1] + tokens[80:]}
    path = write_gguf(tmp_path / "small.gguf", small, keys=swapped)
    model = store.gguf(TINY_LLAMA, tokenizer=True)
    assert "has another vocabulary" in ingot_error("compile", model, "-md", path, *AS_MODULE)


def test_a_drafter_is_no_model(store):
    assert "-md" in ingot_error("compile", DRAFTED["block"].drafter_file(store), *AS_MODULE)
