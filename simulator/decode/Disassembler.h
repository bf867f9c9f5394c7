// Turns machine code into text, with LLVM.
#pragma once

#include "simulator/CodeObject.h"

namespace ingot::sim {

struct DisassembledLine {
  uint64_t address = 0; ///< An offset into the loaded image.
  unsigned bytes = 0;
  uint32_t firstWord = 0;
  std::string text;
};

/// Faults on bytes that are no instruction of the kernel's processor.
std::vector<DisassembledLine> disassemble(const Kernel &kernel, CodeRange range);

} // namespace ingot::sim
