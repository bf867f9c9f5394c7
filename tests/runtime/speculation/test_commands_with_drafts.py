"""Speculation in `run`, `serve`, `bench`, `verify` and `inspect`."""

import json
from dataclasses import replace

import pytest

from harness import families, ingot, ingot_error
from harness.artifact_file import ArtifactFile
from harness.cases import cases
from harness.drafters import DRAFTED, RECURRENT
from harness.families import Sizes
from harness.image_support import TWO_IMAGE_PROMPT, run_with, two_images  # noqa: F401
from harness.server_support import CHAT, COMPLETIONS, QUESTION, Server
from harness.tiny_models import TOKENS
from harness.vision import vision_ggufs
from harness.vocabulary import small_vocabulary


def test_run_names_what_an_artifact_lacks(store):
    def refusal(name, *flags):
        path = DRAFTED[name].compile(store).path
        return ingot_error("run", path, "--device", "sim", "--tokens", 1, *flags)

    assert "compile it with -md" in refusal("lookup-windowed", "--spec-type", "draft-simple")
    assert "of the type draft-dflash" in refusal("block", "--spec-type", "draft-mtp")


def test_a_round_is_one_graph_of_the_length_asked_for(store):
    artifact = DRAFTED["small-windowed"].compile(store)
    steps = artifact.stats(TOKENS[:9], 20, "--spec-draft-n-max", 2)["steps"][1:]
    rounds = [step for step in steps if step["phase"] == "verify"]
    assert len(rounds) > 5 and all(step["graph"] and step["tokens"] <= 3 for step in rounds)
    assert sum(step.get("kept", 1) for step in steps) == 19
    for flags in [["--spec-draft-n-max", 0], ["--spec-type", "None"]]:
        assert {step["phase"] for step in artifact.stats(TOKENS[:9], 4, *flags)["steps"][1:]} == {
            "decode"
        }


def test_a_drafter_that_does_not_fit_is_left_out(store):
    large = families.llama(Sizes(hidden=16384))
    artifact = replace(DRAFTED["small-windowed"], name="large", drafter=large).compile(store)
    small = {"INGOT_SIM_MEMORY": 16}
    result = artifact.run([1, 2], "-n", 4, env=small)
    assert "going on without the drafter, with which the model does not fit" in result.stderr
    result = artifact.run([1, 2], "-n", 4, "--spec-type", "draft-simple", env=small, status=1)
    assert "--spec-type none" in result.stderr


def test_drafts_follow_images(store, two_images):  # noqa: F811
    model, mmproj = vision_ggufs(store)
    artifact = store.compile(model, "--mmproj", mmproj, "-md", model)
    flags = ["-p", TWO_IMAGE_PROMPT, "-n", 12, "--temp", 3, "--seed", 1, "--ignore-eos"]
    drafted, plain = (
        run_with(artifact, two_images, *flags, "--spec-type", kind, text=False)
        for kind in ["auto", "none"]
    )
    assert drafted.stdout == plain.stdout and "drafted tokens accepted" in drafted.stderr


@pytest.fixture(scope="module")
def servers(store):
    """With drafts, and without."""
    model = replace(RECURRENT, vocabulary=small_vocabulary(Sizes.vocabulary))
    artifact = replace(DRAFTED["small-recurrent"], name="spoken", model=model).compile(store)
    flags = ["--kv-tokens", 2048, "--deterministic"]
    with (
        Server(artifact, *flags) as drafted,
        Server(artifact, *flags, "--spec-type", "none") as plain,
    ):
        yield drafted, plain


SCHEMA = {
    "type": "object",
    "properties": {"place": {"type": "string", "maxLength": 9}, "size": {"enum": ["big", "small"]}},
    "required": ["place", "size"],
    "additionalProperties": False,
}
BODIES = {
    "scored": {"logprobs": True, "top_logprobs": 2, "n": 2},
    "penalized": {"presence_penalty": 1.5, "frequency_penalty": 0.5},
    "schema": {
        "response_format": {"type": "json_schema", "json_schema": {"name": "s", "schema": SCHEMA}},
        "logprobs": True,
    },
}


@pytest.mark.parametrize("name", BODIES)
def test_the_server_reports_acceptance_and_replies_as_without(servers, name):
    body = {"messages": QUESTION, "max_tokens": 40, "seed": 2, "temperature": 1} | BODIES[name]
    before = servers[0].wait_until_idle()
    drafted, plain = (server.ask(CHAT, body) for server in servers)
    assert drafted["choices"] == plain["choices"] and "draft_n" not in plain["timings"]
    timings, after = drafted["timings"], servers[0].wait_until_idle()
    assert 2 < timings["draft_n_accepted"] <= timings["draft_n"]
    for metric, key in [("draft", "draft_n"), ("accepted_draft", "draft_n_accepted")]:
        assert after[f"{metric}_tokens_total"] - before[f"{metric}_tokens_total"] == timings[key]


