// Fused attention with an online softmax, over any source of keys.
//
// Both products are transposed, S = K Q and O = V P with queries as columns. A lane's scores then
// belong to one query, and become the second product's B operand without leaving registers.
//
// A source (PagedSource.h, TensorSource.h) has what one workgroup reads and writes:
//
//  - `tile` is its QueryTile, with `query(local)` and `keyCount()`. `stageQueries` puts the queries
//    into LDS.
//  - `keepWithin(range)` learns outside which keys no query sees any.
//  - `find(index)` locates a tile of 32 keys. `keys` and `values` give that as the pages of
//    KeyTiles.h, with `liveIn(index)` slots to read, which `keyFormat` and `valueFormat` decode.
//  - With `isOneToken`, `findInLanes(index)` is `find` as a load that is waited for in its turn.
//  - With `inChunks`, a key of `keySize()` may be longer than the shape holds.
//  - It is number `split()` of the `splits()` that take those tiles in turn.
//  - `unscaled`, `normalizer` and `resultOf` turn sums into products and results. `keepState` gets
//    the softmax that goes with a result.
//  - With `mayStartAgain`, `startsAgain(lds)` says that the sums are to be thrown away.
//    `checkOperands()` then reports what could not be rounded.
#pragma once

#include "codegen/device/FloatProducts.h"
#include "codegen/device/KeyRanges.h"
#include "codegen/device/MatrixProducts.h"
#include "codegen/device/QueryTile.h"
#include "codegen/device/Softmax.h"

namespace dev {

/// A workgroup has `QueryWaves` x `DimWaves` waves. Each takes 16 queries, `KeySlice` elements of a
/// key and `ValueSlice` of a value; the waves of a query add up their scores through LDS. With
/// `SharedTile`, keys and values take turns in one buffer. With `ByteScores`, K's codes are
/// multiplied as they are.
template <int QueryWaves, int DimWaves, int KeySlice, int ValueSlice, bool SharedTile,
          bool ByteScores = false>
struct AttentionShape {
  static constexpr int dimWaves = DimWaves;
  static constexpr int waves = QueryWaves * DimWaves;
  static constexpr int threads = waves * waveSize;
  static constexpr int queries = QueryWaves * matrixSize;
  static constexpr int keySlice = KeySlice;
  static constexpr int valueSlice = ValueSlice;
  static constexpr int keyDim = DimWaves * KeySlice;
  static constexpr int valueDim = DimWaves * ValueSlice;
  static constexpr bool sharedTile = SharedTile;
  static constexpr bool byteScores = ByteScores;

  INGOT_INLINE static u32 firstQuery() { return waveIndex() / DimWaves * matrixSize; }
  INGOT_INLINE static u32 localQuery(int line) { return firstQuery() + Matrix::column(line); }
  INGOT_INLINE static u32 firstOfKey() { return waveIndex() % DimWaves * KeySlice; }
  INGOT_INLINE static u32 firstOfValue() { return waveIndex() % DimWaves * ValueSlice; }
};

/// The generated functions. All but the last start with the fields of a Query.
template <class Ranges, class Visible, class Score, class Sink>
struct AttentionHooks {
  /// (): the query's KeyRanges, which are the same for all heads.
  Ranges ranges;
  /// (key): the mask.
  Visible visible;
  /// (key, product): the score, or the softmax's `hidden`.
  Score score;
  /// (head): the sink's logit, or `hidden`.
  Sink sink;
};

template <class Source, class Hooks>
class Attention {
  using Shape = typename Source::Shape;
  using Softmax = typename Source::Softmax;
  using Weight = typename Source::Values::Format::Operand;
  using Products =
      Choose<isSame<Weight, float>, FloatProducts<Shape, Source>, MatrixProducts<Shape, Source>>;
  using Keys = typename Products::Keys;
  using Values = typename Products::Values;

