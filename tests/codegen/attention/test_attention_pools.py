"""Attention reads and writes only its own slots of the pool, wherever they lie."""

import numpy as np
import pytest
from attention_rig import FAMILIES, PAGE, Decoder, dump, fill, sequence, set_pages, step
from numpy_attention import Layer

PLAIN = Layer(heads=4, kv_heads=2)
HEAD_BYTES = 2 * PLAIN.dim
HALF_PAGE_BYTES = PLAIN.kv_heads * PAGE * HEAD_BYTES
PAGE_BYTES = 2 * HALF_PAGE_BYTES

F16_NAN, F16_INFINITY, ZERO = [0, 0x7E], [0, 0x7C], [0, 0]


@pytest.fixture(params=FAMILIES)
def rig(request, store):
    return Decoder(PLAIN).compile(store, request.param)


def logits_of(results):
    return [result["logits"] for result in results if "logits" in result]


def on_a_filled_pool(rig, fills):
    """Prefills and decodes up to lengths around a page, each time on a newly filled pool."""
    actions = [set_pages(0, [2, 0])]
    for length in [1, PAGE - 1, PAGE, PAGE + 1]:
        actions += [*fills, step(sequence(range(length)))]
        if length > 1:
            actions += [*fills, step(sequence(range(length - 1), logit_rows=1))]
            actions += [step(sequence([length - 1], position=length - 1))]
    results = logits_of(rig.script(actions, 3))
    rig.expected(range(PAGE + 1)).check(results[-3])
    return np.concatenate(results).tobytes()


def test_stale_keys_and_values_change_no_bit(rig):
    def pool_of(keys, values):
        half = HALF_PAGE_BYTES // 2
        return on_a_filled_pool(rig, [fill(keys * half + values * half)])

    clean = pool_of(ZERO, ZERO)
    for poison in [F16_NAN, F16_INFINITY]:
        for keys, values in [(poison, ZERO), (ZERO, poison), (poison, poison)]:
            assert pool_of(keys, values) == clean, (keys, values)


@pytest.mark.parametrize(
    ("layer", "target"),
    [(Layer(k="q8_0", v="q5_1"), "gfx1100"), (Layer(dim=36, k="bf16", v="fp8"), "gfx942")],
    ids=["blocks", "padded"],
)
def test_stale_scales_and_codes_change_no_bit(store, layer, target):
    rig = Decoder(layer).compile(store, target)
    clean = on_a_filled_pool(rig, [fill([0])])
    # NaN in every type but FNUZ fp8, NaN in that, and an infinite scale.
    for poison in [[0xFF], [0x80], F16_INFINITY]:
        assert on_a_filled_pool(rig, [fill(poison)]) == clean, poison


def test_graphs_of_every_batch_size_do_not_read_page_zero(rig):
    def decode_all_sizes(graph):
        actions = [set_pages(slot, [slot + 1]) for slot in range(8)]
        lengths = [0] * 8
        for poison in [ZERO, F16_NAN]:
            actions.append(fill(poison, bytes=PAGE_BYTES))
            for size in range(1, 9):
                rows = [sequence([slot + 8 * at], position=at) for slot, at in enumerate(lengths)]
                actions.append(step(*rows[:size], graph=graph))
                lengths = [length + (slot < size) for slot, length in enumerate(lengths)]
        return rig.script(actions, 9)

    replayed, launched = decode_all_sizes(True), decode_all_sizes(False)
    assert any(result.get("graph") for result in replayed)
    assert not any(result.get("graph") for result in launched)
    for with_graph, without in zip(logits_of(replayed), logits_of(launched), strict=True):
        assert with_graph.tobytes() == without.tobytes()
    first_sequence = np.stack([logits[0] for logits in logits_of(replayed)])
    rig.expected(range(0, 128, 8)).check(first_sequence)


def test_padding_rows_of_a_graph_write_nothing(rig):
    pages, lengths = [0, 2, 3], [5, 31, 1]
    prompts = [range(40 * slot, 40 * slot + length + 1) for slot, length in enumerate(lengths)]
    actions = [fill([0x55]), *[set_pages(slot, [page]) for slot, page in enumerate(pages)]]
    actions += [step(*[sequence(prompt[:-1]) for prompt in prompts]), dump()]
    rows = [sequence(prompt[-1:], position=len(prompt) - 1) for prompt in prompts]
    *_, before, decoded, after = rig.script([*actions, step(*rows), dump()], 4)

    assert (decoded["graph"], decoded["rows"]) == (True, 4)
    # Page, K or V, head, token, element.
    pool = before["bytes"].view(np.float16).reshape(4, 2, PLAIN.kv_heads, PAGE, PLAIN.dim).copy()
    [tables] = rig.decoder.tables
    for page, prompt, logits in zip(pages, prompts, decoded["logits"], strict=True):
        pool[page, :, :, len(prompt) - 1] = [tables["k"][prompt[-1]], tables["v"][prompt[-1]]]
        rig.expected(prompt)[-1:].check(logits)
    assert after["bytes"].tobytes() == pool.tobytes()


def test_an_empty_sequence_leaves_its_batch_alone(rig):
    prompts = [range(0, 33), range(0), range(40, 42), range(50, 70)]
    actions = [set_pages(slot, [2 * slot, 2 * slot + 1]) for slot in range(4)]
    actions.append(step(*[sequence(prompt[:-1]) for prompt in prompts]))
    actions.append(step(*[sequence(p[-1:], position=len(p[:-1])) for p in prompts]))
    prefilled, decoded = logits_of(rig.script(actions, 8))

    prefills = np.split(prefilled, [32, 33])
    for prompt, prefill, last in zip(filter(None, prompts), prefills, decoded, strict=True):
        rig.expected(prompt).check(np.vstack([prefill, last]))


def test_pages_past_32_bits_of_bytes_and_of_elements(rig):
    # An f16 is two bytes, so 2^32 elements end at 2^33 bytes. Only touched memory is real.
    high = [2**bits // PAGE_BYTES + side for bits in (31, 32, 33) for side in (-1, 0)]

    def run_on(pages):
        actions = []
        for pair in zip(pages[::2], pages[1::2], strict=True):
            ranges = [{"offset": page * PAGE_BYTES, "bytes": PAGE_BYTES} for page in pair]
            actions += [set_pages(0, pair), *[fill(F16_NAN, **where) for where in ranges]]
            actions += [step(sequence(range(40))), step(sequence([40], position=40))]
            actions += [dump(**where) for where in ranges]
        return rig.script(actions, max(pages) + 1, env={"INGOT_SIM_MEMORY": 9000})

    far, near = run_on(high), run_on(range(6))
    rig.expected(range(41)).check(np.concatenate(logits_of(far)[-2:]))
    for got, wanted in zip(far, near, strict=True):
        for name in {"logits", "bytes"} & wanted.keys():
            assert got[name].tobytes() == wanted[name].tobytes()
