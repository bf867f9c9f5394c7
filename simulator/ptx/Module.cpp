// Reads a module's header, its variables and the signatures of its kernels.
#include "simulator/ptx/Module.h"

#include "simulator/ptx/Decoder.h"

#include <charconv>

namespace ingot::sim::ptx {
namespace {

constexpr uint32_t maxBlockThreads = 1024;
/// From PTX 8.1 on.
constexpr uint32_t maxParameterBytes = 32764;

/// A GPU runs the PTX of its own generation and of earlier ones.
void readHeader(Tokens &tokens) {
  tokens.expect(".version");
  tokens.next();
  tokens.expect(".target");
  std::string_view target = tokens.next();
  unsigned generation = 0;
  if (target.starts_with("sm_"))
    std::from_chars(target.data() + 3, target.data() + target.size(), generation);
  if (generation < 20 || generation > 90)
    reject("the target is {}, but the GPU is sm_90", target);
  if (tokens.take(","))
    tokens.expect("debug");
  tokens.expect(".address_size");
  tokens.expect("64");
}

std::array<uint32_t, 3> readBlockShape(Tokens &tokens) {
  std::array<uint32_t, 3> shape = {1, 1, 1};
  for (uint32_t &extent : shape) {
    extent = std::min<uint64_t>(tokens.integer(), maxBlockThreads);
    if (!tokens.take(","))
      break;
  }
  return shape;
}

void readParameter(Tokens &tokens, Entry &entry) {
  std::optional<Declaration> declared = readDeclaration(tokens);
  if (!declared || declared->space != Space::Param || declared->bytes == 0)
    reject("expected a parameter of kernel '{}'", entry.name);
  uint32_t offset = alignedUp(entry.explicitBytes, declared->alignment);
  // nvcc does not mark pointers.
  bool mayBePointer = declared->bytes == sizeof(uint64_t);
  entry.arguments.push_back({offset, declared->bytes, mayBePointer ? "global_buffer" : "by_value"});
  entry.explicitBytes = offset + declared->bytes;
  if (entry.explicitBytes > maxParameterBytes)
    reject("the parameters of kernel '{}' pass {} bytes", entry.name, maxParameterBytes);
  entry.parameters.push_back(std::move(*declared));
}

} // namespace

void Module::readEntry(Tokens &tokens) {
  std::string_view name = tokens.next();
  if (findKernel(name))
    reject("kernel '{}' is defined twice", name);
  Entry &entry = entries.emplace_back();
  entry.name = name;
  entry.module = this;
  entry.maxWorkgroupSize = maxBlockThreads;
  if (tokens.take("(") && !tokens.take(")")) {
    do
      readParameter(tokens, entry);
    while (tokens.take(","));
    tokens.expect(")");
  }
  while (tokens.peek() != "{") {
    if (tokens.take(".maxntid")) {
      auto [x, y, z] = readBlockShape(tokens);
      entry.maxWorkgroupSize = x * y * z;
    } else if (tokens.take(".reqntid")) {
      entry.requiredBlock = readBlockShape(tokens);
    } else if (tokens.take(".minnctapersm") || tokens.take(".maxnreg")) {
      tokens.integer();
    } else {
      reject("kernel '{}' has the unknown directive '{}'", name, tokens.peek());
    }
  }
  entry.body = tokens;
  tokens.skipStatement();
}

void Module::read(Tokens &tokens) {
  readHeader(tokens);
  while (!tokens.peek().empty()) {
    if (tokens.take(".visible") || tokens.take(".weak") || tokens.take(".extern"))
      continue;
    if (tokens.take(".entry")) {
      readEntry(tokens);
    } else if (tokens.peek() == ".file") {
      tokens.skipLine();
    } else if (tokens.take(".section") || tokens.take(".pragma") || tokens.take(".func")) {
      // A kernel that calls a function is refused for its `call`.
      tokens.skipStatement();
    } else if (std::optional<Declaration> declared = readDeclaration(tokens)) {
      declarations.push_back(std::move(*declared));
      tokens.expect(";");
    } else {
      reject("unknown directive '{}'", tokens.peek());
    }
  }
}

Expected<std::unique_ptr<Module>> Module::load(std::string text) {
  auto module = std::make_unique<Module>();
  module->text = std::move(text);
  Tokens tokens(module->text);
  try {
    module->read(tokens);
  } catch (const Failure &cause) {
    return failure(cause.kind, "line {}: {}", tokens.line(), cause.message);
  }
  return module;
}

const Entry *Module::findKernel(std::string_view name) const {
  for (const Entry &entry : entries)
    if (entry.name == name)
      return &entry;
  return nullptr;
}

Expected<const Program *> Entry::decoded() const try {
  if (!decodedBody)
    decodedBody = std::make_unique<Program>(Decoder(*this).decode());
  return decodedBody.get();
} catch (const Failure &cause) {
  return tl::unexpected(cause);
}

} // namespace ingot::sim::ptx
