"""What a build system relies on: stable bytes, a cache, and no half-written output."""

import contextlib
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import onnx.parser
import pytest

from harness import families, ingot, ingot_error, llvm_tool, program, run
from harness.artifact import Artifact
from harness.families import Sizes
from harness.gguf_file import write_sparse
from harness.models import TINY_LLAMA
from harness.server_support import Server

ONE_KERNEL = '<opset_import: ["" : 21]> g (float[n] x) => (y) { y = Relu(x) }'


@pytest.fixture
def model(store):
    return store.gguf(TINY_LLAMA, "Q8_0")


def command(model, output, *flags):
    return [program("ingot"), "compile", model, "--target", "GFX1100", *flags, "-o", output]


def test_the_bytes_depend_on_neither_the_folder_nor_the_threads(store, model, tmp_path):
    folder = tmp_path / "another folder"
    folder.mkdir()
    shutil.copy(model, folder)
    one_core = ["taskset", "--cpu-list", min(os.sched_getaffinity(0))]
    flags = ["--self-test", "--no-cache"]
    env = {"TZ": "Asia/Tokyo", "LC_ALL": "C"}
    result = run(*one_core, *command(model.name, "again.ingot", *flags), cwd=folder, env=env)
    assert result.stdout == ""
    assert (folder / "again.ingot").read_bytes() == store.compile(
        model, "--self-test"
    ).path.read_bytes()


def clang_that(folder, action):
    """A script in clang's place, which runs `action` first."""
    script = folder / "clang"
    script.write_text(f'#!/bin/sh\n{action}\nexec {llvm_tool("clang")} "$@"\n')
    script.chmod(0o755)
    return script


def test_a_warm_cache_builds_no_kernel(store, model, tmp_path):
    calls, output = tmp_path / "calls", tmp_path / "out.ingot"
    env = {
        "INGOT_CACHE": tmp_path / "cache",
        "INGOT_CLANG": clang_that(tmp_path, f"echo >> {calls}"),
    }

    def builds(source=model):
        calls.write_text("")
        run(*command(source, output), env=env)
        return len(calls.read_text())

    assert builds() > 1
    assert builds() == 0
    assert output.read_bytes() == store.compile(model).path.read_bytes()
    # The key is the kernels' source, which says nothing of the file.
    assert builds(shutil.copy(model, tmp_path / "renamed.gguf")) == 0

    entry = min((tmp_path / "cache" / "kernels").glob("llvmcache-*"), key=os.path.getsize)
    entry.write_bytes(entry.read_bytes()[:-1])
    assert builds() == 1
    assert output.read_bytes() == store.compile(model).path.read_bytes()


def test_a_cache_that_cannot_be_written_is_no_error(store, tmp_path):
    (tmp_path / "file").touch()
    graph = tmp_path / "graph.onnx"
    onnx.save(onnx.parser.parse_model(ONE_KERNEL), graph)
    run(*command(graph, tmp_path / "out.ingot"), env={"INGOT_CACHE": tmp_path / "file"})
    assert (tmp_path / "out.ingot").read_bytes() == store.compile(graph).path.read_bytes()


@pytest.fixture
def old_output(tmp_path):
    """An output that must stay as it is, alone in a folder that also serves as TMPDIR."""
    path = tmp_path / "out" / "model.ingot"
    path.parent.mkdir()
    path.write_bytes(b"the old artifact")
    yield path
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == b"the old artifact"


def kill_when(words, env, is_time):
    variables = os.environ | {name: str(value) for name, value in env.items()}
    with subprocess.Popen(words, env=variables, start_new_session=True) as process:
        while not is_time(process.pid):
            assert process.poll() is None
            time.sleep(0.002)
        os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == -signal.SIGKILL


def test_a_kill_while_kernels_are_built(model, tmp_path, old_output):
    started = tmp_path / "started"
    env = {
        "TMPDIR": old_output.parent,
        "INGOT_CLANG": clang_that(tmp_path, f"(sleep 0.3; touch {started}) &"),
    }
    kill_when(command(model, old_output, "--no-cache"), env, lambda _: started.exists())


def test_a_kill_while_weights_are_written(tmp_path, old_output):
    model = write_sparse(tmp_path / "large.gguf", families.llama(Sizes(vocabulary=1 << 20)), "Q8_0")

    def has_written(process):
        for link in Path(f"/proc/{process}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                if link.readlink().parent == old_output.parent and link.stat().st_size > 1 << 20:
                    return True
        return False

    kill_when(command(model, old_output), {"TMPDIR": old_output.parent}, has_written)


def test_a_disk_that_fills(store, model, old_output):
    """A limit on the size of files fails a write as a full disk does."""
    size = store.compile(model).path.stat().st_size
    for limit in [100, size // 2, size - 1]:
        error = run("prlimit", f"--fsize={limit}", *command(model, old_output), status=1).stderr
        assert f"cannot write {old_output}" in error


def test_a_full_device_is_named(model):
    error = ingot_error("compile", model, "--target", "gfx1100", "-o", "/dev/full")
    assert "No space left on device" in error


def test_run_compiles_a_model_once(store, model, tmp_path):
    source = shutil.copy(model, tmp_path / "model.gguf")
    cache = tmp_path / "cache"
    cache.mkdir()
    expected = store.compile(model).greedy_tokens([1, 2, 3], 4)
    (cache / "kernels").symlink_to(Path(os.environ["INGOT_CACHE"]) / "kernels")

    def artifacts_after_run(*flags, spelling=source):
        assert (
            Artifact(spelling).greedy_tokens([1, 2, 3], 4, *flags, env={"INGOT_CACHE": cache})
            == expected
        )
        return {(path, path.stat().st_mtime_ns) for path in cache.glob("models/*/*")}

    first = artifacts_after_run()
    assert len(first) == 1
    assert artifacts_after_run(spelling=cache / ".." / source.name) == first
    ((damaged, _),) = first
    damaged.write_bytes(damaged.read_bytes()[:-1])
    assert {path for path, _ in artifacts_after_run()} == {damaged}
    source.touch()
    replaced = artifacts_after_run()
    assert len(replaced) == 1
    assert replaced != first
    (other,) = artifacts_after_run("-ctk", "f16") - replaced
    assert ingot("inspect", other[0]).stdout


def test_run_passes_on_the_compilers_refusal(model):
    error = Artifact(model).run([1], "-ctk", "q3_0", status=1).stderr
    assert "q3_0" in error
    assert "the model was not compiled" in error


def test_an_artifact_takes_no_compile_flags(store, model):
    error = store.compile(model).run([1], "-c", 16, status=1).stderr
    assert "--ctx-size applies when a model is compiled" in error


def test_serve_takes_a_model_and_its_name(store):
    model = store.gguf(TINY_LLAMA, tokenizer=True)
    with Server(Artifact(model), "--kv-tokens", 256) as server:
        assert [entry.id for entry in server.client.models.list()] == [model.stem]
        assert server.complete([1, 2], max_tokens=2).usage.completion_tokens == 2
