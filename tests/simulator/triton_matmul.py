"""A matrix product as Triton writes it, and its compilation for a GPU that is not here."""

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend

TILE = 64
WAVES = 4


@triton.jit
def matmul(a, b, c, columns, depth, tile: tl.constexpr, step: tl.constexpr):
    rows_here = tl.program_id(0) * tile + tl.arange(0, tile)
    columns_here = tl.program_id(1) * tile + tl.arange(0, tile)
    steps = tl.arange(0, step)
    total = tl.zeros((tile, tile), c.dtype.element_ty)
    for start in range(0, depth, step):
        inner = start + steps
        left = tl.load(a + rows_here[:, None] * depth + inner[None, :], inner[None, :] < depth, 0)
        right = tl.load(
            b + inner[:, None] * columns + columns_here[None, :], inner[:, None] < depth, 0
        )
        total = tl.dot(left, right, total, out_dtype=c.dtype.element_ty)
    tl.store(c + rows_here[:, None] * columns + columns_here[None, :], total)


def build(target, lanes, element, total, **options):
    """Returns the code object and the dynamic LDS that it needs."""
    signature = {"a": f"*{element}", "b": f"*{element}", "c": f"*{total}"}
    signature |= {"columns": "i32", "depth": "i32"}
    constants = {"tile": TILE, "step": 32}
    source = ASTSource(
        matmul,
        signature | dict.fromkeys(constants, "constexpr"),
        constants,
        attrs={(index,): [["tt.divisibility", 16]] for index in range(len(signature))},
    )
    options["num_warps"] = WAVES
    if target != "gfx1030":
        kernel = triton.compile(source, target=GPUTarget("hip", target, lanes), options=options)
        return kernel.asm["hsaco"], kernel.metadata.shared

    # Triton's front end has dropped RDNA2. What it makes of f32 for RDNA3 uses no matrix unit, so
    # its back end can still finish that for RDNA2.
    kernel = triton.compile(source, target=GPUTarget("hip", "gfx1100", lanes), options=options)
    backend = make_backend(GPUTarget("hip", target, lanes))
    settings = backend.parse_options(options)
    assembly = backend.make_amdgcn(kernel.asm["llir"], {}, settings)
    return backend.make_hsaco(assembly, {}, settings), kernel.metadata.shared
