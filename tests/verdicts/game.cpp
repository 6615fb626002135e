#include "game.hpp"

#include <gputap/graphics/gl.hpp>
#include <gputap/mock/mock.hpp>
#include <gputap/sources/drm_fdinfo.hpp>
#include <gputap/sources/gpu_jobs.hpp>
#include <gputap/sources/sysfs_sensors.hpp>
#include <gputap/sources/tracefs_stream.hpp>

#include "support/recording.hpp"

#include <deque>
#include <numeric>
#include <random>

namespace gputap::test {
namespace {

using std::chrono::nanoseconds;

constexpr double ms = 1e6;
constexpr double calm_ns = 1000 * ms;
constexpr std::array cpu_scopes{"input", "physics", "animation", "cull", "stream assets"};
constexpr std::array gpu_passes{"shadows", "geometry", "lighting", "post"};

nanoseconds span_of(double ns) { return nanoseconds{std::llround(ns)}; }
double sum_of(const std::vector<double>& all) {
  return std::accumulate(all.begin(), all.end(), 0.0);
}

// The standard's distributions differ between libraries.
class dice {
 public:
  explicit dice(std::uint64_t seed) : engine_{seed} {}
  double between(double low, double high) {
    return low + (high - low) * static_cast<double>(engine_() >> 11) * 0x1p-53;
  }
  std::size_t below(std::size_t count) { return engine_() % count; }
  bool chance(double share) { return between(0, 1) < share; }

  // Around 1, bell-shaped, with about that standard deviation.
  double wobble(double deviation) {
    return 1 + deviation * (between(-1, 1) + between(-1, 1) + between(-1, 1));
  }

  // Random parts of `total`.
  std::vector<double> parts(double total, std::size_t count) {
    std::vector<double> all(count);
    double sum = 0;
    for (double& part : all) sum += part = between(0.3, 1);
    for (double& part : all) part *= total / sum;
    return all;
  }

 private:
  std::mt19937_64 engine_;
};

// Members are drawn in order.
struct game_plan {
  game_plan(std::uint64_t seed, driver_habit given)
      : roll{seed}, habit{given}, turn{seed % injected_causes(given)} {}

  dice roll;
  driver_habit habit;
  std::size_t turn;
  bool stalls_driver = turn == injected_causes(driver_habit::none);
  frame_cause cause = stalls_driver ? frame_cause::cpu_bound : static_cast<frame_cause>(turn);
  mock::driver driver = static_cast<mock::driver>(roll.below(5));
  double period_ns = 1e9 / std::array{60, 60, 90, 120}[roll.below(4)];
  bool vsync = roll.chance(0.5) || cause == frame_cause::paced;
  std::size_t in_flight = 1 + roll.below(3);
  double most_load = vsync && in_flight == 1 ? 0.33 : 0.6;
  std::vector<double> cpu_ns =
      roll.parts(period_ns * roll.between(0.2, most_load), cpu_scopes.size());
  std::vector<double> gpu_ns =
      roll.parts(period_ns * roll.between(0.2, most_load), 2 + roll.below(3));
  std::size_t jobs_per_pass = 1 + roll.below(3);
  double noise = roll.between(0.02, 0.08);
  bool governed = roll.chance(0.3);
  bool stamps_ride_with_jobs = roll.chance(0.5);
  const char* fence_scope =
      std::array{"present", "present", "wait for GPU", "read back"}[roll.below(4)];
  double accounting_delay_ns = roll.between(0, 20 * ms);

  // A hitch of one frame, or a slow stretch. Either is more than the frames in flight can hide.
  bool is_lasting = cause == frame_cause::clocked_down || roll.chance(0.25);
  double from_ns = calm_ns + roll.between(0, 200 * ms);
  double lasting_ns = is_lasting ? roll.between(600 * ms, 1200 * ms) : 0;
  double extra_ns =
      period_ns *
      (is_lasting ? roll.between(1.5, 3) : static_cast<double>(in_flight) + roll.between(0.5, 3));
  std::size_t victim = roll.below(cause == frame_cause::gpu_bound ? gpu_ns.size() : cpu_ns.size());

