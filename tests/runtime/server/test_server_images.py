"""Images in chat requests, and on the chat page."""

import base64
import contextlib
from concurrent.futures import ThreadPoolExecutor

import jinja2
import numpy as np
import pytest
from browser import open_browser

from harness import need_shared
from harness.pictures import jpeg_claiming, picture, raw_png, saved
from harness.server_support import CHAT, COMPLETIONS, Server, wait_until
from harness.vision import MARKER, TINY_TOWER, logits_with_images, prompt_tokens, vision_artifact

FIRST = saved(picture(40, 30, 1))
SECOND = saved(picture(50, 70, 2), "JPEG")
# The tiny model's pages are shorter than either.
OPENING = "Some words that fill a page or two before it."
QUESTION = "What does this show, in a word or two?"
URL = "messages[0].content[0].image_url.url"
TOOL_TEMPLATE = (
    "{% for m in messages %}{{ m.role[0] }}{{ m.tool_calls | length if m.tool_calls }}"
    "{% if m.content is string %}{{ m.content }}{% else %}{% for part in m.content %}"
    f"{{{{ '{MARKER}' if part.type == 'image' else part.text }}}}"
    "{% endfor %}{% endif %}{% endfor %}"
)


def template():
    return need_shared("testdata/templates/gemma3.jinja")


def serve(store, *flags):
    return Server(vision_artifact(store), "--chat-template", template(), *flags)


@pytest.fixture(scope="module")
def server(store):
    with serve(store, "--kv-tokens", 4096, "-ub", 16) as server:
        yield server


def url_part(url):
    return {"type": "image_url", "image_url": {"url": url}}


def part_of(item):
    if isinstance(item, bytes):
        return url_part("data:image/png;base64," + base64.b64encode(item).decode())
    return {"type": "text", "text": item} if isinstance(item, str) else item


def says(*items, role="user"):
    """A message of texts, image files and ready parts."""
    return {"role": role, "content": [part_of(item) for item in items]}


def rendered(*items):
    parts = [{"type": "image"} if isinstance(item, bytes) else item for item in items]
    variables = {"bos_token": "<|im_start|>", "add_generation_prompt": True}
    return jinja2.Template(template().read_text()).render(messages=[says(*parts)], **variables)


def ask(server, *items, **options):
    settings = {"max_tokens": 1, "temperature": 0, "logprobs": True, "top_logprobs": 20}
    return server.chat(messages=[says(*items)], **(settings | options))


def assert_right(reply, *items):
    """The likeliest first tokens have the reference's probabilities."""
    tokens = prompt_tokens(rendered(*items))
    assert reply.usage.prompt_tokens == len(tokens)
    row = logits_with_images(tokens, [item for item in items if isinstance(item, bytes)])[-1]
    expected = np.sort(row - np.logaddexp.reduce(row))[::-1][:20]
    for choice in reply.choices:
        found = [entry.logprob for entry in choice.logprobs.content[0].top_logprobs]
        np.testing.assert_allclose(found, expected, atol=0.02)


def cached(reply):
    return reply.usage.prompt_tokens_details.cached_tokens


def test_two_images_among_texts(server):
    items = [FIRST, " and ", SECOND, "?"]
    assert_right(ask(server, *items, n=2), *items)
    assert server.ask("/apply-template", {"messages": [says(*items)]})["prompt"] == rendered(*items)


def test_the_other_apis_give_the_model_the_same_prompt(server):
    """Their prompts are found in the cache past the image, whose pixels are in a page's key."""
    data = base64.b64encode(SECOND).decode()
    text = OPENING * 2
    source = {"type": "base64", "media_type": "image/jpeg", "data": data}
    blocks = [{"type": "image", "source": source}, {"type": "text", "text": text}]
    parts = [{"type": "input_image", "image_url": f"data:image/jpeg;base64,{data}"}]
    parts.append({"type": "input_text", "text": text})
    ask(server, SECOND, text)
    again = ask(server, SECOND, text)
    assert cached(again) > len(prompt_tokens(rendered(SECOND)))
    messages = {"messages": [{"role": "user", "content": blocks}]}
    usage = server.ask("/v1/messages", messages | {"max_tokens": 1})["usage"]
    assert usage["cache_read_input_tokens"] == cached(again)
    counted = server.ask("/v1/messages/count_tokens", messages)
    assert counted == {"input_tokens": again.usage.prompt_tokens}
    body = {"input": [{"role": "user", "content": parts}], "max_output_tokens": 1}
    usage = server.ask("/v1/responses", body)["usage"]
    assert usage["input_tokens_details"]["cached_tokens"] == cached(again)


