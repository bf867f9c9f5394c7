"""Tiny models, each with a drafter, and how tests see its drafts."""

from dataclasses import dataclass, replace

import numpy as np

from . import families
from .accuracy import BOUNDS, assert_accurate
from .blueprint import Blueprint, fixed
from .families import DeltaNet, Experts, Gemma4Sizes, Sizes
from .gguf_file import write_gguf
from .models import random_tokens
from .once import make_once
from .scripted import serve

MASK_TOKEN = 77


def redrawn(blueprint, share=1.0):
    """With other values, of which `share` replaces that much of the first."""
    random = np.random.default_rng(1)
    tensors = {
        name: fixed(
            (1 - share) * blueprint.values(name) + share * weight.draw(random), weight.is_matrix
        )
        for name, weight in blueprint.tensors.items()
    }
    return blueprint.changed(tensors=tensors)


@dataclass(frozen=True)
class Drafted:
    name: str
    model: Blueprint
    # For -md. Without one, the model has a draft layer, or else drafts are looked up.
    drafter: Blueprint | None = None
    matrices: str = "F16"

    @property
    def spec_type(self):
        return (
            "auto" if self.drafter or "nextn_predict_layers" in self.model.keys else "ngram-simple"
        )

    def model_file(self, store):
        path = store.root / f"drafted-{self.name}.gguf"
        return make_once(path, lambda new: write_gguf(new, self.model, self.matrices))

    def drafter_file(self, store):
        def write(path):
            keys = {"tokenizer.ggml.mask_token_id": MASK_TOKEN}
            write_gguf(path, self.drafter, self.matrices, keys=keys)

        return make_once(store.root / f"drafter-{self.name}.gguf", write)

    def compile(self, store, *flags, target="gfx1100"):
        drafter = ["-md", self.drafter_file(store)] if self.drafter else []
        return store.compile(self.model_file(store), *drafter, *flags, target=target)


RECURRENT = families.qwen35(Sizes(layers=3), DeltaNet())
EXPERTS = families.with_steady_routes(families.qwen35moe(Sizes(), DeltaNet(interval=2), Experts()))
WINDOWED = families.gemma3(Sizes(), window=8).changed({"attention.sliding_window_pattern": 2})
# Two layers of each kind have a cache, so reading any but the last would show.
GEMMA4 = Gemma4Sizes(layers=4, global_kv_heads=1)
_BLOCK = redrawn(families.dflash(Sizes(), target_layers=[1, 2], block=6))

DRAFTED = {
    pair.name: pair
    for pair in [
        Drafted("layers", families.with_draft_layer(RECURRENT)),
        Drafted("expert-layers", families.with_draft_layer(EXPERTS)),
        Drafted(
            "assistant", families.gemma4(GEMMA4), redrawn(families.gemma4_assistant(GEMMA4, 64))
        ),
        Drafted("block", families.qwen3(Sizes(layers=3)), _BLOCK),
        Drafted("block-recurrent", RECURRENT, _BLOCK),
        Drafted("block-windowed", WINDOWED, _BLOCK),
        Drafted("small-windowed", WINDOWED, redrawn(WINDOWED, 0.03)),
        Drafted("small-recurrent", RECURRENT, redrawn(RECURRENT, 0.03)),
        Drafted("lookup-windowed", WINDOWED),
        Drafted("lookup-recurrent", RECURRENT),
    ]
}
DRAFTED["layers-int8"] = replace(DRAFTED["layers"], name="layers-int8", matrices="Q8_0")


# With a filter the host sees each draft. In such heat, the noise that drafter and model share makes
# many drafts right.
WATCHED = {"allowed": list(range(Sizes.vocabulary)), "temperature": 6, "max_tokens": 24}


def watch_drafts(artifact, folder, **options):
    """Drafts after a prompt in chunks, among others, after a prefix-cache hit and preemption."""
    long, short = (WATCHED | {"prompt": random_tokens(Sizes, n, n), "seed": n} for n in [73, 40])
    waves = [[long], [short, long | {"seed": 1}]]
    options = {"step_tokens": 48, "most_drafts": 3, "shows_drafts": True} | options
    results = serve(artifact, folder, waves, **options)
    assert results[1]["replies"][1]["cached"] == 64
    assert all(reply["accepted"] > 3 for result in results for reply in result["replies"])
    drafts = [draft for result in results for draft in result["drafts"]]
    assert max(len(draft["tokens"]) for draft in drafts) == 3
    return drafts


def assert_drafts_match(drafts, reference, bound=BOUNDS["f16"]):
    expected = np.concatenate([reference(draft["text"], draft["tokens"]) for draft in drafts])
    found = np.concatenate([draft["logits"] for draft in drafts]).reshape(len(expected), -1)
    assert_accurate(found, expected[:, : found.shape[1]], bound)


def assert_same_drafts(found, expected):
    """For one model in two kinds of file."""
    assert [draft["tokens"] for draft in found] == [draft["tokens"] for draft in expected]
    logits = [np.concatenate([draft["logits"] for draft in each]) for each in [found, expected]]
    assert_accurate(*(rows.reshape(-1, Sizes.vocabulary) for rows in logits), BOUNDS["f16"])
