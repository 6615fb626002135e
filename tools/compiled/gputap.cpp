// The one file of gputap::compiled.
#include <gputap/implementation.hpp>
