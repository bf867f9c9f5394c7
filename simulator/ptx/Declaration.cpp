// Reads the declaration of a variable or a parameter.
#include "simulator/ptx/Declaration.h"

#include <bit>

namespace ingot::sim::ptx {
namespace {

constexpr std::string_view spaceNames[] = {"generic", "global", "shared",
                                           "local",   "const",  "param"};

uint32_t readAlignment(Tokens &tokens) {
  uint64_t alignment = tokens.integer();
  if (!std::has_single_bit(alignment) || alignment > maxAlignment)
    reject("the alignment is {}; expected a small power of two", alignment);
  return alignment;
}

std::vector<std::byte> readInitializer(Tokens &tokens, const Type &type) {
  std::vector<std::byte> bytes;
  bool isList = tokens.take("{");
  do {
    uint64_t bits = tokens.literal(type);
    for (unsigned index = 0; index < type.bytes(); ++index)
      bytes.push_back(static_cast<std::byte>(bits >> 8 * index));
  } while (isList && tokens.take(","));
  if (isList)
    tokens.expect("}");
  return bytes;
}

} // namespace

std::optional<Space> findSpace(std::string_view name) {
  for (size_t index = 1; index < std::size(spaceNames); ++index)
    if (name == spaceNames[index])
      return static_cast<Space>(index);
  return name == "shared::cta" ? std::optional(Space::Shared) : std::nullopt;
}

std::string_view nameOf(Space space) { return spaceNames[static_cast<size_t>(space)]; }

std::optional<Declaration> readDeclaration(Tokens &tokens) {
  std::string_view word = tokens.peek();
  std::optional<Space> space = word.starts_with('.') ? findSpace(word.substr(1)) : std::nullopt;
  if (!space)
    return std::nullopt;
  tokens.next();
  uint32_t alignment = tokens.take(".align") ? readAlignment(tokens) : 1;
  std::string_view typeName = tokens.next();
  const Type *type = findType(typeName.substr(1));
  if (!type || type->bytes() == 0)
    reject("expected a variable's type, found '{}'", typeName);
  // These describe what a parameter points to.
  if (tokens.take(".ptr")) {
    tokens.take(".global");
    if (tokens.take(".align"))
      readAlignment(tokens);
  }

  Declaration declared = {.name = tokens.next(),
                          .space = *space,
                          .alignment = std::max(alignment, type->bytes()),
                          .bytes = type->bytes()};
  while (tokens.take("[")) {
    uint64_t count = tokens.peek() == "]" ? 0 : tokens.integer();
    if (count > maxVariableBytes || declared.bytes * count > maxVariableBytes)
      reject("{} has more than {} bytes", declared.name, maxVariableBytes);
    declared.bytes *= count;
    tokens.expect("]");
  }
  if (tokens.take("="))
    declared.initial = readInitializer(tokens, *type);
  if (declared.initial.size() > declared.bytes)
    reject("{} has more values than elements", declared.name);
  return declared;
}

} // namespace ingot::sim::ptx
