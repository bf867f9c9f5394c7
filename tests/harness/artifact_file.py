"""Edits an artifact from outside the product, following docs/artifact.md."""

import ctypes
import json
import struct
import tempfile
from pathlib import Path

from . import ROOT, run

SCHEMA = ROOT / "artifact" / "Artifact.fbs"
PREAMBLE = struct.Struct("<8sIIQQQ")


def checksum(data):
    function = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    function.restype = ctypes.c_uint64
    return function(bytes(data), ctypes.c_size_t(len(data)))


class ArtifactFile:
    """`header` is the header as JSON values, with defaults spelled out."""

    def __init__(self, path):
        contents = path.read_bytes()
        self.magic, self.version, _, offset, _, _ = PREAMBLE.unpack_from(contents)
        self.data = bytearray(contents[:offset])
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "header.bin").write_bytes(contents[offset:])
            flags = ["--json", "--strict-json", "--defaults-json", "--raw-binary"]
            run("flatc", *flags, SCHEMA, "--", "header.bin", cwd=folder)
            self.header = json.loads(Path(folder, "header.json").read_bytes())

    @property
    def target(self):
        return self.header["targets"][0]

    @property
    def variants(self):
        return self.target["ranks"][0]["entry_points"][0]["variants"]

    def read(self, blob):
        return bytes(self.data[blob["offset"] : blob["offset"] + blob["size"]])

    def add_blob(self, contents):
        blob = {"offset": len(self.data), "size": len(contents), "checksum": checksum(contents)}
        self.data += contents + bytes(-len(contents) % 256)
        self.header["blobs"].append(blob)
        return blob

    def write(self, path):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "header.json").write_text(json.dumps(self.header))
            run("flatc", "--binary", SCHEMA, "header.json", cwd=folder)
            header = Path(folder, "header.bin").read_bytes()
        fields = self.magic, self.version, 0, len(self.data), len(header), checksum(header)
        preamble = PREAMBLE.pack(*fields)
        preamble += struct.pack("<Q", checksum(preamble))
        path.write_bytes(preamble + self.data[len(preamble) :] + header)
        return path
