// Lowers a mixture of experts with the work on its inputs and on its result.
//
// A slot is one choice of one token. A single token runs a mat-vec for each slot. Other steps list
// the slots by expert, and run a matmul for each tile of a list. Either way a projection is one
// launch whose grid depends on the number of tokens alone, so the host never learns the routes.
#include "codegen/lowering/Kernels.h"
#include "codegen/lowering/TileBuilder.h"

using namespace mlir;

namespace ingot::kernel {
namespace {

/// A wave holds all of a token's logits in registers.
constexpr int64_t maxExperts = 1024;

/// The matrices that multiply one input: gate and up, or down.
struct Projection {
  /// An expert has `count` consecutive matrices in the stack.
  struct Matrix {
    Value stack;
    int64_t count = 1;
    int64_t index = 0;
  };

  SmallVector<Matrix, 2> matrices;
  int64_t width = 0;
  LinearProblem problem;
  /// A row of `width` for each slot: floats, or the next projection's activations.
  Value output;
};

class ExpertLowering {
public:
  ExpertLowering(ProgramBuilder &program, llm::FusionOp fusion, llm::ExpertsOp source)
      : program(program), tuning(program.selection.tuning), fusion(fusion), source(source),
        experts(source.getRoutedCount()), held(source.getCount()), choices(source.getChoices()),
        width(llm::rowWidth(source.getType())), tokens(program.symbol(Dimension::Tokens)),
        logits(program.floats(experts)) {
    auto type = RoutesType::get(fusion.getContext(), experts, choices, source.getNormalized(),
                                source.getFirst().value_or(0), source.getFirst() ? held : 0);
    routes = program.scratch(type, type.getRowBytes());

    int64_t hidden = source.getHiddenWidth(), count = source.getUp() ? 1 : 2;
    std::array shape = {held * count, hidden, width};
    gateUp = projection({{program.matrix(source.getGate(), shape), count, 0},
                         {program.matrix(source.getUpSource(), shape), count, count - 1}});
    down = projection({{program.matrix(source.getDown())}});
    down.output = program.floats(width * choices);
  }

  void run() {
    if (mostTokens() == 1 && tuning.fitsMatVec(gateUp.problem.activations) &&
        tuning.fitsMatVec(down.problem.activations))
      lowerBySlot();
    else
      lowerByExpert();
    buildMix();
  }

private:
  static llm::StoredType weightOf(const Projection::Matrix &matrix) {
    return cast<MatrixType>(matrix.stack.getType()).getWeight();
  }

  std::optional<int64_t> mostTokens() const { return program.program.getLimit(Dimension::Tokens); }
  bool hasFewTokens() const { return mostTokens().value_or(INT64_MAX) <= maxThinRows; }

  Projection projection(ArrayRef<Projection::Matrix> matrices) {
    bool allQuantized =
        llvm::all_of(matrices, [](const auto &matrix) { return weightOf(matrix).isQuantized(); });
    Type element =
        allQuantized ? program.selection.activations : program.selection.floatActivations();
    ArrayRef<int64_t> shape = weightOf(matrices.front()).getShape();
    int64_t group = hasFewTokens() || element.isInteger() ? llm::blockElements : 0;
    LinearProblem problem = {
        ActivationsType::get(fusion.getContext(), element, shape[2], group, /*normed=*/false),
        shape[1] * (mostTokens() == 1 ? choices : held), std::ssize(matrices)};
    for (const Projection::Matrix &matrix : matrices)
      problem.formats.push_back(weightOf(matrix).getFormat());
    problem.usualTokens = llvm::divideCeil(problem.usualTokens * choices, experts);
    return {SmallVector<Projection::Matrix, 2>(matrices), shape[1], problem};
  }

  /// Lets the gating kernel round its results, `group` to a scale, unless a row has padding that it
  /// would not write. Returns whether it does.
  bool roundWhileGating(int64_t group) {
    ActivationsType plain = down.problem.activations;
    auto type =
        ActivationsType::get(fusion.getContext(), plain.getElement(), plain.getWidth(), group,
                             /*normed=*/false);
    if (plain.getSize() != plain.getWidth() || !tuning.fitsMatVec(type))
      return false;
    down.problem.activations = type;
    down.problem.roundsInput = false;
    gateUp.output = program.scratch(type, type.getRowBytes() * choices);
    return true;
  }

