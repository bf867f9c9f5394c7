"""The passes on the `llm` dialect leave the reference interpreter's results as they were."""

import numpy as np
import pytest

from harness import program, run
from harness.gguf_file import write_gguf
from harness.hf_folder import write_folder
from harness.importing import assert_close, interpret
from harness.models import TINY_GEMMA3, TINY_LLAMA, Config, random_model
from harness.small_modules import (
    NOISE,
    QUERIES,
    ROWS,
    expected_attention,
    write_attention,
    write_module,
)

PASSES = [
    "llm-check-decoder",
    "llm-finite-bias",
    "llm-verify-finite-bias",
    "llm-rotate-cache",
    "canonicalize",
    "llm-plan-pages",
    "llm-lift-small-heads",
    "llm-drop-checkpoints",
    "llm-choose-activations",
    "llm-fuse",
]


def transform(module, *passes):
    result = module.with_name(f"{passes[-1]}.mlir")
    run(program("ingot-opt"), module, *[f"--{name}" for name in passes], "-o", result)
    return result


@pytest.mark.parametrize("config", [TINY_LLAMA, TINY_GEMMA3, Config(head_size=96)])
def test_each_pass_on_an_imported_model(tmp_path, config):
    folder = write_folder(tmp_path / "model", random_model(config))
    module = tmp_path / "imported.mlir"
    formats = ["--quantize", "q8_0", "--cache-type-k", "q8_0", "--cache-type-v", "q5_1"]
    interpret(folder, *formats, "--prefix-lm", "--save-module", module)
    expected = interpret(folder, "--quantize", "q8_0", "--prefix-lm", "--span", "4:19")
    for name in PASSES:
        module = transform(module, name)
        assert_close(interpret(module, "--span", "4:19"), expected)
    for added in ("llm.hadamard", "llm.cache at", "llm.fusion"):
        assert added in module.read_text()


def test_a_module_takes_its_weights_from_either_format(tmp_path):
    model = random_model()
    module = tmp_path / "imported.mlir"
    expected = interpret(write_gguf(tmp_path / "m.gguf", model, "F32"), "--save-module", module)
    folder = write_folder(tmp_path / "model", model, "F32")
    (tmp_path / "m.gguf").unlink()
    np.testing.assert_array_equal(interpret(module, "--weights", folder), expected)


def random_mask(random, depth):
    if depth > 0:
        operands = [random_mask(random, random.integers(depth)) for _ in range(2)]
        return f"{random.choice(['and', 'or'])}({', '.join(operands)})"
    term = random.choice(["full", "causal", "spans", "window", "ahead", "chunked", "first"])
    return term if term in ("full", "causal", "spans") else f"{term}({random.integers(1, 9)})"


def test_simplifying_a_mask_keeps_what_it_shows(tmp_path, sweep):
    random = np.random.default_rng(6)
    for _ in range(200 if sweep else 15):
        mask = random_mask(random, 3)
        module = write_attention(tmp_path, mask)
        simpler = transform(module, "canonicalize")
        results = [
            interpret(path, *["--span", "3:11"] * ("spans" in path.read_text()), tokens=range(ROWS))
            for path in (module, simpler)
        ]
        np.testing.assert_array_equal(*results, err_msg=mask)


@pytest.mark.parametrize(
    "element", ["f16", "bf16", "f8E4M3FN", "f8E4M3FNUZ", "f8E5M2", "f8E5M2FNUZ"]
)
def test_a_finite_bias_hides_the_keys_that_minus_infinity_hid(tmp_path, element):
    before = f"""
      %bias = llm.elementwise %noise : (tensor<?x24xf32>) -> tensor<?x24x{element}> {{
      ^bb0(%x: f32):
        %zero = arith.constant 0.0 : f32
        %hidden = arith.constant 0xFF800000 : f32
        %shown = arith.cmpf ogt, %x, %zero : f32
        %wide = arith.select %shown, %zero, %hidden : f32
        %narrow = arith.truncf %wide : f32 to {element}
        llm.yield %narrow : {element}
      }}"""
    noise = NOISE[:, 0].copy()
    noise[5] = -1
    operands = f"bias(%bias : tensor<?x24x{element}>)"
    module = write_attention(tmp_path, "full", before=before, operands=operands, noise=noise)
    finite = transform(module, "llm-finite-bias", "llm-verify-finite-bias")
    result = interpret(finite, tokens=range(ROWS)).reshape(QUERIES.shape)
    assert_close(result, expected_attention(noise > 0))


ROW = f"tensor<?x{ROWS}xf32>"
HEAD = f"tensor<?x1x{ROWS}xf32>"
CACHE = f"!llm.kv_cache<k = f16, v = f16, heads = 1, dim = {ROWS}>"

# Each defines the value {r} from up to three earlier ones. The input's table is a square matrix.
GRAPH_OPS = [
    "{r} = llm.linear {a}, %x_table : ROW, !llm.weight<f32, 24x24> -> ROW",
    "{r} = llm.rms_norm {a}, %gain epsilon(0.25) : ROW, !llm.weight<f32, 24>",
    "{r} = llm.hadamard {a} size(8) : ROW",
    """{r} = llm.elementwise {a}, {b} : (ROW, ROW) -> ROW {{
       ^bb0(%left: f32, %right: f32):
         %bent = math.tanh %left : f32
         %sum = arith.addf %bent, %right : f32
         llm.yield %sum : f32
       }}""",
    """{r}q = llm.reshape {a} : ROW -> HEAD
       {r}k = llm.reshape {b} : ROW -> HEAD
       {r}v = llm.reshape {c} : ROW -> HEAD
       {r}empty = llm.cache : CACHE
       {r}cache = llm.append {r}empty, {r}k, {r}v, %batch : CACHE, HEAD
       {r}heads = llm.attention {r}q, {r}cache, %batch after_cache mask(#llm.mask<causal>)
           score(#llm.score<scale(0.25)>) : HEAD, CACHE
       {r} = llm.reshape {r}heads : HEAD -> ROW""",
]


def random_graph(random, size):
    names, lines = ["%x"], []
    for index in range(size):
        name = "%result" if index == size - 1 else f"%n{index}"
        first, second, third = random.choice(names[-4:], 3)
        template = random.choice(GRAPH_OPS, p=[0.3, 0.1, 0.1, 0.4, 0.1])
        lines.append(template.format(r=name, a=first, b=second, c=third))
        names.append(name)
    return "\n".join(lines).replace("ROW", ROW).replace("HEAD", HEAD).replace("CACHE", CACHE)


def test_fusing_a_random_graph_changes_no_bit(tmp_path, sweep):
    random = np.random.default_rng(7)
    inputs = {"x": NOISE[:, 0] / np.sqrt(ROWS), "gain": NOISE[0, 1]}
    for _ in range(200 if sweep else 15):
        module = write_module(tmp_path, random_graph(random, 16), inputs["x"].shape, inputs)
        expected = interpret(module, tokens=range(ROWS))
        assert np.isfinite(expected).all()
        fused = transform(module, "canonicalize", "llm-fuse")
        assert "llm.fusion" in fused.read_text()
        np.testing.assert_array_equal(interpret(fused, tokens=range(ROWS)), expected)
