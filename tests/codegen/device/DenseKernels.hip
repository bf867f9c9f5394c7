// Instantiates the templates of plain graphs, so that lint sees them for each family.
#include "codegen/device/Device.h"

using namespace dev;

constexpr int threads = denseWaves * waveSize;

INGOT_KERNEL(threads)
void sumPicked(const f16 *table, const i64 *ids, int *faults, float *out, int rows, int columns) {
  auto sumRow = [=](int row) {
    int picked = checkIndex(faults, 1, read(ids, row), rows);
    auto term = [=](int column) { return read(table, picked * columns + column); };
    float sum = reduceRow<waveSize>(term, bind<scalar::add<float, float>>(), columns, 0.0f);
    scanRow<waveSize>(term, [=](int column, float total) { write(out, column, total); }, columns);
    write(out, row, scalar::pow<float>(scalar::gelu<float>(sum), scalar::cast<f16>(sum)));
  };
  eachRow<waveSize, threads>(sumRow, rows);
}

INGOT_KERNEL(threads) void square(const float *matrix, float *out, int size) {
  auto element = [=](int, int row, int column) { return read(matrix, row * size + column); };
  auto put = [=](int, int row, int column, float value) { write(out, row * size + column, value); };
  denseProduct<float, false>(element, element, put, size, size, size);
  denseProduct<bf16, true>(element, element, put, size, size, size);
}

template <class T>
INGOT_INLINE void attendCausally(const float *heads, float *out, int *faults, int tokens) {
  auto element = [=](int, int row, int column) { return read(heads, row * 64 + column); };
  denseAttention<T, 32, 32, false>(
      element, element, element, [](int, int) { return 0; },
      [](int, int query) { return query + 1; },
      [](int, int query, int key, float product) { return key <= query ? product : hiddenScore; },
      [](int) { return hiddenScore; },
      [=](int, int row, int column, float value) { write(out, row * 64 + column, value); }, tokens,
      64, 64, faults, 1);
}

INGOT_KERNEL(threads) void attendInHalves(const float *heads, float *out, int *faults, int tokens) {
  attendCausally<f16>(heads, out, faults, tokens);
}

INGOT_KERNEL(threads) void attendInFloats(const float *heads, float *out, int *faults, int tokens) {
  attendCausally<float>(heads, out, faults, tokens);
}
