// Multiplies one row of activations by matrices that are each read once, 16 bytes a lane.
#pragma once

#include "codegen/device/Activations.h"

namespace dev {

/// A workgroup computes `Rows` outputs for one token, and its first threads end up with one each.
/// The grid has workgroups from `FirstGroup` on in x. Each y has a row of outputs, as the slots of
/// a token do.
///
/// A lane sums one row of the matrix. Consecutive lanes form a slice, with the rows of a tile or of
/// half a tile, and a tile's slices take its columns in turn. `NonTemporal` tells the caches not to
/// keep the weights.
template <int Width, int FirstGroup, int Waves, int Rows, bool NonTemporal = false>
struct MatVecLayout {
  static constexpr int width = Width;
  static constexpr int waves = Waves;
  static constexpr int threads = Waves * waveSize;
  static constexpr int outputs = Rows;
  static constexpr bool nonTemporal = NonTemporal;
  static constexpr int sliceRows = lesser(Rows, matrixSize);
  static constexpr int wavesPerTile = Waves / (Rows / sliceRows);
  static constexpr int slices = wavesPerTile * waveSize / sliceRows;
  static constexpr int run = 1;
  static constexpr int runs = 1;

  INGOT_INLINE static MatVecLayout ofGridRow() { return {}; }
  INGOT_INLINE static bool isThisGroup() { return groupX() - FirstGroup < ceilDivide(Width, Rows); }

  INGOT_INLINE static u32 firstOutput() { return (groupX() - FirstGroup) * Rows; }
  INGOT_INLINE static u32 tile() { return firstOutput() / matrixSize + waveIndex() / wavesPerTile; }
  INGOT_INLINE static u32 tileRow() { return firstOutput() % matrixSize + laneIndex() % sliceRows; }
  INGOT_INLINE static u32 slice() { return threadIndex() / sliceRows % slices; }

  INGOT_INLINE static u32 token(int /*run*/) { return groupY(); }
  INGOT_INLINE static u32 column(int /*run*/) { return firstOutput() + threadIndex(); }
  INGOT_INLINE static bool hasRow(int /*run*/) { return threadIndex() < Rows; }
  INGOT_INLINE static i64 rowOffset(int /*run*/) { return i64(groupY()) * Width; }
};

/// A lane's weights for `Batch` steps of `Step` blocks, and its sum.
template <class Weights, int Step, int Batch, bool NonTemporal>
struct RowStream {
  using Format = typename Weights::Format;
  using Unit = Fragment<Weights, 1>;

  const u8 *tile;
  float factor;
  Array<Array<Unit, Step / Unit::blocks>, Batch> units;
  float sum;

  INGOT_INLINE void load(int slot, u32 firstBlock, u32 row) {
    INGOT_UNROLLED_FOR (int unit = 0; unit < Step / Unit::blocks; ++unit)
      units[slot][unit].template load<NonTemporal>(
          tile, 0, Unit::offsetsOf(firstBlock + unit * Unit::blocks, row, 0), 0);
  }

  /// `input` is block `block` of the step in `slot`.
  template <class Input>
  INGOT_INLINE void add(int slot, int block, const Input &input) {
    using T = typename Input::Element;
    const Unit &unit = units[slot][block / Unit::blocks];
    block %= Unit::blocks;
    constexpr int span = isSame<T, i8> ? Format::span : blockSize;
    constexpr int length = lesser(span, Input::group);

    INGOT_UNROLLED_FOR (int start = 0; start < blockSize; start += span) {
      float scaled = 0;
      INGOT_UNROLLED_FOR (int first = start; first < start + span; first += length) {
        Choose<isSame<T, i8>, int, float> dots = 0;
        INGOT_UNROLLED_FOR (int octet = first / 8; octet < (first + length) / 8; ++octet)
          dots = addProducts<T>(unit.template octet<T>(block, 0, octet), input.octets[octet], dots);
        float term = float(dots) * input.scales[first / Input::group];
        scaled = first == start ? term : scaled + term;
      }
      if constexpr (isSame<T, i8>) {
        auto [scale, offset] = unit.scaling(block, start / span);
        sum += scaled * scale;
        if constexpr (Format::affine)
          sum += input.sumOf(start, span) * (offset * (1 / Format::step));
      } else {
        sum += scaled;
      }
    }
  }

  template <class T>
  INGOT_INLINE float result() const {
    if constexpr (isSame<T, i8>)
      return sum * Format::step * factor;
    else
      return sum * factor;
  }

private:
  template <class T, class Dots>
  INGOT_INLINE static Dots addProducts(Octet<T> weights, Octet<T> inputs, Dots dots) {
    using Words = Array<u32, 2 * sizeof(T)>;
    INGOT_UNROLLED_FOR (int word = 0; word < Words::size; ++word) {
      u32 weight = bitCast<Words>(weights)[word], input = bitCast<Words>(inputs)[word];
      if constexpr (isSame<T, i8>)
        dots = dot4(weight, input, dots);
      else if constexpr (isSame<T, f16>)
        dots = dot2(bitCast<HalfPair>(weight), bitCast<HalfPair>(input), dots);
      else
        dots = addBf16Products(weight, input, dots);
    }
    return dots;
  }
};

/// One block of a row in LDS. What nothing uses is not read.
template <class Row>
struct InputBlock {
  using Element = typename Row::Element;
  static constexpr int group = Row::group == 0 ? blockSize : Row::group;
  static constexpr int sumSize = Row::Scales::sumSize;

