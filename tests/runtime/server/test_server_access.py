"""Whom the server answers, and who shares cached prefixes with whom."""

import contextlib
import http.client
import itertools
import json

import pytest

from harness import ingot_error
from harness.scripted_model import cue
from harness.server_support import CHAT, COMPLETIONS, Server

HELLO = {"prompt": [cue("hello")], "max_tokens": 1}
FRIEND = "https://friend.example"
STRANGER = "https://stranger.example"
FIRST_TOKENS = itertools.count(10)


def exchange(server, method, path, headers, body=None, source="127.0.0.1"):
    """The response, with its body in `text`."""
    connection = http.client.HTTPConnection("127.0.0.1", server.port, source_address=(source, 0))
    with contextlib.closing(connection):
        connection.request(method, path, body and json.dumps(body), headers)
        response = connection.getresponse()
        response.text = response.read()
        return response


def preflight(server, origin):
    asks = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "x-a,x-b"}
    return exchange(server, "OPTIONS", CHAT, {"Origin": origin, **asks})


@pytest.fixture(scope="module")
def keyed(scripted_artifact):
    flags = ["--api-key", "one", "--api-key", "two,2", "--cors-origins", FRIEND]
    with Server(scripted_artifact, *flags, "--kv-tokens", 4096) as server:
        yield server


@pytest.mark.parametrize(
    ("headers", "flag"),
    [
        ({"Origin": STRANGER, "Content-Type": "text/plain"}, "--cors-origins"),
        ({"Origin": "null"}, "--cors-origins"),
        ({"Origin": "http://127.0.0.1:1"}, "--cors-origins"),
        ({"Host": "stranger.example"}, "--allow-host"),
        ({"Host": "stranger.example", "Origin": "http://stranger.example"}, "--allow-host"),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "no-cors"}, "another site"),
    ],
)
def test_other_sites_are_refused(scripted, headers, flag):
    for path, body in [(COMPLETIONS, HELLO), ("/metrics", None), ("/", None)]:
        assert flag in scripted.refusal(path, body, 403, headers)["message"]


def test_the_servers_own_page_and_a_link_to_it_are_answered(scripted):
    assert scripted.fetch(COMPLETIONS, HELLO, {"Origin": scripted.url})[0] == 200
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}
    assert scripted.fetch("/", headers=link)[0] == 200


def test_flags_admit_origins_and_hosts(scripted_artifact):
    flags = ["--cors-origins", "http://a.example:81, HTTPS://Friend.example:443/"]
    flags += ["--allow-host", "a.example", "--allow-host", "B.example"]
    with Server(scripted_artifact, *flags, "--kv-tokens", 64) as server:
        allowed = preflight(server, FRIEND)
        assert allowed.status == 200
        assert allowed.headers["Access-Control-Allow-Methods"] == "POST"
        assert allowed.headers["Access-Control-Allow-Headers"] == "x-a,x-b"
        # A page may read errors and streams too.
        for body, status in [(HELLO, 200), (HELLO | {"stream": True}, 200), ({"n": 0}, 400)]:
            response = exchange(server, "POST", COMPLETIONS, {"Origin": FRIEND}, body)
            assert response.status == status
            assert response.headers["Access-Control-Allow-Origin"] == FRIEND
        for origin in [STRANGER, "http://friend.example", "http://a.example", f"{FRIEND}.example"]:
            refused = preflight(server, origin)
            assert refused.status == 403 and "Access-Control-Allow-Origin" not in refused.headers
        for host, status in [("a.example", 200), ("b.example:9", 200), ("c.a.example", 403)]:
            assert server.fetch("/health", headers={"Host": host})[0] == status


def test_a_key_admits_any_name_but_no_other_page(keyed):
    for key in ["one", "two,2"]:
        headers = {"Authorization": f"Bearer {key}", "Host": "proxy.example"}
        assert keyed.fetch(COMPLETIONS, HELLO, headers)[0] == 200
    keyed.refusal(COMPLETIONS, HELLO, 401, {"Authorization": "Bearer two"})
    keyed.refusal(COMPLETIONS, HELLO, 401, {"Origin": STRANGER})
    assert [preflight(keyed, origin).status for origin in [FRIEND, STRANGER]] == [200, 403]


