#include "runtime/graph/NpyTensor.h"

#include "runtime/graph/GraphInputs.h"
#include "support/MappingGuard.h"
#include "support/Npy.h"
#include "support/weights/NarrowFloats.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstring>

namespace ingot {
namespace {

using schema::ElementType;

constexpr std::string_view magic = "\x93NUMPY";
constexpr size_t maxAxes = 64;
/// As in version 1.0. Only arrays of records need more.
constexpr size_t maxHeaderBytes = UINT16_MAX;

/// What lies between `open` and `close` after a key of the header's dictionary.
std::optional<std::string_view> field(std::string_view header, std::string_view key, char open,
                                      char close) {
  size_t name = header.find(fmt::format("'{}'", key));
  size_t first = name == header.npos ? name : header.find(open, name + key.size() + 2);
  size_t last = first == header.npos ? first : header.find(close, first + 1);
  if (last == header.npos)
    return std::nullopt;
  return header.substr(first + 1, last - first - 1);
}

std::optional<std::vector<int64_t>> parseShape(std::string_view text) {
  std::vector<int64_t> shape;
  for (size_t next = text.find_first_not_of(", "); next != text.npos;) {
    auto [end, error] =
        std::from_chars(text.data() + next, text.data() + text.size(), shape.emplace_back());
    if (error != std::errc() || shape.back() < 0 || shape.size() > maxAxes)
      return std::nullopt;
    next = text.find_first_not_of(", ", end - text.data());
  }
  return shape;
}

std::string codeOf(ElementType type) {
  return fmt::format("{}{}", traitsOf(type).kind, traitsOf(type).bytes);
}

void fromFortranOrder(HostTensor &tensor) {
  size_t size = traitsOf(tensor.type).bytes, count = tensor.bytes.size() / size;
  std::vector<std::byte> ordered(tensor.bytes.size());
  for (size_t source = 0; source < count; ++source) {
    size_t rest = source, target = 0;
    for (int64_t extent : tensor.shape) {
      target = target * extent + rest % extent;
      rest /= extent;
    }
    std::memcpy(&ordered[target * size], &tensor.bytes[source * size], size);
  }
  tensor.bytes = std::move(ordered);
}

template <class From, class Convert>
std::vector<std::byte> converted(const HostTensor &tensor, Convert convert) {
  std::vector<decltype(convert(From()))> values;
  std::ranges::transform(tensor.as<From>(), std::back_inserter(values), convert);
  auto bytes = std::as_bytes(std::span(values));
  return {bytes.begin(), bytes.end()};
}

Result<HostTensor> parse(std::string_view file, ElementType wanted) {
  constexpr size_t lengthOffset = 8, shortestPreamble = 12;
  if (!file.starts_with(magic) || file.size() < shortestPreamble)
    return fail("it is not an .npy file");
  size_t lengthBytes = file[magic.size()] == 1 ? 2 : 4, length = 0;
  std::memcpy(&length, file.data() + lengthOffset, lengthBytes);
  std::string_view header =
      file.substr(lengthOffset + lengthBytes, std::min(length, maxHeaderBytes));
  std::string_view data = file.substr(lengthOffset + lengthBytes + header.size());
  auto type = field(header, "descr", '\'', '\''), sizes = field(header, "shape", '(', ')');
  auto shape = sizes ? parseShape(*sizes) : std::nullopt;
  if (!type || type->empty() || !shape || header.size() != length)
    return fail("its header is damaged");

  HostTensor tensor = {ElementType::MIN, *shape};
  while (codeOf(tensor.type) != type->substr(1)) {
    if (tensor.type == ElementType::MAX)
      return fail("it holds {}, but the graph takes {}", type->ends_with("f8") ? "float64" : *type,
                  traitsOf(wanted).name);
    tensor.type = static_cast<ElementType>(static_cast<int>(tensor.type) + 1);
  }
  size_t size = traitsOf(tensor.type).bytes, bytes = size;
  for (int64_t extent : *shape)
    if (__builtin_mul_overflow(bytes, extent, &bytes))
      return fail("its shape is impossible");
  if (data.size() != bytes)
    return fail("it has {} bytes of data, but the shape [{}] needs {}", data.size(),
                fmt::join(*shape, ", "), bytes);
  auto stored = std::as_bytes(std::span(data));
  tensor.bytes.assign(stored.begin(), stored.end());

  if (type->starts_with('>'))
    for (size_t offset = 0; offset < bytes; offset += size)
      std::ranges::reverse(std::span(tensor.bytes).subspan(offset, size));
  if (header.find("True") != header.npos)
    fromFortranOrder(tensor);
  if (wanted == ElementType::BFloat16 && tensor.type == ElementType::Float32)
    return HostTensor{wanted, *shape, converted<float>(tensor, toBF16)};
  if (wanted == ElementType::BFloat16 && tensor.type == ElementType::UInt16)
    tensor.type = wanted;
  return tensor;
}

} // namespace

Result<HostTensor> readNpyTensor(const std::filesystem::path &path, ElementType wanted) {
  INGOT_ASSIGN(MappedFile file, MappedFile::open(path));
  Result<HostTensor> tensor = parse(file.text(), wanted);
  INGOT_TRY(checkMapping(file.bytes()));
  if (!tensor)
    return fail("cannot read {}: {}", path.string(), tensor.error().message);
  return tensor;
}

Status writeNpyTensor(OutputFile &file, const HostTensor &tensor) {
  if (tensor.type == ElementType::BFloat16)
    return writeNpyTensor(
        file, {ElementType::Float32, tensor.shape, converted<uint16_t>(tensor, fromBF16)});
  INGOT_TRY(file.write(npyHeader("<" + codeOf(tensor.type), tensor.shape)));
  return file.write(tensor.bytes);
}

} // namespace ingot
