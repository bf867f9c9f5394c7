"""What a user is told who cannot open /dev/kfd or a render node."""

import grp
import os
from pathlib import Path

import pytest
from test_device_choice import on_machine

from harness import built_test_program, run

OPEN, ONLY_GROUP, NO_ONE = 0o666, 0o060, 0o000


def explain(folder, files):
    """The lines for a /dev that has these files, with these modes."""
    (folder / "dev/dri").mkdir(parents=True)
    for path in [folder, folder / "dev", folder / "dev/dri"]:
        path.chmod(0o755)
    for name, mode in files.items():
        path = folder / "dev" / name
        path.touch()
        path.chmod(mode)
        if os.geteuid() == 0:
            os.chown(path, 0, grp.getgrnam("video").gr_gid)
    output = run(built_test_program("device_probe"), "--files", "dev", cwd=folder).stdout
    return [line.strip() for line in output.strip().splitlines()]


@pytest.mark.parametrize(
    "files", [{"kfd": OPEN, "dri/renderD128": OPEN, "dri/card0": NO_ONE}, {"dxg": OPEN}]
)
def test_nothing_is_said_of_files_that_open(tmp_path, files):
    assert explain(tmp_path, files) == []


def test_no_driver(tmp_path):
    [line] = explain(tmp_path, {"dri/renderD128": OPEN})
    assert line.startswith("dev/kfd does not exist")
    assert "modprobe amdgpu" in line and "--device dev/kfd --device dev/dri" in line


def test_no_render_node(tmp_path):
    [line] = explain(tmp_path, {"kfd": OPEN, "dri/card0": OPEN})
    assert line.startswith("dev/dri has no render node")


@pytest.mark.parametrize("name", ["kfd", "dri/renderD129"])
def test_the_group_to_join_is_named(tmp_path, name):
    files = dict.fromkeys(["kfd", "dri/renderD128", "dri/renderD129"], OPEN)
    [line] = explain(tmp_path, files | {name: ONLY_GROUP})
    group = grp.getgrgid((tmp_path / "dev" / name).stat().st_gid)
    assert line.startswith(f"cannot open dev/{name}: Permission denied")
    assert f"usermod -aG {group.gr_name} " in line and f"--group-add {group.gr_gid}" in line


def test_no_group_is_named_that_would_not_help(tmp_path):
    [line] = explain(tmp_path, {"kfd": NO_ONE, "dri/renderD128": OPEN})
    assert "Give it to a group" in line and "usermod" not in line


@pytest.mark.skipif(
    any(Path("/dev", name).exists() for name in ["kfd", "dxg"]), reason="a GPU's driver is loaded"
)
def test_it_is_said_only_when_hip_finds_no_gpu():
    assert "reports no GPU\n  /dev/kfd does not exist" in on_machine("none")
    assert "/dev/kfd does not exist" in on_machine("none", "auto", "gfx1100", status=1)
    assert "/dev/kfd" not in on_machine("gfx1100")
