// A sampler shared between the profiler and whatever drives it, either of which may finish first.
#pragma once

#include <gputap/record/sampler.hpp>

namespace gputap::inline v1::detail {

// Runs `action`, which returns a result, and turns what it throws into an error.
template <class Action>
auto catching(const char* operation, Action action) -> decltype(action()) {
  try {
    return action();
  } catch (const std::exception& thrown) {
    return make_error(
        std::errc::resource_unavailable_try_again, operation, thrown.what(),
        "Check the process's limits on memory, threads and descriptors (`ulimit -a`)");
  }
}

// Thread-safe.
class session {
 public:
  result<> begin(std::unique_ptr<sampler> started) {
    const std::lock_guard lock{mutex_};
    sampler_ = std::move(started);
    due_ns_ = sampler_->begin();
    return sampler_->status();
  }

  // Empty once there is nothing more to do.
  std::optional<std::uint64_t> step(std::uint64_t now_ns) noexcept {
    const std::lock_guard lock{mutex_};
    if (sampler_ == nullptr) return std::nullopt;
    const bool is_over = sampler_->has_enough(now_ns);
    outcome_ = catching("write the capture", [&] {
      if (is_over) return sampler_->finish();
      if (now_ns >= due_ns_) due_ns_ = sampler_->step(now_ns);
      return sampler_->status();
    });
    if (outcome_ && !is_over) return due_ns_;
    end();  // Nothing more can be saved, so scopes may as well cost nothing.
    return std::nullopt;
  }

  result<> finish() noexcept {
    const std::lock_guard lock{mutex_};
    if (sampler_ == nullptr) return outcome_;
    outcome_ = catching("finish the capture", [&] { return sampler_->finish(); });
    end();
    return outcome_;
  }

  std::vector<std::string> saved() const {
    const std::lock_guard lock{mutex_};
    return sampler_ == nullptr ? saved_ : sampler_->saved();
  }

  std::vector<error> problems() const {
    const std::lock_guard lock{mutex_};
    std::vector<error> all = sampler_ == nullptr ? problems_ : sampler_->problems();
    if (!outcome_ && std::ranges::count(all, outcome_.error()) == 0)
      all.push_back(outcome_.error());
    return all;
  }

 private:
  void end() noexcept {
    problems_ = std::move(sampler_->problems());
    saved_ = std::move(sampler_->saved());
    sampler_.reset();
  }

  mutable std::mutex mutex_;
  std::unique_ptr<sampler> sampler_;
  std::uint64_t due_ns_ = 0;
  result<> outcome_;
  std::vector<error> problems_;
  std::vector<std::string> saved_;
};

}  // namespace gputap::inline v1::detail
