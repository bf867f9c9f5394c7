// The definitions of all instructions, by mnemonic.
#pragma once

#include "simulator/decode/Binder.h"

#include <functional>

namespace ingot::sim {

/// Emits what a statement does.
using Definition = std::function<void(Binder &)>;

/// The table has no notion of generations: LLVM's disassembler refuses what a processor lacks.
class Table {
public:
  /// `names` are the instruction's mnemonics in all generations, with spaces between.
  void define(std::string_view names, const Definition &definition);
  /// The same, with `infix` in place of each `*`.
  void define(std::string_view names, std::string_view infix, const Definition &definition);

  const Definition *find(std::string_view mnemonic) const;

private:
  std::map<std::string, Definition, std::less<>> definitions;
};

/// Faults on an unknown mnemonic.
const Definition &findDefinition(std::string_view mnemonic);

void defineCompares(Table &table);
void defineControl(Table &table);
void defineConversions(Table &table);
void defineCrossLane(Table &table);
void defineGlobalMemory(Table &table);
void defineLocalMemory(Table &table);
void defineMatrix(Table &table);
void definePacked(Table &table);
void defineScalar(Table &table);
void defineVectorFloat(Table &table);
void defineVectorInteger(Table &table);

} // namespace ingot::sim
