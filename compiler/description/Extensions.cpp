#include "compiler/description/Extensions.h"

#include <array>

namespace ingot {
namespace {

struct Extension {
  /// How its keys start, or its file's name.
  std::string_view name;
  std::string_view meaning;
};

constexpr std::string_view rotated = "weights that need rotated inputs";

constexpr auto extensionKeys = std::to_array<Extension>({
    {"adapter.", "an adapter for another model"},
    {"diffusion.", "a model that generates by diffusion"},
    {"lilicorr.", "a head that corrects drafts"},
    {"prism.", rotated},
    {"xielu.", "the activation xIELU"},
});

constexpr auto extensionFiles = std::to_array<Extension>({
    {"adapter_config.json", "an adapter that is not merged into the weights"},
    {"decision_config.json", "a head that scores choices in place of tokens"},
    {"hadamard_packing.json", rotated},
    {"hf_quant_config.json", "weights that ModelOpt has quantized"},
});

} // namespace

Status refuseExtensionKeys(const Metadata &gguf) {
  for (auto [start, meaning] : extensionKeys)
    if (auto found = gguf.entries().lower_bound(start);
        found != gguf.entries().end() && found->first.starts_with(start))
      return fail("{}: the key '{}' describes {}, which is not supported", gguf.file(),
                  found->first, meaning);
  return {};
}

Status refuseExtensionFiles(const std::filesystem::path &folder) {
  // A link whose target was never downloaded counts too.
  for (auto [name, meaning] : extensionFiles)
    if (std::error_code absent; exists(symlink_status(folder / name, absent)))
      return fail("{} describes {}, which is not supported", (folder / name).string(), meaning);
  return {};
}

} // namespace ingot
