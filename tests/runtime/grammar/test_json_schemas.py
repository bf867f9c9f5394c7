"""The grammars of JSON Schemas, against the `jsonschema` package."""

import datetime
import ipaddress
import json
import random
import uuid
from decimal import Decimal

import jsonschema
import pytest
from grammar_probe import ask, ask_all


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
    "annotations": (string(format="iri", typo=1, maxLength=2.0, enum=None), ["a", "abc"]),
    "pattern and lengths": (
        string(pattern="^(ab|é)+x$", minLength=3, maxLength=5),
        ["éx", "ééx", "ababx", "ababéx", "abab"],
    ),
    "lookahead": (
        string(pattern=r"^(?=.*\d)(?!.*--)(?:[a-z0-9-]{2,})$"),
        ["a1", "a-1", "a--1", "ab", "1"],
    ),
    "inner anchors": (string(pattern="(^a|b$)"), ["ax", "xb", "xa", "bx"]),
    "two patterns": ({"allOf": [string(pattern="a"), {"pattern": "b"}]}, ["ab", "bxa", "a", "b"]),
    "beside a list": (
        {"enum": ["a", "bb", "cc", 1, 7, [1], [1, 2]], "pattern": "a|b", "minLength": 2}
        | {"maximum": 5, "maxItems": 1},
        ["a", "bb", "cc", 1, 7, [1], [1, 2]],
    ),
    "inheritance": (
        {
            "$defs": {
                "Base[T]": record(id={"type": "integer"}),
                "x": {"$anchor": "x", "minimum": 2},
            },
            "allOf": [{"$ref": "#/$defs/Base%5BT%5D"}, record(name=string(), id={"$ref": "#x"})],
            "required": ["name"],
        },
        [{"id": 2, "name": ""}, {"id": 1, "name": ""}, {"id": 2}],
    ),
    "choices beside properties": (
        record([], a=True, b=True) | {"anyOf": [{"required": ["a"]}, {"required": ["b"]}]},
        [{}, {"a": 1}, {"b": 1}, {"a": 1, "b": 1}],
    ),
    "more members": (
        record(["a"], a={"const": 1}) | {"additionalProperties": string(), "maxProperties": 2},
        [{"a": 1}, {"a": 1, "ab": ""}, {"a": 1, "b": 1}, {"a": 1, "b": "", "c": ""}],
    ),
    "patterned members": (
        record([], x1={"type": "number"})
        | {"patternProperties": {"^x": {"type": "integer"}}, "additionalProperties": string()},
        [{"x1": 1, "x2": 2, "y": ""}, {"x1": 1.5}, {"x2": ""}, {"y": 1}],
    ),
    "names": (
        {"type": "object", "propertyNames": {"pattern": "^a", "maxLength": 2}, "minProperties": 1},
        [{}, {"ab": 1}, {"abc": 1}, {"b": 1}],
    ),
    "not": (
        {"anyOf": [{"not": {}}, string(**{"not": {"enum": ["", "a"]}})]},
        ["", "a", "ab", "b", 1],
    ),
    "listed twice": ({"oneOf": [{"enum": [1, 2]}, {"enum": [2, 3]}]}, [1, 2, 3]),
}


@pytest.mark.parametrize("name", CASES)
def test_schema(name, sweep):
    schema, values = CASES[name]
    given = {keyword: value for keyword, value in schema.items() if value is not None}
    validator = jsonschema.Draft202012Validator(given)
    answer = ask(schema, [json.dumps(v, ensure_ascii=False) for v in values], 500 if sweep else 20)
    assert answer["accepted"] == [validator.is_valid(value) for value in values]
    assert answer["unenforced"] == []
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
        ("ipv6", "2001:db8::1", "1::2::3", ipaddress.IPv6Address),
        ("uuid", str(uuid.UUID(int=2**100)), "0" * 32, uuid.UUID),
        ("email", "a.b+c@example.org", "a..b@example.org", None),
        ("hostname", "a-b.example", "a-.example", None),
        ("uri", "https://example.org:80/a%20b?c=d#e", "https://example.org/a b", None),
        ("uri", "postgres://me:x@[::1]:5432/db", "//example.org", None),
        ("uri", "file:///tmp/a", "file:", None),
        ("duration", "P1DT2H3M", "PT", None),
    ],
)
def test_format(name, good, bad, parse):
    answer = ask(string(format=name), map(json.dumps, [good, bad]), 20 if parse else 0)
    assert answer["accepted"] == [True, False]
    for text in answer["samples"]:
        parse(json.loads(text))


