// Lowers linear layers with one input to one launch, and to another before it where the input
// needs rounding.
#include "codegen/lowering/llm/EarlyRounding.h"
#include "codegen/lowering/llm/Kernels.h"
#include "codegen/lowering/llm/TileBuilder.h"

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
  LinearLowering(LlmProgram &program, llm::FusionOp fusion)
      : program(program), tuning(program.selection.tuning), fusion(fusion),
        segments(findSegments(fusion)), input(segments.front().linears.front().getInput()),
        rows(program.rowsOf(input.getType())) {
    for (const Segment &segment : segments) {
      problem.outputs += segment.width();
      problem.matricesPerSegment =
          std::max<int64_t>(problem.matricesPerSegment, segment.linears.size());
      for (llm::LinearOp linear : segment.linears)
        problem.formats.push_back(linear.getWeight().getType().getFormat());
    }
  }

  void run() {
    // Few rows of logits are wanted, as a rule.
    std::optional<int64_t> mostRows = program.most(rows);
    bool few = rows == program.decoder.outputs || (mostRows && *mostRows <= maxThinRows);
    Value rounded = program.roundedInputs.lookup(fusion);
    problem.activations = rounded ? cast<ActivationsType>(rounded.getType())
                                  : activationsOf(program.selection, fusion, few);
    bool isMatVec = mostRows == 1 && tuning.fitsMatVec(problem.activations);
    problem.roundsInput = !rounded && isMatVec && tuning.roundsInMatVec(problem);
    if (!rounded && !problem.roundsInput)
      rounded = buildRounding();

    if (isMatVec)
      buildMatVec(rounded);
    else if (few)
      buildMatMul(rounded, "thin", &Tuning::thin);
    else
      buildMatMul(rounded, "matmul", &Tuning::matMul);
  }

private:
  template <class Layout>
  using Choice = Layout (Tuning::*)(const LinearProblem &, int64_t, int64_t) const;

  /// `repeated` says that every workgroup computes it.
  Value buildPrologue(LlmKernel &kernel, Value strip, bool repeated) {
    TileBuilder tiles(kernel, fusion, strip);
    Value row = tiles.get(input);
    tiles.storeComputedResults(repeated);
    return row;
  }

  void buildMatVec(Value rounded) {
    int64_t threads = tuning.matVec(problem, 1, 0).getWaves() * tuning.waveSize();
    LlmKernel kernel(program, fusion.getLoc(), Role::Linear, threads);
    Value activations;
    if (rounded) {
      activations = kernel.parameter(rounded);
    } else {
      auto strip = kernel.getType<StripType>(1, problem.activations.getWidth(), threads, 8);
      Value row = buildPrologue(kernel, PlaceOp::create(kernel, strip, Value()), /*repeated=*/true);
      activations = ShareActivationsOp::create(kernel, problem.activations, row);
    }
    kernel.describe("matvec");
    Dim groups = buildSegments(kernel, activations, Value(), &Tuning::matVec);
    kernel.launch({groups, rows});
  }

  Value buildRounding() {
    StripType strip = tuning.rowStrip(1, problem.activations.getWidth());
    LlmKernel kernel(program, fusion.getLoc(), Role::Other, tuning.threadsFor(strip));
    Value rounded = program.scratchRows(problem.activations, problem.activations.getRowBytes());
    Value row = buildPrologue(kernel, kernel.placeStrip(strip, rows), /*repeated=*/false);
    StoreActivationsOp::create(kernel, row, kernel.parameter(rounded));
    kernel.describe("round");
    kernel.describe(std::to_string(strip.getWidth()));
    kernel.launchStrips(strip, rows);
    return rounded;
  }

  template <class Layout>
  void buildMatMul(Value rounded, StringRef name, Choice<Layout> choose) {
    std::string key =
        fmt::format("{}_{}x{}", name.str(), problem.outputs, problem.activations.getWidth());
    tuning.leanLinear |= llvm::is_contained(program.selection.lean, key);
    Layout shape = (tuning.*choose)(problem, 1, 0);
    LlmKernel kernel(program, fusion.getLoc(), Role::Linear, shape.getWaves() * tuning.waveSize());
    kernel.describe(name);
    kernel.setTuningKey(key);
    Value activations = kernel.parameter(rounded);
    Dim groups = buildSegments(kernel, activations, kernel.size(rows), choose);
    kernel.launch({ceilDiv(rows, shape.getTokens()), groups});
  }

  /// Returns the number of workgroups along the outputs.
  template <class Layout>
  Dim buildSegments(LlmKernel &kernel, Value activations, Value rowCount, Choice<Layout> choose) {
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
    return program.dim(groups);
  }

  void buildSegment(LlmKernel &kernel, const Segment &segment, Value layout, Value activations) {
    SmallVector<Value> matrices;
    for (llm::LinearOp linear : segment.linears) {
      matrices.push_back(kernel.parameter(program.matrix(linear.getWeight())));
      kernel.describe(nameOf(cast<MatrixType>(matrices.back().getType()).getWeight().getFormat()));
    }
    ValueRange products = kernel.multiply(layout, activations, matrices, rows);

    TileBuilder tiles(kernel, fusion, layout);
    for (auto [linear, tile] : llvm::zip(segment.linears, products))
      tiles.set(linear->getResult(0), tile);
    for (Value value : segment.values)
      tiles.storeIfResult(value);
  }

  LlmProgram &program;
  Tuning tuning;
  llm::FusionOp fusion;
  SmallVector<Segment> segments;
  Value input;
  Dim rows;
  LinearProblem problem = {};
};

} // namespace

void lowerLinear(LlmProgram &program, llm::FusionOp fusion) {
  LinearLowering(program, fusion).run();
}

} // namespace ingot::kernel
