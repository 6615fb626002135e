// The users of a GPU. Members are only ever appended. Its text comes from other programs, and may
// be any bytes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace gputap::inline v2 {

// One kind of engine, over the interval since the previous look.
struct engine_use {
  std::string name{};          // The driver's.
  std::uint64_t capacity = 1;  // How many engines of the kind there are.

  // From 0 to 1, divided by the capacity. Empty for a new client, an interval too short to mean
  // anything, and one in which the driver's counter wrapped.
  std::optional<double> busy{};
  bool estimated = false;  // The counter dipped, or counts cycles of a clock that may have varied.
};

// Each is empty where the driver does not say.
struct memory_region {
  std::string name{};
  std::optional<std::uint64_t> total_bytes{};
  std::optional<std::uint64_t> shared_bytes{};
  std::optional<std::uint64_t> resident_bytes{};
  std::optional<std::uint64_t> purgeable_bytes{};
  std::optional<std::uint64_t> active_bytes{};
};

// One open file of a DRM device, however many descriptors and processes hold it: usually one
// graphics context. Its key is (driver, device, id).
struct gpu_client {
  std::string driver{};
  std::string device{};       // As in a counter's key. Empty if it could not be told.
  std::string pci_address{};  // Empty for a platform device.
  std::optional<std::uint64_t> id{};

  std::vector<std::int32_t> pids{};  // Every visible holder, ascending.

  // The holder that uses it, and its name. Empty if all that can be seen is a service manager.
  std::optional<std::int32_t> user_pid{};
  std::string process{};
  std::string name{};  // What the client calls itself, if anything.

  std::vector<engine_use> engines{};
  std::vector<memory_region> memory{};

  // What is resident in each region, or else its total. Shared buffers count in each holder.
  std::optional<std::uint64_t> memory_bytes() const noexcept {
    std::optional<std::uint64_t> sum;
    for (const memory_region& region : memory) {
      const auto& bytes = region.resident_bytes ? region.resident_bytes : region.total_bytes;
      if (bytes) sum = sum.value_or(0) + *bytes;
    }
    return sum;
  }
};

// How long one client ran on one kind of engine, between two looks.
struct client_usage {
  std::string device{};
  std::string engine{};
  std::string process{};  // Empty if it could not be told.
  std::int32_t pid = 0;   // 0 if it could not be told.
  std::optional<std::uint64_t> client_id{};
  bool own = false;  // The recorded process holds it.
  std::uint64_t busy_ns = 0;
};

// Clients that did nothing are left out.
struct usage_interval {
  std::uint64_t begin_ns = 0;
  std::uint64_t end_ns = 0;
  bool sees_all = false;  // False if some processes' clients cannot be seen.
  std::vector<client_usage> clients{};
  bool estimated = false;  // The driver samples who runs, so it may miss or exaggerate a burst.
};

// A client that came or went.
struct client_event {
  std::uint64_t time_ns = 0;  // When it was noticed.
  bool arrived = true;        // False if it left.
  gpu_client client{};        // In a capture: without its engines and memory.
};

}  // namespace gputap::inline v2
