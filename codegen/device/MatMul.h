// Multiplies many rows of activations by matrices, on the matrix unit.
//
// Activations are the A operand, shared through LDS. Weights are B and go from memory straight to
// registers: their tiled layout is the operand's, and no two waves need the same ones.
#pragma once

#include "codegen/device/Activations.h"

namespace dev {

/// A workgroup computes `TokenTiles` x 16 tokens, and each of its waves `Tiles` x 16 outputs. The
/// grid has tokens in x, so that workgroups which share weights run together, and workgroups from
/// `FirstGroup` on in y.
template <int Width, int FirstGroup, int Waves, int Tiles, int TokenTiles>
struct MatMulLayout {
  static constexpr int width = Width;
  static constexpr int threads = Waves * waveSize;
  static constexpr int tiles = Tiles;
  static constexpr int tokenTiles = TokenTiles;
  static constexpr int run = 1;
  static constexpr int perProduct = Matrix::lines * Matrix::depth;
  static constexpr int runs = TokenTiles * Tiles * perProduct;

  int tokens;

  INGOT_INLINE static MatMulLayout ofGrid(int tokens) { return {tokens}; }
  INGOT_INLINE static bool isThisGroup() {
    return groupY() - FirstGroup < ceilDivide(Width, Waves * Tiles * matrixSize);
  }

  INGOT_INLINE static u32 firstTile() {
    return ((groupY() - FirstGroup) * Waves + waveIndex()) * Tiles;
  }
  INGOT_INLINE static u32 firstToken() { return groupX() * TokenTiles * matrixSize; }
  /// This workgroup's tokens.
  INGOT_INLINE u32 liveTokens() const { return tokens - firstToken(); }
  /// Runs are ordered by token tile, tile, line and depth.
  INGOT_INLINE static u32 localToken(int index) {
    return index / (Tiles * perProduct) * matrixSize + Matrix::group() * Matrix::depth +
           index % Matrix::depth;
  }

  INGOT_INLINE static u32 column(int index) {
    return (firstTile() + index / perProduct % Tiles) * matrixSize +
           Matrix::column(index % perProduct / Matrix::depth);
  }
  INGOT_INLINE bool hasRow(int index) const { return localToken(index) < liveTokens(); }
  INGOT_INLINE u32 nearestToken(u32 local) const { return lesser(local, liveTokens() - 1); }
  INGOT_INLINE i64 rowOffset(int index) const {
    return i64(firstToken()) * Width + nearestToken(localToken(index)) * Width;
  }
};

/// One unit of a workgroup's activations in LDS.
template <class T, int Tokens>
struct alignas(16) ActivationStage {
  /// 16 bytes of padding spread consecutive rows over the banks.
  static constexpr int stride = unitSize + 16 / sizeof(T);
  T values[Tokens][stride];
  float scales[2][Tokens];
};

/// Two stages, so that one barrier a unit is enough.
template <class T, int Tokens>
INGOT_INLINE ActivationStage<T, Tokens> &activationStage(u32 unit) {
  INGOT_SHARED ActivationStage<T, Tokens> stages[2];
  return stages[unit % 2];
}

/// A thread's share of a unit of activations, on its way to LDS.
template <class Layout, class Row>
struct ActivationFetch {
  using T = typename Row::Element;
  static constexpr int tokens = Layout::tokenTiles * matrixSize;
  static constexpr int pieceSize = 16 / sizeof(T);
  static constexpr int piecesPerToken = unitSize / pieceSize;
  static constexpr int tokensPerPass = Layout::threads / piecesPerToken;
  static constexpr int passes = ceilDivide(tokens, tokensPerPass);

  Array<Vec<u32, 4>, passes> pieces;
  float scale;

  INGOT_INLINE static u32 token(int pass) {
    return pass * tokensPerPass + threadIndex() / piecesPerToken;
  }
  INGOT_INLINE static u32 column() { return threadIndex() % piecesPerToken * pieceSize; }

  INGOT_INLINE void load(Layout layout, const Row *rows, u32 unit) {
    rows += Layout::firstToken();
    INGOT_UNROLLED_FOR (int pass = 0; pass < passes; ++pass)
      pieces[pass] = loadAligned<Vec<u32, 4>>(
          rows[layout.nearestToken(token(pass) % tokens)].values + unit * unitSize + column());
    if constexpr (isSame<T, i8>)
      scale = rows[layout.nearestToken(threadIndex() / 2 % tokens)]
                  .scales[2 * unit + threadIndex() % 2];
  }

  INGOT_INLINE void store(ActivationStage<T, tokens> &stage) const {
    static_assert(Layout::threads >= 2 * tokens, "a thread carries one scale");
    INGOT_UNROLLED_FOR (int pass = 0; pass < passes; ++pass)
      if (token(pass) < tokens)
        storeAligned(stage.values[rowOfA(token(pass))] + column(), pieces[pass]);
    if (isSame<T, i8> && threadIndex() < 2 * tokens)
      stage.scales[threadIndex() % 2][threadIndex() / 2] = scale;
  }
};

/// A wave's columns of one matrix: the next unit of weights, the current one, and the sums.
template <class Layout, class T, class Weights>
struct Panel {
  using Format = typename Weights::Format;
  static constexpr int octetsPerPart = blockSize / 8 / Matrix::parts;
  template <class Element>
  using PerColumn = Array<Array<Element, Matrix::lines>, Layout::tiles>;

