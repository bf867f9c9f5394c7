// Collects the definitions of every instruction family.
#include "simulator/instructions/Table.h"

#include "simulator/machine/Fault.h"

#include <llvm/ADT/StringExtras.h>

#include <cassert>

namespace ingot::sim {

void Table::define(std::string_view names, const Definition &definition) {
  define(names, "", definition);
}

void Table::define(std::string_view names, std::string_view infix, const Definition &definition) {
  for (llvm::StringRef pattern : llvm::split(names, ' ')) {
    std::string name = llvm::join(llvm::split(pattern, '*'), infix);
    [[maybe_unused]] bool isNew = definitions.try_emplace(name, definition).second;
    assert(isNew && "an instruction is defined twice");
  }
}

const Definition *Table::find(std::string_view mnemonic) const {
  auto entry = definitions.find(mnemonic);
  return entry == definitions.end() ? nullptr : &entry->second;
}

const Definition &findDefinition(std::string_view mnemonic) {
  // Never destroyed: a host program may launch kernels while it exits.
  static const Table *table = [] {
    auto *all = new Table;
    for (auto defineFamily : {defineCompares, defineControl, defineConversions, defineCrossLane,
                              defineGlobalMemory, defineLocalMemory, defineMatrix, definePacked,
                              defineScalar, defineVectorFloat, defineVectorInteger})
      defineFamily(*all);
    return all;
  }();

  constexpr std::string_view dual = "v_dual_";
  const Definition *definition =
      mnemonic.starts_with(dual) ? table->find(fmt::format("v_{}", mnemonic.substr(dual.size())))
                                 : table->find(mnemonic);
  if (!definition)
    fault("unknown instruction: the simulator does not implement {}", mnemonic);
  return *definition;
}

} // namespace ingot::sim