  static constexpr int lines = Matrix::lines;
  static constexpr int depth = Matrix::depth;
  static constexpr int groups = matrixSize / depth;

public:
  static constexpr int sharedBytes =
      Products::sharedBytes + (Shape::dimWaves > 1 ? Shape::threads * sizeof(Scores) : 0);

  INGOT_INLINE Attention(Source &source, const Hooks &hooks) : source(source), hooks(hooks) {
    INGOT_UNROLLED_FOR (int line = 0; line < lines; ++line) {
      queries[line] = source.tile.query(Shape::localQuery(line));
      offsets[line] = -Softmax::lowest;
    }
  }

  /// Returns whether the results are stored.
  INGOT_INLINE bool run(bool isLastTry) {
    auto verdicts = judgeTiles();
    int keyTile = verdicts.next(0);
    // With an ending of its own, this case neither zeroes nor scales any sums.
    if (Source::isOftenEmpty && keyTile == verdicts.none) {
      finish<!Source::isOftenEmpty>();
      return true;
    }
    if (Source::isOftenEmpty || keyTile != verdicts.none)
      visitTiles(keyTile, verdicts);
    if constexpr (Source::mayStartAgain)
      if (!isLastTry && source.startsAgain(Products::sharedKeys()))
        return false;
    source.checkOperands();
    finish<true>();
    return true;
  }

private:
  /// Each wave's share of the scores, in 16-byte pieces that are consecutive across lanes.
  using ScorePieces = Array<Vec<float, 4>, sizeof(Scores) / 16>;
  INGOT_INLINE static Vec<float, 4> &sharedScores(u32 wave, int piece) {
    INGOT_SHARED Vec<float, 4> pieces[Shape::waves][ScorePieces::size][waveSize];
    return pieces[wave][piece][laneIndex()];
  }

  /// A wave with no query of its own still helps to move pages.
  INGOT_INLINE bool hasQueries() const {
    return Shape::queries == matrixSize || int(Shape::firstQuery()) < source.tile.count;
  }

  INGOT_INLINE auto judgeTiles() const {
    const auto &tile = source.tile;
    constexpr int heads = Source::Queries::headsPerKeyHead;
    constexpr int step = lesser(heads & -heads, matrixSize);
    constexpr int count = Source::isOneToken ? 1 : Shape::queries / step;
    constexpr int lanes = isPowerOfTwo(count) ? lesser(count, waveSize) : waveSize;
    TileVerdicts<decltype(Query().ask(hooks.ranges))::size> verdicts(tile.keyCount());
    INGOT_UNROLLED_FOR (int first = 0; first < count; first += lanes)
      verdicts.addQuery(tile.query((first + laneIndex() % lanes) * step).ask(hooks.ranges));
    verdicts.template merge<lanes>();
    verdicts.keepSplit(source.split(), source.splits());
    return verdicts;
  }

