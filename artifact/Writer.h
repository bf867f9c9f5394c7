// Writes an artifact as a stream, so that no more than a piece of one weight need be in memory.
#pragma once

#include "artifact/Artifact_generated.h"
#include "support/OutputFile.h"

struct XXH3_state_s;

namespace ingot::artifact {

/// The same calls give the same bytes. The destination is untouched until `finish` succeeds.
class Writer {
public:
  static Result<Writer> create(const std::filesystem::path &path);

  /// Adds to the current blob, starting one if there is none.
  Status append(std::span<const std::byte> piece);
  /// Ends the current blob, which is empty if nothing was appended.
  Result<schema::Blob> endBlob();

  Result<schema::Blob> addBlob(std::span<const std::byte> bytes);
  Result<schema::Blob> addBlob(std::string_view text) {
    return addBlob(std::as_bytes(std::span(text)));
  }

  /// Fills in `header.blobs`, and refuses a header that the reader would refuse.
  Status finish(schema::HeaderT &header);

private:
  struct FreeHash {
    void operator()(XXH3_state_s *state) const;
  };

  explicit Writer(OutputFile file);
  Status startBlob();

  OutputFile file;
  std::unique_ptr<XXH3_state_s, FreeHash> hash;
  uint64_t blobOffset = 0;
  std::vector<schema::Blob> blobs;
};

} // namespace ingot::artifact
