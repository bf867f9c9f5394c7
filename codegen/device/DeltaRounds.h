// The delta net in a round of speculation, which learns only afterwards how many rows it keeps.
//
// The rows go through a copy of the state in registers, and leave what they bring to it in a log.
// One launch for all layers then brings the kept ones into the state, with the same arithmetic. A
// state for each row would take several times the memory, and the time to write it.
#pragma once

#include "codegen/device/DeltaNet.h"

namespace dev {

/// Keys are convolved and normalized, and values convolved.
template <int KeyHeads, int ValueHeads, int Size>
struct alignas(16) DeltaLog {
  float input[(2 * KeyHeads + ValueHeads) * Size];
  float keys[KeyHeads * Size];
  float values[ValueHeads * Size];
  float decays[ValueHeads];
  float rates[ValueHeads];
};

/// A workgroup's sequence and value head, and the input channel of each of its first threads.
template <class State>
struct RoundPlace {
  static constexpr int mostRows = roundRowsOfDeltaNet(State::size);
  /// The workgroup of the widest head has too few registers to hold its whole matrix.
  static constexpr int together = State::size > 128 ? columnsInDecode / 2 : columnsInDecode;

  INGOT_INLINE explicit RoundPlace(const int *starts)
      : begin(starts[sequence]), count(min(starts[sequence + 1] - begin, mostRows)) {}

  INGOT_INLINE bool hasChannel() const { return part < 3; }
  /// Of the workgroups that read a channel, one keeps its inputs.
  INGOT_INLINE bool keepsChannel() const {
    return part == 2 || (part < 2 && State::isFirstOfKeyHead(head));
  }
  INGOT_INLINE u32 channel() const {
    return State::inputHead(part, head) * State::size + threadIndex() % State::size;
  }

