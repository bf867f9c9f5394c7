"""`ingot run --image` gives the logits of a NumPy model, from Pillow's pixels."""

import json
import shutil

import pytest

from harness.accuracy import decided_rows, measure
from harness.artifact import token_list
from harness.image_support import (
    STEP_SIZES,
    TARGETS,
    TWO_IMAGE_PROMPT,
    assert_matches,
    expected_logits,
    logits_of,
    run_with,
)
from harness.models import TINY_LLAMA
from harness.pictures import raw_png
from harness.vision import (
    GGUF_PLACEHOLDER,
    MARKER,
    PLACEHOLDER,
    TINY_TOWER,
    logits_with_images,
    vision_artifact,
)

PLACE = [PLACEHOLDER] * TINY_TOWER.tokens


@pytest.fixture
def artifact(store):
    return vision_artifact(store)


@pytest.mark.parametrize("ubatch", STEP_SIZES)
@pytest.mark.parametrize("target", TARGETS)
def test_two_images_at_every_step_size(store, two_images, target, ubatch):
    flags = ["-p", TWO_IMAGE_PROMPT, "-ub", ubatch]
    logits = logits_of(vision_artifact(store, target), two_images, *flags)
    assert_matches(logits, expected_logits(TWO_IMAGE_PROMPT, two_images))


def test_that_check_tells_wrong_masks_and_wrong_images(two_images):
    expected = expected_logits(TWO_IMAGE_PROMPT, two_images)
    causal = expected_logits(TWO_IMAGE_PROMPT, two_images, bidirectional=False)
    assert measure(causal, expected).worst_row > 0.2
    assert measure(expected_logits(TWO_IMAGE_PROMPT, two_images[::-1]), expected).worst_row > 0.2


@pytest.mark.parametrize(
    ("target", "placeholder"), [("gfx1201", PLACEHOLDER), ("gfx942", GGUF_PLACEHOLDER)]
)
def test_images_side_by_side_do_not_see_each_others_future(store, two_images, target, placeholder):
    tokens = PLACE + PLACE + [7, 0]
    given = [placeholder if token == PLACEHOLDER else token for token in tokens]
    logits = logits_of(vision_artifact(store, target), two_images, "--tokens", token_list(given))
    assert_matches(logits, logits_with_images(tokens, [path.read_bytes() for path in two_images]))


def test_without_a_marker_images_precede_the_text(artifact, two_images):
    logits = logits_of(artifact, two_images, "-p", "Hi")
    assert_matches(logits, expected_logits(f"{MARKER}{MARKER}Hi", two_images))


def test_a_chat_prompt(artifact, two_images):
    text = f"<|im_start|>user\n{MARKER}Hi<|im_end|>\n<|im_start|>assistant\n"
    logits = logits_of(artifact, two_images[:1], "--chat", "-p", "Hi")
    assert_matches(logits, expected_logits(text, two_images[:1]))


def test_text_alone(artifact):
    assert_matches(logits_of(artifact, [], "-p", "No picture"), expected_logits("No picture", []))


@pytest.mark.parametrize("graphs", [[], ["--no-graph"]])
def test_decoding_after_an_image(artifact, two_images, graphs):
    prompt = [5, *PLACE]
    flags = ["--tokens", token_list(prompt), "-n", 5, "--temp", 0, "--ignore-eos", *graphs]
    found = [int(token) for token in run_with(artifact, two_images[:1], *flags).stdout.split(",")]
    rows = logits_with_images(prompt + found[:-1], [two_images[0].read_bytes()])[-len(found) :]
    count = decided_rows(rows)
    assert count >= 3 and found[:count] == rows.argmax(-1)[:count].tolist()


def test_a_chat_reads_its_image_again_after_a_stale_replay(artifact, two_images):
    def chat(env):
        flags = ["-n", 4, "--temp", 0, "--ignore-eos"]
        return run_with(artifact, two_images[:1], *flags, stdin="Hi\nAnd?\n", env=env)

    # The first reply takes three replays.
    stale = chat({"INGOT_SIM_STALE_REPLAY": "5:late"})
    assert "stale inputs" in stale.stderr and stale.stdout == chat({}).stdout


def test_an_interactive_chat_has_the_images_in_its_first_message(artifact, two_images):
    flags = ["-n", 4, "--temp", 0, "-ub", 4]
    first = run_with(artifact, two_images[:1], *flags, "--chat", "-p", "Hi").stdout
    both = run_with(artifact, two_images[:1], *flags, stdin="Hi\nAnd?\n").stdout
    assert both.startswith(first) and len(both) > len(first)


def test_stats_count_the_encoder_once_for_each_image(artifact, two_images, tmp_path):
    def launches(images):
        tokens = token_list((PLACE * len(images) + [5] * 18)[:19])
        run_with(artifact, images, "--tokens", tokens, "-n", 1, "--stats", tmp_path / "stats.json")
        (step,) = json.loads((tmp_path / "stats.json").read_bytes())["steps"]
        return len(step["launches"])

    none, one, two = (launches(two_images[:count]) for count in range(3))
    assert two - one == one - none > 0


def test_wrong_prompts_are_refused(artifact, two_images):
    def error(images, *flags):
        return run_with(artifact, images, *flags, status=1).stderr

    assert f"1 {MARKER}, which marks an image, but --image names 0" in error([], "-p", MARKER)
    assert "--image names 2" in error(two_images, "--chat", "-p", MARKER)
    assert "places for 1 image(s), but 2" in error(two_images, "--tokens", token_list(PLACE))
    assert "places for 1 image(s), but 0" in error([], "--tokens", token_list(PLACE))
    assert "8 time(s) in a row at position 1" in error([], "--tokens", token_list([5, *PLACE[1:]]))
    assert "overlaps" in error(two_images[:1], "--tokens", token_list(PLACE), "--span", "2:4")
    assert "the context holds" in error(two_images * 12, "-p", "Hi")


def test_wrong_files_are_named(store, artifact, two_images, tmp_path):
    def error(path, *flags, artifact=artifact):
        return run_with(artifact, [path], "-p", "Hi", *flags, status=1).stderr

    assert "absent.png" in error(tmp_path / "absent.png")
    (tmp_path / "cut.jpg").write_bytes(two_images[1].read_bytes()[:-200])
    assert "cut.jpg: the JPEG file is damaged" in error(tmp_path / "cut.jpg")
    (tmp_path / "huge.png").write_bytes(raw_png(30000, 30000))
    assert "huge.png: the image has 30000 by 30000 pixels" in error(tmp_path / "huge.png")
    copy = shutil.copy(two_images[0], tmp_path)
    assert "for something else" in error(copy, "--logits", copy)
    text_only = store.compile(store.gguf(TINY_LLAMA, tokenizer=True))
    assert "--mmproj" in error(two_images[0], artifact=text_only)
