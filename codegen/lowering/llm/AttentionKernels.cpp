// Lowers an attention with its append.
//
// In prefill a query reads keys that other workgroups compute, so the append is a launch of its
// own. In decode it joins the attention, and the second launch merges the splits instead, unless
// the queries of one KV head fill several workgroups.
#include "codegen/lowering/AttentionHooks.h"
#include "codegen/lowering/llm/EarlyRounding.h"
#include "codegen/lowering/llm/Kernels.h"
#include "codegen/lowering/llm/TileBuilder.h"

using namespace mlir;

namespace ingot::kernel {
namespace {

class DecoderOperands : public AttentionOperands {
public:
  DecoderOperands(LlmKernel &kernel, llm::AttentionOp op) : kernel(kernel), op(op) {}

  Rules rules() override {
    FloatType f32 = kernel.getF32Type();
    auto bias = op.getBias() ? cast<FloatType>(op.getBias().getType().getElementType()) : f32;
    return {.mask = op.getMask(),
            .score = op.getScore(),
            .positions = op.getPositions(),
            .hidingBias = llm::hiddenBias(bias).convertToFloat(),
            .hiddenScore = llm::hiddenBias(f32).convertToFloat()};
  }

  Value visible(const Query &query, Value key) override {
    return elementOf(op.getVisible(), kernel.getI1Type(), query, key);
  }
  Value slope(Value head) override {
    SmallVector<float> slopes = op.getScore().alibiSlopes(op.getType().getDimSize(1));
    return ofHead(kernel.program.table("alibi_slopes", kernel.getDenseF32ArrayAttr(slopes)), head);
  }
  Value bias(const Query &query, Value key) override {
    return op.getBias() ? elementOf(op.getBias(), kernel.getF32Type(), query, key) : Value();
  }
  Value sink(Value head) override {
    return op.getSinks() ? ofHead(kernel.program.vector(op.getSinks()), head) : Value();
  }
  void checkScore(Value /*score*/, function_ref<Value()> /*isVisible*/) override {}

private:
  Value elementOf(Value tensor, Type type, const Query &query, Value column) {
    auto shape = cast<ShapedType>(tensor.getType());
    if (shape.getRank() == 3)
      column = arith::AddIOp::create(
          kernel, column,
          arith::MulIOp::create(kernel, query.head, kernel.intConstant(shape.getDimSize(2))));
    return ElementOp::create(kernel, type, kernel.parameter(kernel.program.buffer(tensor)),
                             query.token, column, llm::rowWidth(shape));
  }

  Value ofHead(Value vector, Value head) {
    return ElementOp::create(kernel, kernel.getF32Type(), kernel.parameter(vector), head,
                             kernel.intConstant(0), 1);
  }

  LlmKernel &kernel;
  llm::AttentionOp op;
};

class AttentionLowering {
public:
  AttentionLowering(LlmProgram &program, llm::FusionOp fusion, ConfigAttr config)
      : program(program), fusion(fusion), config(config),
        shape(cast<AttentionShapeAttr>(config.getShape())),
        source(*fusion.getOps<llm::AttentionOp>().begin()),
        append(source.getCache().getDefiningOp<llm::AppendOp>()),
        cache(source.getCache().getType()), heads(source.getType().getDimSize(1)) {
    if (append && append->getParentOp() != fusion)
      append = nullptr;
  }

  void run() {
    // The attention is the fusion's last op, so its result is the last.
    Value output = program.buffer(fusion.getResults().back());
    if (program.isDecode())
      lowerDecode(output);
    else
      lowerPrefill(output);
  }

private:
  StripType keyStrip() const { return headStrip(program.target, cache.getHeads(), cache.getDim()); }
  int64_t headsPerKeyHead() const { return heads / cache.getHeads(); }

  void appendFirst() {
    if (!append)
      return;
    LlmKernel kernel(program, fusion.getLoc(), Role::Other, threadsFor(program.target, keyStrip()));
    buildAppend(kernel, kernel.placeStrip(keyStrip(), program.decoder.tokens));
    kernel.launchStrips(keyStrip(), program.decoder.tokens);
    append = nullptr;
  }

  void lowerPrefill(Value output) {
    appendFirst();
    Dim queries = program.decoder.tokens * headsPerKeyHead();
    buildAttention(output, floorDiv(queries, shape.getQueries()) + program.decoder.sequences);
  }

