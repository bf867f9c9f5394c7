#include "compiler/onnx/ImportOnnx.h"

#include "compiler/onnx/Branches.h"
#include "compiler/onnx/Structure.h"

#include <mlir/IR/Verifier.h>
#include <mlir/Pass/PassManager.h>
#include <mlir/Transforms/Passes.h>

using namespace mlir;
using namespace ingot::graph;
namespace fs = std::filesystem;

namespace ingot::onnx {
namespace {

constexpr int64_t newestOpset = 29;
/// Covers subgraphs that are handed to functions, which `checkOps` cannot follow.
constexpr int maxCallDepth = 64;
constexpr int64_t maxImportedNodes = 400'000;
constexpr size_t maxImportedBytes = 128 << 20;

/// The names of a graph, a subgraph or one call of a function.
struct Scope {
  /// Only a subgraph sees outer names.
  Scope *outer = nullptr;
  int depth = 0;
  int64_t opset = 0;
  /// The calls that lead here.
  std::string path;
  /// The attributes of the call.
  BoundAttributes attributes;
  llvm::StringMap<Value> values;
  /// Imported at their first use.
  llvm::StringMap<const StoredTensor *> initializers;
};

Result<int64_t> defaultOpset(const Opsets &opsets, int64_t otherwise) {
  auto found = opsets.find("");
  int64_t opset = found == opsets.end() ? otherwise : found->second;
  if (opset > newestOpset)
    return fail("uses opset {}, but the newest one supported is {}", opset, newestOpset);
  return opset;
}

BoundAttributes bindAttributes(const Attributes &attributes, const Scope &scope) {
  BoundAttributes bound;
  for (const auto &[name, attribute] : attributes) {
    const auto *reference = std::get_if<Attribute::Reference>(&attribute.value);
    if (!reference)
      bound[name] = &attribute;
    else if (auto given = scope.attributes.find(reference->name); given != scope.attributes.end())
      bound[name] = given->second;
  }
  return bound;
}

/// About what a node's names and lists take, each time that a call repeats them.
size_t bytesOf(const NodeDefinition &node, const BoundAttributes &attributes, const Scope &scope) {
  size_t bytes = scope.path.size() + node.label().size();
  for (const std::string &name : llvm::concat<const std::string>(node.inputs, node.outputs))
    bytes += sizeof(std::string) + name.size();
  for (const auto &[name, attribute] : attributes) {
    bytes += sizeof(std::string) + name.size();
    std::visit(
        [&](const auto &value) {
          if constexpr (requires { std::span(value); })
            bytes += std::span(value).size_bytes();
        },
        attribute->value);
  }
  return bytes;
}

void removeDeadOps(ModuleOp module) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(findGraph(module).front())))
    if (isOpTriviallyDead(&op))
      op.erase();
}

class Importer {
public:
  Importer(MLIRContext &context, const ModelFile &file)
      : file(file), import{.builder = graph::Builder(UnknownLoc::get(&context), &context),
                           .dequantized = DenseMap<Value, Dequantized>()} {}

  Result<GraphModel> run(RefineInputs refineInputs) {
    INGOT_ASSIGN(std::vector<Input> inputs, describeInputs());
    if (refineInputs)
      import.purpose = refineInputs(inputs);

    graph::Builder &builder = import.builder;
    import.model.module = ModuleOp::create(builder.getLoc());
    import.model.inputs = file.files;
    builder.setInsertionPointToStart(import.model.module->getBody());
    auto types = llvm::map_to_vector(inputs, [](const Input &input) { return Type(input.type); });
    auto function = func::FuncOp::create(builder, functionName, builder.getFunctionType(types, {}));
    builder.setInsertionPointToStart(function.addEntryBlock());

    Scope scope;
    INGOT_ASSIGN(scope.opset, defaultOpset(file.opsets, newestOpset));
    for (auto [index, input] : llvm::enumerate(inputs)) {
      function.setArgAttr(index, nameAttribute, builder.getStringAttr(input.name));
      if (!scope.values.try_emplace(input.name, function.getArgument(index)).second)
        return fail("has two inputs called '{}'", input.name);
      if (input.value)
        scope.values[input.name] =
            builder.fill(builder.dim(*input.value), input.type.getElement(), input.type.getShape());
    }
    INGOT_ASSIGN(Values outputs, importBody(file.graph, scope));
    if (outputs.empty() || llvm::is_contained(outputs, Value()))
      return fail("has no outputs, or one with no name");

    func::ReturnOp::create(builder, outputs);
    function.setType(builder.getFunctionType(types, ValueRange(outputs).getTypes()));
    for (auto [index, name] : llvm::enumerate(file.graph.outputs))
      function.setResultAttr(index, nameAttribute, builder.getStringAttr(name));
    removeDeadOps(*import.model.module);
    return std::move(import.model);
  }

private:
  Result<std::vector<Input>> describeInputs() {
    llvm::StringSet<> initialized;
    for (const StoredTensor &tensor : file.graph.initializers)
      initialized.insert(tensor.name);
    std::vector<Input> inputs;
    for (const InputDefinition &input : file.graph.inputs) {
      if (initialized.contains(input.name))
        continue;
      if (!input.shape)
        return fail("the input '{}' is not a tensor of known rank", input.name);
      if (std::ssize(*input.shape) > maxRank)
        return fail("the input '{}' has more axes than the limit of {}", input.name, maxRank);
      DataType stored = dataType(input.type);
      if (stored.bits < 8 || stored.name == "double")
        return fail("the input '{}' is {}, which is not supported", input.name, stored.name);
      Shape shape;
      for (auto [axis, size] : llvm::enumerate(*input.shape)) {
        const auto *name = std::get_if<std::string>(&size);
        if (!name && std::get<int64_t>(size) > maxElements)
          return fail("the input '{}' has an axis longer than {}", input.name, maxElements);
        bool unnamed = name && (name->empty() || *name == "?");
        shape.push_back(!name
                            ? import.builder.dim(std::get<int64_t>(size))
                            : symbolDim(import.builder.getContext(),
                                        unnamed ? fmt::format("{}.{}", input.name, axis) : *name));
      }
      inputs.push_back(
          {input.name, graph::TensorType::get(shape, *import.elementType(input.type))});
    }
    return inputs;
  }

