"""The simulator refuses a code object that real HIP would reject, or read out of bounds."""

import ctypes
import mmap
import re
from ctypes import byref, c_void_p

import pytest

from harness import llvm_tool, run


def descriptor_offset(image):
    """Where the first kernel descriptor lies in the file: they are all that .rodata holds."""
    sections = run(llvm_tool("llvm-readelf"), "-SW", "-", stdin=image).stdout
    return int(re.search(r"\.rodata\s+PROGBITS\s+\w+\s+(\w+)", sections)[1], 16)


def test_unknown_kernel(hip, module):
    hip.refused(hip.ModuleGetFunction(byref(c_void_p()), module, b"absent"), 500, "absent")


@pytest.mark.parametrize("kept", [16, 64, 2000, -1])
def test_cut_image_before_an_unmapped_page(hip, image, kept):
    cut = image[:kept]
    readable = (len(cut) // mmap.PAGESIZE + 1) * mmap.PAGESIZE
    # The gap covers all that was cut off; past it there may be any other mapping.
    gap = (len(image) // mmap.PAGESIZE + 1) * mmap.PAGESIZE
    pages = mmap.mmap(-1, readable + gap)
    pages[readable - len(cut) : readable] = cut
    end = ctypes.addressof(ctypes.c_char.from_buffer(pages)) + readable
    assert ctypes.CDLL(None).mprotect(c_void_p(end), ctypes.c_size_t(gap), 0) == 0
    hip.refused(hip.ModuleLoadData(byref(c_void_p()), end - len(cut)), 200, "cut short")


def test_cut_image_before_other_data(hip, image):
    assert hip.try_load(image[:2000] + bytes(len(image))) == 200


def test_not_elf(hip):
    hip.refused(hip.try_load(b"not a code object" * 8), 200, "ELF")


def test_unlinked(hip, build_kernels):
    assembly = build_kernels("gfx1100", "-S")
    command = ["-triple=amdgcn-amd-amdhsa", "-mcpu=gfx1100", "-filetype=obj"]
    unlinked = run(llvm_tool("llvm-mc"), *command, stdin=assembly, text=False).stdout
    hip.refused(hip.try_load(unlinked), 200, "linked")


def test_version_6(hip, build_kernels):
    hip.refused(hip.try_load(build_kernels("gfx1100", "-mcode-object-version=6")), 200, "version")


def test_another_processor(hip, build_kernels):
    hip.refused(hip.try_load(build_kernels("gfx90a")), 209, "gfx90a")


@pytest.mark.parametrize(
    "device, built_for, code",
    [
        ("gfx90a:xnack-", "gfx90a:xnack+", 209),
        ("gfx90a:xnack+", "gfx90a:xnack+", 0),
        ("gfx90a:sramecc-", "gfx90a:sramecc+", 209),
        ("gfx90a:sramecc-:xnack+", "gfx90a", 0),
    ],
)
def test_feature_settings(hip, monkeypatch, build_kernels, device, built_for, code):
    monkeypatch.setenv("INGOT_SIM_DEVICES", device)
    assert hip.try_load(build_kernels(built_for)) == code


def test_no_metadata(hip, image):
    hip.refused(hip.try_load(image.replace(b"AMDGPU\0", b"AMDGPX\0")), 200, "metadata")


def test_no_descriptor_symbol(hip, image):
    hip.refused(hip.try_load(image.replace(b"store.kd\0", b"store.xx\0")), 200, "store.kd")


def test_reserved_descriptor_bits(hip, image):
    damaged = bytearray(image)
    damaged[descriptor_offset(image) + 12] = 1
    hip.refused(hip.try_load(damaged), 200, "reserved")


def test_wave32_on_gfx9(hip, monkeypatch, build_kernels):
    monkeypatch.setenv("INGOT_SIM_DEVICES", "gfx90a")
    damaged = bytearray(build_kernels("gfx90a"))
    damaged[descriptor_offset(bytes(damaged)) + 57] |= 1 << (10 - 8)
    hip.refused(hip.try_load(damaged), 200, "wave")


def test_hostcall_argument(hip, build_kernels):
    hip.refused(hip.try_load(build_kernels("gfx1100", "-DHOSTCALL")), 200, "hostcall")


def test_image_changed_before_unload(hip, module, store_kernel):
    hip.images[0][100] = bytes([hip.images[0].raw[100] ^ 1])
    hip.refused(hip.launch(store_kernel, hip.malloc(), 1), 200, "changed or freed")
    hip.refused(hip.ModuleUnload(module), 200, "changed or freed")


def test_image_freed_before_unload(hip, image):
    pages = mmap.mmap(-1, len(image))
    pages[:] = image
    module = hip.create(hip.ModuleLoadData, ctypes.addressof(ctypes.c_char.from_buffer(pages)))
    pages.close()
    hip.refused(hip.ModuleUnload(module), 200, "changed or freed")