def test_the_images_of_tools_follow_their_results_in_order(store, tmp_path):
    (tmp_path / "template").write_text(TOOL_TEMPLATE)
    calls = [{"id": key, "function": {"name": "look", "arguments": "{}"}} for key in "ab"]
    start = [says("Hi"), {"role": "assistant", "tool_calls": calls}]
    results = [says("One", FIRST, role="tool"), says(SECOND, "Two", role="tool")]
    plain = [says("One", role="tool"), says("Two", role="tool"), says(FIRST), says(SECOND)]
    flags = ["--chat-template", tmp_path / "template", "--kv-tokens", 1024, "--deterministic"]
    with Server(vision_artifact(store), *flags) as server:

        def scores(*messages):
            body = {"messages": [*start, *messages], "max_tokens": 1, "cache_prompt": False}
            reply = server.ask(CHAT, body | {"logprobs": True, "top_logprobs": 5})
            return reply["choices"][0]["logprobs"]["content"][0]["top_logprobs"]

        assert scores(*results) == scores(*plain) != scores(*plain[:2], plain[3], plain[2])


def test_a_tools_image_that_cannot_be_used_does_not_end_the_conversation(server):
    def ignored(*files):
        def block(data):
            source = {"type": "base64", "data": base64.b64encode(data).decode()}
            return {"type": "image", "source": source}

        result = {"type": "tool_result", "tool_use_id": "a", "content": list(map(block, files))}
        body = {"messages": [{"role": "user", "content": [result]}], "max_tokens": 1}
        path = "/v1/messages" + ("/count_tokens" if len(files) > 2 else "")
        with contextlib.closing(server.send(path, body)) as connection:
            response = connection.getresponse()
            assert response.status == 200, response.read()
            return response.getheader("X-Ingot-Ignored")

    for files in [[FIRST, SECOND], [FIRST] * 64]:
        assert ignored(*files) is None
    for files in [[saved(picture(4, 4), "GIF")], [FIRST] * 65]:
        assert ignored(*files) == "messages[].content[].content[].image"


def test_requests_that_differ_only_in_their_image_share_none_of_its_pages(server):
    image = picture(TINY_TOWER.size, TINY_TOWER.size, 3)
    nearly = image.copy()
    nearly.putpixel((35, 35), tuple(value ^ 1 for value in image.getpixel((35, 35))))
    begin = prompt_tokens(rendered(OPENING, FIRST)).index(prompt_tokens(MARKER)[1]) + 1

    def shared_with_earlier(data):
        reply = ask(server, OPENING, data, QUESTION)
        assert_right(reply, OPENING, data, QUESTION)
        return cached(reply)

    assert shared_with_earlier(saved(image)) == 0
    assert 0 < shared_with_earlier(SECOND) <= begin
    assert 0 < shared_with_earlier(saved(nearly)) <= begin
    # The same pixels are the same image, whatever their file.
    assert shared_with_earlier(saved(image, compress_level=0)) >= begin + TINY_TOWER.tokens


def test_a_preempted_request_reads_its_image_again(store):
    files = [saved(picture(20, 20, seed)) for seed in range(3)]

    def scores(server, data):
        reply = ask(server, data, max_tokens=24, top_logprobs=0, extra_body={"ignore_eos": True})
        return [entry.logprob for entry in reply.choices[0].logprobs.content]

    with serve(store, "--kv-tokens", 96, "--deterministic") as server:
        with ThreadPoolExecutor() as pool:
            together = list(pool.map(lambda data: scores(server, data), files))
        assert server.wait_until_idle()["preemptions_total"] > 0
        assert together == [scores(server, data) for data in files]


def test_forms_of_a_data_url(server):
    text = base64.b64encode(SECOND + b"\0" * ((1 - len(SECOND)) % 3)).decode()
    lines = "\r\n".join(text[start : start + 76] for start in range(0, len(text), 76))
    for url in [f"DATA:;BASE64,{text.rstrip('=')}", f"data:image/jpeg;name=a;base64,{lines}\n"]:
        part = {"type": "image_url", "image_url": {"url": url, "detail": "low"}}
        assert_right(ask(server, part), SECOND)


def test_a_body_may_be_larger_with_a_photo(server):
    assert_right(ask(server, SECOND + bytes(13 << 20)), SECOND)


def test_bad_images_are_refused(server):
    bad = [
        (FIRST[:-30], "PNG file is damaged"),
        (SECOND[:-30], "JPEG file is damaged"),
        (raw_png(60000, 60000), f"the limit is {2**26} pixels"),
        (jpeg_claiming(8193, 8192), f"the limit is {2**26} pixels"),
        (b"GIF89a", "neither a PNG nor a JPEG"),
        (b"", "empty"),
        (url_part("data:image/png;base64,iVBO*"), "not base64"),
        (url_part("data:image/png,%89PNG"), "not marked as base64"),
        (url_part(f"{server.url}/health"), "fetches no URL"),
        (url_part("picture.png"), "fetches no URL"),
        (url_part(None), "is required"),
        (url_part(7), "should be a string"),
    ]
    before = server.metrics()["prompt_tokens_total"]
    for item, words in bad:
        error = server.refusal(CHAT, {"messages": [says(item)]})
        assert words in error["message"] and error["param"] == URL
    assert server.metrics()["prompt_tokens_total"] == before


