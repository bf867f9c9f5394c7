"""No command uses stale or lost bytes, and none writes over a file that it reads."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from harness import families, ingot, ingot_error, program, run
from harness.artifact import Artifact
from harness.families import Sizes
from harness.gguf_file import write_gguf, write_sparse
from harness.hf_folder import write_folder
from harness.models import TINY_LLAMA, random_model
from harness.plain_graphs import parse
from harness.server_support import wait_until

PROMPT = [1, 2, 3]
RUN = ["--device", "sim", "--tokens", "1,2,3", "-n", 1]
COMPILE = ["--target", "gfx1100"]
REFUSAL = "uses that file for something else"


@pytest.fixture
def model(store, tmp_path):
    return Path(shutil.copy(store.gguf(TINY_LLAMA), tmp_path / "model.gguf"))


@pytest.fixture
def folder(store, tmp_path):
    return shutil.copytree(store.folder(TINY_LLAMA, "F16", tokenizer=True), tmp_path / "folder")


@pytest.fixture
def cache(tmp_path):
    """It has no models yet, and shares the kernels of the other tests."""
    kernels = Path(os.environ["INGOT_CACHE"]) / "kernels"
    kernels.mkdir(parents=True, exist_ok=True)
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / "kernels").symlink_to(kernels)
    return {"INGOT_CACHE": tmp_path / "cache"}


def rewrite(path, offset, contents):
    """Changes bytes, and keeps the file's inode, size and time of modification."""
    before = path.stat()
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(contents)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size


def damage(path):
    middle = path.stat().st_size // 2
    rewrite(path, middle, bytes([path.read_bytes()[middle] ^ 1]))


