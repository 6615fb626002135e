// Scopes in shared libraries and plugins land in the app's capture, with no call from the user.
#include <dlfcn.h>

[[maybe_unused]] constexpr int shifts_the_count = __COUNTER__;

#include "record/inline_scopes.hpp"
#include "record/rig.hpp"

extern "C" void gputap_test_draw(void (*inside)());  // From the library that is linked.

namespace gputap::test {

void inline_scopes_from_another_file() { inline_scopes(); }

namespace {

void app_callback() { GPUTAP_SCOPE("callback"); }

class plugin {
 public:
  explicit plugin(const char* path) : handle_{dlopen(path, RTLD_NOW | RTLD_LOCAL)} {
    REQUIRE_MESSAGE(handle_ != nullptr, std::string{dlerror()});
  }
  plugin(const plugin&) = delete;
  plugin& operator=(const plugin&) = delete;
  ~plugin() { dlclose(handle_); }

  void draw() const {
    reinterpret_cast<decltype(&gputap_test_draw)>(dlsym(handle_, "gputap_test_draw"))(app_callback);
  }

  void trigger() const { reinterpret_cast<void (*)()>(dlsym(handle_, "gputap_test_trigger"))(); }

 private:
  void* handle_;
};

void check_draws(const played& capture, std::size_t draws) {
  CHECK(capture.named("frame").size() == draws);
  CHECK(capture.named("library").size() == draws);
  CHECK(capture.named("callback").size() == draws);
  CHECK(capture.info.threads.size() == 1);
  for (const captured_scope& scope : capture.named("callback")) CHECK(scope.depth == 2);
}

TEST_CASE_FIXTURE(rig, "a linked library's scopes nest with the app's, and its frame counts once") {
  recording run{in_real_time};
  for (int i = 0; i < 3; ++i) {
    GPUTAP_FRAME();
    gputap_test_draw(app_callback);
  }
  check_draws(stop(run), 3);
}

TEST_CASE_FIXTURE(rig, "plugins record, whenever they are loaded and however they were linked") {
  for (const char* const library : {GPUTAP_PLAIN_PLUGIN, GPUTAP_STRIPPED_PLUGIN}) {
    CAPTURE(std::string{library});
    {
      const plugin early{library};
      for (int cycle = 0; cycle < 2; ++cycle) {
        early.draw();  // With no profiler.
        recording run{in_real_time};
        for (int i = 0; i < 3; ++i) early.draw();
        check_draws(stop(run), 3);
      }
    }
    recording run{in_real_time};
    for (int load = 0; load < 2; ++load) {
      REQUIRE(dlopen(library, RTLD_NOW | RTLD_NOLOAD) == nullptr);  // It really was unloaded.
      const plugin late{library};
      late.draw();
      late.draw();
    }
    check_draws(stop(run), 4);
  }
}

TEST_CASE("a slot is found after notes of either alignment in one segment, as mold lays them out") {
  for (const std::size_t build_id_words : {4U, 5U}) {
    std::vector<std::uint32_t> words{4, 16, 5, detail::four_letters({"GNU\0", 4}), 0, 0, 0, 0};
    words.insert(words.end(), {4, static_cast<std::uint32_t>(4 * build_id_words), 3, words[3]});
    words.insert(words.end(), build_id_words, 0xabcd);
    const std::size_t note_at = words.size();
    words.insert(words.end(),
                 {7, 4, 3, detail::four_letters("gput"), detail::four_letters({"ap\0\0", 4}), 4});
    const detail::elf::loaded_module loaded{reinterpret_cast<std::uintptr_t>(words.data()), "",
                                            nullptr, 0};
    detail::elf::segment notes{};
    notes.alignment = 8;
    notes.memory_size = static_cast<std::uint32_t>(4 * words.size());
    CHECK(static_cast<void*>(detail::elf::slot_in(loaded, notes)) == words.data() + note_at + 6);
    notes.memory_size -= 4;
    CHECK(detail::elf::slot_in(loaded, notes) == nullptr);
  }
}

TEST_CASE_FIXTURE(rig, "a plugin triggers the app's flight recorder") {
  in_virtual_time.flight.emplace();
  recording run{in_virtual_time};
  plugin{GPUTAP_STRIPPED_PLUGIN}.trigger();
  gpu.advance(50ms);
  REQUIRE(run.saved().size() == 1);
  CHECK(played{run.saved()[0]}.info.triggers.at(0).kind == trigger_kind::call);
}

}  // namespace
}  // namespace gputap::test
