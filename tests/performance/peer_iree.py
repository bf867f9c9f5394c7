"""A matmul and a causal attention as IREE compiles them. It chooses their tiles itself."""

import importlib.metadata
import re
import tempfile
from pathlib import Path

from iree.compiler.tools.binaries import find_tool

from harness.commands import run
from harness.simulated_gpu import Gpu

VERSION = f"IREE {importlib.metadata.version('iree-base-compiler')}"

MATMUL = """
func.func @matmul(%inputs: {inputs}, %weights: {weights}) -> {outputs} {{
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : {outputs}
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : {outputs}) -> {outputs}
  %outputs = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
      affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]
      ins(%inputs, %weights : {inputs}, {weights}) outs(%zeros : {outputs}) -> {outputs}
  return %outputs : {outputs}
}}
"""

ATTENTION = """
func.func @attention(%queries: {queries}, %keys: {keys}, %values: {keys}) -> {outputs} {{
  %scale = arith.constant {scale} : f16
  %blank = tensor.empty() : {mask}
  %mask = linalg.generic {{indexing_maps = [affine_map<(m, k) -> (m, k)>],
                          iterator_types = ["parallel", "parallel"]}} outs(%blank : {mask}) {{
  ^bb0(%unused: i1):
    %row = linalg.index 0 : index
    %key = linalg.index 1 : index
    %sees = arith.cmpi ule, %key, %row : index
    linalg.yield %sees : i1
  }} -> {mask}
  %empty = tensor.empty() : {outputs}
  %outputs = iree_linalg_ext.attention <{{indexing_maps = [
      affine_map<(h, g, m, d, k, n) -> (h, g, m, d)>, affine_map<(h, g, m, d, k, n) -> (h, k, d)>,
      affine_map<(h, g, m, d, k, n) -> (h, k, n)>, affine_map<(h, g, m, d, k, n) -> ()>,
      affine_map<(h, g, m, d, k, n) -> (m, k)>, affine_map<(h, g, m, d, k, n) -> (h, g, m, n)>]}}>
      ins(%queries, %keys, %values, %scale, %mask : {queries}, {keys}, {keys}, f16, {mask})
      outs(%empty : {outputs}) {{
  ^bb0(%score: f32):
    iree_linalg_ext.yield %score : f32
  }} -> {outputs}
  return %outputs : {outputs}
}}
"""


def matmul_tilings(_target):
    return ["O3"]


attention_tilings = matmul_tilings


def tensor(shape, element):
    return f"tensor<{'x'.join(map(str, shape))}x{element}>"


def compile_and_launch(source, target, level, *arrays):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run(
            *(find_tool("iree-compile"), "-", "--iree-hal-target-device=hip"),
            *(f"--iree-rocm-target={target}", f"--iree-opt-level={level}"),
            *(f"--iree-hal-dump-executable-binaries-to={folder}", "--compile-to=hal"),
            *("--mlir-disable-threading", f"--dump-compilation-phases-to={folder}"),
            stdin=source,
        )
        [image] = [path.read_bytes() for path in folder.glob("*.hsaco")]
        [text] = [path.read_text() for path in folder.glob("*executable-targets.mlir")]
    [kernel] = re.findall(r"hal\.executable\.export public @(\w+)", text)
    grid = re.search(r"hal\.return %c(\d+)\w*, %c(\d+)\w*, %c(\d+)", text).groups()
    block = re.search(r"workgroup_size = \[(\d+) : index, (\d+) : index, (\d+)", text).groups()
    return Gpu(target, image, sample=True).launch(
        kernel, *arrays, grid=[int(size) for size in grid], block=[int(size) for size in block]
    )


def run_matmul(target, level, inputs, weights, outputs):
    source = MATMUL.format(
        inputs=tensor(inputs.shape, "f16"),
        weights=tensor(weights.shape, "f16"),
        outputs=tensor(outputs.shape, "f32"),
    )
    return compile_and_launch(source, target, level, inputs, weights, outputs)


def run_attention(target, level, queries, keys, values, outputs):
    heads, tokens, dim = queries.shape
    grouped = (len(keys), heads // len(keys), tokens, dim)
    source = ATTENTION.format(
        queries=tensor(grouped, "f16"),
        keys=tensor(keys.shape, "f16"),
        mask=tensor((tokens, tokens), "i1"),
        outputs=tensor(grouped, "f32"),
        scale=dim**-0.5,
    )
    return compile_and_launch(source, target, level, queries, keys, values, outputs)
