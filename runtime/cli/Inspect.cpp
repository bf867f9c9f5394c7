// `ingot inspect`: describes an artifact.
#include "artifact/Pooling.h"
#include "runtime/cli/Commands.h"
#include "runtime/cli/Console.h"
#include "runtime/cli/Extract.h"
#include "runtime/cli/Json.h"
#include "runtime/graph/GraphInputs.h"
#include "runtime/kv_cache/KvCache.h"
#include "runtime/memory/MemoryPlan.h"
#include "runtime/speculation/Speculation.h"

namespace ingot::cli {

namespace {

/// In bytes.
struct MemoryNeed {
  uint64_t weights = 0;
  uint64_t cache = 0;
  uint64_t step = 0;
  uint64_t imageEncoder = 0;

  uint64_t total() const { return weights + cache + step + imageEncoder; }
};

/// What one sequence of the whole context takes on each GPU, in steps of the default size.
Result<std::vector<MemoryNeed>> planFullContext(const schema::HeaderT &header, size_t target) {
  int64_t context = header.decoder->context_length;
  Capacity capacity{.tokens = std::min(RunOptions().stepTokens, context)};
  capacity.poolPages = pagesNeeded(*header.decoder, context, capacity.tokens);
  std::vector<MemoryNeed> needs;
  for (size_t rank = 0; rank < countRanks(header); ++rank) {
    INGOT_ASSIGN(DecoderProgram program, DecoderProgram::find(header, target, rank));
    INGOT_ASSIGN(Speculation speculation, Speculation::choose(program, {}));
    speculation.widen(capacity);
    INGOT_ASSIGN(MemoryPlan plan, planMemory(program, capacity));
    needs.push_back(
        {plan.weights, plan.cacheBytes(), plan.workingBytes(), plan.imageEncoderBytes()});
  }
  return needs;
}

Json toJson(const MemoryNeed &need) {
  Json object = {{"weights", need.weights},
                 {"cache", need.cache},
                 {"step", need.step},
                 {"total", need.total()}};
  if (need.imageEncoder != 0)
    object["image_encoder"] = need.imageEncoder;
  return object;
}

std::string describeMemory(std::span<const MemoryNeed> needs) {
  std::string text;
  for (size_t rank = 0; rank < needs.size(); ++rank) {
    const MemoryNeed &need = needs[rank];
    text += fmt::format(
        "  memory needed {}for the whole context: {} (weights {}, KV cache {}, one step {}{})\n",
        needs.size() > 1 ? fmt::format("on GPU {} ", rank) : "", formatBytes(need.total()),
        formatBytes(need.weights), formatBytes(need.cache), formatBytes(need.step),
        need.imageEncoder == 0 ? "" : ", image encoder " + formatBytes(need.imageEncoder));
  }
  return text;
}

void addDecoder(Json &object, const schema::DecoderT &decoder) {
  object["context_length"] = decoder.context_length;
  object["vocabulary_size"] = decoder.vocabulary_size;
  object["has_spans"] = decoder.has_spans;
  if (const auto &drafter = decoder.drafter)
    object["drafter"] = {{"type", typeName(*drafter)},
                         {"most_tokens", drafter->most_tokens},
                         {"vocabulary_size", drafter->logit_count}};
  object["layers"] = Json::array();
  for (const auto &layer : decoder.layers)
    object["layers"].push_back({{"mask", layer->mask},
                                {"score", layer->score},
                                {"key_format", layer->key_format},
                                {"value_format", layer->value_format},
                                {"cache_group", layer->cache_group}});
  object["cache_groups"] = Json::array();
  for (const auto &group : decoder.cache_groups)
    object["cache_groups"].push_back(
        {{"page_tokens", group->page_tokens},
         {"page_bytes", group->page_bytes},
         {"keep_first", group->keep_first},
         {"keep_last", group->keep_last ? Json(*group->keep_last) : Json()}});
}

/// What the model's files declare about using its output. It has only the keys that they give.
Json describeDeclared(const schema::HeaderT &header) {
  Json object = Json::object();
  if (const auto &sampling = header.sampling) {
    auto add = [&](const char *name, auto value) {
      // The shortest decimal of a float, and not that of the double that holds it.
      if (value)
        object["sampling"][name] = Json::parse(fmt::format("{}", *value));
    };
    add("temperature", sampling->temperature);
    add("top_k", sampling->top_k);
    add("top_p", sampling->top_p);
    add("min_p", sampling->min_p);
    add("repetition_penalty", sampling->repetition_penalty);
  }
  Suppression suppression = suppressionOf(header);
  if (!suppression.always.empty())
    object["suppressed"] = header.vocabulary->suppressed;
  if (!suppression.first.empty())
    object["suppressed_first"] = header.vocabulary->suppressed_first;
  for (const auto &[name, pooling] : artifact::poolingsByName())
    if (pooling == header.pooling)
      object["pooling"] = name;
  return object;
}

std::string summarize(const Json &declared) {
  if (declared.is_string())
    return declared.get<std::string>();
  if (declared.is_array())
    return fmt::format("{} token(s)", declared.size());
  std::string text;
  for (const auto &[name, value] : declared.items())
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", name, toText(value));
  return text;
}

void addPlainGraph(Json &object, const schema::EntryPointT &entry) {
  for (auto [key, buffers] : {std::pair("inputs", &entry.inputs), {"outputs", &entry.outputs}}) {
    object[key] = Json::array();
    for (const auto &buffer : *buffers)
      object[key].push_back({{"name", buffer->name},
                             {"type", traitsOf(buffer->type).name},
                             {"shape", buffer->shape_text}});
  }
  object["layers"] = Json::array();
  for (const auto &attention : entry.graph->attentions)
    object["layers"].push_back(
        {{"node", attention->node}, {"mask", attention->mask}, {"score", attention->score}});
  object["launches"] = entry.variants.back()->launches.size();
}

std::string describePlainGraph(const schema::EntryPointT &entry) {
  std::string text = fmt::format("{:16} {}\n", "launches", entry.variants.back()->launches.size());
  for (auto [key, buffers] : {std::pair("inputs", &entry.inputs), {"outputs", &entry.outputs}}) {
    text += fmt::format("\n{}\n", key);
    for (const auto &buffer : *buffers)
      text += fmt::format("  {}: {} {}\n", buffer->name, traitsOf(buffer->type).name,
                          buffer->shape_text);
  }
  if (!entry.graph->attentions.empty())
    text += "\nattention layers\n";
  for (const auto &attention : entry.graph->attentions)
    text += fmt::format("  {}: mask {}, score {}\n", attention->node, attention->mask,
                        attention->score);
  return text;
}

Result<std::string> describeAsJson(const artifact::Reader &artifact) {
  const schema::HeaderT &header = artifact.header();
  Json object = {{"format_version", artifact.version()},
                 {"name", header.name},
                 {"architecture", header.architecture},
                 {"targets", Json::array()},
                 {"settings", Json::object()},
                 {"weight_bytes", artifact.weightBytes()},
                 {"synthetic_weights", artifact.hasSyntheticWeights()},
                 {"has_tokenizer", artifact.vocabulary() != nullptr},
                 {"gpus", countRanks(header)},
                 {"has_self_test", header.self_test != nullptr}};
  for (const auto &setting : header.settings)
    object["settings"][setting->name] = setting->value;
  if (const auto &encoder = header.image_encoder)
    object["image_encoder"] = {{"size", encoder->size},
                               {"tokens", encoder->tokens},
                               {"placeholder", encoder->placeholder}};
  object.update(describeDeclared(header));
  if (header.decoder)
    addDecoder(object, *header.decoder);
  if (const schema::EntryPointT *graph = findPlainGraph(header))
    addPlainGraph(object, *graph);

  Json kernels = Json::array();
  for (size_t index = 0; index < header.targets.size(); ++index) {
    const schema::TargetT &target = *header.targets[index];
    object["targets"].push_back(target.name);
    if (header.decoder) {
      INGOT_ASSIGN(auto needs, planFullContext(header, index));
      object["memory_bytes"][target.name] = toJson(std::ranges::max(needs, {}, &MemoryNeed::total));
      for (const MemoryNeed &need : needs)
        object["memory_bytes_per_gpu"][target.name].push_back(toJson(need));
    }
    for (const auto &kernel : target.kernels)
      kernels.push_back({{"name", kernel->name},
                         {"target", target.name},
                         {"module", target.modules[kernel->module_]->name},
                         {"role", kernel->role},
                         {"threads", kernel->threads},
                         {"vgprs", kernel->vgprs},
                         {"lds_bytes", kernel->lds_bytes},
                         {"scratch_bytes", kernel->scratch_bytes}});
  }
  object["kernels"] = std::move(kernels);
  object["weights"] = Json::array();
  for (const auto &weight : header.weights)
    object["weights"].push_back({{"name", weight->name},
                                 {"layout", weight->layout},
                                 {"shape", weight->shape},
                                 {"bytes", weight->data->size()}});
  return toText(object, 2) + "\n";
}

std::string describeAttention(const schema::DecoderT &decoder) {
  std::vector<std::string> layers;
  layers.reserve(decoder.layers.size());
  for (const auto &layer : decoder.layers)
    layers.push_back(fmt::format("mask {}, score {}, K {}, V {}, cache group {}", layer->mask,
                                 layer->score, layer->key_format, layer->value_format,
                                 layer->cache_group));
  std::string text = "\nattention layers\n";
  for (size_t first = 0, end = 0; first < layers.size(); first = end) {
    while (end < layers.size() && layers[end] == layers[first])
      ++end;
    std::string last = end - first > 1 ? fmt::format("-{}", end - 1) : "";
    text += fmt::format("  {:8} {}\n", std::to_string(first) + last, layers[first]);
  }

  text += "\ncache groups\n";
  for (size_t index = 0; index < decoder.cache_groups.size(); ++index) {
    const schema::CacheGroupT &group = *decoder.cache_groups[index];
    std::string kept = "every token";
    if (group.keep_last)
      kept = fmt::format("the first {} and the last {} tokens", group.keep_first, *group.keep_last);
    text += fmt::format("  {:<8} pages of {} tokens, {} each; keeps {}\n", index, group.page_tokens,
                        formatBytes(group.page_bytes), kept);
  }
  return text;
}

std::string describeKernels(const schema::TargetT &target) {
  size_t width = std::string_view("kernel").size();
  for (const auto &kernel : target.kernels)
    width = std::max(width, kernel->name.size());
  constexpr std::string_view row = "  {:{}}  {:9}  {:>7}  {:>5}  {:>9}  {:>13}\n";
  std::string text =
      fmt::format(row, "kernel", width, "role", "threads", "VGPRs", "LDS bytes", "scratch bytes");
  for (const auto &kernel : target.kernels)
    text += fmt::format(row, kernel->name, width, kernel->role, kernel->threads, kernel->vgprs,
                        kernel->lds_bytes, kernel->scratch_bytes);
  return text;
}

Result<std::string> describeAsText(const artifact::Reader &artifact) {
  const schema::HeaderT &header = artifact.header();
  std::string text;
  auto field = [&](std::string_view name, const auto &value) {
    text += fmt::format("{:16} {}\n", name, value);
  };
  field("model", header.name);
  field("architecture", header.architecture);
  field("format version", artifact.version());
  field("weights", formatBytes(artifact.weightBytes()) +
                       (artifact.hasSyntheticWeights() ? ", synthetic" : ""));
  field("tokenizer", artifact.vocabulary() ? "yes" : "no");
  if (const auto &encoder = header.image_encoder)
    field("images",
          fmt::format("{0} x {0} pixels, {1} tokens each", encoder->size, encoder->tokens));
  field("self-test", header.self_test ? "yes" : "no");
  for (const auto &setting : header.settings)
    field(setting->name, setting->value);
  Json declared = describeDeclared(header);
  for (const auto &[name, value] : declared.items())
    field(name, summarize(value));
  if (header.decoder) {
    field("context", fmt::format("{} tokens", header.decoder->context_length));
    field("vocabulary", fmt::format("{} tokens", header.decoder->vocabulary_size));
    if (const auto &drafter = header.decoder->drafter)
      field("drafter",
            fmt::format("{}; drafts of up to {} tokens, from the first {} of the vocabulary",
                        typeName(*drafter), drafter->most_tokens, drafter->logit_count));
    text += describeAttention(*header.decoder);
  }
  if (const schema::EntryPointT *graph = findPlainGraph(header))
    text += describePlainGraph(*graph);

  for (size_t index = 0; index < header.targets.size(); ++index) {
    text += fmt::format("\ntarget {}\n", header.targets[index]->name);
    if (header.decoder) {
      INGOT_ASSIGN(auto needs, planFullContext(header, index));
      text += describeMemory(needs);
    }
    text += describeKernels(*header.targets[index]);
  }
  return text;
}

} // namespace

Status inspect(const InspectOptions &options) {
  INGOT_ASSIGN(artifact::Reader artifact, artifact::Reader::open(options.artifact));
  INGOT_TRY(artifact.checkData());
  if (options.extractFolder)
    INGOT_TRY(extract(artifact, *options.extractFolder));
  INGOT_ASSIGN(std::string text,
               options.json ? describeAsJson(artifact) : describeAsText(artifact));
  return print(text);
}

} // namespace ingot::cli
