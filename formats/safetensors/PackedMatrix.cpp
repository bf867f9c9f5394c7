#include "formats/safetensors/PackedMatrix.h"

#include "support/weights/Blocks.h"
#include "support/weights/NarrowFloats.h"

#include <algorithm>
#include <mutex>

namespace ingot {
namespace {

/// Outputs that are transposed together. GPTQ has two cache lines of them in each stored row.
constexpr int64_t panelRows = 32;
/// Holds any one matrix of a 100B model, in case its rows are wanted in a scattered order.
constexpr size_t maxCachedBytes = size_t{512} << 20;

/// One value for each row of a panel.
template <class T>
using Column = std::array<T, panelRows>;

/// Prefers blocks that need no padding, and then the fewest bytes.
WeightType chooseType(int64_t bits, const std::vector<std::vector<int32_t>> &members) {
  auto cost = [&](int64_t blockSize) {
    bool pads = false, lastIsShort = false;
    int64_t bytes = 0;
    for (const std::vector<int32_t> &inputs : members) {
      if (inputs.empty())
        continue;
      pads |= std::exchange(lastIsShort, std::ssize(inputs) % blockSize != 0);
      bytes += bytesOf(*groupedType(bits, blockSize), std::ssize(inputs));
    }
    return std::pair(pads, bytes);
  };
  return *groupedType(bits, std::ranges::min({16, 32, 64, 128}, {}, cost));
}

/// Builds up to `panelRows` rows, from row `first` on.
class PanelBuilder {
public:
  PanelBuilder(const PackedMatrix &matrix, int64_t first)
      : matrix(matrix), first(first), rows(std::min(panelRows, matrix.outputs() - first)),
        bits(int(matrix.bits)), perWord(32 / bits), mask((1U << bits) - 1),
        rowBytes(bytesOf(matrix.plan.type, matrix.plan.columns)), bytes(rows * rowBytes) {}

  std::vector<std::byte> build() && {
    readCodes();
    const BlockLayout &layout = layoutOf(matrix.plan.type);
    for (int64_t block = 0; block < std::ssize(matrix.plan.groups); ++block) {
      int64_t offset = block * layout.bytes;
      Column<uint8_t> zeros = zerosOf(matrix.plan.groups[block]);
      put(headersOf(matrix.plan.groups[block], zeros), offset);
      for (int column = 0; column < layout.weights; column += perWord)
        put(packCodes(block * layout.weights + column, zeros),
            offset + int64_t{sizeof(BlockHeader)} + column * bits / 8);
    }
    return std::move(bytes);
  }

private:
  /// From one row of a tensor that is packed along the outputs.
  Column<uint8_t> unpackOutputs(const StoredTensor &words, int64_t storedRow) const {
    Column<uint8_t> fields{};
    int64_t start = storedRow * words.shape[1] + first / perWord;
    for (int64_t row = 0; row < rows; row += perWord) {
      uint32_t word = words.word(start++);
      for (int index = 0; index < perWord; ++index) {
        // AWQ puts a word's even outputs in its lower half.
        int field = matrix.format == PackedFormat::Awq ? index / 2 + index % 2 * 4 : index;
        fields[row + index] = (word >> (field * bits)) & mask;
      }
    }
    return fields;
  }

  void readCodes() {
    if (matrix.format == PackedFormat::Awq) {
      for (int64_t input = 0; input < matrix.inputs; ++input)
        codes.push_back(unpackOutputs(matrix.codes, input));
      return;
    }
    codes.resize(matrix.codes.shape[0] * perWord);
    for (int64_t storedRow = 0; storedRow < matrix.codes.shape[0]; ++storedRow) {
      Column<uint32_t> words{};
      int64_t start = storedRow * matrix.codes.shape[1] + first;
      std::memcpy(words.data(), &matrix.codes.bytes[start * sizeof(uint32_t)],
                  rows * sizeof(uint32_t));
      for (int field = 0; field < perWord; ++field)
        std::ranges::transform(
            words, codes[storedRow * perWord + field].begin(),
            [shift = field * bits, mask = mask](uint32_t word) { return (word >> shift) & mask; });
    }
  }

  Column<uint8_t> zerosOf(int64_t group) const {
    Column<uint8_t> zeros = unpackOutputs(matrix.zeros, group);
    // A zero point of 0 is stored as the largest code, so the sum wraps within its field.
    if (matrix.format == PackedFormat::GptqV1)
      for (uint8_t &zero : zeros)
        zero = (zero + 1) & mask;
    return zeros;
  }

