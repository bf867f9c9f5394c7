"""A process for each GPU, under Open MPI's launcher and under MPICH's."""

import contextlib
import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest

from harness import program, run
from harness.artifact import token_list
from harness.drafters import DRAFTED
from harness.idle import assert_no_idling
from harness.image_support import TWO_IMAGE_PROMPT, assert_matches, expected_logits
from harness.needs import missing
from harness.server_support import COMPLETIONS, Server, wait_until
from harness.vision import vision_folder

PROMPT = [5, 6, 7, 8, 9]
# Ranks talk through shared memory alone.
OPTIONS = {
    "openmpi": "--allow-run-as-root -oversubscribe -bind-to none -mca pml ob1 -mca btl self,vader",
    "mpich": "-launcher fork -hosts 127.0.0.1 -genv UCX_TLS self,sm",
}


@pytest.fixture(params=OPTIONS)
def mpirun(request):
    launcher = shutil.which(f"mpirun.{request.param}") or missing(f"needs mpirun.{request.param}")
    return [launcher, *OPTIONS[request.param].split()]


def command(artifact, count=8):
    flags = ["--tokens", token_list(PROMPT), "-n", count, "--temp", 0, "--ignore-eos"]
    return [program("ingot"), "run", artifact.path, "--device", "sim", *flags]


def test_two_ranks_give_the_tokens_of_one_process(mpirun, by_tensors):
    result = run(*mpirun, "-n", 2, *command(by_tensors), timeout=120)
    assert "running rank 1 on" in result.stderr
    assert result.stdout == run(*command(by_tensors)).stdout


@pytest.mark.parametrize("penalty", [1, 1.3])
def test_two_ranks_run_rounds(mpirun, store, penalty):
    artifact = DRAFTED["small-recurrent"].compile(store, "--tensor-parallel", 2)
    words = [*command(artifact, 16), "--repeat-penalty", penalty]
    result = run(*mpirun, "-n", 2, *words, timeout=120)
    assert "drafted tokens accepted" in result.stderr and "stale" not in result.stderr
    assert result.stdout == run(*words, "--spec-type", "none").stdout


def test_no_rank_idles_between_decode_steps(mpirun, by_tensors):
    def generate(count, env):
        return run(*mpirun, "-n", 2, *command(by_tensors, count), env=env, timeout=120)

    assert_no_idling(generate)


def test_the_first_rank_spreads_its_image_rows(mpirun, store, two_images, tmp_path):
    artifact = store.compile(vision_folder(store), "--tensor-parallel", 2)
    images = [word for path in two_images for word in ("--image", path)]
    flags = ["-p", TWO_IMAGE_PROMPT, "-n", 0, "--logits", tmp_path / "logits.npy"]
    words = [program("ingot"), "run", *images, artifact.path, "--device", "sim", *flags]
    run(*mpirun, "-n", 2, *words, timeout=120)
    assert_matches(np.load(tmp_path / "logits.npy"), expected_logits(TWO_IMAGE_PROMPT, two_images))


def test_the_first_rank_learns_of_anothers_stale_replay(mpirun, by_tensors):
    env = {"INGOT_SIM_DEVICES": "gfx1100,gfx1100", "INGOT_SIM_STALE_REPLAY": "3:late:device=1"}
    result = run(*mpirun, "-n", 2, *command(by_tensors), env=env, timeout=120)
    assert result.stderr.count("stale inputs") == 1
    assert result.stdout == run(*command(by_tensors)).stdout


def test_the_wrong_processes_are_refused(mpirun, by_tensors, by_layers):
    for count, artifact, message in [
        (3, by_tensors, "but MPI started 3"),
        (2, by_layers, "not under MPI"),
    ]:
        result = run(*mpirun, "-n", count, *command(artifact), status=None, timeout=120)
        assert result.returncode != 0
        assert message in result.stderr


def test_two_ranks_do_not_share_one_gpu(mpirun, by_tensors):
    hiding = [f"{vendor}_VISIBLE_DEVICES" for vendor in ["ROCR", "HIP", "CUDA"]]
    env = {"INGOT_SIM_DEVICES": "gfx1100"} | dict.fromkeys(hiding)
    result = run(*mpirun, "-n", 2, *command(by_tensors), env=env, status=None, timeout=120)
    assert result.returncode != 0
    assert "each process needs a GPU of its own" in result.stderr


def ranks_of(server):
    """The ids of the server's processes, by rank."""
    found, parents = {}, [server.process.pid]
    while parents:
        for children in Path(f"/proc/{parents.pop()}/task").glob("*/children"):
            for child in map(int, children.read_text().split()):
                parents.append(child)
                for entry in Path(f"/proc/{child}/environ").read_bytes().split(b"\0"):
                    if entry.startswith((b"OMPI_COMM_WORLD_RANK=", b"PMI_RANK=")):
                        found[int(entry.split(b"=")[1])] = child
    return found


def is_running(process):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return "State:\tZ" not in Path(f"/proc/{process}/status").read_text()
    return False


def test_rank_0_serves_and_drains(mpirun, by_tensors):
    def text(server):
        return server.complete(PROMPT, max_tokens=8, temperature=0).choices[0].text

    with Server(by_tensors, "--kv-tokens", 512) as server:
        expected = text(server)
    with Server(by_tensors, "--kv-tokens", 512, launcher=[*mpirun, "-n", 2]) as server:
        assert text(server) == expected
        body = {"prompt": PROMPT, "max_tokens": 40, "ignore_eos": True, "stream": True}
        with contextlib.closing(server.send(COMPLETIONS, body)) as connection:
            response = connection.getresponse()
            os.kill(ranks_of(server)[0], signal.SIGTERM)
            assert b'"finish_reason":"length"' in response.read()
        server.process.wait(60)


@pytest.mark.parametrize("victim", [0, 1])
def test_a_rank_that_dies_fails_the_requests_and_ends_the_rest(mpirun, by_tensors, victim):
    with Server(by_tensors, "--kv-tokens", 4096, launcher=[*mpirun, "-n", 2]) as server:
        ranks = ranks_of(server)
        body = {"prompt": PROMPT, "max_tokens": 240, "n": 8, "ignore_eos": True}
        connection = server.send(COMPLETIONS, body)
        server.wait_for(requests_running=8)
        os.kill(ranks[victim], signal.SIGKILL)
        with contextlib.closing(connection), contextlib.suppress(ConnectionError):
            assert connection.getresponse().status >= 500
        server.status = server.process.wait(60)
        assert server.status != 0
        wait_until(lambda: not any(map(is_running, ranks.values())))
