// Knows which buffer holds each value of a decoder, in the terms of artifact/Batch.h.
#pragma once

#include "codegen/configure/Variants.h"
#include "codegen/lowering/KernelBuilder.h"

namespace ingot::kernel {

/// The entry point of one rank, of a follower or of a drafter.
class DecoderEntryPoint : public EntryPointBuilder {
public:
  /// With a `suffix` to its name, it goes with that entry point, and has no logits.
  DecoderEntryPoint(KernelTable &kernels, mlir::func::FuncOp function, llvm::StringRef suffix = {});

  // Each of these is declared when it is first asked for.
  mlir::Value imageRows(int64_t width);
  mlir::Value arrivals();
  mlir::Value pool(int64_t group);
  mlir::Value pageTable(int64_t group);
  mlir::Value state(int64_t slotBytes);
  // And so are those of artifact/Rounds.h.
  mlir::Value taps(int64_t rowBytes);
  mlir::Value remembered(int64_t width);
  mlir::Value log(int64_t rowBytes);
  mlir::Value kept();

  Dim pages(int64_t group);
  int64_t pagesPerSequence();

  mlir::func::FuncOp function;
  Dim tokens, sequences, outputs, sequenceTokens;
  mlir::Value tokenRows, sequenceStarts, outputRows;
  /// Null for a rank that hands its results on, and for a follower.
  mlir::Value logits;

private:
  mlir::Value inputOnce(llvm::StringRef name, mlir::Type element, llvm::function_ref<Dim()> bytes);

  llvm::StringMap<mlir::Value> inputs;
};

/// One variant of a rank.
class LlmProgram : public ProgramBuilder {
public:
  LlmProgram(DecoderEntryPoint &decoder, const Variant &variant);

  /// A tensor's buffer. A reshaped tensor has that of its source.
  mlir::Value buffer(mlir::Value tensor);
  void setBuffer(mlir::Value tensor, mlir::Value buffer);
  /// Scratch memory of `bytes` for each token.
  mlir::Value scratchRows(mlir::Type type, int64_t bytes);
  /// Scratch memory of `count` floats for each token.
  mlir::Value floats(int64_t count);
  /// The same, for a launch whose workgroups read what others of them have written.
  mlir::Value sharedFloats(int64_t count);
  /// With a `shape`, the weight's rows are taken in order as a stack of that shape.
  mlir::Value matrix(mlir::Value value, llvm::ArrayRef<int64_t> shape = {});
  mlir::Value vector(mlir::Value stored);
  mlir::Value pool(mlir::Value cache);
  mlir::Value pageTable(mlir::Value cache);
  /// An op's recurrent state in the first slot.
  mlir::Value state(llm::StatePlacementAttr placement, mlir::Type type);

  /// The dimension that counts a tensor's rows.
  Dim rowsOf(mlir::Type tensor) const;
  std::optional<int64_t> mostTokens() { return most(decoder.tokens); }
  bool isShort() { return mostTokens() && *mostTokens() <= maxThinRows; }
  /// Whether attention takes each row as a sequence, which but in a round it is.
  bool isDecode() const { return kind.isDecode; }
  bool isRound() const { return kind.roundRows.has_value(); }

  DecoderEntryPoint &decoder;
  /// The linear fusions whose input an earlier kernel has rounded.
  llvm::DenseMap<mlir::Operation *, mlir::Value> roundedInputs;

private:
  /// The buffer of the tap with this index.
  mlir::Value tap(int64_t index, mlir::Type rows);

  Variant kind;
  llvm::DenseMap<mlir::Value, mlir::Value> buffers;
};

/// A kernel that reads and writes a decoder's values.
class LlmKernel : public KernelBuilder {
public:
  LlmKernel(LlmProgram &program, mlir::Location location, Role role, int64_t threads)
      : KernelBuilder(program, location, role, threads), program(program) {}

  mlir::Value tokenRows() { return parameter(program.decoder.tokenRows); }

  LlmProgram &program;
};

} // namespace ingot::kernel
