#include "codegen/emit/DeviceTypes.h"

#include "codegen/weights/Packing.h"

#include <fmt/format.h>
#include <llvm/ADT/TypeSwitch.h>
#include <mlir/Dialect/EmitC/IR/EmitC.h>

using namespace mlir;

namespace ingot::kernel {
namespace {

template <class... Arguments>
std::string instance(std::string_view name, const Arguments &...arguments) {
  std::array<std::string, sizeof...(Arguments)> texts = {fmt::format("{}", arguments)...};
  return fmt::format("dev::{}<{}>", name, fmt::join(texts, ", "));
}

std::string formatName(std::string_view scope, StringRef name) {
  return fmt::format("dev::{}::{}", scope, name.upper());
}

std::string tiledType(MatrixType type) {
  llm::StoredType weight = type.getWeight();
  WeightType format = weight.getFormat();
  ArrayRef<int64_t> shape = weight.getShape().take_back(2);
  std::string matrix = instance("TiledMatrix", formatName("weights", nameOf(format)), shape[0],
                                shape[1], type.getScaled());
  if (weight.getShape().size() == 2)
    return matrix;
  Tiling tiling = {format, type.getScaled()};
  return instance("MatrixStack", matrix, tiledBytes(tiling, shape[0], shape[1]));
}

bool isWritten(OpOperand &use) {
  Operation *user = use.getOwner();
  if (auto scan = dyn_cast<ScanLogitsOp>(user))
    return &use == &scan.getSegmentsMutable() || &use == &scan.getLogitsMutable();
  if (auto pick = dyn_cast<PickTokenOp>(user))
    return &use == &pick.getPicksMutable();
  if (auto attention = dyn_cast<AttentionOp>(user))
    return &use == &attention.getOutputMutable();
  if (isa<WriteOp, CheckIndexOp, DenseAttentionOp>(user))
    return true;
  if (auto scan = dyn_cast<DeltaScanOp>(user))
    return &use == &scan.getOutputMutable();
  if (isa<ScoreExpertOp, ScoreTokensOp, RouteTokenOp, RouteSlotOp>(user))
    return use.getOperandNumber() == 2;
  if (auto join = dyn_cast<JoinSharesOp>(user))
    return &use == &join.getJoinedMutable();
  if (auto list = dyn_cast<ListSlotsOp>(user))
    return &use == &list.getListsMutable();
  return isa<StoreOp, StoreOnceOp, StoreActivationsOp>(user);
}

} // namespace

std::string deviceType(Type type) {
  return TypeSwitch<Type, std::string>(type)
      .Case([](Float32Type) { return "float"; })
      .Case([](Float16Type) { return "dev::f16"; })
      .Case([](BFloat16Type) { return "dev::bf16"; })
      .Case([](Float8E4M3FNType) { return "dev::F8E4M3FN"; })
      .Case([](Float8E4M3FNUZType) { return "dev::F8E4M3FNUZ"; })
      .Case([](Float8E5M2Type) { return "dev::F8E5M2"; })
      .Case([](Float8E5M2FNUZType) { return "dev::F8E5M2FNUZ"; })
      .Case([](IntegerType integer) -> std::string {
        if (integer.isInteger(1) || integer.isSignlessInteger(32))
          return integer.isInteger(1) ? "bool" : "int";
        return fmt::format("dev::{}{}", integer.isUnsigned() ? 'u' : 'i', integer.getWidth());
      })
      .Case([](BufferType buffer) { return deviceType(buffer.getElement()); })
      .Case([](DrawsType) { return "dev::Draw"; })
      .Case([](AdjustmentsType) { return "dev::Adjustment"; })
      .Case([](SegmentsType) { return "dev::Segment"; })
      .Case([](PicksType) { return "dev::Pick"; })
      .Case([](TokenRowsType) { return "dev::TokenRow"; })
      .Case([](MatrixType matrix) { return tiledType(matrix); })
      .Case([](RoutesType routes) {
        if (routes.getHeld() != 0)
          return instance("Route", routes.getExperts(), routes.getChoices(), routes.getNormalized(),
                          routes.getFirst(), routes.getHeld());
        return instance("Route", routes.getExperts(), routes.getChoices(), routes.getNormalized());
      })
      .Case([](SlotListsType lists) {
        return instance("SlotLists", lists.getExperts(), lists.getChoices());
      })
      .Case([](DeltaStateType state) {
        return instance("DeltaState", state.getKeyHeads(), state.getValueHeads(), state.getSize(),
                        state.getTaps(), state.getGrouped(), state.getSlotBytes());
      })
      .Case([](ActivationsType rows) {
        return instance("Activations", deviceType(rows.getElement()), rows.getWidth(),
                        rows.getGroup(), rows.getNormed());
      })
      .Case([](PoolType pool) {
        llm::CacheType cache = pool.getCache();
        return instance("PagedCache", formatName("cache", stringifyEnum(cache.getK())),
                        formatName("cache", stringifyEnum(cache.getV())), cache.getHeads(),
                        cache.getDim(), pool.getPagesPerSequence());
      })
      .Case([](PartialsType partials) {
        return instance("Partials", partials.getHeads(), partials.getDim(), partials.getSplits());
      })
      .Case([](StripType strip) {
        return instance("Strip", strip.getHeads(), strip.getWidth(), strip.getThreads(),
                        strip.getRun());
      })
      .Case([](MatVecType layout) {
        return instance("MatVecLayout", layout.getWidth(), layout.getFirstGroup(),
                        layout.getWaves(), layout.getRows());
      })
      .Case([](MatMulType layout) {
        return instance("MatMulLayout", layout.getWidth(), layout.getFirstGroup(),
                        layout.getWaves(), layout.getTiles(), layout.getTokenTiles(),
                        layout.getStep());
      })
      .Case([](ThinType layout) {
        return instance("ThinLayout", layout.getWidth(), layout.getFirstGroup(), layout.getWaves(),
                        layout.getStep());
      })
      .DefaultUnreachable("no kernel holds this type");
}

Type variableType(Type type) {
  MLIRContext *context = type.getContext();
  if (isa<FloatType>(type))
    return Float32Type::get(context);
  if (type.isInteger(1))
    return type;
  // EmitC would print i32 as int32_t, which needs a header.
  return emitc::OpaqueType::get(context, type.isInteger() ? deviceType(type) : "auto");
}

Type parameterType(Value parameter) {
  Type type = parameter.getType();
  if (type.isIntOrFloat())
    return variableType(type);
  auto named = emitc::OpaqueType::get(type.getContext(), deviceType(type));
  if (isa<StripType>(type))
    return named;
  // Threads read what others appended, which `restrict` would let the compiler assume away.
  if (isa<PoolType, DeltaStateType>(type))
    return emitc::PointerType::get(named);
  bool written = llvm::any_of(parameter.getUses(), isWritten);
  return emitc::OpaqueType::get(
      type.getContext(),
      fmt::format("{}{} *__restrict__", written ? "" : "const ", deviceType(type)));
}

std::string deviceShape(AttentionOp attention) {
  AttentionShapeAttr shape = attention.getShape();
  return instance("AttentionShape", deviceType(attention.getQueries().getArgumentTypes()[0]),
                  shape.getQueryWaves(), shape.getDimWaves(), shape.getSlice(), shape.getSplits(),
                  shape.getSharedTile(), shape.getSplitPages(), shape.getByteScores());
}

} // namespace ingot::kernel
