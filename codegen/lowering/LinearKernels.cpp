// Lowers linear layers with one input: to one mat-vec kernel, or to a rounding kernel and a matmul.
#include "codegen/lowering/Kernels.h"
#include "codegen/lowering/TileBuilder.h"

#include <llvm/ADT/EquivalenceClasses.h>

using namespace mlir;

namespace ingot::kernel {
namespace {

/// Linear layers that an epilogue joins, with that epilogue. One workgroup computes the same
/// columns of them all; other segments get other workgroups of the same launch.
struct Segment {
  SmallVector<llm::LinearOp> linears;
  SmallVector<Value> values;

  int64_t width() const { return llm::rowWidth(values.front().getType()); }
};

SmallVector<Segment> findSegments(llm::FusionOp fusion) {
  llvm::EquivalenceClasses<Operation *> joined;
  for (Operation &op : fusion.getBody()->without_terminator()) {
    if (isa<llm::LinearOp>(op))
      joined.insert(&op);
    for (Value operand : op.getOperands())
      if (joined.contains(operand.getDefiningOp()))
        joined.unionSets(operand.getDefiningOp(), &op);
  }

  llvm::MapVector<Operation *, Segment, DenseMap<Operation *, unsigned>,
                  SmallVector<std::pair<Operation *, Segment>, 0>>
      segments;
  for (Operation &op : *fusion.getBody()) {
    if (!joined.contains(&op))
      continue;
    Segment &segment = segments[joined.getLeaderValue(&op)];
    segment.values.push_back(op.getResult(0));
    if (auto linear = dyn_cast<llm::LinearOp>(op))
      segment.linears.push_back(linear);
  }
  return llvm::to_vector(llvm::make_second_range(segments));
}

class LinearLowering {
public:
  LinearLowering(ProgramBuilder &program, llm::FusionOp fusion)
      : program(program), tuning(program.selection.tuning), fusion(fusion),
        segments(findSegments(fusion)), input(segments.front().linears.front().getInput()),
        rows(ProgramBuilder::rowsOf(input.getType())) {
    bool allQuantized = llvm::all_of(fusion.getOps<llm::LinearOp>(), [](llm::LinearOp linear) {
      return linear.getWeight().getType().isQuantized();
    });
    Type element =
        allQuantized ? program.selection.activations : program.selection.floatActivations();
    problem = {ActivationsType::get(fusion.getContext(), element, llm::rowWidth(input.getType())),
               0, 0};
    for (const Segment &segment : segments) {
      problem.outputs += segment.width();
      problem.matricesPerSegment =
          std::max<int64_t>(problem.matricesPerSegment, segment.linears.size());
    }
  }

  void run() {
    std::optional<int64_t> mostRows = program.mostRows(input.getType());
    if (mostRows && *mostRows <= maxMatVecRows && tuning.fitsMatVec(problem.activations))
      buildMatVec();
    else
      buildMatMul(buildRounding());
  }

private:
  void buildMatVec() {
    int64_t threads = tuning.matVec(problem, 1, 0).getWaves() * tuning.waveSize();
    KernelBuilder kernel(program, fusion.getLoc(), Role::Linear, threads);
    auto strip = kernel.getType<StripType>(1, problem.activations.getWidth(), threads, 8);
    Value row = TileBuilder(kernel, fusion, PlaceOp::create(kernel, strip, Value())).get(input);
    Value shared = ShareActivationsOp::create(kernel, problem.activations, row);
    kernel.describe("matvec");
    AffineExpr groups = buildSegments(kernel, shared, Value(), &Tuning::matVec);
    kernel.launch({groups, program.symbol(rows)});
  }

  /// A matmul's many workgroups would each repeat the prologue, so it runs once, before them.
  Value buildRounding() {
    StripType strip = tuning.rowStrip(1, problem.activations.getWidth());
    KernelBuilder kernel(program, fusion.getLoc(), Role::Other, tuning.threadsFor(strip));
    Value rounded = program.scratch(problem.activations, problem.activations.getRowBytes());
    Value row = TileBuilder(kernel, fusion, kernel.placeStrip(strip, rows)).get(input);
    StoreActivationsOp::create(kernel, row, kernel.parameter(rounded));
    kernel.describe("round");
    kernel.describe(std::to_string(strip.getWidth()));
    kernel.launchStrips(strip, rows);
    return rounded;
  }

  void buildMatMul(Value rounded) {
    MatMulType shape = tuning.matMul(problem, 1, 0);
    KernelBuilder kernel(program, fusion.getLoc(), Role::Linear,
                         shape.getWaves() * tuning.waveSize());
    kernel.describe("matmul");
    Value activations = kernel.parameter(rounded);
    AffineExpr groups = buildSegments(kernel, activations,
                                      kernel.parameter(program.dimension(rows)), &Tuning::matMul);
    kernel.launch({program.symbol(rows).ceilDiv(shape.getTokenTiles() * matrixSize), groups});
  }

  /// Returns the number of workgroups along the outputs.
  template <class Layout>
  AffineExpr buildSegments(KernelBuilder &kernel, Value activations, Value rowCount,
                           Layout (Tuning::*choose)(const LinearProblem &, int64_t, int64_t)
                               const) {
    int64_t groups = 0;
    for (const Segment &segment : segments) {
      Layout type = (tuning.*choose)(problem, segment.width(), groups);
      groups += type.getGroups();
      Value layout = PlaceOp::create(kernel, type, rowCount);
      OpBuilder::InsertionGuard guard(kernel);
      if (segments.size() > 1)
        kernel.createBlock(&SegmentOp::create(kernel, layout).getRegion());
      buildSegment(kernel, segment, layout, activations);
    }
    kernel.describe(fmt::format("{}x{}", problem.outputs, problem.activations.getWidth()));
    return kernel.getAffineConstantExpr(groups);
  }

  void buildSegment(KernelBuilder &kernel, const Segment &segment, Value layout,
                    Value activations) {
    SmallVector<Value> matrices;
    for (llm::LinearOp linear : segment.linears) {
      matrices.push_back(kernel.parameter(program.matrix(linear.getWeight())));
      kernel.describe(
          stringifyEnum(cast<MatrixType>(matrices.back().getType()).getWeight().getFormat()));
    }
    SmallVector<Type> types(matrices.size(), kernel.floatTile(layout));
    auto product = ProductOp::create(kernel, types, layout, activations, matrices);

    TileBuilder tiles(kernel, fusion, layout);
    for (auto [linear, tile] : llvm::zip(segment.linears, product.getResults()))
      tiles.set(linear->getResult(0), tile);
    for (Value value : segment.values)
      tiles.storeIfResult(value);
  }

  ProgramBuilder &program;
  const Tuning &tuning;
  llm::FusionOp fusion;
  SmallVector<Segment> segments;
  Value input;
  Dimension rows;
  LinearProblem problem;
};

} // namespace

void lowerLinear(ProgramBuilder &program, llm::FusionOp fusion) {
  LinearLowering(program, fusion).run();
}

} // namespace ingot::kernel
