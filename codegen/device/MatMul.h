// Multiplies many rows of activations by matrices, on the matrix unit.
#pragma once

#include "codegen/device/Panel.h"

namespace dev {

/// A workgroup computes `TokenTiles` x 16 tokens, and each of its waves `Tiles` x 16 outputs,
/// `Step` blocks at a time. The grid has tokens in x, so that workgroups which share weights run
/// together, and workgroups from `FirstGroup` on in y.
template <int Width, int FirstGroup, int Waves, int Tiles, int TokenTiles, int Step>
struct MatMulLayout : TokenGroup<TokenTiles * matrixSize> {
  static constexpr int width = Width;
  static constexpr int threads = Waves * waveSize;
  static constexpr int tiles = Tiles;
  static constexpr int tokenTiles = TokenTiles;
  static constexpr int step = Step;
  static constexpr int splits = 1;
  static constexpr int run = 1;
  static constexpr int perProduct = Matrix::lines * Matrix::depth;
  static constexpr int runs = TokenTiles * Tiles * perProduct;

  INGOT_INLINE static MatMulLayout ofGrid(int tokens) { return {{tokens}}; }
  INGOT_INLINE static bool isThisGroup() {
    return groupY() - FirstGroup < ceilDivide(Width, Waves * Tiles * matrixSize);
  }

  INGOT_INLINE static u32 split() { return 0; }
  INGOT_INLINE static u32 firstTile() {
    return ((groupY() - FirstGroup) * Waves + waveIndex()) * Tiles;
  }
  /// Runs are ordered by token tile, tile, line and depth.
  INGOT_INLINE static u32 localToken(int index) {
    return index / (Tiles * perProduct) * matrixSize + Matrix::group() * Matrix::depth +
           index % Matrix::depth;
  }

  INGOT_INLINE static u32 column(int index) {
    return (firstTile() + index / perProduct % Tiles) * matrixSize +
           Matrix::column(index % perProduct / Matrix::depth);
  }
  INGOT_INLINE bool hasRow(int index) const { return localToken(index) < this->liveTokens(); }
  INGOT_INLINE i64 rowOffset(int index) const {
    return i64(this->firstToken()) * Width + this->nearestToken(localToken(index)) * Width;
  }
};

template <class T, int Tokens, int Step>
using MatMulStages = ActivationStage<T, Tokens, Step, 1>[2];

/// The matmuls of one kernel share their LDS.
template <class T, int Tokens, int Step>
INGOT_INLINE auto *matMulStages() {
  INGOT_SHARED MatMulStages<T, Tokens, Step> stages;
  return stages;
}

/// Multiplies a stage, and loads the weights at block `next` as their registers come free.
template <class Layout, class Stage, class... Panels>
INGOT_INLINE void multiplyStage(const Stage &stage, u32 next, Panels &...panels) {
  INGOT_UNROLLED_FOR (int index = 0; index < Layout::step; ++index) {
    (panels.decode(index), ...);
    ((Panels::usedAsLoaded ? void() : panels.load(next, index)), ...);
    schedulingFence();
    INGOT_UNROLLED_FOR (int tokenTile = 0; tokenTile < Layout::tokenTiles; ++tokenTile) {
      auto block = readBlock<sumsFor<Panels...>, Layout>(stage, index, tokenTile);
      (panels.multiply(tokenTile, block), ...);
      (panels.settle(tokenTile), ...);
    }
    ((Panels::usedAsLoaded ? panels.load(next, index) : void()), ...);
    schedulingFence();
  }
}

/// With two stages, one barrier a step is enough. The last step is loaded twice, because a branch
/// around loads would make every later wait a wait for them too.
template <class Layout, class Row, class Stage, class... Panels>
INGOT_INLINE void multiplyAll(const Layout &layout, const Row *rows, Stage *stages,
                              Panels &...panels) {
  constexpr u32 steps = Row::size / blockSize / Layout::step;
  ActivationFetch<Layout, Row, sumsFor<Panels...>> fetch(layout, rows);
  CodebookCopies<Layout::threads, typename Panels::Format...> codebooks;
  fetch.load(0);
  INGOT_UNROLLED_FOR (int index = 0; index < Layout::step; ++index)
    (panels.load(0, index), ...);
  codebooks.finish();

  INGOT_ROLLED_FOR (u32 step = 0; step < steps; ++step) {
    u32 next = lesser(step + 1, steps - 1);
    fetch.store(stages[step % 2]);
    fetch.load(next);
    schedulingFence();
    barrier();
    multiplyStage<Layout>(stages[step % 2], next * Layout::step, panels...);
  }
}

template <class Layout, class Row, class... Panels>
INGOT_INLINE auto matMulPanels(Layout layout, const Row *rows, Panels... panels) {
  using T = typename Row::Element;
  constexpr int tokens = Layout::tokenTiles * matrixSize;
  auto *stages = matMulStages<T, tokens, Layout::step>();
  // No other use is made of a stage's scales where a row has only one.
  constexpr bool scaledRows = Row::group == 0 && isSame<T, f16>;
  // A lone matrix's factor joins the rows' scales, where it costs nothing for each product.
  constexpr bool alone = sizeof...(Panels) == 1;
  Array<float, sizeof...(Panels)> factors = {panels.factor...};
  if constexpr (scaledRows) {
    // Read by every thread: a branch around the address would move its scalar part to the lanes.
    float scale =
        rows[layout.firstInput() + layout.inputRow(threadIndex() % tokens)].notes.scales[0];
    anchor(scale);
    if (threadIndex() < tokens)
      stages->scales[0][threadIndex()] = alone ? scale * factors[0] : scale;
  }
  multiplyAll(layout, rows, stages, panels...);
  (panels.finish(), ...);

  Array<Tile<Layout>, sizeof...(Panels)> results = {
      Tile<Layout>{layout, bitCast<decltype(Tile<Layout>::values)>(panels.sums)}...};
  INGOT_UNROLLED_FOR (int panel = 0; panel < results.size; ++panel) {
    INGOT_UNROLLED_FOR (int run = 0; run < Layout::runs; ++run) {
      float scale = scaledRows ? stages->scales[0][Layout::localToken(run)] : 1;
      results[panel].values[run][0] *= scaledRows && alone ? scale : scale * factors[panel];
    }
  }
  return results;
}

template <class Layout, class Row, class... Weights>
INGOT_INLINE auto matMul(Layout layout, const Row *rows, const Weights *...weights) {
  static_assert(!Row::normed && Row::size % (Layout::step * blockSize) == 0);
  return matMulPanels(layout, rows, Panel<Layout, Row, Weights>(weights)...);
}

} // namespace dev
