#include "runtime/server/MemoryBudget.h"

#include "support/Bytes.h"

#include <algorithm>
#include <cassert>
#include <utility>

namespace ingot::server {

struct Charge::Account {
  MemoryBudget &budget;
  MemoryBudget::Tally held;
  size_t replied = 0;
};

size_t MemoryBudget::heldBytes() const {
  std::scoped_lock lock(mutex);
  return held.kept + held.borrowed;
}

Charge::Charge(MemoryBudget &budget) : account(std::make_shared<Account>(Account{budget})) {}

Charge &Charge::operator=(Charge &&other) noexcept {
  release();
  account = std::move(other.account);
  held = std::exchange(other.held, 0);
  replied = std::exchange(other.replied, 0);
  weight = std::exchange(other.weight, 0);
  return *this;
}

void Charge::release() {
  if (held == 0 && weight == 0)
    return;
  MemoryBudget &budget = account->budget;
  std::scoped_lock lock(budget.mutex);
  for (MemoryBudget::Tally *tally : {&budget.held, &account->held})
    (weight > 0 ? tally->borrowed : tally->kept) -= held;
  account->replied -= replied;
  budget.lent -= weight;
  if (weight > 0)
    budget.loanEnded.notify_all();
  held = replied = weight = 0;
}

size_t Charge::budgetSize() const { return account->budget.total; }

ApiStatus Charge::check(size_t bytes, Use use, std::string_view what) const {
  const MemoryBudget &budget = account->budget;
  size_t own = use == Use::Reply ? account->replied : account->held.kept;
  bool isLarge = use != Use::Loan && own + bytes > budget.total / 64;
  size_t mostHeld = use == Use::Reply && !isLarge ? budget.total : budget.total / 16 * 15;
  size_t mostKept = isLarge ? budget.total / 4 * 3 : mostHeld;
  auto fitsBeside = [&](const MemoryBudget::Tally &tally) {
    return tally.kept + bytes <= mostKept && tally.kept + tally.borrowed + bytes <= mostHeld;
  };
  if (fitsBeside(budget.held))
    return {};
  if (!fitsBeside(account->held))
    return failWith(HttpStatus::TooManyRequests,
                    fmt::format("with {}, the request needs {} of memory or more, which is too "
                                "much of the {} for all requests; ask for less, or raise "
                                "--request-memory",
                                what,
                                formatBytes(account->held.kept + account->held.borrowed + bytes),
                                formatBytes(budget.total)),
                    {}, std::string(neverFits));
  return failWith(HttpStatus::TooManyRequests,
                  fmt::format("there is no memory for {} now: requests hold {} of {}; try again, "
                              "or raise --request-memory",
                              what, formatBytes(budget.held.kept + budget.held.borrowed),
                              formatBytes(budget.total)),
                  {}, "memory_full");
}

ApiStatus Charge::take(size_t bytes, Use use, std::string_view what) {
  INGOT_TRY(check(bytes, use, what));
  held += bytes;
  for (MemoryBudget::Tally *tally : {&account->budget.held, &account->held})
    (use == Use::Loan ? tally->borrowed : tally->kept) += bytes;
  if (use == Use::Reply) {
    replied += bytes;
    account->replied += bytes;
  }
  return {};
}

ApiStatus Charge::add(size_t bytes, std::string_view what) {
  std::scoped_lock lock(account->budget.mutex);
  return take(bytes, weight > 0 ? Use::Loan : Use::Request, what);
}

ApiStatus Charge::addToReply(size_t bytes) {
  std::scoped_lock lock(account->budget.mutex);
  return take(bytes, Use::Reply, "the part of the reply that is not yet sent");
}

ApiStatus Charge::checkRoom(size_t bytes, std::string_view what) const {
  std::scoped_lock lock(account->budget.mutex);
  return check(bytes, Use::Request, what);
}

Charge Charge::another() const {
  Charge charge;
  charge.account = account;
  return charge;
}

ApiResult<Charge> Charge::hold(size_t bytes, std::string_view what) const {
  Charge charge = another();
  INGOT_TRY(charge.add(bytes, what));
  return charge;
}

ApiResult<Charge> Charge::borrow(size_t bytes, std::string_view what) const {
  MemoryBudget &budget = account->budget;
  // Loans run together within a quarter of the budget. A larger one counts as most of that, so it
  // excludes its like and lets small ones pass.
  size_t mostLent = budget.total / 4;
  size_t counted = std::clamp<size_t>(bytes, 1, mostLent / 4 * 3);
  Charge loan = another();
  {
    std::unique_lock lock(budget.mutex);
    assert(account->held.borrowed == 0 && "two requests that each had a loan could wait for ever");
    budget.loanEnded.wait(lock, [&] {
      ApiStatus room = check(bytes, Use::Loan, what);
      if (room)
        return budget.lent + counted <= mostLent;
      return budget.lent == 0 || room.error().code == neverFits;
    });
    INGOT_TRY(loan.take(bytes, Use::Loan, what));
    loan.weight = counted;
    budget.lent += counted;
  }
  return loan;
}

} // namespace ingot::server
