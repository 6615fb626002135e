#include "endings.hpp"

#include "run_folders.hpp"

#include <analysis/run_ending.hpp>
#include <gputap/capture/recover.hpp>
#include <gputap/hosted/environment_settings.hpp>
#include <gputap/record/flight/triggers.hpp>

namespace gputap::command {
namespace {

namespace fs = std::filesystem;

enum class ending : std::uint8_t {
  ordinary,  // It called `_exit` or `exec`, or was asked to end.
  crash,
  unknown,  // Only its parent was told.
};

ending ending_by(int signal) {
  return signal == 0 || asks_to_end(signal) ? ending::ordinary : ending::crash;
}

bool is_same_session(const capture_info& a, const capture_info& b) {
  return a.pid == b.pid && a.started_unix_ns == b.started_unix_ns;
}

// With `is_only_suspect`, no other recording was cut short.
ending ending_of(const capture_info& info, const process_family& family, bool reached_limit,
                 const std::vector<process_log>& logs, bool is_only_suspect) {
  const bool ran_another_program = std::ranges::any_of(logs, [&](const process_log& log) {
    return log.info.pid == info.pid && log.info.started_unix_ns > info.started_unix_ns;
  });
  if (ran_another_program) return ending::ordinary;
  if (const std::optional<process_end> end = family.end_of(info.pid)) {
    return reached_limit && end->signal == SIGKILL ? ending::ordinary : ending_by(end->signal);
  }
  if (reached_limit) return ending::ordinary;

  // A shell exits with 128 more than the signal that killed its last command.
  const int status = family.exit_status().value_or(0);
  if (status <= 128 || status > 128 + SIGSYS) return ending::unknown;
  const ending passed_on = ending_by(status - 128);
  return passed_on == ending::ordinary || is_only_suspect ? passed_on : ending::unknown;
}

struct frame_list : detail::skimming_visitor {
  void frame_start(const captured_frame_start& start) {
    const auto kind = static_cast<std::uint32_t>(start.stream_kind);
    frames.push_back(open[start.thread] = {start.frame, start.time_ns,
                                           detail::word::from_halves(kind, start.stream),
                                           start.thread});
  }
  void frame_scope_end(std::uint32_t thread, std::uint64_t time_ns) {
    frames.emplace_back(open[thread]).end_ticks = time_ns;
  }

