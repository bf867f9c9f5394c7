// Reads a kernel's statements, and keeps the names that they declare.
#include "simulator/ptx/Decoder.h"

#include "simulator/ptx/Module.h"
#include "simulator/ptx/Thread.h"

#include <charconv>

namespace ingot::sim::ptx {
namespace {

constexpr uint32_t maxRegisters = 1 << 24;
constexpr size_t maxVariables = size_t{1} << (32 - variableShift);

struct Tables {
  Tables() {
    defineControl(general);
    defineConversions(general);
    defineIntegerArithmetic(general);
    defineMatrices(general);
    defineTransfers(general);
    defineFloatArithmetic(floats);
  }

  Definitions general;
  Definitions floats;
};

void (*findDefinition(std::string_view opcode))(Decoder &) {
  static const Tables tables;
  std::string_view name = opcode.substr(0, opcode.find('.'));
  const Type *type = findType(opcode.substr(opcode.rfind('.') + 1));
  if (auto found = tables.floats.find(name);
      type && type->isFloat() && found != tables.floats.end())
    return found->second;
  auto found = tables.general.find(name);
  if (found == tables.general.end())
    reject("unknown instruction");
  return found->second;
}

} // namespace

std::string describe(const Instruction &instruction) {
  std::string text;
  for (char letter : instruction.text)
    if (static_cast<unsigned char>(letter) > ' ')
      text += letter;
    else if (!text.ends_with(' '))
      text += ' ';
  return fmt::format("`{}` at line {}", text, instruction.line);
}

Decoder::Decoder(const Entry &entry) : tokens(entry.body), scopes(1) {
  for (const Declaration &variable : entry.module->variables())
    declare(variable);
  scopes.push_back({.parent = scope++});
  for (size_t index = 0; index < entry.parameters.size(); ++index)
    declare(entry.parameters[index], entry.arguments[index].offset);
}

Program Decoder::decode() try {
  size_t outside = scope;
  do
    readStatement();
  while (scope != outside);
  program.instructions.push_back(
      {.run = endThread, .line = instruction.line, .text = "}", .opcode = "ret"});
  resolveBranches();
  slots.assign();
  return std::move(program);
} catch (const Failure &cause) {
  reject("{}: {}", describe(instruction), cause.message);
}

void Decoder::readStatement() {
  instruction = {.line = tokens.line(), .text = tokens.peek()};
  if (tokens.take("{")) {
    scopes.push_back({.parent = scope});
    scope = scopes.size() - 1;
  } else if (tokens.take("}")) {
    scope = scopes[scope].parent;
  } else if (tokens.peek() == ".loc") {
    tokens.skipLine();
  } else if (tokens.take(".pragma")) {
    tokens.skipStatement();
  } else if (tokens.take(".reg")) {
    readRegisters();
  } else if (std::optional<Declaration> variable = readDeclaration(tokens)) {
    if (variable->space == Space::Param)
      reject("the simulator runs no calls of functions");
    declare(*variable);
    tokens.expect(";");
  } else if (Tokens ahead = tokens; ahead.next(), ahead.take(":")) {
    bool isTable = ahead.take(".branchtargets");
    define(tokens.peek(), {isTable ? Symbol::Table : Symbol::Label,
                           static_cast<uint32_t>(program.instructions.size())});
    slots.noteLabel();
    tokens = ahead;
    if (isTable)
      readBranchTargets();
  } else {
    readInstruction();
  }
}

void Decoder::readRegisters() {
  std::string_view type = tokens.next();
  if (!findType(type.substr(1)))
    reject("unknown type '{}'", type);
  do {
    std::string_view name = tokens.next();
    uint64_t count = 0;
    if (tokens.take("<")) {
      count = tokens.integer();
      tokens.expect(">");
    }
    if (count >= maxRegisters - registerCount)
      reject("the kernel declares more than {} registers", maxRegisters);
    define(name, {Symbol::Registers, registerCount, static_cast<uint32_t>(count), type == ".pred"});
    registerCount += count + 1;
  } while (tokens.take(","));
  tokens.expect(";");
}

void Decoder::readInstruction() {
  instruction.text = tokens.statement();
  hasGuard = tokens.take("@");
  if (hasGuard) {
    instruction.isGuardNegated = tokens.take("!");
    useRegister(tokens.next(), Slots::guardPosition, /*defines=*/false);
  }
  instruction.opcode = tokens.next();
  modifiers.clear();
  for (std::string_view rest = instruction.opcode; rest.find('.') != std::string_view::npos;) {
    rest.remove_prefix(rest.find('.') + 1);
    modifiers.push_back(rest.substr(0, rest.find('.')));
  }
  operandCount = addressCount = 0;
  needsComma = false;

  findDefinition(instruction.opcode)(*this);
  if (!modifiers.empty())
    reject("unknown modifier .{}", modifiers.front());
  tokens.expect(";");
  program.instructions.push_back(instruction);
}

void Decoder::readBranchTargets() {
  instruction.run = takeBranch;
  instruction.opcode = "bra";
  size_t first = program.instructions.size();
  program.instructions.push_back(instruction);
  do {
    branches.push_back({static_cast<uint32_t>(program.instructions.size()), scope, tokens.next()});
    program.instructions.push_back(instruction);
  } while (tokens.take(","));
  tokens.expect(";");
  program.instructions[first].offsets[0] = program.instructions.size() - first;
}

void Decoder::resolveBranches() {
  for (const Branch &branch : branches) {
    instruction = program.instructions[branch.instruction];
    const Symbol *target = find(branch.label, branch.scope);
    if (!target || target->kind != branch.kind)
      reject("there is no {} {}", branch.kind == Symbol::Label ? "label" : "list of targets",
             branch.label);
    program.instructions[branch.instruction].offsets[0] = target->index - branch.instruction;
  }
}

void Decoder::define(std::string_view name, Symbol symbol) {
  if (!scopes[scope].symbols.emplace(name, symbol).second)
    reject("{} is declared twice", name);
}

void Decoder::declare(const Declaration &declaration, uint32_t parameterOffset) {
  define(declaration.name, {Symbol::Memory, static_cast<uint32_t>(declared.size())});
  declared.push_back({declaration, parameterOffset});
}

const Decoder::Symbol *Decoder::find(std::string_view name, size_t from) const {
  for (;; from = scopes[from].parent) {
    if (auto found = scopes[from].symbols.find(name); found != scopes[from].symbols.end())
      return &found->second;
    if (from == 0)
      return nullptr;
  }
}

std::optional<Decoder::Symbol> Decoder::findRegister(std::string_view name) const {
  if (const Symbol *symbol = find(name, scope); symbol && symbol->count == 0)
    return symbol->kind == Symbol::Registers ? std::optional(*symbol) : std::nullopt;
  size_t stem = name.find_last_not_of("0123456789") + 1;
  uint32_t number = maxRegisters;
  std::from_chars(name.data() + stem, name.data() + name.size(), number);
  const Symbol *family = find(name.substr(0, stem), scope);
  if (!family || number >= family->count)
    return std::nullopt;
  return Symbol{Symbol::Registers, family->index + number, 0, family->isPredicate};
}

/// A variable of the module takes room only in the kernels that name it.
uint32_t Decoder::addressOf(Declared &variable) {
  if (variable.address != 0)
    return variable.address;
  const Declaration &declaration = variable.declaration;
  bool isDynamic = declaration.space == Space::Shared && declaration.bytes == 0;
  // All the dynamic arrays are the same memory.
  for (const Variable &other : program.variables)
    if (isDynamic && other.space == Space::Shared && other.bytes == 0)
      return variable.address = other.address;
  if (program.variables.size() == maxVariables)
    reject("the kernel has more than {} variables", maxVariables - 1);

  auto append = [&](uint32_t &end) {
    end = alignedUp(end, declaration.alignment) + declaration.bytes;
    return end - declaration.bytes;
  };
  uint32_t offset = variable.parameterOffset;
  if (declaration.space == Space::Shared) {
    offset = isDynamic ? 0 : append(program.sharedBytes);
  } else if (declaration.space == Space::Local) {
    offset = append(program.localBytes);
    if (program.localBytes > maxVariableBytes)
      reject("the kernel has more than {} bytes of local memory", maxVariableBytes);
  } else if (declaration.space != Space::Param) {
    offset = program.constants.size();
    program.constants.insert(program.constants.end(), declaration.initial.begin(),
                             declaration.initial.end());
    program.constants.resize(offset + declaration.bytes);
  }
  variable.address = (program.variables.size() << variableShift) + declaration.alignment;
  program.variables.push_back(
      {declaration.name, declaration.space, variable.address, declaration.bytes, offset});
  return variable.address;
}

} // namespace ingot::sim::ptx
