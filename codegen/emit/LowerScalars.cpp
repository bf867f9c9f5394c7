#include "codegen/emit/LowerScalars.h"

#include "dialects/kernel/KernelDialect.h"

#include <mlir/Dialect/EmitC/IR/EmitC.h>
#include <mlir/Transforms/DialectConversion.h>

using namespace mlir;

namespace ingot::kernel {
namespace {

using emitc::CmpPredicate;

Value callScalar(ImplicitLocOpBuilder &builder, Type type, StringRef name, ValueRange operands) {
  return emitc::CallOpaqueOp::create(builder, type, name, operands).getResult(0);
}

Attribute constantOf(Builder &builder, Attribute value) {
  auto text = [&](const std::string &code) { return builder.getAttr<emitc::OpaqueAttr>(code); };
  if (isa<BoolAttr>(value))
    return value;
  if (auto integer = dyn_cast<IntegerAttr>(value))
    return text(std::to_string(integer.getInt()));
  APFloat number = cast<FloatAttr>(value).getValue();
  if (number.isNaN())
    return text("__builtin_nanf(\"\")");
  if (number.isInfinity())
    return text(number.isNegative() ? "-__builtin_inff()" : "__builtin_inff()");
  return builder.getF32FloatAttr(number.convertToFloat());
}

/// C's comparisons are false for NaN, so one that is true for NaN is the negation of its opposite.
Value compareFloats(ImplicitLocOpBuilder &builder, arith::CmpFPredicate predicate,
                    ValueRange operands) {
  using arith::CmpFPredicate;
  Type truth = builder.getI1Type();
  auto compare = [&](CmpPredicate how) {
    return emitc::CmpOp::create(builder, truth, how, operands[0], operands[1]);
  };
  auto negate = [&](Value value) { return emitc::LogicalNotOp::create(builder, truth, value); };
  switch (predicate) {
  case CmpFPredicate::AlwaysFalse:
  case CmpFPredicate::AlwaysTrue:
    return emitc::ConstantOp::create(builder, truth,
                                     builder.getBoolAttr(predicate == CmpFPredicate::AlwaysTrue));
  case CmpFPredicate::OEQ:
    return compare(CmpPredicate::eq);
  case CmpFPredicate::OGT:
    return compare(CmpPredicate::gt);
  case CmpFPredicate::OGE:
    return compare(CmpPredicate::ge);
  case CmpFPredicate::OLT:
    return compare(CmpPredicate::lt);
  case CmpFPredicate::OLE:
    return compare(CmpPredicate::le);
  case CmpFPredicate::ONE:
    return callScalar(builder, truth, "__builtin_islessgreater", operands);
  case CmpFPredicate::ORD:
    return negate(compareFloats(builder, CmpFPredicate::UNO, operands));
  case CmpFPredicate::UNO:
    return callScalar(builder, truth, "__builtin_isunordered", operands);
  case CmpFPredicate::UEQ:
    return negate(compareFloats(builder, CmpFPredicate::ONE, operands));
  case CmpFPredicate::UGT:
    return negate(compare(CmpPredicate::le));
  case CmpFPredicate::UGE:
    return negate(compare(CmpPredicate::lt));
  case CmpFPredicate::ULT:
    return negate(compare(CmpPredicate::ge));
  case CmpFPredicate::ULE:
    return negate(compare(CmpPredicate::gt));
  case CmpFPredicate::UNE:
    return compare(CmpPredicate::ne);
  }
  llvm_unreachable("unknown comparison");
}

/// Replaces the ops of one name by what `build` gives, unless that is null.
class ScalarPattern : public ConversionPattern {
public:
  using Build = std::function<Value(ImplicitLocOpBuilder &, Operation *, Type, ValueRange)>;

  ScalarPattern(const TypeConverter &types, MLIRContext *context, StringRef name, Build build)
      : ConversionPattern(types, name, /*benefit=*/1, context), build(std::move(build)) {}