  /// The next page's loads are issued as soon as their registers are free, and land during the
  /// products. Where a page's keys and values do not fit the registers together, they take turns.
  template <class Verdicts>
  INGOT_INLINE void visitTiles(int keyTile, const Verdicts &verdicts) {
    source.keepWithin(verdicts.hull());
    Keys keys;
    Values values;
    constexpr bool takeTurns = Keys::registers + Values::registers > Source::registersAhead;
    // Without fences, the values' operands are read so far ahead that the next keys have no room.
    constexpr bool keysWait = takeTurns && !keepsFences;
    int page = 0, firstTile = keyTile;
    auto liveIn = [&](int index) { return source.liveIn(index); };
    auto loadKeys = [&](int index) INGOT_INLINE_LAMBDA {
      page = source.find(index);
      keys.load(source.keys(page), liveIn(index));
    };
    auto loadValues = [&](int index)
                          INGOT_INLINE_LAMBDA { values.load(source.values(page), liveIn(index)); };
    loadKeys(keyTile);
    if constexpr (!takeTurns)
      loadValues(keyTile);
    products.loadQueries(source, 0);
    if constexpr (Source::isOneToken && !takeTurns && waitsInOrder)
      keyTile = streamTiles(keyTile, verdicts, keys, values);

    while (keyTile != verdicts.none) {
      int next = verdicts.next(keyTile + source.splits());
      auto afterKeys = [&]() INGOT_INLINE_LAMBDA {
        if constexpr (takeTurns)
          loadValues(keyTile);
        else if (next != verdicts.none)
          loadKeys(next);
      };
      auto afterValues = [&]() INGOT_INLINE_LAMBDA {
        // Otherwise the old keys would stay alive, for a next round that never comes.
        if constexpr (takeTurns)
          keys = {};
        if (!keysWait && next != verdicts.none)
          takeTurns ? loadKeys(next) : loadValues(next);
      };
      visitTile(keyTile, verdicts, keyTile != firstTile, keys, values, afterKeys, afterValues);
      if (keysWait && next != verdicts.none)
        loadKeys(next);
      keyTile = next;
    }
  }

  /// Visits tiles for as long as a whole one follows, and returns the first that is left. With no
  /// branch around its loads, a wait for the keys leaves the values in flight, and the reverse.
  template <class Verdicts>
  INGOT_INLINE int streamTiles(int keyTile, const Verdicts &verdicts, Keys &keys, Values &values) {
    auto after = [&](int index) { return verdicts.next(index + source.splits()); };
    int lastTile = u32(source.tile.keyCount() - 1) / pageTokens;
    int wholeTiles = u32(source.tile.keyCount()) / pageTokens;
    int firstTile = keyTile, next = after(keyTile);
    if (next >= wholeTiles)
      return keyTile;
    int coming = source.findInLanes(next);
    // Loads from before the loop would make every round wait for all.
    anchor(coming);
    do {
      int page = 0, later = after(next);
      auto afterKeys = [&]() INGOT_INLINE_LAMBDA {
        page = uniform(coming);
        coming = source.findInLanes(min(later, lastTile));
        keys.load(source.keys(page), pageTokens);
      };
      auto afterValues = [&]()
                             INGOT_INLINE_LAMBDA { values.load(source.values(page), pageTokens); };
      visitTile(keyTile, verdicts, keyTile != firstTile, keys, values, afterKeys, afterValues);
      keyTile = next;
      next = later;
    } while (next < wholeTiles);
    return keyTile;
  }

  /// `afterKeys` and `afterValues` run when those have left their registers.
  template <class Verdicts, class AfterKeys, class AfterValues>
  INGOT_INLINE void visitTile(int keyTile, const Verdicts &verdicts, bool hasSums, const Keys &keys,
                              const Values &values, AfterKeys afterKeys, AfterValues afterValues) {
    bool computes = hasQueries();
    keys.store(Products::sharedKeys(), source.keyFormat);
    afterKeys();
    barrier();

    Scores scores;
    if (computes)
      scores = multiplyKeys({});
    if constexpr (Source::inChunks)
      addLaterChunks(scores, keyTile, computes);
    if constexpr (Shape::sharedTile)
      barrier();
    values.store(Products::sharedValues(), source.valueFormat);
    afterValues();
    barrier();

    if (computes) {
      if constexpr (Shape::dimWaves > 1)
        scores = addSlices();
      changeScores(scores, keyTile, verdicts.allSee(keyTile));
      products.multiplyValues(weigh(scores, hasSums));
    }
    if constexpr (Shape::sharedTile)
      barrier();
  }

