"""Starts `ingot serve` on the simulator, and talks to it."""

import contextlib
import http.client
import json
import os
import re
import signal
import socket
import subprocess
import tempfile
import time

import openai

from .paths import program
from .scripted_model import cue

# Far above any test's need: this only ends a hang.
PATIENCE_SECONDS = 300
QUESTION = [{"role": "user", "content": "Hi"}]
CHAT = "/v1/chat/completions"
COMPLETIONS = "/v1/completions"


def wait_until(condition):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


def endless(**more):
    """The body of a completion that goes on for minutes."""
    return {"prompt": [cue("endless")], "max_tokens": -1, **more}


class Server:
    """A context manager. Leaving it sends SIGTERM, and checks the exit status."""

    def __init__(self, artifact, *flags, env=None, status=0, launcher=()):
        self.status = status
        self.key = flags[flags.index("--api-key") + 1] if "--api-key" in flags else None
        self.errors = tempfile.TemporaryFile()  # noqa: SIM115 (closed in __exit__)
        # scripts/test-sanitizers names a program of its own.
        ingot = os.environ.get("INGOT_SERVER") or program("ingot")
        command = [*launcher, ingot, "serve", artifact.path, "--device", "sim", "--port", 0, *flags]
        variables = {name: text for name, text in os.environ.items() if name != "INGOT_API_KEY"}
        self.process = subprocess.Popen(
            list(map(str, command)), stderr=self.errors, env=variables | (env or {})
        )
        self.port = int(self.wait_for_log(r"listening on http://127\.0\.0\.1:(\d+)\n")[1])
        self.url = f"http://127.0.0.1:{self.port}"
        self.client = openai.OpenAI(
            base_url=f"{self.url}/v1",
            api_key=self.key or "none",
            max_retries=0,
            timeout=PATIENCE_SECONDS,
            http_client=openai.DefaultHttpxClient(trust_env=False),
        )
        # This one checks responses against the client's types. Only those of chat allow all that
        # OpenAI itself sends, such as a null `finish_reason`.
        self.strict_client = self.client.copy(_extra_kwargs={"_strict_response_validation": True})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            self.process.send_signal(signal.SIGTERM)
            assert self.process.wait(PATIENCE_SECONDS) == self.status, self.log()
        finally:
            self.process.kill()
            self.client.close()
            self.errors.close()

    def log(self):
        return os.pread(self.errors.fileno(), 1 << 20, 0).decode(errors="replace")

    def wait_for_log(self, pattern):
        wait_until(lambda: re.search(pattern, self.log()) or self.process.poll() is not None)
        found = re.search(pattern, self.log())
        assert found, self.log()
        return found

    def send(self, path, body=None, headers=None):
        """Sends a request, and returns its open connection. A body of bytes goes as it is."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_SECONDS)
        if headers is None:
            headers = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        data = body if body is None or isinstance(body, bytes) else json.dumps(body)
        connection.request("GET" if body is None else "POST", path, data, headers)
        return connection

    def fetch(self, path, body=None, headers=None):
        """The status and the text of a response, which must be UTF-8."""
        with contextlib.closing(self.send(path, body, headers)) as connection:
            response = connection.getresponse()
            return response.status, response.read().decode()

    def ask(self, path, body=None):
        status, text = self.fetch(path, body)
        assert status == 200, text
        return json.loads(text)

    def refusal(self, path, body=None, status=400, headers=None):
        """The error that a request gets, which must have OpenAI's shape."""
        found, text = self.fetch(path, body, headers)
        assert found == status, text
        error = json.loads(text)["error"]
        assert set(error) == {"message", "type", "param", "code"}
        assert error["message"] and error["type"]
        return error

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), PATIENCE_SECONDS)

    def metrics(self):
        lines = self.fetch("/metrics")[1].splitlines()
        pairs = (line.split() for line in lines if not line.startswith("#"))
        return {name.removeprefix("ingot_"): float(value) for name, value in pairs}

    def wait_for(self, **figures):
        """Returns the metrics once they hold these figures."""
        return wait_until(lambda: figures.items() <= (found := self.metrics()).items() and found)

    def wait_until_idle(self):
        """Also checks that every page has come back."""
        metrics = self.wait_for(requests_running=0, requests_waiting=0)
        assert metrics['kv_pages_in_use{pool="0"}'] == 0
        return metrics

    def chat(self, script=None, messages=QUESTION, extra_body=None, **options):
        """A chat completion, through the official client."""
        extra = {"chat_template_kwargs": {"cue": script}} if script else {}
        return self.strict_client.chat.completions.create(
            model="any", messages=messages, extra_body=extra | (extra_body or {}), **options
        )

    def complete(self, prompt, **options):
        return self.client.completions.create(model="any", prompt=prompt, **options)

    def chat_both_ways(self, script=None, **options):
        """The first choice of a chat, after checking that a stream gives the same."""
        whole = self.chat(script, **options).choices[0]
        pieces = [chunk.choices[0] for chunk in self.chat(script, stream=True, **options)]
        deltas = [piece.delta for piece in pieces]
        assert deltas[0].role == "assistant"
        assert [piece.finish_reason for piece in pieces[:-1]] == [None] * (len(pieces) - 1)
        assert pieces[-1].finish_reason == whole.finish_reason
        for name in ["content", "reasoning_content"]:
            streamed = "".join(getattr(delta, name, None) or "" for delta in deltas)
            assert streamed == (getattr(whole.message, name, None) or "")
        calls = []
        for call in (call for delta in deltas for call in delta.tool_calls or []):
            if call.id:
                calls.append([call.function.name, ""])
            assert call.index == len(calls) - 1
            calls[-1][1] += call.function.arguments or ""
        functions = [call.function for call in whole.message.tool_calls or []]
        assert calls == [[function.name, function.arguments] for function in functions]
        return whole


def calls_of(tool_calls):
    return [(call.function.name, json.loads(call.function.arguments)) for call in tool_calls or []]
