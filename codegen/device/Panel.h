// The products of a matmul: activations are the A operand, shared through LDS. Weights are B and go
// from memory straight to registers, since no two waves need the same ones.
#pragma once

#include "codegen/device/ActivationStage.h"

namespace dev {

/// What a lane needs of one block of 16 tokens.
template <class A, int Sums>
struct TokenBlock {
  using PerToken = Array<float, Matrix::depth>;
  static constexpr int sumCount = Sums;
  A a;
  PerToken scales;
  Array<PerToken, 2> sums;
};

/// A wave's columns of one matrix: a step of weights, the decoded block, and the sums.
template <class Layout, class Row, class Weights>
struct Panel {
  using T = typename Row::Element;
  using Format = typename Weights::Format;
  using Unit = Fragment<Weights, Matrix::parts>;
  static constexpr int halves = blockSize / Format::span;
  static constexpr int sumsNeeded = isSame<T, i8> && Format::affine ? halves : 0;
  /// Whether the weights as loaded are the operand, so that decoding frees no register.
  static constexpr bool usedAsLoaded = Format::encoding.codeBits == 8 * sizeof(T);
  static_assert(Layout::step % Unit::blocks == 0);
  template <class Element>
  using PerColumn = Array<Array<Element, Matrix::lines>, Layout::tiles>;

  /// An integer sum that starts from these bits, read as a float, is this much too large. The
  /// multiply-add that scales it takes that off exactly, so it needs no conversion.
  static constexpr float bias = 0x1.8p23f;

  Array<const u8 *, Layout::tiles> tiles;
  float factor;
  Array<LaneOffsets, Matrix::lines> offsets;
  Array<PerColumn<Unit>, Layout::step / Unit::blocks> units;
  Array<Matrix::B<T>, Layout::tiles> operands;
  PerColumn<Array<Scaling, halves>> scalings;
  Array<Array<Matrix::C<f16>, Layout::tiles>, Layout::tokenTiles> sums = {};

  INGOT_INLINE explicit Panel(const Weights *weights) : factor(weights->factor()) {
    INGOT_UNROLLED_FOR (int tile = 0; tile < Layout::tiles; ++tile)
      tiles[tile] = weights->tile(Layout::firstTile() + tile);
    INGOT_UNROLLED_FOR (int line = 0; line < Matrix::lines; ++line)
      offsets[line] = Unit::offsetsOf(0, Matrix::column(line), Matrix::part());
  }

  /// Loads the unit that ends with block `block` of the step at `first`, if one does.
  INGOT_INLINE void load(u32 first, int block) {
    if ((block + 1) % Unit::blocks != 0)
      return;
    int unit = block / Unit::blocks;
    INGOT_UNROLLED_FOR (int line = 0; line < Matrix::lines; ++line) {
      Unit::anchorOffsets(offsets[line]);
      INGOT_UNROLLED_FOR (int tile = 0; tile < Layout::tiles; ++tile)
        units[unit][tile][line].load(tiles[tile], first + unit * Unit::blocks, offsets[line],
                                     Matrix::part());
    }
  }

  INGOT_INLINE void decode(int block) {
    INGOT_UNROLLED_FOR (int tile = 0; tile < Layout::tiles; ++tile) {
      INGOT_UNROLLED_FOR (int line = 0; line < Matrix::lines; ++line) {
        Unit &unit = units[block / Unit::blocks][tile][line];
        unit.anchorPacked();
        Array<Octet<T>, Unit::octets> part;
        INGOT_UNROLLED_FOR (int octet = 0; octet < Unit::octets; ++octet)
          part[octet] = unit.template octet<T>(block % Unit::blocks, Matrix::part(), octet);
        operands[tile][line] = bitCast<Matrix::Part<T>>(part);
        if constexpr (isSame<T, i8>) {
          INGOT_UNROLLED_FOR (int half = 0; half < halves; ++half) {
            scalings[tile][line][half] = unit.scaling(block % Unit::blocks, half);
            scalings[tile][line][half].scale *= Format::step;
          }
        }
      }
    }
  }

  template <class Block>
  INGOT_INLINE void multiply(int tokenTile, const Block &block) {
    INGOT_UNROLLED_FOR (int tile = 0; tile < Layout::tiles; ++tile) {
      auto &sum = sums[tokenTile][tile];
      if constexpr (isSame<T, i8>) {
        addIntegers(sum, tile, block);
      } else if constexpr (Row::group != 0 && isSame<T, f16>) {
        auto product = Matrix::multiply(block.a, operands[tile], Matrix::C<f16>{});
        INGOT_UNROLLED_FOR (int index = 0; index < Layout::perProduct; ++index)
          sum[index] += product[index] * block.scales[index % Matrix::depth];
      } else {
        sum = Matrix::multiply(block.a, operands[tile], sum);
      }
    }
  }

