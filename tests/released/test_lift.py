"""The lift refuses format 1 headers that no compiler wrote."""

import lzma
from pathlib import Path

import pytest

from harness import ingot_error
from harness.artifact_file import ArtifactFile

POOL, PAGE_TABLE, STATE = 5, 6, 7


def rank(file):
    return file.target["ranks"][0]


def argument(file, kind):
    launches = file.variants[0]["launches"]
    return next(each for launch in launches for each in launch["arguments"] if each["kind"] == kind)


EDITS = {
    "cache group 9": lambda file: argument(file, POOL).update(index=9),
    "cache group 4294967295": lambda file: argument(file, PAGE_TABLE).update(index=2**32 - 1),
    "cache group 0, which has no size": lambda file: rank(file).update(retired_page_bytes=[]),
    "'pool.0' would take -1": lambda file: rank(file).update(retired_page_bytes=[2**64 - 1]),
    "'pool.0' takes 8589934592": lambda file: rank(file).update(retired_page_bytes=[2**33]),
    "recurrent state, and the model has none": lambda file: argument(file, POOL).update(kind=STATE),
    "unknown kind 8": lambda file: argument(file, POOL).update(kind=8),
    "page is 0": lambda file: file.header["decoder"]["cache_groups"][0].update(page_tokens=0),
    "expected 1 to 1": lambda file: file.header.pop("decoder"),
    "unknown kind": lambda file: rank(file)["entry_points"][0].update(name="other"),
    "has the unknown kind": lambda file: setattr(file, "version", 2),
}


@pytest.mark.parametrize("message", EDITS)
def test_a_header_that_no_compiler_wrote_is_refused(message, tmp_path):
    path = tmp_path / "m.ingot"
    packed = Path(__file__).parent / "format-1-layers.ingot.xz"
    path.write_bytes(lzma.decompress(packed.read_bytes()))
    file = ArtifactFile(path)
    EDITS[message](file)
    assert message in ingot_error("inspect", file.write(path))
