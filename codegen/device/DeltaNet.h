// The gated delta net: a causal convolution, then a matrix for each head that every token updates.
//
// A column of the matrix, the keys of one value element, never meets another column. So 16 lanes
// hold a few columns in registers for a whole step, and need no LDS. Every sum is an explicit
// chain of fused multiply-adds, which gives a token the same bits in any step.
#pragma once

#include "codegen/device/Strip.h"

namespace dev {

/// An address as a base that the wave shares and 32 bits for each lane, which takes no 64-bit sums.
template <class T>
INGOT_INLINE T *plusBytes(T *base, u32 bytes) {
  return (T *)((const u8 *)base + bytes);
}

/// One layer's state in one slot. Its input has query heads, key heads and value heads, in order.
template <int KeyHeads, int ValueHeads, int Size, int Taps, bool Grouped, i64 SlotBytes>
struct DeltaState {
  static constexpr int keyHeads = KeyHeads;
  static constexpr int valueHeads = ValueHeads;
  static constexpr int heads = 2 * KeyHeads + ValueHeads;
  static constexpr int size = Size;
  static constexpr int taps = Taps;
  static constexpr int channels = heads * Size;
  /// A query, a key or a column. `token` counts such vectors.
  using Keys = Strip<1, Size, lanesPerColumn, lesser(4, Size / lanesPerColumn)>;

  float columns[ValueHeads][Size * Size];
  /// The input at position p is in row p % Taps. That is one row more than a token reads, so in
  /// decode one workgroup may write while others still read.
  float history[Taps][channels];

  INGOT_INLINE DeltaState &ofSlot(int slot) {
    return *reinterpret_cast<DeltaState *>(reinterpret_cast<u8 *>(this) + slot * SlotBytes);
  }

  static constexpr u32 keyHead(u32 head) {
    return Grouped ? head / (ValueHeads / KeyHeads) : head % KeyHeads;
  }
  /// One of the value heads that read a key head.
  static constexpr u32 valueHead(u32 keyHead, u32 index) {
    return Grouped ? keyHead * (ValueHeads / KeyHeads) + index : index * KeyHeads + keyHead;
  }
  static constexpr bool isFirstOfKeyHead(u32 head) {
    return Grouped ? head % (ValueHeads / KeyHeads) == 0 : head < KeyHeads;
  }
  /// The input head that is a value head's query (part 0), key (1) or value (2).
  static constexpr u32 inputHead(u32 part, u32 head) {
    return part * KeyHeads + (part == 2 ? head : keyHead(head));
  }
};

INGOT_INLINE float silu(float x) { return divide(x, 1 + exp(-x)); }

/// The inputs that a token's convolution reads, the latest first.
template <class State>
struct Window {
  Array<const float *, State::taps> rows;
  int position;

  /// The latest `inStep` rows are `input` and those before it; the rest are in the history.
  INGOT_INLINE static Window of(const float *input, const State &state, int position, int inStep) {
    Window window = {{}, position};
    INGOT_UNROLLED_FOR (int age = 0; age < State::taps; ++age)
      window.rows[age] = age < inStep
                             ? input - age * State::channels
                             : state.history[u32(position + State::taps - age) % State::taps];
    return window;
  }

  INGOT_INLINE float convolve(const float *taps, u32 channel) const {
    float sum = 0;
    INGOT_UNROLLED_FOR (int tap = 0; tap < State::taps; ++tap) {
      int age = State::taps - 1 - tap;
      float input = rows[age][channel];
      sum = __builtin_fmaf(taps[channel * State::taps + tap], age <= position ? input : 0, sum);
    }
    return silu(sum);
  }
};

template <class Layout>
INGOT_INLINE float dotAlong(const Tile<Layout> &left, const Tile<Layout> &right) {
  float sum = 0;
  INGOT_UNROLLED_FOR (int run = 0; run < Layout::runs; ++run)
    INGOT_UNROLLED_FOR (int element = 0; element < Layout::run; ++element)
      sum = __builtin_fmaf(left.values[run][element], right.values[run][element], sum);
  return reduceLanes<Sum, Layout::threads>(sum);
}

/// Gives a key the length 1 and a query 1 / sqrt(size), and leaves a value as it is.
template <class Layout>
INGOT_INLINE Tile<Layout> normalizePart(Tile<Layout> tile, u32 part) {
  constexpr float epsilon = 1e-6f;
  float inverse = rsqrt(dotAlong(tile, tile) + epsilon);
  float factor = part == 0   ? inverse * (1 / __builtin_sqrtf(Layout::width))
                 : part == 1 ? inverse
                             : 1;
  INGOT_UNROLLED_FOR (int run = 0; run < Layout::runs; ++run)
    INGOT_UNROLLED_FOR (float &value : tile.values[run].elements)
      value *= factor;
  return tile;
}

/// What one token brings to `Count` columns.
template <class State, int Count>
struct DeltaToken {
  Tile<typename State::Keys> query;
  Tile<typename State::Keys> key;
  Array<float, Count> values;
  float decay;
  float rate;

