// A library with one slow function, which the build names.
#include "spin.hpp"

PLANTED void PLUGIN_FUNCTION(std::uint64_t ms) { gputap::test::spin(ms); }

extern "C" void work(std::uint64_t ms) { PLUGIN_FUNCTION(ms); }
