// What panfrost_perfcnt does when the GPU, the kernel or a table of names lets it down.
#include <gputap/sources/mali_xml.hpp>

#include <functional>
#include <thread>

#include "sources/panfrost.hpp"

namespace gputap::test {
namespace {

// For what the simulated machine does not do: forks, and answers of the test's choosing.
struct altered_kernel : mock::kernel {
  struct changes {
    int pid = 1;
    std::function<std::optional<int>(unsigned long, void*)> ioctl{};
  };
  std::shared_ptr<changes> plan = std::make_shared<changes>();

  int getpid() const { return plan->pid; }
  int ioctl(int fd, unsigned long request, void* argument) const {
    const std::optional<int> answer = plan->ioctl ? plan->ioctl(request, argument) : std::nullopt;
    return answer ? *answer : mock::kernel::ioctl(fd, request, argument);
  }
};

constexpr unsigned long dump_request = 0xc0106447;
constexpr unsigned long enable_request = 0x40086446;

TEST_CASE("a Mali that cannot be used says why, and what to do") {
  SUBCASE("another driver") {
    const mock::gpu intel;
    CHECK(panfrost_perfcnt{intel.kernel()}.counters().empty());
    CHECK_CONTAINS(sole_problem(select(panfrost_perfcnt{intel.kernel()})), "lists none");
    const altered_kernel kernel{intel.kernel()};
    kernel.plan->ioctl = [](unsigned long request, void*) {
      CHECK((request & 0xff) == 0);  // DRM_IOCTL_VERSION alone.
      return std::nullopt;
    };
    CHECK_CONTAINS(sole_problem(select(panfrost_perfcnt{kernel, {.node = intel.render_node()}})),
                   "i915");
  }
  SUBCASE("no GPU") {
    CHECK_CONTAINS(sole_problem(select(panfrost_perfcnt{mock::machine{}.kernel()})), "panfrost");
  }
  SUBCASE("unstable_ioctls is off") {
    const mali_rig rig{{.unstable_ioctls = false}};
    CHECK_FALSE(panfrost_perfcnt{rig.gpu.kernel()}.counters().empty());
    CHECK_CONTAINS(sole_problem(rig.open()), "unstable_ioctls is off. Run `echo 1 | sudo tee");
    CHECK(rig.gpu.machine().open_descriptors() == 0);
  }
  SUBCASE("no permission") {
    const mali_rig rig;
    rig.gpu.machine().fail(
        {.call = mock::call::open, .error = EACCES, .target = rig.gpu.render_node()});
    const std::string problem = sole_problem(rig.open());
    CHECK_CONTAINS(problem, "Permission denied");
    CHECK_CONTAINS(problem, "group");
  }
  SUBCASE("the counters are held") {
    const mali_rig rig;
    {
      any_source first = rig.open();
      CHECK_CONTAINS(sole_problem(rig.open()), "gputap::share");
      CHECK(rig.triangles_in_a_frame(first) == 1000);
    }
    REQUIRE(rig.hardware.hold_elsewhere());
    CHECK_CONTAINS(sole_problem(rig.open()), "another process holds them");
  }
  SUBCASE("no names") {
    const mali_rig unknown{{.product_id = 0xa007}};
    CHECK_CONTAINS(sole_problem(unknown.open()), "0xa007 is unknown");
    CHECK_CONTAINS(sole_problem(unknown.open({"mali/*"})), "by block and index");
    const mali_rig midgard{{.product_id = 0x860}};
    CHECK_CONTAINS(sole_problem(midgard.open({"mali/triangle"})), "names are mali/triangles");
    CHECK_CONTAINS(sole_problem(midgard.open({}, {.counter_set = 1})), "only counter set 0");
    CHECK_CONTAINS(sole_problem(midgard.open({"mali/l2/9"}, {.counter_set = 1})),
                   "no counter set 1");
  }
}

TEST_CASE("a Mali is found among other GPUs, or chosen by its node") {
  const mock::machine host;
  host.add_gpu();
  const mock::gpu first = host.add_gpu({.driver = mock::driver::panfrost});
  const mock::gpu second = host.add_gpu({.driver = mock::driver::panfrost});
  any_source source = select(panfrost_perfcnt{host.kernel()});
  CHECK(mock::mali_counters{first}.enabled());
  any_source other = select(panfrost_perfcnt{host.kernel(), {.node = second.render_node()}});
  CHECK(mock::mali_counters{second}.enabled());
  CHECK(source.layout()->counters.at(0).device != other.layout()->counters.at(0).device);
}

TEST_CASE("a reset or a lost dump spoils the windows that hold it, and no others") {
  const std::pair<std::string_view, void (*)(const mali_rig&)> faults[] = {
      {"was reset", [](const mali_rig& rig) { rig.gpu.reset(); }},
      {"interrupted",
       [](const mali_rig& rig) { rig.hardware.fail_next_dump(mock::dump_fault::interrupted); }},
      {"did not answer",
       [](const mali_rig& rig) { rig.hardware.fail_next_dump(mock::dump_fault::timed_out); }}};
  for (const bool reports_resets : {false, true}) {
    for (const auto& fault : faults) {
      CAPTURE(reports_resets);
      CAPTURE(std::string{fault.first});
      const mali_rig rig{{.reports_resets = reports_resets}};
      any_source source = rig.open();
      CHECK(rig.triangles_in_a_frame(source) == 1000);
      const measurement spoiled = measure(source, [&] {
        rig.draw();
        fault.second(rig);
        rig.draw();
      });
      CHECK(value_of(spoiled, "mali/triangles").quality == quality::unknown);
      CHECK(value_of(spoiled, "mali/core-utilisation").quality == quality::unknown);
      CHECK(spoiled["mali/dumps"] == 2);
      CHECK(rig.triangles_in_a_frame(source) == 1000);

      const measurement outer = measure(source, [&] {
        fault.second(rig);  // The inner window's first dump meets it.
        CHECK(rig.triangles_in_a_frame(source) == 1000);
      });
      CHECK_FALSE(outer["mali/triangles"]);
      CHECK_CONTAINS(sole_problem(std::move(source)), fault.first);
    }
  }
}

TEST_CASE("a dead session is enabled again, as soon as the counters can be had") {
  const mali_rig rig;
  const altered_kernel kernel{rig.gpu.kernel()};
  any_source source = select(panfrost_perfcnt{kernel});
  kernel.plan->ioctl = [&](unsigned long request, void* argument) -> std::optional<int> {
    if (request == dump_request) {
      static_cast<std::uint32_t*>(argument)[2] = 1;
      return -EIO;
    }
    if (!rig.hardware.enabled()) rig.hardware.hold_elsewhere();
    return std::nullopt;
  };
  CHECK_FALSE(rig.triangles_in_a_frame(source));
  REQUIRE(source.problems().size() == 2);
  CHECK_CONTAINS(source.problems()[0].message(), "was reset");
  CHECK_CONTAINS(source.problems()[1].message(), "another process");
  kernel.plan->ioctl = nullptr;
  rig.hardware.hold_elsewhere(false);
  CHECK(rig.triangles_in_a_frame(source) == 1000);
}

TEST_CASE("signals wait for a dump, which the kernel would otherwise restart without its counts") {
  const auto blocked = [] {
    sigset_t now;
    pthread_sigmask(SIG_BLOCK, nullptr, &now);
    return sigismember(&now, SIGPROF) == 1;
  };
  const mali_rig rig;
  const altered_kernel kernel{rig.gpu.kernel()};
  int sheltered = 0;
  kernel.plan->ioctl = [&](unsigned long request, void*) {
    if (request == dump_request && blocked()) ++sheltered;
    return std::nullopt;
  };
  any_source source = select(panfrost_perfcnt{kernel});
  CHECK(rig.triangles_in_a_frame(source) == 1000);
  CHECK(sheltered == 2);
  CHECK_FALSE(blocked());
}

TEST_CASE("a forked child neither dumps nor disables, and the parent does disable") {
  for (const bool in_child : {true, false}) {
    const mali_rig rig;
    const altered_kernel kernel{rig.gpu.kernel()};
    std::vector<unsigned long> requests;
    {
      any_source source = select(panfrost_perfcnt{kernel});
      kernel.plan->pid += in_child ? 1 : 0;
      kernel.plan->ioctl = [&](unsigned long request, void*) {
        requests.push_back(request);
        return std::nullopt;
      };
      CHECK(rig.triangles_in_a_frame(source).has_value() != in_child);
      if (in_child) CHECK_CONTAINS(source.problems().at(0).message(), "forked child");
    }
    CHECK(requests == (in_child ? std::vector<unsigned long>{}
                                : std::vector{dump_request, dump_request, enable_request}));
    CHECK(rig.gpu.machine().open_descriptors() == 0);
  }
}

result<mali_table> load(std::string_view text) {
  const scratch_folder folder;
  write_file(folder / "table.xml", text);
  return load_mali_table(folder / "table.xml");
}

constexpr std::string_view arm_table = R"(<?xml version="1.0" ?>
<HardwareLayout gpu="Mali-G52">
  <CounterBlock type="Shader Core" bank="0" size="64">
    <Counter name="INSTRUCTIONS" index="28" shift="2"/> <!-- In fours. -->
    <Counter name="INSTRUCTIONS" index="29"/>
  </CounterBlock>
  <CounterBlock type="Memory System" bank="1"><Counter name="OTHER" index="9"/></CounterBlock>
  <CounterBlock type="GPU Front-end"><Counter name="FLUSHES" index="63"/></CounterBlock>
</HardwareLayout>)";

TEST_CASE("Arm's table names a Mali's counters, whatever the order of its blocks") {
  const result<mali_table> table = load(arm_table);
  REQUIRE(table);
  for (const std::uint32_t id : {0x7212U, 0xa007U}) {
    const mali_rig rig{{.product_id = id}};
    any_source source = rig.open({"mali/*"}, {.table = *table});
    const measurement cost = measure(source, [&] {
      rig.hardware.add(mock::mali_block::core, 0, 28, 10);
      rig.hardware.add(mock::mali_block::core, 1, 28, 1);
      rig.hardware.add(mock::mali_block::core, 1, 29, 3);
      rig.hardware.add(mock::mali_block::job_manager, 0, 63, 7);
    });
    CHECK(cost["mali/core/INSTRUCTIONS"] == 44);
    CHECK(cost["mali/core.1/INSTRUCTIONS"] == 4);
    CHECK(cost["mali/core/INSTRUCTIONS@29"] == 3);
    CHECK(cost["mali/jm/FLUSHES"] == 7);
    CHECK_FALSE(cost.find("mali/l2/OTHER"));
  }
  const any_source second_set = mali_rig{}.open({}, {.table = *table, .counter_set = 1});
  CHECK(second_set.layout()->counters.size() == 2);
  CHECK(second_set.layout()->counters.back().name == "mali/l2/OTHER");
  CHECK_CONTAINS(sole_problem(mali_rig{{.product_id = 0x9091}}.open({}, {.table = *table})),
                 "for Mali-G52, and the GPU is a Mali-G57. Load the table for Mali-G77");
  CHECK_CONTAINS(sole_problem(mali_rig{}.open({}, {.table = {.counters = {{"X", {}, 64}}}})),
                 "out of range");
}

TEST_CASE("older Mesa's table loads too") {
  const result<mali_table> table = load(
      "\xef\xbb\xbf<metrics id='T86x'>\r\n<category name='L2 Cache'>\r\n"
      "<event offset=' 37 ' counter='HITS' name='Hits' description='R &amp; W' units='hits'/>"
      "</category><category name='Job Manager'/></metrics>");
  REQUIRE(table);
  CHECK(*table == mali_table{"T86x", {{"HITS", mali_block::l2, 37, 0, 0, "R & W"}}});
}

TEST_CASE("a malformed table gives its line and the cause") {
  const auto in_block = [](std::string_view counter) {
    return detail::concat("<HardwareLayout>\n<CounterBlock type='Tiler'>\n", counter,
                          "\n</CounterBlock>\n</HardwareLayout>");
  };
  const std::pair<std::string, std::string_view> cases[] = {
      {"", "the file is empty, or is not XML"},
      {"\n<html/>", "line 2: the root element is neither"},
      {"<metrics/>", "line 1: the table has no counters"},
      {"<metrics/>\n<metrics/>", "line 2: something follows the table"},
      {"<metrics>\n<category name='Cores'/></metrics>",
       "line 2: panfrost dumps no block \"Cores\""},
      {in_block("<Counter name=A/>"), "line 3: this is not well-formed XML"},
      {in_block("<counter name='A' index='4'/>"), "line 3: <counter> does not belong here"},
      {in_block("<Counter index='4'/>"), "line 3: <Counter> has no `name`"},
      {in_block("<Counter name='A'/>"), "line 3: `index` is missing"},
      {in_block("<Counter name='A' index='64'/>"), "line 3: `index` is \"64\". Give a whole"},
      {in_block("<Counter name='A' index='4x'/>"), "line 3: `index` is \"4x\""},
      {in_block("<Counter name='A' index='4' index='5'/>"), "line 3: `index` is given twice"},
      {in_block("<Counter name='A' index='4' shift='-1'/>"), "line 3: `shift` is \"-1\""}};
  for (const auto& malformed : cases) {
    const result<mali_table> table = load(malformed.first);
    REQUIRE_FALSE(table);
    CHECK_CONTAINS(table.error().message(), malformed.second);
  }
  for (std::size_t kept = 0; kept < arm_table.size(); ++kept) {
    CHECK_FALSE(detail::mali::xml_reader{arm_table.substr(0, kept), "load"}.read());
  }
  const scratch_folder folder;
  CHECK_CONTAINS(load_mali_table(folder / "none.xml").error().message(), "No such file");
  CHECK_CONTAINS(load_mali_table(folder.path()).error().message(), "Is a directory");
}

}  // namespace
}  // namespace gputap::test