  INGOT_INLINE void await() {
    INGOT_UNROLLED_FOR (int run = 0; run < State::Keys::runs; ++run) {
      anchor(query.values[run][0]);
      anchor(key.values[run][0]);
    }
    anchor(values[0]);
    anchor(decay);
    anchor(rate);
  }
};

template <class State, int Count>
struct DeltaColumns {
  using Keys = typename State::Keys;
  Array<Tile<Keys>, Count> columns;

  INGOT_INLINE static DeltaColumns read(const float *matrix, u32 first, bool isNew) {
    DeltaColumns result = {};
    INGOT_UNROLLED_FOR (int index = 0; index < Count; ++index)
      result.columns[index].layout.token = first + index;
    if (!isNew) {
      INGOT_UNROLLED_FOR (auto &column : result.columns.elements)
        column = load(column.layout, matrix);
    }
    return result;
  }

  INGOT_INLINE void write(float *matrix) const {
    INGOT_UNROLLED_FOR (const auto &column : columns.elements)
      store(column, matrix);
  }

  /// Returns the token's outputs.
  INGOT_INLINE Array<float, Count> advance(const DeltaToken<State, Count> &token) {
    Array<float, Count> outputs;
    INGOT_UNROLLED_FOR (int index = 0; index < Count; ++index) {
      Tile<Keys> &column = columns[index];
      float recalled = dotAlong(column, token.key);
      float change = token.rate * __builtin_fmaf(-token.decay, recalled, token.values[index]);
      INGOT_UNROLLED_FOR (int run = 0; run < Keys::runs; ++run) {
        INGOT_UNROLLED_FOR (int element = 0; element < Keys::run; ++element) {
          float &value = column.values[run][element];
          value = __builtin_fmaf(token.key.values[run][element], change, token.decay * value);
        }
      }
      outputs[index] = dotAlong(column, token.query);
    }
    return outputs;
  }
};

/// All of one value head's work in decode, by one workgroup.
template <class Layout, class State>
INGOT_INLINE Tile<Layout> deltaStep(Layout layout, const float *inputs, const float *taps,
                                    const float *decays, const float *rates, State *states,
                                    const TokenRow *rows) {
  using Keys = typename State::Keys;
  constexpr int size = State::size;
  // The workgroup of the widest head has too few registers to hold its whole matrix.
  constexpr int together = size > 128 ? columnsInDecode / 2 : columnsInDecode;
  using Columns = DeltaColumns<State, together>;
  using Values = Array<float, together>;
  static_assert(Layout::run == 1 && Layout::threads * columnsInDecode == size * lanesPerColumn);
  struct alignas(16) Exchange {
    float parts[3 * size];
    float outputs[size];
  };
  INGOT_SHARED Exchange shared;

  Tile<Layout> result = {layout};
  int position = rows[layout.token].position;
  if (position < 0)
    return result;
  State &state = states->ofSlot(rows[layout.token].slot);
  u32 first = threadIndex() / lanesPerColumn * columnsInDecode;
  auto columns = Columns::read(state.columns[layout.head], first, position == 0);
  i64 gate = i64(layout.token) * State::valueHeads + layout.head;
  float decay = decays[gate], rate = rates[gate];

  if (u32 part = threadIndex() / size; part < 3) {
    const float *input = inputs + i64(layout.token) * State::channels;
    u32 channel = State::inputHead(part, layout.head) * size + threadIndex() % size;
    shared.parts[threadIndex()] =
        Window<State>::of(input, state, position, 1).convolve(taps, channel);
    if (part == 2 || State::isFirstOfKeyHead(layout.head))
      state.history[u32(position) % State::taps][channel] = input[channel];
  }
  barrier();

  auto query = normalizePart(load(Keys{0}, shared.parts), 0);
  auto key = normalizePart(load(Keys{1}, shared.parts), 1);
  INGOT_UNROLLED_FOR (int done = 0; done < columnsInDecode; done += together) {
    if (done > 0) {
      schedulingFence();
      columns = Columns::read(state.columns[layout.head], first + done, position == 0);
    }
    Values outputs = columns.advance(
        {query, key, loadAligned<Values>(shared.parts + 2 * size + first + done), decay, rate});
    columns.write(state.columns[layout.head]);
    if (Keys::thread() == 0)
      storeAligned(shared.outputs + first + done, outputs);
  }
  barrier();
  if (threadIndex() < size)
    result.values[0][0] = shared.outputs[threadIndex()];
  return result;
}

/// One input head of one token in prefill, convolved and normalized.
template <class Layout, class State>
INGOT_INLINE Tile<Layout> convolve(Layout layout, const float *inputs, const float *taps,
                                   State *states, const TokenRow *rows) {
  static_assert(Layout::threads == lanesPerColumn && Layout::run == State::Keys::run);
  TokenRow row = rows[layout.token];
  int inStep = 1;
  INGOT_UNROLLED_FOR (int age = 1; age < State::taps; ++age)
    inStep += (rows[max(layout.token - age, 0)].slot == row.slot) & (age <= layout.token);
  auto window = Window<State>::of(inputs + i64(layout.token) * State::channels,
                                  states->ofSlot(row.slot), row.position, inStep);

  Tile<Layout> tile = {layout};
  INGOT_UNROLLED_FOR (int run = 0; run < Layout::runs; ++run)
    INGOT_UNROLLED_FOR (int element = 0; element < Layout::run; ++element)
      tile.values[run][element] =
          window.convolve(taps, layout.head * State::size + Layout::column(run) + element);
  return normalizePart(tile, lesser<u32>(layout.head / State::keyHeads, 2));
}

/// Keeps a sequence's last inputs of one channel for its next step. Row r has the position
/// `shift + r`.
template <class State>
INGOT_INLINE void saveHistory(State &state, const float *inputs, int shift, int begin, int end,
                              u32 channel) {
  // A short sequence repeats its first row, so that no branch parts the loads.
  Array<float, State::taps> latest;
  INGOT_UNROLLED_FOR (int age = 1; age < State::taps; ++age)
    latest[age] = inputs[i64(max(begin, end - age)) * State::channels + channel];
  INGOT_UNROLLED_FOR (int age = 1; age < State::taps; ++age)
    state.history[u32(shift + max(begin, end - age)) % State::taps][channel] = latest[age];
}

/// Takes `Count` columns for each 16 lanes through all of a sequence's tokens in prefill. The grid
/// has sequences, then heads, then columns in x.
template <int Threads, int Count, class State>
INGOT_INLINE void deltaScan(const float *inputs, const float *convolved, const float *decays,
                            const float *rates, State *states, const TokenRow *rows,
                            const int *starts, float *outputs) {
  using Keys = typename State::Keys;
  using Values = Array<float, Count>;
  constexpr int size = State::size;
  constexpr int groupsPerHead = size / Count * lanesPerColumn / Threads;
  constexpr int groupsPerSequence = State::valueHeads * groupsPerHead;
  u32 sequence = groupX() / groupsPerSequence, group = groupX() % groupsPerSequence;
  u32 head = group / groupsPerHead;
  u32 first = (group % groupsPerHead * Threads + threadIndex()) / lanesPerColumn * Count;
  int begin = starts[sequence], end = starts[sequence + 1];
  if (begin == end)
    return;

  auto fetch = [&](int token) INGOT_INLINE_LAMBDA {
    token = min(token, end - 1);
    const float *row = convolved + i64(token) * State::channels;
    i64 gates = i64(token) * State::valueHeads;
    // This keeps the gates from the scalar unit, where a wait for one load is a wait for all.
    u32 gate = head * sizeof(float);
    anchor(gate);
    return DeltaToken<State, Count>{
        load(Keys{int(State::inputHead(0, head))}, row),
        load(Keys{int(State::inputHead(1, head))}, row),
        loadAligned<Values>(row + State::inputHead(2, head) * size + first),
        *plusBytes(decays + gates, gate), *plusBytes(rates + gates, gate)};
  };

  State &state = states->ofSlot(rows[begin].slot);
  auto columns =
      DeltaColumns<State, Count>::read(state.columns[head], first, rows[begin].position == 0);
  // A token takes less time than a load, and too few waves run to hide that.
  constexpr int depth = size > 128 ? 2 : 4;
  Array<DeltaToken<State, Count>, depth> ahead;
  INGOT_UNROLLED_FOR (int index = 0; index < depth; ++index)
    ahead[index] = fetch(begin + index);
  // These loads leave in any order. Still in flight, they would make every round wait for all.
  INGOT_UNROLLED_FOR (auto &token : ahead.elements)
    token.await();
  INGOT_ROLLED_FOR (int base = begin; base < end; base += depth) {
    // Waves that stay together find each other's queries and keys in L1.
    barrier();
    INGOT_UNROLLED_FOR (int index = 0; index < depth; ++index) {
      int token = base + index;
      // Tokens past the end change nothing. With a branch around them, waits would drain the loads.
      ahead[index].decay = token < end ? ahead[index].decay : 1;
      ahead[index].rate = token < end ? ahead[index].rate : 0;
      Values results = columns.advance(ahead[index]);
      INGOT_UNROLLED_FOR (float &result : results.elements)
        anchor(result);
      if (Keys::thread() == 0 && token < end)
        storeAligned(outputs + (i64(token) * State::valueHeads + head) * size + first, results);
      schedulingFence();
      ahead[index] = fetch(token + depth);
      schedulingFence();
    }
  }
  columns.write(state.columns[head]);
  INGOT_ROLLED_FOR (u32 channel = group * Threads + threadIndex(); channel < State::channels;
                    channel += groupsPerSequence * Threads)
    saveHistory(state, inputs, rows[begin].position - begin, begin, end, channel);
}

} // namespace dev
