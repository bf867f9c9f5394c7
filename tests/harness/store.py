"""The models and artifacts of one test run, each made once."""

import hashlib

from .artifact import Artifact
from .commands import ingot
from .gguf_file import write_entries, write_gguf
from .hf_folder import write_folder
from .models import random_model
from .once import digest, make_once


class Store:
    """Tests share these files, so they copy one before they change it."""

    def __init__(self, root):
        self.root = root

    def gguf(self, config, matrices="F16", tokenizer=False):
        """A random model as a GGUF file."""

        def write(path):
            write_gguf(path, random_model(config, tokenizer=tokenizer), matrices)

        name = f"{config.architecture}-{matrices}-{digest(config, tokenizer)}.gguf"
        return make_once(self.root / name, write)

    def folder(self, config, dtype="BF16", tokenizer=False):
        """A random model as a Hugging Face folder."""

        def write(path):
            write_folder(path, random_model(config, tokenizer=tokenizer), dtype)

        name = f"{config.architecture}-{dtype}-{digest(config, tokenizer)}"
        return make_once(self.root / name, write)

    def module(self, text, tensors):
        """The arguments that name a module and its weights, which are `(blocks, ggml type)`."""
        contents = [
            (name, hashlib.sha256(blocks.tobytes()).digest())
            for name, (blocks, _) in tensors.items()
        ]
        stem = self.root / digest(text, contents)
        module = make_once(stem.with_suffix(".mlir"), lambda path: path.write_text(text))
        weights = make_once(
            stem.with_suffix(".gguf"), lambda path: write_entries(path, None, tensors, "any")
        )
        return module, "--weights", weights

    def compile(self, model, *flags, target="gfx1100", env=None):
        def build(path):
            ingot("compile", model, "--target", target, *flags, "-o", path, env=env)

        name = f"{digest(model, flags, target, env)}.ingot"
        return Artifact(make_once(self.root / name, build))
