// Turns each kernel into EmitC functions that call the device library.
#include "codegen/emit/DeviceTypes.h"
#include "codegen/emit/LowerScalars.h"
#include "codegen/emit/Passes.h"

#include <llvm/ADT/TypeSwitch.h>
#include <mlir/Dialect/EmitC/IR/EmitC.h>
#include <mlir/IR/IRMapping.h>
#include <mlir/Transforms/RegionUtils.h>

using namespace mlir;

namespace ingot::kernel {

#define GEN_PASS_DEF_LOWERTOEMITC
#include "codegen/emit/Passes.h.inc"

namespace {

/// Builds the function for one region of a kernel, or for the kernel itself.
class FunctionEmitter {
public:
  /// Functions go before `kernel`, each once it is complete, so that callees come first.
  FunctionEmitter(FuncOp kernel, int &functionCount)
      : kernel(kernel), functionCount(functionCount), builder(kernel.getLoc(), kernel.getContext()),
        deduced(builder.getType<emitc::OpaqueType>("auto")) {}

  LogicalResult emit(StringRef name, StringRef specifier, ValueRange captures, Block &body) {
    SmallVector<Value> parameters(captures);
    llvm::append_range(parameters, body.getArguments());
    Operation *yield = body.empty() ? nullptr : dyn_cast<YieldOp>(body.back());
    SmallVector<Type> results;
    if (yield && yield->getNumOperands() > 0)
      results = {yield->getNumOperands() == 1 ? variableType(yield->getOperand(0).getType())
                                              : deduced};

    auto function = emitc::FuncOp::create(
        builder, name,
        builder.getFunctionType(llvm::map_to_vector(parameters, parameterType), results));
    function.setSpecifiersAttr(builder.getStrArrayAttr(specifier));
    function->setAttr(roleAttribute, builder.getStringAttr(stringifyRole(kernel.getRole())));
    builder.setInsertionPointToStart(function.addEntryBlock());
    values.map(parameters, function.getArguments());

    LogicalResult status = emitOps(body);
    if (succeeded(status))
      emitc::ReturnOp::create(builder, results.empty() ? Value() : yieldedValue(yield));
    OpBuilder(kernel).insert(function);
    return status;
  }

private:
  SmallVector<Value> operandsOf(Operation *op) {
    return llvm::map_to_vector(op->getOperands(),
                               [&](Value value) { return values.lookup(value); });
  }

  /// Only an attention's `ranges` region yields several values: three for each range.
  Value yieldedValue(Operation *yield) {
    SmallVector<Value> operands = operandsOf(yield), ranges;
    if (operands.size() == 1)
      return operands[0];
    for (size_t first = 0; first < operands.size(); first += 3)
      ranges.push_back(
          emitCall(builder, deduced, "dev::keyRange", ArrayRef(operands).slice(first, 3)));
    return emitCall(builder, deduced, "dev::keyRanges", ranges);
  }

  LogicalResult emitOps(Block &block) {
    for (Operation &op : block)
      if (!isa<YieldOp>(op) && failed(emitOp(&op)))
        return failure();
    return success();
  }

  /// Returns the new function's name.
  FailureOr<std::string> outline(Region &region, StringRef purpose, ValueRange captures) {
    std::string name = (purpose + Twine(functionCount++)).str();
    if (failed(FunctionEmitter(kernel, functionCount)
                   .emit(name, "static INGOT_INLINE", captures, region.front())))
      return failure();
    return name;
  }

  /// The region as a callable that holds the outer values it uses.
  FailureOr<Value> bind(Region &region, StringRef purpose) {
    SetVector<Value> captures;
    getUsedValuesDefinedAbove(region, captures);
    FailureOr<std::string> name = outline(region, purpose, captures.getArrayRef());
    if (failed(name))
      return failure();
    auto bound = llvm::map_to_vector(captures, [&](Value value) { return values.lookup(value); });
    return emitCall(builder, deduced, "dev::bind", bound, *name);
  }

  LogicalResult call(Operation *op, StringRef name, ArrayRef<std::string> templateArguments = {}) {
    Type result = op->getNumResults() == 0 ? Type() : variableType(op->getResult(0).getType());
    if (Value value = emitCall(builder, result, name, operandsOf(op), templateArguments))
      values.map(op->getResult(0), value);
    return success();
  }

  /// `kernel.rms_norm` calls `dev::rmsNorm`.
  LogicalResult callNamesake(Operation *op, ArrayRef<std::string> templateArguments = {}) {
    return call(op, "dev::" + llvm::convertToCamelFromSnakeCase(op->getName().stripDialect()),
                templateArguments);
  }

