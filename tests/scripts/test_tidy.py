"""Joining sources hides none of clang-tidy's findings, and invents none."""

import json
import os
import subprocess
import sys

import pytest

from harness import ROOT

COMMON = "#include <stddef.h>\nnamespace other {\nint value();\n}\n"


def tidy(folder, first, second):
    sources = {folder / "First.cpp": first, folder / "Second.cpp": second}
    commands = []
    for path, text in sources.items():
        path.write_text(f"{COMMON}{text}\n")
        command = f"c++ -std=c++20 -o out.o -c {path}"
        commands.append({"directory": str(folder), "file": str(path), "command": command})
    (folder / "compile_commands.json").write_text(json.dumps(commands))
    (folder / "Header.h").write_text("struct bad_name {};\n")
    return subprocess.run(
        [sys.executable, ROOT / "scripts/tidy.py", "--build", folder, *sources],
        env=os.environ | {"XDG_CACHE_HOME": str(folder)},
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize(
    ("text", "place", "check"),
    [
        ("int Bad_name;", "Second.cpp:5", "readability-identifier-naming"),
        ("using other::value;", "Second.cpp:5", "misc-unused-using-decls"),
        ("#include <stddef.h>", "Second.cpp:5", "readability-duplicate-include"),
        ('#include "Header.h"', "Header.h:1", "readability-identifier-naming"),
    ],
)
def test_a_finding_is_reported_at_its_place(tmp_path, text, place, check):
    result = tidy(tmp_path, "", text)
    assert result.returncode == 1
    assert any(place in line and check in line for line in result.stdout.splitlines())
    assert "2 checked, 0 unchanged, 1 with findings" in result.stdout


@pytest.mark.parametrize(("second", "joined"), [("int two;", True), ("int one;", False)])
def test_clean_sources_pass_even_if_they_cannot_be_joined(tmp_path, second, joined):
    result = tidy(tmp_path, "int one;", second)
    assert result.returncode == 0
    assert ("one by one" not in result.stdout) == joined
