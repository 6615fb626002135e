// Culprits and stacks in words. Names in them are the app's own bytes.
#pragma once

#include "thread_stacks.hpp"

namespace gputap::command {

// What the frame's thread did and where it was called from, and then the same for each thread that
// it waited for, a line each. Empty if neither driver calls nor stacks tell anything.
std::vector<std::string> tell_of(const detail::culprit& culprit);

// The same in a few words and without figures, such as "compiling shaders, from Level::stream".
std::string name_of(const detail::culprit& culprit);

std::string state_of(const thread_stack& stack);  // "asleep in read of ~/save.dat"
std::string tell_of(const thread_stack& stack);   // That, and where it was called from.

// A line for each function. Unless `is_whole`, it leaves out the insides of the C and C++
// libraries, and gives one line to a run of functions that have no names and are not the app's.
std::vector<std::string> lines_of(std::span<const detail::stack_frame> frames, bool is_whole);

// The first of the lines that are not whole, and "..." if there are more.
std::vector<std::string> first_lines_of(std::span<const detail::stack_frame> frames);

// What stands above those lines: "~12 ms in thread 7 `main`, running".
std::string heading_of(const thread_stack& stack);

inline constexpr std::size_t most_stacks = 6;  // Of one frame.

}  // namespace gputap::command
