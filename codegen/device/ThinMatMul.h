// Multiplies a few rows of activations by matrices, which every 16 rows read once.
#pragma once

#include "codegen/device/Panel.h"

namespace dev {

/// A workgroup computes 16 tokens by 32 outputs. Its waves take steps of `Step` blocks in turn, so
/// that even a narrow layer keeps many loads in flight. In the end consecutive lanes hold
/// consecutive outputs. The grid is a matmul's.
template <int Width, int FirstGroup, int Waves, int Step>
struct ThinLayout : TokenGroup<matrixSize> {
  static constexpr int width = Width;
  static constexpr int threads = Waves * waveSize;
  static constexpr int tiles = 2;
  static constexpr int outputs = tiles * matrixSize;
  static constexpr int tokenTiles = 1;
  static constexpr int step = Step;
  static constexpr int splits = Waves;
  static constexpr int perProduct = Matrix::lines * Matrix::depth;
  static constexpr int run = 1;
  static constexpr int runs = ceilDivide(matrixSize * outputs, threads);

  INGOT_INLINE static ThinLayout ofGrid(int tokens) { return {{tokens}}; }
  INGOT_INLINE static bool isThisGroup() {
    return groupY() - FirstGroup < ceilDivide(Width, outputs);
  }

  INGOT_INLINE static u32 split() { return waveIndex(); }
  INGOT_INLINE static u32 firstTile() { return (groupY() - FirstGroup) * tiles; }
  INGOT_INLINE static u32 localToken(int index) {
    return (index * threads + threadIndex()) / outputs;
  }

  INGOT_INLINE u32 token(int index) const {
    return this->firstToken() + this->nearestToken(localToken(index) % matrixSize);
  }
  INGOT_INLINE static u32 column(int /*index*/) {
    return firstTile() * matrixSize + threadIndex() % outputs;
  }
  INGOT_INLINE bool hasRow(int index) const {
    return localToken(index) < lesser<u32>(this->liveTokens(), matrixSize);
  }
  INGOT_INLINE i64 rowOffset(int index) const { return i64(token(index)) * Width; }
};

/// The waves' sums take the place of the stage.
template <class T, int Waves, int Step>
union ThinMemory {
  ActivationStage<T, matrixSize, Step, Waves> stage;
  // The padding puts the groups of a wave's lanes on different banks.
  float partial[Waves][matrixSize][2 * matrixSize + matrixSize / Matrix::depth];
};

/// The products of one kernel share it.
template <class T, int Waves, int Step>
INGOT_INLINE auto &thinMemory() {
  INGOT_SHARED ThinMemory<T, Waves, Step> memory;
  return memory;
}

template <class Layout, class Partial, class Sums>
INGOT_INLINE Tile<Layout> sumWaves(Layout layout, Partial &partial, const Sums &sums,
                                   float weightFactor, const Array<float, Layout::runs> &factors) {
  INGOT_UNROLLED_FOR (int tile = 0; tile < Layout::tiles; ++tile)
    INGOT_UNROLLED_FOR (int index = 0; index < Layout::perProduct; ++index)
      partial[waveIndex()][Matrix::group() * Matrix::depth + index % Matrix::depth]
             [tile * matrixSize + Matrix::column(index / Matrix::depth)] = sums[tile][index];
  barrier();
  Tile<Layout> result = {layout};
  INGOT_UNROLLED_FOR (int run = 0; run < Layout::runs; ++run) {
    float sum = 0;
    INGOT_UNROLLED_FOR (int wave = 0; wave < Layout::splits; ++wave)
      sum += partial[wave][Layout::localToken(run) % matrixSize][threadIndex() % Layout::outputs];
    if (holds(layout, run, 0))
      result.values[run][0] = sum * weightFactor * factors[run];
  }
  barrier();
  return result;
}

/// Nothing is loaded ahead: registers are better spent on more waves, whose loads overlap.
template <class Layout, class Row, class Stage, class... Panels>
INGOT_INLINE void multiplyInTurns(const Layout &layout, const Row *rows, Stage &stage,
                                  Panels &...panels) {
  constexpr u32 blocks = Row::size / blockSize, stride = Layout::splits * Layout::step;
  ActivationFetch<Layout, Row, sumsFor<Panels...>> fetch(layout, rows);
  CodebookCopies<Layout::threads, typename Panels::Format...> codebooks;
  u32 first = Layout::split() * Layout::step;
  INGOT_ROLLED_FOR (u32 round = 0; round < ceilDivide(blocks, stride); ++round, first += stride) {
    bool hasStep = blocks % stride == 0 || first < blocks;
    fetch.load(round);
    if (hasStep) {
      INGOT_UNROLLED_FOR (int index = 0; index < Layout::step; ++index)
        (panels.load(first, index), ...);
    }
    schedulingFence();
    if (round == 0)
      codebooks.finish();
    fetch.store(stage);
    barrier();
    if (hasStep) {
      INGOT_UNROLLED_FOR (int index = 0; index < Layout::step; ++index) {
        auto block = readBlock<sumsFor<Panels...>, Layout>(stage, index, 0);
        ((panels.decode(index), panels.multiply(0, block), panels.settle(0), schedulingFence()),
         ...);
      }
    }
    barrier();
  }
}

template <class Layout, class Row, class... Panels>
INGOT_INLINE auto thinPanels(Layout layout, const Row *rows, Panels... panels) {
  auto &memory = thinMemory<typename Row::Element, Layout::splits, Layout::step>();
  // Two matrices share the stage unless their weights would crowd the registers. Nor do they with
  // at most four waves, which is what a kernel takes after a spill.
  constexpr int mostWeightBytes = 320;
  if constexpr ((sizeof(panels.units) + ...) <= mostWeightBytes && Layout::splits > 4)
    multiplyInTurns(layout, rows, memory.stage, panels...);
  else
    (multiplyInTurns(layout, rows, memory.stage, panels), ...);
  Array<float, Layout::runs> factors;
  INGOT_UNROLLED_FOR (int run = 0; run < Layout::runs; ++run)
    if constexpr (Row::normed)
      factors[run] = normFactor<Layout::outputs>(rows[layout.token(run)].notes);
    else
      factors[run] = 1;
  return Array<Tile<Layout>, sizeof...(Panels)>{
      sumWaves(layout, memory.partial, panels.sums[0], panels.factor, factors)...};
}

template <class Layout, class Row, class... Weights>
INGOT_INLINE auto thinMatMul(Layout layout, const Row *rows, const Weights *...weights) {
  static_assert(Row::group == blockSize);
  return thinPanels(layout, rows, Panel<Layout, Row, Weights>(weights)...);
}

} // namespace dev
