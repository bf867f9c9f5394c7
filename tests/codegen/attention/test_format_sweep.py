"""All 81 pairs of cache formats on the main targets, in prefill and decode."""

import pytest
from attention_rig import Decoder
from cache_rounding import FORMATS
from numpy_attention import Layer

from harness.artifact import BOTH_VENDORS


@pytest.mark.sweep
@pytest.mark.parametrize("target", BOTH_VENDORS)
@pytest.mark.parametrize("value_format", FORMATS)
def test_every_key_format(store, value_format, target):
    # Nine layers share one compile. Their results are added, so a fault in any of them shows.
    layers = [Layer(k=key_format, v=value_format) for key_format in FORMATS]
    rig = Decoder(*layers, context=64).compile(store, target)
    described = rig.artifact.inspect()["layers"]
    assert [(layer["key_format"], layer["value_format"]) for layer in described] == [
        (key_format, value_format) for key_format in FORMATS
    ]
    rig.check_both_phases(40)
