// Lets a subcommand that runs until it is stopped tidy up first.
#pragma once

#include <chrono>

namespace gputap::command {

// From now on SIGINT, SIGTERM, SIGHUP and SIGPIPE only ask for a stop. Under `nohup`, SIGHUP stays
// ignored.
void catch_stop_signals();

bool stop_requested();

// Returns early on a request to stop. The end of standard output's reader counts as one.
void wait_unless_stopped(std::chrono::nanoseconds longest);

}  // namespace gputap::command
