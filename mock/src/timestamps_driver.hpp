// The state of a simulated GL context, and what each of its functions does.
#pragma once

#include <gputap/mock/timestamps.hpp>

#include "gl_commands.hpp"

#include <algorithm>
#include <cmath>
#include <list>
#include <map>
#include <mutex>
#include <utility>

namespace gputap::inline v2::mock::internal {

// The caller holds `mutex`.
class gl_driver {
 public:
  gl_driver(const gpu& device, const client& owner, const gl_options& options)
      : host{device.machine()}, commands{owner, options}, options_{options} {
    if (options_.has_timer) {
      extensions_.emplace_back(is_es() ? "GL_EXT_disjoint_timer_query" : "GL_ARB_timer_query");
    }
    for (const std::string& name : extensions_) extension_list_ += name + " ";
  }

  const machine host;
  std::mutex mutex;
  gl_commands commands;
  gl_truth truth;
  bool is_lost = false;
  bool is_flushing = true;

  bool is_es() const { return options_.api == gl_api::es; }

  void disturb_clock(std::chrono::nanoseconds jump) {
    jumps_.emplace_back(host.now_ns(), static_cast<std::uint64_t>(jump.count()));
    is_disjoint_ = true;
  }

  const char* get_string(std::uint32_t name) {
    if (name == renderer_name) return options_.renderer.c_str();
    if (name == version_name) return version_text_.c_str();
    const bool is_core_profile = !is_es() && version_ >= 32;
    return require(name == extensions && !is_core_profile) ? extension_list_.c_str() : nullptr;
  }

  const char* get_string_at(std::uint32_t name, std::uint32_t index) {
    const bool exists = version_ >= 30 && name == extensions && index < extensions_.size();
    return require(exists) ? extensions_[index].c_str() : nullptr;
  }

  void get_integer(std::uint32_t name, std::int32_t* out) {
    if (name == extension_count && version_ >= 30) {
      *out = static_cast<std::int32_t>(extensions_.size());
    } else if (name == gpu_disjoint && is_es() && options_.has_timer) {
      *out = std::exchange(is_disjoint_, false) ? 1 : 0;
    } else if (require(name == query_buffer_binding && has_query_buffers())) {
      *out = static_cast<std::int32_t>(truth.query_buffer);
    }
  }

  void get_integer64(std::uint32_t name, std::int64_t* out) {
    if (!require(name == timestamp && options_.has_timer && has_sync())) return;
    const auto offset = static_cast<std::uint64_t>(
        options_.calibration == gl_calibration::other_epoch ? options_.calibration_offset.count()
                                                            : 0);
    const std::uint64_t ticks = (ticks_at(host.now_ns()) + offset) & mask();
    *out = options_.calibration == gl_calibration::none ? 0 : static_cast<std::int64_t>(ticks);
  }

  void bind_buffer(std::uint32_t target, std::uint32_t buffer) {
    if (require(target == query_buffer && has_query_buffers())) truth.query_buffer = buffer;
  }

  void flush() {
    ++truth.flushes;
    commands.flush();
  }

  void make_queries(std::int32_t count, std::uint32_t* names) {
    if (!require(count >= 0)) return;
    for (std::int32_t i = 0; i < count; ++i) {
      names[i] = ++last_name_;
      queries_[last_name_].is_begin = i % 2 == 0;
    }
    truth.live_queries = queries_.size();
  }

  void delete_queries(std::int32_t count, const std::uint32_t* names) {
    if (!require(count >= 0)) return;
    for (std::int32_t i = 0; i < count; ++i) queries_.erase(names[i]);
    truth.live_queries = queries_.size();
  }

  // From 3.3, desktop GL has the functions even if it has no counter, which then has 0 bits.
  void describe(std::uint32_t target, std::uint32_t name, std::int32_t* out) {
    const bool is_known = options_.has_timer || (!is_es() && version_ >= 33);
    if (!require(is_known && target == timestamp && name == counter_bits)) return;
    *out = options_.has_timer ? static_cast<std::int32_t>(bits_) : 0;
  }

  void query_counter(std::uint32_t name, std::uint32_t target) {
    const auto found = queries_.find(name);
    if (!require(options_.has_timer && target == timestamp && found != queries_.end())) return;
    query& asked = found->second;
    asked.serial = ++last_serial_;
    asked.ticks.reset();
    if (is_flushing) commands.stamp(name, asked.serial, asked.is_begin);
  }

  void read_result(std::uint32_t name, std::uint32_t what, std::uint64_t* out) {
    const auto found = queries_.find(name);
    if (!require(found != queries_.end() && found->second.serial != 0 && truth.query_buffer == 0 &&
                 (what == result_available || what == result_value))) {
      return;
    }
    const std::uint64_t serial = found->second.serial;
    if (commands.is_held(serial)) commands.flush();  // GL promises that polling ends.
    std::optional<std::uint64_t> ticks = ticks_of(name);
    if (!ticks && (what == result_value || options_.blocks_when_polled)) {
      stall_on(serial);
      ticks = ticks_of(name);
      if (!ticks) return;
    }
    *out = what == result_available ? static_cast<std::uint64_t>(ticks.has_value())
                                    : ticks.value_or(0);
  }

