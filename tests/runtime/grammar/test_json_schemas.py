"""The grammars of JSON Schemas, against the `jsonschema` package."""

import datetime
import ipaddress
import json
import random
import uuid

import jsonschema
import pytest

from harness import built_test_program, run


def ask(schema, texts=(), samples=0):
    question = {"schema": schema, "texts": list(texts), "samples": samples}
    return json.loads(
        run(built_test_program("grammar_probe"), stdin=json.dumps([question])).stdout
    )[0]


def record(required=None, **properties):
    required = list(properties) if required is None else required
    return {"type": "object", "properties": properties, "required": required}


def string(**keywords):
    return {"type": "string", **keywords}


TREE = record(["name"], name=string(), children={"type": "array", "items": {"$ref": "#"}})
PETS = {
    "$defs": {
        "a/b": record(kind={"const": "cat"}),
        "dog": record(kind={"enum": ["dog"]}, age=True),
    },
    "oneOf": [{"$ref": "#/$defs/a~1b"}, {"$ref": "#/$defs/dog"}, {"type": "null"}],
}
# Each with values, valid or not, whose members are in the declared order.
CASES = {
    "anything": ({}, [None, -1.5e-7, 'é🦙\n"', [[], {}], {"a": {"b": [True]}}]),
    "types": ({"type": ["integer", "null"]}, [None, 0, -12, 1.5, "1", True]),
    "lengths": (string(minLength=2, maxLength=3), ["a", "🦙é", "\\\0b", "abcd"]),
    "enum": ({"enum": ['a"', 1, None, [1]], "type": ["string", "array"]}, ['a"', 1, [1], "a"]),
    "optional": (
        record(["b"], a={"type": "boolean"}, b={"type": "null"}, c={"type": "number"}, d=False),
        [
            {},
            {"b": None},
            {"a": True, "b": None},
            {"b": None, "c": 1},
            {"c": 1},
            {"b": None, "d": 1},
        ],
    ),
    "undeclared": (
        {"required": ["a"], "additionalProperties": string()},
        [{}, {"a": ""}, {"a": 1}, 1],
    ),
    "map": (
        {"type": "object", "additionalProperties": {"type": "integer"}},
        [{"a": 1, "": 2}, {"a": ""}],
    ),
    "items": (
        {"type": "array", "items": {"const": 1}, "minItems": 2, "maxItems": 3},
        [[1] * count for count in range(5)] + [[1, 2]],
    ),
    "tuple": (
        {"type": "array", "prefixItems": [string(), {"const": 1}], "items": False, "minItems": 1},
        [[], [""], ["", 1], ["", 1, 1], [1]],
    ),
    "empty": ({"type": "array", "maxItems": 0}, [[], [1]]),
    "tree": (
        TREE,
        [{"name": "", "children": [{"name": "", "children": []}]}, {"name": "", "children": [{}]}],
    ),
    "oneOf": (PETS, [None, {"kind": "cat"}, {"kind": "dog", "age": 1}, {"kind": "dog"}]),
    "anyOf": (
        {"anyOf": [record(a={"const": 1}), {"allOf": [record(a=string())]}]},
        [{"a": 1}, {"a": 2}, {"a": ""}],
    ),
    "dead branch": (
        {"anyOf": [string(minLength=2, maxLength=1), record(a=False), {"const": 0}]},
        [0, "a"],
    ),
    "pattern": (
        string(pattern=r'^(?:[a-cé-ü]{2,3}|\d+\.)[^\x00-"#-\ufff0]?["\\\n-]*$'),
        ["ab", "éüa🦙", '12."\\\n-', "a", "abca", "12", "ab\ufff0"],
    ),
    "unanchored": (string(pattern="ab|^c|d$"), ["xaby", "cx", "xd", "xc", "dx"]),
    "empty loop": (string(pattern="^(a*|b?)*$"), ["", "abba", "c"]),
}


@pytest.mark.parametrize("name", CASES)
def test_schema(name, sweep):
    schema, values = CASES[name]
    validator = jsonschema.Draft202012Validator(schema)
    answer = ask(schema, [json.dumps(v, ensure_ascii=False) for v in values], 500 if sweep else 20)
    assert answer["accepted"] == [validator.is_valid(value) for value in values]
    for text in answer["samples"]:
        validator.validate(json.loads(text))


def test_json_syntax():
    good = ['"\\ud83e\\udd99\\/"', "-0.10E+5", json.dumps({"a": [1, {"b": 2}]}, indent=4)]
    bad = [
        "01",
        "1.",
        "-",
        "[1,]",
        '{"a"}',
        '"\n"',
        '"\\x"',
        '"\\ud83e"',
        '"\\udd99"',
        "[" + " " * 99 + "]",
    ]
    assert ask({}, good + bad)["accepted"] == [True] * len(good) + [False] * len(bad)