def test_more_requests_than_may_decode_at_once(server):
    body = {"messages": [says(saved(picture(600, 600), "JPEG"), b"no image")]}
    with ThreadPoolExecutor(12) as pool:
        errors = list(pool.map(lambda _: server.refusal(CHAT, body), range(12)))
    assert {error["param"] for error in errors} == {URL.replace("[0].image", "[1].image")}


def test_images_count_against_the_budget_before_they_are_decoded(store):
    # Each holds its 36 x 36 pixels for as long as the request lives, whatever its file's size.
    dots = {"messages": [says(*[saved(picture(1, 1))] * 10)], "ignore_eos": True}
    with serve(store, "--request-memory", 2, "--kv-tokens", 4096) as server:
        with contextlib.closing(server.send(CHAT, dots)):
            held = server.wait_for(requests_running=1)["request_memory_bytes"]
            assert held > 10 * 3 * TINY_TOWER.size**2
        server.wait_for(request_memory_bytes=0)
        for large in [raw_png(1000, 1000), jpeg_claiming(1000, 1000)]:
            error = server.refusal(CHAT, {"messages": [says(large)]}, status=429)
            assert "the decoding of an image" in error["message"]


def test_misplaced_images_are_refused_before_they_are_decoded(server):
    def error(*messages):
        return server.refusal(CHAT, {"messages": messages})

    assert "a user's or a tool's" in error(says(b"", role="system"), says("Hi"))["message"]
    assert error(says(*[b""] * 30))["code"] == "context_length_exceeded"
    assert "the limit is 64" in error(says(*[b""] * 65))["message"]


def test_a_typed_marker_is_no_image(server):
    spelled = ask(server, MARKER, FIRST).usage.prompt_tokens
    assert spelled > ask(server, FIRST).usage.prompt_tokens + 5
    error = server.refusal(COMPLETIONS, {"prompt": f"See {MARKER}"})
    assert "only /v1/chat/completions takes images" in error["message"]


@pytest.mark.parametrize(
    ("source", "words"),
    [("{{ messages }}", "no place for them"), ("An image", "1 image(s), but its prompt has 0")],
)
def test_a_template_that_places_no_image(store, tmp_path, source, words):
    (tmp_path / "template").write_text(source)
    flags = ["--chat-template", tmp_path / "template", "--kv-tokens", 256]
    with Server(vision_artifact(store), *flags) as server:
        assert words in server.refusal(CHAT, {"messages": [says(FIRST)]})["message"]


def test_a_text_model_refuses_an_image(scripted, server):
    assert "takes only text" in scripted.refusal(CHAT, {"messages": [says(FIRST)]})["message"]
    kinds = [each.ask("/v1/models/any")["input_modalities"] for each in [scripted, server]]
    assert kinds == [["text"], ["text", "image"]]


def test_the_page_attaches_a_picture(server, tmp_path):
    (tmp_path / "good.png").write_bytes(FIRST)
    (tmp_path / "cut.png").write_bytes(FIRST[:-30])
    with open_browser(tmp_path / "profile") as page:

        def attach(name):
            chooser = page.call("Runtime.evaluate", expression="element('files')")["result"]
            files = [str(tmp_path / name)]
            page.call("DOM.setFileInputFiles", files=files, objectId=chooser["objectId"])
            wait_until(lambda: page.texts("#attached img"))

        def send():
            page.type("#input", "Hi")
            page.press_enter()
            wait_until(lambda: page.texts("#send") == ["Send"])

        page.open(server.url)
        wait_until(lambda: not page.evaluate("element('attach').hidden"))
        page.evaluate("element('limit').value = 1")
        attach("cut.png")
        send()
        assert "damaged" in page.texts("#error")[0] and page.texts("#log > div") == []
        page.click("#attached button")
        assert page.texts("#attached img") == []

        before = server.wait_until_idle()["prompt_tokens_total"]
        attach("good.png")
        send()
        assert page.texts("#error") == [""] and page.texts("#attached img") == []
        wait_until(lambda: page.evaluate("document.querySelector('.user img').naturalWidth") == 40)
        read = server.wait_until_idle()["prompt_tokens_total"] - before
        assert read == len(prompt_tokens(rendered(FIRST, "Hi")))
