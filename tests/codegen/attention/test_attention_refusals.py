"""What cannot be right is refused, by name, and leaves no artifact."""

import pytest
from attention_rig import Decoder, write_model
from numpy_attention import Layer

from harness import ingot_error

THREE_CHOICES = "and(or(causal, spans), or(first(1), chunked(2), chunked(3)), or({}))"


@pytest.fixture
def refusal(store, tmp_path):
    def compile_edited(layer, *flags, old="", new=""):
        decoder = Decoder(layer)
        assert old in decoder.text()
        model = write_model(store, decoder.text().replace(old, new), decoder.weights())
        message = ingot_error("compile", *model, "--target", "gfx1100", *flags, "-o", output)
        assert not output.exists()
        return message

    output = tmp_path / "refused.ingot"
    return compile_edited


@pytest.mark.parametrize(
    ("mask", "reason"),
    [
        ("sliding(4)", "unknown mask term 'sliding'"),
        ("window(0)", "window(n) needs n from 1"),
        ("chunked(0)", "chunked(n) needs n from 1"),
        ("ahead(-1)", "ahead(n) needs n from 0"),
        ("first(4294967296)", "first(n) needs n from 1"),
        ("and()", "needs at least one term"),
        ("and(" * 40 + "causal" + ")" * 40, "may nest at most 32 deep"),
        (THREE_CHOICES.format("window(9), chunked(5), chunked(7)"), "more than 16 alternatives"),
    ],
)
def test_a_bad_mask(refusal, mask, reason):
    assert reason in refusal(Layer(mask))


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("mask(#llm.mask<causal>)", "", "expected 'mask'"),
        ("mask<causal>", "mask<and(causal, tensor)>", "needs a `visible` operand"),
        ("alibi(0)", "dropout(0.1)", "unexpected 'dropout'"),
        ("softcap(0), alibi(0)", "alibi(8), softcap(9)", "once each and in that order"),
        ("softcap(0)", "softcap(-1)", "must be finite and not negative"),
        ("k = f16", "k = q6_k", "CacheFormat"),
        ("dim = 32>", "dim = 32, page = 16>", "expected '>'"),
    ],
)
def test_an_option_that_is_not_built(refusal, old, new, reason):
    assert reason in refusal(Layer(), old=old, new=new)


@pytest.mark.parametrize("flag", ["-ctk", "-ctv"])
def test_a_block_format_on_a_head_of_72(refusal, flag):
    reason = "cache format q4_0 has blocks of 32, but the head size is 72"
    assert reason in refusal(Layer(dim=72), flag, "q4_0")


def test_a_head_of_520(refusal):
    assert "the head size is 520, but attention kernels reach 512" in refusal(Layer(dim=520))


def test_heads_that_cannot_share_evenly(refusal):
    assert "cannot share 2 KV heads evenly among 3" in refusal(Layer(heads=3, kv_heads=2))


@pytest.mark.parametrize("layer", [Layer("tensor"), Layer(bias="f16")], ids=["visible", "bias"])
def test_an_operand_narrower_than_the_context(refusal, layer):
    assert "covers 128 keys, but the context has 129" in refusal(layer, "-c", 129)


@pytest.mark.parametrize(("bits", "op"), [("0xFF800000", "mulf"), ("0x7FC00000", "addf")])
def test_a_bias_constant_that_cannot_be_made_finite(refusal, bits, op):
    new = f"%c = arith.constant {bits} : f32\n%b = arith.{op} %a, %c : f32\n"
    new += "%scalar = arith.truncf %b"
    message = refusal(Layer(bias="f16"), old="%scalar = arith.truncf %a", new=new)
    assert "a constant that is not finite reaches an attention bias" in message


@pytest.mark.parametrize(
    "layer",
    [Layer("full"), Layer("ahead(1)"), Layer("chunked(16)"), Layer(positions="from_zero")],
    ids=["full", "ahead", "chunked", "from_zero"],
)
def test_generating_under_a_mask_that_sees_the_future(store, layer):
    rig = Decoder(layer).compile(store)
    result = rig.artifact.run(range(40), "-n", 2, status=1)
    assert "cannot generate" in result.stderr and result.stdout == ""
    rig.check(range(40), step_tokens=8)


def test_a_span_without_a_spans_term(store):
    artifact = Decoder(Layer(heads=4, kv_heads=2)).compile(store).artifact
    message = artifact.run(range(9), "-n", 0, "--span", "2:5", status=1).stderr
    assert "--span needs a mask with a `spans` term" in message


@pytest.mark.parametrize(
    ("spans", "reason"),
    [(["2:10"], "reaches past the prompt's 9 tokens"), (["1:5", "4:6"], "overlaps --span 1:5")],
)
def test_a_bad_span(store, spans, reason):
    artifact = Decoder(Layer("or(causal, spans)")).compile(store, "gfx1201").artifact
    flags = [word for span in spans for word in ("--span", span)]
    assert reason in artifact.run(range(9), "-n", 0, *flags, status=1).stderr
