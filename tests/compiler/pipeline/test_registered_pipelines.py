"""`ingot-opt` reproduces a compile, and `--print-ir-after-all` shows one."""

import re
from dataclasses import replace

import pytest

from harness import families, ingot, program, run
from harness.cases import cases
from harness.families import DeltaNet, Experts, Sizes
from harness.gguf_file import write_gguf
from harness.models import TINY_LLAMA, random_model
from harness.packed_folders import Packing, quantize_folder
from harness.plain_graphs import normal, parse, saved
from harness.styled_decoders import Dynamo

TARGET = ["--target", "gfx1100"]


def dense(store, _):
    return store.gguf(TINY_LLAMA, "Q8_0")


def small_values(_, folder):
    """Only a pass that reads the weights can know that they are small."""
    model = random_model(replace(TINY_LLAMA, layers=1))
    model.weights["blk.0.attn_v.weight"] *= 2.0**-11
    return write_gguf(folder / "model.gguf", model, "BF16")


def act_order(store, folder):
    config = replace(TINY_LLAMA, width=256, heads=8, hidden=256)
    return quantize_folder(store.folder(config), folder, Packing(act_order=True))[0]


def experts_and_delta_net(_, folder):
    blueprint = families.qwen35moe(Sizes(), DeltaNet(interval=2), Experts())
    return write_gguf(folder / "model.gguf", blueprint)


def onnx_decoder(_, folder):
    return Dynamo().build().save(folder / "model.onnx")


def plain_graph(_, folder):
    text = "g (float[n, 64] x) => (y) { product = MatMul(x, w) y = Relu(product) }"
    return saved(parse(text, w=normal(0, 64, 32)), folder)


# A model, the flags that change it, and the flags that are options of its pipeline.
COMPILES = {
    "dense": (dense, [], []),
    "small": (small_values, ["-ctk", "q8_0"], ["cache-rotation=false", "activations=bf16"]),
    "act-order": (act_order, [], []),
    "experts": (experts_and_delta_net, [], []),
    "tensors": (dense, [], ["tensor-parallel=2"]),
    "layers": (dense, ["-c", 64], ["layer-split=1,1", "self-test=true"]),
    "onnx": (onnx_decoder, ["--quantize", "q8_0"], []),
    "graph": (plain_graph, ["--quantize", "q8_0"], []),
}


def emit(stage, model, *flags):
    return ingot("compile", model, *TARGET, *flags, "--emit", stage, "-o", "-")


@pytest.mark.parametrize(
    "name", cases(COMPILES, quick=["dense", "act-order", "experts", "tensors", "graph"])
)
def test_ingot_opt_reproduces_a_compile(store, tmp_path, name):
    write, flags, options = COMPILES[name]
    model, module = write(store, tmp_path), tmp_path / "model.mlir"
    module.write_text(emit("llm", model, *flags).stdout)
    as_flags = [f"--{option}".replace("=false", "=off") for option in options]
    compiled = emit("kernel", model, *flags, *as_flags).stdout

    pipeline = "ingot-graph" if write is plain_graph else "ingot-decoder"
    opt = [program("ingot-opt"), module, f"--{pipeline}=target=gfx1100 {' '.join(options)}"]
    assert run(*opt).stdout == compiled
    assert "call_opaque" in run(*opt, "--kernel-to-emitc").stdout


def dumps(text):
    """Each pass's name, with the IR after it."""
    pieces = re.split(r"^// -----// IR Dump After (\S+) //----- //\n", text, flags=re.MULTILINE)
    return list(zip(pieces[1::2], pieces[2::2], strict=True))


def test_the_ir_is_printed_after_each_pass(store):
    model = dense(store, None)
    result = emit("kernel", model, "--print-ir-after-all")
    assert result.stdout == emit("kernel", model).stdout

    pipeline = ["--ingot-decoder=target=gfx1100", "--dump-pass-pipeline"]
    listed = run(program("ingot-opt"), *pipeline, stdin="", status=1).stderr
    names = re.findall(r"[(,]\s*([a-z-]+)(?=[{,)\n])", listed)
    printed = dumps(result.stderr)
    assert [name for name, _ in printed[: len(names)]] == names
    after = dict(printed[: len(names)])
    assert "llm.fusion" not in after["llm-plan-pages"]
    assert "llm.fusion" in after["llm-fuse"]
    assert after[names[-1]].startswith(result.stdout.rstrip())


def test_the_raising_of_onnx_is_printed(tmp_path):
    printed = emit("llm", onnx_decoder(None, tmp_path), "--print-ir-after-all").stderr
    after = dict(dumps(printed))
    assert "graph.attention" not in after["graph-bind-decoder"]
    assert "graph.attention" in after["graph-raise-attention"]
    assert "llm.attention" in after["graph-to-decoder"]


def test_the_cache_does_not_swallow_the_printing(store):
    command = ["run", dense(store, None), "--device", "sim", "--tokens", "1,2", "-n", 1]
    ingot(*command)
    for _ in range(2):
        assert "llm-fuse" in dict(dumps(ingot(*command, "--print-ir-after-all").stderr))
    assert "compiling" not in ingot(*command).stderr
