// How a simulated GL context's jobs, stamps and sync objects reach the GPU, and when each stamp is
// taken. A command is held until its batch is sent, and arrives once the driver's thread, if there
// is one, has worked through all that came before.
#pragma once

#include <gputap/mock/timestamps.hpp>

#include "timeline.hpp"

#include <algorithm>
#include <deque>
#include <list>
#include <utility>

namespace gputap::inline v2::mock::internal {

// A place in the stream, which the GPU passes once it has arrived and the job has ended.
struct gl_position {
  fence job{};
  std::uint64_t arrives_ns = never;  // Until it is sent.
};

// Not thread-safe, but for `wait`. Call it without the machine's lock.
class gl_commands {
 public:
  struct taken_stamp {
    std::uint32_t name = 0;
    std::uint64_t serial = 0;
    std::uint64_t ns = 0;
  };

  gl_commands(const client& owner, gl_options options)
      : context_{owner.add_context()}, options_{std::move(options)} {
    if (options_.has_driver_thread) thread_ = time_->threads.add_driver_thread();
  }
  gl_commands(const gl_commands&) = delete;
  gl_commands& operator=(const gl_commands&) = delete;
  ~gl_commands() {
    send();
    if (thread_) time_->threads.remove_driver_thread(*thread_);
  }

  // Waiting for the job's fence calls `flush` while the job is held.
  fence submit(job_options job, std::function<void()> flush) {
    job.after.push_back(last_job_);
    auto done = std::make_shared<fence_state>();
    done->arrives_ns = never;
    done->is_spun_on = options_.waits_spin;
    done->flush = std::move(flush);
    auto after = states_of(time_, std::exchange(job.after, {}));
    held_jobs_.push_back({std::move(job), std::move(after), done});
    last_job_ = access::make<fence>(time_, std::move(done));
    give_to_thread(options_.driver_time_per_job);
    close_pairs(last_job_);
    if (!holds()) send();
    return last_job_;
  }

  void stamp(std::uint32_t name, std::uint64_t serial, bool is_begin) {
    if (!is_begin) close_pairs();
    const bool rides = options_.stamps_ride_with_jobs;
    stamps_.push_back({.name = name,
                       .serial = serial,
                       .at = {last_job_},
                       .ends_with_job = rides && !is_begin && !holds(),
                       .wants_job = rides && is_begin});
    if (!holds()) send();
  }

  // The sync object stays where it is until `drop_sync`.
  const gl_position& add_sync() {
    close_pairs();
    const gl_position& added = syncs_.emplace_back(gl_position{last_job_});
    if (!holds()) send();
    return added;
  }
  void drop_sync(const gl_position& sync) {
    syncs_.remove_if([&](const gl_position& each) { return &each == &sync; });
  }

  // Returns the end of the stream.
  gl_position flush() {
    close_pairs();
    return {last_job_, send()};
  }

  // False if there is no such thread.
  bool give_to_thread(std::chrono::nanoseconds work) {
    if (thread_) time_->threads.give_work(*thread_, time_->state->now_ns(), work);
    return thread_.has_value();
  }

  bool has_passed(const gl_position& place) const {
    return place.arrives_ns <= time_->state->now_ns() && place.job.signaled();
  }

  // Lets time pass until the GPU is past a place that has been sent.
  void wait(const gl_position& place) const {
    time_->wait_for_thread(place.arrives_ns);
    place.job.wait();
  }

  bool is_held(std::uint64_t serial) const {
    const auto found = std::ranges::find(stamps_, serial, &pending_stamp::serial);
    return found != stamps_.end() && found->at.arrives_ns == never;
  }

  // What the GPU must pass before the stamp can be read. Empty if that stamp is not pending.
  std::optional<gl_position> awaited_by(std::uint64_t serial) const {
    const auto found = std::ranges::find(stamps_, serial, &pending_stamp::serial);
    return found == stamps_.end() ? std::nullopt : std::optional{awaited_by(*found)};
  }

