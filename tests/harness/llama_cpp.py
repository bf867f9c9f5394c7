"""llama.cpp's logits and greedy tokens, from conda-forge's libllama."""

from pathlib import Path

import numpy as np

from .commands import run
from .gguf_file import weight_type
from .needs import need_peer
from .once import kept_between_runs
from .paths import llvm_tool

# From this many tokens in a step on, this build dequantizes the weights and calls BLAS.
BLAS_TOKENS = 32
_ONE_THREAD = {"OMP_NUM_THREADS": 1, "MKL_NUM_THREADS": 1}


def _driver(name="LlamaCppLogits"):
    source = Path(__file__).with_name(f"{name}.cpp")
    header = need_peer("include/llama.h")
    libraries = need_peer("lib/libllama.so").parent

    def build(path):
        linking = [libraries / "libllama.so", f"-Wl,-rpath,{libraries}", "-fuse-ld=lld"]
        run(llvm_tool("clang++"), "-std=c++20", source, "-I", header.parent, *linking, "-o", path)

    return kept_between_runs(name, [source, header], build)


def _rows(model, tokens, extra_rows, ctk, ctv, ubatch):
    types = [weight_type(name).value for name in (ctk, ctv)]
    result = run(_driver(), model, *types, ubatch, extra_rows, *tokens, text=False, env=_ONE_THREAD)
    return np.frombuffer(result.stdout, np.float32).reshape(len(tokens) + extra_rows, -1)


def logits(model, tokens, ctk="f16", ctv="f16", round_activations=True):
    """The logits of every position, for the GGUF file `model`.

    llama.cpp's own kernels round activations to suit the weights: to int8 for quantized ones. With
    `round_activations` off it multiplies in f32 instead.
    """
    if round_activations:
        return _rows(model, tokens, 0, ctk, ctv, BLAS_TOKENS // 2)
    assert len(tokens) >= BLAS_TOKENS
    return _rows(model, tokens, 0, ctk, ctv, len(tokens))


def greedy_tokens(model, tokens, count, ctk="f16", ctv="f16"):
    """The next `count` tokens. An end token does not stop it."""
    return _rows(model, tokens, count - 1, ctk, ctv, len(tokens))[-count:].argmax(axis=-1).tolist()


def draft_layer_logits(model, tokens, states):
    """The draft layer's logits at every position. `states` are those of the positions before."""
    rows = np.asarray(states, np.float32).tobytes()
    result = run(_driver("LlamaCppDraft"), model, *tokens, stdin=rows, text=False, env=_ONE_THREAD)
    return np.frombuffer(result.stdout, np.float32).reshape(len(tokens), -1)
