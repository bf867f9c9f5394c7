"""The chat of `ingot run`, through a pseudo-terminal."""

import contextlib
import json
import os
import re
import select
import subprocess
import termios

import pytest

from harness import ingot, program
from harness.gguf_file import write_gguf
from harness.scripted_model import scripted_model
from harness.server_support import PATIENCE_SECONDS

# A token for each character of the messages, then the script that the last word names. A last word
# "show" has the template fail with the messages, or with the length of each line of the last.
TEMPLATE = (
    "{% set last = messages[-1].content %}"
    "{{ raise_exception('<' ~ messages | map(attribute='content') | list | tojson ~ '>')"
    " if last.endswith('show') }}"
    "{{ raise_exception('<' ~ last.split('\\n') | map('length') | list | tojson ~ '>')"
    " if last.endswith('count') }}"
    "{% for message in messages %}{{ '.' * (message.content | length) }}{% endfor %}"
    "<|cue_{{ last.split()[-1] }}|>"
)
FLAGS = ["--device", "sim", "--temp", 0]
UP, DOWN, LEFT, BACKSPACE, CTRL_C, CTRL_D = "\x1b[A", "\x1b[B", "\x1b[D", "\x7f", "\x03", "\x04"
SPEED = r"prompt: (\d+) tokens?, [\d.]+ tokens/s; reply: (\d+) tokens?.*simulator's speed.*\n"


@pytest.fixture(scope="module")
def artifact(store, tmp_path_factory):
    model = scripted_model()
    model.vocabulary.settings["chat_template"] = TEMPLATE
    path = tmp_path_factory.mktemp("chat") / "scripted.gguf"
    write_gguf(path, model)
    return store.compile(path).path


class Terminal:
    def __init__(self, descriptor):
        self.descriptor = descriptor
        self.unread = b""

    def receive(self):
        self.unread += os.read(self.descriptor, 1 << 16)

    def type(self, text):
        rest = text.encode()
        while rest:
            ends = [self.descriptor]
            can_read, can_write, _ = select.select(ends, ends, [], PATIENCE_SECONDS)
            assert can_read or can_write
            if can_read:
                self.receive()
            if can_write:
                rest = rest[os.write(self.descriptor, rest[:1024]) :]

    def expect(self, pattern):
        while not (match := re.search(pattern.encode(), self.unread)):
            assert select.select([self.descriptor], [], [], PATIENCE_SECONDS)[0], self.unread
            self.receive()
        self.unread = self.unread[match.end() :]
        return [group.decode() for group in match.groups()]

    def ask(self, keys, pattern):
        """Types at the next prompt."""
        self.expect("> ")
        self.type(keys)
        return self.expect(pattern)

    def shown(self, keys):
        return json.loads(self.ask(keys, r"not sent: .*?<(\[.*\])>.*\n")[0])


@contextlib.contextmanager
def chat(artifact, *flags):
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    modes = termios.tcgetattr(theirs)
    command = ["setsid", "--ctty", program("ingot"), "run", artifact, *FLAGS, *flags]
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    environment = os.environ | {"TERM": "xterm", "LC_ALL": "C"}
    process = subprocess.Popen(list(map(str, command)), env=environment, **streams)
    try:
        terminal = Terminal(ours)
        yield terminal
        terminal.ask(CTRL_D, r"\x1b\[\?2004l")
        assert process.wait(PATIENCE_SECONDS) == 0
        assert termios.tcgetattr(theirs) == modes
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


def pasted(text):
    return f"\x1b[200~{text}\x1b[201~"


def test_editing_and_history(artifact):
    with chat(artifact) as terminal:
        assert terminal.shown(f"é🦙日本{BACKSPACE}{LEFT}ü{DOWN}\x05 show\r") == ["é🦙ü日 show"]
        assert terminal.ask("hello\r", "Hello, world!\r\n" + SPEED) == ["6", "6"]
        assert terminal.shown(f"{UP}{UP}\r") == ["hello", "Hello, world!", "é🦙ü日 show"]
        assert terminal.shown("a\x1b\rb\tshow\r")[-1] == "a\nb\tshow"


def test_a_paste_is_one_message_and_nothing_is_cut(artifact):
    with chat(artifact) as terminal:
        assert terminal.shown(pasted("a\r\r\tb\r\nc\r") + "show\r") == ["a\n\n\tb\nc\nshow"]
        # From a terminal that does not mark pastes.
        assert terminal.shown("a\r\n\tb\rshow\r") == ["a\n\tb\nshow"]
        assert terminal.shown("x" * 5000 + "count\r") == [5005]
        long = pasted("é" * 20_000 + "\r")
        assert terminal.shown(f"{long}{UP}{DOWN}count\r") == [20_000, 5]


def test_ctrl_c_stops_a_reply_or_clears_the_line(artifact):
    with chat(artifact) as terminal:
        terminal.ask("mistake", "mistake")
        terminal.type(CTRL_C)
        terminal.ask(CTRL_C, "Ctrl-D ends")
        terminal.ask("endless\r", "lalala")
        terminal.type(CTRL_C)
        _, written = terminal.expect("stopped\r\n" + SPEED)
        assert terminal.shown("show\r") == ["endless", "la" * int(written), "show"]


def test_what_is_typed_during_a_reply_is_kept_whole(artifact):
    with chat(artifact, "-n", 100) as terminal:
        terminal.ask("endless\r", "lala")
        terminal.type("x" * 5000)
        assert terminal.shown("count\r") == [5005]


def test_a_full_context_forgets_the_oldest_turns(artifact):
    with chat(artifact, "--kv-tokens", 128, "-sys", "be") as terminal:
        for number in range(3):
            terminal.ask(f"{number} and so hello\r", SPEED)
        terminal.ask("x" * 200 + " hello\r", "not sent: .* the context holds 128")
        assert len(terminal.shown("show\r")) == 8
        terminal.ask("3 and so hello\r", "forgetting the oldest 2 of 3 turns\r\nHello, world!")
        reply = "Hello, world!"
        kept = ["be", "2 and so hello", reply, "3 and so hello", reply, "show"]
        assert terminal.shown("show\r") == kept
        terminal.ask("endless\r", "the KV cache is full")
        terminal.ask("hello\r", "forgetting the oldest 3 of 3 turns\r\nHello, world!")


def test_a_pipe_has_a_message_on_each_line(artifact):
    flags = [*FLAGS, "--kv-tokens", 64]
    result = ingot("run", artifact, *flags, stdin="hello\n" * 5)
    assert result.stdout == "Hello, world!\n" * 5
    assert "forgetting" in result.stderr and len(re.findall(SPEED, result.stderr)) == 5
    result = ingot("run", artifact, *flags, stdin="x" * 99 + " hello\n", status=1)
    assert "the context holds 64" in result.stderr


def test_one_prompt_gets_its_speed_too(artifact):
    result = ingot("run", artifact, *FLAGS, "--chat", "-p", "hello")
    assert re.findall(SPEED, result.stderr) == [("6", "6")]
