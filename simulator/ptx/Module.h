// Loads a module of PTX text.
#pragma once

#include "simulator/CodeObject.h"
#include "simulator/ptx/Program.h"

#include <deque>

namespace ingot::sim::ptx {

class Module;

/// Of `Kernel`, it has the name, the arguments and the largest workgroup.
struct Entry : Kernel {
  /// Decodes the body at the first call. It fails for any instruction that the simulator lacks.
  Expected<const Program *> decoded() const;

  const Module *module = nullptr;
  std::vector<Declaration> parameters;
  /// From `.reqntid`.
  std::optional<std::array<uint32_t, 3>> requiredBlock;
  /// At the opening brace.
  Tokens body;

private:
  mutable std::unique_ptr<Program> decodedBody;
};

class Module {
public:
  static Expected<std::unique_ptr<Module>> load(std::string text);

  /// Null for an unknown name.
  const Entry *findKernel(std::string_view name) const;
  const std::vector<Declaration> &variables() const { return declarations; }

private:
  void read(Tokens &tokens);
  void readEntry(Tokens &tokens);

  std::string text;
  std::deque<Entry> entries;
  std::vector<Declaration> declarations;
};

} // namespace ingot::sim::ptx
