// The real profiler, compiled once: its header takes seconds, which every test file would pay.
#pragma once

#include <gputap/capture/captured_trigger.hpp>
#include <gputap/core/any_source.hpp>
#include <gputap/record/options.hpp>
#include <gputap/scope.hpp>

#include <memory>
#include <vector>

namespace gputap::inline v2 {
class profiler;
}

namespace gputap::test {

// Runs a profiler until `stop`, or its own end.
class recording {
 public:
  // Fails the test if the profiler does not start.
  explicit recording(const profiler_options& options, any_source sources = {});
  ~recording();

  // For tests in which it should not. Empty if it did start, and was stopped again.
  static std::optional<error> refusal(const profiler_options& options);

  result<> stop();
  std::vector<error> problems() const;
  std::vector<std::string> saved() const;
  trigger_list triggers() const;

 private:
  std::unique_ptr<profiler> profiler_;
};

}  // namespace gputap::test
