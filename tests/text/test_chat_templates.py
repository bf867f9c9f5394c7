"""Chat templates, against Python's jinja2."""

import json
import random
from pathlib import Path

import pytest
import tokenizers
from conversations import QUESTION, REQUESTS, TOOLS, agent_session

from harness import jinja_reference, need_shared
from harness.text_support import ask, encode, write_vocabulary_gguf

TEMPLATES = [
    "CohereForAI-c4ai-command-r-plus-tool_use",
    "HuggingFaceTB-SmolLM3-3B",
    "Mistral-Small-3.2-24B-Instruct-2506",
    "Qwen-Qwen2.5-7B-Instruct",
    "Qwen-Qwen3-0.6B",
    "Qwen3-Coder",
    "Qwen3.5-4B",
    "cohere",
    "gemma3",
    "google-gemma-2-2b-it",
    "google-gemma-4-31B-it",
    "meta-llama-Llama-3.1-8B-Instruct",
    "meta-llama-Llama-3.2-3B-Instruct",
    "microsoft-Phi-3.5-mini-instruct",
    "mistralai-Ministral-3-14B-Reasoning-2512",
    "mistralai-Mistral-Nemo-Instruct-2407",
    "qwen3_6",
    "unsloth-mistral-Devstral-Small-2507",
]
VARIABLES = {
    "word": "él🦙lo",
    "numbers": [3, 1, 4, 1, 5, 2],
    "table": {"b": 1, "A": 3, "C": 2},
    "people": [
        {"name": "x", "age": 30, "pet": {"kind": "cat"}},
        {"name": "y", "age": 40},
        {"name": "z", "age": 30},
    ],
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """A vocabulary with no template and no template variables to speak of."""
    keys = {"model": "llama", "tokens": ["a"]}
    return write_vocabulary_gguf(tmp_path_factory.mktemp("jinja") / "model.gguf", keys)


def render(model, cases):
    """Renders (source, variables) pairs."""
    questions = [{"template": source, "render": json.dumps(values)} for source, values in cases]
    return ask(model, questions, timeout=120)


def check_against_jinja2(model, cases):
    """Returns how many cases give a text and not an error."""
    before = [jinja_reference.render(*case) for case in cases]
    answers = render(model, cases)
    for case, expected, answer in zip(cases, before, answers, strict=True):
        if isinstance(expected, jinja_reference.Raised):
            assert answer == {"error": f"chat template: it refuses this input: {expected}"}
        elif isinstance(expected, Exception):
            assert isinstance(answer, dict), f"jinja2 fails with {expected!r} on {case}"
        elif answer != expected:
            # Some templates print the date, which may have changed meanwhile.
            assert answer == jinja_reference.render(*case), case
    return sum(isinstance(answer, str) for answer in answers)


@pytest.mark.parametrize("name", TEMPLATES)
def test_model_template(name, model):
    source = need_shared(f"testdata/templates/{name}.jinja").read_bytes().decode()
    for has_tools in [False, True]:
        cases = [(source, request) for request in REQUESTS if ("tools" in request) == has_tools]
        # The template for Command R's tool use has nothing to say without a list of tools.
        assert check_against_jinja2(model, cases) >= (8 if has_tools or "_use" not in name else 0)


def test_demo_models_template(demo_folder):
    source = json.loads((demo_folder / "tokenizer_config.json").read_bytes())["chat_template"]
    assert check_against_jinja2(demo_folder, [(source, request) for request in REQUESTS]) > 50

    prompt = jinja_reference.render(source, {"messages": [QUESTION], "add_generation_prompt": True})
    reference = tokenizers.Tokenizer.from_file(str(demo_folder / "tokenizer.json")).compile()
    assert ask(demo_folder, [{"chat": [QUESTION]}]) == [list(reference.encode(prompt).ids)]


@pytest.mark.filterwarnings("ignore:invalid escape sequence")
def test_language(model):
    sources = Path(__file__).with_name("language_cases.txt").read_text("utf-8").splitlines()
    assert check_against_jinja2(model, [(source, VARIABLES) for source in sources]) == len(sources)


def test_white_space_control(model):
    generator = random.Random(8)

    def tag(opening, inside, closing):
        before = generator.choice(["", "", "-", "+"])
        after = generator.choice(["", "", "-"] + ([] if closing == "}}" else ["+"]))
        return f"{opening}{before} {inside} {after}{closing}"

    def part():
        tags = [tag("{{", "1", "}}"), tag("{%", "set x = 1", "%}"), tag("{#", "note", "#}")]
        return generator.choice([*tags, "a", "}", " ", "\t", "\n", "\n", "\r\n", "\r", "\u00a0"])

    sources = ["".join(part() for _ in range(10)) for _ in range(1000)]
    assert check_against_jinja2(model, [(source, {}) for source in sources]) == len(sources)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("a\n\n{{ missing.x }}", "line 3: cannot read 'x' of the undefined 'missing'"),
        ("{{ 'a' + 1 }}", "cannot apply '+' to a string and an integer"),
        ("{{ 1 // 0 }}", "division by zero"),
        ("{{ [1, 'a'] | sort }}", "cannot order"),
        ("{{ numbers.append(1) }}", "cannot call the undefined 'append'"),
        ("{{ missing | tojson }}", "cannot write the undefined 'missing' as JSON"),
        ("{{ 1 | nonsense }}", "the filter 'nonsense' is not supported"),
        ("{{ 'a' | trim(width=1) }}", "'trim' has no parameter 'width'"),
        ("{% for x in none %}{% endfor %}", "cannot loop over none"),
        ("{% set a, b = [1] %}", "cannot unpack 1 items into 2"),
        ("{% set table.x = 1 %}", "only of a namespace"),
        ("{% include 'other' %}", "the tag 'include'"),
        ("{% break %}", "outside a loop"),
        ("{% if true %}\n\na", "line 3: 'endif' is missing"),
        ("\n{{ 1 + }}", "line 2: expected an expression, found '}}'"),
        ("{{ 'a }}", "never closed"),
        ("{# a", "never closed"),
    ],
)
def test_mistake_is_explained(source, message, model):
    assert isinstance(jinja_reference.render(source, VARIABLES), Exception)
    assert message in render(model, [(source, VARIABLES)])[0]["error"]


