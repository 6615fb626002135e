#include "requests.hpp"

#include "live/live_ring.hpp"

namespace gputap::command {
namespace {

bool store_count(int file, std::uint32_t count) {
  return ::pwrite64(file, &count, sizeof count, 0) == sizeof count;
}

int make_request_counter(const std::string& path) {
  const int file = ::open64(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (file >= 0 && store_count(file, 0)) return file;
  const int number = errno;
  if (file >= 0) ::close(file);
  return -number;
}

}  // namespace

user_requests::user_requests(capture_folder& folder, stack_collector& stacks, bool is_flight)
    : folder_{folder},
      stacks_{stacks},
      is_flight_{is_flight},
      path_{folder.path_for_requests()},
      counter_{{}, is_flight ? -ENOTSUP : make_request_counter(path_)} {}

std::string user_requests::serve() {
  if (!is_flight_) {
    if (counter_) store_count(counter_.get(), traces_ + 1);
    ++traces_;
    return "The next frame gets a one-shot trace.";
  }
  result<process_capture> saved = save_history();
  if (saved) return lines_about(histories_.emplace_back(*std::move(saved))).front();
  if (std::ranges::count(problems_, saved.error()) == 0) problems_.push_back(saved.error());
  return saved.error().message();
}

// The process takes no part, so this works in a hang too, and knows no cool-down.
result<process_capture> user_requests::save_history() {
  const std::string operation = "save the history on SIGUSR1";
  if (!folder_.has_rings()) {
    return error{
        {}, operation, "there was no room for a crash ring", "Free some space in /dev/shm"};
  }
  live_rings rings;
  live_ring* const game = rings.find_game(folder_.rings(), {});
  std::optional<ring_excerpt> all = game == nullptr ? std::nullopt : game->excerpt();
  if (!all) return error{{}, operation, "no process was recording", "Send it while the game draws"};

  detail::provisional_file draft{detail::draft_path(folder_.path() / "history") + ".whole"};
  const auto refuse = [&](error failure) {
    failure.operation = operation;
    return failure;
  };
  result<detail::capture_writer> out =
      detail::capture_writer::open(draft.path(), detail::capture_writer::opening::new_file);
  if (!out) return refuse(out.error());
  if (const result<> written = all->write_to(*out, &stacks_, /*was_asked_for=*/true); !written)
    return refuse(written.error());
  result<process_capture> saved = read_capture(draft.path());
  if (!saved) return refuse(saved.error());
  draft.commit();
  if (const result<> moved = folder_.move_beside_output(*saved, "history"); !moved)
    return moved.error();
  return saved;
}

std::vector<process_log> user_requests::add_to(record_summary& summary) {
  const auto has_trace = [](const process_capture& each) { return each.one_shots != 0; };
  if (traces_ != 0 && std::ranges::none_of(summary.captures, has_trace)) {
    problems_.push_back({{},
                         "trace a frame on SIGUSR1",
                         "no GL or Vulkan frame was recorded after the signal",
                         "Send it while the game draws"});
  }
  summary.problems.insert(summary.problems.end(), problems_.begin(), problems_.end());
  std::vector<process_log> logs;
  for (process_capture& history : histories_) {
    logs.push_back({history.info});
    summary.captures.push_back(std::move(history));
  }
  return logs;
}

}  // namespace gputap::command
