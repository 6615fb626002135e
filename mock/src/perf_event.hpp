// One open perf event, and the group that it belongs to.
#pragma once

#include "file_system.hpp"
#include "perf.hpp"

#include <linux/perf_event.h>

#include <cstdint>
#include <vector>

namespace gputap::inline v2::mock::internal {

inline constexpr std::uint64_t read_format_lost = 1U << 4;  // Older headers lack its name.
inline constexpr std::uint64_t known_read_formats = (read_format_lost << 1) - 1;

class perf_event final : public open_file {
 public:
  perf_event(const machine_state& machine, const pmu& owner, const perf_event_attr& attr, int pid,
             int cpu, std::uint64_t id, counter source);

  // Null for a null file, or one of another kind.
  static perf_event* from(open_file* file);

  bool can_lead(const perf_event& member) const;

  // Completes the open. `leader` is null for an event that leads its own group.
  void start(perf_event* leader);

  // Call after any change to what decides whether, and how much, the group runs.
  void reschedule_group();

  long read(void* buffer, std::size_t size) override;
  int ioctl(unsigned long request, void* argument) override;
  void close() override;

 private:
  // Sums a share of each amount, carrying the fraction.
  struct scaled_sum {
    std::uint64_t value = 0;
    double fraction = 0;

    void add(std::int64_t amount, double share);
  };

  void catch_up();
  void set_active(bool active);
  std::uint64_t read_count();

  const machine_state* host_;
  const pmu* pmu_;
  perf_event_attr attr_;
  int pid_;
  int cpu_;
  std::uint64_t id_;
  counter source_;

  perf_event* leader_ = this;
  std::vector<perf_event*> group_{this};  // Leader first. Meaningful in the leader only.
  bool enabled_;
  bool active_ = false;  // It and its leader are both enabled.
  double share_ = 1;
  std::uint64_t seen_ns_ = 0;
  std::uint64_t seen_total_ = 0;
  std::uint64_t enabled_ns_ = 0;
  scaled_sum running_ns_;
  scaled_sum count_;
};

}  // namespace gputap::inline v2::mock::internal
