// The example and the layer on Mesa's lavapipe, above the Khronos validation layer.
#include <set>

#include "command/run_command.hpp"
#include "support/call_list.hpp"
#include "support/measured_spans.hpp"
#include "vulkan/span_list.hpp"

namespace gputap::test {
namespace {

constexpr const char* validated =
    "export VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation "
    "VK_LAYER_ENABLES=VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT; "
    "printf 'khronos_validation.%s\\n' 'debug_action = VK_DBG_LAYER_ACTION_LOG_MSG' "
    "'report_flags = error,warn' >vk_layer_settings.txt; ";
constexpr const char* layered =
    "export XDG_DATA_DIRS=\"$TEST_BIN/../share/gputap:/usr/share\" GPUTAP_VULKAN_LAYER=1 "
    "GPUTAP_OUTPUT=run.gputap; ";

bool has_tools(const scratch_folder& folder) {
  const bool found = shell(folder,
                           "command -v vkcube && command -v xvfb-run && cd /usr/share/vulkan && "
                           "ls icd.d/lvp_icd* explicit_layer.d/*khronos_validation*")
                         .status == 0;
  if (!found) skip("needs xvfb, vulkan-tools, mesa-vulkan-drivers and vulkan-validationlayers");
  return found;
}

bool is_clean(const outcome& ran) { return !contains(ran.out + ran.err, "Validation "); }

span_list run_cleanly(const scratch_folder& folder, const std::string& script) {
  const outcome ran = shell(folder, validated + script);
  REQUIRE_MESSAGE(ran.status == 0, ran.err);
  CHECK_MESSAGE(is_clean(ran), ran.out, ran.err);
  span_list found{folder / "run.gputap"};
  CHECK_FALSE(found.info.damage.has_value());
  CHECK(found.known() == found.spans.size());
  return found;
}

TEST_CASE("a validation message would be noticed") {
  const scratch_folder folder;
  if (!has_tools(folder)) return;
  const outcome ran = shell(folder, detail::concat(validated, layered, "'" PROBE "' hazard"));
  CHECK_FALSE(is_clean(ran));
  CHECK_CONTAINS(ran.out + ran.err, "SYNC-HAZARD");
}

TEST_CASE("an object's name reaches the layer through the loader") {
  const scratch_folder folder;
  if (!has_tools(folder)) return;
  run_cleanly(folder, detail::concat(layered, "'" PROBE "' names"));
  const call_list got{folder / "run.gputap"};
  CHECK(got.sum("vkAllocateMemory", detail::call_kind::allocate).bytes == 4096);
  CHECK(got.sum("vkFreeMemory", detail::call_kind::allocate).longest_object == "staging");
}

TEST_CASE("four times the work takes four times the GPU time, which agrees with the wall clock") {
  const scratch_folder folder;
  if (!has_tools(folder)) return;
  // With more threads, a short pass is likelier than a long one to have every core to itself.
  const span_list found = run_cleanly(folder, "LP_NUM_THREADS=1 example-vulkan-passes");
  const std::vector<captured_scope> waits = found.named("submit and wait");
  REQUIRE(found.spans.size() == 2 * waits.size());
  std::map<std::string, std::vector<double>> lengths;
  for (const captured_gpu_span& span : found.spans) {
    std::vector<double>& of_pass = lengths[found.info.names[span.name]];
    of_pass.resize(waits.size());
    of_pass.at(span.frame - 1) = static_cast<double>(span.end_ns - span.begin_ns);
  }
  const auto median = [&](auto figure) {
    std::vector<double> figures(waits.size());
    for (std::size_t i = 0; i < waits.size(); ++i) {
      figures[i] = figure(lengths.at("light")[i], lengths.at("heavy")[i],
                          static_cast<double>(waits[i].end_ns - waits[i].begin_ns));
    }
    std::sort(figures.begin(), figures.end());
    return figures.at(figures.size() / 2);
  };
  const double ratio = median([](double light, double heavy, double) { return heavy / light; });
  const double share =
      median([](double light, double heavy, double wall) { return (light + heavy) / wall; });
  MESSAGE("heavy/light ", ratio, ", GPU/wall ", share);
  CHECK(std::abs(ratio - 4) < 0.8);
  CHECK(std::abs(share - 1) < 0.1);
}

TEST_CASE("a scope around a dispatch that follows a render pass holds most of its batch's time") {
  const scratch_folder folder;
  if (!has_tools(folder)) return;
  const span_list found =
      run_cleanly(folder, detail::concat(layered, "GPUTAP_PASSES=off '" PROBE "' dispatch"));
  std::map<std::string, std::vector<std::uint64_t>> lengths;
  for (const captured_gpu_span& span : found.spans) {
    lengths[found.info.names[span.name]].push_back(span.end_ns - span.begin_ns);
  }
  for (auto& [name, all] : lengths) std::ranges::sort(all);
  CHECK(2 * lengths["dispatch"].at(10) > lengths["submit"].at(10));
}

TEST_CASE("the layer records each frame of vkcube, and traces one") {
  const scratch_folder folder;
  if (!has_tools(folder)) return;
  const span_list found =
      run_cleanly(folder, detail::concat(layered,
                                         "GPUTAP_ONE_SHOT=50 xvfb-run -a -s '-nolisten tcp "
                                         "-screen 0 640x480x24' vkcube --c 100"));
  CHECK(found.info.frames_begun == 100);
  CHECK(found.named("present").size() == 100);
  CHECK(found.named("acquire").size() == 100);
  CHECK(found.named("wait for GPU").size() >= 100);
  std::set<std::uint64_t> frames;  // What is drawn before the first present is in frame 0.
  for (const captured_gpu_span& span : found.spans) {
    CHECK(span.end_ns > span.begin_ns);
    CHECK_FALSE(span.roughly_placed);
    frames.insert(span.frame);
  }
  CHECK(frames.size() == 100);
  CHECK(found.lost(lost_item::gpu_pass) == 0);
  const auto is_the_cube = [&](const found_pass& pass) {
    return found.info.names[pass.name].starts_with("render pass 500x500 ") &&
           pass.counts.at("gpu.vertices") == 36 && pass.counts.at("gpu.primitives") == 12;
  };
  CHECK(std::ranges::count_if(found.passes, is_the_cube) == 100);
  CHECK(found.traced == decltype(found.traced){{50, 1}});
}

TEST_CASE("two instances share a capture, render passes hold scopes, and waiting is not work") {
  const scratch_folder folder;
  if (!has_tools(folder)) return;
  const span_list found = run_cleanly(folder, detail::concat(layered, "'" PROBE "'"));
  REQUIRE(found.marks.size() == 1);
  std::map<std::string, int> counts;
  for (const captured_gpu_span& span : found.spans) {
    const std::string& queue = found.info.names[span.queue];
    ++counts[queue];
    if (!queue.ends_with("device 2")) continue;
    CHECK_FALSE(span.roughly_placed);
    CHECK(span.begin_ns + 1'000'000 > found.marks[0].time_ns);
  }
  CHECK(counts["Vulkan"] == 20);
  CHECK(counts["Vulkan queue 0.0 of device 2"] == 1);
}

TEST_CASE("passes of every shape are timed, and the app's results are the same as without") {
  const scratch_folder folder;
  if (!has_tools(folder)) return;
  const span_list found =
      run_cleanly(folder, detail::concat("'" SHAPES "' >without && ", layered,
                                         "'" SHAPES "' >with && cmp with without"));
  CHECK(read_file(folder / "with").size() > 1000);
  CHECK(found.lost(lost_item::gpu_pass) == 0);
  const std::string run =
      "frame, .transfer, .simulate, .compute, .sky, .render pass 64x64 RGBA8, .render pass 32x32 "
      "RGBA8, "
      ".transfer #2";
  REQUIRE(found.pass_outline() == run + ", " + run + ", " + run);
  for (std::size_t at = 2; at < found.passes.size(); at += 8) {
    CHECK(found.passes[at].counts.at("gpu.compute_invocations") == (3 + 5) * 64);
    CHECK(found.passes[at + 1].counts.at("gpu.compute_invocations") == 2 * 64);
    CHECK(found.passes[at + 2].counts.at("gpu.vertices") == 0);
    CHECK(found.passes[at + 3].counts.empty());
  }
}

TEST_CASE("measured scopes have the known counts, with no profiler and in the layer's capture") {
  const scratch_folder folder;
  if (!has_tools(folder)) return;
  const auto counts = [](int triangles, int groups, const std::string& mark = "") {
    return describe_statistics({3 * triangles, triangles, 1024 * triangles, 64 * groups}, mark);
  };
  const std::vector<std::pair<std::string, std::string>> known{
      {"inside a pass", counts(2, 0)},
      {"cannot nest",
       "gpu.vertices ?, gpu.primitives ?, gpu.fragments ?, gpu.compute_invocations ?"},
      {"around a pass", counts(3, 1)},
      {"inner", counts(4, 2)},
      {"outer", counts(5, 3)},
      {"two views", counts(10, 0)},
      {"no geometry", "gpu.fragments 2048, gpu.compute_invocations 64"},
      {"paused", counts(1, 0, ">")}};
  std::string printed;
  for (const auto& [name, values] : known) printed += detail::concat(name, ": ", values, "\n");
  for (const char* const environment : {"", layered}) {
    const outcome ran = shell(folder, detail::concat(validated, environment, "'" STATISTICS "'"));
    REQUIRE_MESSAGE(ran.status == 0, ran.err);
    CHECK_MESSAGE(is_clean(ran), ran.out, ran.err);
    CHECK(ran.out == printed + "the app's own: 18\n");
  }
  const std::map<std::string, std::string> captured = measured_spans(folder / "run.gputap");
  for (const auto& [name, values] : known) CHECK(captured.at(name) == values);
}

TEST_CASE("record keeps a capture that has only GPU spans") {
  const scratch_folder folder;
  if (!has_tools(folder)) return;
  const span_list found = run_cleanly(
      folder, "touch old && gputap record -o old -- '" PROBE "' poll && mv old-* run.gputap");
  CHECK(found.spans.size() == 1);
}

TEST_CASE("an app that may open no file once it has a device is recorded whole") {
  const scratch_folder folder;
  if (!has_tools(folder)) return;
  for (const std::string habit : {"sandbox", "sandbox-all"}) {
    INFO(habit);
    const std::string app = detail::concat("MESA_SHADER_CACHE_DISABLE=true '" PROBE "' ", habit);
    REQUIRE(shell(folder, app).status == 0);
    REQUIRE(shell(folder, layered + app).status == 0);  // The validation layer would open files.
    const span_list found{folder / "run.gputap"};
    CHECK_FALSE(found.info.damage.has_value());
    CHECK(found.known() == 8);
  }
}

TEST_CASE("a profiler that cannot start is told of in one line, and the app runs") {
  const scratch_folder folder;
  if (!has_tools(folder)) return;
  const outcome ran =
      shell(folder, detail::concat(validated, layered, "GPUTAP_OUTPUT=no/run '" PROBE "'"));
  CHECK(ran.status == 0);
  CHECK_CONTAINS(ran.err, "gputap: ");
  CHECK(ran.err.find("gputap: ") == ran.err.rfind("gputap: "));
}

}  // namespace
}  // namespace gputap::test
