#include "compiler/driver/CommandLine.h"

#include "artifact/Pooling.h"
#include "codegen/toolchain/Filter.h"
#include "compiler/driver/Compile.h"
#include "compiler/hub/Download.h"
#include "support/FileUses.h"
#include "support/Places.h"

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <csignal>

namespace ingot {
namespace {

constexpr int failureStatus = 1;
constexpr int usageStatus = 2;
constexpr int maxGpus = 256;

using Names = std::vector<std::string>;

/// The flags that only the program `ingot` passes.
struct Errand {
  bool intoCache = false;
  /// They follow the result, each after a zero byte. The outputs of `ingot` must spare them.
  bool listsInputs = false;
  bool listsProblems = false;
  bool isTrial = false;
  KeptTunings keptTunings;
};

void addChoice(CLI::App &app, const std::string &flag, std::string &value, const Names &names,
               const std::string &help) {
  app.add_option(flag, value, help)->transform(CLI::IsMember(names, CLI::ignore_case));
}

template <class T>
void addChoice(CLI::App &app, const std::string &flag, T &value,
               const std::map<std::string, T> &meanings, const std::string &help) {
  app.add_option_function<std::string>(
         flag, [&value, meanings](const std::string &name) { value = meanings.at(name); }, help)
      ->transform(CLI::IsMember(meanings, CLI::ignore_case));
}

bool isNative(const std::string &name) { return CLI::detail::to_lower(name) == "native"; }

/// Returns CLI11's form of an error: a message, or nothing.
std::string checkTargetName(std::string &name) {
  Result<const Target *> target = findTarget(CLI::detail::trim(name));
  return target || isNative(name) ? "" : target.error().message;
}

std::string checkProportion(std::string &text) {
  double value = 0;
  bool isSound =
      CLI::detail::lexical_cast(CLI::detail::trim(text), value) && value > 0 && value < 1e12;
  return isSound ? "" : fmt::format("'{}' is not a positive number", text);
}

void addFlags(CLI::App &app, CompileOptions &options, Names &targets) {
  Names cacheFormats = {"f16", "bf16", "fp8", "q8_0", "q5_1", "q5_0", "q4_1", "q4_0", "iq4_nl"};
  app.add_option("MODEL", options.model,
                 "A GGUF, a Hugging Face folder, an .onnx or .mlir file, or hf:OWNER/REPO[/FILE]")
      ->required();
  app.add_option("-o,--output", options.output, "The artifact; with --emit, - is stdout");
  app.add_option("--target", targets,
                 "GPUs to build for, such as gfx1100,gfx942 (default: this machine's)")
      ->delimiter(',')
      ->transform(CLI::Validator(checkTargetName, ""))
      ->allow_extra_args(false)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  addChoice(app, "--cache-type-k", options.keyFormat, cacheFormats,
            "The format of cached keys (-ctk; default f16)");
  addChoice(app, "--cache-type-v", options.valueFormat, cacheFormats,
            "The format of cached values (-ctv; default f16)");
  addChoice(app, "--cache-rotation", options.rotateCache, {{"on", true}, {"off", false}},
            "Rotate heads before a block format rounds them (default on)");
  app.add_flag("--byte-scores", options.byteScores,
               "Multiply a quantized K as int8, or an fp8 K as fp8, rounding queries to match");
  addChoice(app, "--activations", options.activations, {"int8", "f16", "bf16", "f32"},
            "What linear layers multiply (default: int8 for quantized weights, else f16; for a "
            "plain graph, its own type)");
  addChoice(app, "--quantize", options.quantize, {"q8_0", "q4_0"}, "Quantize float matrices");
  app.add_option("-c,--ctx-size", options.contextLength,
                 "The longest sequence (default: the model's)")
      ->check(CLI::Range(1, 1 << 29));
  app.add_flag("--prefix-lm", options.prefixLm, "Let requests mark bidirectional spans");
  CLI::Option *mmproj = app.add_option("--mmproj", options.mmproj, "The model's image encoder");
  app.add_flag("--no-mmproj", options.noMmproj, "Leave out the vision tower of the model's folder")
      ->excludes(mmproj);
  CLI::Option *drafter = app.add_option("--model-draft", options.drafter,
                                        "A drafter for speculation: a small model, an assistant, a "
                                        "block drafter or draft layers (-md)");
  app.add_flag("--no-draft-layers", options.noDraftLayers, "Leave out the model's own draft layers")
      ->excludes(drafter);
  app.add_option("--draft-vocab", options.draftVocabulary,
                 fmt::format("Draft layers propose only the first N tokens (default {}); 0 for all",
                             options.draftVocabulary))
      ->check(CLI::Range(0, 1 << 24));
  app.add_flag("--no-model-sampling", options.noModelSampling,
               "Leave out the sampling that the model's files recommend");
  app.add_option("--pooling", options.pooling,
                 "How an encoder's token vectors become one (default: as its files say)")
      ->transform(CLI::IsMember(artifact::poolingsByName(), CLI::ignore_case));
  CLI::Option *tensors =
      app.add_option("--tensor-parallel", options.tensorParallel, "Split each layer across N GPUs")
          ->check(CLI::Range(1, maxGpus));
  app.add_option("--layer-split", options.layerSplit,
                 "Give each GPU whole layers, in these proportions, such as 3,2")
      ->delimiter(',')
      ->expected(1, maxGpus)
      ->allow_extra_args(false)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->check(CLI::Validator(checkProportion, ""))
      ->excludes(tensors);
  app.add_option("--weights", options.weights,
                 "An .mlir model's weights (default: its llm.source)");
  app.add_option("--tuning", options.tuning,
                 "Choices of the kernels' tiles, in the form that --emit tuning writes");
  addChoice(app, "--toolchain", options.toolchain,
            {{"clang", Toolchain::Clang}, {"hiprtc", Toolchain::HipRtc}},
            "What builds the kernels (default clang)");
  addChoice(app, "--emit", options.stage,
            {{"llm", Stage::Llm},
             {"tuning", Stage::Tuning},
             {"kernel", Stage::Kernel},
             {"hip", Stage::Hip},
             {"asm", Stage::Assembly}},
            "Write this stage as text instead of an artifact");
  app.add_flag("--print-ir-after-all", options.printIrAfterAll,
               "Print the IR after each pass, on stderr");
  CLI::Option *selfTest =
      app.add_flag("--self-test", options.selfTest, "Embed a probe for `ingot verify`");
  app.add_flag("--synthetic-weights", options.syntheticWeights,
               "Leave the weights out, for `ingot bench`")
      ->excludes(selfTest);
  app.add_option("--depfile", options.depfile, "Write the inputs that were read, in Make syntax");
  app.add_flag("--no-cache", options.noCache, "Build every kernel, whatever the cache holds");
}

void addErrand(CLI::App &app, Errand &errand) {
  CLI::Option *intoCache = app.add_flag("--into-cache", errand.intoCache,
                                        "Keep the artifact in the user's cache, and print its path")
                               ->excludes("--output", "--emit", "--depfile");
  app.add_flag("--list-inputs", errand.listsInputs)->group("");
  app.add_flag("--list-problems", errand.listsProblems)
      ->excludes("--into-cache", "--output", "--emit", "--depfile", "--tuning")
      ->group("");
  app.add_flag("--trial", errand.isTrial)
      ->excludes("--into-cache", "--list-problems", "--emit", "--depfile", "--self-test")
      ->group("");
  app.add_option("--kept-tuning", errand.keptTunings.files)
      ->allow_extra_args(false)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->needs(intoCache)
      ->excludes("--tuning")
      ->group("");
  app.add_flag("--any-tuning", errand.keptTunings.takesAny)
      ->needs(intoCache)
      ->excludes("--kept-tuning")
      ->group("");
}

/// In the reverse order that CLI11 takes. Its short flags have one letter, and llama.cpp's do not.
Names argumentsOf(int argc, char **argv) {
  const std::map<std::string, std::string> longNames = {
      {"-ctk", "--cache-type-k"}, {"-ctv", "--cache-type-v"}, {"-md", "--model-draft"}};
  Names arguments(std::make_reverse_iterator(argv + argc), std::make_reverse_iterator(argv + 1));
  for (std::string &argument : arguments) {
    size_t length = std::min(argument.find('='), argument.size());
    if (auto found = longNames.find(argument.substr(0, length)); found != longNames.end())
      argument.replace(0, length, found->second);
  }
  return arguments;
}

/// This machine's GPUs. One that ingot has no target for is left out.
Result<std::vector<const Target *>> nativeTargets() {
  Result<std::string> survey =
      runFilter({ownFile().replace_filename("ingot-gpus")}, "", "list this machine's GPUs");
  if (!survey)
    return fail("--target native: {}\nName a GPU instead, such as --target gfx1100",
                CLI::detail::trim_copy(survey.error().message));
  size_t lineEnd = std::min(survey->find('\n'), survey->size());
  std::vector<const Target *> targets;
  for (const std::string &processor : CLI::detail::split(survey->substr(0, lineEnd), ' '))
    if (Result<const Target *> target = findTarget(processor))
      targets.push_back(*target);
  if (targets.empty())
    return fail(
        "--target native: this machine has no GPU that ingot can build for. Name one, such as "
        "--target gfx1100, which also runs with --device sim\n{}",
        CLI::detail::trim_copy(survey->substr(lineEnd)));
  return targets;
}

Status chooseTargets(const Names &names, CompileOptions &options) {
  for (const std::string &name : names) {
    std::vector<const Target *> named;
    if (isNative(name)) {
      INGOT_ASSIGN(named, nativeTargets());
    } else {
      INGOT_ASSIGN(named.emplace_back(), findTarget(name));
    }
    for (const Target *target : named)
      if (std::ranges::find(options.targets, target) == options.targets.end())
        options.targets.push_back(target);
  }
  return {};
}

/// The same text for every spelling of the model's path, and for every commit of a model on the
/// hub.
std::string describeRequest(const CompileOptions &options, Names arguments) {
  std::erase(arguments, options.model.string());
  std::erase(arguments, "--");
  std::erase(arguments, "--list-inputs");
  std::erase(arguments, "--any-tuning");
  std::erase(arguments, "--print-ir-after-all");
  std::erase_if(arguments, [](auto &word) { return word.starts_with("--kept-tuning="); });
  std::error_code ignored;
  arguments.push_back(options.model.native().starts_with("hf:")
                          ? options.model
                          : std::filesystem::canonical(options.model, ignored));
  // "native" means other targets on another machine that shares the cache.
  for (const Target *target : options.targets)
    arguments.emplace_back(target->name);
  return fmt::format("{}", fmt::join(arguments, "\n"));
}

/// An errand's result goes to stdout.
Status run(CompileOptions options, const Errand &errand, const Names &arguments,
           const mlir::DialectRegistry &registry) {
  std::string request = describeRequest(options, arguments);
  INGOT_ASSIGN(options.model, hub::resolve(options.model));
  INGOT_ASSIGN(options.mmproj, hub::resolve(options.mmproj));
  INGOT_ASSIGN(options.drafter, hub::resolve(options.drafter));
  if (errand.listsProblems || errand.isTrial) {
    INGOT_ASSIGN(std::string list, errand.isTrial ? compileTrial(options, registry)
                                                  : listProblems(options, registry));
    fmt::print("{}\n", list);
    return {};
  }
  if (!errand.intoCache)
    return compile(options, registry);
  INGOT_ASSIGN(std::filesystem::path artifact,
               compileIntoCache(options, request, errand.keptTunings, registry));
  fmt::print("{}\n", artifact.string());
  return {};
}

int report(std::string_view message, int status) {
  fmt::print(stderr, "ingot: error: {}\n", message);
  return status;
}

} // namespace

int compileMain(int argc, char **argv, const mlir::DialectRegistry &registry) try {
  // A closed pipe or a file size limit then fails the write, with a message.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);

  CompileOptions options;
  Names targets;
  CLI::App app("Compiles a model into fused kernels for the named GPUs.", "ingot compile");
  app.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  addFlags(app, options, targets);
  Errand errand;
  addErrand(app, errand);
  try {
    app.parse(argumentsOf(argc, argv));
  } catch (const CLI::Success &help) {
    return app.exit(help);
  } catch (const CLI::ParseError &error) {
    return report(fmt::format("{}\nSee `ingot compile --help`.", error.what()), usageStatus);
  }
  if (options.output.empty() && !errand.intoCache && !errand.listsProblems)
    return report("--output is required\nSee `ingot compile --help`.", usageStatus);
  if (options.stage == Stage::Artifact && options.output == "-")
    return report("-o -: only --emit writes to stdout", usageStatus);

  // The first stage is the same for every GPU.
  if (targets.empty() && options.stage != Stage::Llm)
    targets = {"native"};
  if (Status chosen = chooseTargets(targets, options); !chosen)
    return report(chosen.error().message, failureStatus);
  bool isOfOneTarget = options.stage == Stage::Kernel || options.stage == Stage::Hip ||
                       options.stage == Stage::Assembly;
  if (options.targets.size() > 1 && isOfOneTarget)
    return report("--emit writes one target's code; name one with --target", usageStatus);

  Status status = run(options, errand, argumentsOf(argc, argv), registry);
  if (status && errand.listsInputs)
    for (const std::filesystem::path &input : notedInputs())
      fmt::print("{}{}", '\0', input.string());
  return status ? 0 : report(status.error().message, failureStatus);
} catch (const std::exception &error) {
  std::fprintf(stderr, "ingot: error: %s\n", error.what());
  return failureStatus;
}

} // namespace ingot