  Result<Value> lookUp(const std::string &name, Scope &scope) {
    if (name.empty())
      return Value();
    if (auto found = scope.values.find(name); found != scope.values.end())
      return found->second;
    if (const StoredTensor *tensor = scope.initializers.lookup(name)) {
      Result<Value> constant = import.constant(*tensor, name);
      if (!constant)
        return fail("the initializer '{}': {}", name, constant.error().message);
      return scope.values[name] = *constant;
    }
    if (scope.outer)
      return lookUp(name, *scope.outer);
    return fail("'{}' is no input, initializer or output of a node", name);
  }

  Result<Values> lookUp(ArrayRef<std::string> names, Scope &scope) {
    Values values;
    for (const std::string &name : names) {
      INGOT_ASSIGN(values.emplace_back(), lookUp(name, scope));
    }
    return values;
  }

  Result<Values> importBody(const GraphDefinition &graph, Scope &scope) {
    if (scope.depth > maxCallDepth)
      return fail("calls nest deeper than the limit of {}", maxCallDepth);
    for (const StoredTensor &tensor : graph.initializers) {
      INGOT_TRY(charge(sizeof(std::string) + tensor.name.size()));
      scope.initializers[tensor.name] = &tensor;
    }
    for (const InputDefinition &input : graph.inputs)
      INGOT_TRY(charge(sizeof(std::string) + input.name.size()));
    for (const std::string &name : graph.outputs)
      INGOT_TRY(charge(sizeof(std::string) + name.size()));
    INGOT_ASSIGN(std::vector<const NodeDefinition *> nodes, sortNodes(graph));
    for (const NodeDefinition *node : nodes)
      if (Status status = importNode(*node, scope); !status)
        return fail("the {} node '{}': {}", node->type, node->label(), status.error().message);
    return lookUp(ArrayRef(graph.outputs), scope);
  }

  Status charge(size_t bytes) {
    importedBytes += bytes;
    if (importedBytes > maxImportedBytes)
      return fail("calls expand to more names and lists than the limit of {} MiB",
                  maxImportedBytes >> 20);
    return {};
  }

  Status importNode(const NodeDefinition &definition, Scope &scope) {
    if (++importedNodes > maxImportedNodes)
      return fail("calls expand to more nodes than the limit of {}", maxImportedNodes);
    BoundAttributes attributes = bindAttributes(definition.attributes, scope);
    INGOT_TRY(charge(bytesOf(definition, attributes, scope)));
    graph::Builder &builder = import.builder;
    builder.setLoc(NameLoc::get(builder.getStringAttr(scope.path + definition.label())));
    INGOT_ASSIGN(Values inputs, lookUp(ArrayRef(definition.inputs), scope));
    Node node(import, definition, scope.opset, inputs, std::move(attributes));

    const OpImporter *op = findOp(definition.domain, definition.type);
    Result<Values> outputs = op                 ? buildOp(*op, node)
                             : isIf(definition) ? inlineIf(node, scope)
                                                : inlineCall(node, scope);
    if (builder.error) {
      failedToFit = true;
      return fail("{}", *std::exchange(builder.error, std::nullopt));
    }
    INGOT_TRY(outputs);
    for (auto [index, name] : llvm::enumerate(definition.outputs)) {
      if (name.empty())
        continue;
      if (index >= outputs->size() || !(*outputs)[index])
        return fail("its output '{}' is not supported", name);
      scope.values[name] = fold(builder, import.model.constants, (*outputs)[index]);
    }
    return {};
  }

