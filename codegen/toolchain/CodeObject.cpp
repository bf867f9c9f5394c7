#include "codegen/toolchain/CodeObject.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/BinaryFormat/MsgPackDocument.h>
#include <llvm/Object/ELF.h>

namespace ingot {
namespace {

Result<std::string> readMetadataNote(llvm::StringRef code) {
  auto file = llvm::object::ELF64LEFile::create(code);
  auto sections = file ? file->sections() : file.takeError();
  if (!sections)
    return fail("the toolchain wrote no code object: {}", llvm::toString(sections.takeError()));
  std::string metadata;
  for (const auto &section : *sections) {
    if (section.sh_type != llvm::ELF::SHT_NOTE)
      continue;
    llvm::Error error = llvm::Error::success();
    for (auto note : file->notes(section, error))
      if (note.getType() == llvm::ELF::NT_AMDGPU_METADATA)
        metadata = note.getDescAsStringRef(section.sh_addralign);
    if (error)
      return fail("the code object has a bad note: {}", llvm::toString(std::move(error)));
  }
  return metadata;
}

Result<ResourcesByKernel> readAmdResources(llvm::StringRef code) {
  INGOT_ASSIGN(std::string metadata, readMetadataNote(code));
  llvm::msgpack::Document document;
  if (!document.readFromBlob(metadata, /*Multi=*/false) || !document.getRoot().isMap())
    return fail("the code object has no metadata");
  ResourcesByKernel kernels;
  for (auto &entry : document.getRoot().getMap()["amdhsa.kernels"].getArray(/*Convert=*/true)) {
    auto &fields = entry.getMap();
    auto number = [&](llvm::StringRef key) { return static_cast<uint32_t>(fields[key].getUInt()); };
    kernels[fields[".name"].getString().str()] = {.vgprs = number(".vgpr_count"),
                                                  .ldsBytes = number(".group_segment_fixed_size"),
                                                  .scratchBytes =
                                                      number(".private_segment_fixed_size")};
  }
  return kernels;
}

/// PTX declares memory as `.shared .align 16 .b8 name[bytes];`: inside the only kernel that uses
/// it, or else before all kernels.
ResourcesByKernel readPtxResources(llvm::StringRef text) {
  llvm::SmallVector<llvm::StringRef> parts;
  text.split(parts, ".entry ");
  auto declaredBytes = [](llvm::StringRef declarations, llvm::StringRef space,
                          llvm::StringRef user) {
    uint32_t total = 0;
    for (llvm::StringRef line : llvm::split(declarations, '\n')) {
      auto [declaration, size] = line.ltrim().split('[');
      uint32_t bytes = 0;
      if (declaration.starts_with(space) && !size.consumeInteger(10, bytes) &&
          user.contains(declaration.substr(declaration.find_last_of(" \t") + 1)))
        total += bytes;
    }
    return total;
  };
  ResourcesByKernel kernels;
  for (llvm::StringRef body : llvm::drop_begin(parts))
    kernels[body.split('(').first.str()] = {.ldsBytes = declaredBytes(parts[0], ".shared ", body) +
                                                        declaredBytes(body, ".shared ", body),
                                            .scratchBytes = declaredBytes(body, ".local ", body)};
  return kernels;
}

} // namespace

Result<ResourcesByKernel> readResources(const Target &target, std::string_view code) {
  return target.family.vendor == Vendor::Amd ? readAmdResources(code) : readPtxResources(code);
}

} // namespace ingot
