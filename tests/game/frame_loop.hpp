// The game itself: its threads, its frames, and where in them each hitch falls.
#pragma once

#include "calibration.hpp"
#include "job_thread.hpp"
#include "truth.hpp"
#include "work.hpp"

namespace game {

class frame_loop {
 public:
  explicit frame_loop(const options& chosen) : chosen_{chosen} {
    log_.chosen = chosen;
    if (chosen.threads != thread_layout::one) {
      drawer_ = std::make_unique<job_thread>(drawer_name());
    }
    for (std::uint32_t i = 0; i < chosen.workers; ++i) workers_.emplace_back("worker");
    on_drawer([this] {
      gpu_ = make_renderer(chosen_, frames_for(chosen_));
      log_.device = gpu_->facts();
    }).get();
  }
  frame_loop(const frame_loop&) = delete;
  frame_loop& operator=(const frame_loop&) = delete;
  ~frame_loop() {
    on_drawer([this] { gpu_.reset(); }).wait();
  }

  const truth& play() {
    prepare();
    const bool has_helper = chosen_.threads == thread_layout::present;
    const std::uint32_t lead = has_helper ? chosen_.in_flight : 2;
    std::deque<std::future<void>> drawn;
    for (std::uint32_t frame = 1; frame <= log_.frames.size(); ++frame) {
      const std::int64_t begin_ns = now_ns();
      log_.frames[frame - 1].begin_ns = begin_ns;
      if (drawn.size() == lead) {
        drawn.front().get();
        drawn.pop_front();
        if (has_helper) gpu_->wait_for(frame - lead);
      }
      update(frame);
      drawn.push_back(on_drawer([this, frame] { render(frame); }));
      if (chosen_.steady == steady_state::limited) limit_frame_rate(begin_ns + limited_ns);
    }
    for (std::future<void>& one : drawn) one.get();
    on_drawer([this] { log_.gpu = gpu_->gpu_intervals(); }).get();
    return log_;
  }

 private:
  // What sets the frame rate takes long_ns in each frame, and the rest short_ns.
  static constexpr std::int64_t long_ns = 8 * millisecond, short_ns = 2 * millisecond;
  static constexpr std::int64_t limited_ns = 12 * millisecond;

  const char* drawer_name() const {
    if (chosen_.threads == thread_layout::one) return "main";
    return name_of(chosen_.threads, layout_names);
  }

  // Runs a job on the thread that draws, which may be this one.
  std::future<void> on_drawer(std::function<void()> job) {
    if (drawer_) return drawer_->post(std::move(job));
    std::packaged_task<void()> task{std::move(job)};
    task();
    return task.get_future();
  }

  void prepare() {
    log_.frames.resize(frames_for(chosen_));
    log_.hitches = plan_hitches(chosen_, !log_.device.is_software);
    const auto plants = [&](hitch_cause cause) {
      return std::ranges::count(log_.hitches, cause, &hitch::cause) != 0;
    };
    on_drawer([&] {
      const std::int64_t frame_ns = chosen_.steady == steady_state::gpu ? long_ns : short_ns;
      const double work = work_for(*gpu_, frame_ns, 4096);
      log_.pass_work = work / pass_names.size();
      log_.hitch_work = work * least_hitch_ns / static_cast<double>(frame_ns);
      if (plants(hitch_cause::heavy_pass)) {
        log_.hitch_work = work_for(*gpu_, least_hitch_ns, log_.hitch_work);
      }
    }).get();
    if (plants(hitch_cause::other_process)) {
      rival_.tell({0, 0, pass_load::of(log_.pass_work)});
      rival_.wait_until_ready();
    }
  }

