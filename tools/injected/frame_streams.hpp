// The frames of an app's windows or swapchains, each of which is a stream of its own.
#pragma once

#include "call_log.hpp"
#include "frame_choice.hpp"
#include "recording.hpp"

#include <gputap/record/scopes/profiler_calls.hpp>
#include <gputap/scope.hpp>

#include <algorithm>
#include <map>

namespace gputap::injected {

// Thread-safe. Windows are numbered as they first present. One that replaces another is a new
// stream here, and the capture's reader joins the two.
template <frame_stream_kind Kind>
class frame_streams {
 public:
  static frame_streams& get() noexcept { return detail::process_local<frame_streams>(); }

  // Returns what `call()` does, which is timed as a present. It begins a frame of `window`, unless
  // the user has chosen something else for that.
  template <class Call>
  auto present(std::uint64_t window, Call call) {
    const auto timed = [&] {
      GPUTAP_SCOPE_AS("present", present);
      return call();
    };
    if (!frame_choice::get().takes_present()) return timed();
    return in_frame(window, {}, [&] {
      tell_of_frame();
      return timed();
    });
  }

  // Begins a frame of a stream that has no window. `key` stands for one, and is none's handle.
  void mark_boundary(std::uint64_t key, std::string_view name) {
    in_frame(key, name, tell_of_frame);
  }

  // For a window that is presented by the same call as another.
  void mark_frame(std::uint64_t window) {
    if (frame_choice::get().takes_present()) in_frame(window, {}, [] {});
  }

  // Call it as a window is destroyed, since the next one may get the same handle.
  void forget(std::uint64_t window) {
    const std::lock_guard lock{mutex_};
    streams_.erase(window);
  }

  // The frame that work for this window belongs to. If the app marks frames of its own, or the
  // window has had none, that is the current frame.
  frame_id frame_of(std::uint64_t window) {
    const std::lock_guard lock{mutex_};
    const auto found = streams_.find(window);
    const bool has_own = found != streams_.end() && found->second.frame &&
                         found->second.session == detail::current_session();
    return has_own ? found->second.frame : current_frame();
  }

 private:
  struct stream {
    std::uint64_t number = 0;
    std::uint64_t last_present = 0;  // A count over all streams.
    std::uint64_t session = 0;
    frame_id frame{};  // Its latest, unless that present was inside a frame of the app's.
  };

  // No GL call tells of the end of an X window, so beyond this many the longest idle is forgotten.
  static constexpr std::size_t most_streams = 1024;

  static void tell_of_frame() {
    stack_sampler.frame();
    preserving_errno(detail::follow_frame);
  }

  template <class Call>
  auto in_frame(std::uint64_t window, std::string_view boundary, Call call) {
    preserving_errno(prepare_frame);
    std::string name;
    preserving_errno([&] { name = name_of(window, boundary); });
    call_log::get().record_totals();
    const frame_id before = current_frame();
    const detail::frame frame{Kind, detail::dynamic_name(name)};
    const frame_id now = current_frame();
    set_frame(window, now.number == before.number ? frame_id{} : now);
    return call();
  }

  std::string name_of(std::uint64_t window, std::string_view boundary) {
    const std::lock_guard lock{mutex_};
    stream& own = streams_[window];
    if (own.number == 0) own.number = ++windows_;
    own.last_present = ++presents_;
    if (streams_.size() > most_streams) {
      streams_.erase(std::ranges::min_element(
          streams_, {}, [](const auto& each) { return each.second.last_present; }));
    }
    if (!boundary.empty())
      return detail::concat(boundary, own.number == 1 ? "" : " " + std::to_string(own.number));
    return (Kind == frame_stream_kind::window ? "window " : "swapchain ") +
           std::to_string(own.number);
  }

  void set_frame(std::uint64_t window, frame_id frame) {
    const std::lock_guard lock{mutex_};
    if (const auto found = streams_.find(window); found != streams_.end()) {
      found->second.session = detail::current_session();
      found->second.frame = frame;
    }
  }

  std::mutex mutex_;
  std::map<std::uint64_t, stream> streams_;
  std::uint64_t windows_ = 0;
  std::uint64_t presents_ = 0;
};

}  // namespace gputap::injected