  AffineExpr constant(int64_t value) const {
    return getAffineConstantExpr(value, fusion->getContext());
  }

  Value tokenCount(KernelBuilder &kernel) {
    return kernel.parameter(program.dimension(Dimension::Tokens));
  }

  /// The operands of an op that routes.
  SmallVector<Value> routing(KernelBuilder &kernel) {
    Value scales = source.getScales()
                       ? program.vector(source.getScales())
                       : program.table("expert_scales",
                                       kernel.getDenseF32ArrayAttr(SmallVector<float>(experts, 1)));
    return {kernel.parameter(logits), kernel.parameter(scales), kernel.parameter(routes)};
  }

  /// Multiplies by the expert's matrices, gates if there are two, and stores the result.
  void buildProduct(KernelBuilder &kernel, const Projection &projection, Value layout,
                    Value activations, Value expert) {
    SmallVector<Value> matrices;
    for (const Projection::Matrix &matrix : projection.matrices) {
      llm::StoredType stack = weightOf(matrix);
      auto one = kernel.getType<llm::StoredType>(stack.getFormat(), stack.getShape().drop_front());
      bool scaled = cast<MatrixType>(matrix.stack.getType()).getScaled();
      matrices.push_back(PickMatrixOp::create(kernel, kernel.getType<MatrixType>(one, scaled),
                                              kernel.parameter(matrix.stack), expert, matrix.count,
                                              matrix.index));
      kernel.describe(stringifyEnum(stack.getFormat()));
    }
    kernel.describe(
        fmt::format("{}x{}", projection.width, projection.problem.activations.getWidth()));
    TileType floats = kernel.floatTile(layout);
    auto product = ProductOp::create(kernel, SmallVector<Type>(matrices.size(), floats), layout,
                                     activations, matrices);
    Value result = matrices.size() == 1
                       ? product.getResult(0)
                       : mapRegion(kernel, floats, product.getResults(), source.getRegion());
    Value output = kernel.parameter(projection.output);
    if (isa<ActivationsType>(output.getType()))
      StoreActivationsOp::create(kernel, result, output);
    else
      StoreOp::create(kernel, result, output);
  }

  void lowerBySlot() {
    StripType strip = tuning.rowStrip(1, width);
    KernelBuilder router(program, fusion.getLoc(), Role::Other, tuning.threadsFor(strip));
    Value layout = PlaceOp::create(router, strip, Value());
    Value row = TileBuilder(router, fusion, layout).get(source.getRouterInput());
    Value weights = router.parameter(program.vector(source.getRouter()));
    ScoreExpertOp::create(router, row, weights, router.parameter(logits), experts);
    router.describe("router");
    router.launch({constant(experts), tokens});

    int64_t rows = tuning.matVec(gateUp.problem, gateUp.width, 0).getRows();
    bool isRounded = roundWhileGating(std::min(rows, llm::blockElements));
    if (!isRounded)
      gateUp.output = program.floats(gateUp.width * choices);
    buildMatVec(gateUp, [&](KernelBuilder &kernel, StripType input) {
      Value place = PlaceSlotTokenOp::create(kernel, input, choices);
      Value normed = TileBuilder(kernel, fusion, place).get(source.getInput());
      Value expert = RouteSlotOp::create(kernel, kernel.getI32Type(), routing(kernel));
      return std::pair(expert, normed);
    });
    buildMatVec(down, [&](KernelBuilder &kernel, StripType input) {
      Value expert = SlotExpertOp::create(kernel, kernel.getI32Type(), kernel.parameter(routes));
      if (isRounded)
        return std::pair(expert, kernel.parameter(gateUp.output));
      return std::pair(expert, loadGated(kernel, PlaceOp::create(kernel, input, Value())));
    });
  }

  Value loadGated(KernelBuilder &kernel, Value layout) {
    return LoadOp::create(kernel, kernel.floatTile(layout), layout,
                          kernel.parameter(gateUp.output));
  }

