// Ranks the shapes of linear kernels by their estimated time.
//
// Estimates are in cycles of the busiest compute unit. They rank candidates, and predict no speed.
#include "codegen/configure/Candidates.h"
#include "codegen/configure/Configs.h"
#include "codegen/weights/Packing.h"
#include "support/weights/Blocks.h"

#include <map>

using namespace mlir;
using llvm::divideCeil;

namespace ingot::kernel {
namespace {

// Round figures that hold for every target within a factor of two.
constexpr double cyclesPerSecond = 2e9;
constexpr double launchCycles = 4e-6 * cyclesPerSecond;
constexpr double memoryLatencyCycles = 800;
constexpr double lanesPerCycle = 64;
constexpr double ldsBytesPerCycle = 128;
constexpr double cacheBytesPerCycle = 32;
constexpr int64_t residentWaves = 24;

/// The most that any of a problem's matrices asks for.
struct Demands {
  /// The blocks that a wave loads at once.
  int64_t step = 2;
  int64_t codeBits = 0;
  /// Multiply-adds that scale one integer sum.
  int64_t scalings = 2;
  bool quantized = false;
  /// Of LDS.
  int64_t codebookBytes = 0;
  /// Of an index into a codebook, beyond its byte.
  int64_t extraBits = 0;
  int64_t elementBytes;
  int64_t blocks;
  /// Of all experts.
  int64_t outputs;
  int64_t matrices;
  /// The products that a mat-vec sums, each with its own input and its share of the threads.
  int64_t terms = 1;
};

Demands demandsOf(const Product &product) {
  auto row =
      ActivationsType::get(product.activations.getContext(), product.activations, product.inputs);
  Demands demands = {.elementBytes = row.getElementBytes(),
                     .blocks = row.getSize() / llm::blockElements,
                     .outputs = product.outputs * product.experts,
                     .matrices = product.matrices};
  SmallPtrSet<const Codebook *, 2> codebooks;
  for (WeightType type : product.weights) {
    dev::TileGeometry geometry = tileGeometry(type, product.inputs);
    demands.step = std::max<int64_t>(demands.step, geometry.unitBlocks);
    // A matrix that is stored as floats is stored in the type that multiplies it.
    demands.codeBits =
        std::max(demands.codeBits, std::min<int64_t>(geometry.majorBits + geometry.minorBits, 16));
    if (!isQuantized(type))
      continue;
    demands.quantized = true;
    const BlockLayout &layout = layoutOf(type);
    if (layout.codebook && codebooks.insert(layout.codebook).second) {
      demands.codebookBytes += std::ssize(layout.codebook->levels);
      demands.extraBits = std::max<int64_t>(demands.extraBits, layout.codebook->indexBits - 8);
    }
    int64_t spans = divideCeil(llm::blockElements, layout.weights / std::max(layout.subBlocks, 1));
    demands.scalings =
        std::max(demands.scalings, 1 + spans * (layout.bias == BlockBias::None ? 1 : 2));
  }
  return demands;
}

/// Candidates by their cycles. Of equals, the one that was offered first stays first.
using Ranking = std::multimap<double, Candidate>;

/// For a twin of the first candidate, which only a timing can tell from it.
void offerSecond(Candidates &candidates, Attribute shape) {
  candidates.insert(candidates.begin() + 1, {shape, candidates.front().pressure});
}

double matVecCycles(const Target &target, const Demands &demands, int64_t rowBytes,
                    MatVecShapeAttr shape) {
  int64_t threads = shape.getWaves() * target.family.waveSize,
          inputs = demands.blocks * llm::blockElements;
  int64_t groups = divideCeil(demands.outputs, shape.getRows());
  int64_t groupsPerUnit = divideCeil(groups, target.computeUnits);
  int64_t rounds =
      divideCeil(demands.blocks / demands.step, threads / shape.getRows() / demands.terms);
  int64_t roundWeights = demands.step * llm::blockElements * demands.matrices;

  // Instructions of one lane: for a weight, for an input that it rounds, and around the loop.
  constexpr double perInput = 8, fixed = 80;
  double perWeight = demands.codebookBytes != 0 ? 1.8 : 0.8;
  double instructions = threads * (rounds * roundWeights * perWeight + fixed);
  double inputBytes = rowBytes;
  if (rowBytes == 0) {
    instructions += inputs * perInput;
    inputBytes = 2 * inputs * sizeof(float);
  }
  inputBytes += demands.codebookBytes;
  double issue = groupsPerUnit * (instructions / lanesPerCycle + inputBytes / cacheBytesPerCycle);

  constexpr int64_t bitsInFlightPerLane = 8 * 128;
  double waits = static_cast<double>(
                     divideCeil(rounds * roundWeights * demands.codeBits, bitsInFlightPerLane)) *
                 divideCeil(groupsPerUnit * shape.getWaves(), residentWaves);
  // Compute units without a workgroup leave their share of the bandwidth unused.
  double bytes = static_cast<double>(demands.outputs) * demands.matrices * demands.terms * inputs *
                 demands.codeBits / 8.0;
  double busy = std::min<double>(groups, target.computeUnits) / target.computeUnits;
  double memory = bytes / (target.gigabytesPerSecond * 1e9 * busy) * cyclesPerSecond;
  // Two workgroups with half a tile each fetch the lines of its scales twice.
  if (shape.getRows() < matrixSize && demands.outputs >= matrixSize * target.computeUnits)
    memory *= 1.125;
  return memory + issue + waits * memoryLatencyCycles;
}

/// The shapes that give every compute unit a workgroup while the layer has the rows for it, or else
/// the other shapes.
Ranking rankMatVecs(const Tuner &tuner, const Demands &demands, int64_t rowBytes, bool filling) {
  constexpr int64_t mostThreads = 512, inputsPerThread = 32, fewestRows = 8;
  const Target &target = tuner.target;
  // A prologue holds the whole row in registers.
  int64_t fewestThreads =
      rowBytes == 0 ? std::min(demands.blocks * llm::blockElements / inputsPerThread, mostThreads)
                    : 0;
  int64_t fillingRows = std::max(fewestRows, demands.outputs / target.computeUnits);
  Ranking ranking;
  for (int64_t waves = 4; waves * target.family.waveSize <= mostThreads; waves *= 2) {
    for (int64_t rows = fewestRows; rows <= waves * matrixSize; rows *= 2) {
      if (waves * target.family.waveSize < std::max(fewestThreads, rows * demands.terms) ||
          (rows <= fillingRows) != filling)
        continue;
      auto shape = MatVecShapeAttr::get(tuner.context, waves, rows, /*nonTemporal=*/false);
      // More threads hold less of the row each.
      ranking.emplace(matVecCycles(target, demands, rowBytes, shape),
                      Candidate{shape, 1.0 / waves});
    }
  }
  return ranking;
}

Candidates matVecCandidates(const Tuner &tuner, const Demands &demands, int64_t rowBytes) {
  Candidates candidates;
  for (bool filling : {true, false})
    for (const auto &[cycles, candidate] : rankMatVecs(tuner, demands, rowBytes, filling))
      candidates.push_back(candidate);
  auto first = cast<MatVecShapeAttr>(candidates.front().shape);
  offerSecond(candidates, MatVecShapeAttr::get(tuner.context, first.getWaves(), first.getRows(),
                                               /*nonTemporal=*/true));
  return candidates;
}

/// Those that share their activations.
int64_t columnWaves(MatMulShapeAttr shape) { return shape.getWaves() / shape.getSplits(); }

/// Fitted to what clang allocates. A kernel that spills all the same takes another candidate.
int64_t matMulRegisters(const Target &target, const Demands &demands, MatMulShapeAttr shape) {
  int64_t panels = shape.getTiles() * demands.matrices;
  int64_t tokens = shape.getTokenTiles() * matrixSize;
  int64_t blockWeights = matrixSize * llm::blockElements * target.family.operandCopies;
  int64_t operandBytes = blockWeights * demands.elementBytes;
  int64_t waveBytes =
      panels * (tokens * matrixSize * sizeof(float) +
                demands.step * blockWeights * demands.codeBits / 8 +
                (demands.quantized ? operandBytes : 0)) +
      operandBytes +
      tokens * demands.step * llm::blockElements * demands.elementBytes / columnWaves(shape);
  int64_t others = demands.elementBytes == 1 ? 24 + (8 + 2 * panels) * demands.scalings
                   : demands.quantized       ? 40
                                             : 16;
  others += 5 * panels * demands.extraBits;
  return waveBytes / sizeof(float) / target.family.waveSize + others;
}

/// Of one wave and one block, for that many of its tiles of tokens.
double blockCycles(const Target &target, const Demands &demands, MatMulShapeAttr shape,
                   double tokenTiles) {
  bool integers = demands.elementBytes == 1;
  int64_t panels = shape.getTiles() * demands.matrices;
  constexpr double blockWeights = matrixSize * llm::blockElements, sums = matrixSize * matrixSize;

  double operationsPerCycle = (integers ? target.int8Teraops : target.f16Teraops) * 1e12 /
                              target.computeUnits / cyclesPerSecond;
  double product = 2 * matrixSize * blockWeights / operationsPerCycle +
                   (integers ? sums * demands.scalings / lanesPerCycle : 0);
  double decoding = !demands.quantized ? 0 : integers ? 0.6 : 2.5;
  decoding += demands.codebookBytes != 0 ? 1 : 0;
  double copies = target.family.operandCopies, inputBytes = blockWeights * demands.elementBytes;
  return tokenTiles * panels * product +
         panels * blockWeights *
             (copies * decoding / lanesPerCycle + demands.codeBits / 8.0 / cacheBytesPerCycle) +
         tokenTiles * inputBytes *
             (copies / ldsBytesPerCycle + 1 / cacheBytesPerCycle / columnWaves(shape));
}

/// An expert's workgroups leave out the tiles that have no token.
double matMulCycles(const Target &target, const Demands &demands, int64_t tokens, bool ofExperts,
                    MatMulShapeAttr shape) {
  int64_t tokenGroups = divideCeil(tokens, shape.getTokenTiles() * matrixSize);
  double tokenTiles = ofExperts ? static_cast<double>(divideCeil(tokens, matrixSize)) / tokenGroups
                                : shape.getTokenTiles();
  int64_t groups =
      divideCeil(demands.outputs, columnWaves(shape) * shape.getTiles() * matrixSize) * tokenGroups;
  int64_t waves = divideCeil(groups, target.computeUnits) * shape.getWaves();
  // Few waves leave a compute unit idle while they wait.
  constexpr int64_t idleWaves = 2;
  // Joining two splits takes about as long as a step.
  int64_t blocks = demands.blocks / shape.getSplits() + (shape.getSplits() - 1) * demands.step;
  return blockCycles(target, demands, shape, tokenTiles) * blocks * (waves + idleWaves);
}

/// The tokens of an expert scatter around their mean.
double matMulCycles(const Target &target, const Demands &demands, const MatMulProblem &problem,
                    MatMulShapeAttr shape) {
  bool ofExperts = problem.experts > 1;
  auto spread = static_cast<int64_t>(ofExperts ? std::sqrt(problem.tokens) : 0);
  return matMulCycles(target, demands, std::max<int64_t>(problem.tokens - spread, 1), ofExperts,
                      shape) +
         matMulCycles(target, demands, problem.tokens + spread, ofExperts, shape);
}

/// A wave of a thin matmul works as a matmul of that one wave would.
MatMulShapeAttr waveOf(ThinShapeAttr shape) {
  return MatMulShapeAttr::get(shape.getContext(), /*waves=*/1, /*tiles=*/2, shape.getTokenTiles(),
                              shape.getStep(), /*splits=*/1, /*cuMode=*/false);
}

/// Matrices that would crowd the registers take turns, and share only those of their sums.
int64_t thinRegisters(const Target &target, const Demands &demands, ThinShapeAttr shape) {
  int64_t laneBytes = sizeof(float) * target.family.waveSize;
  int64_t tileBytes = 2 * matrixSize * llm::blockElements * target.family.operandCopies;
  if (shape.getLoadsAhead())
    return matMulRegisters(target, demands, waveOf(shape)) +
           demands.matrices * (demands.step - 1) * tileBytes * demands.elementBytes / laneBytes;
  Demands one = demands;
  one.matrices = 1;
  int64_t sumBytes = 2 * matrixSize * matrixSize * shape.getTokenTiles() * sizeof(float);
  return matMulRegisters(target, one, waveOf(shape)) +
         (demands.matrices - 1) * sumBytes / laneBytes;
}

/// For a token, summed over full batches, half and quarter ones. The factors for waiting follow the
/// simulator's event model.
double thinCycles(const Target &target, const Demands &demands, int64_t mostTokens,
                  int64_t ldsBytes, ThinShapeAttr shape) {
  constexpr int64_t mostTogether = 4;
  int64_t unitsPerGroup = target.family.pairsUnits ? 2 : 1;
  // Each lane also decodes a scale for every block and tile.
  constexpr double scaleInstructions = 8;
  double block = blockCycles(target, demands, waveOf(shape), shape.getTokenTiles()) +
                 demands.quantized * 2 * demands.matrices * scaleInstructions *
                     target.family.waveSize / lanesPerCycle;
  double cycles = 0;
  for (int64_t part : {1, 2, 4}) {
    int64_t tokens = divideCeil(mostTokens, part);
    int64_t groups = divideCeil(demands.outputs, 2 * matrixSize) *
                     divideCeil(tokens, shape.getTokenTiles() * matrixSize);
    // One workgroup loads while the others multiply.
    int64_t together = std::min<int64_t>(
        divideCeil(groups * unitsPerGroup, target.computeUnits),
        std::clamp<int64_t>(unitsPerGroup * target.family.ldsBytesPerWorkgroup / ldsBytes, 1,
                            mostTogether));
    double waiting = (shape.getLoadsAhead() ? 1.25 : 1 + 0.4 / together) *
                     (1 + 2.0 / (together * shape.getWaves()));
    cycles += block * waiting * divideCeil(groups, target.computeUnits) / tokens;
  }
  return cycles;
}

/// Gives the first candidate a twin whose parts use the compute units that it leaves idle. That one
/// goes first if the rounds that it saves take longer than its meeting.
void offerParts(const Target &target, const Demands &demands, Candidates &candidates) {
  constexpr int64_t mostParts = 8;
  constexpr double roundCycles = 2.5 * memoryLatencyCycles;
  constexpr double meetingCycles = 2e-6 * cyclesPerSecond + 2 * memoryLatencyCycles;
  auto whole = cast<ThinShapeAttr>(candidates.front().shape);
  int64_t rounds = divideCeil(demands.blocks, whole.getWaves() * whole.getStep());
  int64_t groups = divideCeil(demands.outputs, 2 * matrixSize);
  int64_t parts = std::min({target.computeUnits / groups, rounds, mostParts});
  if (parts < 2)
    return;
  offerSecond(candidates,
              ThinShapeAttr::get(whole.getContext(), whole.getWaves(), whole.getTokenTiles(),
                                 whole.getStep(), whole.getLoadsAhead(), parts));
  double bytes = static_cast<double>(demands.outputs) * demands.matrices * demands.blocks *
                 llm::blockElements * demands.codeBits / 8;
  double memory = bytes / (target.gigabytesPerSecond * 1e9) * cyclesPerSecond;
  auto cycles = [&](int64_t count) {
    return std::max(divideCeil(rounds, count) * roundCycles, memory);
  };
  if (cycles(parts) + meetingCycles < cycles(1))
    std::swap(candidates[0], candidates[1]);
}

} // namespace

bool Tuner::fitsMatVec(int64_t ldsBytes) const {
  constexpr int64_t sumAndCodebookBytes = 8 * 1024;
  return ldsBytes + sumAndCodebookBytes <= target.family.ldsBytesPerWorkgroup;
}

bool Tuner::roundsInMatVec(const MatVecProblem &problem) const {
  auto leastCycles = [&](int64_t rowBytes) {
    return rankMatVecs(*this, demandsOf(problem), rowBytes, /*filling=*/true).begin()->first;
  };
  return leastCycles(0) <= leastCycles(problem.rowBytes) + launchCycles + 2 * memoryLatencyCycles;
}

Candidates Tuner::operator()(const MatVecProblem &problem) const {
  return matVecCandidates(*this, demandsOf(problem), problem.rowBytes);
}

Candidates Tuner::operator()(const MixProblem &problem) const {
  Demands demands = demandsOf(problem);
  demands.outputs = problem.outputs;
  demands.terms = std::min(problem.experts, maxChoices);
  return matVecCandidates(*this, demands, problem.rowBytes);
}

Candidates Tuner::operator()(const ThinProblem &problem) const {
  // More waves than this leave each too few registers on CDNA.
  constexpr int64_t mostWaves = 8, fewestWaves = 2;
  Demands demands = demandsOf(problem);
  auto row = ActivationsType::get(context, problem.activations, problem.inputs);
  int64_t steps = demands.blocks / demands.step;
  int64_t useful = std::clamp<int64_t>(llvm::PowerOf2Ceil(steps), fewestWaves, mostWaves);
  // Where a spill would go unseen, a kernel is given half the registers.
  int64_t registers = target.family.reportsSpills ? 248 : 120;
  Ranking ranking;
  for (int64_t waves = useful; waves >= fewestWaves; waves /= 2) {
    // A lane carries one token's scales.
    for (int64_t tokenTiles = 1; tokenTiles * matrixSize <= target.family.waveSize;
         tokenTiles *= 2) {
      for (bool ahead : {false, true}) {
        auto shape =
            ThinShapeAttr::get(context, waves, tokenTiles, demands.step, ahead, /*parts=*/1);
        int64_t ldsBytes =
            cast<ThinType>(ProductLayout(shape, 1).type).getLdsBytes(row) + demands.codebookBytes;
        bool fits = thinRegisters(target, demands, shape) <= registers &&
                    ldsBytes <= target.family.ldsBytesPerWorkgroup;
        bool helps = tokenTiles * matrixSize <= std::max(problem.tokens, fewestTokens) &&
                     (!ahead || steps > waves);
        // A round of few products waits for memory longer than it multiplies.
        double rounds = std::max<int64_t>(useful / waves / tokenTiles, 1);
        if ((fits && helps) || (tokenTiles == 1 && !ahead))
          ranking.emplace(thinCycles(target, demands, problem.tokens, ldsBytes, shape) * rounds,
                          Candidate{shape, waves * tokenTiles * (ahead ? 1.5 : 1.0)});
      }
    }
  }
  Candidates candidates = llvm::to_vector_of<Candidate>(llvm::make_second_range(ranking));
  if (problem.experts == 1 && problem.tokens == fewestTokens)
    offerParts(target, demands, candidates);
  return candidates;
}

Candidates Tuner::operator()(const MatMulProblem &problem) const {
  Demands demands = demandsOf(problem);
  // A longer step gives loads more time to arrive, and bytes leave room for it.
  if (demands.elementBytes == 1 && demands.blocks % 4 == 0)
    demands.step = 4;
  auto row = ActivationsType::get(context, problem.activations, problem.inputs);
  auto smallest =
      MatMulShapeAttr::get(context, 4, 1, 2, demands.step, /*splits=*/1, /*cuMode=*/false);
  Ranking ranking;
  // Two splits join their sums in their stages, which only integers' steps leave large enough.
  bool maySplit = demands.elementBytes == 1 && demands.step == 4 && demands.blocks % 8 == 0;
  for (auto [waves, splits] : {std::pair(4, 1), {8, 1}, {8, 2}}) {
    // A workgroup of 512 threads may have only half the registers. Where a spill would go unseen,
    // a kernel is given as few.
    bool few = waves * target.family.waveSize > 256 || !target.family.reportsSpills;
    double registers = few ? 120 : 248;
    for (int64_t tiles : {1, 2, 4}) {
      if (splits > 1 && (!maySplit || tiles > 2))
        continue;
      for (int64_t tokenTiles : {2, 4, 8}) {
        auto shape = MatMulShapeAttr::get(context, waves, tiles, tokenTiles, demands.step, splits,
                                          /*cuMode=*/false);
        Candidate candidate = {shape, matMulRegisters(target, demands, shape) / registers};
        int64_t ldsBytes =
            cast<MatMulType>(ProductLayout(shape, problem.outputs).type).getLdsBytes(row);
        if (candidate.pressure <= 1 &&
            ldsBytes + demands.codebookBytes <= target.family.ldsBytesPerWorkgroup)
          ranking.emplace(matMulCycles(target, demands, problem, shape), candidate);
        else if (shape == smallest)
          ranking.emplace(std::numeric_limits<double>::infinity(), candidate);
      }
    }
  }
  auto candidates = llvm::to_vector_of<Candidate>(llvm::make_second_range(ranking));
  if (auto first = cast<MatMulShapeAttr>(candidates.front().shape); target.family.pairsUnits)
    offerSecond(candidates,
                MatMulShapeAttr::get(context, first.getWaves(), first.getTiles(),
                                     first.getTokenTiles(), first.getStep(), first.getSplits(),
                                     /*cuMode=*/true));
  return candidates;
}

} // namespace ingot::kernel
