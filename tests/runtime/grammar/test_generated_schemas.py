"""The schemas that pydantic generates, and those in the manner of zod."""

import dataclasses
import datetime
import decimal
import enum
import ipaddress
import json
import pathlib
import uuid
from typing import Annotated, Any, Generic, Literal, NamedTuple, TypeVar

import jsonschema
import pydantic
import pytest
from grammar_probe import ask
from pydantic import BaseModel, Field

T = TypeVar("T")


class Color(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"
    lives: int = Field(9, ge=0, le=9)


class Dog(BaseModel):
    name: str
    kind: Literal["dog", "wolf"]


class Node(BaseModel):
    color: Color = Field(Color.RED, description="beside a $ref")
    children: list["Node"] = []
    parent: "Node | None" = None


class Page(BaseModel, Generic[T]):
    items: list[T] = Field(max_length=2)


class Open(BaseModel, extra="allow"):
    name: str


class Closed(BaseModel, extra="forbid"):
    name: str | None = Field(None, alias="the name")


class Point(NamedTuple):
    x: int
    y: float


@dataclasses.dataclass
class Box:
    corner: Point


Slug = Annotated[str, Field(pattern=r"^[a-z]+(-[a-z]+)*$", min_length=3, max_length=12)]
Pet = Annotated[Cat | Dog, Field(discriminator="kind")]
# A type, a value, and the keywords that no grammar enforces.
TYPES = {
    "tagged": (list[Pet], [{"kind": "cat"}, {"name": "", "kind": "wolf"}]),
    "union": (Cat | Dog | int | None, {"name": "a", "kind": "dog"}),
    "recursive": (Node, {"children": [{"color": "blue"}]}),
    "generic": (Page[Cat], {"items": [{"kind": "cat"}]}),
    "open": (Open, {"name": "a", "names": [1]}),
    "closed": (Closed, {"the name": None}),
    "dataclass": (Box, {"corner": [1, 2.5]}),
    "tuple": (tuple[int, str, Color], [1, "", "red"]),
    "empty tuple": (tuple[()], []),
    "set": (set[int], [1, 2], "uniqueItems"),
    "any": (dict[str, Any], {"a": [None]}),
    "enum keys": (dict[Color, int], {"blue": 1, "red": 2}),
    "literal keys": (dict[Literal["a", "b"], int], {"b": 1}),
    "pattern keys": (dict[Slug, int], {"a-b": 1}),
    "uuid keys": (dict[uuid.UUID, int], {str(uuid.UUID(int=7)): 1}),
    "sized dict": (Annotated[dict[str, int], Field(min_length=1, max_length=2)], {"a": 1}),
    "slug": (Slug, "ab-cd"),
    "step": (Annotated[int, Field(gt=0, multiple_of=5, le=1000)], 15),
    "half": (Annotated[float, Field(ge=0, lt=10, multiple_of=0.5)], 2.5),
    "decimal": (decimal.Decimal, "-12.50"),
    "literal": (Literal[1, "a", None, True], None),
    "HttpUrl": (pydantic.HttpUrl, "https://example.org/a?b=c"),
    "AnyUrl": (pydantic.AnyUrl, "s3://bucket/key"),
    "FileUrl": (pydantic.FileUrl, "file:///tmp/a"),
    "dsn": (pydantic.PostgresDsn, "postgres://me@db/main"),
    "UUID4": (pydantic.UUID4, str(uuid.UUID(int=7, version=4))),
    "datetime": (datetime.datetime, "2024-02-29T08:00:00Z"),
    "timedelta": (datetime.timedelta, "PT1H"),
    "path": (pathlib.Path, "a/b c"),
    "bytes": (bytes, "abc"),
    "secret": (pydantic.SecretStr, "abc"),
    "address": (pydantic.IPvAnyAddress, "::1"),
    "ipv6": (ipaddress.IPv6Address, "fe80::1"),
    "network": (ipaddress.IPv4Network, "192.0.2.0/24"),
    "json": (pydantic.JsonValue, {"a": 1}),
}


def check(schema, value, unenforced):
    validator = jsonschema.Draft202012Validator(schema)
    validator.validate(value)
    answer = ask(schema, [json.dumps(value)], 8)
    assert (answer["accepted"], answer["unenforced"]) == ([True], unenforced)
    for text in answer["samples"]:
        broken = {error.validator for error in validator.iter_errors(json.loads(text))}
        assert broken <= set(unenforced), text


@pytest.mark.parametrize("name", TYPES)
def test_pydantic(name):
    kind, value, *unenforced = TYPES[name]
    adapter = pydantic.TypeAdapter(kind)
    adapter.validate_python(value)
    check(adapter.json_schema(), value, unenforced)


def test_a_tag_with_a_default_must_be_written():
    assert ask(pydantic.TypeAdapter(Pet).json_schema(), ['{"lives": 1}'])["accepted"] == [False]


def closed(**properties):
    members = {"properties": properties, "required": list(properties)}
    return {"type": "object", **members, "additionalProperties": False}


ZOD = {
    "record": (
        {"type": "object", "propertyNames": {"type": "string"}, "additionalProperties": {}},
        {"a": 1},
    ),
    "enum record": (
        {"propertyNames": {"enum": ["a", "b"]}, "additionalProperties": {}, "required": ["b", "a"]},
        {"a": 1, "b": 2},
    ),
    "int": ({"type": "integer", "minimum": 1 - 2**53, "maximum": 2**53 - 1}, 2**53 - 1),
    "format with a pattern": (
        {"type": "string", "format": "email", "pattern": r"^(?!\.)(?!.*\.\.)[\w.]+@[a-z.]+$"},
        "a.b@example.org",
    ),
    "own format": ({"type": "string", "format": "starts_with", "pattern": "^id_[a-z]*"}, "id_1"),
    "intersection": (
        {"allOf": [{"properties": {"a": {"const": 1}}}, {"properties": {"b": {"const": 2}}}]},
        {"a": 1, "b": 2},
    ),
    "tagged by a flag": (
        {"oneOf": [closed(ok={"const": True}, value={}), closed(ok={"const": False}, value={})]},
        {"ok": False, "value": 1},
    ),
    "optional": ({"anyOf": [{"not": {}}, {"type": "string"}]}, "a"),
    "reuse": (closed(a={"type": "null"}, b={"$ref": "#/properties/a"}), {"a": None, "b": None}),
}


@pytest.mark.parametrize("name", ZOD)
def test_zod(name):
    check(*ZOD[name], [])
