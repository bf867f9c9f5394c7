#include "codegen/emit/KernelEmitter.h"

#include "codegen/emit/LowerScalars.h"
#include "codegen/emit/Passes.h"
#include "codegen/weights/Packing.h"

#include <llvm/ADT/StringExtras.h>
#include <mlir/Dialect/EmitC/IR/EmitC.h>
#include <mlir/IR/IRMapping.h>
#include <mlir/Transforms/RegionUtils.h>

#include <set>

using namespace mlir;

namespace ingot::kernel {
namespace {

/// The first of `name`, `name_2`, `name_3` and so on that is free, which it then takes.
std::string takeName(llvm::StringSet<> &taken, const Twine &name) {
  std::string free = name.str();
  for (int number = 2; !taken.insert(free).second; ++number)
    free = (name + "_" + Twine(number)).str();
  return free;
}

Type parameterType(Value parameter) {
  // A hook cannot be a template.
  if (auto tile = dyn_cast<TileType>(parameter.getType()); tile && tile.getElement().isF32())
    return emitc::OpaqueType::get(
        tile.getContext(),
        fmt::format("dev::Tile<{}>", cast<DeviceType>(tile.getLayout()).getSpelling()));
  auto type = dyn_cast<DeviceType>(parameter.getType());
  if (!type)
    return variableType(parameter.getType());
  std::string text = type.getSpelling();
  if (type.getPassing() == Passing::Restricted)
    text = fmt::format("{}{} *__restrict__", isWritten(parameter) ? "" : "const ", text);
  Type named = emitc::OpaqueType::get(type.getContext(), text);
  return type.getPassing() == Passing::Shared ? emitc::PointerType::get(named) : named;
}

/// What the functions of one kernel share.
struct KernelFile {
  void noteType(Type type) {
    auto defined = dyn_cast<DeviceType>(type);
    if (!defined)
      return;
    headers.try_emplace(defined.getHeader());
    for (const std::string &check : defined.getSizeChecks())
      checks.insert(check);
    // The dialect does not know how weights are packed.
    if (auto matrix = dyn_cast<MatrixType>(type)) {
      ArrayRef<int64_t> shape = matrix.getWeight().getShape().take_back(2);
      Tiling tiling = {matrix.getWeight().getFormat(), matrix.getScaled()};
      checks.insert(fmt::format("{}::bytes == {}", matrix.getMatrixSpelling(),
                                tiledBytes(tiling, shape[0], shape[1])));
    }
  }

  auto nameSetter() {
    return [this](Value value, StringRef name) { valueNames[value] = name.str(); };
  }

  FuncOp kernel;
  llvm::StringSet<> &functionNames;
  /// Each function comes once it is complete, so that callees come first.
  OpBuilder functions;
  /// The first has what scalar ops call.
  std::map<StringRef, StringRef> headers = {{"codegen/device/Floats.h", ""}};
  std::set<std::string> checks;
  SmallVector<std::string> descriptions;
  DenseMap<Value, std::string> valueNames = DenseMap<Value, std::string>();
  LogicalResult status = success();
};

/// Builds the function for a kernel, or for one of its hooks.
class FunctionEmitter final : public Emitter {
public:
  explicit FunctionEmitter(KernelFile &file)
      : file(file), builder(file.kernel.getLoc(), file.kernel.getContext()),
        deduced(builder.getType<emitc::OpaqueType>("auto")) {}

  void emitFunction(StringRef name, StringRef specifier, ValueRange captures, Block &body,
                    Pack pack = {}) {
    SmallVector<Value> parameters(captures);
    llvm::append_range(parameters, body.getArguments());
    auto yield = body.empty() ? YieldOp() : dyn_cast<YieldOp>(body.back());
    ValueRange yielded = yield ? ValueRange(yield.getValues()) : ValueRange();
    SmallVector<Type> results;
    if (!yielded.empty())
      results = {yielded.size() == 1 ? variableType(yielded[0].getType()) : deduced};

    auto function = emitc::FuncOp::create(
        builder, name,
        builder.getFunctionType(llvm::map_to_vector(parameters, parameterType), results));
    function.setSpecifiersAttr(builder.getStrArrayAttr(specifier));
    llvm::StringSet<> taken;
    for (auto [index, parameter] : llvm::enumerate(parameters)) {
      file.noteType(parameter.getType());
      std::string wanted = file.valueNames.lookup(parameter);
      function.setArgAttr(
          index, nameAttribute,
          builder.getStringAttr(takeName(taken, wanted.empty() ? "value" : wanted)));
    }
    builder.setInsertionPointToStart(function.addEntryBlock());
    variables.map(parameters, function.getArguments());

    emitOps(body);
    if (yielded.size() > 1 && !pack)
      file.status = yield.emitOpError("gives several values to a hook that takes one");
    if (succeeded(file.status)) {
      Value result = yielded.size() > 1 ? pack(*this, yielded)
                     : yielded.empty()  ? Value()
                                        : variables.lookup(yielded[0]);
      emitc::ReturnOp::create(builder, result);
    }
    file.functions.insert(function);
  }

  void call(const Twine &function, ValueRange arguments) override {
    emitc::CallOpaqueOp::create(builder, TypeRange(), function.str(), variablesOf(arguments));
  }

