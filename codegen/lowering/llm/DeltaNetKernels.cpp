// Lowers a gated delta net with the work on its result.
//
// Decode is one launch, with a workgroup for each head. In prefill the state must pass tokens or
// chunks of them in turn, so a launch before that loop and one after it do what needs no state.
// A round is one launch too, and one more for all layers once it is known which rows it keeps.
#include "artifact/Batch.h"
#include "artifact/Rounds.h"
#include "codegen/lowering/llm/Kernels.h"
#include "codegen/lowering/llm/TileBuilder.h"
#include "support/ChunkSizes.h"

using namespace mlir;

namespace ingot::kernel {
namespace {

constexpr int64_t lanesPerColumn = dev::lanesPerColumn;
/// Four threads for each value element fill the largest workgroup.
constexpr int64_t maxSize = maxThreads / 4;
constexpr int64_t maxTaps = 8;

DeltaStateType stateTypeOf(llm::DeltaNetOp net) {
  return DeltaStateType::get(net.getContext(), net.getKeyHeads(), net.getValueHeads(),
                             net.getSize(), net.getTapCount(), net.getGrouped(),
                             net.getStateBytes(), net.getPlacementAttr().getSlotBytes());
}

DeltaLogType logTypeOf(llm::DeltaNetOp net) {
  return DeltaLogType::get(net.getContext(), net.getKeyHeads(), net.getValueHeads(), net.getSize());
}

/// The logs of a function's layers lie one after another.
Value logOf(LlmProgram &program, llm::DeltaNetOp net) {
  DecoderEntryPoint &step = program.decoder;
  int64_t before = 0, all = 0;
  for (auto fusion : step.function.getOps<llm::FusionOp>()) {
    for (auto other : fusion.getOps<llm::DeltaNetOp>()) {
      before = other == net ? all : before;
      all += logTypeOf(other).getBytes();
    }
  }
  return program.view(step.log(all), logTypeOf(net), step.dimension(rounds::roundTokens) * before);
}

/// The layers have one shape, and their states lie evenly apart.
void buildCommit(LlmProgram &program, ArrayRef<llm::DeltaNetOp> layers) {
  DecoderEntryPoint &step = program.decoder;
  llm::DeltaNetOp first = layers.front(), last = layers.back();
  DeltaStateType type = stateTypeOf(first);
  int64_t reach = last.getPlacementAttr().getOffset() - first.getPlacementAttr().getOffset();
  LlmKernel kernel(program, first.getLoc(), Role::Attention, type.getStepStrip().getThreads());
  kernel.describe("delta_commit");
  SmallVector<Value> operands = {kernel.parameter(program.state(first.getPlacementAttr(), type)),
                                 kernel.parameter(logOf(program, first)),
                                 kernel.tokenRows(),
                                 kernel.parameter(step.sequenceStarts),
                                 kernel.parameter(step.kept()),
                                 kernel.size(step.dimension(rounds::roundTokens))};
  DeltaCommitOp::create(kernel, TypeRange(), operands)
      .setLayerBytes(reach / std::max<int64_t>(std::ssize(layers) - 1, 1));
  kernel.launch({step.sequences * type.getValueHeads(), program.dim(std::ssize(layers))});
}

class DeltaNetLowering {
public:
  DeltaNetLowering(LlmProgram &program, llm::FusionOp fusion, llm::DeltaNetOp source)
      : program(program), fusion(fusion), source(source), type(stateTypeOf(source)),
        state(program.state(source.getPlacementAttr(), type)) {}

  void lowerDecode() {
    StripType strip = type.getStepStrip();
    LlmKernel kernel(program, fusion.getLoc(), Role::Attention, strip.getThreads());
    kernel.describe("delta_step");
    Value layout = kernel.placeStrip(strip, program.decoder.tokens);
    SmallVector<Value> operands = {layout};
    llvm::append_range(operands, rawOperands(kernel));
    buildEpilogue(kernel, layout, DeltaStepOp::create(kernel, kernel.floatTile(layout), operands));
    kernel.launchStrips(strip, program.decoder.tokens);
  }

