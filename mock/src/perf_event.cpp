#include "perf_event.hpp"

#include "machine_state.hpp"

#include <sys/ioctl.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <utility>

namespace gputap::inline v2::mock::internal {

void perf_event::scaled_sum::add(std::int64_t amount, double share) {
  if (share < 1) {
    const double exact = static_cast<double>(amount) * share + fraction;
    amount = static_cast<std::int64_t>(std::floor(exact));
    fraction = exact - std::floor(exact);
  }
  value += static_cast<std::uint64_t>(amount);  // A dip may wrap it, as in the kernel.
}

perf_event::perf_event(const machine_state& machine, const pmu& owner, const perf_event_attr& attr,
                       int pid, int cpu, std::uint64_t id, counter source)
    : host_{&machine},
      pmu_{&owner},
      attr_{attr},
      pid_{pid},
      cpu_{cpu},
      id_{id},
      source_{std::move(source)},
      enabled_{!attr.disabled} {
  pmu_name = owner.name;
}

perf_event* perf_event::from(open_file* file) {
  return file != nullptr && file->opened_path.empty() ? static_cast<perf_event*>(file) : nullptr;
}

bool perf_event::can_lead(const perf_event& member) const {
  const auto clock_of = [](const perf_event_attr& attr) {
    return attr.use_clockid ? attr.clockid : -1;
  };
  if (leader_ != this || member.cpu_ != cpu_ || member.pid_ != pid_) return false;
  if (clock_of(member.attr_) != clock_of(attr_)) return false;
  if (pid_ != -1 && member.attr_.inherit != attr_.inherit) return false;
  if (member.attr_.pinned || member.attr_.exclusive) return false;
  // Software events mix with anything; a group has one hardware PMU at most.
  return member.pmu_->type == PERF_TYPE_SOFTWARE ||
         std::all_of(group_.begin(), group_.end(), [&](const perf_event* other) {
           return other->pmu_->type == PERF_TYPE_SOFTWARE || other->pmu_ == member.pmu_;
         });
}

void perf_event::start(perf_event* leader) {
  if (source_.on_open) source_.on_open(true);
  if (leader != nullptr) {
    leader_ = leader;
    leader->group_.push_back(this);
  }
  reschedule_group();
}

void perf_event::reschedule_group() {
  double share = 1;
  for (const perf_event* member : leader_->group_) {
    share = std::min(share, member->pmu_->running_share);
  }
  for (perf_event* member : leader_->group_) {
    member->set_active(member->enabled_ && leader_->enabled_);
    member->share_ = share;
  }
}

void perf_event::catch_up() {
  const std::uint64_t elapsed_ns = host_->time_ns - std::exchange(seen_ns_, host_->time_ns);
  const std::uint64_t total = source_.total && pmu_->registered ? source_.total() : seen_total_;
  const std::uint64_t change = total - std::exchange(seen_total_, total);
  if (!active_) return;
  enabled_ns_ += elapsed_ns;
  running_ns_.add(static_cast<std::int64_t>(elapsed_ns), share_);
  count_.add(static_cast<std::int64_t>(change), share_);
}

void perf_event::set_active(bool active) {
  catch_up();
  if (std::exchange(active_, active) != active && source_.on_enable) source_.on_enable(active);
}

std::uint64_t perf_event::read_count() {
  catch_up();
  if (source_.per_read && active_ && share_ > 0 && pmu_->registered) {
    count_.value += source_.per_read();
  }
  return count_.value;
}

long perf_event::read(void* buffer, std::size_t size) {
  const auto wants = [&](std::uint64_t bit) { return (attr_.read_format & bit) != 0; };
  const auto words_for = [&](std::uint64_t bit) { return std::size_t{wants(bit) ? 1U : 0U}; };
  const bool grouped = wants(PERF_FORMAT_GROUP);
  const std::size_t members = grouped ? leader_->group_.size() : 1;
  const std::size_t needed =
      words_for(PERF_FORMAT_GROUP) + words_for(PERF_FORMAT_TOTAL_TIME_ENABLED) +
      words_for(PERF_FORMAT_TOTAL_TIME_RUNNING) +
      members * (1 + words_for(PERF_FORMAT_ID) + words_for(read_format_lost));
  if (size < needed * sizeof(std::uint64_t)) return -ENOSPC;

  std::vector<std::uint64_t> words;
  words.reserve(needed);
  const auto put_times = [&](perf_event& event) {
    event.catch_up();
    if (wants(PERF_FORMAT_TOTAL_TIME_ENABLED)) words.push_back(event.enabled_ns_);
    if (wants(PERF_FORMAT_TOTAL_TIME_RUNNING)) words.push_back(event.running_ns_.value);
  };
  const auto put_identity = [&](const perf_event& event) {
    if (wants(PERF_FORMAT_ID)) words.push_back(event.id_);
    if (wants(read_format_lost)) words.push_back(0);
  };
  if (grouped) {
    words.push_back(members);
    put_times(*leader_);
    for (perf_event* member : leader_->group_) {
      words.push_back(member->read_count());
      put_identity(*member);
    }
  } else {
    words.push_back(read_count());
    put_times(*this);
    put_identity(*this);
  }
  std::memcpy(buffer, words.data(), needed * sizeof(std::uint64_t));
  return static_cast<long>(needed * sizeof(std::uint64_t));
}

int perf_event::ioctl(unsigned long request, void* argument) {
  if (request == PERF_EVENT_IOC_ID) {
    if (argument == nullptr) return -EFAULT;
    std::memcpy(argument, &id_, sizeof id_);
    return 0;
  }
  if (request != PERF_EVENT_IOC_ENABLE && request != PERF_EVENT_IOC_DISABLE &&
      request != PERF_EVENT_IOC_RESET) {
    return -ENOTTY;
  }
  const bool whole_group = (reinterpret_cast<std::uintptr_t>(argument) & PERF_IOC_FLAG_GROUP) != 0;
  for (perf_event* member : leader_->group_) {
    if (!whole_group && member != this) continue;
    if (request == PERF_EVENT_IOC_RESET) {
      member->catch_up();
      member->count_ = {};  // The times carry on.
    } else {
      member->enabled_ = request == PERF_EVENT_IOC_ENABLE;
    }
  }
  reschedule_group();
  return 0;
}

void perf_event::close() {
  set_active(false);
  if (source_.on_open) source_.on_open(false);
  std::erase(leader_->group_, this);
  if (leader_ != this) {
    leader_->reschedule_group();
    return;
  }
  // A closed leader's members carry on, each as a group of one.
  for (perf_event* member : group_) {
    member->leader_ = member;
    member->reschedule_group();
  }
}

}  // namespace gputap::inline v2::mock::internal
