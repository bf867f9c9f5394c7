#include "compiler/raise/DecoderBuilder.h"

#include "compiler/models/LayerBuilder.h"

#include <mlir/IR/Matchers.h>

#include <numbers>

using namespace mlir;
using ingot::graph::Function;

namespace ingot::raise {
namespace {

using arith::CmpFPredicate;

Scalar choose(CmpFPredicate predicate, Scalar left, Scalar right, Scalar then, Scalar otherwise) {
  Location location = left.value.getLoc();
  Value holds = arith::CmpFOp::create(left.builder, location, predicate, left.value, right.value);
  return {left.builder,
          arith::SelectOp::create(left.builder, location, holds, then.value, otherwise.value)};
}

Scalar compare(CmpFPredicate predicate, Scalar left, Scalar right) {
  Scalar one = left.constant(1);
  return choose(predicate, left, right, one, left.constant(0));
}

std::optional<Scalar> power(Scalar base, Scalar exponent) {
  FloatAttr constant;
  if (!matchPattern(exponent.value, m_Constant(&constant)))
    return std::nullopt;
  double number = constant.getValueAsDouble();
  if (std::abs(number) == 0.5)
    return number > 0 ? base.apply<math::SqrtOp>() : base.apply<math::RsqrtOp>();
  if (number == 2 || number == 3)
    return number == 2 ? base * base : base * base * base;
  return std::nullopt;
}

Scalar sigmoid(Scalar x) {
  Scalar divisor = (-x).exp() + 1;
  return x.constant(1) / divisor;
}

Scalar gelu(Scalar x) {
  Scalar step = (x * (1 / std::numbers::sqrt2)).apply<math::ErfOp>() + 1;
  return x * step * 0.5;
}

} // namespace

DecoderBuilder::DecoderBuilder(func::FuncOp decoder)
    : ImplicitLocOpBuilder(decoder.getLoc(), decoder.getContext()), batch(decoder.getArgument(0)) {
  setInsertionPointToEnd(&decoder.front());
}

Value DecoderBuilder::refer(const std::string &name, const Tensor &tensor) {
  return llm::WeightOp::create(*this, llm::StoredType::get(getContext(), tensor.type, tensor.shape),
                               name);
}

Value DecoderBuilder::matrix(const std::string &name, const Tensor &tensor) {
  return refer(name, matrices.try_emplace(name, tensor).first->second);
}

Value DecoderBuilder::table(std::vector<int64_t> shape, std::vector<float> values) {
  std::string name = fmt::format("#{} of {}", tables.size(), graph::describe(getLoc()));
  return refer(name, tables[name] = makeTensor(std::move(shape), std::move(values)));
}

Value DecoderBuilder::rowsByPosition(int64_t width, std::vector<float> values) {
  int64_t positions = std::ssize(values) / width;
  Value rows = table({positions, width}, std::move(values));
  return llm::PositionEmbeddingOp::create(*this, rowsOf(width), rows, batch);
}

RankedTensorType DecoderBuilder::rowsOf(ArrayRef<int64_t> rowShape) {
  return llm::withRowShape(RankedTensorType::get({}, getF32Type()), rowShape);
}

Value DecoderBuilder::reshape(Value rows, ArrayRef<int64_t> rowShape) {
  return createOrFold<llm::ReshapeOp>(rowsOf(rowShape), rows);
}

std::optional<Scalar> applyFunction(Function function, ArrayRef<Scalar> operands) {
  Scalar a = operands.front(), b = operands.back();
  switch (function) {
    // clang-format off
  case Function::Neg: return -a;
  case Function::Abs: return a.apply<math::AbsFOp>();
  case Function::Not: return -a + 1;
  case Function::Sqrt: return a.apply<math::SqrtOp>();
  case Function::Exp: return a.exp();
  case Function::Log: return a.apply<math::LogOp>();
  case Function::Tanh: return a.tanh();
  case Function::Erf: return a.apply<math::ErfOp>();
  case Function::Sigmoid: return sigmoid(a);
  case Function::Gelu: return gelu(a);
  case Function::GeluTanh: return activate(a, Activation::TanhGELU);
  case Function::Add: return a + b;
  case Function::Sub: return a.apply<arith::SubFOp>(b);
  case Function::Mul: case Function::And: return a * b;
  case Function::Div: return a / b;
  case Function::Pow: return power(a, b);
  case Function::Max: case Function::Or: return a.apply<arith::MaxNumFOp>(b);
  case Function::Min: return a.apply<arith::MinNumFOp>(b);
  case Function::Equal: return compare(CmpFPredicate::OEQ, a, b);
  case Function::Less: return compare(CmpFPredicate::OLT, a, b);
  case Function::LessEqual: return compare(CmpFPredicate::OLE, a, b);
  case Function::Select: return choose(CmpFPredicate::ONE, a, a.constant(0), operands[1], b);
  default: return std::nullopt;
    // clang-format on
  }
}

} // namespace ingot::raise
