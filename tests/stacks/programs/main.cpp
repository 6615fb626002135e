#include "awkward.hpp"

#include <unistd.h>

#include <cstring>
#include <map>
#include <string>

namespace gputap::test {
namespace {

std::map<std::string, void (*)()>& modes() {
  static std::map<std::string, void (*)()> all;
  return all;
}

const char* current_argument = "";
const window* screen = nullptr;

MODE("draw") { draw_frames(1); }
MODE("spin") { hitch("spin", in_spin); }

}  // namespace

mode::mode(const char* name, void (*run)()) { modes()[name] = run; }

const char* argument() { return current_argument; }

void draw_frames(int count) {
  if (screen == nullptr) {
    screen = new window{"glx"};
    count += 20;
  }
  for (int i = 0; i < count; ++i) {
    spin(1);
    glClear(GL_COLOR_BUFFER_BIT);
    screen->swap();
  }
}

void mark(const char* name, const std::function<void()>& body) {
  const std::uint64_t begin_ns = now_ns();
  body();
  dprintf(STDOUT_FILENO, "%s %ju %ju\n", name, begin_ns, now_ns());
}

void hitch(const char* name, const std::function<void()>& body) {
  draw_frames(10);
  mark(name, body);
  draw_frames(10);
}

void forget_window() { screen = nullptr; }

void nap(std::uint64_t ms) {
  expect(usleep(static_cast<useconds_t>(ms * 1000)) == 0, "a sleep is not cut short");
}

}  // namespace gputap::test

PLANTED void in_spin() { gputap::test::spin(); }

int main(int count, char** words) {
  using namespace gputap::test;
  alarm(60);  // A deadlock then fails one test, and not all of them.
  for (int i = 1; i < count; ++i) {
    const std::string name{words[i], std::strcspn(words[i], ":")};
    current_argument = words[i] + name.size() + (words[i][name.size()] == ':' ? 1 : 0);
    expect(modes().contains(name), "the mode exists");
    modes()[name]();
  }
}