  /// `prologue` gives a slot's expert and its input: a strip, or all slots' rounded rows.
  void buildMatVec(const Projection &projection,
                   function_ref<std::pair<Value, Value>(KernelBuilder &, StripType)> prologue) {
    ActivationsType activations = projection.problem.activations;
    MatVecType type = tuning.matVec(projection.problem, projection.width, 0);
    int64_t threads = type.getWaves() * tuning.waveSize();
    KernelBuilder kernel(program, fusion.getLoc(), Role::Linear, threads);
    auto [expert, row] =
        prologue(kernel, kernel.getType<StripType>(1, activations.getWidth(), threads, 8));
    if (isa<TileType>(row.getType()))
      row = ShareActivationsOp::create(kernel, activations, row);
    kernel.describe("experts_matvec");
    buildProduct(kernel, projection, PlaceOp::create(kernel, type, Value()), row, expert);
    kernel.launch({constant(type.getGroups()), tokens * choices});
  }

  void lowerByExpert() {
    Value routerRows = program.floats(width);
    Value rounded = buildRounding(gateUp, 1, [&](KernelBuilder &kernel, Value layout) {
      TileBuilder tiles(kernel, fusion, layout);
      Value routerRow = tiles.get(source.getRouterInput());
      StoreOp::create(kernel, routerRow, kernel.parameter(routerRows));
      return tiles.get(source.getInput());
    });
    buildScores(routerRows);
    Value lists = buildLists();
    bool isRounded = hasFewTokens() && roundWhileGating(llm::blockElements);
    if (!isRounded)
      gateUp.output = program.floats(gateUp.width * choices);
    buildMatMul(gateUp, rounded, lists, /*fromTokens=*/true);
    auto gated = [&](KernelBuilder &kernel, Value layout) { return loadGated(kernel, layout); };
    rounded = isRounded ? gateUp.output : buildRounding(down, choices, gated);
    buildMatMul(down, rounded, lists, /*fromTokens=*/false);
  }

  /// `row` gives one of the projection's inputs, of which a token has `rowsPerToken`.
  Value buildRounding(const Projection &projection, int64_t rowsPerToken,
                      function_ref<Value(KernelBuilder &, Value layout)> row) {
    ActivationsType activations = projection.problem.activations;
    Value rounded = program.scratch(activations, activations.getRowBytes() * rowsPerToken);
    StripType strip = tuning.rowStrip(1, activations.getWidth());
    KernelBuilder kernel(program, fusion.getLoc(), Role::Other, tuning.threadsFor(strip));
    Value count = tokenCount(kernel);
    count = arith::MulIOp::create(kernel, count, kernel.intConstant(rowsPerToken));
    Value tile = row(kernel, PlaceOp::create(kernel, strip, count));
    StoreActivationsOp::create(kernel, tile, kernel.parameter(rounded));
    kernel.describe("round");
    kernel.describe(std::to_string(strip.getWidth()));
    kernel.launch(tokens * rowsPerToken);
    return rounded;
  }

  void buildScores(Value rows) {
    // 64 sums, and the 16 loads that feed them, take half of a wave's registers. A few tokens need
    // more waves than that to fill the GPU.
    constexpr int64_t waves = 4;
    int64_t waveTokens = hasFewTokens() ? 4 : 8, waveExperts = hasFewTokens() ? 1 : 8;
    KernelBuilder kernel(program, fusion.getLoc(), Role::Other, waves * tuning.waveSize());
    SmallVector<Value> operands = {kernel.parameter(rows),
                                   kernel.parameter(program.vector(source.getRouter())),
                                   kernel.parameter(logits), tokenCount(kernel)};
    ScoreTokensOp::create(kernel, operands[0], operands[1], operands[2], operands[3], experts,
                          width, waveTokens, waveExperts);
    kernel.describe("router");
    kernel.launch({tokens.ceilDiv(waveTokens), constant(experts).ceilDiv(waves * waveExperts)});
  }

