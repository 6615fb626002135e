// Records the awkward program, and gives the stacks of each time that it marked.
#pragma once

#include <apps/recording.hpp>
#include <gputap/capture/stacks.hpp>

#include <nlohmann/json.hpp>

#include <sstream>

namespace gputap::test {

struct capture_stacks : capture_visitor {
  explicit capture_stacks(const std::string& path) {
    const result<capture> opened = capture::open(path);
    REQUIRE_MESSAGE(opened, (opened ? "" : opened.error().message()));
    REQUIRE(opened->visit(*this));
  }

  using detail_records = detail::record_list<detail::code_module, detail::code_place,
                                             detail::call_stack, detail::stack_sample>;

  bool stacks(const detail::code_module& one) { return modules.push_back(one), true; }
  bool stacks(const detail::code_place& one) { return places.push_back(one), true; }
  bool stacks(const detail::call_stack& one) { return calls.push_back(one), true; }
  bool stacks(const detail::stack_sample& one) { return samples.push_back(one), true; }

  const detail::code_place& innermost(const detail::stack_sample& sample) const {
    return places.at(calls.at(sample.stack).places.at(0));
  }

  // Its planted functions, innermost first, as in "in_spin in_caller". Recursion counts once.
  std::string chain(const detail::stack_sample& sample) const {
    std::string text;
    for (const std::uint32_t place : calls.at(sample.stack).places) {
      for (const detail::source_location& location : places.at(place).locations) {
        if (location.function.starts_with("in_") && !contains(location.function, "::") &&
            !text.ends_with(location.function))
          text += (text.empty() ? "" : " ") + location.function;
      }
    }
    return text;
  }

  std::vector<detail::code_module> modules;
  std::vector<detail::code_place> places;
  std::vector<detail::call_stack> calls;
  std::vector<detail::stack_sample> samples;
};

struct sampled_run : recording {
  // Mesa then makes no thread.
  static constexpr const char* alone = "LP_NUM_THREADS=0 MESA_SHADER_CACHE_DISABLE=true";

  // Also checks that nothing is left in memory.
  void sample(const std::string& rest, const std::string& environment = "", int status = 0) {
    const std::size_t program = rest.find("-- ") + 3;
    last = run("rm -f run*.gputap; export ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0; " +
                   environment + " gputap record -o run.gputap " + rest.substr(0, program) +
                   R"(sh -c 'echo "$GPUTAP_STACKS" >place; exec "$@"' sh )" + rest.substr(program),
               status);
    CHECK(run(R"sh(test -e "$(cat place)" || echo gone)sh").out == "gone\n");
    read_captures();
  }

  void read_captures() {
    captures.clear();
    for (const auto& file : std::filesystem::directory_iterator{folder.path()}) {
      if (file.path().extension() == ".gputap") captures.emplace_back(file.path());
    }
  }

  // The samples, of any thread, that were taken within a time of that name.
  template <class Visit>
  void during(std::string_view name, Visit visit) const {
    std::istringstream lines{last.out};
    bool was_marked = false;
    for (std::string line; std::getline(lines, line);) {
      std::string marked;
      std::uint64_t begin_ns = 0;
      std::uint64_t end_ns = 0;
      if (!(std::istringstream{line} >> marked >> begin_ns >> end_ns) || marked != name) continue;
      was_marked = true;
      for (const capture_stacks& capture : captures) {
        for (const detail::stack_sample& one : capture.samples) {
          const std::uint64_t taken_ns =
              one.kind == detail::sample_kind::asleep ? one.begin_ns : one.end_ns;
          if (taken_ns >= begin_ns && taken_ns <= end_ns) visit(capture, one);
        }
      }
    }
    REQUIRE_MESSAGE(was_marked, name);
  }

  // All the different chains, sorted, with commas between them.
  std::string chains(std::string_view name) const {
    std::set<std::string> all;
    during(name, [&](const capture_stacks& capture, const detail::stack_sample& one) {
      all.insert(capture.chain(one));
    });
    std::string text;
    for (const std::string& one : all) text += (text.empty() ? "" : ", ") + one;
    return text;
  }

  // That chain must have been seen, and no other but those of its callers.
  void check_chain(std::string_view name, const std::string& expected) const {
    INFO(name, ": ", chains(name));
    bool was_seen = false;
    during(name, [&](const capture_stacks& capture, const detail::stack_sample& one) {
      was_seen |= capture.chain(one) == expected;
      CHECK(expected.ends_with(capture.chain(one)));
    });
    CHECK(was_seen);
  }

  nlohmann::json report(const std::string& rest = "run.gputap") const {
    return nlohmann::json::parse(run("gputap report --json --all " + rest).out);
  }

  std::vector<capture_stacks> captures;
};

}  // namespace gputap::test
