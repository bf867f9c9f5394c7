"""Divides a test's cases between every run and --sweep."""

import pytest


def cases(every_case, quick):
    """Parameters for all of `every_case`, of which only those in `quick` run without --sweep."""
    every_case = list(every_case)
    assert set(quick) <= set(every_case)
    return [
        pytest.param(
            *(case if isinstance(case, tuple) else [case]),
            marks=[] if case in quick else [pytest.mark.sweep],
        )
        for case in every_case
    ]