def repeated(start, update):
    loop = f"{{% for _ in range(1000) %}}{{% set ns.x = {update} %}}{{% endfor %}}"
    return f"{{% set ns = namespace(x={start}) %}}{loop}"


LIMITS = {
    "source": ("a" * 2**21, "the limit is 1 MiB"),
    "brackets": ("{{ " + "(" * 9999 + "1" + ")" * 9999 + " }}", "nested deeper"),
    "lists": ("{{ " + "[" * 9999 + " }}", "nested deeper"),
    "nots": ("{{ " + "not " * 9999 + "1 }}", "nested deeper"),
    "signs": ("{{ " + "- " * 9999 + "1 }}", "nested deeper"),
    "tests": ("{{ 1" + " is eq [1" * 9999 + " }}", "nested deeper"),
    "targets": ("{% set " + "(" * 9999 + " %}", "nested deeper"),
    "blocks": ("{% if 1 %}" * 9999, "nested deeper"),
    "chain": ("{{ 1" + " + 1" * 9999 + " }}", "256 operators"),
    "recursion": ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "recurse deeper"),
    "default": ("{% macro m(a=m()) %}{% endmacro %}{{ m() }}", "recurse deeper"),
    "range": ("{{ range(10 ** 9) }}", "the limit is 100000"),
    "steps": ("{% set r = range(99999) %}" + "{% for a in r %}" * 2 + "{% endfor %}" * 2, "steps"),
    "scans": ("{% set s = 'a' * 10**6 %}" + repeated(0, "s | length"), "steps"),
    "output": ("{% for _ in range(99999) %}" + "a" * 9999 + "{% endfor %}", "64 MiB"),
    "repeat": ("{{ 'a' * 10 ** 12 }}", "64 MiB"),
    "indent": ("{{ [1] | tojson(indent=10 ** 12) }}", "64 MiB"),
    "doubled text": (repeated("'a'", "ns.x ~ ns.x"), "64 MiB"),
    "doubled list": (repeated("[]", "[ns.x, ns.x]"), "64 MiB"),
    "deep value": (repeated("[]", "[ns.x]"), "nested deeper"),
    "deep methods": (repeated("[]", "{'a': ns.x}.get"), "nested deeper"),
    "overflow": ("{{ 2 ** 64 }}", "64 bits"),
}


@pytest.mark.parametrize("name", LIMITS)
def test_limit(name, model):
    source, message = LIMITS[name]
    assert message in render(model, [(source, {})])[0]["error"]


