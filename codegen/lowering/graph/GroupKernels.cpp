#include "codegen/lowering/graph/GroupKernels.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/TypeSwitch.h>

using namespace mlir;

namespace ingot::kernel {
namespace {

constexpr int64_t rowKernelThreads = 256;
/// A row up to this long is not worth a wave's shuffles.
constexpr int64_t maxSerialColumns = 16;

/// A kernel in which one thread or one wave takes each row.
class RowKernel {
public:
  RowKernel(GraphProgram &program, Location location, StringRef name, Dim columns)
      : kernel(program, location, Role::Other, name, rowKernelThreads), columns(columns),
        lanes(always(-columns + maxSerialColumns) ? 1 : program.waveSize()) {}

  void build(Dim rows, llvm::function_ref<void(Elements &, Value)> body) {
    auto each = EachRowOp::create(kernel, TypeRange(), kernel.size(rows));
    each.setSizes(ArrayRef<int64_t>{lanes, rowKernelThreads});
    Elements(kernel).hook(each, 0, 1, [&](Elements &inner, ValueRange row) {
      body(inner, row[0]);
      return Value();
    });
    kernel.launchGuarded(ceilDiv(rows, rowKernelThreads / lanes));
  }

  void eachColumn(Elements &elements, Dim count, Elements::Body body) {
    auto each = EachColumnOp::create(kernel, TypeRange(), kernel.size(count));
    each.setSizes(ArrayRef(lanes));
    elements.hook(each, 0, 1, body);
  }

  /// `put` takes a column and the sum up to it.
  void scan(Elements &elements, Type type, Elements::Body term, Elements::Body put) {
    auto scan = ScanRowOp::create(kernel, TypeRange(), kernel.size(columns));
    scan.setSizes(ArrayRef(lanes));
    elements.hook(scan, 0, 1, term);
    elements.hook(scan, 1, 1, put, registerType(type));
  }

  Value reduce(Elements &elements, graph::Reduction kind, Type type, Elements::Body term) {
    Type wide = registerType(type);
    auto reduction = ReduceRowOp::create(
        kernel, wide, ValueRange{kernel.size(columns), identity(elements, kind, type)});
    reduction.setSizes(ArrayRef(lanes));
    elements.hook(reduction, 0, 1, term);
    Function combine = kind == graph::Reduction::Product ? Function::Mul
                       : kind == graph::Reduction::Max   ? Function::Max
                       : kind == graph::Reduction::Min   ? Function::Min
                                                         : Function::Add;
    // A mean's sum must not wrap in a narrow type.
    Type stored = kind == graph::Reduction::Mean ? wide : type;
    elements.hook(
        reduction, 1, 0,
        [&](Elements &inner, ValueRange pair) { return inner.apply(combine, pair, stored); },
        {wide, wide});
    if (kind != graph::Reduction::Mean)
      return reduction;
    Value count = elements.apply(Function::Cast, kernel.size(columns), wide);
    return elements.apply(Function::Div, ValueRange{reduction, count}, type);
  }

  GraphKernel kernel;

private:
  Value identity(Elements &elements, graph::Reduction kind, Type type) {
    bool isMax = kind == graph::Reduction::Max, isExtreme = isMax || kind == graph::Reduction::Min;
    if (type.isFloat())
      return kernel.floatConstant(isExtreme ? (isMax ? -INFINITY : INFINITY)
                                            : kind == graph::Reduction::Product);
    unsigned bits = type.getIntOrFloatBitWidth();
    int64_t value = kind == graph::Reduction::Product ? 1 : 0;
    if (isExtreme && (bits == 1 || type.isUnsignedInteger()))
      value = isMax ? 0 : -1;
    else if (isExtreme)
      value = isMax ? llvm::minIntN(bits) : llvm::maxIntN(bits);
    return elements.constant(kernel.program.dim(value), type);
  }