@pytest.mark.parametrize("kind", ["integer", "number"])
def test_multiples(kind):
    values = [Decimal(n) / 4 for n in range(-130, 250)] + [Decimal("0.07"), Decimal(3600 * 10**9)]
    for step in ["0.01", "0.25", "1.5", "7", "60", "1024", "3600"]:
        schema = {"type": kind, "multipleOf": float(step), "minimum": -30}
        answer = ask(schema, map(str, values), 5)
        assert answer["unenforced"] == []
        assert answer["accepted"] == [
            value >= -30 and value % Decimal(step) == 0 and (kind == "number" or value % 1 == 0)
            for value in values
        ], step
        assert all(Decimal(text) % Decimal(step) == 0 for text in answer["samples"])


def test_older_drafts():
    bounded = {"type": "integer", "minimum": 0, "exclusiveMinimum": True}
    schema = {"items": [bounded, string()], "additionalItems": False}
    values = [[1, ""], [0, ""], [1, 1], [1, "", 1]]
    expected = list(map(jsonschema.Draft4Validator(schema).is_valid, values))
    assert ask(schema, map(json.dumps, values))["accepted"] == expected


def test_a_long_format_is_held_to_its_length():
    texts = [json.dumps("https://example.org/".ljust(length, "a")) for length in [2083, 2084]]
    answer = ask(string(format="uri", minLength=1, maxLength=2083), texts)
    assert (answer["accepted"], answer["unenforced"]) == ([True, False], [])
    # Whatever has been written can be finished in time.
    for text in ask(string(format="email", maxLength=9), samples=30)["samples"]:
        assert len(json.loads(text)) <= 9 and "@" in text


@pytest.mark.parametrize(
    ("schema", "keyword", "valid"),
    [
        ({"uniqueItems": True}, "uniqueItems", [1, 2]),
        ({"contains": {"const": 1}}, "contains", [1]),
        ({"if": string(), "then": {"minLength": 1}}, "if", "a"),
        ({"not": {"minimum": 1}}, "not", 0),
        ({"dependentRequired": {"a": ["b"]}}, "dependentRequired", {}),
        ({"minProperties": 2}, "minProperties", {"a": 1, "b": 1}),
        ({"multipleOf": 997}, "multipleOf", 997),
        ({"$ref": "other.json"}, "$ref", 1),
        ({"oneOf": [{"type": "number"}, {"type": "integer"}]}, "oneOf", 0.5),
        ({"oneOf": [{"const": "a"}, string()]}, "oneOf", "b"),
        (string(format="uri", pattern="^ssh:x$"), "format", "ssh:x"),
        (string(pattern="a.{30}$", maxLength=40), "maxLength", "a" * 31),
        ({"patternProperties": {r"\p{L}": string()}}, "patternProperties", {"a": ""}),
        *[
            (string(pattern=text), "pattern", "aa")
            for text in ["a(?=a)", r"(a)\1", r"\p{L}", "(", "[a", "a{2,1}", "(?i)A", "[[:alpha:]]"]
        ],
    ],
)
def test_what_is_not_enforced_is_named(schema, keyword, valid):
    answer = ask(record(a=schema), [json.dumps({"a": valid}), "{}"])
    assert (answer["unenforced"], answer["accepted"]) == ([keyword], [True, False])


