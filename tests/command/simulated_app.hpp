// An app on a simulated GPU, recorded by the real profiler in virtual time.
#pragma once

#include <gputap/mock/mock.hpp>

#include <support/recording.hpp>
#include <support/support.hpp>

#include <optional>

namespace gputap::test {

using namespace std::chrono_literals;

class simulated_app {
 public:
  void start(profiler_options options = {}, any_source sources = {}) {
    options.output = path;
    options.clock = gpu.clock();
    recording_.emplace(options, std::move(sources));
  }
  void stop() { REQUIRE(recording_->stop()); }

  void frame(std::chrono::nanoseconds length) const {
    GPUTAP_FRAME();
    gpu.advance(length);
  }

  void scope(std::string_view name, std::chrono::nanoseconds length) const {
    GPUTAP_SCOPE_DYNAMIC(name);
    gpu.advance(length);
  }

  scratch_folder folder;
  std::string path = folder / "run.gputap";
  mock::gpu gpu;

 private:
  std::optional<recording> recording_;
};

}  // namespace gputap::test
