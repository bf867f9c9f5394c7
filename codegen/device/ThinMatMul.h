// Multiplies a few rows of activations by matrices, which each workgroup's rows read once.
#pragma once

#include "codegen/device/Arrivals.h"
#include "codegen/device/Panel.h"

namespace dev {

/// A workgroup computes `TokenTiles` x 16 tokens by 32 outputs. Its waves take steps of `Step`
/// blocks in turn, so that even a narrow layer keeps many loads in flight. In the end consecutive
/// lanes hold consecutive outputs. The grid is a matmul's.
///
/// With `LoadsAhead`, a round's loads are in flight while the round before is multiplied. Otherwise
/// the registers go to more workgroups, whose loads overlap.
///
/// A layer with too few outputs to fill the GPU has `Parts`: workgroups along z that take the
/// rounds in turn. More tokens fill it too, so their groups divide that number.
template <int Width, int FirstGroup, int Waves, int TokenTiles, int Step, bool LoadsAhead = false,
          int Parts = 1>
struct ThinLayout : TokenGroup<TokenTiles * matrixSize> {
  static constexpr int width = Width;
  static constexpr int threads = Waves * waveSize;
  static constexpr int tiles = 2;
  static constexpr int outputs = tiles * matrixSize;
  static constexpr int tokenTiles = TokenTiles;
  static constexpr int rows = TokenTiles * matrixSize;
  static constexpr bool loadsAhead = LoadsAhead;
  static constexpr int mostParts = Parts;
  static constexpr int step = Step;
  static constexpr int splits = Waves;
  static constexpr int perProduct = Matrix::lines * Matrix::depth;
  static constexpr int run = 1;
  static constexpr int runs = ceilDivide(rows * outputs, threads);

  INGOT_INLINE static ThinLayout ofGrid(int tokens) { return {{tokens}}; }
  INGOT_INLINE static bool isThisGroup() {
    return groupY() - FirstGroup < ceilDivide(Width, outputs);
  }

  INGOT_INLINE static u32 part() { return Parts == 1 ? 0 : groupZ(); }
  INGOT_INLINE u32 parts() const {
    return Parts == 1 ? 1 : uniform(greater<u32>(Parts / u32(ceilDivide(this->tokens, rows)), 1));
  }
  INGOT_INLINE static u32 split() { return waveIndex(); }
  INGOT_INLINE static u32 firstTile() { return (groupY() - FirstGroup) * tiles; }
  INGOT_INLINE static u32 localToken(int index) {
    return (index * threads + threadIndex()) / outputs;
  }

