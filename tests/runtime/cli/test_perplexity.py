"""`ingot perplexity`, against llama-perplexity and NumPy."""

import re
import tempfile
from dataclasses import replace

import gguf
import numpy as np
import pytest

from harness import ROOT, ingot, ingot_error, need_peer, run
from harness.demo import demo_gguf
from harness.gguf_file import write_gguf
from harness.models import TINY_LLAMA, random_model

ONE_THREAD = {"OMP_NUM_THREADS": 1, "MKL_NUM_THREADS": 1}
TEXT = "The spelling <|im_end|> is plain text here.\n" + (ROOT / "LICENSE").read_text()
STORY = ROOT / "tests/runtime/cli/prose.txt"
# Wide enough for blocks of 256 in every matrix.
WIDE_LLAMA = replace(TINY_LLAMA, width=512, heads=8, head_size=64, hidden=768, context=512)


def figures(output):
    """The perplexity after each chunk, then the final one and its uncertainty."""
    final = re.search(r"Final estimate: PPL = ([\d.]+) \+/- ([\d.]+)", output)
    return [float(value) for value in [*re.findall(r"\[\d+\]([\d.]+),", output), *final.groups()]]


def our_figures(artifact, text, *flags):
    return figures(ingot("perplexity", artifact.path, "--device", "sim", "-f", text, *flags).stdout)


def saved_surprises(path):
    """Each chunk's negative log-likelihoods, from the tokens and the distributions that
    llama-perplexity saved. A distribution is a step, a least value and 16-bit multiples."""
    context, vocabulary, chunks = np.fromfile(path, np.int32, 3, offset=8)
    tokens = np.fromfile(path, np.int32, chunks * context, offset=20).reshape(chunks, -1)
    row = [("step", "f4"), ("least", "f4"), ("levels", "u2", vocabulary + vocabulary % 2)]
    rows = np.fromfile(path, row, offset=20 + tokens.nbytes).reshape(chunks, -1)
    levels = np.take_along_axis(rows["levels"], tokens[:, -rows.shape[1] :, None], axis=2)
    return -(rows["step"] * levels[..., 0] + rows["least"]).astype(np.float64)


def their_figures(model, text, *flags):
    """Not from its output: on a busy machine it exits before its log's thread has written that."""
    with tempfile.NamedTemporaryFile() as saved:
        options = ["-t", 1, "--no-warmup", "--save-all-logits", saved.name, *flags]
        run(need_peer("bin/llama-perplexity"), "-m", model, "-f", text, *options, env=ONE_THREAD)
        surprises = saved_surprises(saved.name)
    running = [np.exp(surprises[: chunk + 1].mean()) for chunk in range(len(surprises))]
    return [*running, running[-1], running[-1] * surprises.std() / np.sqrt(surprises.size - 1)]


@pytest.fixture
def text(tmp_path):
    path = tmp_path / "text.txt"
    path.write_text(TEXT)
    return path


@pytest.fixture
def tiny(store):
    return store.gguf(TINY_LLAMA, tokenizer=True)


@pytest.mark.parametrize("step", [512, 19])
def test_every_figure_is_llama_cpps(store, tiny, text, step):
    flags = ["-c", 64, "--chunks", 3]
    ours = our_figures(store.compile(tiny), text, *flags, "-ub", step)
    assert len(ours) == 3 + 2
    np.testing.assert_allclose(ours, their_figures(tiny, text, *flags), rtol=3e-3)


def test_each_chunk_starts_with_bos(store, tiny, text, tmp_path):
    model = tmp_path / "bos.gguf"
    model.write_bytes(tiny.read_bytes())
    reader = gguf.GGUFReader(model, "r+")
    reader.fields["tokenizer.ggml.add_bos_token"].parts[-1][0] = True
    reader.data.flush()
    # In chunks this short, the first token weighs enough to show.
    flags = ["-c", 8, "-b", 8, "--chunks", 4]
    ours = our_figures(store.compile(model), text, *flags[:2], *flags[4:])
    np.testing.assert_allclose(ours, their_figures(model, text, *flags), rtol=3e-3)


def test_a_text_saved_on_windows_scores_the_same(store, tiny, text, tmp_path):
    saved = tmp_path / "windows.txt"
    saved.write_bytes(b"\xef\xbb\xbf" + TEXT.replace("\n", "\r\n").encode())
    flags = ["-c", 64, "--chunks", 1]
    artifact = store.compile(tiny)
    assert our_figures(artifact, saved, *flags) == our_figures(artifact, text, *flags)


def test_what_cannot_be_scored_is_refused(store, tiny, text, tmp_path):
    command = ["perplexity", store.compile(tiny).path, "--device", "sim"]
    assert "--file is required" in ingot_error(*command, status=2)
    assert "'2' is not a number from 3" in ingot_error(*command, "-f", text, "-c", 2, status=2)
    assert "at most 256" in ingot_error(*command, "-f", text, "-c", 257)
    assert "absent.txt" in ingot_error(*command, "-f", tmp_path / "absent.txt")
    text.write_text("Too short.")
    assert "chunks of 256 need at least 512" in ingot_error(*command, "-f", text)
    bare = store.compile(store.gguf(TINY_LLAMA)).path
    assert "has no tokenizer" in ingot_error("perplexity", bare, "--device", "sim", "-f", text)


def assert_within_a_percent(store, source, mix, target, folder):
    """Returns the types of the quantized model's matrices."""
    model = folder / f"{mix}.gguf"
    run(need_peer("bin/llama-quantize"), source, model, mix, 1, env=ONE_THREAD)
    ours = our_figures(store.compile(model, target=target), STORY, "--chunks", 2)[-2]
    theirs = their_figures(model, STORY, "--chunks", 2)[-2]
    print(f"{mix} on {target}: {ours}; llama.cpp: {theirs}")
    assert ours == pytest.approx(theirs, rel=0.01)
    return {tensor.tensor_type.name for tensor in gguf.GGUFReader(model).tensors}


@pytest.mark.sweep
@pytest.mark.parametrize("target", ["gfx1100", "gfx942"])
@pytest.mark.parametrize(
    ("mix", "types"),
    [("Q4_K_M", {"Q4_K", "Q6_K"}), ("IQ4_XS", {"IQ4_XS"}), ("IQ3_S", {"IQ3_S"})],
)
def test_a_wide_random_model_in_a_mix(store, tmp_path, mix, types, target):
    source = write_gguf(tmp_path / "f16.gguf", random_model(WIDE_LLAMA, tokenizer=True))
    assert types <= assert_within_a_percent(store, source, mix, target, tmp_path)


@pytest.mark.sweep
@pytest.mark.parametrize("mix", ["Q4_K_M", "IQ4_XS", "IQ3_M"])
def test_the_demo_model_in_a_mix(store, tmp_path, mix):
    assert_within_a_percent(store, demo_gguf("F16"), mix, "gfx1100", tmp_path)
