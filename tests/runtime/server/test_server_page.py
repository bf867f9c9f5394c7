"""The chat page, in headless Chromium."""

from browser import open_browser

from harness.scripted_model import SCRIPTS
from harness.server_support import Server, wait_until

# A message's last word picks the script. The prompt has a token for each message before it.
TEMPLATE = "{{ '.' * (messages | length - 1) }}<|cue_{{ messages[-1].content.split()[-1] }}|>"


def test_chat_page(scripted_artifact, tmp_path):
    (tmp_path / "template").write_text(TEMPLATE)
    flags = ["--chat-template", tmp_path / "template", "--api-key", "sesame", "--alias", "<u>"]
    with (
        Server(scripted_artifact, *flags, "--kv-tokens", 32768) as server,
        open_browser(tmp_path / "profile") as page,
    ):

        def send(text):
            page.type("#input", text)
            page.press_enter()

        def wait_for_reply():
            wait_until(lambda: page.texts("#send") == ["Send"])

        page.open(server.url)
        chosen = "Object.entries(JSON.parse(requestFor({}))).filter(([, x]) => x !== null)"
        assert page.evaluate(f"{chosen}.map(([name]) => name).join()") == "messages,stream"
        send("hello")
        wait_for_reply()
        assert "API key" in page.texts("#error")[0] and page.texts("#log > div") == []
        page.type("#key", "sesame")

        send("<i>my</i> markup")
        wait_for_reply()
        assert page.texts(".user") == ["<i>my</i> markup"]
        assert page.texts(".content") == ["".join(SCRIPTS["markup"][:-1])]
        assert page.texts("img, b, i, u") == [] and page.evaluate("document.title") == "ingot"
        wait_until(lambda: page.texts("#model") == ["<u>"])

        send("think")
        wait_for_reply()
        assert (page.texts(".reasoning")[1], page.texts(".content")[1]) == ("Hm.", "Yes.")
        assert server.metrics()["prompt_tokens_total"] == 1 + 3

        page.click("#clear")
        send("endless")
        wait_until(lambda: "lalala" in "".join(page.texts(".content")))
        page.click("#send")
        wait_for_reply()
        metrics = server.wait_until_idle()
        assert (metrics["requests_cancelled_total"], metrics["prompt_tokens_total"]) == (1, 5)
        assert page.texts(".user") == ["endless"] and page.texts("#error") == [""]