  void lowerRound() {
    StripType strip = type.getStepStrip();
    LlmKernel kernel(program, fusion.getLoc(), Role::Attention, strip.getThreads());
    kernel.describe("delta_round");
    SmallVector<Value> operands = rawOperands(kernel);
    operands.append({kernel.parameter(program.decoder.sequenceStarts),
                     kernel.parameter(logOf(program, source))});
    auto round = DeltaRoundOp::create(kernel, TypeRange(), operands);
    Block *body = kernel.createBlock(&round.getRegion(), {},
                                     {strip, kernel.getType<TileType>(strip, kernel.getF32Type())},
                                     {kernel.getLoc(), kernel.getLoc()});
    buildEpilogue(kernel, body->getArgument(0), body->getArgument(1));
    YieldOp::create(kernel, ValueRange());
    kernel.launch(program.decoder.sequences * type.getValueHeads());
  }

  void lowerPrefill(ConfigAttr config) {
    if (llvm::hasSingleElement(fusion.getBody()->without_terminator()))
      return buildUpdate(config, program.buffer(fusion.getResult(0)));
    Value scanned = program.floats(llm::rowWidth(source.getType()));
    buildUpdate(config, scanned);

    StripType strip = headStrip(program.target, type.getValueHeads(), type.getSize());
    LlmKernel kernel(program, fusion.getLoc(), Role::Other, threadsFor(program.target, strip));
    Value layout = kernel.placeStrip(strip, program.decoder.tokens);
    buildEpilogue(
        kernel, layout,
        LoadOp::create(kernel, kernel.floatTile(layout), layout, kernel.parameter(scanned)));
    kernel.launchStrips(strip, program.decoder.tokens);
  }

private:
  /// What a kernel takes that reads the layer's inputs before their convolution, and its gates.
  SmallVector<Value> rawOperands(LlmKernel &kernel) {
    return {tensor(kernel, source.getInput()), taps(kernel),
            tensor(kernel, source.getDecay()), tensor(kernel, source.getRate()),
            kernel.parameter(state),           kernel.tokenRows()};
  }

  Value tensor(LlmKernel &kernel, Value value) { return kernel.parameter(program.buffer(value)); }
  Value taps(LlmKernel &kernel) { return kernel.parameter(program.vector(source.getTaps())); }

  void buildEpilogue(LlmKernel &kernel, Value layout, Value heads) {
    TileBuilder tiles(kernel, fusion, layout);
    tiles.set(source, heads);
    for (Value result : fusion.getBody()->back().getOperands())
      tiles.storeIfResult(result);
  }

  /// A long step has the launches of both forms, and those of one get an empty grid.
  void buildUpdate(ConfigAttr config, Value output) {
    Dim chunked = program.dim(0);
    if (cast<ScanShapeAttr>(config.getShape()).getChunkThreads() != 0 && !program.isShort()) {
      // A token's bits depend on its place in a chunk, which a step without key pages forbids.
      DecoderEntryPoint &step = program.decoder;
      chunked = min(min(step.dimension(batch::keyPages), 1),
                    floorDiv(step.sequenceTokens, dev::chunkTokens));
      buildCarry(config, chunked, buildChunks(config, chunked), output);
    }
    Dim scanned = -chunked + 1;
    buildScan(config, scanned, buildConvolution(config, scanned), output);
  }

  Value buildChunks(ConfigAttr config, Dim runs) {
    DecoderEntryPoint &step = program.decoder;
    auto chunk = DeltaChunkType::get(fusion.getContext(), type.getKeyHeads(), type.getValueHeads(),
                                     type.getSize());
    // Every sequence may end in a chunk of one token.
    Dim count = floorDiv(step.tokens + step.sequences * (dev::chunkTokens - 1), dev::chunkTokens);
    Value chunks = program.scratch(chunk, count * chunk.getBytes());
    LlmKernel kernel(program, fusion.getLoc(), Role::Attention, dev::chunkPreparingThreads);
    kernel.setConfig(config);
    kernel.describe("delta_prepare");
    SmallVector<Value> operands = rawOperands(kernel);
    operands.append({kernel.parameter(step.sequenceStarts), kernel.size(step.sequences),
                     kernel.parameter(chunks)});
    DeltaPrepareOp::create(kernel, TypeRange(), operands);
    kernel.launch(runs * count * type.getKeyHeads());
    return chunks;
  }

