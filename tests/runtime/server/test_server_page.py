"""The chat page, in headless Chromium."""

import json

import pytest
from browser import open_browser

from harness.scripted_model import SCRIPTS
from harness.server_support import Server, wait_until

# A message's last word picks the script. The prompt has a token for each message before it.
TEMPLATE = "{{ '.' * (messages | length - 1) }}<|cue_{{ messages[-1].content.split()[-1] }}|>"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with open_browser(tmp_path_factory.mktemp("profile")) as page:
        yield page


@pytest.fixture
def server(scripted_artifact, tmp_path):
    (tmp_path / "template").write_text(TEMPLATE)
    flags = ["--chat-template", tmp_path / "template", "--api-key", "sesame", "--alias", "<u>"]
    with Server(scripted_artifact, *flags, "--kv-tokens", 32768) as server:
        yield server


@pytest.fixture
def page(browser, server):
    browser.open(server.url)
    return browser


def send(page, text):
    page.type("#input", text)
    page.press_enter()


def wait_for_reply(page):
    wait_until(lambda: page.texts("#send") == ["Send"])


def reload(page):
    page.evaluate("window.isOld = true")
    page.call("Page.reload")
    wait_until(lambda: page.evaluate("!window.isOld && document.readyState == 'complete'"))


def show(page, markdown):
    """As the reply that the page has had."""
    reply = {"role": "assistant", "text": markdown, "reasoning": ""}
    page.evaluate(f"turns = [{json.dumps(reply)}]; showTurns()")


def test_chat_page(page, server):
    chosen = "Object.entries(JSON.parse(requestFor([]))).filter(([, x]) => x !== null)"
    assert page.evaluate(f"{chosen}.map(([name]) => name).join()") == "messages,stream"
    send(page, "hello")
    wait_for_reply(page)
    assert "API key" in page.texts("#error")[0] and page.texts("#log > div") == []
    page.type("#key", "sesame")

    send(page, "<i>my</i> markup")
    wait_for_reply(page)
    assert page.texts(".user") == ["<i>my</i> markup"]
    assert page.texts(".content") == ["".join(SCRIPTS["markup"][:-1])]
    assert page.texts("img, b, i, u") == [] and page.evaluate("document.title") == "ingot"
    wait_until(lambda: page.texts("#model") == ["<u>"])

    send(page, "think")
    wait_for_reply(page)
    assert (page.texts(".reasoning")[1], page.texts(".content")[1]) == ("Hm.", "Yes.")
    assert server.metrics()["prompt_tokens_total"] == 1 + 3

    page.click("#clear")
    send(page, "endless")
    wait_until(lambda: "lalala" in "".join(page.texts(".content")))
    page.click("#send")
    wait_for_reply(page)
    metrics = server.wait_until_idle()
    assert (metrics["requests_cancelled_total"], metrics["prompt_tokens_total"]) == (1, 5)
    assert page.texts(".user") == ["endless"] and page.texts("#error") == [""]


def test_regenerate_and_reload(page, server):
    wait_until(lambda: page.evaluate("element('settings').open"))
    page.type("#key", "sesame")
    for message in ["think", "hello"]:
        send(page, message)
        wait_for_reply(page)
    page.click(".regenerate")
    wait_for_reply(page)
    # The same three messages were sent again.
    assert server.wait_until_idle()["prompt_tokens_total"] == 1 + 3 + 3
    assert page.texts(".content") == ["Yes.", "Hello, world!"]
    assert len(page.texts(".regenerate")) == 1

    page.type("#input", "unsent")
    reload(page)
    assert page.texts(".user") == ["think", "hello"] and page.texts(".reasoning")[0] == "Hm."
    assert page.evaluate("element('input').value") == "unsent"
    wait_until(lambda: page.texts(".speed")[1].endswith(" tokens/s (the simulator's speed)"))
    assert page.texts(".speed")[1].startswith(f"{len(SCRIPTS['hello'])} tokens, ")

    page.click("#settings summary")
    page.type("#key", "wrong")
    page.click(".regenerate")
    wait_for_reply(page)
    assert "API key" in page.texts("#error")[0]
    assert page.texts(".content") == ["Yes.", "Hello, world!"]

    page.type("#key", "sesame")
    send(page, "endless")
    wait_until(lambda: "lalala" in page.texts(".content")[-1])
    reload(page)
    assert page.texts(".content")[2].startswith("lalala")
    assert page.texts(".note") == ["The reply was stopped."]
    page.click("#clear")
    reload(page)
    assert page.texts("#log > div") == []


def test_markdown(page, server):
    code = 'all:\n\tcc a.c && echo "<b>"'
    show(
        page,
        "# Title\n\n**a < b** & *it's* `x<y && z` \\*\n\n3. one\n   - inner\n4. two\n\n> said\n\n"
        f"| k | v |\n|--|--:|\n| 1 | 2 |\n\n```make\n{code}\n```\n\n```\nstill\n\topen",
    )
    expected = {
        "h2": ["Title"],
        "p": ["a < b & it's x<y && z *", "said"],
        "strong, em, p code": ["a < b", "it's", "x<y && z"],
        "ol[start='3'] > li > ul > li": ["inner"],
        "th, td.right": ["k", "v", "2"],
        "pre": [code, "still\n\topen"],
    }
    assert {part: page.texts(f".content :is({part})") for part in expected} == expected

    page.evaluate("copied = []; navigator.clipboard.writeText = async (text) => copied.push(text)")
    page.click(".code .copy")
    page.click(".actions .copy")
    assert page.evaluate("copied") == [code, page.evaluate("turns[0].text")]

    as_text = [
        "<script>document.title = 1</script>",
        '<a href="x">x</a>',
        "<style>* { display: none }</style>",
        "[x](javascript:document.title=1)",
        "[x](<jAvA\tscript:document.title=1>)",
        "<javascript:document.title=1>",
        "[x](data:text/html,a)",
        "[x](/v1/models)",
        "![x](data:image/png;base64,AA)",
    ]
    show(page, "\n\n".join(as_text))
    assert page.texts(".content p") == as_text and page.texts(".content p *") == []

    show(page, f"[**a**]({server.url}/?a=1&b=2) ![b]({server.url}/b.png) {server.url}/?c&d")
    links = "[...document.querySelectorAll('.content a')].map(a => [a.textContent, a.href, a.rel])"
    assert page.evaluate(links) == [
        [text, server.url + path, "noreferrer"]
        for text, path in [("a", "/?a=1&b=2"), ("b", "/b.png"), (f"{server.url}/?c&d", "/?c&d")]
    ]
    assert page.texts("img") == [] and page.evaluate("document.title") == "ingot"

    endless = "*a " * 50_000
    show(page, endless)
    assert page.texts(".content .plain") == [endless]
