// Lets the region of an `llm.elementwise` be written as a formula.
#pragma once

#include "dialects/llm/LlmDialect.h"

namespace ingot {

/// An f32 inside a region that is being built.
struct Scalar {
  mlir::OpBuilder &builder;
  mlir::Value value;

  template <class Op, class... Operands>
  Scalar apply(Operands... others) const {
    return {builder, Op::create(builder, value.getLoc(), value, others.value...)};
  }

  Scalar constant(double number) const {
    auto attribute = builder.getF32FloatAttr(float(number));
    return {builder, mlir::arith::ConstantOp::create(builder, value.getLoc(), attribute)};
  }

  Scalar operator-() const { return apply<mlir::arith::NegFOp>(); }
  Scalar operator+(Scalar right) const { return apply<mlir::arith::AddFOp>(right); }
  Scalar operator*(Scalar right) const { return apply<mlir::arith::MulFOp>(right); }
  Scalar operator/(Scalar right) const { return apply<mlir::arith::DivFOp>(right); }
  Scalar operator+(double right) const { return *this + constant(right); }
  Scalar operator*(double right) const { return *this * constant(right); }
  Scalar exp() const { return apply<mlir::math::ExpOp>(); }
  Scalar tanh() const { return apply<mlir::math::TanhOp>(); }
};

/// `formula` takes a Scalar for each input. The result has the type of the first input.
template <class Formula, class... Values>
mlir::Value elementwise(mlir::OpBuilder &builder, mlir::Location location, Formula formula,
                        Values... values) {
  std::array<mlir::Value, sizeof...(Values)> inputs = {values...};
  auto body = [&](mlir::OpBuilder &inside, mlir::Location, mlir::ValueRange arguments) {
    auto call = [&]<size_t... Indices>(std::index_sequence<Indices...>) {
      return formula(Scalar{inside, arguments[Indices]}...).value;
    };
    return call(std::index_sequence_for<Values...>());
  };
  return llm::ElementwiseOp::create(builder, location, inputs[0].getType(),
                                    mlir::ValueRange(inputs), body);
}

} // namespace ingot
