// `awkward MODE...` draws steady frames, and runs each mode in turn. It exits with 90 if it finds
// that it has been disturbed.
#pragma once

#include "spin.hpp"

#include <apps/window.hpp>

#include <functional>

namespace gputap::test {

struct mode {
  mode(const char* name, void (*run)());
};

// The function's body follows it.
#define MODE(name) MODE_AT(name, __LINE__)
#define MODE_AT(name, line) MODE_NUMBERED(name, line)
#define MODE_NUMBERED(name, line)           \
  void run_##line();                        \
  const mode mode_##line{name, run_##line}; \
  void run_##line()

// Of the current mode, if it was given as "NAME:ARGUMENT".
const char* argument();

// The first call makes the window.
void draw_frames(int count);

// Runs it as one frame between steady ones, and prints "NAME BEGIN_NS END_NS".
void hitch(const char* name, const std::function<void()>& body);

// Prints that line alone.
void mark(const char* name, const std::function<void()>& body);

// For another thread to draw, or this one after a fork.
void forget_window();

void nap(std::uint64_t ms);

}  // namespace gputap::test

PLANTED void in_spin();
