// The GPU time of each frame of one of the app's contexts, and of the passes inside it.
#pragma once

#include "gl_passes.hpp"
#include "traced_frame.hpp"

#include <gputap/graphics/gl.hpp>

#include <span>

namespace gputap::preload {

// Not thread-safe. All but `abandon` and the destructor need the context current.
class frame_timer {
 public:
  using address_loader = void* (*)(const char*);

  frame_timer() = default;
  frame_timer(const frame_timer&) = delete;
  frame_timer& operator=(const frame_timer&) = delete;
  ~frame_timer() { abandon(); }

  // Before its first frame.
  void set_up(address_loader load, std::string queue, injected::pass_detail detail) {
    load_ = load;
    queue_ = std::move(queue);
    pass_detail_ = detail;
  }

  gl_passes& passes() {
    naming = this;
    return passes_;
  }

  // Just after a swap.
  void begin_frame() {
    if (is_abandoned_ || open_ || detail::active_recorder() == nullptr) return;
    if (get_integer_ == nullptr) learn_profile();
    if (is_compiling_list()) return;
    naming = this;
    if (!timer_) {
      const auto load = [this](const char* name) {
        const bool is_generator = std::string_view{name} == "glGenQueries";
        return is_generator && is_legacy_ ? reinterpret_cast<void*>(generate_names) : load_(name);
      };
      timer_.emplace(load, gl_timer_options{.queue = queue_, .max_scopes = frames_in_flight});
      if (timer_->status()) passes_.open(load_, load, *timer_->detail_queries(), pass_detail_);
    }
    open_ = timer_->begin("whole frame", frame_id{});
    if (open_) passes_.begin_frame(open_.slot);
    traced_.update(*timer_);
  }

  // Just before the next swap, of `surface`, whose size `measure` gives. A span that could not be
  // ended in time belongs to no frame.
  template <class Measure>
  void end_frame(frame_id drawn, std::uintptr_t surface, Measure measure) {
    if (!timer_ || !open_) return;
    const bool was_late = std::exchange(is_late_, is_compiling_list());
    if (is_late_) return;
    passes_.end_frame(surface, measure);
    traced_.await(open_);
    timer_->detail_end(std::exchange(open_, {}), detail::span_flag::whole_frame,
                       was_late ? frame_id{} : drawn);
  }

  void collect() {
    if (!timer_) return;
    timer_->collect();
    traced_.update(*timer_);
  }

  void abandon() {
    is_abandoned_ = true;
    traced_.stop_waiting();
    if (timer_) timer_->abandon();
    passes_.abandon();
    open_ = {};
  }

  bool merge_disjoint(bool app_read) {
    detail::gl_queries* const queries = timer_ ? timer_->detail_queries() : nullptr;
    if (queries == nullptr) return app_read;
    if (app_read) queries->note_disjoint();
    return queries->take_disjoint() || app_read;
  }

  // A compatibility profile lets the app use any number as a query. If one is ours, all of ours are
  // deleted before it does, and the next are taken from further off.
  void release_query_names(std::span<const std::uint32_t> names) {
    const auto is_ours = [&](std::uint32_t name) {
      return std::ranges::binary_search(names_, name);
    };
    if (std::ranges::none_of(names, is_ours)) return;
    traced_.stop_waiting();
    timer_.reset();
    passes_.close();
    names_.clear();
    open_ = {};
    is_late_ = false;
    names_left_free_ = std::min(4 * names_left_free_, 65'536);
  }

 private:
  static constexpr std::uint32_t frames_in_flight = 64;

  enum : std::uint32_t {
    list_index = 0x0b33,
    version_name = 0x1f02,
    extensions = 0x1f03,
    extension_count = 0x821d,
    context_flags = 0x821e,
    profile_mask = 0x9126,
  };

  template <class Function>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(load_(name));
  }

  std::int32_t integer(std::uint32_t what) const {
    std::int32_t value = 0;
    get_integer_(what, &value);
    return value;
  }

  // Asks only what the context's version can answer without an error.
  void learn_profile() {
    constexpr std::int32_t compatibility_bit = 2;
    constexpr std::int32_t forward_compatible_bit = 1;
    get_integer_ = find<void(std::uint32_t, std::int32_t*)>("glGetIntegerv");
    const auto get_string = find<const char*(std::uint32_t)>("glGetString");
    const char* const text = get_string == nullptr ? nullptr : get_string(version_name);
    if (text == nullptr || get_integer_ == nullptr) return;
    const std::string_view version{text};
    if (version.starts_with("OpenGL ES")) return;
    is_legacy_ =
        version < "3.0" ||
        ((integer(context_flags) & forward_compatible_bit) == 0 &&
         (version < "3.1" || (version < "3.2" ? has_compatibility_extension()
                                              : (integer(profile_mask) & compatibility_bit) != 0)));
  }

  bool has_compatibility_extension() const {
    const auto get_string_at = find<const char*(std::uint32_t, std::int32_t)>("glGetStringi");
    for (std::int32_t i = integer(extension_count); i-- > 0;) {
      const char* const name = get_string_at(extensions, i);
      if (name != nullptr && std::string_view{name} == "GL_ARB_compatibility") return true;
    }
    return false;
  }

  // A timestamp would go into the app's display list.
  bool is_compiling_list() const {
    return passes_.may_be_in_list() && is_legacy_ && integer(list_index) != 0;
  }

  // The timer's glGenQueries. It passes over the low numbers, which apps make up most.
  static void generate_names(std::int32_t count, std::uint32_t* names) {
    frame_timer& self = *naming;
    const auto generate = self.find<void(std::int32_t, std::uint32_t*)>("glGenQueries");
    std::vector<std::uint32_t> low(static_cast<std::size_t>(self.names_left_free_));
    generate(self.names_left_free_, low.data());
    generate(count, names);
    self.find<void(std::int32_t, const std::uint32_t*)>("glDeleteQueries")(self.names_left_free_,
                                                                           low.data());
    self.names_.insert(self.names_.end(), names, names + count);
    std::ranges::sort(self.names_);
  }

  static inline thread_local frame_timer* naming = nullptr;  // The one that may make queries now.

  address_loader load_ = nullptr;
  std::string queue_;
  void (*get_integer_)(std::uint32_t, std::int32_t*) = nullptr;
  injected::pass_detail pass_detail_{};
  gl_passes passes_;
  std::optional<gl_timer> timer_;
  gpu_scope_id open_;
  traced_frame traced_;
  std::vector<std::uint32_t> names_;  // Sorted. Only of a legacy context.
  std::int32_t names_left_free_ = 1024;
  bool is_legacy_ = false;  // It has display lists, and takes made-up names.
  bool is_late_ = false;
  bool is_abandoned_ = false;
};

}  // namespace gputap::preload
