// Lowers a mixture of experts with the work on its inputs and on its result.
//
// A slot is one choice of one token. A single token runs a mat-vec for each slot. Other steps list
// the slots by expert, and run a matmul for each tile of a list. Either way a projection is one
// launch whose grid depends on the number of tokens alone, so the host never learns the routes.
//
// A shared expert takes more workgroups of a single token's mat-vecs. In other steps it has matmuls
// of its own, since a grid that is sized for the worst routing would leave it mostly idle ones.
#include "codegen/lowering/llm/Kernels.h"
#include "codegen/lowering/llm/TileBuilder.h"

using namespace mlir;

namespace ingot::kernel {
namespace {

/// A wave holds all of a token's logits in registers.
constexpr int64_t maxExperts = 1024;

/// The matrices that multiply one input: gate and up, or down.
struct Projection {
  /// A routed expert has `count` consecutive matrices in the stack. The shared one's is no stack.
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

/// The routed experts together, or the shared one.
struct Network {
  Projection gateUp;
  Projection down;
  bool isShared = false;

  /// Whether the gating kernel rounds its results for the down projection.
  bool isRounded() const { return isa<ActivationsType>(gateUp.output.getType()); }
};

class ExpertLowering {
public:
  ExpertLowering(LlmProgram &program, llm::FusionOp fusion, llm::ExpertsOp source)
      : program(program), tuning(program.selection.tuning), fusion(fusion), source(source),
        experts(source.getRoutedCount()), held(source.getCount()), choices(source.getChoices()),
        width(llm::rowWidth(source.getType())), tokens(program.decoder.tokens),
        logits(program.floats(experts)) {
    auto type = RoutesType::get(fusion.getContext(), experts, choices, source.getNormalized(),
                                source.getFirst().value_or(0), source.getFirst() ? held : 0);
    routes = program.scratchRows(type, type.getRowBytes());

    int64_t hidden = source.getHiddenWidth(), count = source.getUp() ? 1 : 2;
    std::array shape = {held * count, hidden, width};
    networks.push_back(
        {projection({{program.matrix(source.getGate(), shape), count, 0},
                     {program.matrix(source.getUpSource(), shape), count, count - 1}}),
         projection({{program.matrix(source.getDown())}})});
    if (source.hasShared()) {
      llm::ExpertsOp::SharedExpert shared = source.getSharedExpert();
      networks.push_back({projection({{program.matrix(shared.gate)}, {program.matrix(shared.up)}}),
                          projection({{program.matrix(shared.down)}}), /*isShared=*/true});
    }
    for (Network &network : networks)
      network.down.output = program.floats(width * rowsPerToken(network));
  }

  void run() {
    if (program.mostTokens() == 1 && fitsMatVec(&Network::gateUp) && fitsMatVec(&Network::down))
      lowerBySlot();
    else
      lowerByExpert();
    buildMix();
  }

private:
  /// Gate and up, or down.
  using Stage = Projection Network::*;

  static llm::StoredType weightOf(const Projection::Matrix &matrix) {
    return cast<MatrixType>(matrix.stack.getType()).getWeight();
  }

  bool hasFewTokens() const { return program.mostTokens().value_or(INT64_MAX) <= maxThinRows; }
  int64_t rowsPerToken(const Network &network) const { return network.isShared ? 1 : choices; }

  Projection projection(ArrayRef<Projection::Matrix> matrices) {
    bool allQuantized =
        llvm::all_of(matrices, [](const auto &matrix) { return weightOf(matrix).isQuantized(); });
    Type element =
        allQuantized ? program.selection.activations : program.selection.floatActivations();
    ArrayRef<int64_t> shape = weightOf(matrices.front()).getShape();
    int64_t outputs = shape.drop_back().back(), inputs = shape.back();
    int64_t group = hasFewTokens() || element.isInteger() ? llm::blockElements : 0;
    LinearProblem problem = {
        ActivationsType::get(fusion.getContext(), element, inputs, group, /*normed=*/false),
        outputs, std::ssize(matrices)};
    for (const Projection::Matrix &matrix : matrices)
      problem.formats.push_back(weightOf(matrix).getFormat());
    if (shape.size() == 3) {
      problem.outputs *= program.mostTokens() == 1 ? choices : held;
      problem.usualTokens = llvm::divideCeil(problem.usualTokens * choices, experts);
    }
    return {SmallVector<Projection::Matrix, 2>(matrices), outputs, problem};
  }

