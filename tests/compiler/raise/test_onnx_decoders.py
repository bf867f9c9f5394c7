"""A graph with a cache becomes a decoder that agrees with ONNX Runtime and takes every flag."""

import json
import re

import numpy as np
import pytest
from runtime_oracle import RuntimeDecoder

from harness import ingot, ingot_error
from harness.accuracy import BOUNDS, assert_accurate, measure
from harness.cases import cases
from harness.checks import BOTH_PHASES, STEP_TOKENS, steps_of
from harness.graph_writer import DOUBLE, FLOAT, INT64, LOWEST
from harness.styled_decoders import (
    CONTEXT,
    HEADS,
    VOCABULARY,
    WIDTH,
    Dynamo,
    GenAi,
    GenAiInt4,
    MultiHead,
    OptimumGpt2,
    Standard,
    TorchScript,
    angles,
    merged,
)
from harness.vocabulary import small_vocabulary

TOKENS = np.random.default_rng(0).integers(VOCABULARY, size=STEP_TOKENS + 1).tolist()


class OneKeyHidden(OptimumGpt2):
    def triangle(self):
        shown = super().triangle()
        shown[5, 2] = False
        return shown


class OneLaterKeyShown(OptimumGpt2):
    def triangle(self):
        shown = super().triangle()
        shown[2, 5] = True
        return shown


class Alibi(Dynamo):
    def bias(self):
        g = self.g
        slopes = 2.0 ** -np.arange(1, HEADS + 1).reshape(HEADS, 1, 1)
        return g.Add(super().bias(), g.Mul(g.Cast(self.places()[1], to=FLOAT), slopes))


STYLES = {
    "dynamo": (Dynamo, ["causal"] * 2),
    "optimum": (OptimumGpt2, ["causal"] * 2),
    "torchscript": (TorchScript, ["and(causal, window(8))"] * 2),
    "opset23": (Standard, ["causal"] * 2),
    "multi-head": (MultiHead, ["causal"] * 2),
    "genai": (GenAi, ["and(causal, window(8))", "causal"]),
    "genai-int4": (GenAiInt4, ["and(causal, window(8))", "causal"]),
}
TABLES = {"one-hidden": OneKeyHidden, "one-shown": OneLaterKeyShown, "alibi": Alibi}


def write(style, folder):
    return style().build().save(folder / "model.onnx")


def emit(path, *flags):
    return ingot("compile", path, "--emit", "llm", "-o", "-", *flags).stdout


def masks(text):
    aliases = dict(re.findall(r"^(#\w+) = #llm.mask<(.*)>$", text, re.MULTILINE))
    found = re.findall(r"llm.attention .* mask\((?:(#\w+)|#llm.mask<(.*?)>)\) score", text)
    return [aliases.get(alias, written) for alias, written in found]


@pytest.mark.parametrize("name", STYLES)
def test_masks_are_recovered_and_leave_no_tensor(tmp_path, name):
    style, expected = STYLES[name]
    text = emit(write(style, tmp_path))
    assert masks(text) == expected
    assert " bias(" not in text and " visible(" not in text


@pytest.mark.parametrize(
    ("name", "target"),
    cases(
        [(name, target) for name in STYLES for target in ["gfx1100", "gfx942"]],
        quick=[("optimum", "gfx942"), ("torchscript", "gfx1100"), ("genai-int4", "gfx1100")],
    ),
)
def test_logits_match_onnx_runtime(store, tmp_path, name, target):
    path = write(STYLES[name][0], tmp_path)
    artifact = store.compile(path, "--activations", "f16", target=target)
    expected = RuntimeDecoder(path).logits(TOKENS)
    assert_accurate(artifact.logits(TOKENS, *BOTH_PHASES), expected, BOUNDS["f16"])


@pytest.mark.parametrize("name", cases(TABLES, quick=["one-hidden"]))
def test_any_other_mask_stays_a_tensor(store, tmp_path, name):
    path = write(TABLES[name], tmp_path)
    artifact = store.compile(path, "-c", CONTEXT)
    assert ("bias" if name == "alibi" else "tensor") in ingot("inspect", artifact.path).stdout
    expected = RuntimeDecoder(path).logits(TOKENS)
    assert_accurate(artifact.logits(TOKENS, *BOTH_PHASES), expected, BOUNDS["f16"])

    # The difference from a causal mask is large enough to be seen.
    causal = RuntimeDecoder(write(TABLES[name].__base__, tmp_path)).logits(TOKENS)
    assert measure(causal, expected).worst_row > 3 * BOUNDS["f16"].worst_row


