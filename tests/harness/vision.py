"""Gemma 3's image encoder in NumPy and f64, and a tiny random model that has one."""

import json
from dataclasses import dataclass

import numpy as np
import safetensors.numpy
import tokenizers

from .blueprint import Blueprint, matrix, norm, normal
from .gguf_file import write_gguf
from .hf_folder import write_folder
from .models import TINY_GEMMA3, random_model
from .once import make_once
from .pictures import pillow_pixels
from .reference import gelu, reference_logits
from .vocabulary import small_vocabulary

MARKER = "<start_of_image>"
SOFT_TOKEN = "<image_soft_token>"
CONTROLS = ["<start_of_turn>", "<end_of_turn>", MARKER, "<end_of_image>", SOFT_TOKEN]
# An mmproj file does not name its placeholder, so it has Gemma's own.
GGUF_PLACEHOLDER = 262144
MEANS = [0.4, 0.5, 0.6]
DEVIATIONS = [0.3, 0.25, 0.35]
EPSILON = 1e-6


@dataclass(frozen=True)
class Tower:
    """The defaults are tiny, with SigLIP's head size, and an image longer than the window."""

    size: int = 36
    patch: int = 6
    pooling: int = 2
    layers: int = 2
    width: int = 144
    heads: int = 2
    hidden: int = 80
    text_width: int = TINY_GEMMA3.width

    @property
    def side(self):
        return self.size // self.patch

    @property
    def tokens(self):
        return (self.side // self.pooling) ** 2

    def blueprint(self):
        """The keys and tensors of an mmproj file."""
        width = self.width
        keys = {
            "projector_type": "gemma3",
            "has_vision_encoder": True,
            "use_gelu": True,
            "vision.image_size": self.size,
            "vision.patch_size": self.patch,
            "vision.embedding_length": width,
            "vision.feed_forward_length": self.hidden,
            "vision.projection_dim": self.text_width,
            "vision.block_count": self.layers,
            "vision.attention.head_count": self.heads,
            "vision.attention.layer_norm_epsilon": EPSILON,
            "vision.image_mean": MEANS,
            "vision.image_std": DEVIATIONS,
        }
        if self.pooling != 4:
            keys["vision.projector.scale_factor"] = self.pooling

        biased = {"v.post_ln": norm(width)}
        biased["v.patch_embd"] = normal(width, 3, self.patch, self.patch, deviation=0.1)
        for layer in range(self.layers):
            parts = {f"attn_{name}": matrix(width, width, gain=1.3) for name in "qkv"}
            parts |= {"ln1": norm(width), "ln2": norm(width), "attn_out": matrix(width, width)}
            parts |= {"ffn_up": matrix(self.hidden, width), "ffn_down": matrix(width, self.hidden)}
            biased |= {f"v.blk.{layer}.{name}": weight for name, weight in parts.items()}
        tensors = {f"{name}.weight": weight for name, weight in biased.items()}
        tensors |= {f"{name}.bias": normal(weight.shape[0]) for name, weight in biased.items()}
        tensors["v.position_embd.weight"] = normal(self.side**2, width, deviation=1)
        tensors["mm.soft_emb_norm.weight"] = norm(width)
        tensors["mm.input_projection.weight"] = matrix(width, self.text_width)
        return Blueprint("clip", keys, tensors)


TINY_TOWER = Tower()


def image_rows(tower, pixels):
    """A row for each of the image's tokens."""
    values = tower.blueprint().values
    side, patch, pooled = tower.side, tower.patch, tower.side // tower.pooling

    def linear(x, name):
        weight = values(f"{name}.weight")
        return x @ weight.reshape(len(weight), -1).T + values(f"{name}.bias")

    def layer_norm(x, name):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + EPSILON)
        return x * values(f"{name}.weight") + values(f"{name}.bias")

    def attention(x, name):
        shape = (len(x), tower.heads, -1)
        q, k, v = (linear(x, f"{name}_{part}").reshape(shape) for part in "qkv")
        shares = np.exp(np.einsum("qhd,khd->hqk", q, k) / np.sqrt(q.shape[-1]))
        mixed = np.einsum("hqk,khd->qhd", shares / shares.sum(-1, keepdims=True), v)
        return linear(mixed.reshape(x.shape), f"{name}_out")

    x = ((pixels / 255 - MEANS) / DEVIATIONS).reshape(side, patch, side, patch, 3)
    x = linear(np.einsum("yaxbc->yxcab", x).reshape(side**2, -1), "v.patch_embd")
    x = x + values("v.position_embd.weight")
    for name in (f"v.blk.{layer}" for layer in range(tower.layers)):
        x = x + attention(layer_norm(x, f"{name}.ln1"), f"{name}.attn")
        x = x + linear(
            gelu(linear(layer_norm(x, f"{name}.ln2"), f"{name}.ffn_up")), f"{name}.ffn_down"
        )
    x = layer_norm(x, "v.post_ln").reshape(pooled, tower.pooling, pooled, tower.pooling, -1)
    x = x.mean(axis=(1, 3)).reshape(tower.tokens, -1)
    x = x / np.sqrt(np.mean(x * x, -1, keepdims=True) + EPSILON) * values("mm.soft_emb_norm.weight")
    return x @ values("mm.input_projection.weight")


