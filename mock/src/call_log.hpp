// Counts system calls, and decides which of them an injected fault hits.
#pragma once

#include <gputap/mock/machine.hpp>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gputap::inline v2::mock::internal {

// What a call is about. Either may be empty.
struct call_subject {
  std::string_view path{};
  std::string_view pmu{};

  bool matches(std::string_view target) const {
    if (target.empty()) return true;
    if (!target.starts_with('/')) return pmu == target;
    return path.starts_with(target) &&
           (path.size() == target.size() || target.ends_with('/') || path[target.size()] == '/');
  }
};

class call_log {
 public:
  // Returns an id by which to withdraw what is left of the fault.
  std::uint64_t fail(const call_fault& fault) {
    ++last_fault_id_;
    if (fault.count > 0 && fault.error > 0) faults_[last_fault_id_] = fault;
    return last_fault_id_;
  }
  void withdraw(std::uint64_t id) { faults_.erase(id); }

  void shorten_read(std::size_t bytes, std::string_view target) {
    short_reads_.emplace_back(target, bytes);
  }

  void delay_reads(std::string_view target, std::chrono::nanoseconds each) {
    delays_[std::string{target}].each = std::max(each, std::chrono::nanoseconds{});
  }

  std::uint64_t delayed_reads(std::string_view target) const {
    const auto found = delays_.find(std::string{target});
    return found == delays_.end() ? 0 : found->second.reads;
  }

  // Counts a read against each delay that it matches, and returns the longest.
  std::chrono::nanoseconds take_delay(const call_subject& subject) {
    std::chrono::nanoseconds longest{};
    for (auto& [target, delay] : delays_) {
      if (!subject.matches(target)) continue;
      ++delay.reads;
      longest = std::max(longest, delay.each);
    }
    return longest;
  }

  // Counts the call. Returns the -errno that it must fail with, or 0.
  int enter(call kind, const call_subject& subject) {
    ++totals_[static_cast<std::size_t>(kind)];
    if (!subject.pmu.empty()) ++counts_[{kind, std::string{subject.pmu}}];
    const auto fault = std::find_if(faults_.begin(), faults_.end(), [&](const auto& each) {
      return each.second.call == kind && subject.matches(each.second.target);
    });
    if (fault == faults_.end()) return 0;
    const int error = fault->second.error;
    if (--fault->second.count == 0) faults_.erase(fault);
    return -error;
  }

  std::optional<std::size_t> take_read_limit(const call_subject& subject) {
    const auto found = std::find_if(short_reads_.begin(), short_reads_.end(),
                                    [&](const auto& each) { return subject.matches(each.first); });
    if (found == short_reads_.end()) return std::nullopt;
    const std::size_t bytes = found->second;
    short_reads_.erase(found);
    return bytes;
  }

  // An empty `pmu` gives all calls of the kind.
  std::uint64_t count(call kind, std::string_view pmu) const {
    if (pmu.empty()) return totals_[static_cast<std::size_t>(kind)];
    const auto found = counts_.find({kind, std::string{pmu}});
    return found == counts_.end() ? 0 : found->second;
  }

 private:
  struct read_delay {
    std::chrono::nanoseconds each{};
    std::uint64_t reads = 0;
  };

  std::map<std::string, read_delay> delays_;
  std::array<std::uint64_t, static_cast<std::size_t>(call::rmdir) + 1> totals_{};
  std::map<std::pair<call, std::string>, std::uint64_t> counts_;
  std::map<std::uint64_t, call_fault> faults_;  // By id, so oldest first.
  std::uint64_t last_fault_id_ = 0;
  std::vector<std::pair<std::string, std::size_t>> short_reads_;
};

}  // namespace gputap::inline v2::mock::internal
