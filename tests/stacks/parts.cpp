// The parts of the sampler that need no app.
#include <command/record/stacks/module_owner.hpp>
#include <stacks/exchange.hpp>
#include <stacks/frame_clock.hpp>
#include <stacks/stack_bounds.hpp>
#include <stacks/system_calls.hpp>
#include <support/support.hpp>

#include <thread>

namespace gputap::test {
namespace {

TEST_CASE("a memory map gives the file at an address, from its first part") {
  const stacks::memory_map map{
      "1000-2000 r--p 00000000 08:01 7      /games/My Game.exe\n"
      "2000-3000 r-xp 00001000 08:01 7      /games/My Game.exe\n"
      "3000-4000 rwxp 00000000 00:00 0 \n"
      "5000-6000 rw-p 00000000 00:00 0      [heap]\n"
      "9000-a000 r--p 00000000 08:01 8      /games/ENGINE.DLL\n"
      "a000-c000 r-xp 00000000 00:00 0 \n"
      "garbage\n7000-"};
  CHECK(map.file_at(0x2fff).first == "/games/My Game.exe");
  CHECK(map.file_at(0x2fff).second.begin == 0x1000);
  CHECK(map.file_at(0xb000).first == "/games/ENGINE.DLL");
  CHECK(map.file_at(0xb000).second.begin == 0x9000);
  for (const std::uint64_t address : {0x0U, 0x3000U, 0x4800U, 0x5000U, 0x7000U})
    CHECK(map.file_at(address).first.empty());
  CHECK(map.stack_of(getpid()).end == 0);
}

TEST_CASE("a thread's stack holds its frames, and lies within what the C library gave it") {
  const auto check = [] {
    const stacks::address_range found = stacks::memory_map::of_this_process().stack_of(gettid());
    CHECK(found.holds(reinterpret_cast<std::uint64_t>(__builtin_frame_address(0))));
    if (gettid() == getpid()) return;
    pthread_attr_t settings{};
    void* lowest = nullptr;
    std::size_t size = 0;
    pthread_getattr_np(pthread_self(), &settings);
    pthread_attr_getstack(&settings, &lowest, &size);
    pthread_attr_destroy(&settings);
    CHECK(found.begin == reinterpret_cast<std::uint64_t>(lowest));
    CHECK(found.end <= found.begin + size);
  };
  check();
  std::thread{check}.join();
  CHECK(stacks::memory_map::of_this_process().stack_of(INT32_MAX).end == 0);
}

TEST_CASE("a module's owner follows from its name and its folder") {
  using enum detail::module_owner;
  const auto owner = [](const char* path) { return command::owner_of(path, "/usr/bin/love-11.4"); };
  CHECK(owner("/usr/bin/love-11.4") == app);
  CHECK(owner("/usr/lib/x86_64-linux-gnu/liblove-11.4.so") == app);
  CHECK(owner("/opt/game/libphysics.so") == app);
  CHECK(owner("/library/game/libphysics.so") == app);
  CHECK(owner("/opt/game/libSDL2-2.0.so.0") == system);
  CHECK(owner("/lib/x86_64-linux-gnu/libz.so.1") == system);
  CHECK(owner("/usr/lib64/libz.so.1") == system);
  CHECK(owner("[vdso]") == system);
  CHECK(owner("/usr/lib/x86_64-linux-gnu/dri/swrast_dri.so") == driver);
  CHECK(owner("/usr/lib/x86_64-linux-gnu/libLLVM-15.so.1") == shader_compiler);
  // Its name begins a folder's by chance.
  CHECK(command::owner_of("/usr/lib/x86_64-linux-gnu/libz.so.1", "/opt/library-game") == system);
  CHECK(command::owner_of("/usr/local/lib/libz.so.1", "/opt/loc") == system);
  CHECK(command::owner_of("/usr/lib/ioquake3/baseq3/cgame.so", "/usr/bin/ioquake3") == app);
}

TEST_CASE("a frame's limit ignores a hitch, follows quicker frames soon, and slower ones later") {
  constexpr std::uint64_t ms = 1'000'000;
  stacks::frame_clock clock;
  std::uint64_t now_ns = 0;
  const auto limit_after = [&](int count, std::uint64_t frame_ms) {
    for (int i = 0; i < count; ++i) clock.note_frame(now_ns += frame_ms * ms);
    clock.learn();
    return clock.limit_ns();
  };
  CHECK(limit_after(0, 0) == 20 * ms);
  CHECK(limit_after(2, 100) == 20 * ms);
  CHECK(limit_after(600, 25) == 28 * ms);
  CHECK(clock.count() - clock.oldest() + 1 == 480);
  CHECK(clock.watch_after_ns() == 28 * ms);
  CHECK(limit_after(1, 500) == 28 * ms);
  CHECK(clock.watch_after_ns() == 28 * ms / 3);
  CHECK(clock.time_ns(clock.count() - 1) == 500 * ms);
  CHECK(limit_after(30, 50) == 28 * ms);
  CHECK(limit_after(200, 50) == 56 * ms);
  CHECK(limit_after(32, 25) == 28 * ms);
  clock.note_frame(now_ns - 1);
  CHECK(clock.time_ns(clock.count() - 1) == 0);
}

TEST_CASE("a system call is known by its number or its function, and a descriptor refines it") {
  using namespace stacks;
  CHECK(system_call_numbered(SYS_futex)->activity == "lock");
  CHECK(system_call_numbered(SYS_getpid) == nullptr);
  CHECK(system_call_numbered(-1) == nullptr);
  CHECK(system_call_made_by("pread")->number == SYS_pread64);
  CHECK(system_call_made_by("open64")->number == SYS_open);
  CHECK(system_call_made_by("fread") == nullptr);
  CHECK(system_call_made_by("") == nullptr);
  const system_call& reads = *system_call_numbered(SYS_read);
  const system_call& controls = *system_call_numbered(SYS_ioctl);
  CHECK(activity_on(reads, "/data/level.pak") == "file");
  CHECK(activity_on(reads, "socket:[7]") == "socket");
  CHECK(activity_on(reads, "pipe:[7]") == "pipe");
  CHECK(activity_on(reads, "anon_inode:[eventfd]") == "event");
  CHECK(activity_on(controls, "anon_inode:sync_file") == "driver");
  CHECK(activity_on(controls, "/dev/ntsync") == "lock");
}

TEST_CASE("the exchange overwrites only samples that nobody wants, and says what is lost") {
  using stacks::slot_state;
  const auto shared = std::make_unique<stacks::exchange>();
  for (std::uint64_t now_ns = 1; now_ns <= stacks::slot_count; ++now_ns) {
    stacks::slot* const taken = shared->take_slot(now_ns);
    taken->sample.end_ns = now_ns;
    taken->state = now_ns == 3 ? slot_state::ready : slot_state::wanted;
  }
  CHECK(shared->lost_until_ns == 0);
  CHECK(shared->take_slot(1000) == &shared->slots[2]);
  CHECK(shared->lost_until_ns == 3);
  CHECK(shared->take_slot(1001) == nullptr);
  CHECK(shared->lost_until_ns == 1001);
}

}  // namespace
}  // namespace gputap::test
