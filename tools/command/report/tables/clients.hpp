// The table of the GPU's clients, with when each arrived and left.
#pragma once

#include "cells.hpp"

namespace gputap::command {

inline void clients_table(const table_context& report) {
  const detail::client_summary& clients = report.summary.clients;
  if (clients.stays.empty()) return;
  const auto moment = [&](std::optional<std::uint64_t> ns) {
    if (!ns) return unknown_cell();
    return *ns <= report.info.begin_ns ? figure_cell("start", 0.0)
                                       : time_cell(*ns - report.info.begin_ns);
  };
  report_table out{
      "GPU clients",
      {text_column("process"), {"pid"}, text_column("device"), {"id"}, {"arrived"}, {"left"}}};
  out.set_rows(clients.stays, report.limits.rows, [&](const detail::client_stay& stay) {
    const gpu_client& client = stay.client;
    std::string name = client.process.empty() ? unknown_text : client.process;
    if (!client.name.empty()) name += " (" + client.name + ")";
    return table_row{{text_cell(name), id_cell(client.user_pid),
                      text_cell(client.device.empty() ? client.driver : client.device),
                      id_cell(client.id), moment(stay.arrived_ns), moment(stay.left_ns)}};
  });
  if (clients.arrived > clients.stays.size()) {
    out.notes.push_back(fmt::format("{} arrived and {} left; only the first {} are kept.",
                                    format_count(clients.arrived), format_count(clients.left),
                                    format_count(clients.stays.size())));
  }
  report.draw(out);
}

}  // namespace gputap::command