  // The oldest stamp that has not been given out, if the GPU has taken it.
  std::optional<taken_stamp> take_stamp() {
    if (stamps_.empty()) return std::nullopt;
    const pending_stamp& next = stamps_.front();
    if (next.wants_job || !has_passed(next.at) || !has_passed(awaited_by(next))) return {};
    last_stamp_ns_ = std::max({last_stamp_ns_, next.ends_with_job ? 0 : next.at.arrives_ns,
                               record_of(next.at.job).end_ns, record_of(next.carrier).start_ns});
    taken_stamp taken{next.name, next.serial, last_stamp_ns_};
    // Each tile replays the batch and writes its stamps again, so the last tile's remain.
    if (const std::uint64_t end_ns = record_of(next.batch_end).end_ns; end_ns > taken.ns) {
      taken.ns = end_ns - (end_ns - taken.ns) / options_.tiles;
    }
    stamps_.pop_front();
    return taken;
  }

 private:
  struct held_job {
    job_options job;  // With no fences, whose handles would keep the machine alive.
    std::vector<std::shared_ptr<fence_state>> after;
    std::shared_ptr<fence_state> done;
  };

  struct pending_stamp {
    std::uint32_t name = 0;
    std::uint64_t serial = 0;
    gl_position at{};
    bool ends_with_job = false;  // It is taken when the job ahead ends, however late it came.
    bool wants_job = false;
    fence carrier{};    // The job at whose start it is taken.
    fence batch_end{};  // The last job of its batch, where that is drawn in tiles.
  };

  static job_record record_of(const fence& done) { return done.job().value_or(job_record{}); }

  static gl_position awaited_by(const pending_stamp& stamp) {
    const fence& last = access::state_of(stamp.batch_end) ? stamp.batch_end : stamp.carrier;
    return {access::state_of(last) ? last : stamp.at.job, stamp.at.arrives_ns};
  }

  bool is_tiled() const { return options_.tiles > 1; }
  bool holds() const { return options_.holds_until_flush || is_tiled(); }

  void close_pairs(const fence& carrier = {}) {
    for (auto at = stamps_.rbegin(); at != stamps_.rend() && at->wants_job; ++at) {
      at->wants_job = false;
      at->carrier = carrier;
    }
  }

  // Sends all that is held, and returns when it arrives.
  std::uint64_t send() {
    const auto lock = time_->state->lock();
    const std::uint64_t now_ns = time_->state->time_ns;
    const std::uint64_t arrives_ns =
        thread_ ? time_->threads.give_work(*thread_, now_ns, {}) : now_ns;
    for (auto at = stamps_.rbegin(); at != stamps_.rend() && at->at.arrives_ns == never; ++at) {
      at->at.arrives_ns = arrives_ns;
      if (is_tiled() && !held_jobs_.empty()) at->batch_end = last_job_;
    }
    for (gl_position& sync : syncs_) sync.arrives_ns = std::min(sync.arrives_ns, arrives_ns);
    for (held_job& each : held_jobs_) {
      each.done->arrives_ns = arrives_ns;
      auto deliver = [on = access::state_of(context_), sent = std::move(each)] {
        on->client->gpu->submit(on, sent.job, sent.after, sent.done);
      };
      if (arrives_ns == now_ns) {
        deliver();
      } else {
        time_->state->at(arrives_ns, std::move(deliver));
      }
    }
    held_jobs_.clear();
    return arrives_ns;
  }

  context context_;
  gl_options options_;
  std::shared_ptr<timeline> time_ = access::timeline_of(context_);
  std::optional<std::int32_t> thread_;

  fence last_job_;
  std::vector<held_job> held_jobs_;
  std::deque<pending_stamp> stamps_;  // Those not yet taken, in order.
  std::list<gl_position> syncs_;
  std::uint64_t last_stamp_ns_ = time_->state->now_ns();
};

}  // namespace gputap::inline v2::mock::internal
