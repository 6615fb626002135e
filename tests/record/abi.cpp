// Holds version 2 of the module ABI still. Modules of different releases share these layouts, so
// nothing here may change but to append to the table. See record/scopes/abi.hpp.
#include "record/rig.hpp"

#include <gputap/capture/ring_records.hpp>

#include <cstddef>

namespace gputap::test {
namespace {
namespace abi_2 {

using namespace detail;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using text = const char*;
using size = std::size_t;
using table = recorder_table;

template <class Type, class Frozen>
constexpr bool has_shape = sizeof(Type) == sizeof(Frozen) && alignof(Type) == alignof(Frozen);

// The member has the type and the offset that it has in the frozen copy.
#define SAME(type, member)                                                  \
  static_assert(has_shape<type, frozen::type> &&                            \
                offsetof(type, member) == offsetof(frozen::type, member) && \
                std::is_same_v<decltype(type::member), decltype(frozen::type::member)>)

namespace frozen {
// clang-format off
struct ring_head { u64 owner; u64* next; u64* limit; u32 epoch; table* recorder; };
struct thread_slot { detail::ring_head* ring; char name[64]; };
struct scope_token { detail::ring_head* ring; u64 key; };
struct name_site { u64 state; u32 tag; };
struct name_origin { const char* file; u32 line; u32 role; };
struct given_name { detail::name_site* site; const char* text; std::size_t size; detail::name_origin origin; };
struct given_stream { detail::given_name name; u32 kind; };
struct span_token { u64 state, id, frame, issued_ticks, issued_ns; u32 name, queue; };
struct span_result { u64 begin_ns, end_ns; u32 failure, flags; };
struct given_pass { text name; size name_size; u64 begin_ns, end_ns; u32 depth, flags, known; bool is_timed; u64 counts[4]; };
struct given_passes { const detail::given_pass* passes; size count; text counters; size counters_size; u64 untimed, ignored_labels; };
struct chunk_tap { u64 (*take)(detail::chunk_tap*, text, size) noexcept; u64 session; u32 format; };
struct module_slot { u64 state; table* recorder; u32 last_session, claimed; const hosted_table* hosted; };
}  // namespace frozen

SAME(ring_head, owner); SAME(ring_head, next); SAME(ring_head, limit); SAME(ring_head, epoch);
SAME(ring_head, recorder);
SAME(thread_slot, ring); SAME(thread_slot, name);
SAME(scope_token, ring); SAME(scope_token, key);
SAME(name_site, state); SAME(name_site, tag);
SAME(name_origin, file); SAME(name_origin, line); SAME(name_origin, role);
SAME(given_name, site); SAME(given_name, text); SAME(given_name, size); SAME(given_name, origin);
SAME(given_stream, name); SAME(given_stream, kind);
SAME(span_token, state); SAME(span_token, id); SAME(span_token, frame);
SAME(span_token, issued_ticks); SAME(span_token, issued_ns); SAME(span_token, name);
SAME(span_token, queue);
SAME(span_result, begin_ns); SAME(span_result, end_ns); SAME(span_result, failure);
SAME(span_result, flags);
SAME(given_pass, name); SAME(given_pass, name_size); SAME(given_pass, begin_ns); SAME(given_pass, end_ns);
SAME(given_pass, depth); SAME(given_pass, flags); SAME(given_pass, known); SAME(given_pass, is_timed);
SAME(given_pass, counts);
SAME(given_passes, passes); SAME(given_passes, count); SAME(given_passes, counters);
SAME(given_passes, counters_size); SAME(given_passes, untimed); SAME(given_passes, ignored_labels);
SAME(chunk_tap, take); SAME(chunk_tap, session); SAME(chunk_tap, format);
SAME(module_slot, state); SAME(module_slot, recorder); SAME(module_slot, last_session);
SAME(module_slot, claimed); SAME(module_slot, hosted);
// clang-format on
#undef SAME

#define ENTRY(position, member, ...)                           \
  static_assert(                                               \
      offsetof(table, member) == (position) * sizeof(void*) && \
      std::is_same_v<decltype(*table::member), std::add_lvalue_reference_t<__VA_ARGS__ noexcept>>)

static_assert(offsetof(table, size) == 0);
ENTRY(1, begin, scope_token(table*, thread_slot*, const given_name*));
ENTRY(2, end, void(scope_token));
ENTRY(3, next_stage, scope_token(table*, thread_slot*, scope_token, const given_name*));
ENTRY(4, begin_frame, scope_token(table*, thread_slot*, const given_stream*));
ENTRY(5, end_frame, void(scope_token));
ENTRY(6, mark, void(table*, thread_slot*, const given_name*));
ENTRY(7, plot, void(table*, thread_slot*, const given_name*, double));
ENTRY(8, name_thread, void(table*, thread_slot*));
ENTRY(9, measure, void(table*, scope_token, text, size, const void*, size));
ENTRY(10, current_frame, u64(table*));
ENTRY(11, one_shot, void(table*, text, size, text, size));
ENTRY(12, issue_span,
      void(table*, thread_slot*, const given_name*, const given_name*, u64, span_token*));
ENTRY(13, finish_span, void(table*, thread_slot*, const span_token*, const span_result*));
ENTRY(14, read_clock, u64(table*, thread_slot*));
ENTRY(15, give_sample, void(table*, text, size, const u64*, size));
ENTRY(16, add_records, void(table*, u32, text, size));
ENTRY(17, trigger, void(table*));
ENTRY(18, extend_scope, void(table*, thread_slot*, const given_name*, u64));
ENTRY(19, alert, void(table*));
ENTRY(20, finish_measured_span,
      void(table*, thread_slot*, const span_token*, const span_result*, text, size, const void*,
           size));
ENTRY(21, add_passes, void(table*, thread_slot*, const span_token*, const given_passes*));
ENTRY(22, attach_tap, bool(table*, chunk_tap*));
ENTRY(23, detach_tap, void(table*, chunk_tap*));
#undef ENTRY

static_assert(session_state::idle == 0 && session_state::unknown == u64{1} << 61 &&
              session_state::closed == u64{1} << 62 && session_state::running == u64{1} << 63);
static_assert(word::begin == 0 && word::end == 1 && word::mark == 2 && word::site_shift == 2);
static_assert(span_flag::roughly_placed == 1 && span_flag::whole_frame == 2 &&
              span_flag::in_software == 4 && span_flag::wrapper == 8 &&
              span_flag::may_hold_idle == 16 && span_flag::named_by_app == 32 &&
              span_flag::group == 64);
static_assert(static_cast<int>(scope_role::present) == 2 &&
              static_cast<int>(scope_role::sleep) == 9 &&
              static_cast<int>(frame_stream_kind::swapchain) == 3);
static_assert(std::is_same_v<gputap::v2::frame_id, frame_id>);

TEST_CASE("a module advertises its slot in a note of type 3") {
  const std::string program = read_file("/proc/self/exe");
  const std::array<u32, 3> head{7, 4, 3};
  std::string note{bytes_of(head)};
  note += std::string_view{"gputap\0\0", 8};
  CHECK(program.find(note) != std::string::npos);
  bool is_found = false;
  for_each_slot([&](const module_slot& slot, text /*path*/) { is_found |= &slot == &this_module; });
  CHECK(is_found);
}

}  // namespace abi_2
}  // namespace
}  // namespace gputap::test
