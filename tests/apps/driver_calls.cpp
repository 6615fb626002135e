// The driver calls of an app on Mesa, and the sizes that GL's arguments give.
#include <preload/gl_arguments.hpp>

#include "recording.hpp"
#include "support/call_list.hpp"

namespace gputap::test {
namespace {

using detail::call_kind;

void check_totals(const call_list& got) {
  const auto has = [&](const char* name, call_kind kind, std::uint64_t count,
                       std::optional<std::uint64_t> bytes) {
    INFO(name, " as ", to_string(kind));
    CHECK(got.sum(name, kind).count == count);
    CHECK(got.sum(name, kind).bytes == bytes);
  };
  has("glBufferData", call_kind::allocate, 1, 4096);
  has("glBufferData", call_kind::upload, 2, 2048 + 1002);
  has("glBufferSubData", call_kind::upload, 302, 3000 + 1000 + 1001);
  has("glMapBufferRange", call_kind::readback, 1, 100);
  has("glMapBufferRange", call_kind::upload, 1, 200);
  has("glTexStorage2D", call_kind::allocate, 1, 6 * 8 * (64 + 16 + 4));
  has("glTexImage2D", call_kind::allocate, 1, 32 * 16 * 4);
  has("glReadPixels", call_kind::readback, 4, 3 * 4 + 24);
  has("glTexSubImage2D", call_kind::upload, 21, 20 * 8 + 72);     // On threads that have ended.
  has("glGenerateMipmap", call_kind::upload, 1, std::nullopt);    // After the last frame.
  has("glDeleteTextures", call_kind::allocate, 0, std::nullopt);  // Inside another call.
}

void check_long_calls(const call_list& got) {
  const auto has = [&](const char* name, std::optional<std::uint64_t> bytes,
                       std::string_view object, scope_role role) {
    INFO(name, " of ", object);
    const auto call = std::ranges::find_if(
        got.long_calls, [&](const auto& each) { return each.name == name && each.bytes == bytes; });
    REQUIRE(call != got.long_calls.end());
    CHECK(call->object == object);
    CHECK(call->tid == got.info.pid);
    CHECK(call->end_ns - call->begin_ns >= 29'900'000);
    const std::uint64_t middle_ns = (call->begin_ns + call->end_ns) / 2;
    CHECK(std::ranges::count_if(got.scopes.at(name), [&](const captured_scope& scope) {
            return scope.begin_ns < middle_ns && middle_ns < scope.end_ns &&
                   got.info.sites[scope.site].role == role;
          }) == 1);
  };
  has("glBufferSubData", 1000, "", scope_role::upload);
  has("glBufferSubData", 1001, "terrain", scope_role::upload);
  has("glTexSubImage2D", 72, "atlas", scope_role::upload);
  has("glGetProgramiv", std::nullopt, "water", scope_role::compile);
  has("glGetShaderiv", std::nullopt, "waves", scope_role::compile);
  has("glReadPixels", 24, "", scope_role::readback);
  has("glBufferData", 1002, "", scope_role::upload);  // It has the number that "terrain" had.
  has("glLinkProgram", std::nullopt, "", scope_role::compile);
}

TEST_CASE_FIXTURE(recording, "driver calls are counted on every thread, and long ones are named") {
  if (!can_run("calling-app")) return;
  for (const std::string api : {"glx", "egl"}) {
    INFO(api);
    CHECK(record("-- calling-app " + api).scopes["glReadPixels"] == 4);
    const call_list got{folder / "run.gputap"};
    check_totals(got);
    check_long_calls(got);
  }
}

template <std::size_t Index = 0>
std::optional<std::uint64_t> gl_bytes(std::string_view name,
                                      const std::vector<preload::gl_word>& words) {
  if constexpr (Index == preload::gl_calls.size()) {
    throw std::invalid_argument{"no such call"};
  } else {
    if (name != preload::gl_calls[Index].name) return gl_bytes<Index + 1>(name, words);
    REQUIRE(words.size() == preload::gl_calls[Index].arguments.size());
    return preload::gl_arguments<Index>{words.data()}.bytes();
  }
}

TEST_CASE("a GL call's size is unknown unless its arguments give it") {
  constexpr preload::gl_word rgb = 0x1907, floats = 0x1406, packed_565 = 0x8363, dxt1 = 0x83f0;
  constexpr preload::gl_word rgba8 = 0x8058, flat = 0x0de1, volume = 0x806f, array = 0x8c1a;
  CHECK(gl_bytes("glReadPixels", {0, 0, 5, 3, rgb, floats, 0}) == 180);
  CHECK(gl_bytes("glReadPixels", {0, 0, 5, 3, rgb, packed_565, 0}) == 30);
  CHECK(gl_bytes("glReadPixels", {0, 0, 5, 3, 1, floats, 0}) == std::nullopt);
  CHECK(gl_bytes("glReadPixels", {0, 0, UINTPTR_MAX, 3, rgb, floats, 0}) == 0);
  // A caller may leave anything in the upper half of a register.
  const preload::gl_word rubbish = ~preload::gl_word{UINT32_MAX};
  CHECK(gl_bytes("glReadPixels", {0, 0, rubbish | 5, 3, rubbish | rgb, floats, 0}) == 180);
  CHECK(gl_bytes("glTexStorage3D", {volume, 2, rgba8, 4, 4, 4}) == 4 * (64 + 8));
  CHECK(gl_bytes("glTexStorage3D", {array, 2, rgba8, 4, 4, 4}) == 4 * (64 + 16));
  CHECK(gl_bytes("glTexStorage2D", {flat, 4, dxt1, 8, 8}) == 8 * (4 + 1 + 1 + 1));
  CHECK(gl_bytes("glTexStorage2D", {flat, 1, 1, 8, 8}) == std::nullopt);
  CHECK(gl_bytes("glTexStorage2D", {0x8064, 1, rgba8, 8, 8}) == 0);  // A proxy.
  CHECK(gl_bytes("glTextureStorage2D", {1, 1, rgba8, 8, 8}) == std::nullopt);
  CHECK(gl_bytes("glRenderbufferStorageMultisample", {0x8d41, 4, rgba8, 8, 8}) == 1024);
  CHECK(gl_bytes("glRenderbufferStorageMultisample", {0x8d41, 0, rgba8, 8, 8}) == 256);
}

}  // namespace
}  // namespace gputap::test
