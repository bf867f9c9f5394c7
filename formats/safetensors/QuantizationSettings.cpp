#include "formats/safetensors/QuantizationSettings.h"

#include "formats/safetensors/Config.h"

#include <algorithm>
#include <array>
#include <cctype>

namespace ingot {
namespace {

namespace fs = std::filesystem;

/// One file's settings. Their keys all start with `prefix`.
struct Source {
  Metadata metadata;
  std::string prefix;
};

/// What `dynamic` may override: settings that a layer's tensors show, and those that only steered
/// the quantizer.
constexpr auto harmlessOverrides = std::to_array<std::string_view>(
    {"bits", "group_size", "sym", "desc_act", "static_groups", "act_group_aware", "mse",
     "damp_percent", "damp_auto_increment", "true_sequential"});

class SettingsReader {
public:
  explicit SettingsReader(std::vector<Source> sources) : sources(std::move(sources)) {}

  Result<QuantizationSettings> read() const {
    // The quantizers' own early files do not name their method.
    INGOT_ASSIGN(std::string method, name("quant_method", find("w_bit") ? "awq" : "gptq"));
    if (method != "gptq" && method != "awq")
      return refuse("quant_method", method, "gptq and awq");
    INGOT_ASSIGN(QuantizationSettings settings, method == "gptq" ? readGptq() : readAwq());
    INGOT_ASSIGN(settings.variesByLayer, readOverrides());
    return settings;
  }

private:
  Result<QuantizationSettings> readGptq() const {
    std::string_view formatKey = find("checkpoint_format") ? "checkpoint_format" : "format";
    INGOT_ASSIGN(std::string format, name(formatKey, "gptq"));
    if (format != "gptq" && format != "gptq_v2")
      return refuse(formatKey, format, "gptq and gptq_v2");
    INGOT_ASSIGN(bool isMarlin, get<bool>("is_marlin_format", false));
    if (isMarlin)
      return refuse("is_marlin_format", "true", "the formats gptq and gptq_v2");

    QuantizationSettings settings{format == "gptq" ? PackedFormat::GptqV1 : PackedFormat::GptqV2};
    INGOT_ASSIGN(settings.bits, get<int64_t>("bits", 4));
    if (settings.bits != 4 && settings.bits != 8)
      return refuse("bits", std::to_string(settings.bits), "4 and 8");
    INGOT_ASSIGN(settings.groupSize, groupSize("group_size", -1));
    INGOT_ASSIGN(settings.isSymmetric, get<bool>("sym", false));
    INGOT_ASSIGN(settings.hasActOrder, get<bool>("desc_act", false));
    return settings;
  }

  Result<QuantizationSettings> readAwq() const {
    for (std::string_view key : {"version", "format", "checkpoint_format"}) {
      INGOT_ASSIGN(std::string layout, name(key, "gemm"));
      if (layout != "gemm")
        return refuse(key, layout, "files of the kind gemm");
    }
    INGOT_ASSIGN(bool hasZeroPoints, get<bool>("zero_point", true));
    if (!hasZeroPoints)
      return refuse("zero_point", "false", "files with zero points");

    QuantizationSettings settings{PackedFormat::Awq};
    std::string_view bitsKey = find("bits") ? "bits" : "w_bit";
    INGOT_ASSIGN(settings.bits, get<int64_t>(bitsKey, 4));
    if (settings.bits != 4)
      return refuse(bitsKey, std::to_string(settings.bits), "AWQ files of 4 bits");
    INGOT_ASSIGN(settings.groupSize,
                 groupSize(find("group_size") ? "group_size" : "q_group_size", 128));
    return settings;
  }

  /// Returns whether there are any.
  Result<bool> readOverrides() const {
    bool found = false;
    for (const auto &[metadata, prefix] : sources) {
      for (const auto &[key, value] : metadata.entries()) {
        bool isOverride = key.starts_with(prefix + "dynamic.");
        bool isHarmless = std::ranges::count(harmlessOverrides, key.substr(key.rfind('.') + 1)) > 0;
        bool changesLayers = key.starts_with(prefix + "adapter.") || key == prefix + "rotation";
        if (isOverride ? !isHarmless : changesLayers)
          return fail("{}: the key '{}' is not supported, and ignoring it could change the output",
                      metadata.file(), key);
        found |= isOverride;
      }
    }
    return found;
  }

  const Source *find(std::string_view key) const {
    auto found = std::ranges::find_if(sources, [&](const Source &source) {
      return source.metadata.contains(source.prefix + std::string(key));
    });
    return found == sources.end() ? nullptr : &*found;
  }

  template <class T>
  Result<T> get(std::string_view key, T fallback) const {
    const Source *source = find(key);
    return source ? source->metadata.get<T>(source->prefix + std::string(key)) : fallback;
  }

  /// In lower case. No tensor shows what a name says, so the files must agree on it.
  Result<std::string> name(std::string_view key, std::string_view fallback) const {
    std::optional<std::string> agreed;
    for (const auto &[metadata, prefix] : sources) {
      if (!metadata.contains(prefix + std::string(key)))
        continue;
      INGOT_ASSIGN(std::string value, metadata.get<std::string>(prefix + std::string(key)));
      std::ranges::transform(value, value.begin(),
                             [](unsigned char letter) { return std::tolower(letter); });
      if (agreed && agreed != value)
        return fail("{}: '{}' is '{}', but in {} it is '{}'", metadata.file(), key, value,
                    find(key)->metadata.file(), *agreed);
      agreed = value;
    }
    return agreed.value_or(std::string(fallback));
  }

  Result<int64_t> groupSize(std::string_view key, int64_t fallback) const {
    INGOT_ASSIGN(int64_t size, get<int64_t>(key, fallback));
    if (size < 1 && size != -1)
      return refuse(key, std::to_string(size), "positive sizes and -1");
    return size;
  }

  tl::unexpected<Error> refuse(std::string_view key, std::string_view value,
                               std::string_view supported) const {
    const Source &source = *find(key);
    return fail("{}: the key '{}{}' is '{}', which is not supported; {} are",
                source.metadata.file(), source.prefix, key, value, supported);
  }

  /// The first that has a key decides.
  std::vector<Source> sources;
};

} // namespace

Result<std::optional<QuantizationSettings>> readQuantizationSettings(const fs::path &folder) {
  std::vector<Source> sources;
  std::vector<fs::path> inputs;
  for (std::string_view name : {"config.json", "quantize_config.json", "quant_config.json"}) {
    fs::path path = folder / name;
    if (std::error_code absent; !fs::exists(fs::symlink_status(path, absent)))
      continue;
    INGOT_ASSIGN(Config config, readConfig(path));
    std::string prefix = name == "config.json" ? "quantization_config." : "";
    std::erase_if(config.entries,
                  [&](const auto &entry) { return !entry.first.starts_with(prefix); });
    if (prefix.empty())
      inputs.push_back(path);
    if (!config.entries.empty())
      sources.push_back({Metadata(path.string(), std::move(config.entries)), prefix});
  }
  if (sources.empty())
    return std::nullopt;
  INGOT_ASSIGN(QuantizationSettings settings, SettingsReader(std::move(sources)).read());
  settings.inputs = std::move(inputs);
  return std::optional(std::move(settings));
}

} // namespace ingot
