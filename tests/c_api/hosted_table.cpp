// Modules of different releases meet through these layouts. A change here breaks every module that
// has been built, so entries may only be appended.
#include <gputap/hosted/table.hpp>

#include <type_traits>

#include "c_api/environment_rig.hpp"

namespace gputap::test {
namespace {

using detail::batch_fence;
using detail::error_receiver;
using detail::hosted_table;

// Each member is as large as a pointer.
#define FROZEN(type, index, member, ...)                             \
  static_assert(offsetof(type, member) == (index) * sizeof(void*) && \
                std::is_same_v<decltype(type::member), __VA_ARGS__>)

FROZEN(error_receiver, 0, receive,
       void (*)(void*, int, const char*, const char*, const char*) noexcept);
FROZEN(error_receiver, 1, context, void*);
static_assert(sizeof(error_receiver) == 2 * sizeof(void*));

FROZEN(batch_fence, 0, signaled, bool (*)(void*));
FROZEN(batch_fence, 1, destroy, void (*)(void*));
FROZEN(batch_fence, 2, context, void*);
static_assert(sizeof(batch_fence) == 3 * sizeof(void*));

FROZEN(hosted_table, 0, size, std::size_t);
FROZEN(hosted_table, 1, acquire, bool (*)(const error_receiver*) noexcept);
FROZEN(hosted_table, 2, release, void (*)() noexcept);
FROZEN(hosted_table, 3, arm_trace, void (*)(const error_receiver*) noexcept);
FROZEN(hosted_table, 4, follow_frame, bool (*)() noexcept);
FROZEN(hosted_table, 5, flag_batch, void (*)(const char*, const batch_fence*) noexcept);
FROZEN(hosted_table, 6, finish_trace, void (*)() noexcept);
FROZEN(hosted_table, 7, trace_object, void* (*)(std::uint64_t) noexcept);
FROZEN(hosted_table, 8, await_work, void (*)(const batch_fence*) noexcept);
FROZEN(hosted_table, 9, acquire_always, bool (*)(const error_receiver*) noexcept);

#undef FROZEN

TEST_CASE_FIXTURE(environment_rig, "the first module to record owns the table in every slot") {
  if (!in_own_process()) return;
  const loaded_driver earlier{SECOND_DRIVER};
  const loaded_driver owner{FIRST_DRIVER};
  CHECK(detail::find_hosted_table() == nullptr);
  REQUIRE(owner->start());
  REQUIRE(earlier->start());
  const hosted_table* const table = detail::find_hosted_table();
  REQUIRE(table != nullptr);
  CHECK(table->size == sizeof(hosted_table));
  Dl_info module{};
  REQUIRE(dladdr(table, &module) != 0);
  CHECK(std::string_view{module.dli_fname} == FIRST_DRIVER);
  int told = 0;
  detail::for_each_slot([&](const detail::module_slot& slot, const char* /*path*/) {
    told += slot.hosted == table ? 1 : 0;
  });
  CHECK(told == 3);
  owner->stop();
  earlier->stop();
}

}  // namespace
}  // namespace gputap::test
