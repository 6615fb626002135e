#include "live_view.hpp"

#include "../../units.hpp"

#include <gputap/core/exceptions.hpp>

#include <fmt/core.h>

#include <sched.h>
#include <sys/mman.h>

namespace gputap::command {
namespace {

// The excerpt becomes a capture in memory, since that is all that the analysis reads.
result<recent_verdicts> judge_excerpt(ring_excerpt& excerpt, stack_collector* stacks,
                                      const recent_request& request) {
  const detail::descriptor file{linux_kernel{}, ::memfd_create("recent frames", MFD_CLOEXEC)};
  const std::string path = "/proc/self/fd/" + std::to_string(file.get());
  result<detail::capture_writer> out = detail::capture_writer::open(path);
  if (!out) return out.error();
  if (const result<> written = excerpt.write_to(*out, stacks); !written) return written.error();
  return judge_recent(path, request);
}

}  // namespace

live_view::live_view(const capture_folder& folder, stack_collector& stacks,
                     const record_limits& limits, bool is_flight)
    : folder_{folder}, stacks_{stacks}, limits_{limits}, is_flight_{is_flight}, thread_{[this] {
        run();
      }} {}

live_view::~live_view() {
  stop_.ring();
  thread_.join();
}

// Looks are paid for out of a small share of the time that passes. Naming the functions of a large
// program can take a second, which is why there may be a debt.
void live_view::run() {
  constexpr std::uint64_t period_ns = 500'000'000;
  constexpr std::uint64_t time_per_cost = 20;
  constexpr std::uint64_t most_debt_ns = 60 * detail::ns_per_second;
  // Its waking never takes a CPU from the app, and where they must share one, the app gets more.
  const sched_param none{};
  ::sched_setscheduler(0, SCHED_BATCH, &none);
  std::ignore = ::nice(5);
  std::uint64_t paid_until_ns = 0;
  for (std::uint64_t wait_ns = period_ns; !stop_.wait(wait_ns);) {
    const std::uint64_t before_ns = detail::clock_ns(CLOCK_THREAD_CPUTIME_ID);
    detail::ran_without_throwing([&] { line_.show("gputap: " + look()); });
    const std::uint64_t cost_ns = detail::clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
    const std::uint64_t now_ns = detail::monotonic_ns();
    paid_until_ns = std::max(paid_until_ns, now_ns) + cost_ns * time_per_cost;
    wait_ns = std::max(paid_until_ns - now_ns, most_debt_ns + period_ns) - most_debt_ns;
  }
  detail::ran_without_throwing([&] { look(); });  // For the last frames' hitches.
}

std::string live_view::look() {
  if (!folder_.has_rings()) return "recording, with no room in /dev/shm for live figures";
  live_ring* const ring = rings_.find_game(folder_.rings(), limits_.process);
  std::erase_if(games_, [&](const auto& each) { return !rings_.has(each.first); });
  if (ring == nullptr || ring->progress().frames == 0) {
    if (limits_.delay.count() == 0) return "waiting for frames";
    return "waiting for frames, after a delay of " +
           format_duration(static_cast<double>(limits_.delay.count()));
  }
  const process_capture& progress = ring->progress();
  game_state& game = games_[progress.path];
  if (game.began_ns != ring->began_ns()) game = {ring->began_ns()};
  if (game.frames_begun != progress.frames || !game.latest.has_judged_all)
    judge_new_frames(*ring, game);

  constexpr std::uint64_t least_stall_ns = 3 * detail::ns_per_second / 2;
  const std::uint64_t now_ns = detail::monotonic_ns();
  const std::uint64_t quiet_ns = now_ns - std::min(now_ns, progress.last_frame_ns);
  const std::string pace = quiet_ns >= least_stall_ns
                               ? fmt::format("no frame for {} s", quiet_ns / detail::ns_per_second)
                               : game.latest.figures;
  return fmt::format("{}{}{}{} {}{}  ({})", pace, pace.empty() ? "" : "  ",
                     game.has_missed_frames ? ">=" : "", format_count(game.slow_frames),
                     game.slow_frames == 1 ? "hitch" : "hitches",
                     is_flight_ ? fmt::format("  {} saved", folder_.closed_captures().size()) : "",
                     progress.info.process);
}

void live_view::judge_new_frames(live_ring& ring, game_state& game) {
  // The frames before show what is usual. The stacks of an ordinary one are sampled every 4 s.
  constexpr std::uint64_t lead_ns = 5 * detail::ns_per_second;
  constexpr std::uint64_t lead_bytes = std::uint64_t{2} << 20;
  recent_request request{game.latest.judged, ring.began_ns(),
                         ring.has_ended() ? UINT64_MAX : detail::monotonic_ns()};
  std::optional<ring_excerpt> excerpt = ring.excerpt(request.judged.end_ns, lead_ns, lead_bytes);
  if (!excerpt) return;
  // Stacks take time to name, and do not decide which frames are slow. So they are left out until
  // there is a hitch, and then stay for as long as there are more.
  const auto judge = [&](bool describes) {
    request.describes = describes;
    return judge_excerpt(*excerpt, describes ? &stacks_ : nullptr, request);
  };
  result<recent_verdicts> found = judge(game.latest.slow_frames != 0);
  if (found && found->slow_frames != 0 && !request.describes) found = judge(true);
  if (!found) {
    game.latest.figures.clear();
    game.has_missed_frames = true;
    return;
  }
  for (const std::string& hitch : found->hitches) tell(hitch);
  game.has_missed_frames |= excerpt->frames_before() > request.judged.number;
  game.slow_frames += found->slow_frames;
  game.frames_begun = ring.progress().frames;
  game.latest = *std::move(found);
}

}  // namespace gputap::command
