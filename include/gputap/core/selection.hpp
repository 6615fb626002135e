// Choosing counters, and holding them enabled.
#pragma once

#include <gputap/core/counter.hpp>
#include <gputap/core/result.hpp>

#include <fnmatch.h>

#include <functional>
#include <initializer_list>
#include <span>

namespace gputap::inline v2 {

// Counter names; `*` in one matches any text. An empty selection means the source's defaults. A
// plain value, which copies the names.
class selection {
 public:
  selection() = default;
  selection(std::initializer_list<std::string_view> names) : names_(names.begin(), names.end()) {}
  selection(std::vector<std::string> names) : names_{std::move(names)} {}

  bool empty() const noexcept { return names_.empty(); }
  const std::vector<std::string>& names() const noexcept { return names_; }

 private:
  std::vector<std::string> names_;
};

// Keeps counters enabled until it is destroyed, and says which they are. The thread that destroys
// it disables them, which may block.
class [[nodiscard]] lease {
 public:
  lease() = default;

  // `enabled` is in the order that the source fills its span. It may hold more than was asked for.
  // `disable` must own what it touches, since the source may move. `skipped` explains each part of
  // the selection that could not be had.
  explicit lease(std::vector<counter_info> enabled, std::function<void()> disable = {},
                 std::vector<error> skipped = {})
      : counters_{std::move(enabled)}, skipped_{std::move(skipped)}, disable_{std::move(disable)} {}

  lease(lease&& other) noexcept { swap(other); }
  lease& operator=(lease&& other) noexcept {
    lease{std::move(other)}.swap(*this);
    return *this;
  }
  [[gnu::noinline]] ~lease() {
    if (disable_) disable_();
  }

  const std::vector<counter_info>& counters() const noexcept { return counters_; }
  const std::vector<error>& skipped() const noexcept { return skipped_; }

 private:
  void swap(lease& other) noexcept {
    counters_.swap(other.counters_);
    skipped_.swap(other.skipped_);
    disable_.swap(other.disable_);
  }

  std::vector<counter_info> counters_;
  std::vector<error> skipped_;
  std::function<void()> disable_;
};

namespace detail {

inline bool name_matches(const std::string& pattern, const std::string& name) {
  if (pattern.find('*') == std::string::npos) return pattern == name;
  std::string stars_only;
  for (const char c : pattern) {
    if (c == '?' || c == '[' || c == '\\') stars_only += '\\';
    stars_only += c;
  }
  return fnmatch(stars_only.c_str(), name.c_str(), 0) == 0;
}

inline std::vector<std::string> public_names(std::span<const counter_info> counters) {
  std::vector<std::string> names;
  for (const counter_info& counter : counters) {
    if (!counter.internal) names.push_back(counter.name);
  }
  return names;
}

inline error no_such_counter(std::string_view operation, std::string_view name,
                             std::span<const counter_info> known) {
  return about_counter(
      name, make_error(std::errc::no_such_file_or_directory, operation, "no counter has that name",
                       suggest_names(name, public_names(known))));
}

// The first of the problems that is about that counter, or null.
inline const error* find_problem(std::span<const error> problems, std::string_view counter) {
  for (const error& problem : problems) {
    if (problem.counter == counter) return &problem;
  }
  return nullptr;
}

inline error lease_is_held(std::string_view operation) {
  return make_error(std::errc::device_or_resource_busy, operation,
                    "this source already has a lease",
                    "Release it first, or pass the source to gputap::share");
}

inline error span_is_short(std::string_view operation) {
  return make_error(std::errc::invalid_argument, operation,
                    "the span is shorter than the lease's list of counters",
                    "Pass one reading for each of lease.counters()");
}

// For a selection of which nothing could be had: one error, or a lease that holds them all.
inline result<lease> nothing_enabled(std::vector<error> skipped) {
  if (skipped.size() == 1) return skipped.front();
  return lease{{}, {}, std::move(skipped)};
}

// The part of a source's counters that a selection asks for.
struct picked_counters {
  std::vector<counter_info> counters;  // With the inputs of ratios, marked internal.
  std::vector<std::size_t> origins;    // Each one's position in the whole list.
};

inline picked_counters pick_counters(std::span<const counter_info> all,
                                     const std::vector<bool>& asked) {
  std::vector<bool> needed = asked;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (asked[i]) for_each_input(all[i], [&](std::uint32_t input) { needed[input] = true; });
  }
  picked_counters picked;
  std::vector<std::uint32_t> new_position(all.size());
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (!needed[i]) continue;
    new_position[i] = static_cast<std::uint32_t>(picked.counters.size());
    picked.counters.push_back(all[i]);
    picked.counters.back().internal = !asked[i];
    picked.origins.push_back(i);
  }
  for (counter_info& counter : picked.counters) {
    for_each_input(counter, [&](std::uint32_t& input) { input = new_position[input]; });
  }
  return picked;
}

// Which of `all` the selection names. Each name that matches nothing adds an error to `skipped`.
inline std::vector<bool> match_selection(std::span<const counter_info> all, const selection& wanted,
                                         std::vector<error>& skipped) {
  std::vector<bool> asked(all.size());
  for (const std::string& pattern : wanted.names()) {
    bool found = false;
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (all[i].internal || !name_matches(pattern, all[i].name)) continue;
      asked[i] = true;
      found = true;
    }
    if (!found) skipped.push_back(no_such_counter("enable " + pattern, pattern, all));
  }
  return asked;
}

}  // namespace detail
}  // namespace gputap::inline v2
