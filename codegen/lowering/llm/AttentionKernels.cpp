// Lowers an attention with its append.
//
// In prefill a query reads keys that other workgroups compute, so the append is a launch of its
// own. In decode it joins the attention, unless the queries of one KV head fill several workgroups.
// A round whose rows are taken as decode takes them appends first, and then tells the same kernel
// not to.
//
// In decode the last split to finish merges the others. A tile of prefill has too many queries for
// one workgroup to do that quickly, so another launch does. Whichever merges also computes the
// epilogue.
#include "codegen/lowering/AttentionHooks.h"
#include "codegen/lowering/llm/Kernels.h"
#include "codegen/lowering/llm/SplitGrid.h"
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

StripType keyStripOf(const LlmProgram &program, llm::CacheType cache) {
  return headStrip(program.target, cache.getHeads(), cache.getDim());
}

SmallVector<Value> cacheOperands(LlmKernel &kernel, Value cache) {
  return {kernel.parameter(kernel.program.pool(cache)),
          kernel.parameter(kernel.program.pageTable(cache)), kernel.tokenRows()};
}

/// `appends` may be null.
void buildAppend(LlmKernel &kernel, llm::AppendOp append, Value layout, Value appends) {
  TileBuilder tiles(kernel, append->getParentOfType<llm::FusionOp>(), layout);
  SmallVector<Value> operands = {tiles.get(append.getKeys()), tiles.get(append.getValues())};
  llvm::append_range(operands, cacheOperands(kernel, append));
  if (appends)
    operands.push_back(kernel.parameter(appends));
  AppendOp::create(kernel, TypeRange(), operands);
  kernel.describe("append");
}

class AttentionLowering {
public:
  AttentionLowering(LlmProgram &program, llm::FusionOp fusion, ConfigAttr config)
      : program(program), fusion(fusion), config(config),
        shape(cast<AttentionShapeAttr>(config.getShape())),
        source(*fusion.getOps<llm::AttentionOp>().begin()),
        append(source.getCache().getDefiningOp<llm::AppendOp>()),
        cache(source.getCache().getType()), heads(source.getType().getDimSize(1)),
        grid(SplitGrid::plan(program, source, shape)),
        // The cache may be a result too.
        last(fusion.getBody()->back().getOperands().back()) {
    if (append && append->getParentOp() != fusion)
      append = nullptr;
  }

  void run() {
    bool joins = program.isDecode() && grid.type.getSharing() <= shape.getQueries();
    if (append && (!joins || program.isRound()))
      lowerAppend(program, fusion);
    if (!joins)
      append = nullptr;
    auto type = PartialsType::get(fusion.getContext(), grid.type.getRows(), cache.getDim());
    int64_t groupBytes = llvm::alignTo(type.getSplitBytes() * cache.getHeads(), scratchAlignment);
    partials = program.scratch(type, grid.mostGroups * groupBytes);
    buildAttention();
    if (!program.isDecode() && (grid.maySplit || hasEpilogue()))
      buildCombine();
  }

private:
  bool hasEpilogue() const { return last.getDefiningOp() != source; }
  StripType mergeStrip() const { return combineStrip(program.target, heads, cache.getDim()); }

  /// The sizes are parameters even where they are constant, so that variants share the kernel.
  Value findSplit(LlmKernel &kernel, Value strip = {}) {
    SmallVector<Value> operands = {kernel.tokenRows(),
                                   kernel.parameter(program.decoder.sequenceStarts)};
    for (Dim size : {grid.sequences, grid.groups, grid.evenSplits})
      operands.push_back(kernel.parameter(program.size(size)));
    if (strip)
      operands.push_back(strip);
    auto split = FindSplitOp::create(kernel, TypeRange(grid.type), operands);
    split.setEarlierKeys(source.getCache().getDefiningOp<llm::CacheOp>() != nullptr);
    return split;
  }

  void merge(LlmKernel &kernel, Value layout, Value split) {
    kernel.describe("combine");
    Value merged = CombineOp::create(kernel, kernel.floatTile(layout), layout, split,
                                     kernel.parameter(partials));
    TileBuilder tiles(kernel, fusion, layout);
    tiles.set(source, merged);
    tiles.storeIfResult(last);
  }