  static void read_lost_result(std::uint32_t /*name*/, std::uint32_t what, std::uint64_t* out) {
    if (what == result_available) *out = 1;
  }

  void* make_fence(std::uint32_t condition, std::uint32_t flags) {
    if (!require(has_sync() && condition == commands_complete && flags == 0)) return nullptr;
    ++truth.fences;
    ++truth.live_fences;
    return &fences_.emplace_back(is_flushing ? &commands.add_sync() : nullptr);
  }

  void describe_fence(void* handle, std::uint32_t name, std::int32_t room, std::int32_t* /*length*/,
                      std::int32_t* out) {
    const auto found = find_fence(handle);
    if (!require(found != fences_.end() && name == sync_status && room >= 1)) return;
    *out = *found != nullptr && commands.has_passed(**found) ? signaled : unsignaled;
  }

  static void describe_lost_fence(void* /*handle*/, std::uint32_t name, std::int32_t /*room*/,
                                  std::int32_t* /*length*/, std::int32_t* out) {
    if (name == sync_status) *out = signaled;
  }

  void delete_fence(void* handle) {
    const auto found = find_fence(handle);
    if (!require(found != fences_.end())) return;
    if (*found != nullptr) commands.drop_sync(**found);
    fences_.erase(found);
    truth.live_fences = fences_.size();
  }

  bool require(bool is_valid) {
    if (!is_valid) ++truth.errors;
    return is_valid;
  }

 private:
  enum : std::uint32_t {
    renderer_name = 0x1F01,
    version_name = 0x1F02,
    extensions = 0x1F03,
    extension_count = 0x821D,
    counter_bits = 0x8864,
    result_value = 0x8866,
    result_available = 0x8867,
    timestamp = 0x8E28,
    gpu_disjoint = 0x8FBB,
    sync_status = 0x9114,
    commands_complete = 0x9117,
    unsignaled = 0x9118,
    signaled = 0x9119,
    query_buffer = 0x9192,
    query_buffer_binding = 0x9193,
  };

  struct query {
    bool is_begin = false;
    std::uint64_t serial = 0;  // Of its latest stamp.
    std::optional<std::uint64_t> ticks{};
  };

  // Each is its place among the commands, or null if it never reaches the GPU.
  using fence_list = std::list<const gl_position*>;

  fence_list::iterator find_fence(const void* handle) {
    return std::ranges::find_if(fences_, [&](const auto& each) { return &each == handle; });
  }

  bool has_sync() const { return version_ >= (is_es() ? 30 : 32); }
  bool has_query_buffers() const { return !is_es() && version_ >= 44; }
  std::uint64_t mask() const { return UINT64_MAX >> (64 - bits_); }

  std::uint64_t ticks_at(std::uint64_t ns) const {
    const std::uint64_t elapsed = ns - made_ns_;
    const double drift = static_cast<double>(elapsed) * options_.drift_ppm / 1e6;
    std::uint64_t ticks =
        options_.first_ticks + elapsed + static_cast<std::uint64_t>(std::llround(drift));
    for (const auto& [when_ns, jump] : jumps_) ticks += when_ns <= ns ? jump : 0;
    return ticks & mask();
  }

  // Takes the stamps that are ready, and gives this query's.
  std::optional<std::uint64_t> ticks_of(std::uint32_t name) {
    while (const auto taken = commands.take_stamp()) {
      const auto found = queries_.find(taken->name);
      if (found != queries_.end() && found->second.serial == taken->serial) {
        found->second.ticks = ticks_at(taken->ns);
      }
    }
    const auto found = queries_.find(name);
    return found == queries_.end() ? std::nullopt : found->second.ticks;
  }

  // A stamp that never reaches the GPU is not waited for, since the test would hang.
  void stall_on(std::uint64_t serial) {
    ++truth.stalls;
    commands.flush();
    const std::optional<gl_position> awaited = commands.awaited_by(serial);
    if (!awaited) return;
    struct unlocked {  // Tasks that run meanwhile may call the context.
      std::mutex& held;
      ~unlocked() { held.lock(); }
    };
    mutex.unlock();
    const unlocked meanwhile{mutex};
    commands.wait(*awaited);
  }

  gl_options options_;
  unsigned version_ = options_.version.value_or(is_es() ? 32 : 46);
  unsigned bits_ = std::clamp(options_.counter_bits, 1U, 64U);
  std::string version_text_ = (is_es() ? "OpenGL ES " : "") + std::to_string(version_ / 10) + "." +
                              std::to_string(version_ % 10) + " (simulated)";
  std::vector<std::string> extensions_{"GL_KHR_debug"};
  std::string extension_list_;

  std::uint64_t made_ns_ = host.now_ns();
  std::vector<std::pair<std::uint64_t, std::uint64_t>> jumps_;
  bool is_disjoint_ = false;

  fence_list fences_;
  std::map<std::uint32_t, query> queries_;
  std::uint32_t last_name_ = 0;
  std::uint64_t last_serial_ = 0;
};

}  // namespace gputap::inline v2::mock::internal