  /// The queries are read again for each chunk of a long key, and last for the next tile's first.
  INGOT_INLINE void addLaterChunks(Scores &scores, int keyTile, bool computes) {
    if (source.keySize() <= Shape::keyDim)
      return;
    INGOT_ROLLED_FOR (int first = Shape::keyDim;; first += Shape::keyDim) {
      bool isPastEnd = first >= source.keySize();
      barrier();
      products.loadQueries(source, isPastEnd ? 0 : first);
      if (isPastEnd)
        return;
      Keys keys;
      keys.load(source.keys(source.find(keyTile), first), source.liveIn(keyTile));
      keys.store(Products::sharedKeys(), source.keyFormat);
      barrier();
      if (computes)
        scores = multiplyKeys(scores);
    }
  }

  INGOT_INLINE Scores multiplyKeys(Scores scores) const {
    scores = products.multiplyKeys(scores);
    if constexpr (Shape::dimWaves > 1) {
      INGOT_UNROLLED_FOR (int piece = 0; piece < ScorePieces::size; ++piece)
        sharedScores(waveIndex(), piece) = bitCast<ScorePieces>(scores)[piece];
    }
    return scores;
  }

  /// Every wave of a query adds in the same order, so all get the same softmax.
  INGOT_INLINE static Scores addSlices() {
    u32 firstWave = waveIndex() - waveIndex() % Shape::dimWaves;
    ScorePieces total;
    INGOT_UNROLLED_FOR (int piece = 0; piece < ScorePieces::size; ++piece) {
      total[piece] = sharedScores(firstWave, piece);
      INGOT_UNROLLED_FOR (int wave = 1; wave < Shape::dimWaves; ++wave)
        total[piece] += sharedScores(firstWave + wave, piece);
    }
    return bitCast<Scores>(total);
  }

  /// Otherwise a product may move into a branch of a hook, which not every lane takes.
  template <class Sums>
  INGOT_INLINE static void settle(Sums &sums) {
    if constexpr (Source::hooksBranch) {
      INGOT_UNROLLED_FOR (auto &sum : sums.elements)
        anchor(sum);
    }
  }

  /// Replaces each score by `change(line, key, score)`.
  template <class Change>
  INGOT_INLINE void forEachScore(Scores &scores, int keyTile, Change change) const {
    int firstKey = keyTile * pageTokens + Matrix::group() * 2 * depth;
    INGOT_UNROLLED_FOR (int line = 0; line < lines; ++line) {
      INGOT_UNROLLED_FOR (int key = 0; key < 2 * depth; ++key) {
        int index = line * depth + key % depth;
        scores[key / depth][index] = change(line, firstKey + key, scores[key / depth][index]);
        // Hooks may load. A large head leaves no registers for the addresses of all keys at once.
        if (greater(Shape::keyDim, Shape::valueDim) > 128 && key % 4 == 3)
          schedulingFence();
      }
    }
  }

  INGOT_INLINE void changeScores(Scores &scores, int keyTile, bool allSee) const {
    settle(scores);
    // Hooks may index a tensor by the key, so they never get one past the sequence.
    int lastKey = source.tile.keyCount() - 1;
    forEachScore(scores, keyTile, [&](int line, int key, float sum) {
      return queries[line].ask(hooks.score, min(key, lastKey), source.unscaled(line, sum));
    });
    if (allSee)
      return;
    forEachScore(scores, keyTile, [&](int line, int key, float score) {
      bool visible = queries[line].ask(hooks.visible, min(key, lastKey));
      return visible && key <= lastKey ? score : Softmax::hidden;
    });
  }

  INGOT_INLINE void scaleSums(int line, float factor) {
    INGOT_UNROLLED_FOR (auto &sum : products.sums.elements)
      INGOT_UNROLLED_FOR (int element = 0; element < depth; ++element)
        sum[line * depth + element] *= factor;
  }

