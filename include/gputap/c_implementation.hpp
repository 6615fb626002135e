// Defines the functions of <gputap/gputap.h>. In each executable or shared library that uses them,
// exactly one C++20 file includes this. It needs exceptions.
#pragma once

#include <gputap/c/counters.hpp>
#include <gputap/c/live.hpp>
#include <gputap/c/recording.hpp>
#include <gputap/c/scopes.hpp>
#include <gputap/c/spans.hpp>
