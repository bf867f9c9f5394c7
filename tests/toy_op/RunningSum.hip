// The device code of `toy.running_sum`.
#include "codegen/device/Strip.h"

namespace dev {

/// The grid has sequences in x and runs of columns in y.
template <int Threads, int Width, i64 SlotBytes>
INGOT_INLINE void scanSequence(const float *inputs, const float *decays, float *states,
                               const TokenRow *rows, const int *starts, float *outputs) {
  u32 column = groupY() * Threads + threadIndex();
  if (column >= Width)
    return;
  for (int token = starts[groupX()]; token < starts[groupX() + 1]; ++token) {
    TokenRow row = rows[token];
    float sum = inputs[i64(token) * Width + column];
    // A padding row has no slot, and a new sequence finds in its slot what the last one left.
    if (row.position >= 0) {
      float &state = states[row.slot * (SlotBytes / i64(sizeof(float))) + column];
      if (row.position > 0)
        sum += decays[column] * state;
      state = sum;
    }
    outputs[i64(token) * Width + column] = sum;
  }
}

} // namespace dev
