"""`ingot run`, `tokenize` and `inspect` on tiny models."""

import json
import os
import subprocess

import numpy as np
import pytest
from gguf.vocab import bytes_to_unicode

from harness import ingot, ingot_error, program
from harness.artifact_file import ArtifactFile
from harness.gguf_file import write_gguf
from harness.models import TINY_GEMMA3, TINY_LLAMA, random_model, random_tokens
from harness.vocabulary import small_vocabulary

PROMPT = random_tokens(TINY_LLAMA, 5)
IDS = small_vocabulary(TINY_LLAMA.vocabulary).ids()
GREEDY = ["--device", "sim", "--temp", 0]


@pytest.fixture(scope="module")
def model(store):
    return store.gguf(TINY_LLAMA, "Q8_0", tokenizer=True)


# The self-test lets the tests of `ingot verify` share these two artifacts.
@pytest.fixture(scope="module")
def llama(store, model):
    return store.compile(model, "--self-test")


@pytest.fixture(scope="module")
def gemma(store):
    return store.compile(store.gguf(TINY_GEMMA3, "Q8_0", tokenizer=True), "--self-test")


def tokenize(path, text, *flags):
    return json.loads(ingot("tokenize", path, "-p", text, *flags).stdout)


def steps_of(path):
    return json.loads(path.read_bytes())["steps"]


def test_the_simulator_is_named_as_such(llama):
    message = llama.run(PROMPT, "-n", 0).stderr
    assert "gfx1100" in message and "simulator is not a GPU" in message


def test_graphs_change_no_token(llama):
    graph, plain = llama.stats(PROMPT, 3), llama.stats(PROMPT, 3, "--no-graph")
    assert [step["graph"] for step in graph["steps"]] == [False, True, True]
    assert [step["graph"] for step in plain["steps"]] == [False, False, False]
    assert [step["launches"] for step in graph["steps"]] == [
        step["launches"] for step in plain["steps"]
    ]
    assert llama.greedy_tokens(PROMPT, 20) == llama.greedy_tokens(PROMPT, 20, "--no-graph")


def test_a_graph_can_be_the_very_first_step(llama):
    np.testing.assert_array_equal(
        llama.logits(PROMPT, "-ub", 1), llama.logits(PROMPT, "-ub", 1, "--no-graph")
    )


def test_stats_describe_each_step(llama):
    stats = llama.stats(random_tokens(TINY_LLAMA, 15), 2, "-ub", 7)
    assert stats["device"] == "sim:gfx1100"
    assert [(step["phase"], step["tokens"]) for step in stats["steps"]] == [
        ("prefill", 7),
        ("prefill", 7),
        ("decode", 1),
        ("decode", 1),
    ]
    launches = stats["steps"][-1]["launches"]
    assert all(launch["instructions"] for launch in launches)
    for role, kind in [("linear", "weights"), ("attention", "cache")]:
        assert sum(each["bytes_loaded"][kind] for each in launches if each["role"] == role) > 0


