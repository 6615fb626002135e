// The recorder's side of the table that scopes call.
#pragma once

#include <gputap/os/speed_probe.hpp>
#include <gputap/record/rings/gpu_entry_points.hpp>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail::entry {

// Stands for the offset of a frame whose begin was dropped. Real offsets are multiples of 4.
inline constexpr std::uint32_t dropped_frame = 2;

// Null for a scope of an earlier session, and for one that began on another thread.
inline pooled_ring* callers_ring(scope_token scope) noexcept {
  auto* const ring = static_cast<pooled_ring*>(scope.ring);
  return ring->is_callers(session_state::of(scope.key)) ? ring : nullptr;
}

inline void end_as(scope_token scope, importance rank) noexcept {
  const reentry_guard guard;
  if (pooled_ring* const ring = callers_ring(scope)) {
    ring->write_end(ring->ticks(), word::low_half(scope.key), rank);
  } else if (!guard.is_reentry()) {
    self(scope.ring->recorder)
        .note_end_elsewhere(*static_cast<pooled_ring*>(scope.ring), scope.key);
  }
}

inline void end(scope_token scope) noexcept { end_as(scope, importance::outer); }

inline scope_token next_stage(recorder_table* table, thread_slot* slot, scope_token previous,
                              const given_name* name) noexcept {
  scope_token next{};
  with_name(table, slot, name, lost_item::scope, [&](pooled_ring& ring, std::uint64_t key) {
    const std::uint64_t now = ring.ticks();
    if (previous.ring == &ring && callers_ring(previous) != nullptr) {
      ring.write_end(now, word::low_half(std::exchange(previous, {}).key));
    }
    if (const auto offset = ring.write(lost_item::scope, now, word::low_half(key))) {
      next = {&ring, session_state::of(key) + *offset};
    }
  });
  if (previous.ring != nullptr) previous.ring->recorder->end(previous);
  return next;
}

inline scope_token begin(recorder_table* table, thread_slot* slot,
                         const given_name* name) noexcept {
  return next_stage(table, slot, {}, name);
}

// A core's clock speed wanders by several percent, so comparing CPU times takes a measure of it.
inline void probe_speed_if_due(pooled_ring& ring) noexcept {
  constexpr double period_ns = 10e6;
  const tick_clock& clock = *ring.memory()->clock;
  if (!has_speed_probe || !clock.is_cpu_counter() ||
      !ring.beat().claim_probe(static_cast<std::uint64_t>(period_ns / clock.ns_per_tick())))
    return;
  // The first round only warms the caches, whose state depends on what the app has just done.
  speed_probe_body probe;
  std::uint64_t end_ticks = ring.ticks();
  for (int round = 0; round < 2; ++round) {
    probe.begin_ticks = end_ticks;
    run_speed_probe();
    end_ticks = ring.ticks();
  }
  ring.write_record_if_room(end_ticks, probe);
}

inline scope_token begin_frame(recorder_table* table, thread_slot* slot,
                               const given_stream* stream) noexcept {
  scope_token frame{};
  with_ring(self(table), *slot, lost_item::frame, [&](std::uint64_t state, pooled_ring& ring) {
    if (ring.open_frame.load(std::memory_order_relaxed) != 0) return;
    frame_body body;
    if (stream != nullptr) {
      const std::optional<std::uint64_t> key = self(table).key_for(state, ring, stream->name);
      if (!key) return;
      body.stream_site = word::site_of(*key);
      body.stream_kind = stream->kind;
    }
    body.number = self(table).next_frame().value_or(0);
    if (body.number == 0) return;
    ring.open_frame.store(body.number, std::memory_order_relaxed);
    probe_speed_if_due(ring);
    const thread_times times = ring.times();
    body.running = stored_time(times.running_ns);
    body.run_queue = stored_time(times.run_queue_ns);
    const std::uint64_t now = ring.ticks();
    ring.beat().note_frame(now);
    if (!is_presented(static_cast<frame_stream_kind>(body.stream_kind)))
      ring.beat().note_thread(&ring);
    const auto offset = ring.write_record(lost_item::frame, now, body);
    frame = {&ring, state + offset.value_or(dropped_frame)};
  });
  return frame;
}

// Where frames hop between threads, the next boundary does not tell how this one's thread fared.
inline void note_times_at_end(scope_token frame) noexcept {
  const reentry_guard guard;
  pooled_ring* const ring = callers_ring(frame);
  if (ring == nullptr || guard.is_reentry() || !ring->beat().hops()) return;
  const thread_times times = ring->times();
  ring->write_record_if_room(ring->ticks(), frame_end_body{stored_time(times.running_ns),
                                                           stored_time(times.run_queue_ns)});
}

inline void end_frame(scope_token frame) noexcept {
  if (self(frame.ring->recorder).state() != session_state::of(frame.key)) return;
  static_cast<pooled_ring*>(frame.ring)->open_frame.store(0, std::memory_order_relaxed);
  if (word::low_half(frame.key) == dropped_frame) return;
  note_times_at_end(frame);
  end_as(frame, importance::frame);
}

inline void mark(recorder_table* table, thread_slot* slot, const given_name* name) noexcept {
  with_name(table, slot, name, lost_item::mark, [](pooled_ring& ring, std::uint64_t key) {
    ring.write(lost_item::mark, ring.ticks(), word::low_half(key) + word::mark);
  });
}

