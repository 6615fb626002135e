// The calls into GL and Vulkan that can take long on the CPU, as `gputap record` times them.
#pragma once

#include <gputap/capture/format.hpp>

namespace gputap::inline v2::detail {

// Values are only ever appended.
enum class call_kind : std::uint8_t { compile, upload, readback, allocate, swapchain };

constexpr std::string_view to_string(call_kind kind) {
  switch (kind) {
    case call_kind::compile: return "compile";
    case call_kind::upload: return "upload";
    case call_kind::readback: return "readback";
    case call_kind::allocate: return "allocate";
    case call_kind::swapchain: return "swapchain";
  }
  return "driver";
}

// A call that took this long has a record of its own.
inline constexpr std::uint64_t long_call_ns = 1'000'000;

struct driver_call {
  std::int32_t tid = 0;
  std::string name{};  // "glLinkProgram"
  call_kind kind{};
  std::uint64_t begin_ns = 0;
  std::uint64_t end_ns = 0;
  std::optional<std::uint64_t> bytes{};
  std::string object{};  // The app's label for what it worked on, if it gave one.
};

// One thread's calls of one function, but for the long ones.
struct call_total {
  std::int32_t tid = 0;
  std::string name{};
  call_kind kind{};
  std::uint64_t count = 0;
  std::uint64_t ns = 0;
  std::optional<std::uint64_t> bytes{};
};

// The short calls of all threads that ended since the record before. One is made just before each
// frame begins, unless it would be empty.
struct call_totals {
  std::uint64_t time_ns = 0;
  std::vector<call_total> totals{};
};

template <>
struct record_kind<driver_call> {
  static constexpr chunk_type type{four_letters("CALL")};
  static void fields(auto& io, auto& call) {
    io(call.tid, call.name, call.kind, call.begin_ns, call.end_ns, call.bytes, call.object);
  }
  static bool is_valid(const driver_call& call) { return call.begin_ns <= call.end_ns; }
  static bool play(auto& visitor, const driver_call& call) {
    visitor.called(call);
    return true;
  }
};

template <>
struct record_kind<call_total> {
  static void fields(auto& io, auto& total) {
    io(total.tid, total.name, total.kind, total.count, total.ns, total.bytes);
  }
};

template <>
struct record_kind<call_totals> {
  static constexpr chunk_type type{four_letters("CTOT")};
  static void fields(auto& io, auto& all) { io(all.time_ns, all.totals); }
  static bool play(auto& visitor, const call_totals& all) {
    visitor.called(all);
    return true;
  }
};

}  // namespace gputap::inline v2::detail
