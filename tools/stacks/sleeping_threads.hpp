// Samples threads while they sleep, without waking them: /proc gives the system call, the stack
// pointer and the program counter.
#pragma once

#include "exchange.hpp"
#include "own_memory.hpp"
#include "system_calls.hpp"

#include <gputap/os/thread_reader.hpp>

#include <linux/futex.h>

#include <map>

namespace gputap::stacks {

// /proc/self/fd is empty once the first thread has ended.
inline std::string descriptors_of(std::int32_t tid) {
  return detail::concat("/proc/self/task/", std::to_string(tid), "/fd/");
}

// What /proc says that one of the app's descriptors is. Empty if it is not open.
inline std::string target_of(std::int32_t tid, std::uint64_t descriptor) {
  std::string target;
  linux_kernel::readlink((descriptors_of(tid) + std::to_string(descriptor)).c_str(), target);
  return target;
}

// One sample covers a sleep, however many looks see it. For the sampler's thread.
class sleeping_threads {
 public:
  explicit sleeping_threads(exchange& shared) : shared_{shared} {}

  // Those that are not among `asleep` have woken.
  void look(std::uint64_t now_ns, std::span<const thread_status> asleep,
            detail::thread_reader& reader) {
    std::erase_if(sleeps_, [&](const auto& each) {
      const auto& [tid, known] = each;
      known.in->sample.end_ns = now_ns;
      const auto still = std::ranges::find(asleep, tid, &thread_status::tid);
      const bool has_woken = still == asleep.end() ? has_run(tid, known.running_ns)
                                                   : still->times.running_ns != known.running_ns;
      if (has_woken) known.in->state = slot_state::wanted;
      return has_woken;
    });
    for (const thread_status& thread : asleep) {
      if (sleeps_.size() < most_sleeps && !sleeps_.contains(thread.tid))
        take_sample(now_ns, thread, reader.system_call(thread.tid));
    }
  }

  // Hands over all that it has, as sleeps that lasted until then.
  void finish(std::uint64_t end_ns) {
    for (const auto& [tid, known] : std::exchange(sleeps_, {})) {
      known.in->sample.end_ns = std::max(end_ns, known.in->sample.begin_ns);
      known.in->state = slot_state::wanted;
    }
  }

 private:
  static constexpr std::size_t most_sleeps = 48;

  struct sleep {
    slot* in;
    std::uint64_t running_ns;
  };

  static bool has_run(std::int32_t tid, std::optional<std::uint64_t> since_running_ns) {
    return detail::clock_ns(detail::thread_clock(tid)) != since_running_ns;
  }

  // `text` is the call's number, its six arguments, and the two registers. Outside a call, as in a
  // page fault, it is -1 and the registers.
  void take_sample(std::uint64_t now_ns, const thread_status& thread, std::string_view text) {
    const std::optional<long> number = detail::parse_number<long>(detail::take_until(text, ' '));
    std::vector<std::uint64_t> words;
    while (!text.empty())
      words.push_back(
          detail::parse_number<std::uint64_t>(detail::take_until(text, ' ')).value_or(0));
    if (!number || words.size() != (*number < 0 ? 2U : 8U) || words.back() == 0) return;
    slot* const into = shared_.take_slot(now_ns);
    if (into == nullptr) return;
    raw_sample& sample = into->sample;
    sample = {};
    sample.kind = detail::sample_kind::asleep;
    sample.tid = thread.tid;
    sample.begin_ns = sample.end_ns = now_ns;
    sample.at = {words.back(), words[words.size() - 2], 0, 0};
    sample.thread.set(thread.name);
    sample.stack_bytes = static_cast<std::uint32_t>(
        read_memory(shared_.stack_of(*into), sample.at.sp, copied_stack_bytes));
    if (const system_call* const call = system_call_numbered(*number))
      describe(*call, words, sample);
    if (*number < 0 && thread.activity == thread_activity::file) sample.activity.set("page_faults");
    if (thread.activity == thread_activity::sleep) sample.activity.set("sleep");
    // If it has run meanwhile, the copy may be of anything.
    const bool is_torn = has_run(thread.tid, thread.times.running_ns);
    into->state = is_torn ? slot_state::free : slot_state::pinned;
    if (!is_torn) sleeps_[thread.tid] = {into, thread.times.running_ns.value_or(0)};
  }

  // glibc's mutex is a word that is 2 while threads wait for it, a count, and its owner's id. Other
  // things wait on a 2 as well, so the id must be that of a thread here.
  static std::int32_t holder_of(std::span<const std::uint64_t> futex_arguments) {
    struct {
      std::int32_t state, count, owner;
    } mutex{};
    const auto operation = static_cast<int>(futex_arguments[1]) & FUTEX_CMD_MASK;
    if (operation != FUTEX_WAIT || static_cast<std::uint32_t>(futex_arguments[2]) != 2) return 0;
    read_memory(&mutex, futex_arguments[0], sizeof mutex);
    const bool is_thread = mutex.state == 2 && mutex.owner > 0 &&
                           detail::clock_ns(detail::thread_clock(mutex.owner)) != 0;
    return is_thread ? mutex.owner : 0;
  }

  static void describe(const system_call& call, std::span<const std::uint64_t> arguments,
                       raw_sample& sample) {
    std::string target;
    if (call.subject == call_subject::descriptor) target = target_of(sample.tid, arguments[0]);
    sample.call.set(call.name);
    if (call.name == "futex") sample.holder = holder_of(arguments);
    sample.activity.set(activity_on(call, target));
    if (target.starts_with('/')) sample.path.set(target);
    if (call.subject != call_subject::path && call.subject != call_subject::path_at) return;
    std::array<char, sizeof sample.path + 2> path{};
    read_memory(path.data(), arguments[call.subject == call_subject::path ? 0 : 1],
                path.size() - 1);
    sample.path.set(path.data());
  }

  exchange& shared_;
  std::map<std::int32_t, sleep> sleeps_;
};

}  // namespace gputap::stacks
