#include "codegen/weights/Packing.h"

#include "codegen/weights/Scaling.h"
#include "support/weights/Codebooks.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace ingot {
namespace {

using dev::blockSize;
using dev::matrixSize;

int headerBytes(const BlockLayout &layout) {
  return layout.hasExponentScale ? 1 : layout.bias == BlockBias::None ? 2 : 4;
}

/// The sub-scales of 32 weights.
int subScalesPerBlock(const BlockLayout &layout) {
  return layout.subBlocks * blockSize / layout.weights;
}

dev::Encoding encodingOf(WeightType type) {
  if (!isQuantized(type))
    return {.codeBits = static_cast<int>(8 * bytesOf(type, 1))};
  const BlockLayout &layout = layoutOf(type);
  if (layout.codebook)
    return dev::codebookEncoding(layout.codebook->indexBits);
  if (layout.subBlocks == 0)
    return {.codeBits = layout.codeBits,
            .recordBytes = headerBytes(layout) * dev::ceilDivide(blockSize, layout.weights),
            .recordBlocks = dev::ceilDivide(layout.weights, blockSize)};
  return {.codeBits = layout.codeBits,
          .recordBytes = layout.bias == BlockBias::Subtracted ? 2 : subScalesPerBlock(layout),
          .superBytes = headerBytes(layout)};
}

/// Writes rows, times 2^`exponent`, into one tile.
class TileWriter {
public:
  TileWriter(const Tensor &matrix, WeightType type, int exponent)
      : matrix(matrix), type(type), exponent(exponent),
        geometry(tileGeometry(type, matrix.columns())), tile(geometry.bytes()),
        source(bytesOf(type, matrix.columns())) {}

  Result<std::span<const std::byte>> write(int64_t firstRow) {
    int64_t rows = std::min<int64_t>(matrixSize, matrix.rows() - firstRow);
    if (rows < matrixSize)
      std::ranges::fill(tile, std::byte{0});
    for (row = 0; row < rows; ++row) {
      if (matrix.type == type && (exponent == 0 || isQuantized(type)))
        matrix.readRow(firstRow + row, source);
      else
        INGOT_TRY(convertRow(firstRow + row));
      if (isQuantized(type)) {
        writeBlocks(layoutOf(type));
      } else {
        line.assign(source.begin(), source.end());
        deal(geometry.major);
      }
    }
    return tile;
  }

private:
  Status convertRow(int64_t index) {
    std::vector<float> values = matrix.decodeRow(index);
    for (float gain = std::ldexp(1.0F, exponent); float &value : values)
      value *= gain;
    constexpr float firstF16Overflow = 65520;
    auto overflows = [](float value) {
      return std::isfinite(value) && std::abs(value) >= firstF16Overflow;
    };
    if (auto large = std::ranges::find_if(values, overflows);
        type == WeightType::F16 && large != values.end())
      return fail("holds {}, which overflows f16; compile with --activations bf16", *large);
    encodeWeights(type, values, source);
    return {};
  }

  void writeBlocks(const BlockLayout &layout) {
    unpackBlocks(type, source, blocks);
    if (exponent != 0)
      scaleBlocks(layout, exponent, blocks);
    blocks.codes.resize(geometry.blocks * blockSize);
    if (layout.codebook) {
      writeIndices();
    } else {
      // Flipping the top bit turns a code with an offset into two's complement.
      uint8_t flip = layout.levels ? 0 : 1 << (layout.codeBits - 1);
      for (uint8_t &code : blocks.codes)
        code ^= flip;
      writeFields(geometry.major, geometry.majorBits, geometry.minorBits);
    }
    writeFields(geometry.minor, geometry.minorBits, 0);

    int size = headerBytes(layout);
    line.resize(blocks.headers.size() * size);
    for (size_t index = 0; index < blocks.headers.size(); ++index)
      std::memcpy(&line[index * size], &blocks.headers[index], size);
    deal(layout.subBlocks == 0 ? geometry.scales : geometry.supers);
    if (layout.subBlocks != 0)
      writeSubScales(layout);
  }

