"""What the tests of the importers and of the reference interpreter share."""

import json

import gguf
import numpy as np
import safetensors.numpy

from . import built_test_program, program, run

TOKENS = np.random.default_rng(0).integers(320, size=40).tolist()


def run_reference(model, *flags, tokens=TOKENS, logits, status=0):
    prompt = ",".join(map(str, tokens))
    command = [program("ingot-reference"), model, "--tokens", prompt, "--logits", logits, *flags]
    return run(*command, status=status)


def interpret(model, *flags, tokens=TOKENS):
    """The logits of a model in a test's own folder."""
    logits = model.with_name("logits.npy")
    run_reference(model, *flags, tokens=tokens, logits=logits)
    return np.load(logits)


def refusal(model, *flags, tokens=TOKENS, status=1):
    """The message with which a model is refused."""
    logits = model.with_name("refused.npy")
    message = run_reference(model, *flags, tokens=tokens, logits=logits, status=status).stderr
    assert not logits.exists()
    return message


def assert_close(values, expected, tolerance=2e-5):
    """Each row must be within a relative L2 distance that suits f32 arithmetic."""
    assert values.shape == expected.shape
    distances = np.linalg.norm(values - expected, axis=-1)
    assert (distances <= tolerance * np.linalg.norm(expected, axis=-1)).all(), distances.max()


def dump_weights(path, *weight_type, status=0):
    """Leaves NAME.bytes and NAME.f32 for each tensor beside `path`."""
    return run(built_test_program("dump-weights"), path, path.parent, *weight_type, status=status)


def finish_gguf(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _changed(entries, changes):
    """A change to None removes its entry."""
    return {key: value for key, value in (entries | (changes or {})).items() if value is not None}


def copy_gguf(source, path, keys=None, tensors=None, **writer_options):
    """Copies a GGUF of float tensors with changes. A tensor may be `(blocks, ggml type)`."""
    reader = gguf.GGUFReader(source)
    fields = {
        name: field.contents()
        for name, field in reader.fields.items()
        if not name.startswith("GGUF.")
    }
    fields = _changed(fields, keys)
    writer = gguf.GGUFWriter(path, fields.pop("general.architecture"), **writer_options)
    for key, value in fields.items():
        if key == "general.alignment":
            writer.add_custom_alignment(value)
        elif type(value) is int:
            writer.add_uint32(key, value)
        else:
            writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
    stored = {tensor.name: np.array(tensor.data) for tensor in reader.tensors}
    for name, tensor in _changed(stored, tensors).items():
        values, raw_type = tensor if isinstance(tensor, tuple) else (tensor, None)
        writer.add_tensor(name, values, raw_dtype=raw_type)
    finish_gguf(writer)
    return path


def edit_config(folder, remove=(), **changes):
    path = folder / "config.json"
    config = json.loads(path.read_text()) | changes
    path.write_text(json.dumps({key: config[key] for key in config if key not in remove}))
    return folder


def edit_tensors(folder, changes=None, rename=lambda name: name):
    path = folder / "model.safetensors"
    tensors = _changed(safetensors.numpy.load_file(path), changes)
    safetensors.numpy.save_file({rename(name): tensors[name] for name in tensors}, path)
    return folder