@pytest.mark.parametrize("more", ["Content-Length: 9999999", "Transfer-Encoding: chunked"])
@pytest.mark.parametrize(
    ("path", "key", "status"), [(CHAT, "wrong", 401), ("/absent", "one", 404), ("/", "one", 405)]
)
def test_a_refusal_does_not_wait_for_the_body(keyed, path, key, status, more):
    head = f"POST {path} HTTP/1.1\r\nAuthorization: Bearer {key}\r\nExpect: 100-continue\r\n"
    with keyed.connect() as connection, connection.makefile("rb") as reader:
        connection.sendall(f"{head}{more}\r\n\r\n".encode())
        assert reader.readline().split()[1] == b"%d" % status


def test_an_unread_body_is_not_taken_for_a_request(keyed):
    body = b"GET /health HTTP/1.1\r\n\r\n"
    with keyed.connect() as connection, connection.makefile("rb") as reader:
        connection.sendall(
            b"POST /tokenize HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % len(body) + body
        )
        assert reader.read().count(b"HTTP/1.1 ") == 1


def test_a_client_that_sends_a_large_body_first_still_gets_its_refusal(keyed):
    keyed.refusal(CHAT, bytes(32 << 20), 401, headers={})


def test_bad_keys_and_names_are_usage_errors(scripted_artifact):
    def error(*flags, env=None):
        command = ["serve", scripted_artifact.path, "--device", "sim", "--port", 0, *flags]
        return ingot_error(*command, env=env, status=2, timeout=60)

    assert "INGOT_API_KEY" in error(env={"INGOT_API_KEY": ""})
    assert "--api-key" in error("--api-key", "a", "--api-key", "")
    assert "--cors-origins" in error("--cors-origins", "friend.example")
    assert "--allow-host" in error("--allow-host", FRIEND)


def test_the_variable_gives_a_key(scripted_artifact):
    with Server(scripted_artifact, "--kv-tokens", 64, env={"INGOT_API_KEY": "one"}) as server:
        server.refusal("/v1/models", status=401)
        assert server.fetch("/v1/models", headers={"Authorization": "Bearer one"})[0] == 200


def cached_tokens(server, *clients):
    """Each client sends the same new prompt of a page and a token. Returns their hits."""
    prompt = [next(FIRST_TOKENS)] * 33

    def send(key="one", source="127.0.0.1", **fields):
        body = {"prompt": prompt, "max_tokens": 1, **fields}
        headers = {"Authorization": f"Bearer {key}"}
        reply = json.loads(exchange(server, "POST", COMPLETIONS, headers, body, source).text)
        return reply["usage"]["prompt_tokens_details"]["cached_tokens"]

    return [send(**client) for client in clients]


OTHERS = [{"key": "two,2"}, {"source": "127.0.0.2"}, {"user": "b"}, {"safety_identifier": "b"}]


@pytest.mark.parametrize("other", [*OTHERS, {"cache_salt": "b"}], ids=lambda other: [*other][0])
def test_prefixes_stay_within_their_scope(keyed, other):
    assert cached_tokens(keyed, {}, other, {}, other) == [0, 0, 32, 32]


def test_the_parts_of_a_scope_do_not_run_together(keyed):
    clients = [{"user": "ab"}, {"user": "a", "cache_salt": "b"}, {"cache_salt": "ab"}]
    assert cached_tokens(keyed, *clients) == [0, 0, 0]
    assert keyed.refusal(COMPLETIONS, HELLO | {"cache_salt": ""})["param"] == "cache_salt"


def test_a_request_may_keep_out_of_the_cache(keyed):
    apart = {"cache_prompt": False}
    assert cached_tokens(keyed, apart, apart, {}, apart, {}) == [0, 0, 0, 0, 32]


def test_sharing_among_all_still_honours_a_salt(scripted_artifact):
    flags = ["--api-key", "one", "--api-key", "two,2", "--share-prefixes", "--kv-tokens", 256]
    with Server(scripted_artifact, *flags) as server:
        assert cached_tokens(server, {}, *OTHERS, {"cache_salt": "b"}) == [0, 32, 32, 32, 32, 0]
