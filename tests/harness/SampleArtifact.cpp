#include "tests/harness/SampleArtifact.h"

#include "artifact/Writer.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <sstream>
#include <unistd.h>

namespace ingot::testing {

using namespace schema;

static const std::vector<std::string> dimensionNames = {"outputs",   "tokens",  "sequence_tokens",
                                                        "sequences", "pages.0", "slots"};

TemporaryFile::TemporaryFile() {
  static int count = 0;
  path = std::filesystem::temp_directory_path() / fmt::format("{}-{}.ingot", getpid(), count++);
}

TemporaryFile::~TemporaryFile() {
  std::error_code ignored;
  std::filesystem::remove(path, ignored);
}

std::unique_ptr<ExpressionT> expression(const std::string &text) {
  const std::map<std::string, Operator> operators = {{"+", Operator::Add},
                                                     {"*", Operator::Multiply},
                                                     {"/", Operator::FloorDivide},
                                                     {"^", Operator::CeilDivide}};
  auto result = std::make_unique<ExpressionT>();
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    auto dimension = std::ranges::find(dimensionNames, word);
    if (operators.contains(word))
      result->terms.emplace_back(operators.at(word), 0);
    else if (dimension != dimensionNames.end())
      result->terms.emplace_back(Operator::Dimension, dimension - dimensionNames.begin());
    else
      result->terms.emplace_back(Operator::Constant, std::stoll(word));
  }
  return result;
}

template <class T>
static T &add(std::vector<std::unique_ptr<T>> &tables) {
  return *tables.emplace_back(std::make_unique<T>());
}

static LaunchT &addLaunch(VariantT &variant, uint32_t kernel, const std::string &rows) {
  LaunchT &launch = add(variant.launches);
  launch.kernel = kernel;
  for (const char *extent : {"1", rows.c_str(), "1"})
    launch.grid.push_back(expression(extent));
  return launch;
}

static VariantT &addVariant(EntryPointT &entry, const std::string &name) {
  VariantT &variant = add(entry.variants);
  variant.name = variant.phase = name;
  variant.scratch_bytes = expression("tokens 100 *");
  LaunchT &launch = addLaunch(variant, 0, "tokens");
  launch.multiply_adds = expression("tokens 1000 *");
  auto addArgument = [&](ArgumentKind kind, uint32_t index, const std::string &value = "0") {
    ArgumentT &argument = add(launch.arguments);
    argument.kind = kind;
    argument.index = index;
    argument.value = expression(value);
  };
  for (uint32_t input : {0, 1, 2})
    addArgument(ArgumentKind::Input, input);
  addArgument(ArgumentKind::Output, 0);
  addArgument(ArgumentKind::Input, 3);
  addArgument(ArgumentKind::Weight, 0);
  for (const char *dimension : {"tokens", "sequences", "outputs"})
    addArgument(ArgumentKind::Int32, 0, dimension);
  addLaunch(variant, 1, "outputs");
  return variant;
}

static void addProgram(EntryPointT &entry) {
  entry.name = "decoder";
  entry.dimensions = dimensionNames;
  auto describe = [](BufferT &buffer, const char *name, const std::string &bytes) {
    buffer.name = name;
    buffer.bytes = expression(bytes);
  };
  describe(add(entry.inputs), "token_rows", "tokens 24 *");
  describe(add(entry.inputs), "sequence_starts", "sequences 1 + 4 *");
  describe(add(entry.inputs), "output_rows", "outputs 4 *");
  describe(add(entry.inputs), "page_table.0",
           fmt::format("slots {} *", 4 * sampleContext / samplePageTokens));
  describe(add(entry.inputs), "pool.0", fmt::format("pages.0 {} *", samplePageBytes));
  describe(add(entry.outputs), "logits", fmt::format("outputs {} *", 4 * sampleVocabulary));

  VariantT &decode = addVariant(entry, "decode");
  for (auto [dimension, maximum] : {std::pair(2, 1), std::pair(1, 4)}) {
    LimitT &limit = add(decode.limits);
    limit.dimension = dimension;
    limit.maximum = maximum;
  }
  addVariant(entry, "prefill");
}

Status writeSample(const std::filesystem::path &path, const HeaderEdit &edit) {
  INGOT_ASSIGN(artifact::Writer writer, artifact::Writer::create(path));
  HeaderT header;
  header.name = "sample";

  std::vector<uint8_t> values(sampleWeightBytes);
  std::iota(values.begin(), values.end(), 0);
  INGOT_TRY(writer.append(std::as_bytes(std::span(values)).first(7)));
  INGOT_TRY(writer.append(std::as_bytes(std::span(values)).subspan(7)));
  WeightT &weight = add(header.weights);
  weight.name = "output.weight";
  weight.data = std::make_unique<Blob>(must(writer.endBlob()));

  TargetT &target = add(header.targets);
  target.name = "gfx1100";
  ModuleT &module = add(target.modules);
  module.name = "kernels";
  module.source = std::make_unique<Blob>(must(writer.addBlob("")));
  module.code = std::make_unique<Blob>(must(writer.addBlob("code")));
  for (const char *name : {"model", "head"}) {
    KernelT &kernel = add(target.kernels);
    kernel.name = name;
    kernel.role = "linear";
    kernel.threads = 64;
  }
  addProgram(add(add(target.ranks).entry_points));

  header.decoder = std::make_unique<DecoderT>();
  header.decoder->context_length = sampleContext;
  header.decoder->vocabulary_size = header.decoder->logit_count = sampleVocabulary;
  CacheGroupT &group = add(header.decoder->cache_groups);
  group.page_tokens = samplePageTokens;
  group.page_bytes = samplePageBytes;
  if (edit)
    edit(header);
  return writer.finish(header);
}

} // namespace ingot::testing