  /// Whether a mat-vec can hold such a row. Each network has one of its own in the kernel's LDS.
  bool fitsMatVec(ActivationsType row) const {
    return tuning.fitsMatVec(ActivationsType::get(fusion->getContext(), row.getElement(),
                                                  row.getSize() * std::ssize(networks),
                                                  row.getGroup(), /*normed=*/false));
  }

  bool fitsMatVec(Stage stage) const {
    return llvm::all_of(networks, [&](const Network &network) {
      return fitsMatVec((network.*stage).problem.activations);
    });
  }

  /// Gives the gating kernel its output. With a `group`, it rounds that many results to a scale,
  /// unless a row has padding that it would not write.
  void allocateGated(Network &network, std::optional<int64_t> group) {
    ActivationsType plain = network.down.problem.activations;
    auto type = ActivationsType::get(fusion.getContext(), plain.getElement(), plain.getWidth(),
                                     group.value_or(plain.getGroup()), /*normed=*/false);
    if (!group || plain.getSize() != plain.getWidth() || !fitsMatVec(type)) {
      network.gateUp.output = program.floats(network.gateUp.width * rowsPerToken(network));
      return;
    }
    network.down.problem.activations = type;
    network.down.problem.roundsInput = false;
    network.gateUp.output = program.scratchRows(type, type.getRowBytes() * rowsPerToken(network));
  }

  /// The operands of an op that routes.
  SmallVector<Value> routing(LlmKernel &kernel) {
    Value scales = source.getScales()
                       ? program.vector(source.getScales())
                       : program.table("expert_scales",
                                       kernel.getDenseF32ArrayAttr(SmallVector<float>(experts, 1)));
    return {kernel.parameter(logits), kernel.parameter(scales), kernel.parameter(routes)};
  }

  /// Multiplies by the expert's matrices, gates if there are two, and stores the result. `expert`
  /// is null for the shared one.
  void buildProduct(LlmKernel &kernel, const Projection &projection, Value layout,
                    Value activations, Value expert) {
    SmallVector<Value> matrices;
    for (const Projection::Matrix &matrix : projection.matrices) {
      llm::StoredType stack = weightOf(matrix);
      auto one = kernel.getType<llm::StoredType>(stack.getFormat(), stack.getShape().take_back(2));
      bool scaled = cast<MatrixType>(matrix.stack.getType()).getScaled();
      Value picked = kernel.parameter(matrix.stack);
      if (expert)
        picked = PickMatrixOp::create(kernel, kernel.getType<MatrixType>(one, scaled), picked,
                                      expert, matrix.count, matrix.index);
      matrices.push_back(picked);
      kernel.describe(nameOf(stack.getFormat()));
    }
    kernel.describe(
        fmt::format("{}x{}", projection.width, projection.problem.activations.getWidth()));
    ValueRange products =
        kernel.multiply(layout, activations, matrices, expert ? tokens * choices : tokens);
    Value result = matrices.size() == 1
                       ? products.front()
                       : mapRegion(kernel, kernel.floatTile(layout), products, source.getRegion());
    Value output = kernel.parameter(projection.output);
    if (isa<ActivationsType>(output.getType()))
      StoreActivationsOp::create(kernel, result, output);
    else
      StoreOp::create(kernel, result, output);
  }