  static Result<Values> buildOp(const OpImporter &op, Node &node) {
    for (size_t index = 0; index < std::max(op.required, node.inputs.size()); ++index) {
      if (!node.input(index) && (index < op.required || op.mostInputs == anyNumber))
        return fail("it lacks input {}", index);
      if (node.input(index) && index >= op.mostInputs)
        return fail("its input {} ('{}') is not supported", index, node.definition.inputs[index]);
    }
    INGOT_ASSIGN(Values outputs, op.build(node));
    INGOT_TRY(node.checkAttributes());
    return outputs;
  }

  Result<Values> inlineCall(Node &node, Scope &caller) {
    const FunctionDefinition *function = file.functionOf(node.definition);
    if (!function)
      return fail("the op is not supported");
    if (node.inputs.size() > function->body.inputs.size())
      return fail("it has {} inputs, but the function takes {}", node.inputs.size(),
                  function->body.inputs.size());
    Scope scope = {.depth = caller.depth + 1,
                   .path = caller.path + node.definition.label() + "/",
                   .attributes = bindAttributes(node.definition.attributes, caller)};
    INGOT_ASSIGN(scope.opset, defaultOpset(function->opsets, caller.opset));
    for (const auto &[name, attribute] : function->defaults)
      scope.attributes.try_emplace(name, &attribute);
    for (auto [index, input] : llvm::enumerate(function->body.inputs))
      scope.values[input.name] = node.input(index);
    return importBody(function->body, scope);
  }

  /// A condition that is known picks its branch.
  Result<Values> inlineIf(Node &node, Scope &outer) {
    auto branch = [&](bool isFirst) -> Result<Values> {
      std::string_view name = isFirst ? "then_branch" : "else_branch";
      const auto *graph = node.find<std::shared_ptr<GraphDefinition>>(name);
      if (!graph)
        return fail("it has no {}", name);
      Scope scope = {&outer, outer.depth + 1, outer.opset, outer.path, outer.attributes};
      return importBody(**graph, scope);
    };
    if (!node.input(0))
      return fail("it lacks its condition");
    Value condition = node.builder.reshape(node.input(0), {});
    if (std::optional<double> known = filledNumber(condition))
      return branch(*known != 0);
    return importBranches(import, condition, [&](bool isFirst) -> Result<BranchBody> {
      Result<Values> outputs = branch(isFirst);
      if (!outputs && std::exchange(failedToFit, false) && !import.isDecoder())
        return BranchBody{.misfit = outputs.error().message};
      return outputs.map([](const Values &values) { return BranchBody{.outputs = values}; });
    });
  }

  const ModelFile &file;
  Import import;
  int64_t importedNodes = 0;
  size_t importedBytes = 0;
  /// Whether the error that is being returned is about operands that their op cannot take.
  bool failedToFit = false;
};

Result<GraphModel> importFile(MLIRContext &context, const fs::path &path, RefineInputs refine) {
  INGOT_ASSIGN(ModelFile file, readModelFile(path));
  INGOT_TRY(checkOps(file));
  INGOT_ASSIGN(GraphModel model, Importer(context, file).run(refine));

  std::string problem;
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &diagnostic) {
    problem =
        fmt::format("the node '{}': {}", describe(diagnostic.getLocation()), diagnostic.str());
  });
  PassManager passes(&context);
  passes.addPass(createCSEPass());
  if (failed(verify(*model.module)) || failed(passes.run(*model.module)))
    return fail("{}", problem);

  llm::LlmDialect::NameAttrHelper(&context).setAttr(
      *model.module, StringAttr::get(&context, path.stem().string()));
  llm::LlmDialect::ArchitectureAttrHelper(&context).setAttr(*model.module,
                                                            StringAttr::get(&context, "onnx"));
  return model;
}

} // namespace

Result<GraphModel> importOnnx(MLIRContext &context, const fs::path &path,
                              RefineInputs refineInputs) {
  context.loadDialect<GraphDialect>();
  return importFile(context, path, refineInputs).map_error([&](const Error &error) {
    bool named = error.message.starts_with("cannot open");
    return named ? error : Error{fmt::format("{}: {}", path.string(), error.message)};
  });
}

fs::path folderWith(const fs::path &model, std::string_view file) {
  fs::path folder = fs::absolute(model).lexically_normal().parent_path();
  std::error_code absent;
  if (!fs::exists(folder / file, absent) &&
      StringRef(folder.filename().native()).equals_insensitive("onnx"))
    folder = folder.parent_path();
  return fs::exists(folder / file, absent) ? folder : fs::path();
}

} // namespace ingot::onnx
