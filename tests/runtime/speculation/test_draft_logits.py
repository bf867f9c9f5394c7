"""Each drafter's own logits, as it has them between real rounds, match a reference."""

import numpy as np
import pytest

from harness import llama_cpp
from harness.accuracy import BOUNDS, Error, assert_accurate
from harness.cases import cases
from harness.draft_reference import Network, assistant_logits, block_logits
from harness.drafters import DRAFTED, MASK_TOKEN, WATCHED, assert_drafts_match, watch_drafts
from harness.families import Sizes
from harness.gguf_file import copy_gguf
from harness.scripted import serve
from harness.tiny_models import TOKENS, exact_llama_cpp_logits


def as_f32(path, folder):
    """llama.cpp rounds activations to suit any other type."""
    tensors = {f"{name}.weight": values for name, values in Network(path).weights.items()}
    tensors = {name: values for name, values in tensors.items() if values.ndim > 1}
    return copy_gguf(path, folder / "f32.gguf", tensors=tensors)


def exact_logits(path, tokens):
    return llama_cpp.logits(path, tokens, "f32", "f32", round_activations=False)


def draft_layer_reference(path):
    # The vocabulary is wider than the model, so logits tell the state that they came from.
    inverse = np.linalg.pinv(Network(path).weights["output"].astype(np.float64)).T

    def reference(text, draft):
        states = exact_logits(path, text[:-1]) @ inverse
        states = np.vstack([np.zeros_like(states[0]), states])
        for count in range(len(draft)):
            logits = llama_cpp.draft_layer_logits(path, text + draft[:count], states)[-1:]
            states = np.vstack([states, logits @ inverse])
        return logits

    return reference


LAYERS = [
    *[("layers", target) for target in ["gfx1100", "gfx942", "gfx1030", "gfx1201", "sm_90"]],
    ("expert-layers", "gfx942"),
    ("layers-int8", "gfx1100"),
]


@pytest.mark.parametrize(("name", "target"), cases(LAYERS, [LAYERS[0], *LAYERS[-2:]]))
def test_a_draft_layer_matches_llama_cpp(store, tmp_path, name, target):
    pair = DRAFTED[name]
    flags = ["--draft-vocab", 256] if name == "layers-int8" else []
    drafts = watch_drafts(pair.compile(store, *flags, target=target), tmp_path)
    assert len(drafts[0]["logits"]) == (256 if flags else Sizes.vocabulary)
    reference = draft_layer_reference(as_f32(pair.model_file(store), tmp_path))
    assert_drafts_match(drafts[::3], reference, BOUNDS["int8" if flags else "f16"])


@pytest.mark.parametrize("name", ["small-windowed", "small-recurrent"])
def test_a_small_model_matches_llama_cpp(store, tmp_path, name):
    path = DRAFTED[name].drafter_file(store)
    drafts = watch_drafts(DRAFTED[name].compile(store), tmp_path)
    assert_drafts_match(drafts, lambda text, draft: exact_logits(path, text + draft[:-1])[-1:])


def networks(store, name):
    """The reference's model is first held against llama.cpp's."""
    path = DRAFTED[name].model_file(store)
    target = Network(path)
    logits = target.head(target.norm(target.read(TOKENS)[0][-1], "output_norm"))
    if target.is_gemma:
        cap = target.key("final_logit_softcapping")
        logits = cap * np.tanh(logits / cap)
    assert_accurate(logits, exact_llama_cpp_logits(path), Error(0.003, 1e-6))
    return target, Network(DRAFTED[name].drafter_file(store))


TARGETS = cases(["gfx1100", "gfx942", "gfx1030", "gfx1201", "sm_90"], ["gfx1100"])


@pytest.mark.parametrize("target", TARGETS)
def test_the_assistant_matches_numpy(store, tmp_path, target):
    both = networks(store, "assistant")
    drafts = watch_drafts(DRAFTED["assistant"].compile(store, target=target), tmp_path)
    assert_drafts_match(drafts, lambda text, draft: assistant_logits(*both, text, draft))


@pytest.mark.parametrize("target", TARGETS)
def test_a_block_matches_numpy(store, tmp_path, target):
    both = networks(store, "block")
    drafts = watch_drafts(DRAFTED["block"].compile(store, target=target), tmp_path)
    assert_drafts_match(
        drafts, lambda text, draft: block_logits(*both, text, len(draft), MASK_TOKEN)
    )


@pytest.mark.parametrize("name", ["layers", "assistant", "block", "small-recurrent"])
def test_one_graph_makes_the_drafts_that_the_host_has_seen(store, tmp_path, name):
    watched = WATCHED | {"prompt": TOKENS}
    unseen = {key: value for key, value in watched.items() if key != "allowed"}
    first, second = (
        serve(DRAFTED[name].compile(store), tmp_path, [[request]], shows_drafts=True)[0]
        for request in [watched, unseen]
    )
    assert first["drafts"] and not second["drafts"]
    assert first["replies"] == second["replies"]