class PenalizesTheFirstKey(Dynamo):
    def bias(self):
        g = self.g
        return g.Add(super().bias(), g.Where(g.Equal(self.places()[1], 0), -2e4, 0.0))


def test_a_large_finite_bias_on_an_earlier_key_stays_a_bias(tmp_path):
    assert " bias(" in emit(write(PenalizesTheFirstKey, tmp_path), "-c", CONTEXT)


def test_a_visible_later_key_keeps_a_prompt_in_one_step(tmp_path):
    assert (
        masks(emit(write(OneLaterKeyShown, tmp_path))) == ["and(tensor, or(causal, first(6)))"] * 2
    )


def test_the_merged_form_takes_its_branch_with_a_past(tmp_path):
    def ops(text):
        return re.findall(r"= (llm\.\w+)", text)

    text = emit(merged(Dynamo).save(tmp_path / "merged.onnx"))
    assert "past/" in text and "first/" not in text
    assert ops(text) == ops(emit(write(Dynamo, tmp_path)))


def test_a_decoder_takes_every_flag_and_chats(store, tmp_path):
    (tmp_path / "onnx").mkdir()
    path = write(Dynamo, tmp_path / "onnx")
    vocabulary = small_vocabulary(VOCABULARY)
    (tmp_path / "tokenizer.json").write_text(json.dumps(vocabulary.tokenizer))
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(vocabulary.settings))
    rule = tmp_path / "model.d"
    flags = ["--quantize", "q8_0", "-ctk", "q8_0", "-ctv", "q8_0", "-c", 96, "--self-test"]
    artifact = store.compile(path, *flags, "--prefix-lm", "--depfile", rule)

    assert "tokenizer.json" in rule.read_text()
    assert "or(causal, spans)" in ingot("inspect", artifact.path).stdout
    assert "blk.1" in ingot("verify", artifact.path, "--device", "sim").stdout
    expected = RuntimeDecoder(path).logits(TOKENS)
    assert_accurate(artifact.logits(TOKENS), expected, BOUNDS["int8"])
    stats = tmp_path / "stats.json"
    chat = ["--chat", "-p", "hello", "-n", 2, "--ignore-eos", "--stats", stats]
    ingot("run", artifact.path, "--device", "sim", *chat)
    # The template's role names and markers are in the prompt.
    assert steps_of(json.loads(stats.read_text()), "prefill")[0]["tokens"] > 10


def test_the_emitted_module_compiles_again(tmp_path):
    module = tmp_path / "model.mlir"
    module.write_text(emit(write(OneKeyHidden, tmp_path), "--quantize", "q8_0"))
    assert "q8_0" in module.read_text()
    assert emit(module) == module.read_text()


def context_of(path, *flags):
    return int(re.search(r"llm.context_length = (\d+)", emit(path, *flags))[1])


def test_the_context_is_the_settings_within_the_tables(tmp_path):
    assert context_of(write(Dynamo, tmp_path)) == 2048
    assert context_of(write(GenAi, tmp_path)) == CONTEXT
    path = write(OptimumGpt2, tmp_path)
    (tmp_path / "config.json").write_text('{"n_positions": 4096}')
    assert context_of(path) == CONTEXT
    (tmp_path / "config.json").write_text('{"max_position_embeddings": 48}')
    assert context_of(path) == 48
    assert context_of(path, "-c", 50) == 50
    message = ingot_error("compile", path, "--emit", "llm", "-o", "-", "-c", CONTEXT + 1)
    assert f"allows 1 to {CONTEXT}" in message


class MixesTokens(Dynamo):
    def activate(self, x):
        return self.g.Sub(x, self.g.ReduceMean(x, [1], name="culprit"))


class ReversesTokens(Dynamo):
    def activate(self, x):
        return self.g.Slice(x, [-1], [-(2**63)], [1], [-1], name="culprit")


class TakesSines(Dynamo):
    def activate(self, x):
        return self.g.Sin(x, name="culprit")


class HasTokenTypes(Dynamo):
    def embed(self):
        g = self.g
        types = g.input("culprit", INT64, ["batch", "sequence"])
        return g.Add(super().embed(), g.Gather(g.normal(2, WIDTH), types))