  /// Calls `visit` with the first weight of each group of four, in the order of the planes.
  template <class Visit>
  void forEachQuad(Visit visit) const {
    for (int first = 0; first < geometry.blocks; first += geometry.unitBlocks)
      for (int octet = 0; octet < blockSize / 8; ++octet)
        for (int block = first; block < first + geometry.unitBlocks; ++block) {
          visit(block * blockSize + 8 * octet);
          visit(block * blockSize + 8 * octet + 4);
        }
  }

  /// The `bits` bits of each code that lie above its lowest `skipped`.
  void writeFields(const dev::Plane &plane, int bits, int skipped) {
    if (bits == 0)
      return;
    words.assign(plane.runs * plane.runBytes / sizeof(uint32_t), 0);
    uint32_t mask = ((1 << bits) - 1) * 0x01010101U;
    size_t field = 0;
    forEachQuad([&](int weight) {
      uint32_t quad = 0;
      std::memcpy(&quad, &blocks.codes[weight], sizeof quad);
      words[field / 8] |= (quad >> skipped & mask) << field % 8;
      field += bits;
    });
    dealWords(plane);
  }

  void writeIndices() {
    line.clear();
    words.assign(geometry.extra.runs, 0);
    forEachQuad([&](int weight) {
      uint32_t index = blocks.indices[weight / dev::entryWeights];
      size_t quad = line.size();
      line.push_back(static_cast<std::byte>(index));
      words[quad / 32] |= index >> 8 << (quad % 4 * 8 + quad % 32 / 4);
    });
    deal(geometry.major);
    dealWords(geometry.extra);
  }

  void dealWords(const dev::Plane &plane) {
    std::span<const std::byte> bytes = std::as_bytes(std::span(words));
    line.assign(bytes.begin(), bytes.end());
    deal(plane);
  }

  void writeSubScales(const BlockLayout &layout) {
    line.clear();
    for (size_t index = 0; index < blocks.subScales.size(); ++index) {
      auto scale = static_cast<std::byte>(blocks.subScales[index] - layout.subScaleOffset);
      if (layout.codebook && index % 2 == 1)
        line.back() |= scale << 4;
      else if (layout.bias != BlockBias::Subtracted)
        line.push_back(scale);
      else if (auto minimum = std::byte{blocks.subMinimums[index]}; subScalesPerBlock(layout) == 1)
        line.insert(line.end(), {scale, minimum});
      else
        line.push_back(scale | minimum << 4);
    }
    deal(geometry.scales);
  }

  /// Pads `line` to the row's share of the plane, in which the rows take turns.
  void deal(const dev::Plane &plane) {
    line.resize(int64_t{plane.runs} * plane.runBytes);
    size_t piece = plane.piece();
    std::byte *first = &tile[plane.start + row * piece];
    for (size_t offset = 0; offset < line.size(); offset += piece)
      std::memcpy(first + offset * matrixSize, &line[offset], piece);
  }

  const Tensor &matrix;
  WeightType type;
  int exponent;
  dev::TileGeometry geometry;
  std::vector<std::byte> tile;
  int64_t row = 0;

  std::vector<std::byte> source;
  UnpackedBlocks blocks;
  std::vector<uint32_t> words;
  /// One row of one plane.
  std::vector<std::byte> line;
};

} // namespace

dev::TileGeometry tileGeometry(WeightType type, int64_t columns) {
  return dev::tileGeometry(encodingOf(type), columns);
}

int64_t tiledBytes(Tiling tiling, int64_t rows, int64_t columns) {
  return int64_t{dev::ceilDivide(rows, matrixSize)} * tileGeometry(tiling.type, columns).bytes() +
         (tiling.scaled ? dev::factorBytes : 0);
}

Status packTiled(const Tensor &matrix, Tiling tiling, const ByteSink &sink) {
  int exponent = tiling.scaled ? scalingExponent(matrix) : 0;
  TileWriter writer(matrix, tiling.type, exponent);
  for (int64_t row = 0; row < matrix.rows(); row += matrixSize) {
    INGOT_ASSIGN(std::span<const std::byte> tile, writer.write(row));
    INGOT_TRY(sink(tile));
  }
  if (!tiling.scaled)
    return {};
  std::array<float, dev::factorBytes / sizeof(float)> factor = {std::ldexp(1.0F, -exponent)};
  return sink(std::as_bytes(std::span(factor)));
}

} // namespace ingot