  Column<BlockHeader> headersOf(int64_t group, const Column<uint8_t> &zeros) const {
    Column<float> values{};
    matrix.scales.readFloats(group * matrix.outputs() + first, std::span(values).first(rows));
    Column<BlockHeader> headers{};
    for (int64_t row = 0; row < panelRows; ++row)
      headers[row] = {toF16(values[row]), toF16(zeros[row])};
    return headers;
  }

  /// One word of each row.
  Column<uint32_t> packCodes(int64_t firstColumn, const Column<uint8_t> &zeros) const {
    const std::vector<int32_t> &order = matrix.plan.order;
    Column<uint32_t> words{};
    for (int field = 0; field < perWord; ++field) {
      int64_t column = firstColumn + field;
      bool isPadding = column >= matrix.plan.columns ||
                       (!order.empty() && column > 0 && order[column] == order[column - 1]);
      Column<uint8_t> values = isPadding ? zeros : codes[order.empty() ? column : order[column]];
      for (int64_t row = 0; row < panelRows; ++row)
        words[row] |= uint32_t{values[row]} << (field * bits);
    }
    return words;
  }

  template <class T>
  void put(const Column<T> &values, int64_t offset) {
    std::byte *target = &bytes[offset];
    for (int64_t row = 0, count = rows, stride = rowBytes; row < count; ++row)
      std::memcpy(target + row * stride, &values[row], sizeof(T));
  }

  const PackedMatrix &matrix;
  int64_t first;
  int64_t rows;
  int bits;
  int perWord;
  uint32_t mask;
  int64_t rowBytes;
  /// For each input.
  std::vector<Column<uint8_t>> codes;
  std::vector<std::byte> bytes;
};

} // namespace

ColumnPlan planColumns(int64_t bits, std::span<const int32_t> groupOf, int64_t groups) {
  std::vector<std::vector<int32_t>> members(groups);
  for (int32_t input = 0; input < std::ssize(groupOf); ++input)
    members[groupOf[input]].push_back(input);

  ColumnPlan plan{chooseType(bits, members)};
  size_t blockSize = blockWeights(plan.type);
  std::vector<int32_t> order;
  for (int32_t group = 0; group < groups; ++group) {
    if (members[group].empty())
      continue;
    order.resize(plan.groups.size() * blockSize, order.empty() ? 0 : order.back());
    order.insert(order.end(), members[group].begin(), members[group].end());
    plan.groups.resize((order.size() + blockSize - 1) / blockSize, group);
  }
  plan.columns = std::ssize(order);
  if (order.size() != groupOf.size() || !std::ranges::is_sorted(order))
    plan.order = std::move(order);
  return plan;
}

class PackedRowReader::Cache {
public:
  void readRow(const std::shared_ptr<const PackedMatrix> &matrix, int64_t row,
               std::span<std::byte> bytes) {
    Key key = {matrix, row / panelRows};
    std::unique_lock lock(mutex);
    auto found = panels.find(key);
    if (found == panels.end()) {
      // Other threads may build other panels meanwhile.
      lock.unlock();
      std::vector<std::byte> built = PanelBuilder(*matrix, key.second * panelRows).build();
      lock.lock();
      while (!panels.empty() && cachedBytes + built.size() > maxCachedBytes)
        drop(panels.begin());
      size_t size = built.size();
      auto [entry, isNew] = panels.try_emplace(key, Panel{std::move(built), size / bytes.size()});
      cachedBytes += isNew ? size : 0;
      found = entry;
    }
    Panel &panel = found->second;
    std::memcpy(bytes.data(), &panel.bytes[row % panelRows * bytes.size()], bytes.size());
    if (--panel.readsLeft == 0)
      drop(found);
  }

private:
  struct Panel {
    std::vector<std::byte> bytes;
    size_t readsLeft;
  };
  using Key = std::pair<std::shared_ptr<const PackedMatrix>, int64_t>;
  using Panels = std::map<Key, Panel>;

  void drop(Panels::iterator panel) {
    cachedBytes -= panel->second.bytes.size();
    panels.erase(panel);
  }

  std::mutex mutex;
  Panels panels;
  size_t cachedBytes = 0;
};

PackedRowReader::PackedRowReader() : cache(std::make_shared<Cache>()) {}

Tensor PackedRowReader::rowsOf(PackedMatrix matrix) const {
  Tensor tensor{matrix.plan.type, {matrix.outputs(), matrix.plan.columns}};
  auto shared = std::make_shared<const PackedMatrix>(std::move(matrix));
  tensor.readRow = [cache = cache, shared](int64_t row, std::span<std::byte> bytes) {
    cache->readRow(shared, row, bytes);
  };
  return tensor;
}

} // namespace ingot