  void buildCarry(ConfigAttr config, Dim runs, Value chunks, Value output) {
    int64_t threads = cast<ScanShapeAttr>(config.getShape()).getChunkThreads();
    int64_t lanesPerHead = type.getSize() / dev::matrixSize * program.waveSize();
    LlmKernel kernel(program, fusion.getLoc(), Role::Attention, threads);
    kernel.setConfig(config);
    kernel.describe("delta_carry");
    SmallVector<Value> operands = {tensor(kernel, source.getInput()),
                                   taps(kernel),
                                   kernel.parameter(chunks),
                                   kernel.parameter(state),
                                   kernel.tokenRows(),
                                   kernel.parameter(program.decoder.sequenceStarts),
                                   kernel.parameter(output)};
    DeltaCarryOp::create(kernel, TypeRange(), operands);
    kernel.launch(runs * program.decoder.sequences *
                  (type.getValueHeads() * lanesPerHead / threads));
  }

  Value buildConvolution(ConfigAttr config, Dim runs) {
    StripType strip = type.getInputStrip();
    Value convolved = program.floats(llm::rowWidth(source.getInput().getType()));
    LlmKernel kernel(program, fusion.getLoc(), Role::Other, threadsFor(program.target, strip));
    // It has nothing to tune, but its time counts against the scan.
    kernel.setConfig(config);
    kernel.describe("convolve");
    Value layout = kernel.placeStrip(strip, program.decoder.tokens);
    SmallVector<Value> operands = {layout, tensor(kernel, source.getInput()), taps(kernel),
                                   kernel.parameter(state), kernel.tokenRows()};
    Value head = ConvolveOp::create(kernel, kernel.floatTile(layout), operands);
    StoreOp::create(kernel, head, kernel.parameter(convolved));
    kernel.launchStrips(strip, runs * program.decoder.tokens);
    return convolved;
  }

  void buildScan(ConfigAttr config, Dim runs, Value convolved, Value output) {
    int64_t columns = cast<ScanShapeAttr>(config.getShape()).getColumns();
    int64_t lanesPerHead = type.getSize() / columns * lanesPerColumn;
    int64_t threads = std::min(lanesPerHead, 2 * program.waveSize());
    LlmKernel kernel(program, fusion.getLoc(), Role::Attention, threads);
    kernel.setConfig(config);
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
    kernel.launch(runs * program.decoder.sequences *
                  (type.getValueHeads() * lanesPerHead / threads));
  }

  LlmProgram &program;
  llm::FusionOp fusion;
  llm::DeltaNetOp source;
  DeltaStateType type;
  Value state;
};

} // namespace

void addDeltaCommit(KernelTable &kernels, func::FuncOp function) {
  SmallVector<llm::DeltaNetOp> layers;
  function.walk([&](llm::DeltaNetOp net) { layers.push_back(net); });
  if (layers.empty())
    return;
  DecoderEntryPoint entry(kernels, function, rounds::commitSuffix);
  LlmProgram program(entry, {.name = "commit", .roundRows = dev::mostRoundRows});
  for (ArrayRef<llm::DeltaNetOp> rest = layers; !rest.empty();) {
    ArrayRef<llm::DeltaNetOp> alike = rest.take_while(
        [&](llm::DeltaNetOp net) { return stateTypeOf(net) == stateTypeOf(rest.front()); });
    buildCommit(program, alike);
    rest = rest.drop_front(alike.size());
  }
}

LogicalResult lowerDeltaNet(LlmProgram &program, llm::FusionOp fusion) {
  llm::DeltaNetOp source = *fusion.getOps<llm::DeltaNetOp>().begin();
  if (int64_t size = source.getSize();
      !llvm::isPowerOf2_64(size) || size < lanesPerColumn || size > maxSize)
    return emitError(source.getLoc())
           << "the delta net's head size is " << size
           << ", but its kernels need a power of two from " << lanesPerColumn << " to " << maxSize;
  if (source.getTapCount() > maxTaps)
    return emitError(source.getLoc()) << "the convolution has " << source.getTapCount()
                                      << " taps, but its kernels reach " << maxTaps;
  DeltaNetLowering lowering(program, fusion, source);
  if (program.isRound() || program.isDecode()) {
    program.isRound() ? lowering.lowerRound() : lowering.lowerDecode();
    return success();
  }
  FailureOr<ConfigAttr> scan = program.configOf<ScanShapeAttr>(fusion, "scan");
  if (succeeded(scan))
    lowering.lowerPrefill(*scan);
  return scan;
}

} // namespace ingot::kernel
