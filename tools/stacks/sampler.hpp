// What the GL preload and the Vulkan layer ask of the stack sampler. It is a shared library that
// both load, so that a process has one. None of these throws or changes errno, and all do
// nothing unless GPUTAP_STACKS names a folder.
#pragma once

#include <cstdint>

#pragma GCC visibility push(default)
extern "C" {

// Once it returns, no file is opened without a check that the app still allows it.
void gputap_stacks_start() noexcept;

// A frame begins on this thread.
void gputap_stacks_frame() noexcept;

// This thread is returning from a driver call of that name and those times.
void gputap_stacks_call(const char* name, std::uint64_t begin_ns, std::uint64_t end_ns) noexcept;
}
#pragma GCC visibility pop