  unsigned tiles = 4 + static_cast<unsigned>(roll.below(29));
  double other_slices = 2 + static_cast<double>(roll.below(3));
};

// The renderer is that of a real driver with the habit.
mock::gl_options driver_for(const game_plan& plan) {
  mock::gl_options driver{.stamps_ride_with_jobs = plan.stamps_ride_with_jobs,
                          .blocks_when_polled = plan.habit == driver_habit::blocks_when_polled,
                          .waits_spin = plan.habit == driver_habit::waits_spin,
                          .holds_until_flush = plan.habit == driver_habit::stamps_at_flush,
                          .has_driver_thread = plan.habit == driver_habit::driver_thread,
                          .tiles = plan.habit == driver_habit::last_tile ? plan.tiles : 1};
  if (driver.blocks_when_polled) driver.renderer = "Mali-G610 (Panfrost)";
  if (driver.waits_spin || driver.holds_until_flush) driver.renderer = "NVIDIA H100/PCIe/SSE2";
  if (driver.tiles > 1) driver.renderer = "FD650";
  return driver;
}

mock::scenario machine_for(game_plan& plan) {
  mock::scenario machine{.seed = plan.roll.below(1000)};
  machine.machine.tracefs = {.new_scheduler_events = plan.roll.chance(0.5),
                             .i915_low_level_events = plan.roll.chance(0.5)};
  machine.gpu = {.driver = plan.driver, .min_mhz = 100};
  machine.gpu.accounting_delay = span_of(plan.accounting_delay_ns);
  if (plan.habit == driver_habit::time_slices)
    machine.gpu.time_slice = span_of(sum_of(plan.gpu_ns) / 8);
  machine.clients.push_back(
      {.name = "compositor",
       .jobs = {{.fixed = span_of(plan.period_ns * plan.roll.between(0.01, 0.05)),
                 .period = span_of(plan.period_ns),
                 .offset = span_of(plan.roll.between(0, plan.period_ns)),
                 .jitter = 0.3}}});
  // A decoy: busy at about the same time, but on another engine.
  const bool has_video = plan.driver != mock::driver::msm && plan.driver != mock::driver::panfrost;
  if (plan.roll.chance(0.4) && has_video) {
    machine.clients.push_back(
        {.name = "video player",
         .jobs = {{.engine = mock::engine_class::video, .fixed = span_of(6 * ms)}},
         .start = span_of(plan.from_ns - plan.roll.between(0, 300 * ms))});
  }
  return machine;
}

class game {
 public:
  game(std::uint64_t seed, driver_habit habit) : plan_{seed, habit} {
    if (!plan_.governed) gpu_.pin_frequency(1200);
    context_.make_current();
  }
  game(const game&) = delete;
  game& operator=(const game&) = delete;
  ~game() { mock::gl_context::release_current(); }

  void play(sources_seen seen, const std::string& output) {
    const recording run{{.output = output, .clock = gpu_.clock(), .ring_bytes = 256 << 10},
                        sources(seen)};
    gl_timer timer{mock::gl_context::load, {.max_scopes = 64}};
    for (double end_ns = 0; !has_struck_ || now_ns() < end_ns;) {
      GPUTAP_FRAME();
      is_struck_ = now_ns() >= plan_.from_ns &&
                   (!has_struck_ || now_ns() < plan_.from_ns + plan_.lasting_ns);
      if (plan_.cause == frame_cause::clocked_down) throttle();
      has_struck_ |= is_struck_;
      simulate();
      draw(timer);
      present();
      // The GPU may yet have the extra work to do.
      if (is_struck_) end_ns = now_ns() + plan_.extra_ns + calm_ns;
    }
    context_.finish();
  }

  injection truth() const {
    std::string subject;
    if (!plan_.stalls_driver &&
        (plan_.cause == frame_cause::cpu_bound || plan_.cause == frame_cause::blocked))
      subject = cpu_scopes[plan_.victim];
    if (plan_.cause == frame_cause::gpu_bound) subject = gpu_passes[plan_.victim];
    if (plan_.cause == frame_cause::other_client) subject = "blender";
    return {plan_.cause, subject, plan_.stalls_driver ? gpu_.clock().threads().at(1).name : "",
            usual_cause(),
            detail::concat("driver ", std::to_string(static_cast<int>(plan_.driver)),
                           plan_.vsync ? ", vsync, " : ", ", std::to_string(plan_.in_flight),
                           " in flight, waits in ", plan_.fence_scope,
                           plan_.stalls_driver ? ", driver stalled" : "",
                           plan_.is_lasting ? ", lasting" : "", plan_.governed ? ", governed" : "",
                           plan_.stamps_ride_with_jobs ? "" : ", early stamps")};
  }

 private:
  double now_ns() const { return static_cast<double>(gpu_.now_ns() - start_ns_); }

  // The governor slows the GPU until it is nearly full, whatever its work.
  std::optional<frame_cause> usual_cause() const {
    if (plan_.governed) return std::nullopt;
    if (plan_.vsync) return frame_cause::paced;
    if (sum_of(plan_.cpu_ns) > 1.4 * sum_of(plan_.gpu_ns)) return frame_cause::cpu_bound;
    if (sum_of(plan_.gpu_ns) > 1.4 * sum_of(plan_.cpu_ns)) return frame_cause::gpu_bound;
    return std::nullopt;
  }

  bool strikes(frame_cause cause) const { return is_struck_ && plan_.cause == cause; }

  any_source sources(sources_seen seen) const {
    any_source all;
    all.add(drm_fdinfo{gpu_.kernel(), {.scope = client_scope::everyone}});
    if (seen == sources_seen::no_root) return all;
    all.add(select(sysfs_sensors{gpu_.kernel()}, {"gpu.frequency"}));
    all.add(reduce(tracefs_stream{gpu_.kernel()}, gpu_jobs{}));
    return all;
  }

