// A coroutine's result, which lets a parser of a stream be written as if it had the whole text.
#pragma once

#include <coroutine>
#include <exception>
#include <utility>

namespace ingot::syntax {

// NOLINTBEGIN(readability-identifier-naming): the language fixes these names.

/// Starts at once, and runs until it ends or waits for text. Destroying a task that waits destroys
/// those that it waits for too.
template <class T>
class [[nodiscard]] Task {
public:
  struct promise_type {
    T result = {};
    std::coroutine_handle<> caller = std::noop_coroutine();

    struct ResumeCaller : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> self) noexcept {
        return self.promise().caller;
      }
    };

    Task get_return_object() {
      return Task(std::coroutine_handle<promise_type>::from_promise(*this));
    }
    std::suspend_never initial_suspend() { return {}; }
    ResumeCaller final_suspend() noexcept { return {}; }
    void return_value(T value) { result = std::move(value); }
    void unhandled_exception() { failure = std::current_exception(); }

    std::exception_ptr failure;
  };

  Task(Task &&other) noexcept : handle(std::exchange(other.handle, nullptr)) {}
  ~Task() {
    if (handle)
      handle.destroy();
  }

  bool isDone() const { return handle.done(); }
  /// Of a task that is done.
  T take() {
    if (handle.promise().failure)
      std::rethrow_exception(handle.promise().failure);
    return std::move(handle.promise().result);
  }

  bool await_ready() const { return isDone(); }
  void await_suspend(std::coroutine_handle<> caller) { handle.promise().caller = caller; }
  T await_resume() { return take(); }

private:
  explicit Task(std::coroutine_handle<promise_type> handle) : handle(handle) {}

  std::coroutine_handle<promise_type> handle;
};

// NOLINTEND(readability-identifier-naming)

} // namespace ingot::syntax
