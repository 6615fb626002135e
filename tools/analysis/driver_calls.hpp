// The app's calls into GL and Vulkan, by function, over all threads.
#pragma once

#include <gputap/capture/driver_calls.hpp>

#include <algorithm>
#include <map>
#include <tuple>

namespace gputap::inline v2::detail {

// A function that does several kinds of work has one for each.
struct driver_call_summary {
  std::string name{};
  call_kind kind{};
  std::uint64_t count = 0;
  std::uint64_t long_count = 0;
  std::uint64_t total_ns = 0;
  std::optional<std::uint64_t> longest_ns{};  // Known only if a call was long.
  std::string longest_object{};
  std::optional<std::uint64_t> bytes{};  // Of the calls whose size is known.
  std::uint64_t unknown_bytes = 0;       // How many others there were.
};

class driver_call_summarizer {
 public:
  void add(const driver_call& call) {
    const std::uint64_t ns = call.end_ns - call.begin_ns;
    driver_call_summary& calls = count({call.tid, call.name, call.kind, 1, ns, call.bytes});
    ++calls.long_count;
    if (calls.longest_ns >= ns) return;
    calls.longest_ns = ns;
    calls.longest_object = call.object;
  }

  void add(const call_totals& all) {
    for (const call_total& total : all.totals) count(total);
  }

  // The most time first.
  std::vector<driver_call_summary> finish() {
    std::vector<driver_call_summary> out;
    out.reserve(functions_.size());
    for (auto& [key, calls] : functions_) out.push_back(std::move(calls));
    std::ranges::sort(out, [](const driver_call_summary& a, const driver_call_summary& b) {
      return std::tie(b.total_ns, a.name, a.kind) < std::tie(a.total_ns, b.name, b.kind);
    });
    return out;
  }

 private:
  driver_call_summary& count(const call_total& total) {
    driver_call_summary& calls = functions_[{total.name, total.kind}];
    if (calls.count == 0) {
      calls.name = total.name;
      calls.kind = total.kind;
    }
    calls.count += total.count;
    calls.total_ns += total.ns;
    if (total.bytes) {
      calls.bytes = calls.bytes.value_or(0) + *total.bytes;
    } else {
      calls.unknown_bytes += total.count;
    }
    return calls;
  }

  std::map<std::pair<std::string, call_kind>, driver_call_summary> functions_;
};

}  // namespace gputap::inline v2::detail