  /// Scaled sums that are not anchored wait until the step's end, and their products with them.
  INGOT_INLINE void settle(int tokenTile) {
    if constexpr (Row::group != 0 && !isSame<T, bf16>)
      INGOT_UNROLLED_FOR (auto &sum : sums[tokenTile].elements) {
        // In the pieces that one multiply-add takes, so that it can work in place.
        auto pieces = bitCast<Array<Choose<waveSize == 64, Vec<float, 2>, float>,
                                    Layout::perProduct / (waveSize / 32)>>(sum);
        INGOT_UNROLLED_FOR (auto &piece : pieces.elements)
          anchor(piece);
        sum = bitCast<Matrix::C<f16>>(pieces);
      }
  }

  /// LLVM would sink a last matrix instruction, which needs every lane, into a store's branch.
  INGOT_INLINE void finish() {
    INGOT_UNROLLED_FOR (auto &row : sums.elements)
      INGOT_UNROLLED_FOR (auto &sum : row.elements)
        anchor(sum);
  }

private:
  template <class A, class Unit = Matrix>
  INGOT_INLINE static Matrix::C<i8> biasedProduct(const A &a, Matrix::B<i8> b, int half) {
    Matrix::C<i8> start = bitCast<int>(bias);
    if constexpr (halves == 2 && Matrix::parts == 1) {
      return Unit::multiplyHalf(half, a, b, start);
    } else {
      if (halves == 2 && Matrix::part() * 2 / Matrix::parts != half)
        b = {};
      return Matrix::multiply(a, b, start);
    }
  }

  template <class Block>
  INGOT_INLINE void addIntegers(Matrix::C<f16> &sum, int tile, const Block &block) const {
    Array<Matrix::C<f16>, halves> products;
    INGOT_UNROLLED_FOR (int half = 0; half < halves; ++half)
      products[half] = bitCast<Matrix::C<f16>>(biasedProduct(block.a, operands[tile], half));

    INGOT_UNROLLED_FOR (int index = 0; index < Layout::perProduct; ++index) {
      const auto &scaling = scalings[tile][index / Matrix::depth];
      int token = index % Matrix::depth;
      float scaled =
          -bias * (halves == 1 ? scaling[0].scale : scaling[0].scale + scaling[halves - 1].scale);
      INGOT_UNROLLED_FOR (int half = 0; half < halves; ++half)
        scaled = __builtin_fmaf(products[half][index], scaling[half].scale, scaled);
      sum[index] += scaled * block.scales[token];
      if constexpr (Format::affine) {
        INGOT_UNROLLED_FOR (int half = 0; half < Block::sumCount; ++half)
          sum[index] += scaling[half % halves].offset * block.sums[half][token];
      }
    }
  }
};

/// The sums of activations that these panels need for each block.
template <class... Panels>
constexpr int sumsFor = ((Panels::sumsNeeded == 2) || ...) ? 2 : (Panels::sumsNeeded || ...);

/// Reads block `index` of this wave's step, for one token tile.
template <int Sums, class Layout, class Stage>
INGOT_INLINE auto readBlock(const Stage &stage, int index, int tokenTile) {
  auto a = Matrix::loadA(stage.values[tokenTile * matrixSize] +
                             (Layout::split() * Layout::step + index) * blockSize,
                         Stage::stride);
  using Block = TokenBlock<decltype(a), Sums>;
  u32 token = (Layout::split() * Layout::tokenTiles + tokenTile) * matrixSize +
              Matrix::group() * Matrix::depth;
  Block block = {a, loadAligned<typename Block::PerToken>(stage.scales[index] + token)};
  INGOT_UNROLLED_FOR (int half = 0; half < Sums; ++half)
    block.sums[half] = loadAligned<typename Block::PerToken>(stage.sums[2 * index + half] + token);
  return block;
}

/// The tokens of a workgroup, with the grid's x counting groups of `Tokens`.
template <int Tokens>
struct TokenGroup {
  int tokens;

  INGOT_INLINE static u32 firstToken() { return groupX() * Tokens; }
  INGOT_INLINE u32 liveTokens() const { return tokens - firstToken(); }
  INGOT_INLINE u32 nearestToken(u32 local) const { return lesser(local, liveTokens() - 1); }

  /// A token's activations are row `firstInput()` + `inputRow(local)`. Offsets in bytes have the
  /// type of the second.
  INGOT_INLINE static u32 firstInput() { return firstToken(); }
  INGOT_INLINE u32 inputRow(u32 local) const { return nearestToken(local); }
};

} // namespace dev
