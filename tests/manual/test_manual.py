"""Every shell command of the manual works, or is accounted for."""

import re

import pytest
from exceptions import EXCEPTIONS, CoveredBy, Slow, exception_for
from pages import BLOCK, all_pages, blocks_of
from stand_ins import provide
from terminal import Terminal

from harness import ROOT
from harness.packages import installed

# tests/codegen/attention/test_custom_mask_example.py follows it, and checks the results too.
FOLLOWED_ELSEWHERE = ROOT / "examples/custom_mask/README.md"
PAGES = [
    page for page in all_pages() if page != FOLLOWED_ELSEWHERE and BLOCK.search(page.read_text())
]


def follow(text, store, folder, sweep=False):
    with Terminal(folder, installed(store)) as terminal:
        for block in blocks_of(text):
            terminal.start_block()
            for command in block:
                if exception_for(command) in ([None, Slow()] if sweep else [None]):
                    provide(store, folder, command)
                    terminal.type(command)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_commands_of_a_page(page, store, tmp_path, sweep):
    follow(page.read_text(), store, tmp_path, sweep)


@pytest.mark.parametrize(
    ("block", "cause"),
    [
        ("sh\ningot inspect model.ingot \\\n  --no-such-flag", "exit status 2"),
        ("sh\ningot inspect absent.ingot | cat", "absent.ingot"),
        ("sh\necho 'no end", "no shell command"),
        ("console\n$ ingot serve absent.ingot", "absent.ingot"),
        (
            "console\n$ ingot serve model.ingot\nlistening\n$ curl http://127.0.0.1:8080/absent",
            "404",
        ),
    ],
)
def test_a_wrong_command_fails(block, cause, store, tmp_path):
    with pytest.raises(AssertionError, match=cause):
        follow(f"Text.\n\n```{block}\n```\n", store, tmp_path)


def test_every_exception_is_used_and_its_test_exists():
    commands = [line for page in PAGES for block in blocks_of(page.read_text()) for line in block]
    for start, why in EXCEPTIONS.items():
        assert any(re.match(start, command) for command in commands), f"no command is {start}"
        if isinstance(why, CoveredBy):
            file, name = why.test.split("::")
            assert f"def {name}(" in (ROOT / "tests" / file).read_text()
