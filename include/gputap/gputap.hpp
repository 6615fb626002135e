// Everything that an app needs to record: scopes, regions, sources and the profiler.
// Files that only hold scopes compile far faster with <gputap/scope.hpp>.
#pragma once

#include <gputap/measured_scope.hpp>
#include <gputap/one_shot.hpp>
#include <gputap/profiler.hpp>
#include <gputap/region.hpp>
#include <gputap/scope.hpp>
#include <gputap/sources/amdgpu_idle_flags.hpp>
#include <gputap/sources/gpu_jobs.hpp>
#include <gputap/sources/gpu_memory.hpp>
#include <gputap/sources/panfrost_perfcnt.hpp>
#include <gputap/sources/perf_pmu.hpp>
#include <gputap/sources/tracefs_stream.hpp>