  LogicalResult matchAndRewrite(Operation *op, ArrayRef<Value> operands,
                                ConversionPatternRewriter &rewriter) const override {
    ImplicitLocOpBuilder builder(op->getLoc(), rewriter);
    Value value = build(builder, op, variableType(op->getResult(0).getType()), operands);
    if (value)
      rewriter.replaceOp(op, value);
    return success(value != nullptr);
  }

private:
  Build build;
};

template <class Op>
Value operatorOf(ImplicitLocOpBuilder &builder, Operation * /*op*/, Type type,
                 ValueRange operands) {
  return Op::create(builder, type, operands);
}

ScalarPattern::Build callOf(const std::string &name) {
  return [=](ImplicitLocOpBuilder &builder, Operation *, Type type, ValueRange operands) {
    return callScalar(builder, type, instance(name), operands);
  };
}

Value buildConstant(ImplicitLocOpBuilder &builder, Operation *op, Type type,
                    ValueRange /*operands*/) {
  return emitc::ConstantOp::create(builder, type,
                                   constantOf(builder, cast<arith::ConstantOp>(op).getValue()));
}

Value buildNarrowing(ImplicitLocOpBuilder &builder, Operation *op, Type type, ValueRange operands) {
  return callScalar(builder, type, instance("roundTo", {op->getResult(0).getType()}), operands);
}

Value buildWidening(ImplicitLocOpBuilder & /*builder*/, Operation * /*op*/, Type /*type*/,
                    ValueRange operands) {
  return operands[0];
}

Value buildFloatComparison(ImplicitLocOpBuilder &builder, Operation *op, Type /*type*/,
                           ValueRange operands) {
  return compareFloats(builder, cast<arith::CmpFOp>(op).getPredicate(), operands);
}

/// Null for an unsigned one.
Value buildIntegerComparison(ImplicitLocOpBuilder &builder, Operation *op, Type type,
                             ValueRange operands) {
  StringRef name = arith::stringifyCmpIPredicate(cast<arith::CmpIOp>(op).getPredicate());
  name.consume_front("s");
  std::optional<CmpPredicate> predicate = emitc::symbolizeCmpPredicate(name);
  return predicate ? emitc::CmpOp::create(builder, type, *predicate, operands[0], operands[1])
                   : Value();
}

template <class... Ops>
void addScalars(RewritePatternSet &patterns, const TypeConverter &types,
                const ScalarPattern::Build &build) {
  for (StringRef name : {StringRef(Ops::getOperationName())...})
    patterns.add<ScalarPattern>(types, patterns.getContext(), name, build);
}

void addScalarPatterns(RewritePatternSet &patterns, const TypeConverter &types) {
  using namespace arith;
  addScalars<ConstantOp>(patterns, types, buildConstant);
  addScalars<AddFOp, AddIOp>(patterns, types, operatorOf<emitc::AddOp>);
  addScalars<SubFOp, SubIOp>(patterns, types, operatorOf<emitc::SubOp>);
  addScalars<MulFOp, MulIOp>(patterns, types, operatorOf<emitc::MulOp>);
  addScalars<RemSIOp>(patterns, types, operatorOf<emitc::RemOp>);
  addScalars<NegFOp>(patterns, types, operatorOf<emitc::UnaryMinusOp>);
  addScalars<AndIOp>(patterns, types, operatorOf<emitc::BitwiseAndOp>);
  addScalars<OrIOp>(patterns, types, operatorOf<emitc::BitwiseOrOp>);
  addScalars<XOrIOp>(patterns, types, operatorOf<emitc::BitwiseXorOp>);
  addScalars<SelectOp>(patterns, types, operatorOf<emitc::ConditionalOp>);
  addScalars<SIToFPOp>(patterns, types, operatorOf<emitc::CastOp>);
  addScalars<ExtFOp>(patterns, types, buildWidening);
  addScalars<TruncFOp>(patterns, types, buildNarrowing);
  addScalars<CmpFOp>(patterns, types, buildFloatComparison);
  addScalars<CmpIOp>(patterns, types, buildIntegerComparison);
  addScalars<DivFOp>(patterns, types, callOf("divide"));
  addScalars<MaxNumFOp, MaxSIOp>(patterns, types, callOf("max"));
  addScalars<MinNumFOp, MinSIOp>(patterns, types, callOf("min"));
  addScalars<math::AbsFOp>(patterns, types, callOf("abs"));
  addScalars<math::ErfOp>(patterns, types, callOf("erf"));
  addScalars<math::ExpOp>(patterns, types, callOf("exp"));
  addScalars<math::LogOp>(patterns, types, callOf("log"));
  addScalars<math::Log1pOp>(patterns, types, callOf("log1p"));
  addScalars<math::SqrtOp>(patterns, types, callOf("sqrt"));
  addScalars<math::RsqrtOp>(patterns, types, callOf("rsqrt"));
  addScalars<math::TanhOp>(patterns, types, callOf("tanh"));
}

} // namespace

Type variableType(Type type) {
  MLIRContext *context = type.getContext();
  if (isa<FloatType>(type))
    return Float32Type::get(context);
  if (type.isInteger(1))
    return type;
  // EmitC would print i32 as int32_t, which needs a header.
  return emitc::OpaqueType::get(context, type.isInteger() ? deviceType(type) : "auto");
}

LogicalResult lowerScalars(ModuleOp module) {
  TypeConverter types;
  types.addConversion(variableType);
  RewritePatternSet patterns(module.getContext());
  addScalarPatterns(patterns, types);
  ConversionTarget target(*module.getContext());
  target.addLegalDialect<emitc::EmitCDialect>();
  target.addLegalOp<ModuleOp, UnrealizedConversionCastOp>();

  ConversionConfig config;
  config.buildMaterializations = false;
  // Folding would round a constant in its own type, where the device computes in f32.
  config.foldingMode = DialectConversionFoldingMode::Never;
  if (failed(applyFullConversion(module, target, std::move(patterns), config)))
    return failure();
  SmallVector<UnrealizedConversionCastOp> casts;
  module.walk([&](UnrealizedConversionCastOp cast) { casts.push_back(cast); });
  reconcileUnrealizedCasts(casts);
  return success();
}

} // namespace ingot::kernel