  void lowerDecode(Value output) {
    int64_t tilesPerKeyHead = llvm::divideCeil(headsPerKeyHead(), shape.getQueries());
    if (tilesPerKeyHead > 1)
      appendFirst();
    Dim tiles = program.decoder.tokens * tilesPerKeyHead;
    if (shape.getSplits() == 1)
      return buildAttention(output, tiles);

    auto type = PartialsType::get(fusion.getContext(), heads, cache.getDim(), shape.getSplits());
    Value partials = program.scratchRows(type, type.getRowBytes());
    buildAttention(partials, tiles);

    StripType strip = combineStrip(program.target, heads, cache.getDim());
    LlmKernel kernel(program, fusion.getLoc(), Role::Attention, threadsFor(program.target, strip));
    kernel.describe("combine");
    Value layout = kernel.placeStrip(strip, program.decoder.tokens);
    Value merged =
        CombineOp::create(kernel, kernel.floatTile(layout), layout, kernel.parameter(partials));
    storeResult(kernel, layout, merged, fusion.getResults().back());
    kernel.launchStrips(strip, program.decoder.tokens);
  }

  SmallVector<Value> cacheOperands(LlmKernel &kernel) {
    return {kernel.parameter(program.pool(source.getCache())),
            kernel.parameter(program.pageTable(source.getCache())), kernel.tokenRows()};
  }

  void buildAppend(LlmKernel &kernel, Value layout) {
    TileBuilder tiles(kernel, fusion, layout);
    SmallVector<Value> operands = {tiles.get(append.getKeys()), tiles.get(append.getValues())};
    llvm::append_range(operands, cacheOperands(kernel));
    AppendOp::create(kernel, TypeRange(), operands);
    kernel.describe("append");
  }

  void buildAttention(Value output, Dim queryTiles) {
    bool isDecode = program.isDecode();
    LlmKernel kernel(program, fusion.getLoc(), Role::Attention,
                     shape.getWaves() * program.waveSize());
    kernel.setConfig(config);
    kernel.describe(isDecode ? "decode_attention" : "prefill_attention");
    kernel.describe(stringifyEnum(cache.getK()));
    kernel.describe(stringifyEnum(cache.getV()));

    SmallVector<Value> pages = cacheOperands(kernel), sequences;
    if (!isDecode)
      sequences = {kernel.parameter(program.decoder.sequenceStarts),
                   kernel.size(program.decoder.sequences)};
    Type element =
        cache.getV() == llm::CacheFormat::BF16 ? kernel.getBF16Type() : kernel.getF16Type();
    auto paged =
        PagedSourceOp::create(kernel, kernel.getType<AttentionSourceType>(shape, element), pages[0],
                              pages[1], pages[2], kernel.parameter(output), sequences);
    auto enter = [&](Region &region, StripType strip) {
      return kernel.createBlock(&region, {}, strip, kernel.getLoc())->getArgument(0);
    };
    if (append) {
      buildAppend(kernel, enter(paged.getAppend(), keyStrip()));
      YieldOp::create(kernel, ValueRange());
    }
    Value queryStrip = enter(paged.getQueries(), headStrip(program.target, heads, cache.getDim()));
    YieldOp::create(kernel, TileBuilder(kernel, fusion, queryStrip).get(source.getQueries()));
    kernel.setInsertionPointAfter(paged);
    DecoderOperands operands(kernel, source);
    attend(kernel, paged, operands);

    kernel.launch({queryTiles, program.dim(cache.getHeads()), program.dim(shape.getSplits())});
  }

  LlmProgram &program;
  llm::FusionOp fusion;
  ConfigAttr config;
  AttentionShapeAttr shape;
  llm::AttentionOp source;
  /// Null where an earlier launch has appended.
  llm::AppendOp append;
  llm::CacheType cache;
  int64_t heads;
};

} // namespace

LogicalResult lowerAttention(LlmProgram &program, llm::FusionOp fusion) {
  FailureOr<ConfigAttr> config = program.configOf<AttentionShapeAttr>(fusion, "attention");
  if (succeeded(config))
    AttentionLowering(program, fusion, *config).run();
  return config;
}

} // namespace ingot::kernel
