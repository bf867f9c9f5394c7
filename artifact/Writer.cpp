#include "artifact/Writer.h"

#include "artifact/Format.h"
#include "artifact/Validation.h"
#include "support/FileUses.h"
#include "support/MappingGuard.h"

#include <xxhash.h>

#include <cassert>

namespace ingot::artifact {

void Writer::FreeHash::operator()(XXH3_state_s *state) const { XXH3_freeState(state); }

Writer::Writer(OutputFile file) : file(std::move(file)), hash(XXH3_createState()) {}

Result<Writer> Writer::create(const std::filesystem::path &path) {
  if (path == "-")
    return fail("an artifact cannot be written to stdout; name a file");
  INGOT_ASSIGN(OutputFile file, OutputFile::create(path));
  Writer writer(std::move(file));
  INGOT_TRY(writer.file.write(std::string(sizeof(Preamble), '\0')));
  INGOT_TRY(writer.startBlob());
  return writer;
}

Status Writer::startBlob() {
  INGOT_TRY(file.write(std::string(-file.size() % alignment, '\0')));
  blobOffset = file.size();
  XXH3_64bits_reset(hash.get());
  return {};
}

Status Writer::append(std::span<const std::byte> piece) {
  if (piece.empty())
    return {};
  XXH3_64bits_update(hash.get(), piece.data(), piece.size());
  return file.write(piece);
}

Result<schema::Blob> Writer::endBlob() {
  // The rest of a large model is not worth packing.
  INGOT_TRY(checkNoBytesLost());
  blobs.emplace_back(blobOffset, file.size() - blobOffset, XXH3_64bits_digest(hash.get()));
  INGOT_TRY(startBlob());
  return blobs.back();
}

Result<schema::Blob> Writer::addBlob(std::span<const std::byte> bytes) {
  assert(file.size() == blobOffset && "the previous blob was not ended");
  INGOT_TRY(append(bytes));
  return endBlob();
}

Status Writer::finish(schema::HeaderT &header) {
  assert(file.size() == blobOffset && "the last blob was not ended");
  header.blobs = blobs;
  if (Status valid = validate(header, blobOffset); !valid)
    return fail("the artifact would be invalid: {}", valid.error().message);

  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(schema::Header::Pack(builder, &header));
  Preamble preamble{.headerOffset = blobOffset,
                    .headerBytes = builder.GetSize(),
                    .headerChecksum = XXH3_64bits(builder.GetBufferPointer(), builder.GetSize())};
  preamble.checksum = XXH3_64bits(&preamble, offsetof(Preamble, checksum));
  INGOT_TRY(file.write(std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize()))));
  INGOT_TRY(file.overwrite(0, std::as_bytes(std::span(&preamble, 1))));
  INGOT_TRY(file.sync());
  INGOT_TRY(checkInputsUnchanged());
  return file.commit();
}

} // namespace ingot::artifact
