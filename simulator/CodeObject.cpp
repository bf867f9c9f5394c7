// Reads a code object's ELF structure, metadata and kernel descriptors.
#include "simulator/CodeObject.h"

#include "simulator/Descriptor.h"

#include <llvm/BinaryFormat/MsgPackDocument.h>
#include <llvm/Object/ELF.h>

#include <algorithm>
#include <cstring>
#include <map>

namespace ingot::sim {
namespace {

namespace elf = llvm::ELF;
using ElfFile = llvm::object::ELF64LEFile;
using llvm::msgpack::DocNode;

constexpr uint64_t maxLoadedBytes = uint64_t{1} << 30;
static_assert(sizeof(KernelDescriptor) == 64);

/// Unwinds the readers below to CodeObject::load, which returns it.
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args &&...args) {
  throw Failure{FailureKind::InvalidImage, fmt::format(format, std::forward<Args>(args)...)};
}

template <class T>
T require(llvm::Expected<T> value) {
  if (!value)
    refuse("the code object is damaged: {}", llvm::toString(value.takeError()));
  return std::move(*value);
}

bool isElf64(const unsigned char *identity) {
  return std::memcmp(identity, elf::ElfMagic, 4) == 0 &&
         identity[elf::EI_CLASS] == elf::ELFCLASS64 && identity[elf::EI_DATA] == elf::ELFDATA2LSB;
}

void checkFeature(std::string_view name, unsigned setting, bool deviceHasIt) {
  constexpr unsigned off = 2;
  constexpr unsigned on = 3;
  if (setting == (deviceHasIt ? off : on))
    throw Failure{FailureKind::WrongProcessor,
                  fmt::format("the code object needs {}{}, but the device has {}{}", name,
                              deviceHasIt ? '-' : '+', name, deviceHasIt ? '+' : '-')};
}

void checkHeader(const ElfFile::Elf_Ehdr &header, const TargetId &target) {
  if (!isElf64(header.e_ident) || header.e_machine != elf::EM_AMDGPU ||
      header.e_ident[elf::EI_OSABI] != elf::ELFOSABI_AMDGPU_HSA)
    refuse("the image is not an AMDGPU HSA code object");
  if (header.e_type != elf::ET_DYN)
    refuse("the code object is not linked: its ELF type is {}, expected ET_DYN",
           unsigned{header.e_type});
  if (header.e_ident[elf::EI_ABIVERSION] != elf::ELFABIVERSION_AMDGPU_HSA_V5)
    refuse("the code object has version {}, expected 5", header.e_ident[elf::EI_ABIVERSION] + 2);

  unsigned machine = header.e_flags & elf::EF_AMDGPU_MACH;
  if (machine != target.processor->elfMachine) {
    auto known = std::ranges::find(allProcessors(), machine, &Processor::elfMachine);
    std::string name = known != allProcessors().end() ? std::string(known->name)
                                                      : fmt::format("machine {:#x}", machine);
    throw Failure{FailureKind::WrongProcessor,
                  fmt::format("the code object is for {}, but the device is a {}", name,
                              target.processor->name)};
  }
  checkFeature("xnack", bitField(header.e_flags, 9, 8), target.xnack);
  checkFeature("sramecc", bitField(header.e_flags, 11, 10), target.sramecc);
}

std::vector<std::byte> loadSegments(const ElfFile &file) {
  std::vector<std::byte> image;
  for (const auto &segment : require(file.program_headers())) {
    if (segment.p_type != elf::PT_LOAD)
      continue;
    if (segment.p_vaddr > maxLoadedBytes || segment.p_memsz > maxLoadedBytes ||
        segment.p_filesz > segment.p_memsz)
      refuse("a segment of the code object has an impossible address or size");
    llvm::ArrayRef<uint8_t> contents = require(file.getSegmentContents(segment));
    image.resize(std::max<size_t>(image.size(), segment.p_vaddr + segment.p_memsz));
    std::ranges::copy(std::as_bytes(std::span(contents)), image.data() + segment.p_vaddr);
  }
  return image;
}

struct Symbols {
  std::map<std::string, uint64_t> exported;
  std::map<uint64_t, uint64_t> functionSizes; ///< By address.
};

Symbols readSymbols(const ElfFile &file, uint64_t loadedBytes) {
  Symbols symbols;
  for (const auto &section : require(file.sections())) {
    if (section.sh_type == elf::SHT_RELA && (section.sh_flags & elf::SHF_ALLOC))
      refuse("the code object has dynamic relocations, which the simulator does not apply");
    if (section.sh_type != elf::SHT_DYNSYM && section.sh_type != elf::SHT_SYMTAB)
      continue;
    llvm::StringRef names = require(file.getStringTableForSymtab(section));
    for (const auto &symbol : require(file.symbols(&section))) {
      if (!symbol.isDefined() || symbol.isAbsolute())
        continue;
      std::string name = require(symbol.getName(names)).str();
      if (symbol.getType() == elf::STT_FUNC) {
        if (symbol.st_value > loadedBytes || symbol.st_size > loadedBytes - symbol.st_value)
          refuse("function '{}' lies outside the code object's segments", name);
        symbols.functionSizes[symbol.st_value] = symbol.st_size;
      }
      if (section.sh_type == elf::SHT_DYNSYM)
        symbols.exported[name] = symbol.st_value;
    }
  }
  return symbols;
}

llvm::StringRef findMetadata(const ElfFile &file) {
  llvm::StringRef metadata;
  for (const auto &segment : require(file.program_headers())) {
    if (segment.p_type != elf::PT_NOTE)
      continue;
    llvm::Error error = llvm::Error::success();
    for (const auto &note : file.notes(segment, error))
      if (note.getName() == "AMDGPU" && note.getType() == elf::NT_AMDGPU_METADATA)
        metadata = note.getDescAsStringRef(4);
    if (error)
      refuse("the code object is damaged: {}", llvm::toString(std::move(error)));
  }
  if (metadata.empty())
    refuse("the code object has no metadata note");
  return metadata;
}

DocNode &field(DocNode &map, const char *key, llvm::msgpack::Type type) {
  if (!map.isMap() || map.getMap()[key].getKind() != type)
    refuse("the code object's metadata lacks a valid {}", key);
  return map.getMap()[key];
}

uint32_t numberField(DocNode &map, const char *key) {
  return field(map, key, llvm::msgpack::Type::UInt).getUInt();
}

std::string textField(DocNode &map, const char *key) {
  return field(map, key, llvm::msgpack::Type::String).getString().str();
}

void readArguments(DocNode &metadata, Kernel &kernel) {
  if (metadata.getMap()[".args"].isEmpty())
    return;
  for (DocNode &entry : field(metadata, ".args", llvm::msgpack::Type::Array).getArray()) {
    KernelArgument argument{.offset = numberField(entry, ".offset"),
                            .size = numberField(entry, ".size"),
                            .kind = textField(entry, ".value_kind")};
    if (uint64_t{argument.offset} + argument.size > kernel.kernargBytes)
      refuse("an argument of kernel '{}' lies outside its argument segment", kernel.name);
    if (argument.kind == "hidden_hostcall_buffer")
      refuse("kernel '{}' takes a hostcall buffer (device printf, assert or malloc), which fails "
             "on boards without PCIe atomics",
             kernel.name);
    if (argument.kind.starts_with("hidden_")) {
      kernel.hiddenArguments.push_back(argument);
      continue;
    }
    kernel.explicitBytes = std::max(kernel.explicitBytes, argument.offset + argument.size);
    kernel.arguments.push_back(argument);
  }
}

bool hasReservedBits(const KernelDescriptor &descriptor) {
  auto anySet = [](std::span<const uint8_t> bytes) { return std::ranges::max(bytes) != 0; };
  return anySet(descriptor.reserved0) || anySet(descriptor.reserved1) ||
         anySet(descriptor.reserved2) || bitField(descriptor.properties, 9, 7) ||
         bitField(descriptor.properties, 15, 12) || bitField(descriptor.rsrc1, 11, 10) ||
         bitField(descriptor.rsrc1, 20, 20) || bitField(descriptor.rsrc1, 28, 27) ||
         bitField(descriptor.rsrc2, 23, 13) || bitField(descriptor.rsrc2, 31, 31);
}

void checkDescriptor(const Kernel &kernel, const Processor &processor) {
  const KernelDescriptor &descriptor = kernel.descriptor;
  if (hasReservedBits(descriptor))
    refuse("the descriptor of kernel '{}' sets reserved bits", kernel.name);
  if (processor.isCdna() && kernel.waveSize == 32)
    refuse("kernel '{}' asks for wave32, which {} lacks", kernel.name, processor.name);
  if (kernel.staticLdsBytes > processor.ldsBytes)
    refuse("kernel '{}' needs {} bytes of LDS, but {} has {}", kernel.name, kernel.staticLdsBytes,
           processor.name, processor.ldsBytes);
  bool architectedScratch = processor.family != Family::CDNA1 &&
                            processor.family != Family::CDNA2 && processor.family != Family::RDNA2;
  if (architectedScratch && (hasProperty(descriptor, Property::PrivateSegmentBuffer) ||
                             hasProperty(descriptor, Property::FlatScratchInit)))
    refuse("kernel '{}' asks for scratch registers that are reserved on {}", kernel.name,
           processor.name);
}

Kernel readKernel(DocNode &metadata, const Symbols &symbols, const CodeObject &owner) {
  Kernel kernel{.name = textField(metadata, ".name"),
                .kernargBytes = numberField(metadata, ".kernarg_segment_size"),
                .maxWorkgroupSize = numberField(metadata, ".max_flat_workgroup_size"),
                .owner = &owner};
  readArguments(metadata, kernel);

  std::span<const std::byte> image = owner.loadedImage();
  auto symbol = symbols.exported.find(textField(metadata, ".symbol"));
  if (symbol == symbols.exported.end())
    refuse("kernel '{0}' has no descriptor symbol '{0}.kd'", kernel.name);
  uint64_t address = symbol->second;
  if (address % 64 != 0 || address > image.size() || image.size() - address < 64)
    refuse("the descriptor of kernel '{}' is misplaced", kernel.name);
  std::memcpy(&kernel.descriptor, image.data() + address, sizeof(KernelDescriptor));
  kernel.staticLdsBytes = kernel.descriptor.ldsBytes;
  kernel.scratchBytes = kernel.descriptor.scratchBytes;
  kernel.waveSize = hasProperty(kernel.descriptor, Property::Wave32) ? 32 : 64;
  checkDescriptor(kernel, owner.processor());

  auto function = symbols.functionSizes.find(address + kernel.descriptor.entryOffset);
  if (function == symbols.functionSizes.end() || function->first % 256 != 0 ||
      function->second == 0)
    refuse("the entry of kernel '{}' is not a function with a size, aligned to 256", kernel.name);
  kernel.code = {function->first, function->second};
  return kernel;
}

} // namespace

