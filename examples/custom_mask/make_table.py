"""Writes the one weight of blocks.mlir: a random row for each of 16 tokens."""

import numpy as np
from safetensors.numpy import save_file

table = np.random.default_rng(0).standard_normal((16, 64), dtype=np.float32)
save_file({"table": table}, "table.safetensors")
