// A Dear ImGui window of gputap's live figures. Call `show_hud` once in each frame.
#pragma once

#include <gputap/live.hpp>

#include <imgui.h>

namespace hud {

inline double to_ms(std::uint64_t ns) { return static_cast<double>(ns) / 1e6; }

inline void show_frames(const gputap::live_figures& now) {
  if (!now.frame_times || !now.fps) return ImGui::TextUnformatted("No frame has ended yet.");
  ImGui::Text("%.0f frames/s   median %.2f ms   p99 %.2f ms%s", *now.fps,
              to_ms(now.frame_times->p50_ns), to_ms(now.frame_times->p99_ns),
              now.is_simulated ? "   (simulated)" : "");
  if (now.latest_on_gpu && now.latest_on_gpu->gpu_ns) {
    ImGui::Text("GPU %s%.2f ms", now.latest_on_gpu->gpu_is_upper_bound ? "at most " : "",
                to_ms(*now.latest_on_gpu->gpu_ns));
  }
  std::vector<float> times;
  times.reserve(now.frames.size());
  for (const gputap::live_frame& frame : now.frames)
    times.push_back(static_cast<float>(to_ms(frame.time_ns)));
  ImGui::PlotLines("##frames", times.data(), static_cast<int>(times.size()), 0, nullptr, 0, FLT_MAX,
                   {ImGui::GetContentRegionAvail().x, 60});
}

inline void show_scopes(const char* title, const std::vector<gputap::live_scope>& scopes) {
  if (scopes.empty() || !ImGui::BeginTable(title, 4, ImGuiTableFlags_RowBg)) return;
  for (const char* heading : {title, "latest ms", "typical ms", "longest ms"})
    ImGui::TableSetupColumn(heading);
  ImGui::TableHeadersRow();
  for (const gputap::live_scope& scope : scopes) {
    ImGui::TableNextColumn();
    ImGui::Text("%*s%s", static_cast<int>(2 * scope.depth), "", scope.name.c_str());
    for (const std::uint64_t ns : {scope.latest_ns, scope.typical_ns, scope.max_ns}) {
      ImGui::TableNextColumn();
      ImGui::Text("%s%7.2f", scope.is_upper_bound ? "<=" : "  ", to_ms(ns));
    }
  }
  ImGui::EndTable();
}

inline void show_counters(const std::vector<gputap::live_counter>& counters) {
  for (const gputap::live_counter& counter : counters) {
    if (!counter.value) continue;
    ImGui::Text("%s  %.4g %s%s", counter.name.c_str(), *counter.value, counter.unit.c_str(),
                counter.kind == gputap::counter_kind::total ? "/s" : "");
  }
}

inline void show_culprit(const char* kind, const std::optional<gputap::live_culprit>& culprit) {
  if (!culprit) return;
  ImGui::Text("    %s %s: %.1f ms, usually %.1f", kind, culprit->name.c_str(), to_ms(culprit->ns),
              to_ms(culprit->typical_ns));
}

inline void show_slow_frames(std::span<const gputap::live_slow_frame> frames) {
  const ImVec4 amber{1, 0.75F, 0.3F, 1};
  for (const gputap::live_slow_frame& slow : frames.last(std::min<std::size_t>(frames.size(), 4))) {
    ImGui::TextColored(amber, "Frame %s took %.1f ms, usually %.1f",
                       std::to_string(slow.number).c_str(), to_ms(slow.time_ns),
                       to_ms(slow.usual_ns));
    show_culprit("scope", slow.scope);
    show_culprit("pass", slow.pass);
  }
}

inline void show_hud(const gputap::live_monitor& live) {
  const auto now = live.figures();
  ImGui::SetNextWindowPos({12, 12}, ImGuiCond_FirstUseEver);
  ImGui::SetNextWindowSize({440, 0});
  if (ImGui::Begin("gputap")) {
    if (now->is_final)
      ImGui::TextUnformatted("The profiler has stopped. These were its last figures.");
    show_frames(*now);
    show_scopes("CPU scope", now->scopes);
    show_scopes("GPU pass", now->passes);
    show_counters(now->counters);
    show_slow_frames(now->slow_frames);
  }
  ImGui::End();
}

}  // namespace hud
