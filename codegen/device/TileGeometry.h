// Where the bytes of a tiled matrix lie. The compiler writes by this file, and kernels read by it.
//
// A matrix is a row of tiles, each with 16 of its rows, and with columns padded by zeros to a
// multiple of 64. A tile is up to five planes, one after the other:
//
//   major   the top 2, 4 or 8 bits of each code, or each float
//   minor   the other 1 or 2 bits of a code of 3, 5 or 6
//   extra   the ninth bit of each index into a codebook
//   scales  a record for each block or group, much as the file has it
//   supers  a K-quant's f16 factors for 256 weights
//
// In each plane the rows take turns, at most 16 bytes at a time, so that 16 lanes with a row each
// read consecutive memory.
//
// Codes are ordered within a unit of 1, 2 or 4 blocks: first the first eight weights of each block,
// then the second eight, and so on. A matrix instruction gives a lane one, two or all four of a
// block's octets, and in this order any of those shares of a unit is consecutive. A word holds
// groups of four weights, one in each byte and the first group lowest, so a shift and a mask leave
// the operand of a dot product.
//
// With a codebook, a group's codes are one index and four signs. The major plane has a byte of the
// index for each group, the minor plane has the signs, and the extra plane holds its bits as if the
// bytes of the major plane were weights.
//
// A scaled matrix holds its weights times a power of two, which centres them in f16's range. Its
// tiles are followed by the f32 factor that undoes this.
#pragma once

#include "support/KernelSizes.h"

namespace dev {

constexpr int pieceBytes = 16;
constexpr int superBlocks = 8;
/// With the padding that keeps the next matrix of a stack aligned.
constexpr int factorBytes = 256;

/// What a weight format keeps for one row.
struct Encoding {
  int codeBits;
  /// A record of the scales plane has this many bytes, for this many blocks.
  int recordBytes = 0;
  int recordBlocks = 1;
  int superBytes = 0;
  /// For each block.
  int extraBytes = 0;
};

constexpr Encoding codebookEncoding(int indexBits) {
  return {.codeBits = 3,
          .recordBytes = 1,
          .recordBlocks = 2,
          .superBytes = 2,
          .extraBytes = indexBits - 8};
}

/// A row has `runBytes` for every `runBlocks` blocks. A unit's bytes are all in one run.
struct Plane {
  int start;
  int runBlocks;
  int runBytes;
  int runs;

  constexpr int piece() const { return lesser(runBytes, pieceBytes); }
  constexpr int end() const { return start + runs * runBytes * matrixSize; }
};

struct TileGeometry {
  int blocks;
  int unitBlocks;
  int majorBits;
  int minorBits;
  Plane major, minor, extra, scales, supers;

  constexpr int bytes() const { return supers.end(); }
};

constexpr TileGeometry tileGeometry(Encoding encoding, int columns) {
  int blocks = roundUp(columns, paddedColumns) / blockSize;
  int bits = encoding.codeBits;
  int minorBits = isPowerOfTwo(bits) ? 0 : bits == 3 ? 1 : bits - 4;
  // A quarter of a unit is one piece, where that needs no more padding.
  int unitBlocks = bits >= 16 ? 1 : bits == 8 || blocks % 4 != 0 ? 2 : 4;

  int start = 0;
  auto plane = [&](int recordBytes, int recordBlocks) {
    int runBlocks = greater(recordBlocks, unitBlocks);
    Plane next = {start, runBlocks, runBlocks / recordBlocks * recordBytes,
                  ceilDivide(blocks, runBlocks)};
    start = next.end();
    return next;
  };
  return {blocks,
          unitBlocks,
          bits - minorBits,
          minorBits,
          plane((bits - minorBits) * blockSize / 8, 1),
          plane(minorBits * blockSize / 8, 1),
          plane(encoding.extraBytes, 1),
          plane(encoding.recordBytes, encoding.recordBlocks),
          plane(encoding.superBytes, superBlocks)};
}

} // namespace dev
