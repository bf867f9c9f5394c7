// A model in GGUF, in one file or split into several.
#pragma once

#include "formats/gguf/GgufPart.h"
#include "support/weights/Tensor.h"

namespace ingot {

class GgufFile {
public:
  /// Reads the headers of every part; `path` may name any of them. Tensors need not be present or
  /// of a supported type, so a file that holds only a vocabulary opens.
  static Result<GgufFile> open(const std::filesystem::path &path);

  const Metadata &metadata() const { return parts.front().metadata; }
  /// Fails if a tensor's type is not supported, or its data is cut short or also another's.
  Result<Weights> weights() const;
  std::vector<std::filesystem::path> paths() const;

private:
  std::vector<GgufPart> parts;
};

} // namespace ingot
