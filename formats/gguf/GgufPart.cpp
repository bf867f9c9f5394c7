#include "formats/gguf/GgufPart.h"

#include "support/weights/Placeholder.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace ingot {
namespace {

enum class ValueType : uint32_t {
  U8,
  I8,
  U16,
  I16,
  U32,
  I32,
  F32,
  Bool,
  String,
  Array,
  U64,
  I64,
  F64
};

constexpr uint32_t maxRank = 4;
/// Far above any model's needs: the largest have a few thousand tensors and a million merges.
constexpr uint64_t maxEntries = 1 << 17;
/// Of all arrays together.
constexpr uint64_t maxArrayItems = 1 << 22;
constexpr uint64_t maxHeaderBytes = 128 << 20;

class Parser {
public:
  explicit Parser(GgufPart &part) : part(part), text(part.file.text()) {}

  Status parse() {
    INGOT_TRY(checkSignature());
    INGOT_ASSIGN(uint64_t tensorCount, readCount("tensors", /*leastItemBytes=*/24, maxEntries));
    INGOT_ASSIGN(uint64_t keyCount, readCount("keys", /*leastItemBytes=*/13, maxEntries));
    INGOT_TRY(readMetadata(keyCount));
    place = "the tensor table";
    for (uint64_t index = 0; index < tensorCount; ++index)
      INGOT_TRY(readTensorInfo());
    return locateData();
  }

private:
  Status checkSignature() {
    constexpr std::string_view magic = "GGUF";
    if (!magic.starts_with(text.substr(0, magic.size())))
      return fail("{} is not a GGUF file: it does not start with 'GGUF'", name());
    INGOT_TRY(take(magic.size()));
    INGOT_ASSIGN(uint32_t version, read<uint32_t>());
    if (version != 0 && (version & 0xffff) == 0)
      return fail("{} is a big-endian GGUF file; only little-endian ones are supported", name());
    if (version != 2 && version != 3)
      return fail("{} has GGUF version {}; versions 2 and 3 are supported", name(), version);
    return {};
  }

  Status readMetadata(uint64_t keyCount) {
    Metadata::Entries entries;
    for (uint64_t index = 0; index < keyCount; ++index) {
      place = "the metadata";
      INGOT_ASSIGN(std::string key, readName());
      place = fmt::format("the key '{}'", key);
      INGOT_ASSIGN(Metadata::Value value, readValue());
      if (!entries.emplace(key, std::move(value)).second)
        return fail("{}: the key '{}' appears twice", name(), key);
    }
    part.metadata = Metadata(name(), std::move(entries));
    return {};
  }

  Result<Metadata::Value> readValue() {
    INGOT_ASSIGN(ValueType type, read<ValueType>());
    bool isArray = type == ValueType::Array;
    if (isArray) {
      INGOT_ASSIGN(type, read<ValueType>());
    }
    switch (type) {
    case ValueType::U8:
      return readItems<uint8_t, int64_t>(isArray);
    case ValueType::I8:
      return readItems<int8_t, int64_t>(isArray);
    case ValueType::U16:
      return readItems<uint16_t, int64_t>(isArray);
    case ValueType::I16:
      return readItems<int16_t, int64_t>(isArray);
    case ValueType::U32:
      return readItems<uint32_t, int64_t>(isArray);
    case ValueType::I32:
      return readItems<int32_t, int64_t>(isArray);
    case ValueType::U64:
    case ValueType::I64:
      return readItems<int64_t, int64_t>(isArray);
    case ValueType::F32:
      return readItems<float, double>(isArray);
    case ValueType::F64:
      return readItems<double, double>(isArray);
    case ValueType::Bool:
      return readItems<uint8_t, bool>(isArray);
    case ValueType::String:
      return readItems<std::string_view, std::string>(isArray);
    case ValueType::Array:
      return fail("{}: {} is an array of arrays, which is not supported", name(), place);
    }
    return fail("{} is damaged: {} has the unknown value type {}", name(), place, uint32_t(type));
  }

