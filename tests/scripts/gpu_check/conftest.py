"""The bundle that these tests share."""

import gzip

import pytest

from harness import ROOT, run
from harness.once import make_once


@pytest.fixture(scope="session")
def bundle(store):
    """A bundle that has been moved since it was prepared. Tests copy it before they change it."""

    def prepare(path):
        first = path.with_name("as-prepared")
        run(ROOT / "scripts/gpu-check", "prepare", "--target", "gfx1100,sm_90", "--bundle", first)
        first.rename(path)

    return make_once(store.root / "moved bundle", prepare)


@pytest.fixture
def artifacts(bundle, tmp_path):
    """Unpacks the artifacts of one of the bundle's folders."""

    def unpack(folder):
        packed = sorted((bundle / folder).glob("*.ingot.gz"))
        for path in packed:
            (tmp_path / path.stem).write_bytes(gzip.decompress(path.read_bytes()))
        return [tmp_path / path.stem for path in packed]

    return unpack