def plain_session(count, words):
    turns = [{"role": role, "content": "word " * words} for role in ["user", "assistant"]]
    return REQUESTS[0] | {"messages": (turns * count)[: count | 1], "tools": []}


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_long_conversation_is_within_the_limits(name, model):
    source = need_shared(f"testdata/templates/{name}.jinja").read_text()
    requests = [plain_session(8001, 20)]
    short = REQUESTS[0] | {"messages": agent_session(2), "tools": TOOLS}
    # Some templates know no tools.
    if isinstance(jinja_reference.render(source, short), str):
        requests.append(short | {"messages": agent_session(1500)})
    answers = render(model, [(source, request) for request in requests])
    assert [answer for answer in answers if not isinstance(answer, str)] == []


def test_gemma4_renders_a_long_agent_session_as_jinja2_does(model):
    source = need_shared("testdata/templates/google-gemma-4-31B-it.jinja").read_text()
    request = REQUESTS[0] | {"messages": agent_session(500), "tools": TOOLS}
    assert len(request["messages"]) > 2000
    assert check_against_jinja2(model, [(source, request)]) == 1


def test_the_step_limit_grows_with_the_input(model):
    pairs = "{% for a in messages %}{% for b in messages %}{{ b }}{% endfor %}{% endfor %}"
    scans = "{% for _ in range(20) %}{{ text | length }} {% endfor %}"
    cases = [(pairs, {"messages": [""] * 2000}), (scans, {"text": "a" * 5_000_000})]
    cases.append((LIMITS["steps"][0], {"messages": [""] * 1500}))
    quadratic, long, endless = render(model, cases)
    assert (quadratic, long) == ("", "5000000 " * 20)
    assert "steps" in endless["error"]


@pytest.mark.parametrize(
    "body",
    [
        "{% if not ns.x %}{% if n == 4 %}{% set ns.x = loop.index %}{% endif %}{% endif %}",
        "{% if n == 5 %}five{% endif %}",
        "{% if loop.last %}last{% endif %}",
        "{% if true %}again{% endif %}",
        "{% if ns.x < 4 %}{% set ns.x = ns.x + 1 %}{% endif %}",
        "{% if true %}{% set _ = count() %}{% endif %}",
        "{% if true %}{% continue %}{% endif %}{% else %}never whole",
        "{% if false %}{% endif %}{% else %}never whole",
    ],
)
def test_a_loop_ends_early_only_once_it_idles(body, model):
    start = (
        "{% set ns = namespace(x=0) %}{% macro count() %}{% set ns.x = ns.x + 1 %}{% endmacro %}"
    )
    source = start + "{% for n in numbers %}" + body + "{% endfor %}{{ ns.x }}"
    assert check_against_jinja2(model, [(source, VARIABLES)]) == 1


@pytest.mark.parametrize(
    ("request_text", "message"),
    [("[" * 9999, "nested deeper"), ('{"a": ', "is not valid JSON"), ("[]", "not a JSON object")],
    ids=["deep", "cut", "array"],
)
def test_bad_request_is_refused(request_text, message, model):
    assert message in ask(model, [{"template": "", "render": request_text}])[0]["error"]


def test_a_cut_or_garbled_template_never_crashes(model):
    source = need_shared("testdata/templates/Qwen3.5-4B.jinja").read_text()
    generator = random.Random(9)
    sources = [source[:end] for end in range(0, len(source), 13)]
    for _ in range(600):
        start = generator.randrange(len(source))
        sources.append(source[:start] + generator.choice("{}%'\\([|.-é") + source[start + 1 :])
    answers = render(model, [(text, REQUESTS[52]) for text in sources])
    assert {type(answer) for answer in answers} == {str, dict}


def test_a_model_without_a_template_says_so(model):
    assert ask(model, [{"chat": [QUESTION]}]) == [{"error": "the model has no chat template"}]


def test_there_is_one_bos():
    model = need_shared("testdata/vocab/llama-spm.gguf")
    bos, hello = 1, 15043
    chat = [{"role": "user", "content": "Hello"}]
    sources = ["{{ bos_token }}{{ messages[0].content }}", "{{ messages[0].content }}"]
    questions = [{"template": source, "chat": chat} for source in sources]
    assert ask(model, questions) == [[bos, hello]] * 2
    assert encode(model, ["Hello", "<s>Hello"], add_bos=True) == [[bos, hello]] * 2
    assert encode(model, ["Hello"], add_bos=False) == [[hello]]
