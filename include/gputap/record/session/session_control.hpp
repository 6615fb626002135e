// All that a `profiler` knows of its session, so that the session's code can be compiled apart.
#pragma once

#include <gputap/capture/captured_trigger.hpp>
#include <gputap/core/result.hpp>

#include <unistd.h>

namespace gputap::inline v2::detail {

// Whichever module calls these, the code that runs is that of the module which started the session.
class session_control {
 public:
  virtual ~session_control() = default;
  virtual result<> stop() noexcept = 0;
  virtual std::vector<error> problems() const = 0;
  virtual std::vector<std::string> saved() const = 0;
  virtual trigger_list triggers() const = 0;

  // False where a stop would wait for its own caller, as in an `exit` from a signal handler.
  virtual bool can_stop_here() const noexcept = 0;

  bool is_inherited() const noexcept { return pid_ != ::getpid(); }

 private:
  int pid_ = ::getpid();
};

using started_session = result<std::unique_ptr<session_control>>;

}  // namespace gputap::inline v2::detail