  LogicalResult emitOp(Operation *op) {
    using std::to_string;
    return TypeSwitch<Operation *, LogicalResult>(op)
        .Case<LoadOp, BroadcastOp, GatherOp, EmbedOp, StoreOp, RmsNormOp, StoreActivationsOp,
              CombineOp>([&](auto) { return callNamesake(op); })
        .Case([&](AppendOp) {
          // An attention leaves out the rows of padding itself.
          return op->getParentOp() == kernel ? call(op, "dev::appendUnlessPadding")
                                             : callNamesake(op);
        })
        .Case<BroadcastHeadsOp, CenterOp, EmbedPositionOp, ImageRowsOp, StoreOnceOp, SumStripOp>(
            [&](auto) { return callNamesake(op); })
        .Case([&](EmbedShareOp embed) {
          int64_t count = embed.getTable().getType().getWeight().getShape().front();
          return callNamesake(op, {to_string(embed.getFirst()), to_string(count)});
        })
        .Case([&](JoinSharesOp join) {
          SmallVector<std::string> sizes = {to_string(kernel.getThreads()),
                                            to_string(*llvm::max_element(join.getWidths()))};
          for (int32_t width : join.getWidths())
            sizes.push_back(to_string(width));
          return callNamesake(op, sizes);
        })
        .Case([&](SliceOp slice) {
          return callNamesake(op, {to_string(slice.getWidth()), to_string(slice.getHeads()),
                                   to_string(slice.getStride()), to_string(slice.getAlignment())});
        })
        .Case([&](ElementOp element) { return callNamesake(op, to_string(element.getWidth())); })
        .Case([&](HadamardOp hadamard) { return callNamesake(op, to_string(hadamard.getSize())); })
        .Case(
            [&](GatherColumnsOp gather) { return callNamesake(op, to_string(gather.getWidth())); })
        .Case([&](RopeOp rope) {
          return callNamesake(op, {to_string(rope.getDims()), to_string(rope.getDistance())});
        })
        .Case(
            [&](ShareActivationsOp share) { return callNamesake(op, deviceType(share.getType())); })
        .Case<ScanLogitsOp, PickTokenOp>([&](auto typed) {
          return callNamesake(op, {to_string(typed.getCount()), to_string(typed.getWidth()),
                                   to_string(kernel.getThreads())});
        })
        .Case([&](MapOp map) {
          FailureOr<std::string> function = outline(map.getRegion(), "element", {});
          return failed(function) ? failure() : callNamesake(op, *function);
        })
        .Case([&](ScalarOp scalar) {
          return call(op, ("dev::scalar::" + scalar.getFunction()).str(),
                      deviceType(scalar.getElement()));
        })
        .Case<ReadOp, WriteOp, CheckIndexOp, ChooseOp, EachRowOp, EachColumnOp, ReduceRowOp,
              ScanRowOp, GenerateOp, ConsumeOp, DenseProductOp, DenseAttentionOp>(
            [&](auto dense) { return emitDense(op, dense.getElement(), dense.getSizes()); })
        .Case<DeltaStepOp, ConvolveOp, RouteTokenOp, RouteSlotOp, SlotExpertOp, KeepFirstSlotOp,
              ListSlotsOp, MixOp>([&](auto) { return callNamesake(op); })
        .Case([&](DeltaScanOp scan) {
          return callNamesake(op, {to_string(kernel.getThreads()), to_string(scan.getColumns())});
        })
        .Case([&](ScoreExpertOp score) { return callNamesake(op, to_string(score.getExperts())); })
        .Case([&](ScoreTokensOp score) {
          return callNamesake(op, {to_string(score.getExperts()), to_string(score.getWidth()),
                                   to_string(kernel.getThreads()), to_string(score.getWaveTokens()),
                                   to_string(score.getWaveExperts())});
        })
        .Case([&](PlaceSlotTokenOp place) {
          return callNamesake(op, {deviceType(place.getType()), to_string(place.getChoices())});
        })
        .Case([&](PickMatrixOp pick) {
          return callNamesake(op, {to_string(pick.getCount()), to_string(pick.getIndex())});
        })
        .Case<PlaceOp, SegmentOp, ExpertTileOp, ProductOp, AttentionOp>(
            [&](auto typed) { return emitCore(typed); })
        .Default([&](Operation *) -> LogicalResult {
          Value value = lowerScalar(builder, op, operandsOf(op));
          if (!value)
            return op->emitOpError("has no lowering to HIP");
          values.map(op->getResult(0), value);
          return success();
        });
  }

