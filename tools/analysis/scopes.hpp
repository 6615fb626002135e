// Counts and times for each name of scope, over all threads.
#pragma once

#include <gputap/analysis/histogram.hpp>
#include <gputap/capture/contents.hpp>

namespace gputap::inline v2::detail {

struct scope_summary {
  std::uint32_t name = 0;
  std::uint64_t count = 0;  // Those that ended. The times are theirs, and empty if there are none.
  std::uint64_t unfinished = 0;
  std::optional<std::uint64_t> total_ns{};  // Time inside a call of the same name counts once.
  std::optional<std::uint64_t> self_ns{};   // Empty if anything was lost inside any of them.
  std::optional<duration_spread> times{};
};

// A call notes its name's total when it begins, and when it ends sets the total to that plus its
// own length. This undoes what recursive calls added meanwhile, and keeps it if the call never
// ends.
class scope_summarizer {
 public:
  explicit scope_summarizer(const capture_info& info)
      : names_(info.names.size()), resting_(info.threads.size()) {}

  void begin(const captured_scope& scope) {
    follow(scope.thread);
    named& mine = names_[scope.name];
    open_.push_back({&mine, mine.total_ns});
  }

  void end(const captured_scope& scope) {
    follow(scope.thread);
    named& mine = *open_.back().name;
    const std::uint64_t total_before_ns = open_.back().total_before_ns;
    open_.pop_back();
    if (scope.ending != scope_ending::ended) [[unlikely]] {
      if (scope.ending == scope_ending::unfinished) ++mine.unfinished;
      return;
    }
    const std::uint64_t length = scope.end_ns - scope.begin_ns;
    mine.total_ns = total_before_ns + length;
    if (scope.self_ns) [[likely]] {
      mine.self_ns += *scope.self_ns;
    } else {
      mine.self_known = false;
    }
    mine.times.add(length);
  }

  // The largest total first.
  std::vector<scope_summary> finish(const capture_info& info) {
    std::vector<scope_summary> out;
    for (std::uint32_t name = 0; name < names_.size(); ++name) {
      named& one = names_[name];
      if (one.times.count() == 0 && one.unfinished == 0) continue;
      scope_summary& row = out.emplace_back(scope_summary{name, one.times.count(), one.unfinished});
      if (row.count == 0) continue;
      row.total_ns = one.total_ns;
      if (one.self_known) row.self_ns = one.self_ns;
      row.times = one.times.spread();
    }
    std::sort(out.begin(), out.end(), [&](const scope_summary& a, const scope_summary& b) {
      if (a.total_ns != b.total_ns) return a.total_ns > b.total_ns;
      return info.names[a.name] < info.names[b.name];
    });
    return out;
  }

 private:
  struct named {
    std::uint64_t total_ns = 0;
    std::uint64_t self_ns = 0;
    duration_histogram times;
    std::uint64_t unfinished = 0;
    bool self_known = true;
  };

  struct open_call {
    named* name;
    std::uint64_t total_before_ns;
  };

  void follow(std::uint32_t thread) {
    if (thread != thread_) [[unlikely]] {
      switch_to(thread);
    }
  }

  // A resting thread's notes are relative to the totals, so what other threads add is not undone.
  [[gnu::noinline]] void switch_to(std::uint32_t thread) {
    for (open_call& call : open_) call.total_before_ns -= call.name->total_ns;
    resting_[thread_] = std::move(open_);
    thread_ = thread;
    open_ = std::move(resting_[thread_]);
    for (open_call& call : open_) call.total_before_ns += call.name->total_ns;
  }

  std::vector<named> names_;
  std::uint32_t thread_ = 0;
  std::vector<open_call> open_;                  // Of `thread_`.
  std::vector<std::vector<open_call>> resting_;  // Of the other threads.
};

}  // namespace gputap::inline v2::detail