  Array<Octet<Element>, 4> octets;
  Array<float, blockSize / group> scales;
  Array<float, blockSize / sumSize> sums;

  /// Block `first` + `later`, where `later` is a constant within the step that starts at `first`.
  INGOT_INLINE InputBlock(const Row &row, u32 first, int later) {
    octets = loadAligned<decltype(octets)>(row.values + Row::offsetOf(first * blockSize) +
                                           Row::offsetOf(later * blockSize));
    scales = loadAligned<decltype(scales)>(row.notes.scales +
                                           (Row::group == 0 ? 0 : (first + later) * scales.size));
    if constexpr (isSame<Element, i8>)
      sums = loadAligned<decltype(sums)>(row.notes.sums + (first + later) * sums.size);
  }

  INGOT_INLINE float sumOf(int start, int length) const {
    float sum = sums[start / sumSize];
    INGOT_UNROLLED_FOR (int index = 1; index < length / sumSize; ++index)
      sum += sums[start / sumSize + index];
    return sum;
  }
};

/// A thread's share of the token's `Count` rows, on their way from global memory to LDS. A barrier
/// must follow `finish`.
template <class Layout, class Row, bool WithSums, int Count = 1, int Tag = 0>
struct RowCopy {
  using Piece = Vec<u32, 4>;
  static constexpr bool writes = true;
  static constexpr int valuePieces = sizeof(Row::values) / pieceBytes;
  static constexpr int rowPieces =
      (sizeof(Row) - (WithSums ? 0 : sizeof(Row::Scales::sums))) / pieceBytes;
  static constexpr int pieces = Count * rowPieces;

  SharedRow<Row> *row = sharedRows<Row, Count, Tag>();
  Array<Piece, ceilDivide(pieces, Layout::threads)> held;

  struct Place {
    u32 row;
    u32 piece;
  };

  /// Spare threads repeat the last piece, so that no branch parts the loads.
  INGOT_INLINE static Place placeOf(int pass) {
    u32 index = lesser<u32>(pass * Layout::threads + threadIndex(), pieces - 1);
    return Count == 1 ? Place{0, index} : Place{index / rowPieces, index % rowPieces};
  }

  INGOT_INLINE explicit RowCopy(const Row *rows) {
    const auto *source = reinterpret_cast<const Piece *>(rows);
    INGOT_UNROLLED_FOR (int pass = 0; pass < held.size; ++pass) {
      Place place = placeOf(pass);
      held[pass] = source[place.row * u32(sizeof(Row) / pieceBytes) + place.piece];
    }
  }

  INGOT_INLINE void finish() {
    INGOT_UNROLLED_FOR (int pass = 0; pass < held.size; ++pass) {
      anchor(held[pass]);
      Place place = placeOf(pass);
      u32 gaps = lesser<u32>(place.piece, valuePieces) / 8;
      if (pass * Layout::threads + threadIndex() < pieces)
        storeAligned(reinterpret_cast<u8 *>(row + place.row) + (place.piece + gaps) * pieceBytes,
                     held[pass]);
    }
  }
};

template <class Layout, class Row, bool WithSums>
struct RowCopy<Layout, SharedRow<Row>, WithSums> {
  static constexpr bool writes = false;
  const SharedRow<Row> *row;
  INGOT_INLINE void finish() {}
};

/// Adds up the slices. Waves that hold no output end here, unless it `KeepsWaves`.
template <class Layout, int Count, bool KeepsWaves = false>
INGOT_INLINE Array<Tile<Layout>, Count> sumSlices(Array<float, Count> sums) {
  constexpr int rows = Layout::sliceRows, waves = Layout::wavesPerTile;
  INGOT_SHARED float partial[Count][waves][Layout::outputs];
  INGOT_UNROLLED_FOR (int index = 0; index < Count; ++index) {
    float sum = reduceLanes<Sum, waveSize / rows, rows>(sums[index]);
    if (laneIndex() < rows)
      partial[index][waveIndex() % waves][waveIndex() / waves * rows + laneIndex()] = sum;
  }
  barrier();
  if (!KeepsWaves && waveIndex() * waveSize >= Layout::outputs)
    endWave();

  Array<Tile<Layout>, Count> results = {};
  INGOT_UNROLLED_FOR (int index = 0; index < Count; ++index)
    INGOT_UNROLLED_FOR (int wave = 0; wave < waves; ++wave)
      results[index].values[0][0] += partial[index][wave][threadIndex() % Layout::outputs];
  return results;
}

/// The other elements of a tile are zero.
template <class Layout>
INGOT_INLINE Tile<Layout> keepOutputs(Tile<Layout> tile, float factor) {
  tile.values[0][0] = holds(Layout(), 0, 0) ? tile.values[0][0] * factor : 0;
  return tile;
}

/// `Slices` slices take the steps of a row in turn. Each loads a batch of steps, and then adds it.
template <class Row, int Slices, bool MayIdle, bool NonTemporal, class... Weights>
struct StreamTurns {
  static constexpr int bytesInFlightPerLane = 128;
  static constexpr int step = ((Weights::unitBlocks == 4) || ...) ? 4 : 2;
  static constexpr int stepBytes =
      step * (Weights::Format::encoding.codeBits + ...) * blockSize / 8;
  static constexpr u32 blocks = Row::size / blockSize;
  static constexpr int batch =
      lesser(ceilDivide(blocks, Slices *step), greater(bytesInFlightPerLane / stepBytes, 1));
  static constexpr u32 round = batch * Slices * step;
  /// A slice that has no step.
  static constexpr u32 idle = blocks;

