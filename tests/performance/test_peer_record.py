"""The peers' recorded counts are those that the pinned packages give today."""

import importlib

import peer_counts
import pytest
from llama_8b import TARGETS


@pytest.mark.heavy
@pytest.mark.sweep
@pytest.mark.parametrize("module", ["peer_triton", "peer_iree"])
@pytest.mark.parametrize("target", TARGETS)
def test_the_record_is_current(target, module):
    peer = importlib.import_module(module)
    recorded = {task: peers[peer.VERSION] for task, peers in peer_counts.recorded()[target].items()}
    assert peer_counts.measure(peer, target) == recorded
