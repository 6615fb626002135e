// The game itself: its threads, its frames, and where in them each hitch falls.
#pragma once

#include "calibration.hpp"
#include "truth.hpp"
#include "work.hpp"

namespace game {

class frame_loop {
 public:
  explicit frame_loop(const options& chosen) : chosen_{chosen} {
    log_.chosen = chosen;
    if (chosen.threads != thread_layout::one) {
      drawer_ = std::make_unique<job_thread>(name_of(chosen.threads, layout_names));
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
      if (chosen_.limit_us != 0) limit_frame_rate(begin_ns + 1000 * std::int64_t{chosen_.limit_us});
    }
    for (std::future<void>& one : drawn) one.get();
    on_drawer([this] { log_.stamps_ns = gpu_->timestamps_ns(); }).get();
    return log_;
  }

 private:
  // What sets the frame rate takes long_ns in each frame, and the rest short_ns.
  static constexpr std::int64_t long_ns = 8 * millisecond, short_ns = 2 * millisecond;
  static constexpr std::uint32_t fixed_side = 128;  // Of a pass with --gpu-rounds.

  struct pass_work {
    double usual = 0, large = 0;  // The second takes least_large_ns.

    pass_load with(std::int64_t extra_ns) const {
      return pass_load::of(usual + large * static_cast<double>(extra_ns) / least_large_ns);
    }
  };