  /// An op of DenseOps.td.
  LogicalResult emitDense(Operation *op, std::optional<Type> element,
                          std::optional<ArrayRef<int64_t>> sizes) {
    SmallVector<std::string> templateArguments;
    if (element)
      templateArguments.push_back(deviceType(*element));
    for (int64_t size : sizes.value_or(ArrayRef<int64_t>()))
      templateArguments.push_back(std::to_string(size));
    SmallVector<Value> operands;
    for (Region &region : op->getRegions()) {
      FailureOr<Value> hook = bind(region, "hook");
      if (failed(hook))
        return failure();
      operands.push_back(*hook);
    }
    llvm::append_range(operands, operandsOf(op));
    Type result = op->getNumResults() == 0 ? Type() : variableType(op->getResult(0).getType());
    std::string name = "dev::" + llvm::convertToCamelFromSnakeCase(op->getName().stripDialect());
    if (Value value = emitCall(builder, result, name, operands, templateArguments))
      values.map(op->getResult(0), value);
    return success();
  }

  LogicalResult emitCore(PlaceOp place) {
    std::string layout = deviceType(place.getType());
    if (!place.getRows())
      return call(place, layout + "::ofGridRow");
    if (isa<StripType>(place.getType()))
      return call(place, layout + "::ofGrid", std::to_string(kernel.getThreads()));
    return call(place, layout + "::ofGrid");
  }

  LogicalResult emitCore(SegmentOp segment) {
    Value covered = emitCall(builder, builder.getI1Type(),
                             deviceType(segment.getLayout().getType()) + "::isThisGroup", {});
    return emitIf(covered, *segment.getBody());
  }

  LogicalResult emitCore(ExpertTileOp tile) {
    Value layout = tile.getBody()->getArgument(0), expert = tile.getBody()->getArgument(1);
    int64_t slotsPerInput = tile.getFromTokens() ? tile.getLists().getType().getChoices() : 1;
    Value grouped = emitCall(builder, deduced, "dev::expertTile", operandsOf(tile),
                             {deviceType(layout.getType()), std::to_string(slotsPerInput)});
    values.map(layout, grouped);
    values.map(expert, emitCall(builder, variableType(expert.getType()), "dev::expertOf", grouped));
    return emitIf(emitCall(builder, builder.getI1Type(), "dev::hasSlots", grouped),
                  *tile.getBody());
  }

  LogicalResult emitIf(Value condition, Block &body) {
    auto branch = emitc::IfOp::create(builder, condition, /*withElseRegion=*/false);
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(&branch.getThenRegion().front());
    builder.setInsertionPoint(emitc::YieldOp::create(builder));
    return emitOps(body);
  }

  LogicalResult emitCore(ProductOp product) {
    Type layout = product.getLayout().getType();
    StringRef name = isa<MatVecType>(layout) ? "dev::matVec"
                     : isa<ThinType>(layout) ? "dev::thinMatMul"
                                             : "dev::matMul";
    Value tiles = emitCall(builder, deduced, name, operandsOf(product));
    for (OpResult result : product.getResults())
      values.map(result, emitCall(builder, deduced, "dev::get", tiles,
                                  std::to_string(result.getResultNumber())));
    return success();
  }

  LogicalResult emitCore(AttentionOp attention) {
    std::string shape = deviceShape(attention);
    if (Region &region = attention.getAppend(); !region.empty()) {
      FailureOr<Value> append = bind(region, "append");
      if (failed(append))
        return failure();
      emitCall(builder, Type(), "dev::appendInDecode",
               {*append, values.lookup(attention.getRows())},
               {shape, deviceType(region.getArgumentTypes()[0])});
    }

    SmallVector<Value> hooks;
    std::array<StringRef, 5> purposes = {"queries", "ranges", "visible", "score", "sink"};
    for (auto [region, purpose] : llvm::zip_equal(attention->getRegions().drop_front(), purposes)) {
      FailureOr<Value> hook = bind(region, purpose);
      if (failed(hook))
        return failure();
      hooks.push_back(*hook);
    }
    SmallVector<Value> operands = {emitCall(builder, deduced, "dev::attentionHooks", hooks)};
    llvm::append_range(operands, operandsOf(attention));
    emitCall(builder, Type(),
             attention.isPrefill() ? "dev::prefillAttention" : "dev::decodeAttention", operands,
             shape);
    return success();
  }

  FuncOp kernel;
  int &functionCount;
  ImplicitLocOpBuilder builder;
  Type deduced;
  IRMapping values;
};

struct LowerToEmitC : impl::LowerToEmitCBase<LowerToEmitC> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    for (Operation &program : llvm::make_early_inc_range(module.getOps()))
      if (!isa<FuncOp>(program))
        program.erase();
    int functionCount = 0;
    for (FuncOp kernel : llvm::make_early_inc_range(module.getOps<FuncOp>())) {
      std::string specifier = "INGOT_KERNEL(" + std::to_string(kernel.getThreads()) + ")";
      if (failed(FunctionEmitter(kernel, functionCount)
                     .emit(kernel.getSymName(), specifier, {}, *kernel.getBody())))
        return signalPassFailure();
      kernel.erase();
    }
  }
};

} // namespace
} // namespace ingot::kernel