  template <class Stored, class Held>
  Result<Metadata::Value> readItems(bool isArray) {
    if (!isArray) {
      INGOT_ASSIGN(Stored item, read<Stored>());
      return Metadata::Value(Held(item));
    }
    uint64_t leastItemBytes = std::min(sizeof(Stored), sizeof(uint64_t));
    INGOT_ASSIGN(uint64_t count, readCount("items", leastItemBytes, maxArrayItems));
    arrayItems += count;
    if (arrayItems > maxArrayItems)
      return fail("{} is damaged: with {}, its arrays have {} items, and the limit is {}", name(),
                  place, arrayItems, maxArrayItems);
    std::vector<Held> items;
    items.reserve(count);
    for (uint64_t index = 0; index < count; ++index) {
      INGOT_ASSIGN(Stored item, read<Stored>());
      items.emplace_back(item);
    }
    return Metadata::Value(std::move(items));
  }

  Status readTensorInfo() {
    GgufTensorInfo info;
    INGOT_ASSIGN(info.name, readName());
    INGOT_ASSIGN(uint32_t rank, read<uint32_t>());
    if (rank > maxRank)
      return fail("{} is damaged: the tensor '{}' has {} axes, expected at most {}", name(),
                  info.name, rank, maxRank);
    info.shape.resize(rank);
    for (uint32_t axis = rank; axis-- > 0;) {
      INGOT_ASSIGN(info.shape[axis], read<int64_t>());
    }
    INGOT_ASSIGN(info.ggmlType, read<uint32_t>());
    INGOT_ASSIGN(info.offset, read<uint64_t>());
    part.tensors.push_back(std::move(info));
    return {};
  }

  Status locateData() {
    INGOT_ASSIGN(int64_t alignment, part.metadata.get<int64_t>("general.alignment", 32));
    if (alignment <= 0 || alignment > UINT32_MAX || !std::has_single_bit(uint64_t(alignment)))
      return fail("{}: the key 'general.alignment' is {}, expected a 32-bit power of two", name(),
                  alignment);
    uint64_t dataStart = (position + alignment - 1) / alignment * alignment;
    for (GgufTensorInfo &info : part.tensors) {
      if (info.offset % alignment != 0 || info.offset > INT64_MAX)
        return fail("{} is damaged: the tensor '{}' has the offset {}, expected a multiple of {} "
                    "within the file",
                    name(), info.name, info.offset, alignment);
      info.offset += dataStart;
    }
    return {};
  }

  Result<uint64_t> readCount(std::string_view items, uint64_t leastItemBytes, uint64_t limit) {
    INGOT_ASSIGN(uint64_t count, read<uint64_t>());
    if (count > limit)
      return fail("{} is damaged: {} claims {} {}, and the limit is {}", name(), place, count,
                  items, limit);
    if (count * leastItemBytes > text.size() - position)
      return fail("{} is truncated: {} claims {} {}, but the file has only {} bytes", name(), place,
                  count, items, text.size());
    return count;
  }

  Result<std::string> readName() {
    INGOT_ASSIGN(uint64_t size, readCount("bytes for a name", 1, UINT16_MAX));
    INGOT_ASSIGN(std::string_view bytes, take(size));
    return std::string(bytes);
  }

  template <class T>
  Result<T> read() {
    if constexpr (std::is_same_v<T, std::string_view>) {
      INGOT_ASSIGN(uint64_t size, read<uint64_t>());
      return take(size);
    } else {
      INGOT_ASSIGN(std::string_view bytes, take(sizeof(T)));
      T value;
      std::memcpy(&value, bytes.data(), bytes.size());
      return value;
    }
  }

  Result<std::string_view> take(uint64_t size) {
    if (size > text.size() - position)
      return fail("{} is truncated: {} needs {} bytes at offset {}, but the file has {} bytes",
                  name(), place, size, position, text.size());
    if (position + size > maxHeaderBytes)
      return fail("{} is damaged: {} makes its header larger than the limit of {} MiB", name(),
                  place, maxHeaderBytes >> 20);
    return text.substr(std::exchange(position, position + size), size);
  }

  std::string name() const { return part.path.string(); }

  GgufPart &part;
  std::string_view text;
  size_t position = 0;
  uint64_t arrayItems = 0;
  /// What is being read, for messages.
  std::string place = "the header";
};

} // namespace

Result<GgufPart> readGgufPart(const std::filesystem::path &path) {
  GgufPart part{path};
  INGOT_ASSIGN(part.file, openDownloaded(path));
  INGOT_TRY(Parser(part).parse());
  return part;
}

} // namespace ingot
