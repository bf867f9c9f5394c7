#include "runtime/exec/LoadedKernels.h"

#include <set>

namespace ingot::exec {

Result<LoadedKernels> LoadedKernels::load(artifact::Reader &artifact, const schema::TargetT &target,
                                          const EntryPoints &entries, driver::Device &device) {
  std::set<uint32_t> launched;
  for (const schema::EntryPointT *entry : entries)
    for (const auto &variant : entry->variants)
      for (const auto &launch : variant->launches)
        if (launch->transfer == schema::Transfer::None)
          launched.insert(launch->kernel);

  LoadedKernels loaded;
  loaded.functions.resize(target.kernels.size());
  for (uint32_t index : launched) {
    const schema::KernelT &kernel = *target.kernels[index];
    auto [module, isNew] = loaded.modules.try_emplace(kernel.module_);
    if (isNew) {
      const schema::ModuleT &stored = *target.modules[kernel.module_];
      INGOT_ASSIGN(auto image, artifact.read(*stored.code));
      Result<driver::Module> code = device.loadModule(image);
      if (!code)
        return fail("cannot load the {} code object '{}' of {}: {}", target.name, stored.name,
                    artifact.path().string(), code.error().message);
      module->second = std::move(*code);
    }
    INGOT_ASSIGN(loaded.functions[index], device.findFunction(module->second, kernel.name));
  }
  return loaded;
}

} // namespace ingot::exec