  void lowerBySlot() {
    StripType strip = tuning.rowStrip(1, width);
    LlmKernel router(program, fusion.getLoc(), Role::Other, tuning.threadsFor(strip));
    Value layout = PlaceOp::create(router, strip, Value());
    Value row = TileBuilder(router, fusion, layout).get(source.getRouterInput());
    Value weights = router.parameter(program.vector(source.getRouter()));
    ScoreExpertOp::create(router, row, weights, router.parameter(logits), experts);
    router.describe("router");
    router.launch({program.dim(experts), tokens});

    int64_t rows = tuning.matVec(networks.front().gateUp.problem, 1, 0).getRows();
    for (Network &network : networks)
      allocateGated(network, std::min(rows, llm::blockElements));
    buildMatVec(&Network::gateUp, [&](LlmKernel &kernel, const Network &network, StripType input) {
      Value place = PlaceSlotTokenOp::create(kernel, input, choices);
      Value normed = TileBuilder(kernel, fusion, place).get(source.getInput());
      Value expert;
      if (!network.isShared)
        expert = RouteSlotOp::create(kernel, kernel.getI32Type(), routing(kernel));
      return std::pair(expert, normed);
    });
    buildMatVec(&Network::down, [&](LlmKernel &kernel, const Network &network, StripType input) {
      Value expert;
      if (!network.isShared)
        expert = SlotExpertOp::create(kernel, kernel.getI32Type(), kernel.parameter(routes));
      if (network.isRounded())
        return std::pair(expert, kernel.parameter(network.gateUp.output));
      return std::pair(expert, loadGated(kernel, network, PlaceOp::create(kernel, input, Value())));
    });
  }

  static Value loadGated(LlmKernel &kernel, const Network &network, Value layout) {
    return LoadOp::create(kernel, kernel.floatTile(layout), layout,
                          kernel.parameter(network.gateUp.output));
  }

  /// `prologue` gives a slot's expert and its input: a strip, or all slots' rounded rows.
  void buildMatVec(
      Stage stage,
      function_ref<std::pair<Value, Value>(LlmKernel &, const Network &, StripType)> prologue) {
    // The routed experts are most of the work, so they decide the shape of a workgroup.
    const LinearProblem &routed = (networks.front().*stage).problem;
    int64_t threads = tuning.matVec(routed, 1, 0).getWaves() * tuning.waveSize(), groups = 0;
    LlmKernel kernel(program, fusion.getLoc(), Role::Linear, threads);
    for (const Network &network : networks) {
      const Projection &projection = network.*stage;
      MatVecType type = tuning.matVec(routed, projection.width, groups);
      groups += type.getGroups();
      Value layout = PlaceOp::create(kernel, type, Value());
      OpBuilder::InsertionGuard guard(kernel);
      if (networks.size() > 1)
        kernel.createBlock(&SegmentOp::create(kernel, layout).getRegion());
      if (network.isShared)
        KeepFirstSlotOp::create(kernel);

      ActivationsType activations = projection.problem.activations;
      auto [expert, row] = prologue(
          kernel, network, kernel.getType<StripType>(1, activations.getWidth(), threads, 8));
      if (isa<TileType>(row.getType()))
        row = ShareActivationsOp::create(kernel, activations, row);
      kernel.describe(network.isShared ? "shared" : "experts_matvec");
      buildProduct(kernel, projection, layout, row, expert);
    }
    kernel.launch({program.dim(groups), tokens * choices});
  }

  void lowerByExpert() {
    const Projection &routed = networks.front().gateUp;
    Value routerRows = program.floats(width);
    Value rounded = buildRounding(routed, 1, [&](LlmKernel &kernel, Value layout) {
      TileBuilder tiles(kernel, fusion, layout);
      Value routerRow = tiles.get(source.getRouterInput());
      StoreOp::create(kernel, routerRow, kernel.parameter(routerRows));
      return tiles.get(source.getInput());
    });
    buildScores(routerRows);
    Value lists = buildLists();
    for (Network &network : networks) {
      // One network may have float weights, and the other quantized ones.
      if (network.gateUp.problem.activations != routed.problem.activations)
        rounded = buildRounding(network.gateUp, 1, [&](LlmKernel &kernel, Value layout) {
          return TileBuilder(kernel, fusion, layout).get(source.getInput());
        });
      buildNetwork(network, rounded, network.isShared ? Value() : lists);
    }
  }

