#include "codegen/weights/Packing.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace ingot {
namespace {

constexpr int64_t tileRows = 16;
constexpr int64_t blockColumns = 32;
constexpr int64_t unitColumns = 2 * blockColumns;
constexpr int64_t pieceBytes = 16;
/// A GGUF block starts with its f16 scale.
constexpr int64_t scaleBytes = 2;

int64_t ceilDivide(int64_t a, int64_t b) { return (a + b - 1) / b; }

/// ggml has weights i and i + 16 in byte i, offset by 8. The kernels want two's complement, with
/// weights i and i + 4 of each eight in a byte.
void reorderNibbles(const std::byte *source, std::byte *target) {
  auto nibble = [&](int64_t index) {
    return (source[index % 16] >> (index / 16 * 4) & std::byte{15}) ^ std::byte{8};
  };
  for (int64_t byte = 0; byte < blockColumns / 2; ++byte) {
    int64_t first = byte / 4 * 8 + byte % 4;
    target[byte] = nibble(first) | nibble(first + 4) << 4;
  }
}

/// One row as its codes and its scales, each padded to whole units.
class RowReader {
public:
  RowReader(const Tensor &matrix, WeightType type)
      : matrix(matrix), type(type), units(ceilDivide(matrix.columns(), unitColumns)),
        unitScaleBytes(isQuantized(type) ? 2 * scaleBytes : 0),
        unitCodeBytes(bytesOf(type, unitColumns) - unitScaleBytes), codes(units * unitCodeBytes),
        scales(units * unitScaleBytes), blocks(bytesOf(type, matrix.columns())) {}

  Status read(int64_t row) {
    if (matrix.type == type)
      matrix.readRow(row, blocks);
    else
      INGOT_TRY(convertRow(row));
    if (!isQuantized(type)) {
      std::ranges::copy(blocks, codes.begin());
      return {};
    }
    int64_t codeBytes = unitCodeBytes / 2;
    for (int64_t block = 0; block < matrix.columns() / blockColumns; ++block) {
      const std::byte *source = &blocks[block * (scaleBytes + codeBytes)];
      std::memcpy(&scales[block * scaleBytes], source, scaleBytes);
      if (type == WeightType::Q4_0)
        reorderNibbles(source + scaleBytes, &codes[block * codeBytes]);
      else
        std::memcpy(&codes[block * codeBytes], source + scaleBytes, codeBytes);
    }
    return {};
  }

  const Tensor &matrix;
  const WeightType type;
  const int64_t units;
  const int64_t unitScaleBytes;
  const int64_t unitCodeBytes;
  std::vector<std::byte> codes;
  std::vector<std::byte> scales;

private:
  Status convertRow(int64_t row) {
    std::vector<float> values = matrix.decodeRow(row);
    constexpr float firstF16Overflow = 65520;
    auto overflows = [](float value) {
      return std::isfinite(value) && std::abs(value) >= firstF16Overflow;
    };
    if (auto large = std::ranges::find_if(values, overflows);
        type == WeightType::F16 && large != values.end())
      return fail("holds {}, which overflows f16; compile with --activations bf16", *large);
    encodeWeights(type, values, blocks);
    return {};
  }

  std::vector<std::byte> blocks;
};

/// Deals the pieces of one row into a tile, in which the rows take turns.
void interleave(std::span<const std::byte> row, int64_t index, int64_t piece, std::byte *tile) {
  for (int64_t offset = 0; offset < std::ssize(row); offset += piece)
    std::memcpy(tile + offset * tileRows + index * piece, &row[offset], piece);
}

} // namespace

int64_t tiledBytes(WeightType type, int64_t rows, int64_t columns) {
  return ceilDivide(rows, tileRows) * tileRows * ceilDivide(columns, unitColumns) *
         bytesOf(type, unitColumns);
}

Status packTiled(const Tensor &matrix, WeightType type, const ByteSink &sink) {
  RowReader reader(matrix, type);
  int64_t tiles = ceilDivide(matrix.rows(), tileRows);
  int64_t tileScaleBytes = tileRows * std::ssize(reader.scales);
  std::vector<std::byte> codes, scales(tiles * tileScaleBytes);
  for (int64_t tile = 0; tile < tiles; ++tile) {
    codes.assign(tileRows * reader.codes.size(), std::byte{0});
    for (int64_t row = 0; row < std::min(tileRows, matrix.rows() - tile * tileRows); ++row) {
      INGOT_TRY(reader.read(tile * tileRows + row));
      interleave(reader.codes, row, pieceBytes, codes.data());
      interleave(reader.scales, row, reader.unitScaleBytes, scales.data() + tile * tileScaleBytes);
    }
    INGOT_TRY(sink(codes));
  }
  return sink(scales);
}

} // namespace ingot
