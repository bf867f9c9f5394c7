// States the problems of a mixture of experts: its router, and each network's two projections.
//
// A single token runs a mat-vec for each of its choices, if their rows fit. Other steps run
// matmuls.
#include "codegen/configure/Chooser.h"

using namespace mlir;

namespace ingot::kernel {
namespace {

/// The matrices that multiply one input: gate and up, or down.
struct Projection {
  /// Of its kernel's configuration.
  StringRef name;
  Product product;
  ActivationsType input;
};

/// The routed experts together, or the shared one.
struct Network {
  Projection gateUp;
  Projection down;
  /// Those that one expert can expect in a long step.
  int64_t tokens = usualTokens;
};

class ExpertProblems {
public:
  ExpertProblems(const Chooser &chooser, llm::FusionOp fusion, llm::ExpertsOp source)
      : chooser(chooser), fusion(fusion), source(source) {
    int64_t width = llm::rowWidth(source.getType()), hidden = source.getHiddenWidth();
    int64_t choices = source.getChoices();
    int64_t launched = chooser.variant.hasOneToken() ? choices : source.getCount();
    networks.push_back(
        {projection("gate_up", {source.getGate(), source.getUpSource()}, width, hidden, launched),
         projection("down", {source.getDown()}, hidden, width, launched),
         static_cast<int64_t>(llvm::divideCeil(usualTokens * choices, source.getRoutedCount()))});
    if (source.hasShared()) {
      llm::ExpertsOp::SharedExpert shared = source.getSharedExpert();
      hidden = shared.getHiddenWidth();
      networks.push_back({projection("shared_gate_up", {shared.gate, shared.up}, width, hidden, 1),
                          projection("shared_down", {shared.down}, hidden, width, 1)});
    }
  }

  void configure() {
    auto fits = [&](const Network &network) {
      return fitsMatVec(network.gateUp.input) && fitsMatVec(network.down.input);
    };
    if (chooser.variant.hasOneToken() && llvm::all_of(networks, fits))
      configureMatVecs();
    else
      configureMatMuls();
  }

private:
  Projection projection(StringRef name, ArrayRef<Value> matrices, int64_t inputs, int64_t outputs,
                        int64_t experts) const {
    SmallVector<WeightType> weights;
    for (Value matrix : matrices)
      weights.push_back(
          multipliedAs(cast<llm::StoredType>(matrix.getType()).getFormat(), chooser.activations));
    ActivationsType input = chooser.inputOf(weights, inputs, chooser.variant.hasFewTokens());
    return {
        name, {input.getElement(), weights, inputs, outputs, std::ssize(matrices), experts}, input};
  }

  /// Each network has a row of its own in the kernel's LDS.
  bool fitsMatVec(ActivationsType row) const {
    return chooser.tuner.fitsMatVec(ActivationsType::get(row.getContext(), row.getElement(),
                                                         row.getSize() * std::ssize(networks),
                                                         row.getGroup(), /*normed=*/false));
  }

  /// The down projection's input, as a gating kernel of this shape would round it.
  static ActivationsType gatedBy(Attribute shape, const Projection &down) {
    auto matVec = dyn_cast<MatVecShapeAttr>(shape);
    int64_t group = matVec ? std::min(matVec.getRows(), llm::blockElements) : llm::blockElements;
    return ActivationsType::get(shape.getContext(), down.input.getElement(), down.input.getWidth(),
                                group, /*normed=*/false);
  }

  /// A gating kernel would not write a row's padding.
  bool canRoundEarly(ActivationsType gated) const {
    return chooser.variant.hasFewTokens() && gated.getSize() == gated.getWidth() &&
           fitsMatVec(gated);
  }

  /// Both networks share each launch. The routed experts are most of the work, so they are its
  /// problem.
  void configureMatVecs() {
    const Network &routed = networks.front();
    MatVecProblem gateUp = {routed.gateUp.product}, down = {routed.down.product};
    Chooser::Shapes gating = chooser.shapesOf(gateUp);
    if (canRoundEarly(gatedBy(gating.chosen, routed.down)))
      down.rowBytes = gatedBy(gating.first, routed.down).getRowBytes();
    for (const Network &network : networks) {
      chooser.choose(fusion, network.gateUp.name, gateUp, network.gateUp.input, Rounding::Inside);
      configureDown(network.down, down, gating.chosen, Rounding::Inside);
    }
  }

  void configureMatMuls() {
    bool few = chooser.variant.hasFewTokens();
    chooser.choose(fusion, "router",
                   RouterProblem{llm::rowWidth(source.getType()), source.getRoutedCount(),
                                 few ? maxThinRows : usualTokens});
    for (const Network &network : networks) {
      auto problemOf = [&](const Projection &projection) -> Problem {
        if (few)
          return ThinProblem{projection.product};
        return MatMulProblem{projection.product, network.tokens};
      };
      Chooser::Shapes gating = chooser.choose(fusion, network.gateUp.name,
                                              problemOf(network.gateUp), network.gateUp.input);
      configureDown(network.down, problemOf(network.down), gating.chosen, Rounding::Apart);
    }
  }

  void configureDown(const Projection &down, const Problem &problem, Attribute gating,
                     Rounding otherwise) {
    if (ActivationsType gated = gatedBy(gating, down); canRoundEarly(gated))
      chooser.choose(fusion, down.name, problem, gated, Rounding::Early);
    else
      chooser.choose(fusion, down.name, problem, down.input, otherwise);
  }

  const Chooser &chooser;
  llm::FusionOp fusion;
  llm::ExpertsOp source;
  /// The routed experts come first.
  SmallVector<Network, 2> networks;
};

} // namespace

void configureExperts(const Chooser &chooser, llm::FusionOp fusion, llm::ExpertsOp experts) {
  ExpertProblems(chooser, fusion, experts).configure();
}

} // namespace ingot::kernel