  Dim columns;
  int64_t lanes;
};

/// The element of a tensor at a flat index over its leading axes and an index for each other one.
Value elementAt(Elements &elements, Value tensor, Value row, ValueRange rest) {
  Index index = elements.unflatten(row, shapeOf(tensor).drop_back(rest.size()));
  llvm::append_range(index, rest);
  return elements.at(tensor, index);
}

Dim rowsOf(Value tensor, size_t otherAxes = 1) {
  return product(tensor.getContext(), shapeOf(tensor).drop_back(otherAxes));
}

void buildElementwise(GraphProgram &program, const Job &job) {
  RowKernel rows(program, job.root.getLoc(), "map", program.dim(1));
  rows.build(typeOf(job.root).getCount(),
             [&](Elements &elements, Value flat) { job.finish(elements, flat, Value()); });
}

void buildReduction(GraphProgram &program, const Job &job, graph::ReduceOp reduce) {
  Value input = reduce.getInput();
  auto reduced =
      llvm::map_to_vector(reduce.getAxes(), [&](int64_t axis) { return shapeOf(input)[axis]; });
  Dim columns = product(reduce.getContext(), reduced);
  program.requireCountable(reduce.getLoc(), columns);
  RowKernel rows(program, reduce.getLoc(), "reduce", columns);
  rows.build(reduce.getType().getCount(), [&](Elements &elements, Value row) {
    Index index = elements.unflatten(row, shapeOf(reduce));
    Value total = rows.reduce(elements, reduce.getKind(), elementOf(input),
                              [&](Elements &inner, ValueRange column) {
                                Index within = inner.unflatten(column[0], reduced);
                                for (auto [axis, position] : llvm::zip(reduce.getAxes(), within))
                                  index[axis] = position;
                                return inner.at(input, index);
                              });
    rows.eachColumn(elements, program.dim(1),
                    [&](Elements &inner, ValueRange) { return job.finish(inner, row, total); });
  });
}

void buildScan(GraphProgram &program, const Job &job, graph::ScanOp scan) {
  Dim columns = shapeOf(scan).back(), count = rowsOf(scan);
  Type type = elementOf(scan);
  RowKernel rows(program, scan.getLoc(), "scan", columns);
  rows.build(count, [&](Elements &elements, Value row) {
    rows.scan(
        elements, type,
        [&](Elements &inner, ValueRange column) {
          return elementAt(inner, scan.getInput(), row, column);
        },
        [&](Elements &inner, ValueRange at) {
          Value sum = type.isFloat() ? at[1] : inner.apply(Function::Cast, at[1], type);
          return job.finish(inner, inner.flatten({row, at[0]}, {count, columns}), sum);
        });
  });
}

/// A softmax or a norm is f(x - shift) / scale, after a pass over the row for each of the two.
void buildNormalization(GraphProgram &program, const Job &job, Operation *op) {
  Value input = op->getOperand(0);
  auto norm = dyn_cast<graph::NormOp>(op);
  Dim columns = shapeOf(input).back(), count = rowsOf(input);
  RowKernel rows(program, op->getLoc(), norm ? "norm" : "softmax", columns);
  Type f32 = rows.kernel.getF32Type();
  rows.build(count, [&](Elements &elements, Value row) {
    Value shift;
    auto shifted = [&](Elements &inner, ValueRange column) {
      Value x = elementAt(inner, input, row, column);
      if (!shift)
        return x;
      x = inner.apply(Function::Sub, ValueRange{x, shift});
      return norm ? x : inner.apply(Function::Exp, x);
    };
    if (!norm || norm.getKind() == graph::NormKind::Layer)
      shift = rows.reduce(elements, norm ? graph::Reduction::Mean : graph::Reduction::Max, f32,
                          shifted);

    Value scale;
    if (norm) {
      scale = rows.reduce(elements, graph::Reduction::Mean, f32,
                          [&](Elements &inner, ValueRange column) {
                            Value x = shifted(inner, column);
                            return inner.apply(Function::Mul, ValueRange{x, x});
                          });
      Value epsilon = rows.kernel.floatConstant(norm.getEpsilon().convertToDouble());
      scale =
          elements.apply(Function::Sqrt, elements.apply(Function::Add, ValueRange{scale, epsilon}));
    } else {
      scale = rows.reduce(elements, graph::Reduction::Sum, f32, shifted);
    }
    Value factor = elements.apply(Function::Div, ValueRange{rows.kernel.floatConstant(1), scale});
    rows.eachColumn(elements, columns, [&](Elements &inner, ValueRange column) {
      Value value = inner.apply(Function::Mul, ValueRange{shifted(inner, column), factor});
      return job.finish(inner, inner.flatten({row, column[0]}, {count, columns}), value);
    });
  });
}

/// The sizes of a batch of products.
struct ProductShape {
  Dim batch, rows, columns, depth;
  bool rightIsTransposed;
};

/// `left` and `right` take the indices of `kernel.dense_product`.
void buildProduct(GraphProgram &program, const Job &job, const ProductShape &shape,
                  Elements::Body left, Elements::Body right) {
  GraphKernel kernel(program, job.anchor->getLoc(), Role::Linear, "product",
                     dev::denseWaves * program.waveSize());
  auto op = DenseProductOp::create(
      kernel, TypeRange(),
      ValueRange{kernel.size(shape.rows), kernel.size(shape.columns), kernel.size(shape.depth)});
  op.setElement(elementOf(job.anchor->getResult(0)));
  op.setSizes(ArrayRef<int64_t>{shape.rightIsTransposed});
  Elements elements(kernel);
  elements.hook(op, 0, 3, left);
  elements.hook(op, 1, 3, right);
  elements.hook(
      op, 2, 3,
      [&](Elements &inner, ValueRange at) {
        Value flat = inner.flatten({at[0], at[1], at[2]}, {shape.batch, shape.rows, shape.columns});
        return job.finish(inner, flat, at[3]);
      },
      kernel.getF32Type());
  kernel.launchGuarded(shape.batch * ceilDiv(shape.rows, dev::denseProductRows) *
                       ceilDiv(shape.columns, dev::denseColumns));
}

void buildMatMul(GraphProgram &program, const Job &job, graph::MatMulOp product) {
  auto operand = [](Value tensor) {
    return [tensor](Elements &inner, ValueRange index) {
      Value scalar = elementAt(inner, tensor, index[0], index.drop_front());
      inner.expectInRange(tensor, scalar);
      return scalar;
    };
  };
  auto view = product.getRight().getDefiningOp<graph::TransposeOp>();
  ProductShape shape = {rowsOf(product, 2), shapeOf(product).end()[-2], shapeOf(product).back(),
                        shapeOf(product.getLeft()).back(),
                        view && view.getPermutation().end()[-2] == rankOf(view) - 1};
  buildProduct(program, job, shape, operand(product.getLeft()), operand(product.getRight()));
}

/// Nothing is rounded, so the matrix needs no tiles and the input no launch of its own.
void buildFloatLinear(GraphProgram &program, const Job &job, graph::LinearOp linear) {
  Value input = linear.getInput();
  ProductShape shape = {program.dim(1), rowsOf(linear), shapeOf(linear).back(),
                        shapeOf(input).back(), /*rightIsTransposed=*/true};
  program.requireCountable(linear.getLoc(), shape.columns * shape.depth);
  Value matrix =
      program.matrix(linear.getWeight(), bufferOf(Float32Type::get(linear.getContext())));
  buildProduct(
      program, job, shape,
      [&](Elements &inner, ValueRange at) { return elementAt(inner, input, at[1], at[2]); },
      [&](Elements &inner, ValueRange at) -> Value {
        GraphKernel &kernel = inner.kernel;
        Value flat = inner.flatten({at[2], at[1]}, {shape.columns, shape.depth});
        return ReadOp::create(kernel, kernel.getF32Type(),
                              ValueRange{kernel.parameter(matrix), inner.orZero(flat)});
      });
}

/// Linear layers with one input share its rounding.
Value roundRows(GraphProgram &program, Value input, ActivationsType type) {
  if (Value earlier = program.rounded.lookup({input, type}))
    return earlier;
  StripType strip = rowStrip(program.target, 1, type.getWidth());
  int64_t threads = threadsFor(program.target, strip);
  Dim rows = rowsOf(input);
  GraphKernel kernel(program, input.getLoc(), Role::Other, "round_" + Twine(type.getWidth()),
                     threads);
  Value buffer = program.scratch(type, program.possible(rows * type.getRowBytes()));
  Value layout = kernel.placeStrip(strip, rows);
  auto row = GenerateOp::create(kernel, kernel.floatTile(layout), layout);
  Elements(kernel).hook(row, 0, 2, [&](Elements &inner, ValueRange index) {
    return elementAt(inner, input, index[0], index.drop_front());
  });
  StoreActivationsOp::create(kernel, row, kernel.parameter(buffer));
  kernel.launchGuarded(ceilDiv(rows, threads / strip.getThreads()));
  return program.rounded[{input, type}] = buffer;
}

void buildLinear(GraphProgram &program, const Job &job, graph::LinearOp linear) {
  if (program.operandType(linear).isF32())
    return buildFloatLinear(program, job, linear);
  FailureOr<ConfigAttr> config = program.configOf<MatMulShapeAttr>(linear, "product");
  if (failed(config))
    return program.fail();
  auto input = cast<ActivationsType>(config->getInput());
  Type element = input.getElement();
  llm::StoredType weight = linear.getWeight().getType();
  int64_t outputs = weight.getShape()[0], inputs = weight.getShape()[1];
  weight = llm::StoredType::get(linear.getContext(), multipliedAs(weight.getFormat(), element),
                                weight.getShape());
  Value rounded = roundRows(program, linear.getInput(), input);

  ProductLayout shape(config->getShape(), outputs);
  GraphKernel kernel(program, linear.getLoc(), Role::Linear,
                     "matmul_" + Twine(nameOf(weight.getFormat())) + "_" + Twine(outputs) + "x" +
                         Twine(inputs),
                     shape.waves * program.waveSize());
  kernel.setConfig(*config);
  Dim rows = rowsOf(linear);
  Value layout = PlaceOp::create(kernel, shape.type, kernel.size(rows));
  Value activations = kernel.parameter(rounded);
  auto stored = kernel.getType<MatrixType>(weight, /*scaled=*/element.isF16());
  Value matrix = kernel.parameter(program.matrix(linear.getWeight(), stored));
  ValueRange products = kernel.multiply(layout, activations, matrix, program.possible(rows));
  Elements(kernel).hook(
      ConsumeOp::create(kernel, TypeRange(), products), 0, 2,
      [&](Elements &inner, ValueRange at) {
        return job.finish(inner, inner.flatten({at[0], at[1]}, {rows, shapeOf(linear).back()}),
                          at[2]);
      },
      kernel.getF32Type());
  kernel.launchGuarded({ceilDiv(rows, shape.tokens), program.dim(shape.groups)});
}

/// Whether the tensor goes on to be a softmax's scores or their bias, where -inf hides a key.
bool feedsSoftmax(Value tensor) {
  constexpr size_t searched = 64;
  llvm::SmallSetVector<Value, 16> reached;
  reached.insert(tensor);
  for (size_t next = 0; next < std::min(reached.size(), searched); ++next) {
    for (Operation *user : reached[next].getUsers()) {
      auto attention = dyn_cast<graph::AttentionOp>(user);
      if (isa<graph::SoftmaxOp>(user) || (attention && attention.getBias() == reached[next]))
        return true;
      if (!attention && !isa<graph::MatMulOp, graph::LinearOp, graph::NormOp>(user))
        reached.insert_range(user->getResults());
    }
  }
  return false;
}

} // namespace

Value Job::rootAt(Elements &elements, Value flat, Value value) const {
  if (anchor)
    elements.pin(anchor->getResult(0), value);
  return elements.at(root, elements.unflatten(flat, shapeOf(root)));
}

void Job::expectStorable(Elements &elements, Value result) const {
  bool isOutput = isa<OutputOp>(buffer.getDefiningOp());
  elements.expectInRange(root, result, !isOutput && elementOf(root).isF16() && feedsSoftmax(root));
}

Value Job::finish(Elements &elements, Value flat, Value value) const {
  Value result = rootAt(elements, flat, value);
  expectStorable(elements, result);
  GraphKernel &kernel = elements.kernel;
  WriteOp::create(kernel, TypeRange(),
                  ValueRange{kernel.parameter(buffer), elements.orZero(flat), result});
  return {};
}

void buildKernel(GraphProgram &program, const Job &job) {
  if (typeOf(job.root).getCount().is(0))
    return;
  if (!job.anchor)
    return buildElementwise(program, job);
  TypeSwitch<Operation *>(job.anchor)
      .Case([&](graph::ReduceOp reduce) { buildReduction(program, job, reduce); })
      .Case([&](graph::ScanOp scan) { buildScan(program, job, scan); })
      .Case<graph::SoftmaxOp, graph::NormOp>(
          [&](Operation *op) { buildNormalization(program, job, op); })
      .Case([&](graph::MatMulOp product) { buildMatMul(program, job, product); })
      .Case([&](graph::LinearOp linear) { buildLinear(program, job, linear); })
      .Case([&](graph::AttentionOp attention) { buildAttention(program, job, attention); });
}

} // namespace ingot::kernel
