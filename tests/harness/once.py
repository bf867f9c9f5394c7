"""Makes a costly file once, however many tests and workers ask for it."""

import hashlib

from filelock import FileLock

from .paths import BUILD


def digest(*values):
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]


def make_once(path, make):
    """Returns `path`, after calling `make(path)` unless an earlier call did so to the end."""
    path.parent.mkdir(parents=True, exist_ok=True)
    finished = path.with_name(f"{path.name}.finished")
    with FileLock(path.with_name(f"{path.name}.lock")):
        if not (finished.exists() and path.exists()):
            make(path)
            finished.touch()
    return path


def kept_between_runs(name, sources, make):
    """A file in the build folder, made anew when one of `sources` moves or changes."""
    version = digest(*[(path, path.read_bytes()) for path in sources])
    return make_once(BUILD / "tests" / "cache" / version / name, make)
