// A simulated GPU that answers at the system call. Link gputap::mock; docs/reference/mock.md is the
// manual.
//
//   mock::gpu gpu{{.driver = mock::driver::i915}};
//   const auto before = gpu.truth();
//   gpu.submit({.work = 4ms}).wait();
//   const auto busy_ns = gpu.truth().busy_ns() - before.busy_ns();
#pragma once

#include <gputap/mock/kernel.hpp>
#include <gputap/mock/machine.hpp>
#include <gputap/mock/mali.hpp>
#include <gputap/mock/options.hpp>
#include <gputap/mock/scenario.hpp>
#include <gputap/mock/timestamps.hpp>
#include <gputap/mock/tracefs.hpp>
#include <gputap/mock/truth.hpp>
#include <gputap/mock/work.hpp>