def test_a_window_frees_its_pages(gemma):
    groups = gemma.inspect()["cache_groups"]
    steps = gemma.stats(random_tokens(TINY_GEMMA3, 200), 1, "-ub", 20)["steps"]
    assert sorted(group["keep_last"] or 0 for group in groups) == [0, TINY_GEMMA3.window]
    for index, group in enumerate(groups):
        size = group["page_tokens"]
        for number, step in enumerate(steps):
            oldest = max(0, 20 * number - TINY_GEMMA3.window + 1) if group["keep_last"] else 0
            pages = {key // size for key in range(oldest, 20 * (number + 1))}
            assert step["pages_in_use"][index] == len(pages)


def test_page_numbers_change_no_bit(llama):
    tokens = random_tokens(TINY_LLAMA, 70)
    expected = llama.logits(tokens, "--page-order", "ascending")
    np.testing.assert_array_equal(llama.logits(tokens, "--page-order", "Shuffled"), expected)

    [group] = llama.inspect()["cache_groups"]
    pool_tokens = (10 << 30) // group["page_bytes"] * group["page_tokens"]
    flags = ["--page-order", "descending", "--kv-tokens", pool_tokens]
    far = llama.logits(tokens, *flags, env={"INGOT_SIM_MEMORY": 12 << 10})
    np.testing.assert_array_equal(far, expected)


def test_sampling_follows_its_flags(llama):
    def sample(*flags):
        return llama.run(PROMPT, "-n", 8, "--ignore-eos", *flags).stdout

    greedy = sample("--temp", 0)
    assert sample("--seed", 1) == sample("--seed", 1) != sample("--seed", 2)
    assert sample("--seed", 1) != greedy
    assert sample("--temp", 5, "--temp", 0) == greedy
    for flags in [("--top-k", 1), ("--top-p", 0), ("--min-p", 1)]:
        assert sample("--seed", 1, "--temp", 5, *flags) == greedy


def test_generation_stops_when_the_context_or_the_pool_is_full(llama):
    flags = ["--temp", 0, "--ignore-eos"]
    result = llama.run(random_tokens(TINY_LLAMA, TINY_LLAMA.context - 3), "-n", 9, *flags)
    assert len(result.stdout.split(",")) == 3
    assert "context of 256 tokens is full" in result.stderr

    page = llama.inspect()["cache_groups"][0]["page_tokens"]
    tokens = random_tokens(TINY_LLAMA, page - 2)
    result = llama.run(tokens, "--kv-tokens", page, *flags)
    assert len(result.stdout.split(",")) == 3
    assert "KV cache is full" in result.stderr
    assert "--kv-tokens" in llama.run(tokens, "--kv-tokens", page, "-n", 4, status=1).stderr


def test_a_failure_leaves_output_files_alone(llama, tmp_path):
    logits, stats = tmp_path / "logits.npy", tmp_path / "stats.json"
    for path in (logits, stats):
        path.write_text("old")
    flags = ["--logits", logits, "--stats", stats, "-ub", 2]
    llama.run(PROMPT, *flags, status=1, env={"INGOT_SIM_FAIL_LAUNCH": 20})
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "logits.npy": "old",
        "stats.json": "old",
    }
    assert "something else" in llama.run(PROMPT, "--logits", llama.path, status=1).stderr


def test_bad_prompts_are_named(llama, store):
    message = llama.run([1] * 257, status=1).stderr
    assert "257 tokens" in message and "holds 256" in message
    assert "token 320" in llama.run([1, 320], status=1).stderr
    assert "empty" in ingot_error("run", llama.path, "-p", "", *GREEDY)
    assert "absent.txt" in ingot_error("run", llama.path, "-f", "absent.txt", *GREEDY)
    assert "64 MiB" in ingot_error("run", llama.path, "-f", "/dev/zero", *GREEDY)
    bare = store.compile(store.gguf(TINY_LLAMA, "Q8_0"))
    assert "--tokens" in ingot_error("run", bare.path, "-p", "hi", *GREEDY)


def test_a_closed_stdout_is_an_error_and_no_signal(llama):
    reader, writer = os.pipe()
    os.close(reader)
    command = [program("ingot"), "run", llama.path, "--device", "sim", "--tokens", "1", "-n", "2"]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert result.returncode == 1 and b"stdout" in result.stderr


@pytest.mark.parametrize(
    "saved", [b"-ub\n\nthe", b"-ub\n\nthe\n", b"\xef\xbb\xbf-ub\r\n\r\nthe\r\n"]
)
def test_a_prompt_file_reads_as_the_clean_text(llama, tmp_path, saved):
    (tmp_path / "prompt.txt").write_bytes(saved)
    flags = ["-n", 0, "--logits", "out.npy", *GREEDY]
    ingot("run", llama.path, "-f", "prompt.txt", *flags, cwd=tmp_path)
    expected = llama.logits(tokenize(llama.path, "-ub\n\nthe"))
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), expected)


def test_utf16_is_named(llama, tmp_path):
    (tmp_path / "prompt.txt").write_text("hello", encoding="utf-16")
    assert "UTF-16" in ingot_error("run", llama.path, "-f", tmp_path / "prompt.txt", *GREEDY)


def scripted(store, folder, script):
    """An artifact whose greedy output after each token of `script` is the next one."""
    model = random_model(TINY_LLAMA, tokenizer=True)
    for name, values in model.weights.items():
        values[:] = 1 if "norm" in name else 0
    for channel, (token, following) in enumerate(zip(script, script[1:], strict=False)):
        model.weights["token_embd.weight"][token, channel] = 1
        model.weights["output.weight"][following, channel] = 1
    write_gguf(folder / "scripted.gguf", model, "Q8_0")
    return store.compile(folder / "scripted.gguf")