  // Calls `cause_it` if the frame has such a hitch, and logs what that took. It gives the culprit.
  void plant(std::uint32_t frame, hitch_cause cause, const char* thread, std::uint32_t place,
             std::uint32_t places, const std::function<const char*(const hitch&)>& cause_it) {
    const auto found = std::ranges::lower_bound(log_.hitches, frame, {}, &hitch::frame);
    if (found == log_.hitches.end() || found->frame != frame || found->cause != cause) return;
    if (found->place % places != place) return;
    found->thread = thread;
    found->tid = gettid();
    found->begin_ns = now_ns();
    const std::int64_t cpu_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
    found->culprit = cause_it(*found);
    found->cpu_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
    found->end_ns = now_ns();
  }

  // These fall on the main thread, whose place is 0, or on a render thread.
  void plant_cpu_hitches(std::uint32_t frame, const char* thread, std::uint32_t place) {
    const std::uint32_t places = chosen_.threads == thread_layout::render ? 2 : 1;
    plant(frame, hitch_cause::cpu_work, thread, place, places,
          [](const hitch& one) { return collect_garbage(one.size_ns); });
    plant(frame, hitch_cause::sleep, thread, place, places,
          [](const hitch& one) { return wait_for_asset(one.size_ns); });
    plant(frame, hitch_cause::starved, thread, place, places,
          [this](const hitch& one) { return share_cpu(spinners_, one.size_ns); });
  }

  void update(std::uint32_t frame) {
    std::vector<std::future<void>> jobs(workers_.size());
    for (std::uint32_t i = 0; i < jobs.size(); ++i) {
      jobs[i] = workers_[i].post([this, frame, i] {
        animate_crowd(short_ns / 4);
        plant(frame, hitch_cause::slow_job, "worker", i, chosen_.workers,
              [](const hitch& one) { return find_long_path(one.size_ns); });
      });
    }
    simulate_world(chosen_.steady == steady_state::cpu ? long_ns : short_ns);
    plant_cpu_hitches(frame, "main", 0);
    for (std::future<void>& job : jobs) job.get();
  }

  void render(std::uint32_t frame) {
    if (chosen_.threads == thread_layout::render) {
      build_draw_lists(short_ns / 2);
      plant_cpu_hitches(frame, "render", 1);
    }
    if (chosen_.threads != thread_layout::present && waits_on_fences(chosen_) &&
        frame > chosen_.in_flight) {
      gpu_->wait_for(frame - chosen_.in_flight);
    }
    frame_load load;
    load.fill(pass_load::of(log_.pass_work));
    plant_gpu_hitches(frame, load);
    gpu_->draw(frame, load);
    if (chosen_.wait == wait_kind::finish) gpu_->finish();
    log_.frames[frame - 1].present_begin_ns = now_ns();
    gpu_->present(frame);
    log_.frames[frame - 1].present_end_ns = now_ns();
  }

  void plant_gpu_hitches(std::uint32_t frame, frame_load& load) {
    const auto load_of = [this](const hitch& one) {
      const double extra = log_.hitch_work * static_cast<double>(one.size_ns) / least_hitch_ns;
      return pass_load::of(log_.pass_work + extra);
    };
    plant(frame, hitch_cause::readback, drawer_name(), 0, 1,
          [&](const hitch& one) { return take_screenshots(*gpu_, one.size_ns); });
    plant(frame, hitch_cause::heavy_pass, drawer_name(), 0, 1, [&](const hitch& one) {
      load[one.place % load.size()] = load_of(one);
      return pass_names[one.place % load.size()];
    });
    plant(frame, hitch_cause::other_process, drawer_name(), 0, 1, [&](const hitch& one) {
      rival_.tell({0, 0, load_of(one)});
      return "gpu-neighbour";
    });
  }

  // The neighbours come first, since they fork.
  std::array<neighbour, 4> spinners_{cpu_neighbour(), cpu_neighbour(), cpu_neighbour(),
                                     cpu_neighbour()};
  neighbour rival_ = gpu_neighbour();
  options chosen_;
  truth log_;
  std::unique_ptr<renderer> gpu_;
  std::unique_ptr<job_thread> drawer_;
  std::deque<job_thread> workers_;
};

}  // namespace game
