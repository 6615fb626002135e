// Modes that load, unload and replace libraries. These lie in the working folder.
#include "awkward.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <string>

namespace gputap::test {
namespace {

class plugin {
 public:
  explicit plugin(const std::string& path) : handle_{dlopen(path.c_str(), RTLD_NOW)} {
    expect(handle_ != nullptr, "the library loads");
    work = reinterpret_cast<decltype(work)>(dlsym(handle_, "work"));
  }
  plugin(const plugin&) = delete;
  plugin& operator=(const plugin&) = delete;
  ~plugin() { dlclose(handle_); }

  void (*work)(std::uint64_t ms);

 private:
  void* handle_;
};

void run_command(const char* command) { expect(std::system(command) == 0, "its command succeeds"); }

// The two take turns at one address, some turns being too short for any look to see them.
MODE("swap") {
  const std::string red = std::string{"./libred"} + argument() + ".so";
  const std::string tan = std::string{"./libtan"} + argument() + ".so";
  void (*address)(std::uint64_t) = nullptr;
  const auto turn = [&](const char* name, const std::string& path, std::uint64_t ms) {
    const plugin loaded{path};
    if (std::exchange(address, loaded.work) == loaded.work) mark("same-address", [] {});
    mark(name, [&] { loaded.work(ms); });
  };
  hitch("swap", [&] {
    turn("red", red, hitch_ms);
    turn("tan", tan, hitch_ms);
    for (int i = 0; i < 8; ++i) {
      turn("red", red, 30);
      turn("tan", tan, 10);
    }
  });
}

// Each of these runs a command at a different point in the life of libplugin.so.
MODE("before-use") {
  draw_frames(1);
  const plugin loaded{"./libplugin.so"};
  run_command(argument());
  hitch("plugin", [&] { loaded.work(hitch_ms); });
}

MODE("after-use") {
  {
    const plugin loaded{"./libplugin.so"};
    hitch("plugin", [&] { loaded.work(hitch_ms); });
  }
  run_command(argument());
}

MODE("chdir") {
  const plugin loaded{"./libplugin.so"};
  expect(chdir(argument()) == 0, "the folder exists");
  hitch("plugin", [&] { loaded.work(hitch_ms); });
}

MODE("load") { expect(dlopen(argument(), RTLD_NOW) != nullptr, "it loads"); }

}  // namespace
}  // namespace gputap::test
