// Built as a library to load, and timed as a file to compile.
#include <gputap/scope.hpp>

extern "C" void one_scope() { GPUTAP_SCOPE("scope"); }