  std::map<std::uint32_t, detail::frame_tick> open;  // By thread.
  std::vector<detail::frame_tick> frames;
};

// The triggers that the process did not live to see in its recovered frames. If it was killed at
// `killed_ns`, that may have been because it had frozen.
std::vector<captured_trigger> missed_triggers(const capture& recovered, flight_options options,
                                              const std::vector<captured_trigger>& fired,
                                              std::optional<std::uint64_t> killed_ns) {
  frame_list list;
  if (!recovered.visit(list)) return {};
  std::ranges::sort(list.frames, {}, [](const detail::frame_tick& one) {
    return std::tuple{std::max(one.ticks, one.end_ticks), one.number, one.end_ticks};
  });
  constexpr std::size_t frames_for_each_median = 8;  // The watch renews it after each call.
  const std::uint64_t end_ns = recovered.info().end_ns;
  // A frame that never ended is over no budget. One that the user gave up on is still a hitch.
  if (options.hang.count() == 0 && (options.budget.count() != 0 || options.times_median != 0)) {
    options.hang = std::max<std::chrono::nanoseconds>(options.budget, std::chrono::seconds{1});
  }
  detail::trigger_watch watch{options};
  for (std::span rest{list.frames}; !rest.empty();) {
    const auto some = rest.first(std::min(rest.size(), frames_for_each_median));
    std::vector<detail::frame_tick> frames{some.begin(), some.end()};
    watch.see_frames(frames, {end_ns, end_ns}, 1);
    rest = rest.subspan(some.size());
  }
  watch.see_last_frames();
  // The threads of a dead process cannot be looked at, so it is not known to have been idle.
  const auto is_idle = [](const detail::frame_tick& /*frame*/) { return false; };
  if (killed_ns)
    watch.look_for_hang(recovered.info().frames_begun, {*killed_ns, *killed_ns}, is_idle);

  // The process has judged all that ended before its latest trigger.
  std::vector<captured_trigger> missed = watch.take_fired();
  std::erase_if(missed, [&](const captured_trigger& one) {
    return std::ranges::any_of(fired, [&](const captured_trigger& known) {
      const bool is_alike = known.kind <= trigger_kind::hang &&
                            (known.kind == trigger_kind::hang) == (one.kind == trigger_kind::hang);
      return is_alike && (known.frame == one.frame || known.time_ns > one.time_ns);
    });
  });
  return missed;
}

// A recording that was cut short. It has a ring, an unfinished capture or draft, or both.
struct cut_recording {
  capture_info info;
  fs::path ring{};
  std::optional<detail::unfinished_capture> capture{};
};

result<> finish_without_ring(const detail::unfinished_capture& written) {
  result<detail::capture_writer> out = written.resume();
  if (!out) return out.error();
  out->add(error{{},
                 "record the last 50 ms of " + written.defined.info.process,
                 "it did not call `exit`, and there was no room for a crash ring",
                 "Free some space in /dev/shm"});
  return out->finish();
}

// Makes a whole capture of a flight recorder's end, and gives its path. A draft comes first, since
// it reaches further back than a ring that a large frame has overrun.
result<fs::path> recover_end(const cut_recording& cut, detail::crash_ring_reader* ring,
                             const capture_folder& folder) {
  if (cut.capture) {
    const fs::path path = folder.path_for(cut.capture->path);
    const result<> whole =
        ring != nullptr ? ring->complete(*cut.capture) : finish_without_ring(*cut.capture);
    if (whole && std::rename(cut.capture->path.c_str(), path.c_str()) == 0) return path;
    if (!whole && ring == nullptr) return whole.error();
  }
  if (ring == nullptr) return detail::errno_error(errno, "name a capture", "Check its folder");
  const fs::path path = folder.path_for(cut.ring);
  if (const result<> made = detail::recover(*ring, path, std::nullopt); !made) return made.error();
  return path;
}

// Appends the records to a capture that has been finished, and finishes it again.
template <class Record>
result<> add_to_finished(const fs::path& path, const std::vector<Record>& records) {
  const auto reopened = detail::unfinished_capture::read(path, /*even_if_finished=*/true);
  if (!reopened) return detail::errno_error(EIO, "read " + path.native(), "Check its disk");
  result<detail::capture_writer> out = reopened->resume();
  if (!out) return out.error();
  for (const Record& record : records) out->add(record);
  return out->finish();
}

result<> add_ending(const fs::path& path, detail::run_ending::kind how) {
  return add_to_finished(path, std::vector{detail::run_ending{how}});
}

// Gives that capture the triggers that were waiting or missed. With none, it removes it.
result<> add_last_triggers(const fs::path& path, ending how, const flight_options& options,
                           const process_family& family, process_log& log) {
  detail::provisional_file unless_wanted{path};
  const result<capture> recovered = capture::open(path);
  if (!recovered) return recovered.error();

  const std::optional<process_end> end = family.end_of(log.info.pid);
  const bool was_stopped = how == ending::ordinary && end && end->signal != 0;
  std::vector<captured_trigger>& fired = log.info.triggers;
  std::ranges::copy(missed_triggers(*recovered, options, fired,
                                    was_stopped ? std::optional{end->time_ns} : std::nullopt),
                    std::back_inserter(fired));
  std::vector<captured_trigger> waiting;
  if (how != ending::ordinary) {
    waiting.push_back({how == ending::crash ? trigger_kind::crash : trigger_kind::sudden_end,
                       recovered->info().frames_begun, recovered->info().end_ns});
  }
  for (std::uint64_t at = log.settled; at < fired.size(); ++at) waiting.push_back(fired[at]);
  if (waiting.empty()) return {};

  unless_wanted.commit();
  return add_to_finished(path, waiting);
}

std::vector<cut_recording> find_cut_recordings(const capture_folder& folder, bool is_flight,
                                               const std::vector<process_log>& logs,
                                               std::vector<error>& warnings) {
  std::vector<cut_recording> all;
  for (const fs::path& file : folder.dead_rings()) {
    result<detail::crash_ring_reader> ring = detail::crash_ring_reader::open(file);
    if (ring) all.push_back({ring->info(), file});
    if (!ring) warnings.push_back(ring.error());
  }
  for (const fs::path& file : is_flight ? folder.closed_drafts() : folder.closed_captures()) {
    std::optional<detail::unfinished_capture> written = detail::unfinished_capture::read(file);
    if (!written) continue;
    // A draft starts later than its session, which is the last that its process had begun by then.
    const capture_info& its = written->defined.info;
    const capture_info* session = &its;
    for (const process_log& log : logs) {
      if (log.info.pid == its.pid && log.info.started_unix_ns <= its.started_unix_ns)
        session = &log.info;
    }
    auto own = std::ranges::find_if(
        all, [&](const cut_recording& one) { return is_same_session(one.info, *session); });
    if (own == all.end()) own = all.insert(own, {*session});
    own->capture = std::move(written);
  }
  return all;
}

result<> settle(const cut_recording& cut, ending how, const std::optional<flight_options>& flight,
                const capture_folder& folder, const process_family& family, process_log& log) {
  std::optional<detail::crash_ring_reader> ring;
  if (!cut.ring.empty()) {
    result<detail::crash_ring_reader> opened = detail::crash_ring_reader::open(cut.ring);
    if (!opened) return opened.error();
    ring.emplace(*std::move(opened));
  }
  if (flight) {
    const result<fs::path> path = recover_end(cut, ring ? &*ring : nullptr, folder);
    return path ? add_last_triggers(*path, how, *flight, family, log) : path.detail_status();
  }
  if (how == ending::crash) {
    return ring ? detail::recover(*ring, folder.path_for(cut.ring), trigger_kind::crash)
                : result<>{};
  }
  if (!cut.capture) return {};
  result<> whole = ring ? ring->complete(*cut.capture) : finish_without_ring(*cut.capture);
  if (!whole || how != ending::unknown) return whole;
  return add_ending(cut.capture->path, detail::run_ending::kind::unknown);
}

}  // namespace

std::vector<error> note_freezes(const std::vector<process_capture>& captures,
                                const process_family& family, bool reached_limit) {
  constexpr std::uint64_t shortest_ns = 1'000'000'000;
  constexpr std::uint64_t usual_frames = 10;
  std::vector<error> warnings;
  for (const process_capture& one : captures) {
    // An app that ends by itself may take long to shut down.
    const std::optional<process_end> end = family.end_of(one.info.pid);
    const bool was_signaled = end && end->signal != 0;
    if ((!reached_limit && !was_signaled) || one.frames == 0 || one.info.damage ||
        !one.info.triggers.empty() || is_being_written(one.path)) {
      continue;
    }
    const std::uint64_t end_ns =
        was_signaled && !reached_limit ? std::max(one.info.end_ns, end->time_ns) : one.info.end_ns;
    const std::uint64_t usual_ns = (one.last_frame_ns - one.first_frame_ns) / one.frames;
    if (end_ns <= one.last_frame_ns + std::max(shortest_ns, usual_frames * usual_ns)) continue;
    const result<> added = add_ending(one.path, detail::run_ending::kind::frozen);
    if (!added) warnings.push_back(added.error());
  }
  return warnings;
}

std::vector<error> settle_endings(const capture_folder& folder, const process_family& family,
                                  bool reached_limit, std::vector<process_log>& logs) {
  const result<detail::environment_settings> settings = detail::settings_reader{std::getenv}.read();
  if (!settings) return {};  // Nothing can have recorded.
  const std::optional<flight_options>& flight = settings->options.flight;
  std::vector<error> warnings;
  const std::vector<cut_recording> all =
      find_cut_recordings(folder, flight.has_value(), logs, warnings);
  for (const cut_recording& cut : all) {
    auto log = std::ranges::find_if(
        logs, [&](const process_log& one) { return is_same_session(one.info, cut.info); });
    if (log == logs.end()) log = logs.insert(log, {cut.info});
    if (!flight && !log->failures.empty()) continue;  // Its capture ends where a write failed.

    const ending how = ending_of(cut.info, family, reached_limit, logs, all.size() == 1);
    if (const result<> done = settle(cut, how, flight, folder, family, *log); !done) {
      const bool is_unreadable = done.error().code == std::errc::illegal_byte_sequence;
      (is_unreadable ? warnings : log->failures).push_back(done.error());
    }
    if (how != ending::unknown) continue;
    warnings.push_back({{},
                        "learn how " + cut.info.process + " ended",
                        "it did not call `exit`, and only the process that started it was told why",
                        "Run it without its launcher to see its exit status"});
  }
  return warnings;
}

}  // namespace gputap::command
