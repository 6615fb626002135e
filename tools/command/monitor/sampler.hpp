// Reads a machine's devices and clients into records.
#pragma once

#include "../any_kernel.hpp"
#include "record.hpp"

#include <memory>

namespace gputap::command::monitoring {

class sampler {
 public:
  // Tracing jobs makes a tracefs instance, which lasts as long as the sampler.
  sampler(const any_kernel& kernel, bool trace_jobs);
  ~sampler();

  // Of the time since the previous look. What fails is among the record's problems.
  record look();

 private:
  struct sources;
  std::unique_ptr<sources> sources_;
};

}  // namespace gputap::command::monitoring
