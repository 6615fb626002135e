// The body of the `clients` service's answers, for the broker and for top.
#pragma once

#include <gputap/core/fields.hpp>
#include <gputap/sources/drm_clients.hpp>

namespace gputap::command::monitoring {

struct shared_report {
  client_report report;  // Without its time and its events.
  bool simulated = false;
};

void client_head_fields(auto&& io, auto& client) {
  io(client.driver, client.device, client.pci_address, client.id, client.user_pid, client.process,
     client.name);
}

void engine_fields(auto&& io, auto& use) { io(use.name, use.capacity, use.busy, use.estimated); }

void region_fields(auto&& io, auto& region) {
  io(region.name, region.total_bytes, region.shared_bytes, region.resident_bytes,
     region.purgeable_bytes, region.active_bytes);
}

std::string encode_each(const auto& items, auto encode_one) {
  detail::field_writer list;
  for (const auto& item : items) {
    detail::field_writer fields;
    encode_one(fields, item);
    list(fields.bytes());
  }
  return list.bytes();
}

inline std::string encode_report(const shared_report& shared) {
  const auto encode_client = [](detail::field_writer& fields, const gpu_client& client) {
    client_head_fields(fields, client);
    fields(detail::bytes_in(std::span{client.pids}),
           encode_each(client.engines, [](auto& io, auto& use) { engine_fields(io, use); }),
           encode_each(client.memory, [](auto& io, auto& region) { region_fields(io, region); }));
  };
  const client_report& report = shared.report;
  return detail::field_writer{}(shared.simulated, report.interval_ns,
                                std::uint64_t{report.hidden_processes},
                                encode_each(report.clients, encode_client))
      .bytes();
}

inline std::optional<shared_report> decode_report(std::string_view body) {
  shared_report shared;
  const auto decode_client = [&](detail::field_reader& fields) {
    gpu_client& client = shared.report.clients.emplace_back();
    std::string_view pids;
    std::string_view engines;
    std::string_view memory;
    client_head_fields(fields, client);
    fields(pids, engines, memory);
    client.pids.resize(pids.size() / sizeof(std::int32_t));
    detail::field_reader each_pid{pids};
    for (std::int32_t& pid : client.pids) each_pid(pid);
    const auto decode_engine = [&](detail::field_reader& one) {
      engine_use& use = client.engines.emplace_back();
      engine_fields(one, use);
      return use.capacity != 0 && use.busy.value_or(0) >= 0 && use.busy.value_or(0) <= 1;
    };
    return detail::decode_list(engines, decode_engine) &&
           detail::decode_list(memory, [&](detail::field_reader& one) {
             region_fields(one, client.memory.emplace_back());
             return true;
           });
  };
  std::uint64_t hidden = 0;
  std::string_view clients;
  if (!detail::field_reader{body}(shared.simulated, shared.report.interval_ns, hidden, clients) ||
      !detail::decode_list(clients, decode_client)) {
    return std::nullopt;
  }
  shared.report.hidden_processes = static_cast<std::size_t>(hidden);
  return shared;
}

}  // namespace gputap::command::monitoring
