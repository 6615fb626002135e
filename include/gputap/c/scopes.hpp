// The slow paths of C's scopes. Using the two slots here is also what emits them for C to link to.
#pragma once

#include <gputap/gputap.h>

#include <bit>

namespace gputap::inline v2::detail {

#define GPUTAP_DETAIL_SAME_FIELD(c_type, type, field)               \
  static_assert(sizeof(c_type) == sizeof(type) &&                   \
                offsetof(c_type, field) == offsetof(type, field) && \
                sizeof(decltype(c_type::field)) == sizeof(decltype(type::field)))

// NOLINTBEGIN(bugprone-sizeof-expression): some fields are pointers.
GPUTAP_DETAIL_SAME_FIELD(gputap_detail_ring, ring_head, owner);
GPUTAP_DETAIL_SAME_FIELD(gputap_detail_ring, ring_head, next);
GPUTAP_DETAIL_SAME_FIELD(gputap_detail_ring, ring_head, limit);
GPUTAP_DETAIL_SAME_FIELD(gputap_detail_ring, ring_head, epoch);
GPUTAP_DETAIL_SAME_FIELD(gputap_detail_thread, thread_slot, ring);
GPUTAP_DETAIL_SAME_FIELD(gputap_detail_module, module_slot, state);
GPUTAP_DETAIL_SAME_FIELD(gputap_detail_site, name_site, state);
GPUTAP_DETAIL_SAME_FIELD(gputap_detail_site, name_site, tag);
GPUTAP_DETAIL_SAME_FIELD(gputap_detail_origin, name_origin, file);
GPUTAP_DETAIL_SAME_FIELD(gputap_detail_origin, name_origin, line);
GPUTAP_DETAIL_SAME_FIELD(gputap_detail_origin, name_origin, role);
GPUTAP_DETAIL_SAME_FIELD(gputap_detail_token, scope_token, ring);
GPUTAP_DETAIL_SAME_FIELD(gputap_detail_token, scope_token, key);
// NOLINTEND(bugprone-sizeof-expression)
static_assert(alignof(gputap_detail_site) == alignof(name_site));
static_assert(gputap_detail_idle == session_state::idle && gputap_detail_end_kind == word::end);
static_assert(gputap_detail_role_gpu_wait == static_cast<int>(scope_role::gpu_wait) &&
              gputap_detail_role_sleep == static_cast<int>(scope_role::sleep));

#undef GPUTAP_DETAIL_SAME_FIELD

inline name_site& from_c(gputap_detail_site* site) noexcept {
  return *reinterpret_cast<name_site*>(site);
}

inline name_origin from_c(gputap_detail_origin origin) noexcept {
  return std::bit_cast<name_origin>(origin);
}

inline scope_token from_c(gputap_detail_token token) noexcept {
  return std::bit_cast<scope_token>(token);
}

inline gputap_detail_token to_c(scope_token token) noexcept {
  return std::bit_cast<gputap_detail_token>(token);
}

// NOLINTBEGIN(misc-definitions-in-headers): one file of each module includes this.

extern "C" gputap_detail_token gputap_detail_begin_slowly(gputap_detail_site* site,
                                                          const char* text, const char* file,
                                                          uint32_t line, uint32_t role) {
  return to_c(begin_slowly(from_c(site), text, file, line, role));
}

extern "C" void gputap_detail_end_slowly(gputap_detail_ring* ring, uint64_t state,
                                         uint32_t offset) {
  end_slowly(reinterpret_cast<ring_head*>(ring), state, offset);
}

extern "C" bool gputap_detail_find_session() { return active_recorder() != nullptr; }

extern "C" void gputap_detail_mark(gputap_detail_site* site, const char* text,
                                   gputap_detail_origin origin) {
  if (recorder_table* const recorder = active_recorder()) {
    mark(recorder, constant_name(from_c(site), text, from_c(origin)));
  }
}

extern "C" void gputap_detail_plot(gputap_detail_site* site, const char* text,
                                   gputap_detail_origin origin, double value) {
  if (recorder_table* const recorder = active_recorder()) {
    plot(recorder, constant_name(from_c(site), text, from_c(origin)), value);
  }
}

extern "C" void gputap_detail_name_thread(const char* text) { name_thread(dynamic_name(text)); }

extern "C" gputap_scope gputap_begin_scope(const char* name) {
  recorder_table* const recorder = active_recorder();
  if (recorder == nullptr) return {};
  return {to_c(begin_with(recorder, dynamic_name(name)))};
}

extern "C" void gputap_end_scope(gputap_scope scope) { open_scope{from_c(scope.detail)}.end(); }

// NOLINTEND(misc-definitions-in-headers)

}  // namespace gputap::inline v2::detail
