#include "formats/vocabulary/GenerationSettings.h"

#include "formats/safetensors/Config.h"
#include "formats/vocabulary/Building.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <set>
#include <span>

namespace ingot {
namespace {

namespace fs = std::filesystem;
using Sampling = schema::RecommendedSamplingT;

/// A way to pick tokens that ingot lacks.
struct Unsupported {
  std::string_view key;
  /// The number that turns it off. With none, only false or an empty list does.
  std::optional<double> off;
};

/// llama.cpp's converter also takes these from generation_config.json.
constexpr auto llamaCppSamplers =
    std::to_array<Unsupported>({{"mirostat", 0}, {"xtc_probability", 0}});

/// From transformers' GenerationConfig. Its other keys cap a reply's length, choose how it is
/// computed, or act only together with one of these.
constexpr auto transformersSamplers = std::to_array<Unsupported>({
    {"bad_words_ids"},
    {"constraints"},
    {"dola_layers"},
    {"encoder_no_repeat_ngram_size", 0},
    {"encoder_repetition_penalty", 1},
    {"epsilon_cutoff", 0},
    {"eta_cutoff", 0},
    {"exponential_decay_length_penalty"},
    {"force_words_ids"},
    {"forced_bos_token_id"},
    {"guidance_scale", 1},
    {"min_new_tokens", 0},
    {"no_repeat_ngram_size", 0},
    {"num_beams", 1},
    {"penalty_alpha", 0},
    {"sequence_bias"},
    {"stop_strings"},
    {"token_healing"},
    {"top_h"},
    {"typical_p", 1},
    {"watermarking_config"},
});

/// Reads the keys of one file that start with `prefix`.
struct Keys {
  const Metadata &metadata;
  std::string prefix;

  std::string key(std::string_view name) const { return prefix + std::string(name); }

  tl::unexpected<Error> cannotFollow(std::string_view name) const {
    return fail("{}: {} asks for a way of picking tokens that is not supported", metadata.file(),
                key(name));
  }

  Result<std::optional<double>> number(std::string_view name, double least, double most) const {
    if (!metadata.contains(key(name)))
      return std::nullopt;
    INGOT_ASSIGN(double value, metadata.get<double>(key(name)));
    if (!(value >= least && value <= most))
      return fail("{}: {} is {}; expected {} to {}", metadata.file(), key(name), value, least,
                  most);
    return value;
  }

  bool isOn(const Unsupported &sampler) const {
    if (!metadata.contains(key(sampler.key))) {
      // An object is there as its members.
      std::string start = key(sampler.key) + ".";
      auto next = metadata.entries().lower_bound(start);
      return next != metadata.entries().end() && next->first.starts_with(start);
    }
    if (Result<double> value = metadata.get<double>(key(sampler.key)))
      return *value != sampler.off;
    if (Result<bool> flag = metadata.get<bool>(key(sampler.key)))
      return *flag;
    auto list = metadata.get<std::vector<std::string>>(key(sampler.key));
    return !list || !list->empty();
  }

