"""Models as the real exporters write them, kept between runs outside the checkout."""

import os
import sys
from pathlib import Path

from harness.commands import run
from harness.needs import CACHE, missing
from harness.once import digest, make_once
from harness.paths import ROOT

OPTIMUM = ROOT / ".venv" / "optimum"


def download(repository, *patterns):
    import huggingface_hub

    try:
        return Path(huggingface_hub.snapshot_download(repository, allow_patterns=list(patterns)))
    except OSError as error:
        missing(f"needs the model {repository}: {error}")


def export(source, exporter):
    """The model.onnx that one of export_decoder.py's exporters makes of a Hugging Face folder."""
    paths = [os.environ.get("PYTHONPATH")]
    if exporter == "optimum":
        if not OPTIMUM.exists():
            missing(f"needs Optimum in {OPTIMUM}: run scripts/test --sweep")
        paths.insert(0, str(OPTIMUM))

    script = Path(__file__).with_name("export_decoder.py")

    def write(folder):
        environment = {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
        run(sys.executable, script, exporter, source, folder, env=environment)

    weights = source / "model.safetensors"
    inputs = [source / "config.json", script, ROOT / "scripts/peers"]
    inputs += sorted(ROOT.glob("requirements-*.txt"))
    version = digest([path.read_bytes() for path in inputs], weights.stat().st_size)
    return make_once(CACHE / "onnx" / f"{exporter}-{version}", write) / "model.onnx"
