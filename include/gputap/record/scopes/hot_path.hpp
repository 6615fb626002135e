// What a scope does inline. Anything unusual goes to the recorder: a first use, a full ring, the
// ring's wrap, a clock other than the CPU's. Also C++17.
#pragma once

#include <gputap/capture/event_word.hpp>
#include <gputap/record/scopes/abi.hpp>
#include <gputap/record/scopes/cpu.hpp>
#include <gputap/record/scopes/modules.hpp>

#define GPUTAP_DETAIL_LIKELY(condition) (__builtin_expect((condition) ? 1 : 0, 1) != 0)

namespace gputap {
inline namespace v2 {
namespace detail {

GPUTAP_DETAIL_LOCAL inline ring_head no_ring{session_state::closed, nullptr, nullptr, 0, nullptr};
GPUTAP_DETAIL_LOCAL inline __thread thread_slot this_thread __asm__("gputap_thread_v2") = {&no_ring,
                                                                                           {}};

GPUTAP_DETAIL_HOT given_name constant_name(name_site& site, const char* text,
                                           name_origin origin) noexcept {
  return {&site, text, __builtin_strlen(text), origin};
}

GPUTAP_DETAIL_HOT given_name dynamic_name(const char* text) noexcept {
  if (text == nullptr) text = "(null)";
  return {nullptr, text, __builtin_strlen(text), {}};
}

template <class Text>
GPUTAP_DETAIL_HOT auto dynamic_name(const Text& text) noexcept
    -> decltype(given_name{nullptr, text.data(), text.size(), {}}) {
  return {nullptr, text.data(), text.size(), {}};
}

GPUTAP_DETAIL_HOT scope_token begin_with(recorder_table* recorder,
                                         const given_name& name) noexcept {
  return recorder == nullptr ? scope_token{} : recorder->begin(recorder, &this_thread, &name);
}

// It takes the origin in parts, since GCC would load a whole one on the fast path too.
GPUTAP_DETAIL_COLD scope_token begin_slowly(name_site& site, const char* text, const char* file,
                                            uint32_t line, uint32_t role) noexcept {
  return begin_with(active_recorder(), constant_name(site, text, {file, line, role}));
}

GPUTAP_DETAIL_COLD void end_slowly(ring_head* ring, uint64_t state, uint32_t offset) noexcept {
  ring->recorder->end({ring, state + offset});
}

GPUTAP_DETAIL_COLD scope_token next_stage_slowly(ring_head* ring, uint64_t key, name_site& site,
                                                 const char* text, name_origin origin) noexcept {
  recorder_table* const recorder = active_recorder();
  if (recorder == nullptr) return {};
  const given_name name = constant_name(site, text, origin);
  return recorder->next_stage(recorder, &this_thread, {ring, key}, &name);
}

// If this thread may write to the ring in that session, gives where and the time.
GPUTAP_DETAIL_HOT bool reserve(const ring_head& ring, uint64_t state, uint64_t*& next,
                               uint32_t& time) noexcept {
  const bool owned = with_thread(__atomic_load_n(&ring.owner, __ATOMIC_RELAXED)) == state;
  if (!GPUTAP_DETAIL_LIKELY(owned)) return false;
  next = ring.next;
  if (!GPUTAP_DETAIL_LIKELY(next < ring.limit)) return false;
  const tick_halves now = read_tick_halves();
  time = now.low;
  return GPUTAP_DETAIL_LIKELY(now.high == ring.epoch);
}

// Two stores are cheaper than joining the halves, which `volatile` keeps the compiler from doing.
GPUTAP_DETAIL_HOT void put(uint64_t* next, uint32_t tag, uint32_t time) noexcept {
  typedef volatile uint32_t __attribute__((may_alias)) half;
  reinterpret_cast<half*>(next)[0] = tag;
  reinterpret_cast<half*>(next)[1] = time;
}

GPUTAP_DETAIL_HOT void commit(ring_head& ring, uint64_t* next) noexcept {
  __atomic_store_n(&ring.next, next, __ATOMIC_RELEASE);
}

// An open scope, with its key already taken apart.
class open_scope {
 public:
  open_scope() = default;
  GPUTAP_DETAIL_HOT explicit open_scope(scope_token token) noexcept { adopt(token); }

  GPUTAP_DETAIL_HOT void begin(name_site& site, const char* text, name_origin origin) noexcept {
    if (__atomic_load_n(&this_module.state, __ATOMIC_RELAXED) == session_state::idle) return;
    ring_head& ring = *this_thread.ring;
    state_ = __atomic_load_n(&site.state, __ATOMIC_ACQUIRE);
    const uint32_t tag = __atomic_load_n(&site.tag, __ATOMIC_RELAXED);
    uint64_t* next = nullptr;
    uint32_t time = 0;
    if (reserve(ring, state_, next, time)) {
      put(next, tag, time);
      commit(ring, next + 1);
      begun_at_ = word::offset_of(next);
      ring_ = &ring;
    } else {
      adopt(begin_slowly(site, text, origin.file, origin.line, origin.role));
    }
  }

  GPUTAP_DETAIL_HOT void end() const noexcept {
    if (ring_ == nullptr) return;
    uint64_t* next = nullptr;
    uint32_t time = 0;
    if (reserve(*ring_, state_, next, time)) {
      put(next, begun_at_ + word::end, time);
      commit(*ring_, next + 1);
    } else {
      end_slowly(ring_, state_, begun_at_);
    }
  }

  GPUTAP_DETAIL_HOT void next_stage(name_site& site, const char* text,
                                    name_origin origin) noexcept {
    if (ring_ == nullptr) return begin(site, text, origin);
    const bool is_named = __atomic_load_n(&site.state, __ATOMIC_ACQUIRE) == state_;
    const uint32_t next_tag = __atomic_load_n(&site.tag, __ATOMIC_RELAXED);
    uint64_t* next = nullptr;
    uint32_t time = 0;
    if (GPUTAP_DETAIL_LIKELY(is_named) && reserve(*ring_, state_, next, time)) {
      put(next, begun_at_ + word::end, time);
      put(next + 1, next_tag, time);
      commit(*ring_, next + 2);
      begun_at_ = word::offset_of(next + 1);
    } else {
      adopt(next_stage_slowly(ring_, state_ + begun_at_, site, text, origin));
    }
  }

  GPUTAP_DETAIL_HOT scope_token token() const noexcept { return {ring_, state_ + begun_at_}; }

 private:
  GPUTAP_DETAIL_HOT void adopt(scope_token token) noexcept {
    ring_ = token.ring;
    state_ = session_state::of(token.key);
    begun_at_ = word::low_half(token.key);
  }

  ring_head* ring_ = nullptr;
  uint64_t state_ = 0;
  uint32_t begun_at_ = 0;
};

}  // namespace detail
}  // namespace v2
}  // namespace gputap
