// Which of an app's calls and labels make its frames, if the user has chosen one in place of its
// swaps and presents. Until the first frame, it also notes those that could be chosen.
#pragma once

#include "frame_calls.hpp"
#include "frame_candidate.hpp"
#include "longest_label.hpp"
#include "preserving_errno.hpp"

#include <gputap/os/fork.hpp>
#include <gputap/record/scopes/profiler_calls.hpp>
#include <gputap/scope.hpp>

#include <fnmatch.h>

#include <bit>
#include <map>
#include <mutex>

namespace gputap::injected {

// Thread-safe. None of its functions throws or changes errno.
class frame_choice {
 public:
  static frame_choice& get() noexcept { return detail::process_local<frame_choice>(); }

  // Of the chosen call or label. Empty if there is none.
  const std::string& name() const noexcept { return label_.empty() ? call_ : label_; }
  bool is_label() const noexcept { return !label_.empty(); }

  // Each is for one use by the app, and tells whether that makes a frame.
  bool takes_present() noexcept {
    if (!name().empty()) note("", false);
    return name().empty();
  }

  bool takes(frame_call call) noexcept {
    if (!call_.empty() && call_ == name_of(call)) return true;
    note(name_of(call), false);
    return false;
  }

  bool takes_label(std::string_view text) noexcept {
    text = text.substr(0, longest_label);
    bool matches = is_label() && text == label_;
    if (!matches && is_pattern_) {
      std::array<char, longest_label + 1> terminated{};
      text.copy(terminated.data(), text.size());
      preserving_errno([&] { matches = ::fnmatch(label_.c_str(), terminated.data(), 0) == 0; });
    }
    if (!matches && !text.empty()) note(text, true);
    return matches;
  }

 private:
  static constexpr std::size_t most_labels = 64;

  static std::string setting(const char* variable) {
    const char* const text = ::secure_getenv(variable);
    return text == nullptr ? "" : text;
  }

  // "Frame 12" gives "Frame *", which also matches the next.
  static std::string pattern_for(std::string_view label) {
    std::string pattern;
    for (const char letter : label) {
      const bool is_digit = letter >= '0' && letter <= '9';
      if (!is_digit && std::string_view{"[?\\"}.find(letter) != std::string_view::npos)
        pattern += '\\';
      if (!is_digit || !pattern.ends_with('*')) pattern += is_digit ? '*' : letter;
    }
    return pattern;
  }

  // A process may be killed at any time, so it writes each count that is a power of two.
  void note(std::string_view text, bool is_a_label) noexcept {
    if (has_frames_.load(std::memory_order_relaxed) || detail::active_recorder() == nullptr) return;
    has_frames_ = static_cast<bool>(current_frame());
    if (has_frames_) return;
    preserving_errno([&] {
      detail::frame_candidate seen{is_a_label ? pattern_for(text) : std::string{text}, is_a_label};
      const std::lock_guard lock{mutex_};
      auto& counts = is_a_label ? labels_ : calls_;
      if (counts.size() >= most_labels && !counts.contains(seen.name)) return;
      seen.count = ++counts[seen.name];
      if (std::has_single_bit(seen.count)) detail::add_record(seen);
    });
  }

  const std::string call_ = setting("GPUTAP_FRAME_CALL");
  const std::string label_ = setting("GPUTAP_FRAME_LABEL");
  const bool is_pattern_ = label_.find_first_of("*?[\\") != std::string::npos;
  std::atomic<bool> has_frames_{false};
  std::mutex mutex_;
  std::map<std::string, std::uint64_t> calls_;
  std::map<std::string, std::uint64_t> labels_;
};

}  // namespace gputap::injected
