// Compares a capture's counters with what nvidia-smi said while it was recorded.
#pragma once

#include <strings.h>

#include <sstream>

#include "trial.hpp"

namespace game::check {

struct smi_field {
  const char *query, *counter, *unit;
  double scale;  // From gputap's unit to nvidia-smi's.
};

inline constexpr std::array<smi_field, 5> smi_fields{{
    {"utilization.gpu", "gpu.busy", "%", 100},
    {"clocks.gr", "gpu.frequency", "MHz", 1e-6},
    {"power.draw", "gpu.power", "W", 1},
    {"temperature.gpu", "nvml/temperature", "C", 1},
    {"memory.used", "gpu.memory", "MiB", 1.0 / (1 << 20)},
}};

// A line for each GPU: its PCI address, then the fields. It is empty without the tool or a GPU.
inline std::string ask_nvidia_smi() {
  std::string query = "--query-gpu=pci.bus_id";
  for (const smi_field& field : smi_fields) query.append(",").append(field.query);
  const finished ran = run_program({"nvidia-smi", query, "--format=csv,noheader,nounits"});
  return ran.status == 0 ? ran.out : "";
}

// The mean of one field of one GPU, over such lines. nvidia-smi's addresses have more leading
// zeros.
inline std::optional<double> smi_mean(const std::string& lines, const std::string& device,
                                      std::size_t field) {
  double sum = 0, count = 0;
  std::istringstream in{lines};
  for (std::string line; std::getline(in, line);) {
    std::istringstream cells{line};
    std::string cell;
    std::getline(cells, cell, ',');
    if (cell.size() < device.size()) continue;
    if (strcasecmp(cell.c_str() + cell.size() - device.size(), device.c_str()) != 0) continue;
    for (std::size_t i = 0; i < field; ++i) std::getline(cells, cell, ',');
    if (double value = 0; cells >> value) {
      sum += value;
      ++count;
    }
  }
  return count == 0 ? std::nullopt : std::optional{sum / count};
}

struct compared_counter {
  std::string name, device, unit;
  std::optional<double> reported, vendor;
};

// Gives a row for each counter of the report that nvidia-smi has too.
inline std::vector<compared_counter> compare_counters(const json& report,
                                                      const std::string& lines) {
  std::vector<compared_counter> rows;
  for (const json& counter : report.at("counters")) {
    for (std::size_t i = 0; i < smi_fields.size(); ++i) {
      if (counter.at("name") != smi_fields[i].counter || !counter.at("device").is_string())
        continue;
      compared_counter row{counter.at("name"), counter.at("device"), smi_fields[i].unit, {}, {}};
      row.vendor = smi_mean(lines, row.device, i);
      const json::json_pointer mean{"/intervals/mean"};
      if (counter.contains(mean) && counter.at(mean).is_number()) {
        row.reported = counter.at(mean).get<double>() * smi_fields[i].scale;
      }
      if (row.vendor) rows.push_back(row);
    }
  }
  return rows;
}

}  // namespace game::check
