#include "runtime/cli/CommandLine.h"

#include "artifact/Pooling.h"
#include "runtime/cli/Flags.h"
#include "runtime/server/Authority.h"

#include <cstdlib>
#include <ranges>
#include <set>
#include <sstream>

namespace ingot::cli {
namespace {

constexpr int64_t maxCount = INT32_MAX;
constexpr const char *usualDraftLength = "7; 15 for a block drafter and for lookup";

Span parseSpan(const std::string &text) {
  size_t colon = text.find(':');
  if (colon == std::string::npos)
    throw CLI::ValidationError("--span", fmt::format("'{}' is not of the form A:B", text));
  Span span{parseNumber<int64_t>("--span", text.substr(0, colon), 0, maxCount),
            parseNumber<int64_t>("--span", text.substr(colon + 1), 0, maxCount)};
  if (span.end <= span.begin)
    throw CLI::ValidationError("--span", fmt::format("{} holds no token: B must exceed A", text));
  return span;
}

void addStepTokens(CLI::App &command, int64_t &stepTokens) {
  addParsed(command, "--ubatch-size", "N",
            "Most prompt tokens in one step (-ub; default 512); 1 uses the decode kernels",
            [&stepTokens](const std::string &text) {
              stepTokens = parseNumber<int64_t>("-ub,--ubatch-size", text, 1, maxCount);
            });
}

void addModelOptions(CLI::App &command, ModelOptions &options) {
  command.add_option("ARTIFACT", options.artifact, "A file from `ingot compile`")->required();
  CLI::Option *device =
      command.add_option("--device")
          ->description(
              "auto, indices such as 0,1, sim or sim:TARGET (default: $INGOT_DEVICE, else auto)")
          ->type_name("DEVICE")
          ->take_last();
  command.callback([device, &options] {
    auto request = driver::parseDeviceRequest(device->empty() ? "" : device->results().back());
    if (!request)
      throw CLI::ValidationError(request.error().message);
    options.device = *request;
  });
  command.add_flag("--no-graph", options.noGraph,
                   "Launch each kernel instead of replaying a graph");
  addParsed(
      command, "--page-order", "ORDER",
      "ascending (default on a GPU), descending or shuffled (default on the simulator)",
      [&options](const std::string &text) {
        const std::map<std::string, PageOrder> orders = {{"ascending", PageOrder::Ascending},
                                                         {"descending", PageOrder::Descending},
                                                         {"shuffled", PageOrder::Shuffled}};
        auto found = orders.find(CLI::detail::to_lower(text));
        if (found == orders.end())
          throw CLI::ValidationError(
              "--page-order", fmt::format("'{}' is not ascending, descending or shuffled", text));
        options.pageOrder = found->second;
      });
}

/// Lets the command take a model, and the flags that it passes on to the compiler.
void addCompileFlags(CLI::App &command, ModelOptions &options) {
  const std::string group = "For a model, as in `ingot compile`";
  command.get_option("ARTIFACT")
      ->description("A file from `ingot compile`, or a model to compile into the cache");
  for (std::string names : {"-c,--ctx-size", "--cache-type-k", "--cache-type-v", "--activations",
                            "--quantize", "--mmproj", "--model-draft", "--draft-vocab",
                            "--tensor-parallel", "--layer-split", "--tuning"})
    addParsed(command, names, "VALUE", "", [&options, names](const std::string &value) {
      options.compileFlags.push_back(names.substr(names.find("--")) + "=" + value);
    })->group(group);
  command.add_flag("--no-tuning", options.noTuning, "Leave out what `ingot tune` has found here")
      ->excludes("--tuning")
      ->group(group);
  for (const char *name : {"--prefix-lm", "--no-mmproj", "--no-draft-layers", "--no-model-sampling",
                           "--print-ir-after-all"})
    command.add_flag_callback(name, [&options, name] { options.compileFlags.emplace_back(name); })
        ->group(group);
  command
      .add_option("--pooling", options.pooling,
                  "How an encoder's token vectors become one (default: as its files say)")
      ->transform(CLI::IsMember(artifact::poolingsByName(), CLI::ignore_case))
      ->take_last();
}

void addSpeculation(CLI::App &command, SpeculationOptions &options,
                    const std::string &usualLength) {
  addParsed(command, "--spec-type", "TYPE",
            "Where drafts come from: auto (default; the artifact's drafter, if any), none, "
            "draft-simple, draft-mtp, draft-dflash, or ngram-simple, a lookup in the text",
            [&options](const std::string &text) {
              auto types = speculationTypes();
              auto found = types.find(CLI::detail::to_lower(text));
              if (found == types.end())
                throw CLI::ValidationError("--spec-type",
                                           fmt::format("'{}' is none of {}", text,
                                                       fmt::join(std::views::keys(types), ", ")));
              options.type = found->second;
            });
  addNumber<int64_t>(command, "--spec-draft-n-max", options.mostTokens, 0, maxCount,
                     fmt::format("The longest draft, up to 15 tokens (default {})", usualLength));
}

/// `fallback` holds the defaults for a model that recommends none.
void addSamplingChoices(CLI::App &command, SamplingChoices &sampling,
                        const SamplingOptions &fallback) {
  auto help = [](auto value, std::string_view remark) {
    return fmt::format("Default: the model's, else {}; {}", value, remark);
  };
  addNumber<float>(command, "--temp", sampling.temperature, 0, 1e6,
                   help(fallback.temperature, "0 is greedy"));
  addNumber<uint32_t>(command, "--top-k", sampling.top_k, 0, maxCount,
                      help(fallback.topK, "0 is off"));
  addNumber<float>(command, "--top-p", sampling.top_p, 0, 1, help(fallback.topP, "1 is off"));
  addNumber<float>(command, "--min-p", sampling.min_p, 0, 1, help(fallback.minP, "0 is off"));
  addNumber<float>(command, "--repeat-penalty", sampling.repetition_penalty, 0.01, 100,
                   help(fallback.repetitionPenalty, "1 is off"));
}

void addSamplingOptions(CLI::App &command, RunOptions &options) {
  addNumber<int64_t>(command, "-n,--n-predict", options.newTokens, -1, maxCount,
                     "Most tokens to generate (default -1, no limit); 0 only reads the prompt");
  addSamplingChoices(command, options.sampling, {});
  addParsed(command, "-s,--seed", "N", "Default -1, a random seed",
            [&options](const std::string &text) {
              if (text != "-1")
                options.seed = parseNumber<uint64_t>("--seed", text, 0, UINT64_MAX);
            });
  command.add_flag("--ignore-eos", options.ignoreEnd, "Never pick a token that ends generation");
}

CLI::App *addRun(CLI::App &app, RunOptions &options) {
  CLI::App &command = *app.add_subcommand("run", "Continue a prompt, or chat");
  addModelOptions(command, options);
  CLI::Option *prompt = addText(command, "-p,--prompt", "TEXT", options.prompt,
                                "The prompt; with none, an interactive chat");
  CLI::Option *file =
      addText(command, "-f,--file", "FILE", options.promptFile, "The prompt, from a file");
  CLI::Option *chat =
      command.add_flag("--chat", options.chat, "Wrap the prompt in the chat template");
  CLI::Option *system = addText(command, "--system-prompt", "TEXT", options.systemPrompt,
                                "The chat's system message (-sys); implies --chat");
  prompt->excludes(file);
  addParsed(command, "--tokens", "1,2,3", "The prompt as token ids; prints the new ids",
            [&options](const std::string &text) {
              options.tokens = parseList<uint32_t>("--tokens", text, 0, UINT32_MAX);
            })
      ->excludes(prompt, file, chat, system);
  addSamplingOptions(command, options);
  addSpeculation(command, options.speculation, usualDraftLength);
  addStepTokens(command, options.stepTokens);
  command.add_option("--span")
      ->description("Tokens A to B-1 see each other; repeatable")
      ->type_name("A:B")
      ->take_all()
      ->each([&options](const std::string &text) { options.spans.push_back(parseSpan(text)); });
  command.add_option("--image")
      ->description("A PNG or JPEG file, put at the prompt's next image marker or before its text; "
                    "repeatable")
      ->type_name("FILE")
      ->take_all()
      ->each([&options](const std::string &path) { options.imageFiles.push_back(path); });
  addNumber<int64_t>(command, "--kv-tokens", options.poolTokens, 1, int64_t{1} << 40,
                     "Tokens that each KV pool holds (default: what the run needs)");
  addText(command, "--logits", "OUT.npy", options.logitsFile,
          "Write the logits of every prompt position");
  addText(command, "--stats", "OUT.json", options.statsFile,
          "Write each step's launches, with the simulator's counts");
  return &command;
}

/// An empty key, as from a shell variable that is not set, must not open the server to all.
Status addKey(server::AccessOptions &access, const std::string &key) {
  if (key.empty() || !std::ranges::all_of(key, [](char byte) { return byte > ' ' && byte <= '~'; }))
    return fail("a key is visible ASCII characters, at least one");
  access.keys.push_back(key);
  return {};
}

/// Adds an option that may repeat, and whose value is a list with commas.
void addNames(CLI::App &command, const std::string &flag, const std::string &help,
              std::vector<std::string> &names, bool (*isValid)(const std::string &),
              const char *expected) {
  command.add_option(flag)->description(help)->type_name("A,B")->take_all()->each(
      [&names, isValid, expected](const std::string &text) {
        for (std::string name : CLI::detail::split(text, ',')) {
          CLI::detail::trim(name);
          if (name != "*" && !isValid(name))
            throw CLI::ValidationError(fmt::format("'{}' is neither * nor {}", name, expected));
          names.push_back(std::move(name));
        }
      });
}

void addAccessOptions(CLI::App &command, server::AccessOptions &access) {
  command.add_option("--api-key")
      ->description("A key that clients must send; repeatable (default: $INGOT_API_KEY)")
      ->type_name("KEY")
      ->take_all()
      ->each([&access](const std::string &key) {
        if (Status status = addKey(access, key); !status)
          throw CLI::ValidationError(status.error().message);
      });
  addNames(
      command, "--cors-origins", "Other sites whose pages may use the server", access.origins,
      [](const std::string &name) {
        return name == "null" || server::Origin::parse(name).has_value();
      },
      "an origin such as https://example.com");
  addNames(
      command, "--allow-host", "Other names by which clients may call a server that has no key",
      access.hosts,
      [](const std::string &name) { return server::Authority::parse(name).has_value(); },
      "a host's name such as example.com");
  command.add_flag(
      "--share-prefixes", access.sharesPrefixes,
      "Share cached prefixes among all clients, who can then confirm each other's prompts");
}

CLI::App *addServe(CLI::App &app, ServeOptions &options) {
  CLI::App &command = *app.add_subcommand("serve", "Serve OpenAI's API");
  addModelOptions(command, options);
  addParsed(command, "--host", "ADDRESS", "Default 127.0.0.1, this machine only; 0.0.0.0 is all",
            [&options](const std::string &text) { options.host = text; });
  addNumber<uint16_t>(command, "--port", options.port, 0, UINT16_MAX,
                      "Default 8080; 0 takes a free one");
  addAccessOptions(command, options.access);
  command.add_flag("--strict", options.isStrict,
                   "Refuse a request with an unknown parameter, which is otherwise ignored");
  addText(command, "-a,--alias", "NAME", options.alias, "The model's name (default: the file's)");
  addText(command, "--chat-template,--chat-template-file", "FILE", options.chatTemplateFile,
          "A Jinja template to use in place of the model's");
  addNumber<int64_t>(command, "--reasoning-budget", options.reasoningBudget, -1, INT32_MAX,
                     "Most tokens of reasoning in a reply (default -1, no limit)");

  batching::ServiceOptions &service = options.service;
  addNumber<int64_t>(command, "--parallel", service.sequences, 1, maxCount,
                     "Most sequences in one step (-np; default 16)");
  addStepTokens(command, service.stepTokens);
  addNumber<int64_t>(command, "--kv-tokens", service.poolTokens, 1, int64_t{1} << 40,
                     "Tokens that each KV pool holds (default: from -np and the context)");
  addNumber<int64_t>(command, "--max-queue", service.queueLimit, 0, maxCount,
                     "Most sequences that may wait (default 1024)");
  addNumber<size_t>(command, "--request-memory", options.requestMebibytes, 1, maxCount,
                    "MiB of host memory for bodies, images and pending replies (default 512)");
  addNumber<double>(command, "--sse-ping-interval", options.pingSeconds, 0.01, 86400,
                    "Seconds after which a silent stream sends a keep-alive (default 10)");
  command.add_flag("--deterministic", service.deterministic,
                   "Make each reply independent of all other requests, bit for bit");
  addSpeculation(command, options.speculation, usualDraftLength);
  addSamplingChoices(command, options.sampling, wholeDistribution());
  return &command;
}

/// Comes after the other options of `run`, of which a plain graph takes few.
void addGraphFiles(CLI::App &command, GraphFiles &files) {
  const std::set<std::string> shared = {"ARTIFACT", "--help", "--device", "--no-graph", "--stats"};
  auto forDecoders = command.get_options(
      [&](CLI::Option *option) { return !shared.contains(option->get_name()); });
  CLI::Option *folder = addText(command, "--output-dir", "DIR", files.outputFolder,
                                "Run a plain graph, and write each output to DIR/NAME.npy");
  for (CLI::Option *option : forDecoders)
    folder->excludes(option);
  command.add_option("--input")
      ->description("An input of a plain graph; repeatable")
      ->type_name("NAME=FILE.npy")
      ->take_all()
      ->needs(folder)
      ->each([&files](const std::string &text) {
        if (text.find('=') == std::string::npos)
          throw CLI::ValidationError(fmt::format("'{}' is not of the form NAME=FILE.npy", text));
        files.inputs.push_back(text);
      });
}

void addBench(CLI::App &app, BenchOptions &options) {
  CLI::App &command = *app.add_subcommand("bench", "Measure speed, or count on the simulator");
  addModelOptions(command, options);
  addCompileFlags(command, options);
  auto addList = [&](const std::string &names, std::vector<int64_t> &values, const char *help) {
    addParsed(command, names, "N[,N...]", help, [names, &values](const std::string &text) {
      values = parseList<int64_t>(names, text, 0, maxCount);
    });
  };
  addList("-p,--n-prompt", options.promptTokens, "Prompt tokens (default 512); 0 for no such test");
  addList("-n,--n-gen", options.newTokens, "Tokens to generate (default 128); 0 for no such test");
  addList("-d,--n-depth", options.depths, "Tokens already in the cache (default 0)");
  addParsed(command, "--parallel", "N[,N...]", "Sequences that decode together (default 1)",
            [&options](const std::string &text) {
              options.sequences = parseList<int64_t>("-np,--parallel", text, 1, 1024);
            });
  addSpeculation(command, options.speculation, std::to_string(benchedDraftTokens));
  command.add_flag("--exact", options.exact,
                   "On the simulator, run every layer, step and workgroup, not a sample");
  addStepTokens(command, options.stepTokens);
  addNumber<int64_t>(command, "-r,--repetitions", options.repetitions, 1, 10000,
                     "Timed runs of each test (default 5)");
  command.add_flag("--json", options.json, "Print JSON");
}

void addTune(CLI::App &app, TuneOptions &options) {
  CLI::App &command = *app.add_subcommand("tune", "Find a model's fastest kernels on a device");
  addModelOptions(command, options);
  addCompileFlags(command, options);
  command.get_option("ARTIFACT")->description("A model, as `ingot compile` takes it");
  for (const char *name : {"--tuning", "--no-tuning", "--tensor-parallel", "--layer-split",
                           "--print-ir-after-all", "--pooling", "--page-order"})
    command.remove_option(command.get_option(name));
  addParsed(command, "-o,--output", "FILE", "The tuning file", [&options](const std::string &path) {
    if (path.empty() || path == "-")
      throw CLI::ValidationError("--output", "name a file; the report goes to stdout");
    options.output = path;
  })->required();
  addNumber<double>(command, "--time-limit", options.seconds, 0.001, 1e7,
                    "Stop after so many seconds, with what was found (default: no limit)")
      ->type_name("SECONDS");
  auto addList = [&](const std::string &names, std::vector<int64_t> &values, int64_t least,
                     int64_t most, const char *help) {
    addParsed(
        command, names, "N[,N...]", fmt::format("{} (default {})", help, fmt::join(values, ",")),
        [=, &values](const std::string &text) { values = parseList(names, text, least, most); });
  };
  addList("-p,--n-prompt", options.sizes.promptTokens, 0, 1 << 16,
          "Tokens in a step of a prompt; 0 for none");
  addList("--parallel", options.sizes.sequences, 1, 1024, "Sequences that decode together, or -np");
  addList("-d,--n-depth", options.sizes.depths, 0, maxCount, "Tokens already in the cache");
  addNumber<size_t>(command, "--max-candidates", options.mostCandidates, 1, maxCount,
                    "Most candidates to try for each problem (default: all)");
  command.add_flag("--no-check", options.noCheck,
                   "On the simulator, compare no results and load no weights");
}

void addPerplexity(CLI::App &app, PerplexityOptions &options) {
  CLI::App &command = *app.add_subcommand("perplexity", "Score a text, as llama-perplexity does");
  addModelOptions(command, options);
  addText(command, "-f,--file", "FILE", options.textFile, "The text")->required();
  addNumber(command, "-c,--ctx-size", options.chunkTokens, leastChunkTokens, maxCount,
            "Tokens in a chunk (default 512, or the model's context if shorter)");
  addParsed(command, "--chunks", "N", "Most chunks to score (default -1, all)",
            [&options](const std::string &text) {
              options.chunks =
                  text == "-1" ? -1 : parseNumber<int64_t>("--chunks", text, 1, maxCount);
            });
  addStepTokens(command, options.stepTokens);
}

void addTokenize(CLI::App &app, TokenizeOptions &options) {
  CLI::App &command = *app.add_subcommand("tokenize", "Print a text's token ids");
  command.add_option("FILE", options.model, "An artifact, a GGUF or a Hugging Face folder")
      ->required();
  addText(command, "-p,--prompt", "TEXT", options.text, "The text (default: stdin)")
      ->excludes(addText(command, "-f,--file", "FILE", options.textFile, "The text, from a file"));
  command.add_flag("--no-bos", options.noBos, "Add no BOS token");
  command.add_flag("--no-parse-special", options.noParseSpecial,
                   "Read the spelling of a control token as plain text");
}

void addInspect(CLI::App &app, InspectOptions &options) {
  CLI::App &command = *app.add_subcommand("inspect", "Check an artifact and describe it");
  command.add_option("ARTIFACT", options.artifact, "A file from `ingot compile`")->required();
  command.add_flag("--json", options.json, "Print JSON");
  addText(command, "--extract", "DIR", options.extractFolder,
          "Write each target's code objects and HIP source to DIR/TARGET");
}

/// The arguments in the reverse order that CLI11 takes. It has no long flags with one dash, so
/// llama.cpp's are spelled out, except where they are the text of a prompt.
std::vector<std::string> normalizeArguments(std::span<char *> arguments) {
  const std::map<std::string, std::string> aliases = {
      {"-ub", "--ubatch-size"},    {"-np", "--parallel"},      {"-md", "--model-draft"},
      {"-sys", "--system-prompt"}, {"-ctk", "--cache-type-k"}, {"-ctv", "--cache-type-v"}};
  std::vector<std::string> words;
  bool isText = false;
  for (std::string word : arguments) {
    if (auto alias = aliases.find(word.substr(0, word.find('=')));
        !isText && alias != aliases.end())
      word.replace(0, alias->first.size(), alias->second);
    isText = !isText && (word == "-p" || word == "--prompt" || word == "--system-prompt");
    words.push_back(std::move(word));
  }
  std::ranges::reverse(words);
  return words;
}

} // namespace

Result<CommandLine> parseCommandLine(std::span<char *> arguments) {
  CommandLine line;
  CLI::App app("Compiles a language model for a GPU, and runs it.", "ingot");
  app.set_version_flag("--version", "ingot " INGOT_VERSION);
  app.require_subcommand(0, 1);
  app.add_subcommand("compile", "Compile a model into an artifact");
  CLI::App &run = *addRun(app, line.run);
  addGraphFiles(run, line.graphFiles);
  addCompileFlags(run, line.run);
  addCompileFlags(*addServe(app, line.serve), line.serve);
  addBench(app, line.bench);
  addTune(app, line.tune);
  addModelOptions(*app.add_subcommand("verify", "Run an artifact's self-test"), line.verify);
  addPerplexity(app, line.perplexity);
  addTokenize(app, line.tokenize);
  addInspect(app, line.inspect);
  app.add_subcommand("devices", "List the GPUs");
  try {
    app.parse(normalizeArguments(arguments));
  } catch (const CLI::Success &request) {
    std::ostringstream text;
    app.exit(request, text);
    return CommandLine{.text = text.str(), .asksForText = true};
  } catch (const CLI::ParseError &error) {
    return fail("{}", error.what());
  }

  if (app.get_subcommands().empty())
    return CommandLine{.text = app.help()};
  line.command = app.get_subcommands().front()->get_name();
  // CLI11 would take an empty variable for one that is not set.
  if (const char *key = std::getenv("INGOT_API_KEY");
      key && line.command == "serve" && line.serve.access.keys.empty())
    if (Status status = addKey(line.serve.access, key); !status)
      return fail("INGOT_API_KEY: {}", status.error().message);
  if (line.tune.noCheck && !line.tune.device.simulator)
    return fail("--no-check is for --device sim, where a check of a large model takes hours");
  bool hasPrompt = line.run.prompt || line.run.promptFile || line.run.tokens;
  if (!hasPrompt && (line.run.logitsFile || !line.run.spans.empty()))
    return fail("--logits and --span need a prompt: -p, -f or --tokens");
  return line;
}

} // namespace ingot::cli
