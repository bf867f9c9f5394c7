"""Writes a .safetensors file whose f32 tensors each hold one number, for lit tests.

Usage: constant_tensors.py FILE NAME:SHAPE:NUMBER...   such as   w:4x32:0.5
"""

import json
import math
import struct
import sys
from pathlib import Path


def main():
    header, data = {}, b""
    for tensor in sys.argv[2:]:
        name, sizes, number = tensor.split(":")
        shape = [int(size) for size in sizes.split("x")]
        begin = len(data)
        data += struct.pack("<f", float(number)) * math.prod(shape)
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": [begin, len(data)]}
    text = json.dumps(header).encode()
    Path(sys.argv[1]).write_bytes(struct.pack("<Q", len(text)) + text + data)


if __name__ == "__main__":
    main()
