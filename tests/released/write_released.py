"""Adds the artifacts of a new format version. Run it with PYTHONPATH=tests."""

import lzma
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import tokenizers

from harness import families, plain_graphs, vision
from harness.gguf_file import write_gguf
from harness.models import TINY_LLAMA, random_model
from harness.pictures import picture, saved
from harness.reference import reference_logits
from harness.store import Store
from harness.tiny_models import TOKENS, exact_llama_cpp_logits

FOLDER = Path(__file__).parent
CONFIG = replace(TINY_LLAMA, width=64, heads=2, hidden=64, tied=True)
TEXT = "the sky is blue"
SPLITS = {"": [], "-tensors": ["--tensor-parallel", 2], "-layers": ["--layer-split", "1,1"]}
GRAPH = """
lookup (int64[batch, length] ids) => (float[batch, length, 8] shares) {
    rows = Gather(table, ids)
    scores = MatMul(rows, weight)
    shares = Softmax(scores)
}"""


def keep(artifact, folder, suffix):
    version = artifact.inspect()["format_version"]
    with (folder / f"format-{version}{suffix}.ingot.xz").open("xb") as file:
        file.write(lzma.compress(artifact.path.read_bytes(), preset=9))


def expect(path, **arrays):
    """The first version's values stay, so that a later model must be the same."""
    if not path.exists():
        np.savez_compressed(path, **arrays)


def write_llama(store):
    tokenizer = tokenizers.Tokenizer.from_file(
        str(store.folder(CONFIG, tokenizer=True) / "tokenizer.json")
    )
    tokens = tokenizer.compile().encode(TEXT, add_special_tokens=False).ids
    logits = reference_logits(random_model(CONFIG), tokens).astype(np.float32)
    expect(FOLDER / "expected.npz", text=TEXT, tokens=tokens, logits=logits)
    model = store.gguf(CONFIG, "F32", tokenizer=True)
    for suffix, flags in SPLITS.items():
        keep(store.compile(model, "--self-test", *flags), FOLDER, suffix)


def write_hybrid(store):
    sizes = families.Sizes(width=64, hidden=64, tied=True)
    blueprint = families.qwen35(sizes, families.DeltaNet(interval=2))
    model = write_gguf(store.root / "hybrid.gguf", blueprint)
    expect(FOLDER / "kinds/hybrid.npz", tokens=TOKENS[:8], logits=exact_llama_cpp_logits(model)[:8])
    keep(store.compile(model), FOLDER / "kinds", "-hybrid")


def write_images(store):
    png, text = saved(picture(20, 31)), f"Is {vision.MARKER} blue?"
    logits = vision.logits_with_images(vision.prompt_tokens(text), [png]).astype(np.float32)
    expect(FOLDER / "kinds/images.npz", text=text, png=np.frombuffer(png, np.uint8), logits=logits)
    keep(store.compile(vision.vision_folder(store)), FOLDER / "kinds", "-images")


def write_graph(store):
    weights = {"table": plain_graphs.normal(1, 10, 32), "weight": plain_graphs.normal(2, 32, 8) / 6}
    model = plain_graphs.parse(GRAPH, **weights)
    inputs = {"ids": np.array([[3, 0, 9], [1, 1, 4]], np.int64)}
    expect(FOLDER / "kinds/graph.npz", **inputs, **plain_graphs.runtime_outputs(model, inputs))
    keep(store.compile(plain_graphs.saved(model, store.root)), FOLDER / "kinds", "-graph")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as root:
        for write in [write_llama, write_hybrid, write_images, write_graph]:
            write(Store(Path(root)))
