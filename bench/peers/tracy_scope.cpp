// Also timed as a file to compile.
#include <tracy/Tracy.hpp>

extern "C" void one_scope() { ZoneScopedN("scope"); }
