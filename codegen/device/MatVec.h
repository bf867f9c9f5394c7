// Multiplies one row of activations by matrices that are each read once, 16 bytes a lane.
#pragma once

#include "codegen/device/Activations.h"

namespace dev {

/// A workgroup computes `Tiles` tiles of 16 outputs for one token, and its first threads end up
/// with one output each. The grid has workgroups from `FirstGroup` on in x, and tokens in y.
template <int Width, int FirstGroup, int Waves, int Tiles>
struct MatVecLayout {
  static constexpr int width = Width;
  static constexpr int waves = Waves;
  static constexpr int wavesPerTile = Waves / Tiles;
  static constexpr int run = 1;
  static constexpr int runs = 1;

  INGOT_INLINE static MatVecLayout ofGridRow() { return {}; }
  INGOT_INLINE static bool isThisGroup() {
    return groupX() - FirstGroup < ceilDivide(Width, Tiles * matrixSize);
  }

  INGOT_INLINE static u32 firstTile() { return (groupX() - FirstGroup) * Tiles; }
  INGOT_INLINE static u32 column(int /*run*/) { return firstTile() * matrixSize + threadIndex(); }
  INGOT_INLINE static bool hasRow(int /*run*/) { return threadIndex() < Tiles * matrixSize; }
  INGOT_INLINE static i64 rowOffset(int /*run*/) { return i64(groupY()) * Width; }
};

/// One unit of one row of a matrix.
template <class Weights>
struct RowUnit {
  using Format = typename Weights::Format;
  Array<typename Weights::Packed, unitSize / 8> octets;
  HalfPair scales;

  template <class T, int Width>
  INGOT_INLINE float addProduct(const Activations<T, Width> &row, u32 unit, float sum) const {
    INGOT_UNROLLED_FOR (int block = 0; block < 2; ++block) {
      using Words = Array<u32, 2 * sizeof(T)>;
      auto inputs = loadAligned<Array<Words, 4>>(row.values + unit * unitSize + block * blockSize);
      int exact = 0;
      INGOT_UNROLLED_FOR (int octet = 0; octet < 4; ++octet) {
        auto weights =
            bitCast<Words>(Format::template toOperand<T>(octets[4 * block + octet], scales[block]));
        INGOT_UNROLLED_FOR (int word = 0; word < Words::size; ++word) {
          u32 weight = weights[word], input = inputs[octet][word];
          if constexpr (isSame<T, i8>)
            exact = dot4(weight, input, exact);
          else if constexpr (isSame<T, f16>)
            sum = dot2(bitCast<HalfPair>(weight), bitCast<HalfPair>(input), sum);
          else
            sum = addBf16Products(weight, input, sum);
        }
      }
      if constexpr (isSame<T, i8>)
        sum += float(exact) * row.scales[2 * unit + block] * float(scales[block]);
    }
    return sum;
  }
};

/// Each group of 16 lanes takes a tile's 16 rows and a slice of its units.
constexpr int slicesPerWave = waveSize / matrixSize;

/// Adds `Count` units for each slice, from unit `first` on, with all their loads in flight
/// together. A wave's units are consecutive.
template <class Layout, int Count, class Weights, class Row>
INGOT_INLINE float addUnits(const Weights *weights, const Row &row, u32 first, float sum) {
  if constexpr (Count > 0) {
    first += waveIndex() % Layout::wavesPerTile * Count * slicesPerWave + laneIndex() / matrixSize;
    auto cursor = weights->at(Layout::firstTile() + waveIndex() / Layout::wavesPerTile, first,
                              laneIndex() % matrixSize);
    Array<RowUnit<Weights>, Count> units;
    INGOT_UNROLLED_FOR (int index = 0; index < Count; ++index) {
      auto unit = cursor.unitsLater(index * slicesPerWave);
      units[index] = {unit.template octets<unitSize / 8>(0), unit.scales()};
    }
    schedulingFence();
    INGOT_UNROLLED_FOR (int index = 0; index < Count; ++index)
      sum = units[index].addProduct(row, first + index * slicesPerWave, sum);
  }
  return sum;
}

/// Returns the wave's sum for the lane's row.
template <class Layout, class Weights, class T, int Width>
INGOT_INLINE float waveProduct(const Activations<T, Width> &row, const Weights *weights) {
  constexpr int slices = Layout::wavesPerTile * slicesPerWave;
  constexpr int rounds = Weights::units / slices;
  constexpr int bytesInFlightPerLane = 128;
  constexpr int batch = bytesInFlightPerLane * matrixSize / Weights::unitBytes;
  constexpr int batchedUnits = rounds / batch * batch * slices;

  float sum = 0;
  INGOT_ROLLED_FOR (u32 first = 0; first < batchedUnits; first += batch * slices)
    sum = addUnits<Layout, batch>(weights, row, first, sum);
  sum = addUnits<Layout, rounds % batch>(weights, row, batchedUnits, sum);
  if (threadIndex() / matrixSize % slices < Weights::units % slices)
    sum = addUnits<Layout, 1>(weights, row, rounds * slices, sum);

  sum = reduceLanes<Sum, slicesPerWave, matrixSize>(sum);
  if constexpr (isSame<T, i8>)
    return sum * Weights::Format::step;
  else
    return sum * row.scales[0];
}

template <class Layout, class Row, class... Weights>
INGOT_INLINE auto matVec(Layout /*layout*/, const Row *row, const Weights *...weights) {
  constexpr int count = sizeof...(Weights);
  INGOT_SHARED float partial[count][Layout::waves][matrixSize];
  Array<float, count> sums = {waveProduct<Layout>(*row, weights)...};
  if (laneIndex() < matrixSize) {
    INGOT_UNROLLED_FOR (int index = 0; index < count; ++index)
      partial[index][waveIndex()][laneIndex()] = sums[index];
  }
  barrier();

  Array<Tile<Layout>, count> results = {};
  if (Layout::hasRow(0)) {
    u32 firstWave = threadIndex() / matrixSize * Layout::wavesPerTile;
    INGOT_UNROLLED_FOR (int index = 0; index < count; ++index)
      INGOT_UNROLLED_FOR (int wave = 0; wave < Layout::wavesPerTile; ++wave)
        results[index].values[0][0] += partial[index][firstWave + wave][threadIndex() % matrixSize];
  }
  return results;
}

} // namespace dev
