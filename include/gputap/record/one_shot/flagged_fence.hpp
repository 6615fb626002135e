// A fence that a one-shot trace waits for, and how to tell that the polling thread cannot ask it.
//
// GL answers only a thread that has a context, so to the polling thread a GLsync is pending for
// ever. Nothing shows that until it signals: the flagging thread then gets another answer.
#pragma once

#include <gputap/record/one_shot/batch_matcher.hpp>

#include <functional>

namespace gputap::inline v2::detail {

enum class fence_kind : std::uint8_t {
  apps_batch,
  drivers_batch,  // Only the polling thread asks it, since the driver's may hold its locks.
  awaited,        // Likewise, and it is no batch.
};

// Not thread-safe.
class flagged_fence {
 public:
  traced_batch batch{};
  std::function<bool()> signaled{};
  fence_sighting sighting{};
  fence_kind kind = fence_kind::apps_batch;

  bool is_settled() const noexcept { return sighting.signaled_ns || is_refused_; }

  // On the polling thread, if it is not settled. Returns whether it has signalled.
  bool poll() {
    if (!signaled || signaled()) return true;
    ++polls_;
    is_refused_ = has_signaled_for_flagger_;
    return false;
  }

  // A fence that is quick to signal is never asked in this way.
  void ask_if_flagged_by(std::int32_t tid) {
    constexpr std::uint64_t patient_polls = 32;
    if (kind != fence_kind::apps_batch || batch.tid != tid || polls_ < patient_polls) return;
    if (!is_settled() && !has_signaled_for_flagger_) has_signaled_for_flagger_ = signaled();
  }

  std::optional<error> problem(trace_cut cut) const {
    const bool has_timed_out = cut == trace_cut::timeout && !is_settled();
    if (kind == fence_kind::awaited || (!is_refused_ && !has_timed_out)) return std::nullopt;
    return make_error(
        is_refused_ ? std::errc::not_supported : std::errc::timed_out,
        concat("time the batch ", batch.name, " of the one-shot trace"),
        is_refused_ ? "its fence has signalled, but the polling thread cannot see that. A GLsync "
                      "answers only a thread that has a GL context"
                    : "the polling thread never saw its fence signalled",
        concat(is_refused_ ? "Flag" : "Raise `timeout` if the batch is that long, or else flag",
               " a fence that any thread may ask: an EGL sync in place of a GLsync, a Vulkan fence "
               "or a sync file. `gputap record --one-shot` needs none"));
  }

 private:
  std::uint64_t polls_ = 0;
  bool has_signaled_for_flagger_ = false;
  bool is_refused_ = false;
};

}  // namespace gputap::inline v2::detail
