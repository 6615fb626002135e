// Everything that an app needs to record: scopes, regions, sources and the profiler.
// Files that only hold scopes compile far faster with <gputap/scope.hpp>.
#pragma once

#include <gputap/discovery.hpp>
#include <gputap/measured_scope.hpp>
#include <gputap/one_shot.hpp>
#include <gputap/profiler.hpp>
#include <gputap/region.hpp>
#include <gputap/scope.hpp>
#include <gputap/trigger.hpp>
