#include "stack_collector.hpp"

#include "../run_folders.hpp"

#include <gputap/capture/unfinished_capture.hpp>
#include <gputap/core/exceptions.hpp>

#include <sched.h>

namespace gputap::command {
namespace {

int make_bell(const std::filesystem::path& folder) {
  const std::filesystem::path path = folder / stacks::bell_name;
  if (folder.empty() || ::mkfifo(path.c_str(), 0600) != 0) return -ENOENT;
  return linux_kernel::open(path.c_str(), O_RDWR);
}

capture_window window_of(const capture_info& info) {
  const auto is_ending = [](const captured_trigger& one) { return detail::is_ending(one.kind); };
  return {info.begin_ns, info.end_ns, std::ranges::any_of(info.triggers, is_ending)};
}

// In chunks of whole records, far below the largest that a reader takes.
void write_list(detail::capture_writer& out, detail::chunk_type type, std::string_view records) {
  constexpr std::size_t chunk_bytes = std::size_t{1} << 20;
  while (!records.empty()) {
    detail::field_reader rest{records};
    for (std::string_view one;
         rest.has_more() && records.size() - rest.rest().size() < chunk_bytes;)
      rest(one);
    out.write(type, 0, records.substr(0, records.size() - rest.rest().size()));
    records = rest.rest();
  }
}

template <class Record>
void write_list(detail::capture_writer& out, const std::vector<Record>& records) {
  detail::field_writer all;
  for (const Record& one : records) all.record(one);
  write_list(out, detail::record_kind<Record>::type, all.bytes());
}

void write_records(detail::capture_writer& out, const stack_records& records) {
  if (records.lacks_oldest) {
    out.add(error{{},
                  "keep the call stacks of the whole run",
                  "there were over a million, so the oldest are missing",
                  "Record for a shorter time"});
  }
  write_list(out, records.modules);
  write_list(out, records.places);
  write_list(out, records.stacks);
  write_list(out, detail::record_kind<detail::stack_sample>::type, records.samples);
}

// If they do not fit, the capture is left as it was.
result<> append(const process_capture& capture, const stack_records& records) {
  if (is_being_written(capture.path)) return {};
  const auto before = detail::unfinished_capture::read(capture.path, /*even_if_finished=*/true);
  if (!before) return {};
  const auto write = [&](bool with_records) -> result<> {
    result<detail::capture_writer> out = before->resume();
    if (!out) return out.error();
    if (with_records) write_records(*out, records);
    if (!capture.info.damage) return out->finish();
    out->flush();
    return out->status();
  };
  const result<> written = write(/*with_records=*/true);
  if (written) return {};
  static_cast<void>(write(/*with_records=*/false));
  const error& why = written.error();
  return error{why.code, "add call stacks to the capture of " + capture.info.process, why.cause,
               why.remedy};
}

}  // namespace

stack_collector::stack_collector(std::filesystem::path folder)
    : folder_{std::move(folder)}, bell_{{}, make_bell(folder_)} {}

void stack_collector::start() {
  if (!bell_) return;
  // Without a thread, it still gets the first samples, at the end.
  detail::ran_without_throwing([&] {
    thread_ = std::thread{[this] {
      // So that its waking never takes a CPU from the app.
      const sched_param none{};
      ::sched_setscheduler(0, SCHED_BATCH, &none);
      std::array<char, 256> rings{};
      while (linux_kernel::read(bell_.get(), rings.data(), rings.size()) != 0 && !is_stopping_)
        detail::ran_without_throwing([&] { take_samples(/*is_last_chance=*/false); });
    }};
  });
}

void stack_collector::stop() {
  if (!thread_.joinable()) return;
  is_stopping_ = true;
  linux_kernel::write(bell_.get(), "!", 1);
  thread_.join();
}

void stack_collector::take_samples(bool is_last_chance) {
  const std::lock_guard lock{mutex_};
  for (const std::filesystem::path& path : files_in(folder_)) {
    if (path.extension() != stacks::exchange_extension) continue;
    const bool has_ended = !is_being_written(path);
    std::unique_ptr<process_stacks>& process = processes_[path];
    if (process == nullptr) process = process_stacks::open(path, files_);
    if (process == nullptr) continue;
    process->take_wanted_samples();
    if (!is_last_chance && (!has_ended || is_being_written(path))) continue;
    process->take_all_samples();
    ::unlink(path.c_str());
  }
}

// Processes in different pid namespaces can share an id. Then neither gets the other's stacks.
process_stacks* stack_collector::owner_in(int pid, const capture_window& window) const {
  std::vector<process_stacks*> owners;
  for (const auto& [path, process] : processes_) {
    if (process != nullptr && process->pid() == pid && process->has_samples_in(window))
      owners.push_back(process.get());
  }
  return owners.size() == 1 ? owners.front() : nullptr;
}

// Naming may take seconds, in which the process would run out of room for its samples.
void stack_collector::write_so_far(detail::capture_writer& out, int pid,
                                   const capture_window& window) {
  const std::lock_guard one_at_a_time{naming_};
  std::unique_lock lock{mutex_};
  process_stacks* const process = owner_in(pid, window);
  if (process == nullptr) return;
  for (places_to_name& part : process->new_places_in(window)) {
    lock.unlock();
    part.name();
    lock.lock();
    process->take_names(part);
  }
  const stack_records records = process->records_in(window);
  lock.unlock();
  write_records(out, records);
}

std::vector<error> stack_collector::add_to(std::span<const process_capture> captures) {
  if (!bell_) return {};
  stop();
  take_samples(/*is_last_chance=*/true);
  std::map<process_stacks*, std::vector<const process_capture*>> captures_of;
  for (const process_capture& capture : captures) {
    process_stacks* const owner = owner_in(capture.info.pid, window_of(capture.info));
    if (owner != nullptr && !capture.is_empty()) captures_of[owner].push_back(&capture);
  }
  std::vector<error> warnings;
  for (const auto& [process, its_captures] : captures_of) {
    std::vector<capture_window> windows;
    for (const process_capture* const capture : its_captures)
      windows.push_back(window_of(capture->info));
    const std::vector<stack_records> all = process->records_for(windows);
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (const result<> added = append(*its_captures[i], all[i]); !added)
        warnings.push_back(added.error());
    }
  }
  return warnings;
}

}  // namespace gputap::command