  INGOT_INLINE u32 token(int index) const {
    return this->firstToken() + this->nearestToken(localToken(index) % rows);
  }
  INGOT_INLINE static u32 column(int /*index*/) {
    return firstTile() * matrixSize + threadIndex() % outputs;
  }
  /// Even a lone sequence takes wide tiles where the batch must not matter.
  INGOT_INLINE bool multiplies(int tokenTile) const {
    return tokenTile * matrixSize < this->liveTokens();
  }
  INGOT_INLINE bool hasRow(int index) const {
    return localToken(index) < lesser<u32>(this->liveTokens(), rows);
  }
  INGOT_INLINE i64 rowOffset(int index) const { return i64(token(index)) * Width; }
};

/// The waves' sums take the place of the stage.
template <class T, int Waves, int Tokens, int Step>
union ThinMemory {
  ActivationStage<T, Tokens, Step, Waves> stage;
  // The padding puts the groups of a wave's lanes on different banks.
  float partial[Waves][Tokens][2 * matrixSize + matrixSize / Matrix::depth];
};

/// The products of one kernel share it.
template <class T, int Waves, int Tokens, int Step>
INGOT_INLINE auto &thinMemory() {
  INGOT_SHARED ThinMemory<T, Waves, Tokens, Step> memory;
  return memory;
}

template <class Layout, class Partial, class Products>
INGOT_INLINE Tile<Layout> sumWaves(Layout layout, Partial &partial, const Products &sums,
                                   float weightFactor, const Array<float, Layout::runs> &factors) {
  INGOT_UNROLLED_FOR (int tokenTile = 0; tokenTile < Layout::tokenTiles; ++tokenTile)
    INGOT_UNROLLED_FOR (int tile = 0; tile < Layout::tiles; ++tile)
      INGOT_UNROLLED_FOR (int index = 0; index < Layout::perProduct; ++index)
        partial[waveIndex()]
               [tokenTile * matrixSize + Matrix::group() * Matrix::depth + index % Matrix::depth]
               [tile * matrixSize + Matrix::column(index / Matrix::depth)] =
                   sums[tokenTile][tile][index];
  barrier();
  Tile<Layout> result = {layout};
  INGOT_UNROLLED_FOR (int run = 0; run < Layout::runs; ++run) {
    float sum = 0;
    INGOT_UNROLLED_FOR (int wave = 0; wave < Layout::splits; ++wave)
      sum += partial[wave][Layout::localToken(run) % Layout::rows][threadIndex() % Layout::outputs];
    if (holds(layout, run, 0))
      result.values[run][0] = sum * weightFactor * factors[run];
  }
  barrier();
  return result;
}

template <class Layout, class Row, class Stage, class... Panels>
INGOT_INLINE void multiplyInTurns(const Layout &layout, const Row *rows, Stage &stage,
                                  Panels &...panels) {
  constexpr u32 blocks = Row::size / blockSize, stride = Layout::splits * Layout::step;
  constexpr u32 rounds = ceilDivide(blocks, stride);
  ActivationFetch<Layout, Row, sumsFor<Panels...>> fetch(layout, rows);
  CodebookCopies<Layout::threads, typename Panels::Format...> codebooks;
  auto firstOf = [](u32 round) { return round * stride + Layout::split() * Layout::step; };
  auto hasStep = [&](u32 round) { return blocks % stride == 0 || firstOf(round) < blocks; };
  auto load = [&](u32 round) INGOT_INLINE_LAMBDA {
    fetch.load(round);
    if (hasStep(round)) {
      INGOT_UNROLLED_FOR (int index = 0; index < Layout::step; ++index)
        (panels.load(firstOf(round), index), ...);
    }
    schedulingFence();
  };

  u32 first = Layout::part(), parts = layout.parts();
  __builtin_assume(first < rounds);
  if constexpr (Layout::loadsAhead)
    load(first);
  INGOT_ROLLED_FOR (u32 round = first; round < rounds; round += parts) {
    if constexpr (!Layout::loadsAhead)
      load(round);
    if (round == first)
      codebooks.finish();
    fetch.store(stage);
    if constexpr (Layout::loadsAhead) {
      // A codebook is ready only after a barrier.
      if (decltype(codebooks)::any && round == first)
        barrier();
      (panels.template decodeStep<sumsFor<Panels...>>(), ...);
      if (round + parts < rounds)
        load(round + parts);
    }
    barrier();
    if (hasStep(round)) {
      BlockReader<sumsFor<Panels...>, Layout, Stage> reader(stage);
      INGOT_UNROLLED_FOR (int index = 0; index < Layout::step; ++index) {
        auto block = reader.take(stage, index, 0);
        ((Layout::loadsAhead ? void() : panels.decode(index), panels.multiply(index, 0, block),
          panels.settle(0), schedulingFence()),
         ...);
        INGOT_UNROLLED_FOR (int tokenTile = 1; tokenTile < Layout::tokenTiles; ++tokenTile) {
          // A wave that reads ahead would lose more by the branch.
          if (!readsBlocksAhead && !layout.multiplies(tokenTile))
            continue;
          block = reader.take(stage, index, tokenTile);
          (panels.multiply(index, tokenTile, block), ...);
          (panels.settle(tokenTile), ...);
        }
      }
    }
    barrier();
  }
}

template <class Layout, class Row, class... Panels>
INGOT_INLINE auto thinPanels(Layout layout, const Row *rows, Panels... panels) {
  auto &memory = thinMemory<typename Row::Element, Layout::splits, Layout::rows, Layout::step>();
  // Two matrices share the stage unless their weights would crowd the registers. Nor do they with
  // at most four waves and 16 tokens, which is what a kernel takes after a spill.
  constexpr int mostWeightBytes = Layout::tokenTiles == 1 ? 320 : 192;
  if constexpr ((sizeof(panels.units) + ...) <= mostWeightBytes &&
                Layout::splits * Layout::tokenTiles > 4)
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
      sumWaves(layout, memory.partial, panels.sums, panels.factor, factors)...};
}

template <class Layout, class Row, class... Weights>
INGOT_INLINE auto thinMatMul(Layout layout, const Row *rows, const Weights *...weights) {
  static_assert(Row::group == blockSize);
  return thinPanels(layout, rows, Panel<Layout, Row, Weights>(weights)...);
}

/// Adds the tiles of all parts, in a fixed order, in the last of their workgroups to finish. The
/// others end here. `partials` has a tensor of the layout for each tile and part.
template <class Layout, class... Others>
INGOT_INLINE auto joinParts(float *partials, int *arrivals, Tile<Layout> first, Others... others) {
  Array<Tile<Layout>, 1 + sizeof...(Others)> tiles = {first, others...};
  const Layout &layout = first.layout;
  u32 parts = layout.parts();
  if (parts == 1)
    return tiles;
  auto partial = [&](u32 part, int index) {
    return partials + (part * tiles.size + index) * layout.tokens * Layout::width;
  };
  INGOT_UNROLLED_FOR (int index = 0; index < tiles.size; ++index)
    store(tiles[index], partial(Layout::part(), index));
  if (!isLastGroup(arrivals + groupX() * mostPartedGroups + groupY(), parts))
    endWave();

  INGOT_UNROLLED_FOR (int index = 0; index < tiles.size; ++index) {
    // All loads are in flight together, so those of absent parts repeat the last.
    Array<Tile<Layout>, Layout::mostParts> loaded;
    INGOT_UNROLLED_FOR (u32 part = 0; part < Layout::mostParts; ++part)
      loaded[part] = load(layout, partial(lesser(part, parts - 1), index));
    tiles[index] = loaded[0];
    INGOT_UNROLLED_FOR (u32 part = 1; part < Layout::mostParts; ++part)
      INGOT_UNROLLED_FOR (int run = 0; run < Layout::runs; ++run)
        tiles[index].values[run][0] += part < parts ? loaded[part].values[run][0] : 0;
  }
  return tiles;
}

} // namespace dev
