// Parses the header of one GGUF file, which may be a part of a split model.
#pragma once

#include "formats/gguf/Metadata.h"
#include "support/MappedFile.h"

namespace ingot {

struct GgufTensorInfo {
  std::string name;
  /// Slowest axis first, the reverse of the file's order.
  std::vector<int64_t> shape;
  uint32_t ggmlType;
  /// From the start of the file.
  uint64_t offset;
};

struct GgufPart {
  std::filesystem::path path;
  MappedFile file;
  Metadata metadata;
  std::vector<GgufTensorInfo> tensors;
};

Result<GgufPart> readGgufPart(const std::filesystem::path &path);

} // namespace ingot
