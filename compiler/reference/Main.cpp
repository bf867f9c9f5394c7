// The command line of `ingot-reference`.
#include "compiler/reference/Command.h"

#include <CLI/CLI.hpp>

#include <charconv>

using namespace ingot::reference;

static Span parseSpan(std::string_view text) {
  auto parse = [](std::string_view digits, int64_t &number) {
    auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
    return error == std::errc() && end == digits.end();
  };
  Span span{};
  size_t colon = text.find(':');
  if (colon == std::string_view::npos || !parse(text.substr(0, colon), span.begin) ||
      !parse(text.substr(colon + 1), span.end))
    throw CLI::ValidationError("--span", fmt::format("'{}' is not of the form A:B", text));
  return span;
}

static void addModelFlags(CLI::App &app, Command &command) {
  app.add_option("MODEL", command.model, "A GGUF, a Hugging Face folder or an .mlir file")
      ->required();
  app.add_option("--weights", command.weights, "An .mlir file's weights; default its llm.source");
  app.add_option("--quantize", command.quantize, "Quantize float matrices to this type");
  app.add_option("--cache-type-k", command.keyFormat, "The format of cached keys; default f16");
  app.add_option("--cache-type-v", command.valueFormat, "The format of cached values; default f16");
  app.add_option("-c,--ctx-size", command.contextLength, "Longest sequence; default the model's");
  app.add_flag("--prefix-lm", command.prefixLm, "Allow --span in a causal model");
}

static void addRequestFlags(CLI::App &app, Request &request) {
  app.add_option("--tokens", request.tokens, "Token ids, comma-separated")
      ->required()
      ->delimiter(',')
      ->allow_extra_args(false);
  app.add_option("--span", "A:B: tokens A to B-1 see each other; repeatable")
      ->take_all()
      ->each([&](const std::string &text) { request.spans.push_back(parseSpan(text)); });
  app.add_flag("--round-cache", request.roundCache, "Round keys and values to the cache's formats");
  app.add_flag_callback(
      "--fnuz", [&] { request.fp8Flavour = Fp8Flavour::Fnuz; },
      "Round an fp8 cache as gfx942 does");
}

int main(int argc, char **argv) try {
  Command command;
  CLI::App app("Computes a model's logits on the CPU, in plain float arithmetic.");
  addModelFlags(app, command);
  addRequestFlags(app, command.request);
  app.add_option("--logits", command.logits, "Write f32 logits of every position to this .npy file")
      ->required();
  app.add_option("--checkpoints", command.checkpointFolder,
                 "Write each llm.checkpoint to NAME.npy in this folder");
  app.add_option("--save-module", command.savedModule, "Write the module that was evaluated");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError &error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  // A format that was asked for must show in the result.
  command.request.roundCache |= !command.keyFormat.empty() || !command.valueFormat.empty();

  ingot::Status status = runCommand(command);
  if (!status)
    fmt::print(stderr, "error: {}\n", status.error().message);
  return status ? 0 : 1;
} catch (const std::exception &error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
