// Lowers linear layers with one input to one launch, and to another before it where the input
// needs rounding.
#include "codegen/configure/LinearFusion.h"
#include "codegen/lowering/llm/Kernels.h"
#include "codegen/lowering/llm/TileBuilder.h"

#include <fmt/format.h>

using namespace mlir;

namespace ingot::kernel {
namespace {

class LinearLowering {
public:
  LinearLowering(LlmProgram &program, llm::FusionOp fusion, ConfigAttr config)
      : program(program), fusion(fusion), config(config), segments(findSegments(fusion)),
        input(segments.front().linears.front().getInput()), rows(program.rowsOf(input.getType())),
        inputType(cast<ActivationsType>(config.getInput())) {}

  void run() {
    Value rounded = program.roundedInputs.lookup(fusion);
    if (!rounded && config.getRounding() != Rounding::Inside)
      rounded = buildRounding();

    ProductLayout shape = layoutOf(1, 0);
    int64_t threads = shape.waves * program.waveSize();
    LlmKernel kernel(program, fusion.getLoc(), Role::Linear, threads);
    kernel.setConfig(config);
    Value activations = rounded ? kernel.parameter(rounded) : shareInput(kernel, threads);
    kernel.describe(shape.name);
    if (isa<MatVecType>(shape.type))
      return kernel.launch({buildSegments(kernel, activations, Value()), rows});
    Dim groups = buildSegments(kernel, activations, kernel.size(rows));
    Dim tokenGroups = ceilDiv(rows, shape.tokens);
    SmallVector<Dim> grid = {tokenGroups, groups};
    if (shape.parts > 1)
      grid.push_back(max(floorDiv(program.dim(shape.parts), max(tokenGroups, 1)), 1));
    kernel.launch(grid);
  }

private:
  /// The number of parts depends on the step, so variants in which a row's bits must not have none.
  ProductLayout layoutOf(int64_t width, int64_t firstGroup) const {
    return {config.getShape(), width, firstGroup, program.isShort()};
  }

  ValueRange joinParts(LlmKernel &kernel, ValueRange products, int64_t floats) {
    SmallVector<Value> operands = {kernel.parameter(program.sharedFloats(floats)),
                                   kernel.parameter(program.decoder.arrivals())};
    llvm::append_range(operands, products);
    kernel.describe("parts");
    return JoinPartsOp::create(kernel, products.getTypes(), operands).getResults();
  }

  /// `repeated` says that every workgroup computes it.
  Value buildPrologue(LlmKernel &kernel, Value strip, bool repeated) {
    TileBuilder tiles(kernel, fusion, strip);
    Value row = tiles.get(input);
    tiles.storeComputedResults(repeated);
    return row;
  }

  /// Each workgroup computes the input, and rounds it into LDS.
  Value shareInput(LlmKernel &kernel, int64_t threads) {
    auto strip = kernel.getType<StripType>(1, inputType.getWidth(), threads, 8);
    Value row = buildPrologue(kernel, PlaceOp::create(kernel, strip, Value()), /*repeated=*/true);
    return ShareActivationsOp::create(kernel, inputType, row);
  }

  Value buildRounding() {
    StripType strip = rowStrip(program.target, 1, inputType.getWidth());
    LlmKernel kernel(program, fusion.getLoc(), Role::Other, threadsFor(program.target, strip));
    Value rounded = program.scratchRows(inputType, inputType.getRowBytes());
    Value row = buildPrologue(kernel, kernel.placeStrip(strip, rows), /*repeated=*/false);
    StoreActivationsOp::create(kernel, row, kernel.parameter(rounded));
    kernel.describe("round");
    kernel.describe(std::to_string(strip.getWidth()));
    kernel.launchStrips(strip, rows);
    return rounded;
  }

  /// Returns the number of workgroups along the outputs.
  Dim buildSegments(LlmKernel &kernel, Value activations, Value rowCount) {
    int64_t groups = 0, outputs = 0;
    for (const Segment &segment : segments) {
      ProductLayout shape = layoutOf(segment.width(), groups);
      groups += shape.groups;
      outputs += segment.width();
      Value layout = PlaceOp::create(kernel, shape.type, rowCount);
      OpBuilder::InsertionGuard guard(kernel);
      if (segments.size() > 1)
        kernel.createBlock(&SegmentOp::create(kernel, layout).getRegion());
      buildSegment(kernel, segment, layout, activations);
    }
    kernel.describe(fmt::format("{}x{}", outputs, inputType.getWidth()));
    return program.dim(groups);
  }

  void buildSegment(LlmKernel &kernel, const Segment &segment, Value layout, Value activations) {
    SmallVector<Value> matrices;
    for (llm::LinearOp linear : segment.linears) {
      matrices.push_back(kernel.parameter(program.matrix(linear.getWeight())));
      kernel.describe(nameOf(cast<MatrixType>(matrices.back().getType()).getWeight().getFormat()));
    }
    ValueRange products = kernel.multiply(layout, activations, matrices, rows);
    if (auto thin = dyn_cast<ThinType>(layout.getType()); thin && thin.getParts() > 1)
      products = joinParts(kernel, products, thin.getParts() * products.size() * thin.getWidth());

    TileBuilder tiles(kernel, fusion, layout);
    for (auto [linear, tile] : llvm::zip(segment.linears, products))
      tiles.set(linear->getResult(0), tile);
    for (Value value : segment.values)
      tiles.storeIfResult(value);
  }

  LlmProgram &program;
  llm::FusionOp fusion;
  ConfigAttr config;
  SmallVector<Segment> segments;
  Value input;
  Dim rows;
  ActivationsType inputType;
};

} // namespace

LogicalResult lowerLinear(LlmProgram &program, llm::FusionOp fusion) {
  FailureOr<ConfigAttr> config =
      program.configOf<MatVecShapeAttr, ThinShapeAttr, MatMulShapeAttr>(fusion, "product");
  if (succeeded(config))
    LinearLowering(program, fusion, *config).run();
  return config;
}

} // namespace ingot::kernel
