// perf's event names and sysfs descriptions, with no kernel at all.
#include <gputap/sources/perf/event_meaning.hpp>

#include "support/support.hpp"

using namespace gputap;
using namespace gputap::detail;

namespace {

pmu_description cpu_pmu() {
  return {.name = "cpu",
          .formats = {{"event", *parse_format_term("config:0-7,32-35")},
                      {"umask", *parse_format_term("config:8-15")},
                      {"edge", *parse_format_term("config:18")},
                      {"offcore", *parse_format_term("config1:0-63")}},
          .aliases = {{"loads", {"event=0xcd,umask=0x1", "MiB", 0.5}},
                      {"per-core", {"event=1,umask=?"}},
                      {"bad-scale", {"event=1", "", std::nullopt}},
                      {"bad-terms", {"evnt=1"}},
                      {"empty", {""}}}};
}

perf_config config_of(std::string_view terms) {
  const result<encoded_event> event = event_encoder{cpu_pmu()}.encode(terms);
  REQUIRE_MESSAGE(event, std::string{terms});
  return event->config;
}

std::string refusal_of(std::string_view terms) {
  const result<encoded_event> event = event_encoder{cpu_pmu()}.encode(terms);
  REQUIRE_FALSE_MESSAGE(event, std::string{terms});
  return event.error().message();
}

}  // namespace

TEST_CASE("a format term is a word and a mask") {
  CHECK(parse_format_term("config:0-7,32-35\n")->mask == 0xf'0000'00ff);
  CHECK(parse_format_term("config:60-63")->mask == 0xf000'0000'0000'0000);
  CHECK(parse_format_term("config2:5")->mask == 0x20);
  CHECK(parse_format_term("config2:5")->word == 2);
  for (const char* bad : {"", "config", "config:", "config9:0", "config:7-0", "config:0-64",
                          "config:a", "config:1,,2"}) {
    CHECK_FALSE_MESSAGE(parse_format_term(bad), std::string{bad});
  }
}

TEST_CASE("a cpumask gives its first CPU") {
  CHECK(parse_first_cpu("0") == 0);
  CHECK(parse_first_cpu("12-15,20") == 12);
  CHECK(parse_first_cpu("3,9") == 3);
  CHECK_FALSE(parse_first_cpu(""));
}

TEST_CASE("a name splits into its PMU, terms and modifiers") {
  const auto split = [](std::string_view text) {
    const event_name parts = split_event_name(text);
    return concat(parts.pmu, "|", parts.terms, "|", parts.modifiers);
  };
  CHECK(split("page-faults") == "|page-faults|");
  CHECK(split("cycles:uk") == "|cycles|uk");
  CHECK(split("i915/rcs0-busy/") == "i915|rcs0-busy|");
  CHECK(split("i915/rcs0-busy") == "i915|rcs0-busy|");
  CHECK(split("cpu/event=1,edge/u") == "cpu|event=1,edge|u");
  CHECK(split("cpu/event=1/:k") == "cpu|event=1|k");
}

TEST_CASE("terms fill their bits, and later ones win") {
  CHECK(config_of("event=0x1c0") == perf_config{0x1'0000'00c0});
  CHECK(config_of("event=60, umask=0x2 ,edge") == perf_config{0x4'023c});
  CHECK(config_of("offcore=0xffffffffffffffff,config2=7") == perf_config{0, ~std::uint64_t{0}, 7});
  CHECK(config_of("loads") == perf_config{0x1cd});
  CHECK(config_of("loads,umask=2") == perf_config{0x2cd});
  CHECK(config_of("per-core,umask=3") == perf_config{0x301});
  CHECK(config_of("config=0x1000000000100000") == perf_config{0x1000'0000'0010'0000});

  const result<encoded_event> loads = event_encoder{cpu_pmu()}.encode("loads");
  CHECK(loads->unit == "MiB");
  CHECK(loads->scale == 0.5);
}

TEST_CASE("bad terms say what is wrong and what to write") {
  CHECK_CONTAINS(refusal_of("lods"), "no such event. The nearest names are cpu/loads/");
  CHECK_CONTAINS(refusal_of(""), "no such event");
  CHECK_CONTAINS(refusal_of("umsk=1"), "no term umsk. The nearest names are umask");
  CHECK_CONTAINS(refusal_of("event=0x1000"), "too large. It must fit in 12 bits");
  CHECK_CONTAINS(refusal_of("event=-1"), "not a number");
  CHECK_CONTAINS(refusal_of("event="), "not a number");
  CHECK_CONTAINS(refusal_of("per-core"), "Add ,umask=N");
  CHECK_CONTAINS(refusal_of("loads,period=1000"), "Remove the term period");
  CHECK_CONTAINS(refusal_of("loads,freq=99"), "Remove the term freq");
  CHECK_CONTAINS(refusal_of("bad-scale"), ".scale file");
  CHECK_CONTAINS(refusal_of("bad-terms"), "\"evnt=1\"");
  CHECK_CONTAINS(refusal_of("empty"), "is empty");
}

TEST_CASE("a PMU answers to its name without the address or number") {
  CHECK(pmu_answers_to({"i915_0000_03_00.0"}, "i915"));
  CHECK(pmu_answers_to({"uncore_imc_0"}, "uncore_imc"));
  CHECK_FALSE(pmu_answers_to({"cpu_core"}, "cpu"));
  CHECK_FALSE(pmu_answers_to({"xen"}, "xe"));
  CHECK_FALSE(pmu_answers_to({"xe_"}, "xe"));
  CHECK(device_of({"i915"}) == "0000:00:02.0");
  CHECK(device_of({"xe_c1a0_03_00.0"}) == "c1a0:03:00.0");
}

TEST_CASE("an i915 event that is newer than gputap keeps the unit that sysfs gives") {
  const counter_info info = meaning_of({"i915"}, {.config = {0x100020}, .unit = "bytes"}).info;
  CHECK(info.unit == "bytes");
}