  u32 slice;
  u32 tileRow;

  template <class Matrix>
  INGOT_INLINE static RowStream<Matrix, step, batch, NonTemporal> streamOf(const Matrix *matrix,
                                                                           u32 tile) {
    // Zeroed with the rest, a unit's scales can end up in NVIDIA's local memory.
    RowStream<Matrix, step, batch, NonTemporal> stream;
    stream.tile = matrix->tile(tile);
    stream.factor = matrix->factor();
    stream.sum = 0;
    return stream;
  }

  template <class... Streams>
  INGOT_INLINE void load(u32 first, Streams &...streams) const {
    forSteps(first, [&](int slot, u32 block)
                        INGOT_INLINE_LAMBDA { (streams.load(slot, block, tileRow), ...); });
    schedulingFence();
  }

  template <class Input, class... Streams>
  INGOT_INLINE void add(u32 first, const Input &row, Streams &...streams) const {
    forSteps(first, [&](int slot, u32 block) INGOT_INLINE_LAMBDA {
      INGOT_UNROLLED_FOR (int later = 0; later < step; ++later) {
        InputBlock inputs(row, block, later);
        (streams.add(slot, later, inputs), ...);
        // Two blocks at a time hide the latency of LDS; all at once would fill the registers.
        if (later % 2 == 1) {
          (anchor(streams.sum), ...);
          schedulingFence();
        }
      }
    });
  }

  /// `awaitRow` runs once the first weights are on their way.
  template <class Input, class AwaitRow, class... Streams>
  INGOT_INLINE void addAll(const Input &row, AwaitRow awaitRow, Streams &...streams) const {
    INGOT_ROLLED_FOR (u32 first = 0; first < blocks; first += round) {
      load(first, streams...);
      if (first == 0)
        awaitRow();
      add(first, row, streams...);
    }
  }

private:
  template <class Action>
  INGOT_INLINE void forSteps(u32 first, Action action) const {
    INGOT_UNROLLED_FOR (int slot = 0; slot < batch; ++slot) {
      u32 block = first + slot * Slices * step + slice * step;
      if ((!MayIdle && blocks % round == 0) || block < blocks)
        action(slot, block);
    }
  }
};

template <class Layout, class Turns, class Row, class... Streams>
INGOT_INLINE auto multiplyStreams(const Row *input, Streams... streams) {
  RowCopy<Layout, Row, (Streams::Format::affine || ...)> copy{input};
  CodebookCopies<Layout::threads, typename Streams::Format...> codebooks;
  auto awaitRow = [&]() INGOT_INLINE_LAMBDA {
    codebooks.finish();
    copy.finish();
    if constexpr (decltype(codebooks)::any || decltype(copy)::writes)
      barrier();
  };
  Turns{Layout::slice(), Layout::tileRow()}.addAll(*copy.row, awaitRow, streams...);

  auto results =
      sumSlices<Layout, sizeof...(Streams)>({streams.template result<typename Row::Element>()...});
  float factor = 1;
  if constexpr (Row::normed)
    factor = normFactor<waveSize>(copy.row->notes);
  INGOT_UNROLLED_FOR (Tile<Layout> &result : results.elements)
    result = keepOutputs(result, factor);
  return results;
}

/// `input` is a row in LDS, or the token's rounded row. Only the waves that hold an output
/// return.
template <class Layout, class Row, class... Weights>
INGOT_INLINE auto matVec(Layout /*layout*/, const Row *input, const Weights *...weights) {
  using Turns =
      StreamTurns<Row, Layout::slices, /*MayIdle=*/false, Layout::nonTemporal, Weights...>;
  return multiplyStreams<Layout, Turns>(input, Turns::streamOf(weights, Layout::tile())...);
}

} // namespace dev