def test_text_is_whole_characters_and_stops_at_every_end_token(store, tmp_path):
    script = [IDS[bytes_to_unicode()[byte]] for byte in b"a" + "🚀".encode() + b"\x81bc"]
    artifact = scripted(store, tmp_path, [*script, IDS["<|im_end|>"], IDS["d"]])

    def output(path, *flags):
        return ingot("run", path, "-p", "a", *GREEDY, *flags, text=False).stdout.decode()

    assert output(artifact.path) == "🚀\ufffdbc\n"
    assert output(artifact.path, "-n", 3) == "\ufffd\n"
    assert artifact.run(script[-2:], "--temp", 0).stdout == f"{IDS['<|im_end|>']}\n"
    assert IDS["<|im_end|>"] not in artifact.greedy_tokens(script[-2:], 3)

    edited = ArtifactFile(artifact.path)
    edited.header["vocabulary"]["end_of_generation"].append(IDS["c"])
    assert output(edited.write(tmp_path / "two_ends.ingot")) == "🚀\ufffdb\n"


def test_chat_wraps_the_prompt_in_the_template(llama, tmp_path):
    flags = ["-n", 0, "--logits", tmp_path / "out.npy", *GREEDY]
    ingot("run", llama.path, "--chat", "-sys", "be", "-p", "-ub", *flags)
    text = "<|im_start|>system\nbe<|im_end|>\n<|im_start|>user\n-ub<|im_end|>\n"
    expected = llama.logits(tokenize(llama.path, text + "<|im_start|>assistant\n"))
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), expected)


@pytest.mark.parametrize("name", ["llama", "gemma"])
def test_a_chat_turn_equals_a_fresh_run_of_the_whole_conversation(request, tmp_path, name):
    path = request.getfixturevalue(name).path
    # With -ub 1 a token's bits do not depend on whether it was generated or read.
    flags = ["-n", 6, "-ub", 1, "--ignore-eos", *GREEDY]
    stats = tmp_path / "stats.json"
    chat = ingot("run", path, *flags, "--stats", stats, stdin="\ufeffhi\r\n\r\n \nthere")

    history, replies, prompts = "", "", []
    for message in ["hi", "there"]:
        history += f"<|im_start|>user\n{message}<|im_end|>\n<|im_start|>assistant\n"
        prompts.append(len(tokenize(path, history)))
        reply = ingot("run", path, "-f", "-", *flags, stdin=history + "\n").stdout
        history += reply[:-1] + "<|im_end|>\n"
        replies += reply
    assert chat.stdout == replies
    if name == "llama":
        assert len(steps_of(stats)) <= prompts[1] + 2 * 5


def test_tokenize_reads_an_artifact_or_its_model(model, llama):
    text = "<|im_end|>te é"
    expected = [IDS[token] for token in ["<|im_end|>", "te", "Ġ", "Ã", "©"]]
    for path in (model, llama.path):
        assert tokenize(path, text, "--no-bos") == expected
    assert json.loads(ingot("tokenize", model, "--no-bos", stdin=text).stdout) == expected
    assert IDS["<|im_end|>"] not in tokenize(model, text, "--no-parse-special")


def test_inspect_describes_and_extracts(gemma, tmp_path):
    described = gemma.inspect()
    assert (described["format_version"], described["architecture"]) == (2, "gemma3")
    assert described["targets"] == ["gfx1100"]
    assert described["weight_bytes"] == sum(weight["bytes"] for weight in described["weights"])

    text = ingot("inspect", gemma.path, "--extract", tmp_path).stdout
    assert "window(8)" in text and "memory needed" in text
    for kernel in described["kernels"]:
        assert kernel["name"] in text
        module = tmp_path / "gfx1100" / kernel["module"]
        assert kernel["name"] in module.with_suffix(".hip").read_text()
        assert module.with_suffix(".hsaco").read_bytes().startswith(b"\x7fELF")


def test_extract_stays_inside_its_folder(llama, tmp_path):
    edited = ArtifactFile(llama.path)
    edited.target["modules"][0]["name"] = "../../outside"
    path = edited.write(tmp_path / "edited.ingot")
    assert "plain file name" in ingot_error("inspect", path, "--extract", tmp_path / "out")
    assert not list(tmp_path.glob("outside*"))
