"""The demo model as a GGUF, which the tests write from the published safetensors."""

from pathlib import Path

import tokenizers

from .gguf_file import write_gguf
from .hf_folder import read_folder
from .needs import demo_model_folder
from .once import kept_between_runs
from .vocabulary import read_vocabulary


def demo_gguf(matrices="Q8_0"):
    folder = demo_model_folder()

    def write(path):
        model = read_folder(folder)
        model.vocabulary = read_vocabulary(folder, pre_tokenizer="smollm")
        write_gguf(path, model, matrices)

    writers = ["blueprint", "demo", "families", "gguf_file", "hf_folder", "models", "vocabulary"]
    sources = [folder / "config.json", *[Path(__file__).with_stem(name) for name in writers]]
    return kept_between_runs(f"demo-{matrices}.gguf", sources, write)


def demo_tokens(text):
    """The ids that the model's own tokenizer gives."""
    tokenizer = tokenizers.Tokenizer.from_file(str(demo_model_folder() / "tokenizer.json"))
    return tokenizer.compile().encode(text).ids
