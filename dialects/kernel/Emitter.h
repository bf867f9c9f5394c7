// What ops and types use to say which code of the device library they stand for.
#pragma once

#include <mlir/IR/OpImplementation.h>
#include <mlir/Interfaces/SideEffectInterfaces.h>

#include <concepts>
#include <optional>
#include <string>
#include <vector>

namespace ingot::kernel {

/// A workgroup's LDS and the progress of its waves. A barrier or an early exit writes to it, so
/// that neither is ever dropped, and no load is reused across one.
struct WorkgroupResource : mlir::SideEffects::Resource::Base<WorkgroupResource> {
  llvm::StringRef getName() final { return "Workgroup"; }
};

/// How a function's parameter holds a value of some type.
enum class Passing {
  ByValue,
  /// A pointer that is `restrict`, and `const` unless an op writes through it.
  Restricted,
  /// A plain pointer, as threads read through it what others have written.
  Shared,
};

/// A region of an op, with the names of its arguments. Further arguments take the last name.
struct Hook {
  llvm::StringRef name;
  std::vector<llvm::StringRef> arguments;
};

/// What holds for every op of one name. DeviceOp.td describes the fields.
struct DeviceOpInfo {
  llvm::StringRef header;
  llvm::StringRef headerText;
  std::vector<Hook> hooks;
  bool reusesLds;
};

/// As device code spells it. For a buffer of any kind, that is the type its pointer points to.
std::string deviceType(mlir::Type type);

/// The text of any number of template arguments.
struct TemplateArgument {
  TemplateArgument(std::string text) : text(std::move(text)) {}
  TemplateArgument(mlir::Type type) : text(deviceType(type)) {}
  TemplateArgument(bool flag) : text(flag ? "true" : "false") {}
  template <std::integral Number>
  TemplateArgument(Number number) : text(std::to_string(number)) {}
  template <class Element>
  TemplateArgument(llvm::ArrayRef<Element> elements) {
    for (Element element : elements)
      text += (text.empty() ? "" : ", ") + TemplateArgument(element).text;
  }
  template <class Element>
  TemplateArgument(std::optional<Element> element)
      : text(element ? TemplateArgument(*element).text : "") {}

  std::string text;
};

/// `dev::name<arguments>`, or `dev::name` if there are none.
std::string instance(const llvm::Twine &name, llvm::ArrayRef<TemplateArgument> arguments = {});

/// Writes the device code of one op. Wherever it takes a value, that is one of the kernel or one
/// that it has returned.
class Emitter {
public:
  using Pack = llvm::function_ref<mlir::Value(Emitter &, mlir::ValueRange)>;

  virtual ~Emitter() = default;

  virtual void call(const llvm::Twine &function, mlir::ValueRange arguments) = 0;
  /// Calls a function that returns something. With no scalar `type`, the variable is `auto`.
  virtual mlir::Value compute(const llvm::Twine &function, mlir::ValueRange arguments,
                              mlir::Type type = {}) = 0;
  /// Says which variable holds a result of the op.
  virtual void define(mlir::Value result, mlir::Value variable) = 0;

  /// Makes a function of a region that uses no outer value, and returns its name.
  virtual std::string outline(mlir::Region &region) = 0;
  /// The region as a callable that holds the outer values it uses. If it yields several values,
  /// `pack` makes one of them.
  virtual mlir::Value hook(mlir::Region &region, Pack pack = {}) = 0;
  /// Runs a region in place, if the condition holds.
  virtual void runIf(mlir::Value condition, mlir::Region &region,
                     mlir::ValueRange arguments = {}) = 0;

  /// Fails the build unless a constant expression holds, which ties a size that the compiler
  /// planned with to the device's own.
  virtual void require(const llvm::Twine &condition) = 0;

  /// The usual form, for an op with at most one result: its regions as hooks and then its operands
  /// are the arguments.
  void callFor(mlir::Operation *op, const llvm::Twine &function);
};

/// The function that has an op's name: `kernel.rms_norm` calls `dev::rmsNorm`.
std::string namesake(mlir::Operation *op, llvm::ArrayRef<TemplateArgument> arguments = {});

/// The threads of the kernel around `op`.
int64_t threadsOf(mlir::Operation *op);

} // namespace ingot::kernel

#include "dialects/kernel/DeviceOpInterface.h.inc"
#include "dialects/kernel/DeviceTypeInterface.h.inc"