  /// `lists` is null for the shared expert, whose rows are the tokens.
  void buildNetwork(Network &network, Value rounded, Value lists) {
    allocateGated(network, hasFewTokens() ? std::optional(llm::blockElements) : std::nullopt);
    buildMatMul(network.gateUp, rounded, lists, /*fromTokens=*/true);
    auto gated = [&](LlmKernel &kernel, Value layout) {
      return loadGated(kernel, network, layout);
    };
    rounded = network.isRounded() ? network.gateUp.output
                                  : buildRounding(network.down, rowsPerToken(network), gated);
    buildMatMul(network.down, rounded, lists, /*fromTokens=*/false);
  }

  /// `row` gives one of the projection's inputs, of which a token has `tokenRows`.
  Value buildRounding(const Projection &projection, int64_t tokenRows,
                      function_ref<Value(LlmKernel &, Value layout)> row) {
    ActivationsType activations = projection.problem.activations;
    Value rounded = program.scratchRows(activations, activations.getRowBytes() * tokenRows);
    StripType strip = tuning.rowStrip(1, activations.getWidth());
    LlmKernel kernel(program, fusion.getLoc(), Role::Other, tuning.threadsFor(strip));
    Value count = kernel.size(tokens);
    count = arith::MulIOp::create(kernel, count, kernel.intConstant(tokenRows));
    Value tile = row(kernel, PlaceOp::create(kernel, strip, count));
    StoreActivationsOp::create(kernel, tile, kernel.parameter(rounded));
    kernel.describe("round");
    kernel.describe(std::to_string(strip.getWidth()));
    kernel.launch(tokens * tokenRows);
    return rounded;
  }

  void buildScores(Value rows) {
    // 64 sums, and the 16 loads that feed them, take half of a wave's registers. A few tokens need
    // more waves than that to fill the GPU.
    constexpr int64_t waves = 4;
    int64_t waveTokens = hasFewTokens() ? 4 : 8, waveExperts = hasFewTokens() ? 1 : 8;
    LlmKernel kernel(program, fusion.getLoc(), Role::Other, waves * tuning.waveSize());
    SmallVector<Value> operands = {kernel.parameter(rows),
                                   kernel.parameter(program.vector(source.getRouter())),
                                   kernel.parameter(logits), kernel.size(tokens)};
    ScoreTokensOp::create(kernel, operands[0], operands[1], operands[2], operands[3], experts,
                          width, waveTokens, waveExperts);
    kernel.describe("router");
    kernel.launch(
        {ceilDiv(tokens, waveTokens), ceilDiv(program.dim(experts), waves * waveExperts)});
  }