  Value buildLists() {
    KernelBuilder route(program, fusion.getLoc(), Role::Other, tuning.waveSize());
    RouteTokenOp::create(route, TypeRange(), routing(route));
    route.describe("route");
    route.launch(tokens);

    auto type = SlotListsType::get(fusion.getContext(), held, choices);
    Value lists = program.scratch(type, type.getRowBytes());
    KernelBuilder list(program, fusion.getLoc(), Role::Other, tuning.waveSize());
    SmallVector<Value> operands = {list.parameter(routes), list.parameter(lists), tokenCount(list)};
    ListSlotsOp::create(list, TypeRange(), operands);
    list.describe("list_slots");
    list.launch(constant(held));
    return lists;
  }

  void buildMatMul(const Projection &projection, Value rounded, Value lists, bool fromTokens) {
    if (hasFewTokens())
      buildTiles(projection, tuning.thin(projection.problem, projection.width, 0), rounded, lists,
                 fromTokens);
    else
      buildTiles(projection, tuning.matMul(projection.problem, projection.width, 0), rounded, lists,
                 fromTokens);
  }

  /// Each expert that has slots may end in a tile with only one.
  AffineExpr mostTiles(int64_t tileTokens) const {
    AffineExpr slots = tokens * choices;
    // A grid has no minimum. This is 1 from as many slots as experts on, and 0 below.
    AffineExpr reachesAll = slots.floorDiv(held).ceilDiv(INT32_MAX);
    AffineExpr reached = slots + reachesAll * (held - slots);
    return (slots + reached * (tileTokens - 1)).floorDiv(tileTokens);
  }

  template <class Layout>
  void buildTiles(const Projection &projection, Layout type, Value rounded, Value lists,
                  bool fromTokens) {
    KernelBuilder kernel(program, fusion.getLoc(), Role::Linear,
                         type.getWaves() * tuning.waveSize());
    kernel.describe(isa<ThinType>(type) ? "experts_thin" : "experts_matmul");
    Value slots = kernel.parameter(lists);
    auto tile = ExpertTileOp::create(kernel, slots, tokenCount(kernel), fromTokens);
    Block *body = kernel.createBlock(&tile.getRegion(), {}, {type, kernel.getI32Type()},
                                     {kernel.getLoc(), kernel.getLoc()});
    buildProduct(kernel, projection, body->getArgument(0), kernel.parameter(rounded),
                 body->getArgument(1));
    kernel.launch({mostTiles(type.getTokens()), constant(type.getGroups())});
  }

  void buildMix() {
    StripType strip = tuning.rowStrip(1, width);
    KernelBuilder kernel(program, fusion.getLoc(), Role::Other, tuning.threadsFor(strip));
    kernel.describe("mix");
    Value layout = kernel.placeStrip(strip, Dimension::Tokens);
    SmallVector<Value> operands = {layout, kernel.parameter(down.output), kernel.parameter(routes)};
    TileBuilder tiles(kernel, fusion, layout);
    tiles.set(source, MixOp::create(kernel, kernel.floatTile(layout), operands));
    for (Value result : fusion.getBody()->back().getOperands())
      tiles.storeIfResult(result);
    kernel.launchStrips(strip, Dimension::Tokens);
  }

  ProgramBuilder &program;
  const Tuning &tuning;
  llm::FusionOp fusion;
  llm::ExpertsOp source;
  int64_t experts;
  /// Those that this rank has.
  int64_t held;
  int64_t choices;
  int64_t width;
  AffineExpr tokens;
  Value logits;
  Value routes;
  Projection gateUp;
  Projection down;
};

} // namespace

LogicalResult lowerExperts(ProgramBuilder &program, llm::FusionOp fusion) {
  llm::ExpertsOp source = *fusion.getOps<llm::ExpertsOp>().begin();
  if (source.getRoutedCount() > maxExperts || source.getChoices() > maxChoices)
    return emitError(source.getLoc())
           << "a token chooses " << source.getChoices() << " of " << source.getRoutedCount()
           << " experts, but the router's kernels reach " << maxChoices << " of " << maxExperts;
  ExpertLowering(program, fusion, source).run();
  return success();
}

} // namespace ingot::kernel
