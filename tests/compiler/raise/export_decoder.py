"""Exports a Hugging Face folder to ONNX with a cache, as users do.

Usage: export_decoder.py EXPORTER SOURCE OUTPUT

It is a program of its own because Optimum needs an older transformers than the other exporters.
"""

import importlib
import runpy
import shutil
import sys
from pathlib import Path


def export_with_torch(source, output, attention="sdpa", dynamo=True, opset=18):
    import torch
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(
        source, dtype=torch.float32, attn_implementation=attention
    ).eval()

    class FlatCache(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = model

        def forward(self, input_ids, attention_mask, position_ids, past):
            cache = transformers.DynamicCache()
            for layer in range(len(past) // 2):
                cache.update(past[2 * layer], past[2 * layer + 1], layer)
            result = self.model(
                input_ids=input_ids,
                attention_mask=attention_mask,
                position_ids=position_ids,
                past_key_values=cache,
                use_cache=True,
            )
            present = [part for layer in cache.layers for part in (layer.keys, layer.values)]
            return result.logits, *present

    config = model.config
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    size = getattr(config, "head_dim", config.hidden_size // config.num_attention_heads)
    parts = [f"{n}.{part}" for n in range(config.num_hidden_layers) for part in ("key", "value")]
    example = (
        torch.ones(2, 3, dtype=torch.int64),
        torch.ones(2, 8, dtype=torch.int64),
        torch.arange(5, 8).repeat(2, 1),
        [torch.zeros(2, heads, 5, size) for _ in parts],
    )
    inputs = ["input_ids", "attention_mask", "position_ids"]
    inputs += [f"past_key_values.{part}" for part in parts]
    axes = [{0: "batch", 1: length} for length in ("sequence", "total", "sequence")]
    past_axes = [{0: "batch", 2: "past"} for _ in parts]
    if dynamo:
        shapes = {"dynamic_shapes": (*axes, past_axes)}
    else:
        shapes = {"dynamic_axes": dict(zip(inputs, axes + past_axes, strict=True))}
    output.mkdir(parents=True, exist_ok=True)
    torch.onnx.export(
        FlatCache().eval(),
        example,
        output / "model.onnx",
        input_names=inputs,
        output_names=["logits", *[f"present.{part}" for part in parts]],
        dynamo=dynamo,
        opset_version=opset,
        **shapes,
    )
    for path in source.glob("*.json"):
        shutil.copyfile(path, output / path.name)


def export_with_optimum(source, output):
    from optimum.exporters.onnx import main_export

    main_export(str(source), output, task="text-generation-with-past", do_validation=False)


def export_with_genai(source, output, precision):
    sys.argv = ["builder", "-i", source, "-o", output, "-p", precision, "-e", "cpu"]
    sys.argv += ["-c", output / "cache", "--extra_options", "hf_token=false"]
    sys.argv = [str(word) for word in sys.argv]
    import onnxruntime_genai

    # The builder imports its neighbours as top-level modules.
    folder = Path(onnxruntime_genai.__file__).parent / "models"
    sys.path.insert(0, str(folder))
    runpy.run_path(str(folder / "builder.py"), run_name="__main__")


EXPORTERS = {
    "dynamo": export_with_torch,
    "dynamo-23": lambda *paths: export_with_torch(*paths, opset=23),
    "torchscript": lambda *paths: export_with_torch(*paths, dynamo=False),
    "torchscript-eager": lambda *paths: export_with_torch(*paths, "eager", dynamo=False, opset=14),
    "optimum": export_with_optimum,
    "genai-fp32": lambda *paths: export_with_genai(*paths, "fp32"),
    "genai-int4": lambda *paths: export_with_genai(*paths, "int4"),
}

if __name__ == "__main__":
    # It needs a newer C++ library than the one that an exporter's own code would load.
    importlib.import_module("torch")
    EXPORTERS[sys.argv[1]](Path(sys.argv[2]), Path(sys.argv[3]))
