"""Instructions that move values between lanes, or between parts of registers."""

import numpy as np
import pytest

from harness.simulated_gpu import Gpu, assemble, wave_size

# v1 starts as 100 + lane and v2 as 200 + lane. v1 is the result.
FRAME = """
  s_load_dwordx2 s[2:3], s[0:1], 0
  v_lshlrev_b32 v8, 2, v0
  s_waitcnt lgkmcnt(0)
  global_load_dword v1, v8, s[2:3]
  global_load_dword v2, v8, s[2:3] offset:400
  s_waitcnt vmcnt(0)
  {}
  s_waitcnt vmcnt(0) lgkmcnt(0)
  s_mov_b64 exec, -1
  global_store_dword v8, v1, s[2:3]
"""


def shifted(lane, distance):
    return np.where(lane % 16 >= distance, 100 + lane - distance, 0)


CASES = [
    # DPP whose destination is its source.
    (
        "gfx1100 gfx942",
        "v_add_u32_dpp v1, v1, v1 row_shr:1 bound_ctrl:1",
        lambda lane: shifted(lane, 1) + 100 + lane,
    ),
    (
        "gfx1100",
        "v_mov_b32_dpp v1, v2 row_shl:3 bank_mask:0xd",
        lambda lane: np.where((lane % 16 > 12) | (lane % 16 // 4 == 1), 100, 203) + lane,
    ),
    (
        "gfx1100 gfx942",
        "v_mov_b32_dpp v1, v1 row_ror:5",
        lambda lane: 100 + lane // 16 * 16 + (lane - 5) % 16,
    ),
    ("gfx942", "v_mov_b32_dpp v1, v1 quad_perm:[2,3,0,1]", lambda lane: 100 + (lane ^ 2)),
    ("gfx942", "v_mov_b32_dpp v1, v1 row_mirror", lambda lane: 100 + (lane ^ 15)),
    ("gfx942", "v_mov_b32_dpp v1, v1 row_half_mirror", lambda lane: 100 + (lane ^ 7)),
    ("gfx1100", "v_mov_b32_dpp v1, v1 row_xmask:9", lambda lane: 100 + (lane ^ 9)),
    ("gfx1100", "v_mov_b32_dpp v1, v1 row_share:9", lambda lane: 109 + lane // 16 * 16),
    ("gfx1100", "v_mov_b32_dpp v1, v1 dpp8:[3,2,1,0,7,6,5,4]", lambda lane: 100 + (lane ^ 3)),
    # An inactive lane is no source.
    (
        "gfx1100",
        "s_mov_b32 exec_lo, -2\n v_mov_b32_dpp v1, v2 row_xmask:1",
        lambda lane: np.where(lane < 2, 100 + lane, 200 + (lane ^ 1)),
    ),
    # A selector that is a literal.
    (
        "gfx1100 gfx1030",
        "s_mov_b32 s4, 0x89abcdef\n v_permlanex16_b32 v1, v1, s4, 0x01234567",
        lambda lane: 100 + (lane ^ 31),
    ),
    (
        "gfx1100",
        "v_permlane16_b32 v1, v1, 0, -1",
        lambda lane: 100 + (lane & 16) + (lane & 8) // 8 * 15,
    ),
    (
        "gfx950",
        "v_permlane16_swap_b32 v1, v2",
        lambda lane: np.where(lane & 16, 200 + lane - 16, 100 + lane),
    ),
    (
        "gfx950",
        "v_permlane32_swap_b32 v2, v1",
        lambda lane: np.where(lane < 32, 200 + lane + 32, 100 + lane),
    ),
    (
        "gfx1100 gfx942",
        "ds_bpermute_b32 v1, v8, v2 offset:20",
        lambda lane: 200 + (lane + 5) % len(lane),
    ),
    ("gfx942", "ds_permute_b32 v1, v8, v2 offset:20", lambda lane: 200 + (lane - 5) % 64),
    (
        "gfx1100 gfx942",
        "ds_swizzle_b32 v1, v2 offset:swizzle(SWAP,16)",
        lambda lane: 200 + (lane ^ 16),
    ),
    (
        "gfx942",
        "ds_swizzle_b32 v1, v2 offset:swizzle(BROADCAST,8,3)",
        lambda lane: 203 + (lane & 56),
    ),
    (
        "gfx942",
        "ds_swizzle_b32 v1, v2 offset:swizzle(QUAD_PERM,3,2,1,0)",
        lambda lane: 200 + (lane ^ 3),
    ),
    # Both halves of a dual or packed instruction read before either writes.
    (
        "gfx1100",
        "v_dual_mov_b32 v2, v1 :: v_dual_mov_b32 v1, v2\n v_lshl_or_b32 v1, v2, 16, v1",
        lambda lane: (100 + lane) << 16 | 200 + lane,
    ),
    ("gfx1100", "v_dual_mov_b32 v2, 0 :: v_dual_mov_b32 v1, v2", lambda lane: 200 + lane),
    (
        "gfx942",
        "v_pk_mov_b32 v[0:1], v[2:3], v[0:1] op_sel:[0,0]",
        lambda lane: lane,
    ),
    # What a 16-bit result does to the other half.
    (
        "gfx1100",
        "global_load_d16_hi_b16 v1, v8, s[2:3] offset:4",
        lambda lane: (101 + lane) << 16 | 100 + lane,
    ),
    ("gfx1030", "v_mov_b32 v1, -1\n v_add_nc_u16 v1, 1, v2", lambda lane: 0xFFFF0000 | 201 + lane),
    ("gfx942", "v_mov_b32 v1, -1\n v_add_u16 v1, 1, v2", lambda lane: 201 + lane),
    (
        "gfx942",
        "v_mov_b32_sdwa v1, v2 dst_sel:BYTE_2 dst_unused:UNUSED_PRESERVE src0_sel:BYTE_0",
        lambda lane: (200 + lane) % 256 << 16 | 100 + lane,
    ),
]


@pytest.mark.parametrize(
    ("target", "body", "meaning"),
    [(target, body, meaning) for targets, body, meaning in CASES for target in targets.split()],
)
def test_result(target, body, meaning):
    lanes, source = wave_size(target), FRAME.format(body)
    if lanes == 32:
        source = source.replace("s_mov_b64 exec", "s_mov_b32 exec_lo").replace(
            "add_u32", "add_nc_u32"
        )
    data = np.arange(100, 300, dtype=np.uint32)
    Gpu(target, assemble(source, target)).launch("probe", data, block=lanes)
    np.testing.assert_array_equal(data[:lanes], meaning(np.arange(lanes)))
