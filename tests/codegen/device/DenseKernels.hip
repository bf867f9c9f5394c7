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
