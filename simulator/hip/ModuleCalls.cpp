// HIP's calls for loading code objects.
#include "simulator/hip/Capture.h"
#include "simulator/hip/HostMemory.h"
#include "simulator/ptx/Module.h"

#include <cstring>
#include <elf.h>

using namespace ingot::sim;
using namespace ingot::sim::hip;

namespace {

/// The caller gives no length, so each part is probed before the headers in it are believed.
Answer<std::vector<std::byte>> readImage(const void *image) {
  auto cutShort = [] {
    return refuse(Code::InvalidImage, "the image is cut short: it runs into unmapped memory");
  };
  std::optional<std::vector<std::byte>> start = readHostMemory(image, sizeof(Elf64_Ehdr));
  if (!start)
    return cutShort();
  Elf64_Ehdr header;
  std::memcpy(&header, start->data(), sizeof header);
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
    return refuse(Code::InvalidImage, "the image is not a bare ELF code object");
  auto tableAt = [&](uint64_t offset, size_t bytes) {
    return readHostMemory(reinterpret_cast<const void *>(addressOf(image) + offset), bytes);
  };
  if (!tableAt(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr)) ||
      !tableAt(header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr)))
    return cutShort();

  Expected<size_t> size = CodeObject::imageSize(image);
  if (!size)
    return refuse(size.error());
  std::optional<std::vector<std::byte>> bytes = readHostMemory(image, *size);
  if (!bytes)
    return cutShort();
  return std::move(*bytes);
}

} // namespace

Outcome Module::checkImageUnchanged() const {
  if (image && readHostMemory(image, imageAtLoad.size()) != imageAtLoad)
    return refuse(Code::InvalidImage, "the module's image was changed or freed before its unload");
  return {};
}

int hipModuleLoadData(void **result, const void *image) {
  return enter(__func__, [&](Machine &machine) -> Outcome {
    INGOT_SIM_CHECK(requireNonNull(result, "the result"));
    INGOT_SIM_CHECK(requireNonNull(image, "the image"));
    INGOT_SIM_CHECK(checkNoCapture(machine, Code::StreamCaptureUnsupported, "loading a module"));
    const GpuSettings &gpu = machine.gpus[machine.current()].settings;
    if (!gpu.target.processor)
      return refuse(Code::NoBinaryForGpu, "the simulator can list {} but cannot run its code",
                    gpu.processor);
    INGOT_SIM_GET(bytes, readImage(image));
    Expected<std::unique_ptr<CodeObject>> code = CodeObject::load(bytes, gpu.target);
    if (!code)
      return refuse(code.error());
    *result =
        machine.modules.add(std::make_shared<Module>(Module{.gpu = machine.current(),
                                                            .code = std::move(*code),
                                                            .image = image,
                                                            .imageAtLoad = std::move(bytes)}));
    return {};
  });
}

int hipModuleGetFunction(void **result, void *handle, const char *name) {
  return enter(__func__, [&](Machine &machine) -> Outcome {
    INGOT_SIM_CHECK(requireNonNull(result, "the result"));
    INGOT_SIM_CHECK(requireNonNull(name, "the name"));
    INGOT_SIM_GET(module, machine.findCurrent(machine.modules, handle, "module"));
    INGOT_SIM_CHECK(module->checkImageUnchanged());
    const ptx::Entry *entry = module->text ? module->text->findKernel(name) : nullptr;
    const Kernel *kernel = module->code ? module->code->findKernel(name) : entry;
    if (!kernel)
      return refuse(Code::NotFound, "the module has no kernel '{}'", name);
    void *&function = module->functions[name];
    if (!function)
      function = machine.functions.add(std::make_shared<Function>(Function{module, kernel, entry}));
    *result = function;
    return {};
  });
}

int hipModuleUnload(void *handle) {
  return enter(__func__, [&](Machine &machine) -> Outcome {
    INGOT_SIM_GET(module, machine.findCurrent(machine.modules, handle, "module"));
    for (const auto &[name, function] : module->functions)
      machine.functions.remove(function);
    machine.modules.remove(handle);
    return module->checkImageUnchanged();
  });
}
