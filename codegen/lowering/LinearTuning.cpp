// Picks the shapes of linear kernels: the candidate with the least estimated time.
//
// Estimates are in cycles of the busiest compute unit. They rank candidates, and predict no speed.
#include "codegen/lowering/Tuning.h"
#include "codegen/weights/Packing.h"
#include "support/weights/Blocks.h"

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
};

Demands demandsOf(const LinearProblem &problem) {
  int64_t inputs = problem.activations.getWidth();
  Demands demands = {.elementBytes = problem.activations.getElementBytes(),
                     .blocks = problem.activations.getSize() / llm::blockElements};
  SmallPtrSet<const Codebook *, 2> codebooks;
  for (WeightType type : problem.formats) {
    dev::TileGeometry geometry = tileGeometry(type, inputs);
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

template <class Shape>
struct Cheapest {
  Shape shape;
  double cycles = std::numeric_limits<double>::infinity();

  void offer(Shape candidate, double cost) {
    if (cost < cycles)
      *this = {candidate, cost};
  }
};

struct MatVecShape {
  int64_t waves;
  int64_t rows;
};

double matVecCycles(const Tuning &tuning, const LinearProblem &problem, const Demands &demands,
                    MatVecShape shape) {
  const Target &target = tuning.target;
  int64_t threads = shape.waves * tuning.waveSize(), inputs = problem.activations.getSize();
  int64_t groups = divideCeil(problem.outputs, shape.rows);
  int64_t groupsPerUnit = divideCeil(groups, target.computeUnits);
  int64_t rounds = divideCeil(demands.blocks / demands.step, threads / shape.rows);
  int64_t roundWeights = demands.step * llm::blockElements * problem.matricesPerSegment;

  // Instructions of one lane: for a weight, for an input that it rounds, and around the loop.
  constexpr double perInput = 8, fixed = 80;
  double perWeight = demands.codebookBytes != 0 ? 1.8 : 0.8;
  double instructions = threads * (rounds * roundWeights * perWeight + fixed);
  double inputBytes = problem.activations.getRowBytes();
  if (problem.roundsInput) {
    instructions += inputs * perInput;
    inputBytes = 2 * inputs * sizeof(float);
  }
  inputBytes += demands.codebookBytes;
  double issue = groupsPerUnit * (instructions / lanesPerCycle + inputBytes / cacheBytesPerCycle);

  constexpr int64_t bitsInFlightPerLane = 8 * 128;
  int64_t waits = divideCeil(rounds * roundWeights * demands.codeBits, bitsInFlightPerLane) *
                  divideCeil(groupsPerUnit * shape.waves, residentWaves);
  // Compute units without a workgroup leave their share of the bandwidth unused.
  double bytes = problem.outputs * problem.matricesPerSegment * inputs * demands.codeBits / 8.0;
  double busy = std::min<double>(groups, target.computeUnits) / target.computeUnits;
  double memory = bytes / (target.gigabytesPerSecond * 1e9 * busy) * cyclesPerSecond;
  return memory + issue + waits * memoryLatencyCycles;
}

Cheapest<MatVecShape> chooseMatVec(const Tuning &tuning, const LinearProblem &problem) {
  constexpr int64_t mostThreads = 512, inputsPerThread = 32, fewestRows = 8;
  Demands demands = demandsOf(problem);
  // A prologue holds the whole row in registers.
  int64_t fewestThreads =
      problem.roundsInput ? std::min(problem.activations.getSize() / inputsPerThread, mostThreads)
                          : 0;
  // While a layer has the rows for it, every compute unit gets a workgroup.
  int64_t mostRows = std::max(fewestRows, problem.outputs / tuning.target.computeUnits);
  Cheapest<MatVecShape> best;
  for (int64_t waves = 4; waves * tuning.waveSize() <= mostThreads; waves *= 2) {
    for (int64_t rows = fewestRows; rows <= std::min(waves * matrixSize, mostRows); rows *= 2) {
      if (waves * tuning.waveSize() >= fewestThreads)
        best.offer({waves, rows}, matVecCycles(tuning, problem, demands, {waves, rows}));
    }
  }
  return best;
}

/// Fitted to what clang allocates. A kernel that spills all the same is built again, lean.
int64_t matMulRegisters(const Tuning &tuning, const LinearProblem &problem, const Demands &demands,
                        MatMulType shape) {
  int64_t panels = shape.getTiles() * problem.matricesPerSegment;
  int64_t tokens = shape.getTokenTiles() * matrixSize;
  int64_t blockWeights = matrixSize * llm::blockElements * tuning.target.family.operandCopies;
  int64_t operandBytes = blockWeights * demands.elementBytes;
  int64_t waveBytes =
      panels * (tokens * matrixSize * sizeof(float) +
                demands.step * blockWeights * demands.codeBits / 8 +
                (demands.quantized ? operandBytes : 0)) +
      operandBytes +
      tokens * demands.step * llm::blockElements * demands.elementBytes / shape.getWaves();
  int64_t others = demands.elementBytes == 1 ? 24 + (8 + 2 * panels) * demands.scalings
                   : demands.quantized       ? 40
                                             : 16;
  others += 5 * panels * demands.extraBits;
  return waveBytes / sizeof(float) / tuning.waveSize() + others;
}

double matMulCycles(const Tuning &tuning, const LinearProblem &problem, const Demands &demands,
                    MatMulType shape) {
  const Target &target = tuning.target;
  bool integers = demands.elementBytes == 1;
  int64_t panels = shape.getTiles() * problem.matricesPerSegment,
          tokenTiles = shape.getTokenTiles();
  constexpr double blockWeights = matrixSize * llm::blockElements, sums = matrixSize * matrixSize;

  // One wave and one block.
  double operationsPerCycle = (integers ? target.int8Teraops : target.f16Teraops) * 1e12 /
                              target.computeUnits / cyclesPerSecond;
  double product = 2 * matrixSize * blockWeights / operationsPerCycle +
                   (integers ? sums * demands.scalings / lanesPerCycle : 0);
  double decoding = !demands.quantized ? 0 : integers ? 0.6 : 2.5;
  decoding += demands.codebookBytes != 0 ? 1 : 0;
  double copies = target.family.operandCopies, inputBytes = blockWeights * demands.elementBytes;
  double cycles =
      tokenTiles * panels * product +
      panels * blockWeights *
          (copies * decoding / lanesPerCycle + demands.codeBits / 8.0 / cacheBytesPerCycle) +
      tokenTiles * inputBytes *
          (copies / ldsBytesPerCycle + 1 / cacheBytesPerCycle / shape.getWaves());

  int64_t groups = divideCeil(problem.outputs, shape.getWaves() * shape.getTiles() * matrixSize) *
                   divideCeil(problem.usualTokens, tokenTiles * matrixSize);
  int64_t waves = divideCeil(groups, target.computeUnits) * shape.getWaves();
  // Few waves leave a compute unit idle while they wait.
  constexpr int64_t idleWaves = 2;
  return cycles * (waves + idleWaves);
}

} // namespace

bool Tuning::fitsMatVec(ActivationsType activations) const {
  constexpr int64_t sumAndCodebookBytes = 8 * 1024;
  return activations.getLdsBytes() + sumAndCodebookBytes <= target.family.ldsBytesPerWorkgroup;
}

bool Tuning::roundsInMatVec(LinearProblem problem) const {
  problem.roundsInput = true;
  double fused = chooseMatVec(*this, problem).cycles;
  problem.roundsInput = false;
  return fused <= chooseMatVec(*this, problem).cycles + launchCycles + 2 * memoryLatencyCycles;
}

MatVecType Tuning::matVec(const LinearProblem &problem, int64_t width, int64_t firstGroup) const {
  MatVecShape shape = chooseMatVec(*this, problem).shape;
  return MatVecType::get(context, width, firstGroup, shape.waves, shape.rows);
}

ThinType Tuning::thin(const LinearProblem &problem, int64_t width, int64_t firstGroup) const {
  // More waves than this leave each too few registers on CDNA.
  int64_t most = leanLinear ? 4 : 8;
  Demands demands = demandsOf(problem);
  int64_t waves = std::clamp<int64_t>(llvm::PowerOf2Ceil(demands.blocks / demands.step), 2, most);
  return ThinType::get(context, width, firstGroup, waves, demands.step);
}

MatMulType Tuning::matMul(const LinearProblem &problem, int64_t width, int64_t firstGroup) const {
  Demands demands = demandsOf(problem);
  // A longer step gives loads more time to arrive, and bytes leave room for it.
  if (demands.elementBytes == 1 && demands.blocks % 4 == 0)
    demands.step = 4;
  Cheapest<MatMulType> best = {MatMulType::get(context, width, firstGroup, 4, 1, 2, demands.step)};
  for (int64_t waves : {4, 8}) {
    // A workgroup of 512 threads may have only half the registers.
    // ptxas keeps no fence, and its spills are not seen here, so it gets as few.
    bool few = leanLinear || waves * waveSize() > 256 || target.family.vendor == Vendor::Nvidia;
    int64_t registers = few ? 120 : 248;
    for (int64_t tiles : {1, 2, 4}) {
      for (int64_t tokenTiles : {2, 4, 8}) {
        auto shape =
            MatMulType::get(context, width, firstGroup, waves, tiles, tokenTiles, demands.step);
        if (matMulRegisters(*this, problem, demands, shape) <= registers &&
            shape.getLdsBytes(problem.activations) + demands.codebookBytes <=
                target.family.ldsBytesPerWorkgroup)
          best.offer(shape, matMulCycles(*this, problem, demands, shape));
      }
    }
  }
  return best.shape;
}

} // namespace ingot::kernel
