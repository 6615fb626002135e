#include "support/recording.hpp"

#include <doctest/doctest.h>

#include <gputap/profiler.hpp>

namespace gputap::test {

recording::recording(const profiler_options& options, any_source sources) {
  result<profiler> started = profiler::start(options, std::move(sources));
  if (!started) FAIL(started.error().message());
  profiler_ = std::make_unique<profiler>(*std::move(started));
}

recording::~recording() = default;

std::optional<error> recording::refusal(const profiler_options& options) {
  const result<profiler> started = profiler::start(options, {});
  return started ? std::nullopt : std::optional{started.error()};
}

result<> recording::stop() { return profiler_->stop(); }
std::vector<error> recording::problems() const { return profiler_->problems(); }
std::vector<std::string> recording::saved() const { return profiler_->saved(); }
trigger_list recording::triggers() const { return profiler_->triggers(); }

}  // namespace gputap::test
