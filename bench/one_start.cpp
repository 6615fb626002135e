// Timed as a file to compile.
#ifdef PROFILER_HEADER_ALONE
#include <gputap/profiler.hpp>
#else
#include <gputap/gputap.hpp>
#endif

bool one_start() { return static_cast<bool>(gputap::profiler::start({.output = "x"})); }
