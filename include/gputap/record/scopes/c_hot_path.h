// What a scope does inline, in C: abi.hpp, cpu.hpp and hot_path.hpp once more, with the same
// instructions. c/scopes.hpp checks these layouts against theirs, and has the slow paths.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Each module has its own copy of every function, since each has its own slots.
#ifdef __cplusplus
#define GPUTAP_DETAIL_C_API extern "C" __attribute__((visibility("hidden")))
#else
#define GPUTAP_DETAIL_C_API extern __attribute__((visibility("hidden"), nothrow))
#endif

struct gputap_detail_ring {
  uint64_t owner;
  uint64_t* next;
  uint64_t* limit;
  uint32_t epoch;
  void* recorder;
};

struct gputap_detail_thread {
  struct gputap_detail_ring* ring;
  char name[64];
};

struct gputap_detail_module {
  uint64_t state;
  void* recorder;
  uint32_t last_session;
  uint32_t claimed;
  const void* hosted;
};

struct gputap_detail_site {
  uint64_t state;
  uint32_t tag;
};

struct gputap_detail_origin {
  const char* file;
  uint32_t line;
  uint32_t role;
};

struct gputap_detail_token {
  struct gputap_detail_ring* ring;
  uint64_t key;
};

enum { gputap_detail_idle = 0, gputap_detail_end_kind = 1 };

GPUTAP_DETAIL_C_API __attribute__((cold)) struct gputap_detail_token gputap_detail_begin_slowly(
    struct gputap_detail_site* site, const char* text, const char* file, uint32_t line,
    uint32_t role);
GPUTAP_DETAIL_C_API __attribute__((cold)) void gputap_detail_end_slowly(
    struct gputap_detail_ring* ring, uint64_t state, uint32_t offset);
GPUTAP_DETAIL_C_API bool gputap_detail_find_session(void);
GPUTAP_DETAIL_C_API void gputap_detail_mark(struct gputap_detail_site* site, const char* text,
                                            struct gputap_detail_origin origin);
GPUTAP_DETAIL_C_API void gputap_detail_plot(struct gputap_detail_site* site, const char* text,
                                            struct gputap_detail_origin origin, double value);
GPUTAP_DETAIL_C_API void gputap_detail_name_thread(const char* text);

#ifndef __cplusplus

#define GPUTAP_DETAIL_C_HOT static inline __attribute__((always_inline, unused))

// The implementation's `this_module` and `this_thread`.
extern __attribute__((visibility("hidden"))) struct gputap_detail_module gputap_slot_v2;
extern __attribute__((visibility("hidden"))) __thread struct gputap_detail_thread gputap_thread_v2;

// An open scope, with its key already taken apart.
struct gputap_detail_scope {
  struct gputap_detail_ring* ring;
  uint64_t state;
  uint32_t begun_at;
};

GPUTAP_DETAIL_C_HOT bool gputap_detail_is_idle(void) {
  return __atomic_load_n(&gputap_slot_v2.state, __ATOMIC_RELAXED) == gputap_detail_idle;
}

GPUTAP_DETAIL_C_HOT bool gputap_detail_is_recording(void) {
  return !gputap_detail_is_idle() && gputap_detail_find_session();
}

#if (defined(__x86_64__) && defined(__LP64__)) || defined(__aarch64__)

// If this thread may write to the ring in that session, appends one word, and gives its offset.
GPUTAP_DETAIL_C_HOT bool gputap_detail_write(struct gputap_detail_ring* ring, uint64_t state,
                                             uint32_t tag, uint32_t* written_at) {
  uint64_t owner = __atomic_load_n(&ring->owner, __ATOMIC_RELAXED);
#ifdef __x86_64__
  __asm__ volatile("xor{q %%fs:0, %0| %0, qword ptr fs:[0]}" : "+r"(owner) : : "cc");
#else
  uint64_t thread = 0;
  __asm__ volatile("mrs %0, tpidr_el0" : "=r"(thread));
  owner ^= thread;
#endif
  if (__builtin_expect(owner != state, 0)) return false;
  uint64_t* const next = ring->next;
  if (__builtin_expect(next >= ring->limit, 0)) return false;

#ifdef __x86_64__
  uint32_t low = 0;
  uint32_t high = 0;
  __asm__ volatile("rdtsc" : "=a"(low), "=d"(high));
#else
  uint64_t ticks = 0;
  __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
  const uint32_t low = (uint32_t)ticks;
  const uint32_t high = (uint32_t)(ticks >> 32);
#endif
  if (__builtin_expect(high != ring->epoch, 0)) return false;

  typedef volatile uint32_t __attribute__((may_alias)) half;
  ((half*)next)[0] = tag;
  ((half*)next)[1] = low;
  __atomic_store_n(&ring->next, next + 1, __ATOMIC_RELEASE);
  *written_at = (uint32_t)(uintptr_t)next;
  return true;
}

#else

// On other CPUs every scope goes through the recorder.
GPUTAP_DETAIL_C_HOT bool gputap_detail_write(struct gputap_detail_ring* ring, uint64_t state,
                                             uint32_t tag, uint32_t* written_at) {
  (void)ring, (void)state, (void)tag, (void)written_at;
  return false;
}

#endif

GPUTAP_DETAIL_C_HOT struct gputap_detail_scope gputap_detail_begin(
    struct gputap_detail_site* site, const char* text, struct gputap_detail_origin origin) {
  struct gputap_detail_scope scope = {NULL, 0, 0};
  if (gputap_detail_is_idle()) return scope;
  scope.ring = gputap_thread_v2.ring;
  if (scope.ring == NULL) __builtin_unreachable();
  scope.state = __atomic_load_n(&site->state, __ATOMIC_ACQUIRE);
  const uint32_t tag = __atomic_load_n(&site->tag, __ATOMIC_RELAXED);
  if (!gputap_detail_write(scope.ring, scope.state, tag, &scope.begun_at)) {
    const struct gputap_detail_token token =
        gputap_detail_begin_slowly(site, text, origin.file, origin.line, origin.role);
    scope.ring = token.ring;
    scope.state = token.key >> 32 << 32;
    scope.begun_at = (uint32_t)token.key;
  }
  return scope;
}

GPUTAP_DETAIL_C_HOT void gputap_detail_end(const struct gputap_detail_scope* scope) {
  if (scope->ring == NULL) return;
  const uint32_t tag = scope->begun_at + gputap_detail_end_kind;
  uint32_t ended_at = 0;
  if (!gputap_detail_write(scope->ring, scope->state, tag, &ended_at)) {
    gputap_detail_end_slowly(scope->ring, scope->state, scope->begun_at);
  }
}

#endif