  struct Fetched {
    Array<Array<typename Weights::Packed, octetsPerPart>, 2> blocks;
    HalfPair scales;
  };

  const Weights *weights;
  PerColumn<Fetched> next;
  Array<Array<Matrix::B<T>, 2>, Layout::tiles> operands;
  PerColumn<Vec<float, 2>> scales;
  Array<Array<Matrix::C<f16>, Layout::tiles>, Layout::tokenTiles> sums;

  INGOT_INLINE void load(u32 unit) {
    INGOT_UNROLLED_FOR (int tile = 0; tile < Layout::tiles; ++tile) {
      INGOT_UNROLLED_FOR (int line = 0; line < Matrix::lines; ++line) {
        auto cursor = weights->at(Layout::firstTile() + tile, unit, Matrix::column(line));
        INGOT_UNROLLED_FOR (int block = 0; block < 2; ++block)
          next[tile][line].blocks[block] =
              cursor.template octets<octetsPerPart>(4 * block + Matrix::part() * octetsPerPart);
        next[tile][line].scales = cursor.scales();
      }
    }
  }

  INGOT_INLINE void decode() {
    INGOT_UNROLLED_FOR (int tile = 0; tile < Layout::tiles; ++tile) {
      INGOT_UNROLLED_FOR (int line = 0; line < Matrix::lines; ++line) {
        const Fetched &fetched = next[tile][line];
        INGOT_UNROLLED_FOR (int block = 0; block < 2; ++block) {
          Array<Octet<T>, octetsPerPart> part;
          INGOT_UNROLLED_FOR (int octet = 0; octet < octetsPerPart; ++octet)
            part[octet] =
                Format::template toOperand<T>(fetched.blocks[block][octet], fetched.scales[block]);
          operands[tile][block][line] = bitCast<Matrix::Part<T>>(part);
        }
        if constexpr (isSame<T, i8>)
          scales[tile][line] =
              __builtin_convertvector(fetched.scales, Vec<float, 2>) * Format::step;
      }
    }
  }

  template <class A>
  INGOT_INLINE void multiply(int tokenTile, int block, const A &a,
                             const Array<float, Matrix::depth> &tokenScales) {
    INGOT_UNROLLED_FOR (int tile = 0; tile < Layout::tiles; ++tile) {
      auto &sum = sums[tokenTile][tile];
      if constexpr (isSame<T, i8>) {
        auto exact = Matrix::multiply(a, operands[tile][block], Matrix::C<i8>{});
        INGOT_UNROLLED_FOR (int index = 0; index < Layout::perProduct; ++index)
          sum[index] += float(exact[index]) * scales[tile][index / Matrix::depth][block] *
                        tokenScales[index % Matrix::depth];
      } else {
        sum = Matrix::multiply(a, operands[tile][block], sum);
      }
    }
  }

  template <class Row>
  INGOT_INLINE Tile<Layout> result(Layout layout, const Row *rows) const {
    Tile<Layout> tile = {layout, bitCast<decltype(Tile<Layout>::values)>(sums)};
    if constexpr (isSame<T, f16>) {
      rows += Layout::firstToken();
      INGOT_UNROLLED_FOR (int run = 0; run < Layout::runs; ++run)
        tile.values[run][0] *= rows[layout.nearestToken(Layout::localToken(run))].scales[0];
    }
    return tile;
  }
};

template <class Layout, class Row, class... Panels>
INGOT_INLINE auto multiplyPanels(Layout layout, const Row *rows, Panels... panels) {
  using T = typename Row::Element;
  constexpr int units = Row::size / unitSize;
  ActivationFetch<Layout, Row> fetch;
  fetch.load(layout, rows, 0);
  (panels.load(0), ...);

  INGOT_ROLLED_FOR (u32 unit = 0; unit < units; ++unit) {
    auto &stage = activationStage<T, Layout::tokenTiles * matrixSize>(unit);
    fetch.store(stage);
    (panels.decode(), ...);
    if (unit + 1 < units) {
      fetch.load(layout, rows, unit + 1);
      (panels.load(unit + 1), ...);
    }
    barrier();

    INGOT_UNROLLED_FOR (int tokenTile = 0; tokenTile < Layout::tokenTiles; ++tokenTile) {
      u32 first = tokenTile * matrixSize;
      if (tokenTile > 0 && first >= layout.liveTokens())
        continue;
      INGOT_UNROLLED_FOR (int block = 0; block < 2; ++block) {
        auto a = Matrix::loadA(stage.values[first] + block * blockSize, stage.stride);
        Array<float, Matrix::depth> scales = {};
        if constexpr (isSame<T, i8>)
          scales = loadAligned<decltype(scales)>(stage.scales[block] + first +
                                                 Matrix::group() * Matrix::depth);
        (panels.multiply(tokenTile, block, a, scales), ...);
      }
    }
  }
  return Array<Tile<Layout>, sizeof...(Panels)>{panels.result(layout, rows)...};
}

template <class Layout, class Row, class... Weights>
INGOT_INLINE auto matMul(Layout layout, const Row *rows, const Weights *...weights) {
  return multiplyPanels(layout, rows, Panel<Layout, typename Row::Element, Weights>{weights}...);
}

} // namespace dev