  Status refuse(std::span<const Unsupported> samplers) const {
    for (const Unsupported &sampler : samplers)
      if (isOn(sampler))
        return cannotFollow(sampler.key);
    return {};
  }
};

/// `sequence` names llama.cpp's samplers in their order. Those that it leaves out are off.
Status followSequence(const Keys &keys, Sampling &sampling) {
  INGOT_ASSIGN(auto sequence, keys.metadata.get<std::string>(keys.key("sequence"), ""));
  if (sequence.empty())
    return {};
  enum Step { Penalties, TopK, TopP, MinP, Temperature };
  const std::map<std::string_view, Step> steps = {
      {"penalties", Penalties},    {"top_k", TopK}, {"top_p", TopP},
      {"nucleus", TopP},           {"min_p", MinP}, {"temp", Temperature},
      {"temperature", Temperature}};
  // These do nothing without a setting of their own.
  const std::set<std::string_view> idle = {"dry",       "top_n_sigma", "typ_p", "typ",
                                           "typical_p", "typical",     "xtc"};
  std::ranges::replace(sequence, '-', '_');
  std::set<Step> taken;
  for (auto part : std::views::split(sequence, ';')) {
    std::string_view name(part.begin(), part.end());
    if (name.empty() || idle.contains(name))
      continue;
    auto step = steps.find(name);
    if (step == steps.end() || (!taken.empty() && step->second <= *taken.rbegin()))
      return keys.cannotFollow("sequence");
    taken.insert(step->second);
  }
  if (!taken.contains(Penalties))
    sampling.repetition_penalty = 1;
  if (!taken.contains(TopK))
    sampling.top_k = 0;
  if (!taken.contains(TopP))
    sampling.top_p = 1;
  if (!taken.contains(MinP))
    sampling.min_p = 0;
  if (!taken.contains(Temperature))
    sampling.temperature = 1;
  return {};
}

/// What both kinds of file have. They differ in the name of the temperature.
Result<Sampling> readSampling(const Keys &keys, std::string_view temperatureName) {
  Sampling sampling;
  INGOT_ASSIGN(sampling.temperature, keys.number(temperatureName, 0, 1e6));
  // vLLM turns it off with -1.
  INGOT_ASSIGN(auto topK, keys.number("top_k", -1, INT32_MAX));
  if (topK)
    sampling.top_k = static_cast<uint32_t>(std::max(*topK, 0.0));
  INGOT_ASSIGN(sampling.top_p, keys.number("top_p", 0, 1));
  INGOT_ASSIGN(sampling.min_p, keys.number("min_p", 0, 1));
  for (std::string_view name : {"repetition_penalty", "penalty_repeat"}) {
    INGOT_ASSIGN(auto penalty, keys.number(name, 0.01, 100));
    if (penalty)
      sampling.repetition_penalty = *penalty;
  }
  // ingot's penalty counts all of the prompt and the reply, which llama.cpp calls -1.
  INGOT_ASSIGN(auto reach, keys.number("penalty_last_n", -1, INT32_MAX));
  if (reach == 0)
    sampling.repetition_penalty = 1;
  if (reach > 0 && sampling.repetition_penalty.value_or(1) != 1)
    return keys.cannotFollow("penalty_last_n");
  INGOT_TRY(keys.refuse(llamaCppSamplers));
  INGOT_TRY(followSequence(keys, sampling));
  return sampling;
}

Result<Sampling> readGgufSampling(const Keys &keys) {
  const std::set<std::string_view> known = {
      "min_p",    "mirostat", "mirostat_eta", "mirostat_tau", "penalty_last_n",  "penalty_repeat",
      "sequence", "temp",     "top_k",        "top_p",        "xtc_probability", "xtc_threshold"};
  for (std::string_view key : std::views::keys(keys.metadata.entries()))
    if (key.starts_with(keys.prefix) && !known.contains(key.substr(keys.prefix.size())))
      return keys.cannotFollow(key.substr(keys.prefix.size()));
  return readSampling(keys, "temp");
}

Result<Sampling> readFolderSampling(const Keys &keys, bool isModelConfig) {
  INGOT_TRY(keys.refuse(transformersSamplers));
  // This counts the prompt, which has at least one token.
  INGOT_ASSIGN(auto leastLength, keys.number("min_length", -1, INT32_MAX));
  if (leastLength > 1)
    return keys.cannotFollow("min_length");

  INGOT_ASSIGN(Sampling sampling, readSampling(keys, "temperature"));
  INGOT_ASSIGN(bool samples, keys.metadata.get<bool>(keys.key("do_sample"), !isModelConfig));
  if (samples)
    return sampling;
  // Older versions of transformers wrote all their defaults into config.json, greedy search too.
  if (isModelConfig) {
    Sampling penalty;
    if (sampling.repetition_penalty != 1)
      penalty.repetition_penalty = sampling.repetition_penalty;
    return penalty;
  }
  sampling.temperature = 0;
  return sampling;
}

std::vector<uint32_t> tokensBelow(const std::vector<int64_t> &tokens, int64_t end) {
  std::set<uint32_t> kept;
  for (int64_t token : tokens)
    if (token >= 0 && token < end)
      kept.insert(token);
  return {kept.begin(), kept.end()};
}

} // namespace

Result<GenerationSettings> importGenerationSettings(const Metadata &metadata) {
  GenerationSettings settings{.sampling = readGgufSampling({metadata, "general.sampling."})};
  INGOT_ASSIGN(settings.suppressed,
               metadata.get<std::vector<int64_t>>("tokenizer.ggml.suppress_tokens", {}));
  return settings;
}

Result<GenerationSettings> importGenerationSettings(const fs::path &folder,
                                                    std::vector<fs::path> &inputs) {
  bool isModelConfig = !isPresent(folder / "generation_config.json");
  fs::path path = folder / (isModelConfig ? "config.json" : "generation_config.json");
  if (!isPresent(path))
    return GenerationSettings();
  if (std::ranges::count(inputs, path) == 0)
    inputs.push_back(path);
  INGOT_ASSIGN(Config config, readConfig(path));
  // A model that also takes images has these among the settings of its decoder.
  constexpr std::string_view decoder = "text_config.";
  for (const auto &[key, value] : Metadata::Entries(config.entries))
    if (isModelConfig && key.starts_with(decoder))
      config.entries.try_emplace(key.substr(decoder.size()), value);
  Metadata metadata(path.string(), std::move(config.entries));

  GenerationSettings settings{.sampling = readFolderSampling({metadata, ""}, isModelConfig)};
  INGOT_ASSIGN(settings.suppressed, metadata.get<std::vector<int64_t>>("suppress_tokens", {}));
  INGOT_ASSIGN(settings.suppressedFirst,
               metadata.get<std::vector<int64_t>>("begin_suppress_tokens", {}));
  return settings;
}

Status storeGenerationSettings(const GenerationSettings &settings, int64_t choices,
                               schema::HeaderT &header) {
  INGOT_ASSIGN(Sampling sampling, settings.sampling);
  if (sampling.temperature || sampling.top_k || sampling.top_p || sampling.min_p ||
      sampling.repetition_penalty)
    header.sampling = std::make_unique<Sampling>(sampling);

  std::vector<uint32_t> always = tokensBelow(settings.suppressed, choices);
  std::vector<uint32_t> first;
  std::ranges::set_difference(tokensBelow(settings.suppressedFirst, choices), always,
                              std::back_inserter(first));
  if (std::ssize(always) + std::ssize(first) == choices)
    return fail("suppress_tokens leaves none of the model's {} tokens to pick", choices);
  if (always.empty() && first.empty())
    return {};
  if (!header.vocabulary)
    header.vocabulary = std::make_unique<schema::VocabularyT>();
  header.vocabulary->suppressed = std::move(always);
  header.vocabulary->suppressed_first = std::move(first);
  return {};
}

} // namespace ingot
