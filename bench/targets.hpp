// The rows of the table that a run ends with.
#pragma once

#include <optional>
#include <string_view>

namespace gputap::bench {

struct row {
  std::string_view label;
  std::string_view benchmark;
  std::string_view unit;
  std::optional<double> at_most{};
  std::string_view divided_by{};  // Another benchmark.
  std::optional<double> at_least{};
};

inline constexpr row rows[] = {
    {"Floor: two timestamps", "floor", "ns"},
    {"Tracy, calling thread, no viewer", "peer/tracy", "x floor"},
    {"microprofile, calling thread", "peer/microprofile", "x floor"},
    {"Scope, calling thread, executable", "scope/executable", "x floor", 1.05},
    {"Scope, calling thread, dlopened library", "scope/library", "x floor", 1.05},
    {"Scope, instructions, executable", "instructions/executable", "", 50},
    {"Scope, instructions, library", "instructions/library", "", 65},
    {"Scope with a run-time name", "scope/run_time_name", "x floor"},
    {"One of 8 stages", "scope/stage", "x floor", 0.62},
    {"Scope with no profiler", "scope/no_profiler", "x empty call", 1.5},
    {"Scope, whole process, cached file", "process/cached_file", "x floor", 1.3},
    {"Scope, whole process, fresh file", "process/fresh_file", "x floor"},
    {"1M scopes/s, default options", "lost/1M_per_second", "lost", 0},
    {"10M scopes/s, 16 MiB ring", "lost/10M_per_second", "lost", 0},
    {"64 threads: a first scope", "workers/library/first_scope", "us", 20},
    {"  the longest of them", "workers/library/longest_first_scope", "us", 100},
    {"  the longest of 200,000 new names", "workers/library/longest_name", "us", 100},
    {"  the process's memory", "workers/library/memory", "MB", 48},
    {"The same under gputap record", "workers/record/first_scope", "us", 20},
    {"  the longest of them", "workers/record/longest_first_scope", "us", 100},
    {"  the longest of 200,000 new names", "workers/record/longest_name", "us", 100},
    {"  the process's memory", "workers/record/memory", "MB", 48},
    {"Compiling one scope", "compile/gputap", "ms"},
    {"Compiling one scope", "compile/gputap", "x Tracy", 0.25, "compile/tracy"},
    {"Compiling the standard headers", "compile/standard", "ms"},
    {"Compiling a start, header-only", "compile/start", "x standard", 16, "compile/standard"},
    {"  separate compilation, gputap.hpp", "compile/start_separate", "x standard", 3.2,
     "compile/standard"},
    {"  separate compilation, profiler.hpp", "compile/start_separate_profiler", "x standard", 3.2,
     "compile/standard"},
    {"Simulated frame of 1,000 scopes, compiled out", "frame/compiled_out", "us"},
    {"Simulated frame of 1,000 scopes, idle", "frame/idle", "us"},
    {"Simulated frame of 1,000 scopes, on", "frame/on", "us"},
    {"Profiling 60 such frames a second", "frame/at_60_hz", "% of a core", 0.5},
    {"The same in a flight recorder", "flight/at_60_hz", "% of a core", 0.5},
    {"  resident after a simulated hour", "flight/resident_hour", "KiB"},
    {"  resident after a simulated day", "flight/resident_day", "x first hour", 1.02,
     "flight/resident_hour"},
    {"  heap after a simulated hour", "flight/heap_hour", "KiB"},
    {"  heap after a simulated day", "flight/heap_day", "x first hour", 1.1, "flight/heap_hour"},
    {"Region over a PMU group", "region/gputap", "x two reads", 1.1, "region/bare_reads"},
    {"compose of three sources", "compose/gputap", "x written out", 1.05, "compose/written_out"},
    {"Mali dump against scalar, AVX2 if present", "dump/widest", "x as fast", {}, {}, 3.5},
    {"Mali dump against scalar, SSE2 or NEON", "dump/128_bit", "x as fast"},
    {"Decoding against libtraceevent, each CPU", "decode/each_cpu", "x as fast", {}, {}, 8},
    {"Decoding against libtraceevent, merged", "decode/merged", "x as fast", {}, {}, 3},
    {"One-shot trace of the simulated GPU", "one_shot/throughput", "MB/s", {}, {}, 100},
    {"One poll of that trace", "one_shot/poll", "ns"},
    {"One-shot scope, unarmed", "one_shot/unarmed", "x empty call"},
    {"Refreshing clients against a full scan", "clients/refresh", "x as fast", {}, {}, 15},
    {"Bare round trip on a Unix socket", "broker/bare", "us"},
    {"Read of a simulated PMU through the broker", "broker/pmu", "x bare trip", 1.5},
    {"The same of Mali counters, with its dump", "broker/perfcnt", "x bare trip"},
    {"gputap report, per scope", "command/report", "x floor", 2},
    {"  with --html", "command/report_page", "x floor"},
    {"gputap export to Perfetto, per scope", "command/export", "x floor", 10},
    {"gputap report, per frame of a million", "frames/1M/report", "x floor"},
    {"  per frame of 10 million", "frames/10M/report", "x a million's", 1.25, "frames/1M/report"},
    {"  memory for a million", "frames/1M/report_memory", "MB", 64},
    {"  memory for 10 million", "frames/10M/report_memory", "MB", 512},
    {"gputap export, memory for a million GPU spans", "spans/1M/export_memory", "MB"},
    {"  for 10 million", "spans/10M/export_memory", "x a million's", 1.5, "spans/1M/export_memory"},
    {"gputap record at 60 frames/s, stand-in NVML", "record/nvidia/at_60_hz", "% of a core", 0.5},
    {"A short GL call, added by gputap record", "record/call/gl", "x floor", 1.5},
    {"A short Vulkan call, added by gputap record", "record/call/vulkan", "x floor", 1.5},
    {"Empty frame on softpipe", "record/softpipe/alone", "us"},
    {"  spread of the rounds", "record/softpipe/alone_spread", "us"},
    {"  added by gputap record", "record/softpipe/gputap", "us", 20},
    {"    spread of the rounds", "record/softpipe/gputap_spread", "us"},
    {"  added by MangoHud's log", "record/softpipe/mangohud", "us"},
    {"    spread of the rounds", "record/softpipe/mangohud_spread", "us"},
    {"  gputap record against MangoHud", "record/softpipe/gputap", "x MangoHud", 1,
     "record/softpipe/mangohud"},
    {"Empty frame on llvmpipe", "record/llvmpipe/alone", "us"},
    {"  spread of the rounds", "record/llvmpipe/alone_spread", "us"},
    {"  added by gputap record", "record/llvmpipe/gputap", "us", 20},
    {"    spread of the rounds", "record/llvmpipe/gputap_spread", "us"},
    {"  added by MangoHud's log", "record/llvmpipe/mangohud", "us"},
    {"    spread of the rounds", "record/llvmpipe/mangohud_spread", "us"},
    {"  gputap record against MangoHud", "record/llvmpipe/gputap", "x MangoHud", 1,
     "record/llvmpipe/mangohud"},
    {"glmark2 frame on llvmpipe", "record/glmark2/alone", "us"},
    {"  spread of the rounds", "record/glmark2/alone_spread", "us"},
    {"  added by gputap record", "record/glmark2/gputap", "us"},
    {"    spread of the rounds", "record/glmark2/gputap_spread", "us"},
    {"  added by MangoHud's log", "record/glmark2/mangohud", "us"},
    {"    spread of the rounds", "record/glmark2/mangohud_spread", "us"},
};

}  // namespace gputap::bench