  u32 sequence = groupX() / State::valueHeads;
  u32 head = groupX() % State::valueHeads;
  u32 part = threadIndex() / State::size;
  u32 firstColumn = threadIndex() / lanesPerColumn * columnsInDecode;
  int begin;
  int count;
};

/// Each row's query, key and value. Its result takes the place of the value.
template <class State>
struct alignas(16) RoundRows {
  float parts[RoundPlace<State>::mostRows][3 * State::size];
  float decays[RoundPlace<State>::mostRows];
  float rates[RoundPlace<State>::mostRows];
};

/// Convolves the thread's channel along the rows. Every row takes the same instructions, so its
/// bits do not depend on its place among them.
template <class State, class Log>
INGOT_INLINE void convolveRound(const RoundPlace<State> &place, RoundRows<State> &shared,
                                const float *inputs, const float *taps, State &state, int position,
                                Log *log) {
  constexpr int inFlight = 4;
  u32 channel = place.channel();
  // The latest input comes first.
  Array<float, State::taps> window, weights;
  INGOT_UNROLLED_FOR (int age = 0; age < State::taps; ++age) {
    weights[age] = taps[channel * State::taps + State::taps - 1 - age];
    if (age + 1 < State::taps) {
      float input = state.history[u32(position + State::taps - 1 - age) % State::taps][channel];
      window[age] = age < position ? input : 0;
    }
  }
  INGOT_ROLLED_FOR (int first = 0; first < place.count; first += inFlight) {
    Array<float, inFlight> loaded;
    INGOT_UNROLLED_FOR (int next = 0; next < inFlight; ++next)
      loaded[next] =
          inputs[i64(place.begin + min(first + next, place.count - 1)) * State::channels + channel];
    INGOT_UNROLLED_FOR (int next = 0; next < inFlight; ++next)
      shared.parts[first + next][threadIndex()] = loaded[next];
  }

  INGOT_ROLLED_FOR (int row = 0; row < place.count; ++row) {
    float &own = shared.parts[row][threadIndex()], sum = 0;
    INGOT_UNROLLED_FOR (int age = State::taps - 1; age >= 0; --age) {
      window[age] = age == 0 ? own : window[age - 1];
      sum = __builtin_fmaf(weights[age], window[age], sum);
    }
    float convolved = silu(sum);
    own = convolved;
    if (!place.keepsChannel())
      continue;
    if (place.count == 1) {
      state.history[u32(position) % State::taps][channel] = window[0];
      continue;
    }
    log[row].input[channel] = window[0];
    if (place.part == 2)
      log[row].values[place.head * State::size + threadIndex() % State::size] = convolved;
  }
}

/// Takes the head's matrix through the rows, and leaves their results in LDS.
template <class State, class Log>
INGOT_INLINE void advanceRound(const RoundPlace<State> &place, RoundRows<State> &shared,
                               State &state, int position, Log *log) {
  using Keys = typename State::Keys;
  constexpr int together = RoundPlace<State>::together;
  using Values = Array<float, together>;
  bool logsKeys =
      place.count > 1 && State::isFirstOfKeyHead(place.head) && threadIndex() < lanesPerColumn;
  INGOT_ROLLED_FOR (int done = 0; done < columnsInDecode; done += together) {
    u32 first = place.firstColumn + done;
    auto columns =
        DeltaColumns<State, together>::read(state.columns[place.head], first, position == 0);
    barrier();
    INGOT_ROLLED_FOR (int row = 0; row < place.count; ++row) {
      float *values = shared.parts[row] + 2 * State::size + first;
      DeltaToken<State, together> token = {normalizePart(load(Keys{0}, shared.parts[row]), 0),
                                           normalizePart(load(Keys{1}, shared.parts[row]), 1),
                                           loadAligned<Values>(values), shared.decays[row],
                                           shared.rates[row]};
      if (logsKeys && done == 0)
        store(Tile<Keys>{{int(State::keyHead(place.head))}, token.key.values}, log[row].keys);
      Values results = columns.advance(token);
      if constexpr (!runsInLockstep)
        barrier();
      if (Keys::thread() == 0)
        storeAligned(values, results);
    }
    if (place.count == 1)
      columns.write(state.columns[place.head]);
  }
}

/// `LdsBytes` is what the compiler has planned for.
template <class Layout, int LdsBytes, class Epilogue, class State, class Log>
INGOT_INLINE void deltaRound(Epilogue epilogue, const float *inputs, const float *taps,
                             const float *decays, const float *rates, State *states,
                             const TokenRow *rows, const int *starts, Log *log) {
  static_assert(sizeof(RoundRows<State>) <= LdsBytes && Layout::threads == 4 * State::size);
  INGOT_SHARED RoundRows<State> shared;
  RoundPlace<State> place(starts);
  if (place.count <= 0)
    return;
  int position = rows[place.begin].position;
  if (position >= 0) {
    State &state = states->ofSlot(rows[place.begin].slot);
    Log *own = log + place.begin;
    if (place.hasChannel()) {
      convolveRound(place, shared, inputs, taps, state, position, own);
    } else if (int row = threadIndex() % State::size; row < place.count) {
      i64 gate = i64(place.begin + row) * State::valueHeads + place.head;
      float decay = shared.decays[row] = decays[gate], rate = shared.rates[row] = rates[gate];
      if (place.count > 1) {
        own[row].decays[place.head] = decay;
        own[row].rates[place.head] = rate;
      }
    }
    advanceRound(place, shared, state, position, own);
  }

  INGOT_ROLLED_FOR (int row = 0; row < place.count; ++row) {
    barrier();
    Tile<Layout> result = {{place.begin + row, int(place.head)}};
    if (position >= 0 && threadIndex() < State::size)
      result.values[0][0] = shared.parts[row][2 * State::size + threadIndex()];
    epilogue(result.layout, result);
  }
}

template <i64 LayerBytes, class State, class Log>
INGOT_INLINE void deltaCommit(State *states, const Log *log, const TokenRow *rows,
                              const int *starts, const int *kept, int logRows) {
  using Keys = typename State::Keys;
  constexpr int together = RoundPlace<State>::together;
  RoundPlace<State> place(starts);
  if (place.count <= 1 || rows[place.begin].position < 0)
    return;
  int position = rows[place.begin].position, count = min(kept[place.sequence], place.count);
  State &state = reinterpret_cast<State *>(reinterpret_cast<u8 *>(states) + groupY() * LayerBytes)
                     ->ofSlot(rows[place.begin].slot);
  const Log *own = log + (i64(groupY()) * logRows + place.begin);

  INGOT_ROLLED_FOR (int done = 0; done < columnsInDecode; done += together) {
    u32 first = place.firstColumn + done;
    auto columns =
        DeltaColumns<State, together>::read(state.columns[place.head], first, position == 0);
    INGOT_ROLLED_FOR (int row = 0; row < count; ++row)
      columns.advance(
          {{},
           load(Keys{int(State::keyHead(place.head))}, own[row].keys),
           loadAligned<Array<float, together>>(own[row].values + place.head * State::size + first),
           own[row].decays[place.head],
           own[row].rates[place.head]});
    columns.write(state.columns[place.head]);
  }
  if (!place.keepsChannel())
    return;
  INGOT_ROLLED_FOR (int row = max(count - State::taps + 1, 0); row < count; ++row)
    state.history[u32(position + row) % State::taps][place.channel()] =
        own[row].input[place.channel()];
}

} // namespace dev