def test_numeric_bounds(sweep):
    generator = random.Random(4)
    edges = [-1000, -99.5, -10, -1, -0.25, 0, 0.1, 0.3, 1, 9, 10, 19.99, 100, 2024, 10**15]
    for _ in range(300 if sweep else 25):
        low, high = sorted(generator.sample(edges, 2))
        bounds = {generator.choice(["minimum", "exclusiveMinimum"]): low}
        bounds[generator.choice(["maximum", "exclusiveMaximum", "x-ignored"])] = high
        schema = {"type": generator.choice(["integer", "number"]), **bounds}
        values = [round(edge + step, 2) for edge in edges for step in [-1, -0.01, 0, 0.01, 1]]
        values = [int(value) if value == int(value) else value for value in values]
        expected = list(map(jsonschema.Draft202012Validator(schema).is_valid, values))
        answer = ask(schema, map(str, values), 5)
        if not any(expected):
            assert answer == {"error": "no value satisfies it"}
            continue
        assert answer["accepted"] == expected, schema
        for text in answer["samples"]:
            jsonschema.validate(json.loads(text), schema)


@pytest.mark.parametrize(
    ("name", "good", "bad", "parse"),
    [
        ("date", "2024-02-29", "2100-02-29", datetime.date.fromisoformat),
        ("time", "23:59:59.5Z", "24:00:00Z", datetime.time.fromisoformat),
        (
            "date-time",
            "1999-12-31T08:00:00+01:00",
            "1999-04-31T08:00:00Z",
            datetime.datetime.fromisoformat,
        ),
        ("ipv4", "192.0.2.255", "192.0.2.256", ipaddress.IPv4Address),
        ("uuid", str(uuid.UUID(int=2**100)), "0" * 32, uuid.UUID),
        ("email", "a.b+c@example.org", "a..b@example.org", None),
        ("hostname", "a-b.example", "a-.example", None),
        ("uri", "https://example.org:80/a%20b?c=d#e", "https://example.org/a b", None),
        ("duration", "P1DT2H3M", "PT", None),
    ],
)
def test_format(name, good, bad, parse):
    answer = ask(string(format=name), map(json.dumps, [good, bad]), 20 if parse else 0)
    assert answer["accepted"] == [True, False]
    for text in answer["samples"]:
        parse(json.loads(text))


def chain(length):
    links = {str(index): {"$ref": f"#/$defs/{index + 1}"} for index in range(length)}
    return {"$defs": links | {str(length): {}}, "$ref": "#/$defs/0"}


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        *[
            (record(a={keyword: True}), f"'{keyword}'")
            for keyword in ["not", "if", "uniqueItems", "contains", "patternProperties", "typo"]
        ],
        ({"allOf": [{}, {}]}, "'allOf'"),
        ({"oneOf": [{"type": "number"}, {"type": "integer"}]}, "'oneOf'"),
        ({"oneOf": [{"const": "a"}, string()]}, "'oneOf'"),
        ({"oneOf": [record(a={"const": "x"}), record(b={"const": "y"})]}, "'oneOf'"),
        ({"enum": ["a"], "minLength": 2}, "'minLength' is not supported beside 'enum'"),
        ({"$ref": "#", "type": "null"}, "'type' is not supported beside '$ref'"),
        (string(pattern="a", maxLength=2), "'maxLength' is not supported beside 'pattern'"),
        *[
            (string(pattern=text), "'pattern'")
            for text in ["(?=a)", r"(a)\1", r"\p{L}", "(", "[a", "a{2,1}", "a$b"]
        ],
        (string(pattern="(" * 999), "nested"),
        (string(format="iri"), "'iri'"),
        ({"type": "text"}, "'text'"),
        ({"minimum": "1"}, "'minimum'"),
        ({"items": [{}]}, "a schema should be an object"),
        ({"$ref": "other.json"}, "start with '#'"),
        ({"$ref": "#/absent"}, "not in the schema"),
        ({"anyOf": [{"$ref": "#"}, {}]}, "leads back to itself"),
        (record(again={"$ref": "#"}), "no value satisfies it"),
        (chain(200), "nested more than 128"),
        ({"const": "a" * 600_000}, "limit"),
        (
            {
                "$defs": {"wide": {"enum": [0] * 20_000}},
                "anyOf": [{"oneOf": [{"$ref": "#/$defs/wide"}]}] * 20_000,
            },
            "what its '$ref's lead to",
        ),
        ({"anyOf": [string(pattern="^[^" + r"\s\S" * 1000 + "]$")] * 300}, "its patterns"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusal(schema, message):
    assert message in ask(schema)["error"]


def test_readings_that_double_at_each_level_are_given_up():
    nested = {"type": "array", "items": {"$ref": "#"}}
    assert ask({"anyOf": [nested, nested]}, ["[" * 60]) == {"error": "too ambiguous"}


def test_large_counts_cost_nothing():
    schema = {"type": "array", "items": string(maxLength=10**9), "maxItems": 10**9}
    assert ask(schema, [json.dumps(["a" * 5000])])["accepted"] == [True]