def swap(path, other):
    before = path.stat()
    os.utime(other, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert other.stat().st_size == before.st_size
    other.replace(path)


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("kind", ["gguf", "folder"])
def test_other_weights_of_the_same_size_and_time_are_run(store, tmp_path, cache, kind, in_place):
    write = write_gguf if kind == "gguf" else write_folder
    old, new = tmp_path / f"old.{kind}", tmp_path / f"new.{kind}"
    for seed, path in enumerate([old, new]):
        write(path, random_model(TINY_LLAMA, seed), "F16")
    expected = store.compile(new).logits(PROMPT)
    assert not np.array_equal(Artifact(old).logits(PROMPT, env=cache), expected)

    file, other = (path / "model.safetensors" if path.is_dir() else path for path in [old, new])
    if in_place:
        rewrite(file, 0, other.read_bytes())
    else:
        swap(file, other)
    assert np.array_equal(Artifact(old).logits(PROMPT, env=cache), expected)


def into_cache(model, cache):
    """The artifact, and whether it had to be compiled."""
    result = ingot("compile", model, *COMPILE, "--into-cache", env=cache)
    return Path(result.stdout.strip()), "compiling" in result.stderr


def test_changes_are_seen_in_files_too_large_to_hash(tmp_path, cache):
    sizes = Sizes(layers=1, vocabulary=100_000)
    model = write_sparse(tmp_path / "large.gguf", families.llama(sizes), "F16")
    entry, _ = into_cache(model, cache)
    assert min(model.stat().st_size, entry.stat().st_size) > 32 << 20
    assert into_cache(model, cache) == (entry, False)

    # Both move the time of change, as a backup or a container's relabelling does.
    entry.chmod(0o600)
    os.link(entry, tmp_path / "backup")
    assert into_cache(model, cache) == (entry, False)

    whole = entry.read_bytes()
    damage(entry)
    assert into_cache(model, cache) == (entry, True)
    assert entry.read_bytes() == whole

    damage(model)
    assert into_cache(model, cache)[0].read_bytes() != whole


def test_a_damaged_entry_is_compiled_again(model, cache):
    expected = Artifact(model).logits(PROMPT, env=cache)
    (entry,) = cache["INGOT_CACHE"].glob("models/*/*")
    damage(entry)
    assert np.array_equal(Artifact(model).logits(PROMPT, env=cache), expected)


def test_an_entry_is_judged_by_its_bytes(store, model, cache):
    entry, _ = into_cache(model, cache)
    entry.touch()
    assert into_cache(model, cache) == (entry, False)
    shutil.copy(store.compile(model, "-ctk", "bf16").path, entry)
    assert into_cache(model, cache) == (entry, True)


def test_a_kernel_under_the_name_of_another_is_built_again(tmp_path):
    env = {"INGOT_CACHE": tmp_path / "cache"}

    def build(operator):
        graph, output = tmp_path / "graph.onnx", tmp_path / "graph.ingot"
        graph.write_bytes(
            parse(f"g (float[n] x) => (y) {{ y = {operator}(x) }}").SerializeToString()
        )
        ingot("compile", graph, *COMPILE, "-o", output, env=env)
        return output.read_bytes(), set(tmp_path.glob("cache/kernels/llvmcache-*"))

    expected, own = build("Relu")
    foreign = build("Neg")[1] - own
    for entry in own:
        shutil.copy(min(foreign), entry)
    assert build("Relu")[0] == expected


def assert_spared(file, *command, **options):
    before = file.read_bytes()
    error = run(*command, status=1, **options).stderr
    assert REFUSAL in error and file.name in error
    assert file.read_bytes() == before


def linked(file, link):
    path = file.with_name("link")
    link(file, path)
    return path


NAMES = {
    "itself": lambda file: file,
    "a detour": lambda file: file.parent / ".." / file.parent.name / file.name,
    "a symbolic link": lambda file: linked(file, os.symlink),
    "a hard link": lambda file: linked(file, os.link),
}


@pytest.mark.parametrize("flag", ["--logits", "--stats"])
@pytest.mark.parametrize("name", NAMES)
def test_run_spares_its_model(model, cache, flag, name):
    assert_spared(model, program("ingot"), "run", model, *RUN, flag, NAMES[name](model), env=cache)


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokenizer.json"])
def test_each_file_of_a_folder_is_spared(folder, tmp_path, cache, name):
    file = folder / name
    assert_spared(file, program("ingot"), "run", folder, *RUN, "--stats", file, env=cache)
    compiler = [program("ingot"), "compile", folder, *COMPILE]
    assert_spared(file, *compiler, "-o", file)
    assert_spared(file, *compiler, "--emit", "llm", "-o", file)
    assert_spared(file, *compiler, "-o", tmp_path / "out.ingot", "--depfile", file)


def test_run_spares_its_prompt(folder, tmp_path, cache):
    prompt = tmp_path / "prompt.txt"
    prompt.write_text("hello")
    command = [program("ingot"), "run", folder, "--device", "sim", "-n", 1, "--logits", prompt]
    assert_spared(prompt, *command, "-f", prompt, env=cache)
    assert_spared(prompt, "sh", "-c", '"$@" -f - < "$0"', prompt, *command, env=cache)


def test_two_outputs_cannot_be_one_file(model, tmp_path, cache):
    new = tmp_path / "new"
    assert REFUSAL in ingot_error("run", model, *RUN, "--logits", new, "--stats", new, env=cache)
    assert REFUSAL in ingot_error("compile", model, *COMPILE, "-o", new, "--depfile", new)
    assert not new.exists()
    ingot("run", model, *RUN, "--logits", os.devnull, "--stats", os.devnull, env=cache)


@pytest.mark.parametrize(("name", "number"), [("stdout", 1), ("stderr", 2), ("fd/3", 3)])
def test_a_descriptor_is_written_where_the_shell_left_it(store, model, tmp_path, name, number):
    log = tmp_path / "log"
    log.write_text("before\n")
    command = [program("ingot"), "run", store.compile(model).path, *RUN, "--stats", f"/dev/{name}"]
    run("sh", "-c", f'("$@" && echo after >&{number}) {number}>> "$0"', log, *command)
    text = log.read_text()
    assert text.startswith("before\n") and '"steps"' in text and text.endswith("after\n")


def test_an_artifact_needs_the_start_of_a_descriptor(store, model, tmp_path):
    output = tmp_path / "out.ingot"
    command = [program("ingot"), "compile", model, *COMPILE, "-o", "/dev/stdout"]
    run("sh", "-c", '"$@" > "$0"', output, *command)
    assert output.read_bytes() == store.compile(model).path.read_bytes()
    for script in ['echo old > "$0"; "$@" >> "$0"', '(echo old; "$@") > "$0"']:
        assert "cannot write" in run("sh", "-c", script, output, *command, status=1).stderr
        assert output.read_bytes().startswith(b"old\n")


def test_a_graph_is_spared_by_its_run(tmp_path, cache):
    graph, array = tmp_path / "graph.onnx", tmp_path / "y.npy"
    graph.write_bytes(parse("g (float[n] x) => (y) { y = Neg(x) }").SerializeToString())
    np.save(array, np.ones(3, np.float32))
    command = [program("ingot"), "run", graph, "--device", "sim", "--input", f"x={array}"]
    assert_spared(array, *command, "--output-dir", tmp_path, env=cache)
    assert_spared(graph, *command, "--output-dir", tmp_path / "out", "--stats", graph, env=cache)
    assert not (tmp_path / "out" / "y.npy").exists()


def test_extracting_spares_the_artifact(store, tmp_path):
    original = store.compile(store.gguf(TINY_LLAMA)).path
    ingot("inspect", original, "--extract", tmp_path)
    artifact = Path(shutil.copy(original, max(tmp_path.glob("gfx1100/*.hsaco"))))
    assert_spared(artifact, program("ingot"), "inspect", artifact, "--extract", tmp_path)


def test_the_compilers_tools_spare_their_inputs(model, tmp_path):
    module = tmp_path / "model.mlir"
    ingot("compile", model, "--emit", "llm", "-o", module)
    assert_spared(model, program("ingot"), "compile", module, *COMPILE, "-o", model)
    assert_spared(module, program("ingot-opt"), module, "-o", module)
    assert_spared(module, program("ingot-opt"), module, f"--mlir-generate-reproducer={module}")
    assert_spared(model, program("ingot-reference"), model, "--tokens", 1, "--logits", model)


def graph_with_data(path, data):
    graph = parse("g (float[9999] x) => (y) { y = Add(x, w) }", w=np.ones(9999, np.float32))
    onnx.save(graph, path, save_as_external_data=True, location=data)
    return path


CHANGES = {
    "emptied": (lambda file: os.truncate(file, 0), "was cut short"),
    "halved": (lambda file: os.truncate(file, file.stat().st_size // 2), "was cut short"),
    "written to": (damage, "changed while"),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("kind", ["gguf", "folder", "onnx"])
def test_an_input_that_changes_during_a_compile_is_an_error(model, folder, tmp_path, kind, change):
    source, file = {
        "gguf": (model, model),
        "folder": (folder, folder / "model.safetensors"),
        "onnx": (graph_with_data(tmp_path / "graph.onnx", "data"), tmp_path / "data"),
    }[kind]
    output, pipe = tmp_path / "out.ingot", tmp_path / "pipe"
    output.write_text("old")
    # The compiler waits for a reader of its depfile before it reads the weights.
    os.mkfifo(pipe)
    command = [program("ingot"), "compile", source, *COMPILE, "-o", output, "--depfile", pipe]
    make_change, message = CHANGES[change]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        maps = Path(f"/proc/{process.pid}/maps")
        wait_until(lambda: process.poll() is not None or str(file) in maps.read_text())
        make_change(file)
        with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)):
            error = process.communicate()[1]
    assert process.returncode == 1
    assert f"{file} {message}" in error
    assert output.read_text() == "old"
