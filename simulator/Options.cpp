// Reads the simulator's settings from the environment.
#include "simulator/Dispatch.h"

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/Support/Threading.h>

#include <cstdlib>

namespace ingot::sim {
namespace {

constexpr unsigned maxThreads = 1024;

llvm::StringRef setting(const char *name) { return llvm::StringRef(std::getenv(name)).trim(); }

} // namespace

Expected<Options> Options::fromEnvironment() {
  Options options{.threads = llvm::hardware_concurrency().compute_thread_count()};

  if (llvm::StringRef text = setting("INGOT_SIM_THREADS"); !text.empty())
    if (text.getAsInteger(10, options.threads) || options.threads < 1 ||
        options.threads > maxThreads)
      return failure(FailureKind::InvalidValue,
                     "INGOT_SIM_THREADS is '{}', expected a number from 1 to {}", text.str(),
                     maxThreads);

  if (llvm::StringRef text = setting("INGOT_SIM_SEED"); !text.empty())
    if (text.getAsInteger(10, options.seed.emplace()))
      return failure(FailureKind::InvalidValue, "INGOT_SIM_SEED is '{}', expected a whole number",
                     text.str());

  if (llvm::StringRef text = setting("INGOT_SIM_CHECKS"); !text.empty()) {
    options.checkWaits = options.checkRaces = false;
    llvm::SmallVector<llvm::StringRef> items;
    text.split(items, ',');
    for (llvm::StringRef item : items) {
      std::string name = item.trim().lower();
      if (name != "all" && name != "none" && name != "waits" && name != "races")
        return failure(FailureKind::InvalidValue,
                       "INGOT_SIM_CHECKS names '{}', expected all, none, waits or races", name);
      options.checkWaits |= name == "all" || name == "waits";
      options.checkRaces |= name == "all" || name == "races";
    }
  }
  return options;
}

} // namespace ingot::sim
