// The one C++20 file that a C driver needs.
#include <gputap/c_implementation.hpp>
