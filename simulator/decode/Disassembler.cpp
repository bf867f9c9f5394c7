// Drives LLVM's disassembler through its C interface.
#include "simulator/decode/Disassembler.h"

#include "simulator/machine/Fault.h"

#include <llvm-c/Disassembler.h>
#include <llvm-c/Target.h>
#include <llvm/ADT/StringRef.h>

#include <algorithm>
#include <cstring>
#include <mutex>

namespace ingot::sim {
namespace {

using Context = std::unique_ptr<void, decltype(&LLVMDisasmDispose)>;

Context createContext(const Kernel &kernel) {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUDisassembler();
  });

  const Processor &processor = kernel.owner->processor();
  std::string features = fmt::format("+wavefrontsize{}", kernel.waveSize);
  // Without this, some processors print a 16-bit operand as its whole register.
  if (processor.family == Family::RDNA3 || processor.family == Family::RDNA4)
    features += ",+real-true16";
  Context context(LLVMCreateDisasmCPUFeatures("amdgcn-amd-amdhsa",
                                              std::string(processor.name).c_str(), features.c_str(),
                                              nullptr, 0, nullptr, nullptr),
                  LLVMDisasmDispose);
  if (!context)
    fault("this build of LLVM cannot disassemble {} code", processor.name);
  return context;
}

} // namespace

std::vector<DisassembledLine> disassemble(const Kernel &kernel, CodeRange range) {
  Context context = createContext(kernel);
  std::vector<uint8_t> code(range.bytes);
  std::memcpy(code.data(), kernel.owner->loadedImage().data() + range.offset, range.bytes);

  std::vector<DisassembledLine> lines;
  for (size_t position = 0; position < code.size();) {
    size_t remaining = code.size() - position;
    DisassembledLine line{.address = range.offset + position};
    std::memcpy(&line.firstWord, &code[position], std::min(remaining, sizeof line.firstWord));
    char text[512];
    line.bytes = LLVMDisasmInstruction(context.get(), &code[position], remaining, line.address,
                                       text, sizeof text);
    if (line.bytes == 0)
      fault("the word {:#010x} at +{:#x} is not an instruction of {}", line.firstWord, position,
            kernel.owner->processor().name);
    line.text = llvm::StringRef(text).trim();
    position += line.bytes;
    lines.push_back(std::move(line));
  }
  return lines;
}

} // namespace ingot::sim