  /// A lane's state has the query's maximum, but the total of its own keys alone. The maximum moves
  /// only when a score passes its headroom, so most pages need neither a shuffle nor new sums. Each
  /// query decides that for itself, which keeps its bits independent of its neighbours.
  INGOT_INLINE KeyWeights<Weight> weigh(const Scores &scores, bool hasSums) {
    KeyWeights<Weight> weights;
    INGOT_UNROLLED_FOR (int line = 0; line < lines; ++line) {
      Vec<float, 2 * depth> own;
      INGOT_UNROLLED_FOR (int key = 0; key < 2 * depth; ++key)
        own[key] = scores[key / depth][line * depth + key % depth];
      Softmax &state = states[line];
      auto excess = own + offsets[line];
      if (anyLane(__builtin_reduce_max(excess) > Softmax::headroom)) {
        float largest = reduceLanes<Max, groups, Matrix::groupStride>(__builtin_reduce_max(own));
        float factor =
            state.raiseTo(largest - state.largest > Softmax::headroom ? largest : state.largest);
        if (hasSums)
          scaleSums(line, factor);
        float offset = -state.largest;
        anchor(offset);
        offsets[line] = offset;
        excess = own + offset;
      }

      Array<Vec<Weight, 2>, depth> pairs;
      INGOT_UNROLLED_FOR (int pair = 0; pair < depth; ++pair)
        pairs[pair] = state.template addWeights<Weight>(
            Vec<float, 2>{excess[2 * pair], excess[2 * pair + 1]});
      weights[line] = bitCast<Vec<Weight, 2 * depth>>(pairs);
    }
    return weights;
  }

  template <bool SawKeys>
  INGOT_INLINE void finish() {
    settle(products.sums);
    INGOT_UNROLLED_FOR (int line = 0; line < lines; ++line) {
      const Query &query = queries[line];
      Softmax state = states[line];
      state.total = reduceLanes<Sum, groups, Matrix::groupStride>(state.total);
      // The sink joins last: a large one would flush the keys' 16-bit weights to zero.
      float sink = source.split() == 0 ? hooks.sink(query.head) : Softmax::hidden;
      float factor = state.raiseTo(sink);
      state.total += state.weight(sink);
      u32 local = Shape::localQuery(line);
      if (int(local) >= source.tile.count)
        continue;
      if (Shape::firstOfValue() == 0 && Matrix::group() == 0)
        source.keepState(local, state);
      storeSums(line, SawKeys ? factor * source.normalizer(state) : 0,
                source.resultOf(query, local));
    }
  }

  /// Calls `put(column, values)` for runs of consecutive elements.
  template <class Put>
  INGOT_INLINE void storeSums(int line, float factor, Put put) const {
    constexpr int piece = lesser(Products::resultRun, Source::resultRun);
    INGOT_UNROLLED_FOR (int index = 0; index < products.sums.size; ++index) {
      INGOT_UNROLLED_FOR (int first = 0; first < depth; first += piece) {
        u32 column = Shape::firstOfValue() + index * matrixSize +
                     Products::elementOf(Matrix::group(), 0) + Products::elementOf(0, first);
        Array<float, piece> values;
        INGOT_UNROLLED_FOR (int element = 0; element < piece; ++element)
          values[element] = products.sums[index][line * depth + first + element] * factor;
        put(column, values);
      }
    }
  }

  Source &source;
  Hooks hooks;
  Array<Query, lines> queries;
  Products products;
  Array<Softmax, lines> states;
  /// Their maxima, negated: CDNA adds two floats at once, but has no such subtraction.
  Array<float, lines> offsets;
};

/// `LdsBytes` is what the compiler has planned for.
template <int LdsBytes, class Ranges, class Visible, class Score, class Sink, class Source>
INGOT_INLINE void attention(Ranges ranges, Visible visible, Score score, Sink sink, Source source) {
  using Hooks = AttentionHooks<Ranges, Visible, Score, Sink>;
  static_assert(Attention<Source, Hooks>::sharedBytes <= LdsBytes);
  bool isLastTry = false;
  while (!Attention<Source, Hooks>(source, {ranges, visible, score, sink}).run(isLastTry))
    isLastTry = true;
}

} // namespace dev