inline void plot(recorder_table* table, thread_slot* slot, const given_name* name,
                 double value) noexcept {
  with_name(table, slot, name, lost_item::plot, [&](pooled_ring& ring, std::uint64_t key) {
    ring.write_record(lost_item::plot, ring.ticks(), plot_body{word::site_of(key), value});
  });
}

inline void name_thread(recorder_table* table, thread_slot* slot) noexcept {
  with_ring(self(table), *slot, std::nullopt, [&](std::uint64_t state, pooled_ring& ring) {
    self(table).name_thread(state, ring, *slot);
  });
}

inline void measure(recorder_table* table, scope_token scope, const char* counters,
                    std::size_t counters_size, const void* values,
                    std::size_t values_size) noexcept {
  pooled_ring* const ring = callers_ring(scope);
  const reentry_guard guard;
  if (ring == nullptr || values_size == 0 || guard.is_reentry()) return;
  if (counters == nullptr) return self(table).count_ringless(lost_item::measurement);
  const std::size_t length = 1 + values_size / sizeof(std::uint64_t);
  if (length >= word::length_limit || counters_size > largest_chunk) {
    return ring->count_dropped(lost_item::measurement);
  }
  try {
    const auto set =
        self(table).counter_set(session_state::of(scope.key), {counters, counters_size});
    if (!set) return;
    std::vector<std::uint64_t> body(length);
    body[0] = words_of(measurement_body{*set, word::low_half(scope.key)})[0];
    std::memcpy(&body[1], values, (length - 1) * sizeof(std::uint64_t));
    ring->write(lost_item::measurement, ring->ticks(),
                word::long_tag(measurement_body::type, static_cast<std::uint32_t>(length)), body);
  } catch (const std::bad_alloc&) {
    self(table).count_ringless(lost_item::measurement);
  }
}

inline std::uint64_t current_frame(recorder_table* table) noexcept {
  const recorder& owner = self(table);
  const std::uint64_t state = owner.state();
  if (state == session_state::idle) return 0;
  const pooled_ring* const ring = owner.held_ring();
  const std::uint64_t open = ring != nullptr && ring->is_callers(state)
                                 ? ring->open_frame.load(std::memory_order_relaxed)
                                 : 0;
  return open != 0 ? open : owner.latest_frame();
}

inline void one_shot(recorder_table* table, const char* counters, std::size_t counters_size,
                     const char* trace, std::size_t trace_size) noexcept {
  constexpr std::size_t part_size = std::size_t{1} << 20;
  const reentry_guard guard;
  try {
    std::vector<queued_chunk> parts;
    for (std::size_t at = 0; at < trace_size; at += part_size) {
      parts.push_back(
          {chunk_type::one_shot_part, 0, {trace + at, std::min(part_size, trace_size - at)}});
    }
    self(table).add_one_shot({counters, counters_size}, std::move(parts));
  } catch (const std::bad_alloc&) {
    self(table).count_ringless(lost_item::measurement);
  }
}

inline std::uint64_t read_clock(recorder_table* table, thread_slot* slot) noexcept {
  std::uint64_t now = 0;
  with_ring(self(table), *slot, std::nullopt,
            [&](std::uint64_t /*state*/, pooled_ring& ring) { now = ring.now_ns(); });
  return now;
}

inline void give_sample(recorder_table* table, const char* counters, std::size_t counters_size,
                        const std::uint64_t* values, std::size_t count) noexcept {
  const reentry_guard guard;
  try {
    if (!guard.is_reentry()) self(table).add_sample({counters, counters_size}, {values, count});
  } catch (const std::bad_alloc&) {
    self(table).count_ringless(lost_item::measurement);
  }
}

inline void add_records(recorder_table* table, std::uint32_t type, const char* records,
                        std::size_t size) noexcept {
  const reentry_guard guard;
  try {
    if (!guard.is_reentry()) self(table).add_records(chunk_type{type}, {records, size});
  } catch (const std::bad_alloc&) {
    self(table).count_ringless(lost_item::measurement);
  }
}

inline void trigger(recorder_table* table) noexcept { self(table).was_triggered = true; }

inline void extend_scope(recorder_table* table, thread_slot* slot, const given_name* name,
                         std::uint64_t length_ns) noexcept {
  with_name(table, slot, name, lost_item::scope, [&](pooled_ring& ring, std::uint64_t key) {
    ring.extend_scope(word::low_half(key), length_ns);
  });
}

inline void alert(recorder_table* table) noexcept { self(table).alert(); }

inline bool attach_tap(recorder_table* table, chunk_tap* tap) noexcept {
  return tap->format == capture_version && self(table).taps.attach(*tap);
}

inline void detach_tap(recorder_table* table, chunk_tap* tap) noexcept {
  self(table).taps.detach(*tap);
}

inline recorder_table table() noexcept {
  return {sizeof(recorder_table),
          begin,
          end,
          next_stage,
          begin_frame,
          end_frame,
          mark,
          plot,
          name_thread,
          measure,
          current_frame,
          one_shot,
          issue_span,
          finish_span,
          read_clock,
          give_sample,
          add_records,
          trigger,
          extend_scope,
          alert,
          finish_measured_span,
          add_passes,
          attach_tap,
          detach_tap};
}

}  // namespace gputap::inline v2::detail::entry
#pragma GCC visibility pop
