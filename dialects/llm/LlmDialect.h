// Declares the `llm` dialect.
#pragma once

#include "support/KernelSizes.h"
#include "support/weights/WeightType.h"

#include <mlir/Bytecode/BytecodeOpInterface.h>
#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/Dialect/Math/IR/Math.h>
#include <mlir/IR/BuiltinOps.h>
#include <mlir/Interfaces/InferTypeOpInterface.h>
#include <mlir/Interfaces/SideEffectInterfaces.h>

#include "dialects/llm/LlmDialect.h.inc"
#include "dialects/llm/LlmEnums.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/llm/LlmAttributes.h.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/llm/LlmTypes.h.inc"

namespace ingot::llm {

inline constexpr llvm::StringLiteral decoderName = "decoder";
inline constexpr llvm::StringLiteral followerName = "follower";
inline constexpr llvm::StringLiteral drafterName = "drafter";
/// Of a module: a `DraftAttr`.
inline constexpr llvm::StringLiteral draftAttribute = "llm.draft";

/// Tokens in a page of the cache. It is also the tile of keys that attention kernels visit.
inline constexpr int64_t pageTokens = dev::pageTokens;
/// Elements that share a scale, in every block format of weights and caches.
inline constexpr int64_t blockElements = dev::blockSize;
/// Bounds contexts and mask sizes, so that the sum of two fits the kernels' 32-bit positions.
inline constexpr int64_t maxPosition = int64_t{1} << 29;
/// Bounds the elements of one row, and each axis of a weight.
inline constexpr int64_t maxWidth = int64_t{1} << 24;

bool isBlockFormat(CacheFormat format);
/// What `blockElements` elements take, scales included.
int64_t blockBytes(CacheFormat format);

/// Whether the first dimension alone is dynamic.
bool isTokenTensor(mlir::Type type);
bool hasOutputRows(mlir::Type type);
/// The elements of one row of a token tensor.
int64_t rowWidth(mlir::Type type);
/// What one row takes in memory, where a boolean is a byte.
int64_t rowBytes(mlir::Type type);
/// `type` with other dimensions after the first.
mlir::RankedTensorType withRowShape(mlir::Type type, llvm::ArrayRef<int64_t> shape);

/// The bias that stands for a hidden key: half the type's lowest value, so that two of them add
/// up without overflow.
llvm::APFloat hiddenBias(mlir::FloatType type);

/// The `llm.context_length` of the module around `op`.
int64_t contextLength(mlir::Operation *op);
/// Its `llm.activations`, or else i8.
mlir::Type activationsOf(mlir::Operation *op);
/// As `--activations` spells the type; empty for any other.
llvm::StringRef nameOfActivations(mlir::Type type);
/// Null for an unknown name.
mlir::Type parseActivations(mlir::MLIRContext *context, llvm::StringRef name);

// LlmInterfaces.td describes these traits.
// NOLINTBEGIN(bugprone-crtp-constructor-accessibility): MLIR's `Op` derives from them.
template <class Op>
struct PartOfCore : mlir::OpTrait::TraitBase<Op, PartOfCore> {};
template <class Op>
struct Unfused : mlir::OpTrait::TraitBase<Op, Unfused> {};
template <class Op>
struct KeepsMagnitude : mlir::OpTrait::TraitBase<Op, KeepsMagnitude> {};
// NOLINTEND(bugprone-crtp-constructor-accessibility)

mlir::LogicalResult verifyStateful(mlir::Operation *op);

} // namespace ingot::llm

#include "dialects/llm/LlmInterfaces.h.inc"
#define GET_OP_CLASSES
#include "dialects/llm/LlmOps.h.inc"

namespace ingot::llm {

/// Whether the op says how it fuses, which makes it an op that a decoder may hold.
bool isDecoderOp(mlir::Operation *op);
/// Whether the op reads earlier tokens of a sequence, from a cache or a state.
bool isMixer(mlir::Operation *op);

/// Null for a module without a drafter.
DraftAttr draftOf(mlir::ModuleOp module);
/// Whether it is the follower or the drafter, and whether an op is in one of those.
bool isDraftFunction(mlir::func::FuncOp function);
bool isOfDrafter(mlir::Operation *op);
/// The GPU that runs a function. A drafter is not split: it is on the first GPU that has logits.
int64_t rankOf(mlir::func::FuncOp function);

/// Gives each of the ops its instance of an external model.
template <template <class> class Model, class... Ops>
void attachToEach(mlir::MLIRContext &context) {
  (Ops::template attachInterface<Model<Ops>>(context), ...);
}

/// The `llm.cache` that a cache value comes from, through appends and fusions.
CacheOp findCache(mlir::Value cache);

/// Checks that a scalar region holds only the ops that `llm.elementwise` lists.
mlir::LogicalResult verifyScalarOps(mlir::Block &block);

} // namespace ingot::llm