def test_a_stop_string_inside_a_draft(servers):
    body = {"prompt": "Hello", "max_tokens": 30, "temperature": 0, "ignore_eos": True}
    text = servers[1].ask(COMPLETIONS, body)["choices"][0]["text"]
    letters = [letter for letter in dict.fromkeys(text) if letter.isascii()]
    assert len(letters) > 5
    for stop in letters[2:6]:
        drafted, plain = (server.ask(COMPLETIONS, body | {"stop": stop}) for server in servers)
        assert drafted["choices"][0]["text"] == text[: text.index(stop)]
        assert drafted["usage"]["completion_tokens"] == plain["usage"]["completion_tokens"]


def test_bench_adds_rounds_and_their_acceptance(store):
    def bench(name, *flags):
        path = DRAFTED[name].compile(store).path
        return ingot("bench", path, "--device", "sim", "-p", 8, "-n", 12, "-d", 9, *flags).stdout

    tests = json.loads(bench("small-recurrent", "--exact", "-np", "1,2", "--json"))["tests"]
    assert [test["test"] for test in tests[3:]] == ["tg12+3 @ d9", "tg12+3 x2 @ d9"]
    for test in tests[3:]:
        assert (
            test["draft_n"] / 2
            < test["draft_n_accepted"]
            <= test["draft_n"]
            == 9 * test["sequences"]
        )
    assert "3 rounds accepted" in bench("layers", "--exact")
    sampled = json.loads(bench("block", "--spec-draft-n-max", 5, "--json"))["tests"][-1]
    assert (sampled["drafts"], sampled["rounds"]) == (5, 2) and "draft_n" not in sampled
    assert "tg12+" not in bench("layers", "--spec-type", "none") + bench("lookup-windowed")
    assert "tg12+3" in bench("lookup-windowed", "--spec-type", "ngram-simple")


KINDS = ["layers", "expert-layers", "assistant", "block", "small-recurrent"]


@pytest.mark.parametrize("name", cases(KINDS, ["layers", "block"]))
def test_verify_covers_the_drafter_and_its_follower(store, tmp_path, name):
    artifact = DRAFTED[name].compile(store, "--self-test")
    assert "\ndrafter " in ingot("verify", artifact.path, "--device", "sim").stdout
    # The end of a small model's last layer fills no cache.
    for entry_name, launch in [("drafter", -4), ("follower", 1 if "small" in name else -1)]:
        edited = ArtifactFile(artifact.path)
        entries = edited.target["ranks"][0]["entry_points"]
        [entry] = [each for each in entries if each["name"] == entry_name]
        for variant in entry["variants"]:
            del variant["launches"][launch]
        broken = edited.write(tmp_path / "broken.ingot")
        report = ingot("verify", broken, "--device", "sim", status=1).stdout
        assert "FAIL: the first layer that is off is drafter" in report


FLAGS = [
    ["--quantize", "q8_0", "-ctk", "q8_0", "-ctv", "q5_1", "--byte-scores", "-c", 70],
    ["--quantize", "q4_0", "--activations", "f16", "--draft-vocab", 100],
    ["--activations", "bf16", "-ctk", "bf16", "-ctv", "bf16", "--prefix-lm"],
]


@pytest.mark.parametrize(
    ("name", "flags"), cases([(name, row) for name in KINDS for row in range(3)], [("layers", 0)])
)
def test_a_drafter_goes_with_other_flags(store, name, flags):
    wanted = [
        flag for flag in FLAGS[flags] if flag != "--prefix-lm" or name in ["assistant", "block"]
    ]
    artifact = DRAFTED[name].compile(store, "--self-test", *wanted, target="gfx1201")
    assert "\ndrafter " in ingot("verify", artifact.path, "--device", "sim").stdout
    result = artifact.run(TOKENS[:40], "-n", 31, "--temp", 9, "--top-k", 0, "--seed", 1)
    assert "drafted tokens accepted" in result.stderr and "stale" not in result.stderr


def test_inspect_shows_the_drafter_and_counts_its_memory(store):
    drafted, plain = (
        DRAFTED[name].compile(store).inspect() for name in ["layers", "lookup-recurrent"]
    )
    assert drafted["drafter"] == {"type": "draft-mtp", "most_tokens": 15, "vocabulary_size": 320}
    assert "drafter" not in plain
    for part in ["weights", "cache"]:
        assert drafted["memory_bytes"]["gfx1100"][part] > plain["memory_bytes"]["gfx1100"][part]