  pass_work measure(std::size_t pass, bool gets_heavier) {
    if (chosen_.gpu_rounds != 0 && !gets_heavier) return {};
    // Stamped passes are longer, so that the cost of a software driver's stamps is small beside
    // them.
    const std::int64_t frame_ns = (chosen_.stamps_passes ? 2 : 1) *
                                  (chosen_.steady == steady_state::gpu ? long_ns : short_ns);
    const double work = work_for(*gpu_, pass, frame_ns, 4096);
    const double large = work * least_large_ns / static_cast<double>(frame_ns);
    return {work / pass_names.size(),
            gets_heavier ? work_for(*gpu_, pass, least_large_ns, large) : large};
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
    log_.loads.resize(log_.frames.size());
    log_.hitches = plan_hitches(chosen_, log_.device);
    const auto count = [&](hitch_cause cause) {
      return static_cast<std::size_t>(std::ranges::count(log_.hitches, cause, &hitch::cause));
    };
    const auto plants = [&](hitch_cause cause) { return count(cause) != 0; };
    if (plants(hitch_cause::slow_read) || plants(hitch_cause::cached_read)) files_.install();
    on_drawer([&] {
      gpu_->link_unused_materials(count(hitch_cause::draw_compile) * most_new_materials);
      if (plants(hitch_cause::upload)) {
        pixels_.assign(std::size_t{texture_side} * texture_side, 0xff80'4020);
        gpu_->upload(pixels_);  // The first one also makes the texture.
      }
      for (std::size_t pass = 0; pass < work_.size(); ++pass) {
        const bool is_like_first = pass != 0 && !log_.device.computes(pass);
        work_[pass] = is_like_first ? work_[0] : measure(pass, plants(hitch_cause::heavy_pass));
      }
    }).get();
    if (plants(hitch_cause::other_process)) {
      rival_.tell({0, 0, work_[0].with(0)});
      rival_.wait_until_ready();
    }
  }

  // Causes the frame's hitch if it belongs here, and logs what that took.
  void plant(std::uint32_t frame, frame_spot spot, std::uint32_t worker = 0) {
    const auto found = std::ranges::lower_bound(log_.hitches, frame, {}, &hitch::frame);
    if (found == log_.hitches.end() || found->frame != frame || found->spot != spot) return;
    if (spot == frame_spot::job && found->place % chosen_.workers != worker) return;
    found->thread = thread_name();
    found->tid = gettid();
    const thread_times before = thread_times::now();
    found->done = cause(*found);
    found->spent = thread_times::now() - before;
    found->begin_ns = before.wall_ns;
  }

  deed cause(const hitch& one) {
    const std::int64_t size_ns = one.size_ns;
    const std::size_t pass = one.place % work_.size();
    switch (one.cause) {
      case hitch_cause::cpu_work: return collect_garbage(size_ns);
      case hitch_cause::sleep: return wait_for_asset(size_ns);
      case hitch_cause::readback: return take_screenshots(*gpu_, size_ns);
      case hitch_cause::starved: return share_cpu(spinners_, size_ns);
      case hitch_cause::slow_job: return find_long_path(size_ns);
      case hitch_cause::slow_read: return stream_music(files_, size_ns);
      case hitch_cause::cached_read: return load_level(files_, size_ns);
      case hitch_cause::lock: return look_up_asset(loader_, size_ns);
      case hitch_cause::page_faults: return grow_heap(size_ns);
      case hitch_cause::compile: return load_materials(*gpu_, size_ns);
      case hitch_cause::draw_compile: return draw_new_materials(*gpu_, size_ns);
      case hitch_cause::upload: return upload_textures(*gpu_, pixels_, size_ns);
      case hitch_cause::heavy_pass:
        log_.loads[one.frame - 1][pass] = work_[pass].with(size_ns);
        return {.gpu_work = pass_names[pass]};
      case hitch_cause::other_process:
        rival_.tell({0, 0, work_[0].with(size_ns)});
        return {.gpu_work = "gpu-neighbour"};
    }
    return {};
  }

  void update(std::uint32_t frame) {
    plant(frame, frame_spot::before_update);
    std::vector<std::future<void>> jobs(workers_.size());
    for (std::uint32_t i = 0; i < jobs.size(); ++i) {
      jobs[i] = workers_[i].post([this, frame, i] {
        animate_crowd(short_ns / 4);
        plant(frame, frame_spot::job, i);
      });
    }
    if (chosen_.cpu_steps != 0) {
      step_physics(chosen_.cpu_steps);
    } else {
      simulate_world(chosen_.steady == steady_state::cpu ? long_ns : short_ns);
    }
    plant(frame, frame_spot::after_update);
    for (std::future<void>& job : jobs) job.get();
  }

  void render(std::uint32_t frame) {
    if (chosen_.threads == thread_layout::render) build_draw_lists(short_ns / 2);
    if (chosen_.threads != thread_layout::present && waits_on_fences(chosen_) &&
        frame > chosen_.in_flight) {
      gpu_->wait_for(frame - chosen_.in_flight);
    }
    frame_load& load = log_.loads[frame - 1];
    std::ranges::transform(work_, load.begin(), [](const pass_work& work) { return work.with(0); });
    if (chosen_.gpu_rounds != 0) load.fill({fixed_side, chosen_.gpu_rounds});
    plant(frame, frame_spot::before_draw);
    // No pass has the counts of another, or its own of the frame before.
    for (std::uint32_t i = 0; i < load.size(); ++i) load[i].triangles = 20 * (i + 1) + frame % 4;
    gpu_->draw(frame, load);
    if (chosen_.wait == wait_kind::finish) gpu_->finish();
    plant(frame, frame_spot::before_present);
    log_.frames[frame - 1].present_begin_ns = now_ns();
    gpu_->present(frame);
    log_.frames[frame - 1].present_end_ns = now_ns();
    plant(frame + 1, frame_spot::start);
  }

  // The neighbours and the files come first, since they fork.
  std::array<neighbour, 4> spinners_{cpu_neighbour(), cpu_neighbour(), cpu_neighbour(),
                                     cpu_neighbour()};
  neighbour rival_ = gpu_neighbour();
  assets files_;
  options chosen_;
  truth log_;
  std::unique_ptr<renderer> gpu_;
  std::array<pass_work, pass_names.size()> work_;
  std::vector<std::uint32_t> pixels_;
  job_thread loader_{"loader"};
  std::unique_ptr<job_thread> drawer_;
  std::deque<job_thread> workers_;
};

}  // namespace game