Expected<size_t> CodeObject::imageSize(const void *image) {
  const auto *bytes = static_cast<const unsigned char *>(image);
  if (!isElf64(bytes))
    return failure(FailureKind::InvalidImage, "the image is not a 64-bit little-endian ELF file");
  elf::Elf64_Ehdr header;
  std::memcpy(&header, bytes, sizeof header);
  if (header.e_shentsize != sizeof(elf::Elf64_Shdr) || header.e_shoff > maxLoadedBytes)
    return failure(FailureKind::InvalidImage, "the image's section headers are damaged");
  size_t size = header.e_shoff + header.e_shnum * sizeof(elf::Elf64_Shdr);
  for (unsigned index = 0; index < header.e_shnum; ++index) {
    elf::Elf64_Shdr section;
    std::memcpy(&section, bytes + header.e_shoff + index * sizeof section, sizeof section);
    if (section.sh_offset > maxLoadedBytes || section.sh_size > maxLoadedBytes)
      return failure(FailureKind::InvalidImage, "the image's section headers are damaged");
    if (section.sh_type != elf::SHT_NOBITS)
      size = std::max<size_t>(size, section.sh_offset + section.sh_size);
  }
  return size;
}

Expected<std::unique_ptr<CodeObject>> CodeObject::load(std::span<const std::byte> image,
                                                       const TargetId &target) try {
  // LLVM reads headers in place, so it needs an aligned copy.
  std::vector<std::byte> aligned(image.begin(), image.end());
  ElfFile file =
      require(ElfFile::create({reinterpret_cast<const char *>(aligned.data()), aligned.size()}));
  checkHeader(file.getHeader(), target);

  auto object = std::make_unique<CodeObject>();
  object->target = target.processor;
  object->segments = loadSegments(file);
  Symbols symbols = readSymbols(file, object->segments.size());
  llvm::msgpack::Document metadata;
  if (!metadata.readFromBlob(findMetadata(file), /*Multi=*/false))
    refuse("the code object's metadata is not MessagePack");
  for (DocNode &entry :
       field(metadata.getRoot(), "amdhsa.kernels", llvm::msgpack::Type::Array).getArray())
    object->kernelList.push_back(readKernel(entry, symbols, *object));

  for (const Kernel &kernel : object->kernelList)
    symbols.functionSizes.erase(kernel.code.offset);
  for (auto [offset, bytes] : symbols.functionSizes)
    object->functionList.push_back({offset, bytes});
  return object;
} catch (Failure &refusal) {
  return tl::unexpected(std::move(refusal));
}

const Kernel *CodeObject::findKernel(std::string_view name) const {
  auto kernel = std::ranges::find(kernelList, name, &Kernel::name);
  return kernel == kernelList.end() ? nullptr : &*kernel;
}

} // namespace ingot::sim