  Value buildLists() {
    LlmKernel route(program, fusion.getLoc(), Role::Other, tuning.waveSize());
    RouteTokenOp::create(route, TypeRange(), routing(route));
    route.describe("route");
    route.launch(tokens);

    auto type = SlotListsType::get(fusion.getContext(), held, choices);
    Value lists = program.scratchRows(type, type.getRowBytes());
    LlmKernel list(program, fusion.getLoc(), Role::Other, tuning.waveSize());
    SmallVector<Value> operands = {list.parameter(routes), list.parameter(lists),
                                   list.size(tokens)};
    ListSlotsOp::create(list, TypeRange(), operands);
    list.describe("list_slots");
    list.launch(program.dim(held));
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
  Dim mostTiles(int64_t tileTokens) const {
    Dim slots = tokens * choices;
    return floorDiv(slots + min(slots, held) * (tileTokens - 1), tileTokens);
  }

  template <class Layout>
  void buildTiles(const Projection &projection, Layout type, Value rounded, Value lists,
                  bool fromTokens) {
    LlmKernel kernel(program, fusion.getLoc(), Role::Linear, type.getWaves() * tuning.waveSize());
    kernel.describe(lists ? "experts" : "shared");
    kernel.describe(isa<ThinType>(type) ? "thin" : "matmul");
    if (!lists) {
      Value layout = PlaceOp::create(kernel, type, kernel.size(tokens));
      buildProduct(kernel, projection, layout, kernel.parameter(rounded), /*expert=*/Value());
      return kernel.launch({ceilDiv(tokens, type.getTokens()), program.dim(type.getGroups())});
    }
    Value slots = kernel.parameter(lists);
    auto tile = ExpertTileOp::create(kernel, slots, kernel.size(tokens), fromTokens);
    Block *body = kernel.createBlock(&tile.getRegion(), {}, {type, kernel.getI32Type()},
                                     {kernel.getLoc(), kernel.getLoc()});
    buildProduct(kernel, projection, body->getArgument(0), kernel.parameter(rounded),
                 body->getArgument(1));
    kernel.launch({mostTiles(type.getTokens()), program.dim(type.getGroups())});
  }

  /// The shared expert's one logit costs less here, where a workgroup has the row, than a launch.
  Value addSharedExpert(LlmKernel &kernel, TileBuilder &tiles, Value layout, Value mixed) {
    kernel.describe("shared");
    Value row = tiles.get(source.getRouterInput());
    Value router = tiles.get(source.getSharedExpert().router);
    Value terms = kernel.mapFloats({row, router}, [&](ValueRange pair) {
      return arith::MulFOp::create(kernel, pair[0], pair[1]);
    });
    Value shared = LoadOp::create(kernel, kernel.floatTile(layout), layout,
                                  kernel.parameter(networks.back().down.output));
    Value logit = SumStripOp::create(kernel, terms.getType(), terms);
    return kernel.mapFloats({mixed, shared, logit}, [&](ValueRange x) {
      Value odds = math::ExpOp::create(kernel, arith::NegFOp::create(kernel, x[2]));
      Value inverseWeight = arith::AddFOp::create(kernel, odds, kernel.floatConstant(1));
      Value weighted = arith::DivFOp::create(kernel, x[1], inverseWeight);
      return arith::AddFOp::create(kernel, x[0], weighted);
    });
  }

  void buildMix() {
    StripType strip = tuning.rowStrip(1, width);
    LlmKernel kernel(program, fusion.getLoc(), Role::Other, tuning.threadsFor(strip));
    kernel.describe("mix");
    Value layout = kernel.placeStrip(strip, tokens);
    SmallVector<Value> operands = {layout, kernel.parameter(networks.front().down.output),
                                   kernel.parameter(routes)};
    TileBuilder tiles(kernel, fusion, layout);
    Value mixed = MixOp::create(kernel, kernel.floatTile(layout), operands);
    tiles.set(source, source.hasShared() ? addSharedExpert(kernel, tiles, layout, mixed) : mixed);
    for (Value result : fusion.getBody()->back().getOperands())
      tiles.storeIfResult(result);
    kernel.launchStrips(strip, tokens);
  }

  LlmProgram &program;
  const Tuning &tuning;
  llm::FusionOp fusion;
  llm::ExpertsOp source;
  int64_t experts;
  /// Those that this rank has.
  int64_t held;
  int64_t choices;
  int64_t width;
  Dim tokens;
  Value logits;
  Value routes;
  /// The routed experts come first.
  SmallVector<Network, 2> networks;
};

} // namespace

LogicalResult lowerExperts(LlmProgram &program, llm::FusionOp fusion) {
  llm::ExpertsOp source = *fusion.getOps<llm::ExpertsOp>().begin();
  if (source.getRoutedCount() > maxExperts || source.getChoices() > maxChoices)
    return emitError(source.getLoc())
           << "a token chooses " << source.getChoices() << " of " << source.getRoutedCount()
           << " experts, but the router's kernels reach " << maxChoices << " of " << maxExperts;
  ExpertLowering(program, fusion, source).run();
  return success();
}

} // namespace ingot::kernel