  /// In prefill, one split for each tile means that the results need no merging.
  void buildCombine() {
    LlmKernel kernel(program, fusion.getLoc(), Role::Attention, mergeStrip().getThreads());
    Value layout = kernel.placeStrip(mergeStrip(), program.decoder.tokens);
    merge(kernel, layout, findSplit(kernel, layout));
    kernel.launch(program.decoder.tokens * heads *
                  (hasEpilogue() ? program.dim(1) : -grid.evenSplits + 1));
  }

  void buildAttention() {
    bool isDecode = program.isDecode();
    LlmKernel kernel(program, fusion.getLoc(), Role::Attention,
                     shape.getWaves() * program.waveSize());
    kernel.setConfig(config);
    kernel.describe(isDecode ? "decode_attention" : "prefill_attention");
    kernel.describe(stringifyEnum(cache.getK()));
    kernel.describe(stringifyEnum(cache.getV()));

    Value split = findSplit(kernel);
    SmallVector<Value> pages = cacheOperands(kernel, source.getCache()), output;
    if (!isDecode && !hasEpilogue())
      output = {kernel.parameter(program.buffer(fusion.getResults().back())),
                kernel.parameter(program.size(grid.evenSplits))};
    Type element =
        cache.getV() == llm::CacheFormat::BF16 ? kernel.getBF16Type() : kernel.getF16Type();
    auto paged =
        PagedSourceOp::create(kernel, kernel.getType<AttentionSourceType>(shape, element), split,
                              pages[0], pages[1], pages[2], kernel.parameter(partials), output);
    auto enter = [&](Region &region, StripType strip) {
      return kernel.createBlock(&region, {}, strip, kernel.getLoc())->getArgument(0);
    };
    if (append) {
      buildAppend(kernel, append, enter(paged.getAppend(), keyStripOf(program, cache)),
                  program.size(program.dim(!program.isRound())));
      YieldOp::create(kernel, ValueRange());
    }
    Value queryStrip = enter(paged.getQueries(), headStrip(program.target, heads, cache.getDim()));
    YieldOp::create(kernel, TileBuilder(kernel, fusion, queryStrip).get(source.getQueries()));
    kernel.setInsertionPointAfter(paged);
    DecoderOperands operands(kernel, source);
    attend(kernel, paged, operands);

    if (isDecode) {
      auto merging =
          LastSplitOp::create(kernel, split, kernel.parameter(program.decoder.arrivals()));
      merge(kernel, enter(merging.getRegion(), mergeStrip()), split);
      YieldOp::create(kernel, ValueRange());
    }
    kernel.launch({grid.groups, program.dim(cache.getHeads())});
  }

  LlmProgram &program;
  llm::FusionOp fusion;
  ConfigAttr config;
  AttentionShapeAttr shape;
  llm::AttentionOp source;
  /// Null where the attention's kernel has no code to append.
  llm::AppendOp append;
  llm::CacheType cache;
  int64_t heads;
  SplitGrid grid;
  /// The attention, or the end of its epilogue.
  Value last;
  Value partials;
};

} // namespace

void lowerAppend(LlmProgram &program, llm::FusionOp fusion) {
  llm::AppendOp append = *fusion.getOps<llm::AppendOp>().begin();
  StripType strip = keyStripOf(program, append.getType());
  LlmKernel kernel(program, fusion.getLoc(), Role::Other, threadsFor(program.target, strip));
  buildAppend(kernel, append, kernel.placeStrip(strip, program.decoder.tokens), /*appends=*/{});
  kernel.launchStrips(strip, program.decoder.tokens);
}

LogicalResult lowerAttention(LlmProgram &program, llm::FusionOp fusion) {
  FailureOr<ConfigAttr> config = program.configOf<AttentionShapeAttr>(fusion, "attention");
  if (succeeded(config))
    AttentionLowering(program, fusion, *config).run();
  return config;
}

} // namespace ingot::kernel
