"""Tiny files that take the place of those which the manual's commands name."""

import json
import re
import shutil
from dataclasses import replace

import numpy as np

from harness import BUILD, ROOT, ingot
from harness.encoder import write_encoder
from harness.gguf_file import write_gguf
from harness.models import TINY_LLAMA, random_model
from harness.once import make_once
from harness.packages import package
from harness.pictures import picture, saved
from harness.styled_decoders import VOCABULARY, Dynamo
from harness.vision import vision_ggufs
from harness.vocabulary import small_vocabulary

CONFIG = replace(TINY_LLAMA, context=8192)


def terse_gguf(store):
    """A model that ends every reply at once, since most commands set no limit."""

    def write(path):
        model = random_model(CONFIG, tokenizer=True)
        model.weights["token_embd.weight"][:, 0] = 100
        model.weights["output_norm.weight"][0] = 1
        model.weights["output.weight"][model.vocabulary.ids()["<|im_end|>"], 0] = 3
        write_gguf(path, model, "Q8_0")

    return make_once(store.root / "terse.gguf", write)


def copy_of(find):
    return lambda store, path: shutil.copyfile(find(store), path)


def link_to(target):
    return lambda _, path: path.symlink_to(target)


def text(content):
    return lambda _, path: path.write_text(content)


def array(values):
    return lambda _, path: np.save(path, np.array(values, np.int64))


def module(store, path):
    ingot("compile", terse_gguf(store), "--prefix-lm", "--emit", "llm", "-o", path)


def onnx_decoder(_, path):
    path.parent.mkdir()
    Dynamo().build().save(path)
    vocabulary = small_vocabulary(VOCABULARY)
    path.with_name("tokenizer.json").write_text(json.dumps(vocabulary.tokenizer))
    path.with_name("tokenizer_config.json").write_text(json.dumps(vocabulary.settings))


def onnx_encoder(_, path):
    path.parents[1].mkdir()
    write_encoder(path.parent)


def build_folder(store, path):
    """The real one, but for the packages, which tests do not write there."""
    (path / "packages").mkdir(parents=True)
    for entry in BUILD.iterdir():
        if entry.name != "packages":
            (path / entry.name).symlink_to(entry)
    for component in ["runtime", "compiler"]:
        shutil.copy(package(store, component, "tar.gz"), path / "packages")


def scripts(store, path):
    """They take the folder above them for the checkout."""
    for name in ["scripts", "tests", ".venv"]:
        path.with_name(name).symlink_to(ROOT / name)
    provide(store, path.parent, "build")


# Each function takes the store and the path to write.
STAND_INS = {
    "model.gguf": copy_of(terse_gguf),
    "llama-2.gguf": copy_of(terse_gguf),
    "small.gguf": copy_of(terse_gguf),
    "model.ingot": copy_of(lambda store: store.compile(terse_gguf(store)).path),
    "gemma-3-4b-it-Q4_K_M.gguf": copy_of(lambda store: vision_ggufs(store)[0]),
    "mmproj-model-f16.gguf": copy_of(lambda store: vision_ggufs(store)[1]),
    "invoice.png": lambda _, path: path.write_bytes(saved(picture(20, 31, 1))),
    "edited.mlir": module,
    "smol/model.onnx": onnx_decoder,
    "all-MiniLM-L6-v2/onnx/model.onnx": onnx_encoder,
    "ids.npy": array([[2, 5, 3]]),
    "mask.npy": array([[1, 1, 1]]),
    "types.npy": array([[0, 0, 0]]),
    "hello.txt": text("Hello world"),
    "story.txt": text("Once upon a time"),
    "wiki.test.raw": text("1 2 3 4 5 " * 110),
    "build": build_folder,
    "examples": link_to(ROOT / "examples"),
    "scripts": scripts,
}


def provide(store, folder, command):
    """Writes the files that a command names, unless an earlier command did, or this one will."""
    inputs = re.sub(r"\s-o\s+\S+", "", command)
    for name, write in STAND_INS.items():
        is_named = re.search(rf"(^|[\s=\"'@]|\./|\$PWD/){re.escape(name)}(?![\w.-])", inputs)
        if is_named and not (folder / name).exists():
            write(store, folder / name)