  // To the clock at which a frame's GPU work takes `extra_ns`.
  void throttle() const {
    const auto mhz = static_cast<unsigned>(1200 * sum_of(plan_.gpu_ns) / plan_.extra_ns);
    gpu_.throttle(is_struck_ ? std::optional{mhz} : std::nullopt);
  }

  void simulate() {
    GPUTAP_SCOPE("update");
    for (std::size_t i = 0; i < cpu_scopes.size(); ++i) {
      GPUTAP_SCOPE_DYNAMIC(cpu_scopes[i]);
      gpu_.advance(span_of(plan_.cpu_ns[i] * plan_.roll.wobble(plan_.noise)));
      if (plan_.roll.chance(0.05)) gpu_.machine().preempt(span_of(plan_.roll.between(0, 0.3 * ms)));
      if (plan_.roll.chance(0.02)) gpu_.machine().sleep(span_of(plan_.roll.between(0, 0.3 * ms)));
      if (i != plan_.victim || plan_.stalls_driver) continue;
      if (strikes(frame_cause::cpu_bound)) gpu_.advance(span_of(plan_.extra_ns));
      if (strikes(frame_cause::cpu_starved)) gpu_.machine().preempt(span_of(plan_.extra_ns));
      if (strikes(frame_cause::blocked)) gpu_.machine().sleep(span_of(plan_.extra_ns));
    }
  }

  // Another client's job, or a stall of the driver's thread, comes before one of the frame's jobs,
  // perhaps in the middle of a pass. A job that is sliced in comes first, so that all of its slices
  // fall within this frame.
  void draw(gl_timer& timer) {
    const std::size_t any_job = plan_.roll.below(plan_.gpu_ns.size() * plan_.jobs_per_pass);
    const std::size_t cut_in_at = plan_.habit == driver_habit::time_slices ? 0 : any_job;
    std::size_t jobs = 0;
    mock::fence last;
    for (std::size_t i = 0; i < plan_.gpu_ns.size(); ++i) {
      const gpu_scope_id scope = timer.begin(gpu_passes[i]);
      double pass_ns = plan_.gpu_ns[i] * plan_.roll.wobble(plan_.noise);
      if (strikes(frame_cause::gpu_bound) && i == plan_.victim) pass_ns += plan_.extra_ns;
      for (std::size_t job = 0; job < plan_.jobs_per_pass; ++job) {
        if (jobs++ == cut_in_at) cut_in();
        gpu_.advance(span_of(0.02 * ms));
        last =
            context_.submit({.work = span_of(pass_ns / static_cast<double>(plan_.jobs_per_pass))});
      }
      timer.end(scope);
    }
    queued_.push_back(last);
  }

  void cut_in() const {
    if (is_struck_ && plan_.stalls_driver) context_.stall_driver(span_of(plan_.extra_ns));
    if (!strikes(frame_cause::other_client)) return;
    other_client_.submit({.fixed = span_of(plan_.extra_ns),
                          .time_slice = span_of(std::ceil(plan_.extra_ns / plan_.other_slices))});
  }

  // Swaps, and waits until the oldest frame in flight has been drawn and, with vsync, shown.
  void present() {
    {
      GPUTAP_SCOPE("swap buffers");
      context_.swap();
    }
    if (queued_.size() < plan_.in_flight) return;
    const mock::fence oldest = queued_.front();
    queued_.pop_front();
    {
      GPUTAP_SCOPE_DYNAMIC(plan_.fence_scope);
      oldest.wait();
    }
    GPUTAP_SCOPE("present");
    if (plan_.vsync) {
      const auto drawn_ns = static_cast<double>(oldest.job().value().end_ns - start_ns_);
      shown_at_ = std::max(shown_at_ + 1, std::ceil(drawn_ns / plan_.period_ns));
      if (strikes(frame_cause::paced)) shown_at_ += std::floor(plan_.extra_ns / plan_.period_ns);
      const nanoseconds rest = span_of(std::max(0.0, shown_at_ * plan_.period_ns - now_ns()));
      if (plan_.habit == driver_habit::waits_spin) {
        gpu_.advance(rest);
      } else {
        gpu_.machine().sleep(rest);
      }
    }
    gpu_.machine().preempt(span_of(plan_.roll.between(0.005 * ms, 0.06 * ms)));
  }

  game_plan plan_;
  mock::gpu gpu_ = mock::simulate(machine_for(plan_));
  mock::client other_client_ = gpu_.add_client({.name = "blender"});
  mock::gl_context context_{gpu_, driver_for(plan_)};
  std::uint64_t start_ns_ = gpu_.now_ns();
  std::deque<mock::fence> queued_;
  double shown_at_ = 0;  // In periods.
  bool is_struck_ = false;
  bool has_struck_ = false;
};

}  // namespace

injection play_game(std::uint64_t seed, sources_seen sources, driver_habit habit,
                    const std::string& output) {
  game played{seed, habit};
  played.play(sources, output);
  return played.truth();
}

}  // namespace gputap::test
