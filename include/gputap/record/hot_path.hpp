// What a scope does inline. Anything unusual goes to the recorder: a first use, a full ring, the
// ring's wrap, a clock other than the CPU's. Also C++17.
#pragma once

#include <gputap/capture/event_word.hpp>
#include <gputap/record/abi.hpp>
#include <gputap/record/cpu.hpp>
#include <gputap/record/modules.hpp>

#define GPUTAP_DETAIL_LIKELY(condition) (__builtin_expect((condition) ? 1 : 0, 1) != 0)

namespace gputap {
inline namespace v1 {
namespace detail {

GPUTAP_DETAIL_LOCAL inline ring_head no_ring{run_state::closed, nullptr, nullptr, 0, nullptr};
GPUTAP_DETAIL_LOCAL inline __thread thread_slot this_thread{&no_ring, {}};

GPUTAP_DETAIL_HOT given_name constant_name(uint64_t& site, const char* text) noexcept {
  return {&site, text, __builtin_strlen(text)};
}

GPUTAP_DETAIL_HOT given_name dynamic_name(const char* text) noexcept {
  if (text == nullptr) text = "(null)";
  return {nullptr, text, __builtin_strlen(text)};
}

template <class Text>
GPUTAP_DETAIL_HOT auto dynamic_name(const Text& text) noexcept
    -> decltype(given_name{nullptr, text.data(), text.size()}) {
  return {nullptr, text.data(), text.size()};
}

GPUTAP_DETAIL_HOT scope_token begin_with(recorder_table* recorder,
                                         const given_name& name) noexcept {
  return recorder == nullptr ? scope_token{} : recorder->begin(recorder, &this_thread, &name);
}

GPUTAP_DETAIL_COLD scope_token begin_slowly(uint64_t& site, const char* text) noexcept {
  return begin_with(active_recorder(), constant_name(site, text));
}

GPUTAP_DETAIL_COLD void end_slowly(ring_head* ring, uint64_t key) noexcept {
  ring->recorder->end({ring, key});
}

GPUTAP_DETAIL_COLD scope_token next_stage_slowly(ring_head* ring, uint64_t key, uint64_t& site,
                                                 const char* text) noexcept {
  recorder_table* const recorder = active_recorder();
  if (recorder == nullptr) return {};
  const given_name name = constant_name(site, text);
  return recorder->next_stage(recorder, &this_thread, {ring, key}, &name);
}

// If this thread may write to the ring in that run, gives the place and the time, as a word.
GPUTAP_DETAIL_HOT bool reserve(const ring_head& ring, uint64_t state, uint64_t*& place,
                               uint64_t& time) noexcept {
  const bool owned = __atomic_load_n(&ring.owner, __ATOMIC_RELAXED) == with_thread(state);
  if (!GPUTAP_DETAIL_LIKELY(owned)) return false;
  place = ring.next;
  return GPUTAP_DETAIL_LIKELY(place < ring.limit) &&
         GPUTAP_DETAIL_LIKELY(word::encode_time(read_ticks(), ring.base, time));
}

GPUTAP_DETAIL_HOT void commit(ring_head& ring, uint64_t* next) noexcept {
  __atomic_store_n(&ring.next, next, __ATOMIC_RELEASE);
}

// An open scope, with its key already taken apart.
class open_scope {
 public:
  open_scope() = default;
  GPUTAP_DETAIL_HOT explicit open_scope(scope_token token) noexcept { adopt(token); }

  GPUTAP_DETAIL_HOT void begin(uint64_t& site, const char* text) noexcept {
    state_ = __atomic_load_n(&this_module.state, __ATOMIC_RELAXED);
    if (state_ == run_state::idle) return;
    ring_head& ring = *this_thread.ring;
    tag_ = __atomic_load_n(&site, __ATOMIC_RELAXED) - state_;
    uint64_t* place = nullptr;
    uint64_t time = 0;
    if (GPUTAP_DETAIL_LIKELY(tag_ < word::tag_limit) && reserve(ring, state_, place, time)) {
      place[0] = time + tag_;
      commit(ring, place + 1);
      ring_ = &ring;
    } else {
      adopt(begin_slowly(site, text));
    }
  }

  GPUTAP_DETAIL_HOT void end() const noexcept {
    if (ring_ == nullptr) return;
    uint64_t* place = nullptr;
    uint64_t time = 0;
    if (reserve(*ring_, state_, place, time)) {
      place[0] = time + tag_ + word::end;
      commit(*ring_, place + 1);
    } else {
      end_slowly(ring_, state_ + tag_);
    }
  }

  GPUTAP_DETAIL_HOT void next_stage(uint64_t& site, const char* text) noexcept {
    if (ring_ == nullptr) return begin(site, text);
    const uint64_t next_tag = __atomic_load_n(&site, __ATOMIC_RELAXED) - state_;
    uint64_t* place = nullptr;
    uint64_t time = 0;
    if (GPUTAP_DETAIL_LIKELY(next_tag < word::tag_limit) && reserve(*ring_, state_, place, time)) {
      place[0] = time + tag_ + word::end;
      place[1] = time + next_tag;
      commit(*ring_, place + 2);
      tag_ = next_tag;
    } else {
      adopt(next_stage_slowly(ring_, state_ + tag_, site, text));
    }
  }

  GPUTAP_DETAIL_HOT scope_token token() const noexcept { return {ring_, state_ + tag_}; }

 private:
  GPUTAP_DETAIL_HOT void adopt(scope_token token) noexcept {
    ring_ = token.ring;
    state_ = run_state::of(token.key);
    tag_ = token.key - state_;
  }

  ring_head* ring_ = nullptr;
  uint64_t state_ = 0;
  uint64_t tag_ = 0;
};

}  // namespace detail
}  // namespace v1
}  // namespace gputap