class BrokenRopeTable(Standard):
    def rope(self, x):
        cos = np.cos(angles())
        cos[CONTEXT - 3, 7] += 0.01
        return self.g.RotaryEmbedding(x, cos, np.sin(angles()), self.positions, name="culprit")


class MasksByToken(Dynamo):
    def visible(self):
        return self.g.And(super().visible(), self.g.Unsqueeze(self.g.Less(0, self.ids), [1, 3]))


class IgnoresThePast(Dynamo):
    def places(self):
        queries, keys = super().places()
        return self.g.Sub(queries, self.past), keys


class HidesAWholeRow(Dynamo):
    def bias(self):
        queries, keys = self.places()
        return self.g.Where(self.g.Less(keys, queries), 0.0, LOWEST)


class FillsAWindowFinitely(Dynamo):
    fill = -1e4

    def visible(self):
        queries, keys = self.places()
        return self.g.And(super().visible(), self.g.Less(self.g.Sub(queries, keys), 8))

    def attend(self, queries, keys, values):
        g = self.g
        scores = g.MatMul(queries, g.Transpose(self.repeat(keys), perm=[0, 1, 3, 2]))
        weights = g.Softmax(g.Where(self.visible(), scores, self.fill), axis=-1, name="softmax")
        return g.MatMul(weights, self.repeat(values))


class FillsAWindowDeeply(FillsAWindowFinitely):
    fill = -1e9


def test_a_fill_that_no_score_reaches_makes_a_window(tmp_path):
    class Unreachable(FillsAWindowFinitely):
        fill = -1e25

    assert "window(8)" in emit(write(Unreachable, tmp_path), "-c", CONTEXT)


class CancelsInDouble(Dynamo):
    def activate(self, x):
        g = self.g
        wide, large = g.Cast(x, to=DOUBLE), g.Cast(1e9, to=DOUBLE)
        return g.Cast(g.Sub(g.Add(wide, large), large, name="culprit"), to=FLOAT)


class SwapsItsOutputs(Dynamo):
    def present(self, layer, keys, values):
        return super().present(layer, values, keys)[::-1]


@pytest.mark.parametrize(
    ("style", "node", "reason"),
    [
        (MixesTokens, "culprit", "not one row"),
        (ReversesTokens, "culprit", "from one token to another"),
        (TakesSines, "culprit", "cannot apply this sin"),
        (HasTokenTypes, "culprit", "a step supplies only"),
        (BrokenRopeTable, "culprit", f"off at position {CONTEXT - 3}"),
        (MasksByToken, "softmax", "more than the positions"),
        (IgnoresThePast, "softmax", "after the cached keys"),
        (HidesAWholeRow, "softmax", "hides every key from position 0"),
        (FillsAWindowFinitely, "softmax", "earlier keys by a finite value"),
        (FillsAWindowDeeply, "softmax", "earlier keys by a finite value"),
        (CancelsInDouble, "culprit", "computes with doubles"),
        (SwapsItsOutputs, "softmax", "no output returns 'past_key_values.0.key'"),
    ],
)
def test_what_cannot_be_a_decoder_names_its_node(tmp_path, style, node, reason):
    path = write(style, tmp_path)
    message = ingot_error("compile", path, "--emit", "llm", "-o", "-", "-c", CONTEXT)
    assert node in message and reason in message, message


class HasNoHead(Dynamo):
    def head(self, x):
        return x


def test_only_an_output_as_wide_as_the_vocabulary_stands_for_logits(tmp_path):
    def renamed(style):
        g = style().build()
        g.nodes[-1].output[0] = g.outputs[-1].name = "result"
        return g.save(tmp_path / "model.onnx")

    assert "llm.attention" in emit(renamed(Dynamo))
    message = ingot_error("compile", renamed(HasNoHead), "--emit", "llm", "-o", "-")
    assert f"{WIDTH} columns, which are too few" in message


def test_a_fixed_sequence_length_is_refused(tmp_path):
    g = Dynamo().build()
    for tensor in (g.inputs[0], g.inputs[2]):
        tensor.type.tensor_type.shape.dim[1].dim_value = 1
    message = ingot_error("compile", g.save(tmp_path / "model.onnx"), "--emit", "llm", "-o", "-")
    assert "'input_ids'" in message and "dynamic axes" in message