def text_model():
    """Its vocabulary has Gemma's control tokens and, like Gemma's, merges line ends."""
    model = random_model(TINY_GEMMA3)
    merges = ["Ċ Ċ", "ĊĊ Ċ"]
    model.vocabulary = small_vocabulary(TINY_GEMMA3.vocabulary - len(merges) - len(CONTROLS))
    bpe, added = (model.vocabulary.tokenizer[name] for name in ["model", "added_tokens"])
    bpe["merges"] += merges
    for text in [merge.replace(" ", "") for merge in merges] + CONTROLS:
        bpe["vocab"][text] = len(bpe["vocab"])
    added += [added[0] | {"id": bpe["vocab"][text], "content": text} for text in CONTROLS]
    return model


TEXT_MODEL = text_model()
PLACEHOLDER = TEXT_MODEL.vocabulary.ids()[SOFT_TOKEN]


def prompt_tokens(text):
    """As Gemma 3's processor expands each marker."""
    whole = f"\n\n{MARKER}{SOFT_TOKEN * TINY_TOWER.tokens}<end_of_image>\n\n"
    tokenizer = tokenizers.Tokenizer.from_str(json.dumps(TEXT_MODEL.vocabulary.tokenizer))
    # The heavy tests have a version of the package from before this step.
    if hasattr(tokenizer, "compile"):
        tokenizer = tokenizer.compile()
    return list(tokenizer.encode(text.replace(MARKER, whole)).ids)


def logits_with_images(tokens, files, resample="bilinear", bidirectional=True):
    """The tiny model's logits. `files` are the bytes of the images at the placeholders."""
    count = TINY_TOWER.tokens
    begins = np.flatnonzero(np.equal(tokens, PLACEHOLDER))[::count]
    pixels = [pillow_pixels(data, TINY_TOWER.size, resample) for data in files]
    rows = {at: image_rows(TINY_TOWER, image) for at, image in zip(begins, pixels, strict=True)}
    spans = [(begin, begin + count) for begin in begins if bidirectional]
    return reference_logits(TEXT_MODEL, tokens, spans, image_rows=rows)


_FOLDER_NAMES = {
    "v.patch_embd": "v.embeddings.patch_embedding",
    "v.position_embd": "v.embeddings.position_embedding",
    "v.blk": "v.encoder.layers",
    "v.post_ln": "v.post_layernorm",
    ".ln": ".layer_norm",
    **{f"attn_{name}": f"self_attn.{name}_proj" for name in ["q", "k", "v", "out"]},
    "ffn_up": "mlp.fc1",
    "ffn_down": "mlp.fc2",
    "mm.input_projection.weight": "multi_modal_projector.mm_input_projection_weight",
    "mm.soft": "multi_modal_projector.mm_soft",
}


def write_vision_folder(folder, **processing):
    """The tiny model in the layout of Google's folders. `processing` changes the processor's."""
    tower, blueprint = TINY_TOWER, TINY_TOWER.blueprint()
    write_folder(folder, TEXT_MODEL, "F32")
    stored = safetensors.numpy.load_file(folder / "model.safetensors")
    tensors = {f"language_model.{name}": values for name, values in stored.items()}
    for name in blueprint.tensors:
        values = blueprint.values(name) - np.float32("soft_emb_norm" in name)
        for ours, theirs in _FOLDER_NAMES.items():
            name = name.replace(ours, theirs)
        tensors[f"vision_tower.vision_model{name[1:]}" if name[0] == "v" else name] = values
    safetensors.numpy.save_file(tensors, folder / "model.safetensors", metadata={"format": "pt"})

    ids = TEXT_MODEL.vocabulary.ids()
    config = {
        "model_type": "gemma3",
        "architectures": ["Gemma3ForConditionalGeneration"],
        "boi_token_index": ids[MARKER],
        "eoi_token_index": ids["<end_of_image>"],
        "image_token_index": PLACEHOLDER,
        "mm_tokens_per_image": tower.tokens,
        "text_config": json.loads((folder / "config.json").read_text()),
        "vision_config": {
            "model_type": "siglip_vision_model",
            "image_size": tower.size,
            "patch_size": tower.patch,
            "hidden_size": tower.width,
            "intermediate_size": tower.hidden,
            "num_attention_heads": tower.heads,
            "num_hidden_layers": tower.layers,
            "vision_use_head": False,
        },
    }
    processor = {
        "image_processor_type": "Gemma3ImageProcessor",
        "size": {"height": tower.size, "width": tower.size},
        "image_mean": MEANS,
        "image_std": DEVIATIONS,
        "resample": 2,
        "do_convert_rgb": None,
        "do_pan_and_scan": None,
    }
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "preprocessor_config.json").write_text(json.dumps(processor | processing))
    return folder


def vision_folder(store):
    return make_once(store.root / "gemma3-vision", write_vision_folder)


def vision_ggufs(store):
    """The text model and its mmproj file."""
    return (
        make_once(store.root / "gemma3-text.gguf", lambda path: write_gguf(path, TEXT_MODEL)),
        make_once(
            store.root / "mmproj.gguf", lambda path: write_gguf(path, TINY_TOWER.blueprint())
        ),
    )


def vision_artifact(store, target="gfx1201"):
    """gfx1201's is from the folder, and any other target's from the GGUF files."""
    if target == "gfx1201":
        return store.compile(vision_folder(store), target=target)
    model, mmproj = vision_ggufs(store)
    return store.compile(model, "--mmproj", mmproj, target=target)
