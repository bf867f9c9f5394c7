#include "codegen/configure/Choice.h"

#include <llvm/ADT/StringExtras.h>

using namespace mlir;

namespace ingot::kernel {

static SmallVector<std::string> sortedFields(StringRef shape) {
  SmallVector<StringRef> words;
  llvm::SplitString(shape, words);
  SmallVector<std::string> fields;
  for (StringRef word : words)
    fields.push_back(word.lower());
  llvm::sort(fields);
  return fields;
}

std::string nameOfShape(Attribute shape) {
  std::string text;
  llvm::raw_string_ostream(text) << shape;
  std::string name = StringRef(text).split('<').second.drop_back().str();
  std::erase(name, ' ');
  std::ranges::replace(name, ',', ' ');
  return name;
}

const Choice *Choice::findIn(ArrayRef<Choice> choices) const {
  for (const Choice &other : choices)
    if (other.target == target && other.problem == problem)
      return &other;
  return nullptr;
}

std::string Choice::asOption() const { return problem + ": " + nameOfShape(shape); }

std::optional<Choice> Choice::withFewerRegisters() const {
  // Each step costs a build, and the estimates are not so exact that a small one would help.
  constexpr double clearlyFewer = 0.9;
  double pressure = std::ranges::find(candidates, shape, &Candidate::shape)->pressure;
  for (double limit : {clearlyFewer * pressure, pressure})
    for (const Candidate &candidate : candidates)
      if (candidate.pressure < limit)
        return Choice{target, problem, candidates, candidate.shape};
  return std::nullopt;
}

Result<Choice> parseChoice(const Tuner &tuner, StringRef problem, StringRef shape) {
  INGOT_ASSIGN(Problem parsed, parseProblem(problem, tuner.context));
  Candidates candidates = tuner.candidates(parsed);
  SmallVector<std::string> wanted = sortedFields(shape), names;
  for (const Candidate &candidate : candidates)
    if (sortedFields(names.emplace_back(nameOfShape(candidate.shape))) == wanted)
      return Choice{&tuner.target, nameOfProblem(parsed), candidates, candidate.shape};
  return fail("{:?} is no candidate for '{}' on {}; those are {}", shape.trim().str(),
              nameOfProblem(parsed), tuner.target.name, llvm::join(names, ", "));
}

Result<Choice> parseChoice(const Tuner &tuner, StringRef option) {
  auto [problem, shape] = option.split(':');
  return parseChoice(tuner, problem, shape);
}

std::optional<Choice> choiceOf(FuncOp kernel, const Target &target) {
  auto config = kernel->getAttrOfType<ConfigAttr>(configAttribute);
  if (!config)
    return std::nullopt;
  // A problem too large for any file to name keeps its first candidate.
  Result<Choice> choice = parseChoice({kernel.getContext(), target}, config.getProblem(),
                                      nameOfShape(config.getShape()));
  return choice ? std::optional(*choice) : std::nullopt;
}

} // namespace ingot::kernel