def random_schema(generator, depth):
    def inner():
        return random_schema(generator, depth - 1)

    def some(items):
        return generator.sample(items, generator.randint(1, 2))

    plain = {
        "type": lambda: some(["string", "integer", "number", "array", "object", "null"]),
        "enum": lambda: some(["a", "ab", "", 2, 3.5, None, [2], {"a": 2}]),
        "pattern": lambda: generator.choice(["^a", "b$", "^[ab]*$", "^(?!a)", "^(a|bb)+$"]),
        "required": lambda: some(["a", "b", "ab"]),
        "multipleOf": lambda: generator.choice([2, 3]),
    }
    for noun in ["Length", "Items", "Properties", "imum"]:
        plain["min" + noun] = lambda: generator.randint(0, 2)
        plain["max" + noun] = lambda: generator.randint(0, 4)
    nested = {
        keyword: inner for keyword in ["items", "additionalProperties", "propertyNames", "not"]
    }
    for keyword in ["allOf", "anyOf", "oneOf", "prefixItems"]:
        nested[keyword] = lambda: [inner(), inner()]
    nested["properties"] = lambda: {name: inner() for name in some(["a", "b", "ab"])}
    nested["patternProperties"] = lambda: {text: inner() for text in some(["^a", "b$"])}
    makers = some(list(plain.items())) + (some(list(nested.items())) if depth > 0 else [])
    schema = {keyword: make() for keyword, make in makers}
    if "multipleOf" in schema:
        # `jsonschema` divides floats, which hold no larger number exactly.
        schema = {"minimum": -99, "maximum": 99} | schema
    return schema


def test_random_schemas_yield_only_valid_values(sweep):
    generator = random.Random(20)
    schemas = [
        random_schema(generator, generator.randint(1, 2)) for _ in range(3000 if sweep else 120)
    ]
    values = ["a", "ab", "bb", "", 2, 3, 3.5, None, [], [2], [2, "a"], {}, {"a": 2}, {"b": "a"}]
    checked = 0
    for schema, answer in zip(schemas, ask_all(schemas, map(json.dumps, values), 4), strict=True):
        if answer.get("error") == "no value satisfies it" or answer["unenforced"]:
            continue
        checked += 1
        accepted = [value for value, is_in in zip(values, answer["accepted"], strict=True) if is_in]
        for value in accepted + [json.loads(text) for text in answer["samples"]]:
            assert jsonschema.Draft202012Validator(schema).is_valid(value), (schema, value)
    assert checked > len(schemas) // 3


def chain(length):
    links = {str(index): {"$ref": f"#/$defs/{index + 1}"} for index in range(length)}
    return {"$defs": links | {str(length): {}}, "$ref": "#/$defs/0"}


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        (string(pattern="(" * 999), "nested"),
        ({"type": "text"}, "'text'"),
        ({"minimum": "1"}, "'minimum'"),
        ({"items": 1}, "a schema should be an object"),
        ({"$ref": "#/absent"}, "not in the schema"),
        ({"anyOf": [{"$ref": "#"}, {}]}, "leads back to itself"),
        (record(again={"$ref": "#"}), "no value satisfies it"),
        (chain(200), "nested more than 128"),
        ({"const": "a" * 600_000}, "limit"),
        (
            {
                "$defs": {"wide": {"enum": [0] * 20_000}},
                "anyOf": [{"$ref": "#/$defs/wide", "type": "null"}] * 20_000,
            },
            "what its '$ref's and choices lead to",
        ),
        ({"anyOf": [string(pattern=f"{n}[{'a' * 4000}]") for n in range(300)]}, "its patterns"),
        ({"anyOf": [string(pattern=f"{n}.{{30}}", maxLength=99) for n in range(300)]}, "limit"),
        ({"allOf": [{"anyOf": [{"minimum": n}, {"maximum": n}]} for n in range(40)]}, "limit"),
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