  Value compute(const Twine &function, ValueRange arguments, Type type = {}) override {
    return emitc::CallOpaqueOp::create(builder, type ? variableType(type) : deduced, function.str(),
                                       variablesOf(arguments))
        .getResult(0);
  }

  void define(Value result, Value variable) override { variables.map(result, variable); }

  std::string outline(Region &region) override { return emitHook(region, {}, {}); }

  Value hook(Region &region, Pack pack) override {
    SetVector<Value> captures;
    getUsedValuesDefinedAbove(region, captures);
    return compute(instance("bind", {emitHook(region, captures.getArrayRef(), pack)}),
                   captures.getArrayRef());
  }

  void runIf(Value condition, Region &region, ValueRange arguments) override {
    enter(region);
    variables.map(region.getArguments(), variablesOf(arguments));
    auto branch = emitc::IfOp::create(builder, variables.lookupOrDefault(condition),
                                      /*withElseRegion=*/false);
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(&branch.getThenRegion().front());
    builder.setInsertionPoint(emitc::YieldOp::create(builder));
    emitOps(region.front());
  }

  void require(const Twine &condition) override { file.checks.insert(condition.str()); }

private:
  SmallVector<Value> variablesOf(ValueRange values) {
    return llvm::map_to_vector(values,
                               [&](Value value) { return variables.lookupOrDefault(value); });
  }

  void enter(Region &region) {
    nameHookArguments(region, file.nameSetter());
    for (Type type : region.getArgumentTypes())
      file.noteType(type);
  }

  std::string emitHook(Region &region, ValueRange captures, Pack pack) {
    std::string name =
        takeName(file.functionNames, file.kernel.getSymName() + "_" + hookOf(region).name);
    enter(region);
    FunctionEmitter(file).emitFunction(name, "static INGOT_INLINE", captures, region.front(), pack);
    return name;
  }

  void emitOps(Block &block) {
    for (Operation &op : block) {
      if (failed(file.status) || isa<YieldOp>(op))
        return;
      builder.setLoc(op.getLoc());
      if (auto device = dyn_cast<DeviceOp>(op))
        emitDeviceOp(device);
      else if (isa_and_present<arith::ArithDialect, math::MathDialect>(op.getDialect()))
        copyScalarOp(op);
      else
        file.status = op.emitOpError("has no device code");
    }
  }

  void emitDeviceOp(DeviceOp op) {
    file.headers[op.getInfo().header] = op.getInfo().headerText;
    for (Type type : op->getResultTypes())
      file.noteType(type);
    nameResults(op, file.nameSetter());
    op.emit(*this);
    if (std::string text = op.describe();
        !text.empty() && !llvm::is_contained(file.descriptions, text))
      file.descriptions.push_back(text);
  }

  void copyScalarOp(Operation &op) {
    auto as = [&](Type type, Value value) {
      return value.getType() == type
                 ? value
                 : UnrealizedConversionCastOp::create(builder, type, value).getResult(0);
    };
    IRMapping operands;
    for (Value operand : op.getOperands())
      operands.map(operand, as(operand.getType(), variables.lookup(operand)));
    Operation *copy = builder.clone(op, operands);
    for (auto [result, copied] : llvm::zip(op.getResults(), copy->getResults()))
      define(result, as(variableType(result.getType()), copied));
  }

  KernelFile &file;
  ImplicitLocOpBuilder builder;
  Type deduced;
  IRMapping variables;
};

std::string specifiersOf(FuncOp kernel) {
  auto config = kernel->getAttrOfType<ConfigAttr>(configAttribute);
  auto matMul = dyn_cast_if_present<MatMulShapeAttr>(config ? config.getShape() : Attribute());
  return fmt::format("INGOT_KERNEL({}){}", kernel.getThreads(),
                     matMul && matMul.getCuMode() ? " INGOT_CU_MODE" : "");
}

} // namespace

LogicalResult emitKernel(FuncOp kernel, llvm::StringSet<> &functionNames) {
  ImplicitLocOpBuilder builder(kernel.getLoc(), kernel);
  auto result = emitc::FileOp::create(builder, kernel.getSymName());
  result->setAttr(roleAttribute, builder.getStringAttr(stringifyRole(kernel.getRole())));
  if (result.getBodyRegion().empty())
    result.getBodyRegion().emplaceBlock();
  Block *body = &result.getBodyRegion().front();

  KernelFile file = {kernel, functionNames, OpBuilder::atBlockEnd(body)};
  nameParameters(kernel.getRegion(), file.nameSetter());
  FunctionEmitter(file).emitFunction(kernel.getSymName(), specifiersOf(kernel), {},
                                     *kernel.getBody());

  builder.setInsertionPoint(&body->back());
  if (!file.descriptions.empty())
    emitc::VerbatimOp::create(builder, "// Fuses " + llvm::join(file.descriptions, ", ") + ".");
  builder.setInsertionPointToStart(body);
  for (auto [path, text] : file.headers) {
    auto include = emitc::IncludeOp::create(builder, path, /*is_standard_include=*/false);
    if (!text.empty())
      include->setAttr(textAttribute, builder.getStringAttr(text));
  }
  for (const std::string &check : file.checks)
    emitc::VerbatimOp::create(builder, "static_assert(" + check + ");");
  return file.status;
}

} // namespace ingot::kernel
