// How gputap reports failure: as a value that names the operation, the cause and the remedy.
#pragma once

#include <gputap/version.h>
#include <gputap/core/text.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <system_error>
#include <type_traits>
#include <utility>

namespace gputap::inline v2 {

// What a program can do about an error, where its errno does not say. Values are only ever
// appended.
enum class error_kind : std::uint8_t {
  general,
  would_disturb,       // A default counter was left out to spare the GPU. Name it to have it.
  stale_counters,      // The device or the broker was replaced. Enable the counters again.
  broker_unavailable,  // The broker could not be reached, or would not say what it offers.
};

namespace detail {

// The text with a full stop, unless it is empty or already ends a sentence.
[[gnu::cold]] inline std::string with_full_stop(std::string_view text) {
  const bool needs_one = !text.empty() && text.find_last_of(".?!") != text.size() - 1;
  return concat(text, needs_one ? "." : "");
}

// "Cannot open run.gputap: it is a folder."
[[gnu::cold]] inline std::string failure_sentence(std::string_view operation,
                                                  std::string_view cause) {
  if (operation.empty()) return with_full_stop(cause);
  return with_full_stop(concat("Cannot ", operation, cause.empty() ? "" : ": ", cause));
}

}  // namespace detail

// A plain value. Programs should test `code`, `kind` and `counter`: the wording may change. Members
// are only ever appended.
struct error {
  std::error_code code{};
  std::string operation{};  // What was tried, to follow "Cannot": "open run.gputap".
  std::string cause{};      // Why it failed, to follow a colon: "it is a folder".
  std::string remedy{};     // What to do about it, as a sentence with no full stop.
  error_kind kind = error_kind::general;
  std::string counter{};  // The name or pattern that could not be enabled, if it is about one.

  // Whole sentences on one line, safe to print to a terminal whatever bytes the names in it hold.
  std::string message() const {
    std::string text = detail::failure_sentence(operation, cause);
    if (!remedy.empty()) text.append(text.empty() ? "" : " ") += detail::with_full_stop(remedy);
    return detail::printable(text);
  }

  // `kind` and `counter` only restate the text, so an error equals its copy in a capture.
  bool operator==(const error& other) const noexcept {
    return code == other.code && operation == other.operation && cause == other.cause &&
           remedy == other.remedy;
  }
};

namespace detail {

// Errors are built out of line, from views. Otherwise each place that can fail would compile the
// making of three strings, and their destruction on every path of an exception.
[[gnu::cold, gnu::noinline]] inline error make_error(std::errc code, std::string_view operation,
                                                     std::string_view cause,
                                                     std::string_view remedy,
                                                     error_kind kind = error_kind::general) {
  return {std::make_error_code(code), std::string{operation}, std::string{cause},
          std::string{remedy}, kind};
}

// Marks the problem as the reason that a counter could not be enabled.
inline error about_counter(std::string_view name, error problem) {
  problem.counter = name;
  return problem;
}

// For showing a cause once, however many operations it made fail.
inline bool have_same_cause(const error& a, const error& b) noexcept { return a.cause == b.cause; }

// An error whose cause is the system's own text for the positive errno `number`.
[[gnu::cold, gnu::noinline]] inline error errno_error(int number, std::string_view operation,
                                                      std::string_view remedy) {
  return make_error(static_cast<std::errc>(number), operation,
                    std::generic_category().message(number), remedy);
}

// Makes a failed result with no allocation, for when not even an error can be built.
struct no_memory {
  // Its texts fit inside their strings, and it is never destroyed.
  [[gnu::visibility("hidden")]] static const error* get() noexcept {
    alignas(error) static std::byte storage[sizeof(error)];
    static const error* const made =
        new (storage) error{std::make_error_code(std::errc::not_enough_memory), "allocate memory",
                            "none is left", "Free some"};
    return made;
  }
};

}  // namespace detail

// A value, or the error that stands in its place. Test it before using either. Taking the one that
// it does not hold is undefined. Only an error allocates.
template <class T = void>
class result;

template <>
class [[nodiscard]] result<void> {
 public:
  result() = default;
  [[gnu::cold, gnu::noinline]] result(const gputap::error& failure)
      : error_{std::make_shared<gputap::error>(failure)} {}
  explicit result(detail::no_memory /*tag*/) noexcept
      : error_{std::shared_ptr<void>{}, detail::no_memory::get()} {}

  explicit operator bool() const noexcept { return error_ == nullptr; }
  const gputap::error& error() const noexcept { return *error_; }

 private:
  std::shared_ptr<const gputap::error> error_;  // Success is a null pointer: free on hot paths.
};

// NOLINTBEGIN(bugprone-unchecked-optional-access): the caller tests the result.
template <class T>
class [[nodiscard]] result {
 public:
  result(T value) : value_{std::move(value)} {}
  result(const gputap::error& failure) : status_{failure} {}
  explicit result(detail::no_memory tag) noexcept : status_{tag} {}

  // gputap's own: these two pass a failure on to a result of another type, with no allocation.
  explicit result(result<void> failure) noexcept : status_{std::move(failure)} {}
  const result<void>& detail_status() const noexcept { return status_; }

  explicit operator bool() const noexcept { return value_.has_value(); }
  const gputap::error& error() const noexcept { return status_.error(); }

  T& operator*() & noexcept { return *value_; }
  const T& operator*() const& noexcept { return *value_; }
  T operator*() && { return std::move(*value_); }
  T* operator->() noexcept { return &*value_; }
  const T* operator->() const noexcept { return &*value_; }

 private:
  std::optional<T> value_;
  result<void> status_;
};
// NOLINTEND(bugprone-unchecked-optional-access)

}  // namespace gputap::inline v2
