// Lowers a gated delta net with the work on its result.
//
// Decode is one launch, with a workgroup for each head. In prefill the tokens must follow each
// other, so all else is taken out of that loop: the convolution before it, the epilogue after it.
#include "codegen/lowering/llm/Kernels.h"
#include "codegen/lowering/llm/TileBuilder.h"

using namespace mlir;

namespace ingot::kernel {
namespace {

constexpr int64_t lanesPerColumn = dev::lanesPerColumn;
/// Four threads for each value element fill the largest workgroup.
constexpr int64_t maxSize = maxThreads / 4;
constexpr int64_t maxTaps = 8;

class DeltaNetLowering {
public:
  DeltaNetLowering(LlmProgram &program, llm::FusionOp fusion, llm::DeltaNetOp source)
      : program(program), tuning(program.selection.tuning), fusion(fusion), source(source),
        type(DeltaStateType::get(fusion.getContext(), source.getKeyHeads(), source.getValueHeads(),
                                 source.getSize(), source.getTapCount(), source.getGrouped(),
                                 source.getPlacementAttr().getSlotBytes())),
        state(program.state(source.getPlacementAttr(), type)) {}

  void lowerDecode() {
    StripType strip = type.getStepStrip();
    LlmKernel kernel(program, fusion.getLoc(), Role::Attention, strip.getThreads());
    kernel.describe("delta_step");
    Value layout = kernel.placeStrip(strip, program.decoder.tokens);
    SmallVector<Value> operands = {layout,
                                   tensor(kernel, source.getInput()),
                                   taps(kernel),
                                   tensor(kernel, source.getDecay()),
                                   tensor(kernel, source.getRate()),
                                   kernel.parameter(state),
                                   kernel.tokenRows()};
    buildEpilogue(kernel, layout, DeltaStepOp::create(kernel, kernel.floatTile(layout), operands));
    kernel.launchStrips(strip, program.decoder.tokens);
  }

  void lowerPrefill() {
    Value convolved = buildConvolution();
    if (llvm::hasSingleElement(fusion.getBody()->without_terminator()))
      return buildScan(convolved, program.buffer(fusion.getResult(0)));
    Value scanned = program.floats(llm::rowWidth(source.getType()));
    buildScan(convolved, scanned);

    StripType strip = tuning.headStrip(type.getValueHeads(), type.getSize());
    LlmKernel kernel(program, fusion.getLoc(), Role::Other, tuning.threadsFor(strip));
    Value layout = kernel.placeStrip(strip, program.decoder.tokens);
    buildEpilogue(
        kernel, layout,
        LoadOp::create(kernel, kernel.floatTile(layout), layout, kernel.parameter(scanned)));
    kernel.launchStrips(strip, program.decoder.tokens);
  }

private:
  Value tensor(LlmKernel &kernel, Value value) { return kernel.parameter(program.buffer(value)); }
  Value taps(LlmKernel &kernel) { return kernel.parameter(program.vector(source.getTaps())); }

  void buildEpilogue(LlmKernel &kernel, Value layout, Value heads) {
    TileBuilder tiles(kernel, fusion, layout);
    tiles.set(source, heads);
    for (Value result : fusion.getBody()->back().getOperands())
      tiles.storeIfResult(result);
  }

  Value buildConvolution() {
    StripType strip = type.getInputStrip();
    Value convolved = program.floats(llm::rowWidth(source.getInput().getType()));
    LlmKernel kernel(program, fusion.getLoc(), Role::Other, tuning.threadsFor(strip));
    kernel.describe("convolve");
    Value layout = kernel.placeStrip(strip, program.decoder.tokens);
    SmallVector<Value> operands = {layout, tensor(kernel, source.getInput()), taps(kernel),
                                   kernel.parameter(state), kernel.tokenRows()};
    Value head = ConvolveOp::create(kernel, kernel.floatTile(layout), operands);
    StoreOp::create(kernel, head, kernel.parameter(convolved));
    kernel.launchStrips(strip, program.decoder.tokens);
    return convolved;
  }

  /// More columns share the loads of a query and a key; fewer spread one sequence over more of the
  /// GPU. The results are the same.
  int64_t columnsInScan() const {
    constexpr int64_t lanesPerComputeUnit = 128;
    int64_t lanes = type.getValueHeads() * type.getSize() * lanesPerColumn, columns = 4;
    while (columns > 1 && lanes / columns < tuning.target.computeUnits * lanesPerComputeUnit)
      columns /= 2;
    return columns;
  }

  void buildScan(Value convolved, Value output) {
    int64_t columns = columnsInScan(), lanesPerHead = type.getSize() / columns * lanesPerColumn;
    int64_t threads = std::min(lanesPerHead, 2 * tuning.waveSize());
    LlmKernel kernel(program, fusion.getLoc(), Role::Attention, threads);
    kernel.describe("delta_scan");
    SmallVector<Value> operands = {tensor(kernel, source.getInput()),
                                   kernel.parameter(convolved),
                                   tensor(kernel, source.getDecay()),
                                   tensor(kernel, source.getRate()),
                                   kernel.parameter(state),
                                   kernel.tokenRows(),
                                   kernel.parameter(program.decoder.sequenceStarts),
                                   kernel.parameter(output)};
    DeltaScanOp::create(kernel, TypeRange(), operands).setColumns(columns);
    kernel.launch(program.decoder.sequences * (type.getValueHeads() * lanesPerHead / threads));
  }

  LlmProgram &program;
  const Tuning &tuning;
  llm::FusionOp fusion;
  llm::DeltaNetOp source;
  DeltaStateType type;
  Value state;
};

} // namespace

LogicalResult lowerDeltaNet(LlmProgram &program, llm::FusionOp fusion) {
  llm::DeltaNetOp source = *fusion.getOps<llm::DeltaNetOp>().begin();
  if (!source.getPlacement())
    return source.emitOpError("has no place in a slot; run llm-plan-state first");
  if (int64_t size = source.getSize();
      !llvm::isPowerOf2_64(size) || size < lanesPerColumn || size > maxSize)
    return emitError(source.getLoc())
           << "the delta net's head size is " << size
           << ", but its kernels need a power of two from " << lanesPerColumn << " to " << maxSize;
  if (source.getTapCount() > maxTaps)
    return emitError(source.getLoc()) << "the convolution has " << source.getTapCount()
                                      << " taps, but its kernels reach " << maxTaps;
  DeltaNetLowering lowering(program, fusion, source);
  if (program.isDecode())
    lowering.lowerDecode();
  else
    lowering.lowerPrefill();
  return success();
}

} // namespace ingot::kernel
