// One budget for the host memory of all requests.
#pragma once

#include "runtime/server/ApiError.h"

#include <condition_variable>
#include <memory>
#include <mutex>

namespace ingot::server {

/// The code of a refusal that trying again cannot help.
inline constexpr std::string_view neverFits = "request_too_large";

/// It must outlive its charges. Threads may share it, and each of them.
class MemoryBudget {
public:
  explicit MemoryBudget(size_t bytes) : total(bytes) {}

  size_t size() const { return total; }
  size_t heldBytes() const;

private:
  friend class Charge;

  struct Tally {
    size_t kept = 0;
    size_t borrowed = 0;
  };

  const size_t total;
  mutable std::mutex mutex;
  std::condition_variable loanEnded;
  Tally held;
  /// The sum of the weights of the loans.
  size_t lent = 0;
};

/// Bytes of the budget that one request holds until this is destroyed.
///
/// Bytes that are refused get 429, and `what` names them in the message. Part of the budget is only
/// for requests that hold little, and its very last for short replies, so that neither a few large
/// requests nor many new ones cut those off.
class Charge {
public:
  /// Of no request, so it can only be assigned to.
  Charge() = default;
  /// The first of a new request. It is empty.
  explicit Charge(MemoryBudget &budget);
  Charge(Charge &&other) noexcept { *this = std::move(other); }
  Charge &operator=(Charge &&other) noexcept;
  ~Charge() { release(); }

  /// An empty charge of the same request.
  Charge another() const;
  /// `another`, then `add`.
  ApiResult<Charge> hold(size_t bytes, std::string_view what) const;
  /// The same for a loan: memory for work that waits for no client, no device and no other loan.
  /// So a burst of requests can take turns at it, and this waits for one instead of failing.
  ApiResult<Charge> borrow(size_t bytes, std::string_view what) const;

  ApiStatus add(size_t bytes, std::string_view what);
  /// For a reply that is under way.
  ApiStatus addToReply(size_t bytes);
  /// Whether `hold` would succeed now.
  ApiStatus checkRoom(size_t bytes, std::string_view what) const;

  size_t size() const { return held; }
  size_t budgetSize() const;

private:
  enum class Use { Request, Loan, Reply };
  struct Account;

  // These two need the budget's lock.
  ApiStatus check(size_t bytes, Use use, std::string_view what) const;
  ApiStatus take(size_t bytes, Use use, std::string_view what);
  void release();

  std::shared_ptr<Account> account;
  size_t held = 0;
  /// The part of `held` that came from `addToReply`.
  size_t replied = 0;
  /// Above 0 for a loan.
  size_t weight = 0;
};

} // namespace ingot::server
