// Constants and integer arithmetic that the compiler shares with device code, so it includes
// nothing.
#pragma once

namespace dev {

template <class T>
constexpr T lesser(T a, T b) {
  return a < b ? a : b;
}
template <class T>
constexpr T greater(T a, T b) {
  return a > b ? a : b;
}
constexpr int ceilDivide(int a, int b) { return (a + b - 1) / b; }
constexpr int roundUp(int a, int b) { return ceilDivide(a, b) * b; }
constexpr bool isPowerOfTwo(int a) { return (a & (a - 1)) == 0; }

/// Elements that share a scale, and the depth of one matrix product.
constexpr int blockSize = 32;
/// The rows and the columns of one matrix product.
constexpr int matrixSize = 16;
/// The rows of matrices and of activations are padded to a multiple of this.
constexpr int paddedColumns = 2 * blockSize;
/// Tokens in a page of the cache. It is also the tile of keys that attention visits.
constexpr int pageTokens = 32;
/// The most workgroups along the outputs of a thin matmul that has parts. Each has a counter.
constexpr int mostPartedGroups = 256;

/// The most rows of one sequence in a round of speculation: its last token, and the drafts.
constexpr int mostRoundRows = 16;
/// The positions for which a drafter remembers a row. A round must not reach the one before it.
constexpr int rememberedRows = 2 * mostRoundRows;
/// A delta net has all of a round's inputs in LDS, where those of the widest head take too much.
constexpr int roundRowsOfDeltaNet(int size) {
  return size > 128 ? mostRoundRows / 2 : mostRoundRows;
}

/// In a delta net, these lanes hold the keys of one value element: a column of a head's matrix.
constexpr int lanesPerColumn = 16;
/// The columns that such lanes update in decode.
constexpr int columnsInDecode = 4;

/// The workgroup of a product of two computed tensors. Each wave has 16 columns of B.
constexpr int denseWaves = 4;
constexpr int denseColumns = denseWaves * matrixSize;
constexpr int denseProductRows = 2 * matrixSize;

} // namespace dev
