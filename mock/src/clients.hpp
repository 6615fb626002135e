// A GPU's clients, their contexts and their memory.
#pragma once

#include <gputap/mock/truth.hpp>

#include "units.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace gputap::inline v2::mock::internal {

class device;
struct client_state;

struct usage_meter {
  std::uint64_t busy_ns = 0;
  integral cycles;
  std::uint64_t finished_jobs = 0;

  usage read() const { return {busy_ns, cycles.value(), finished_jobs}; }
};

struct class_meters {
  std::array<usage_meter, engine_class_count> meters;

  usage_meter& operator[](engine_class kind) { return meters[static_cast<std::size_t>(kind)]; }
  usage_by_class read() const;
};

struct memory_meter {
  std::uint64_t bytes = 0;
  std::uint64_t peak_bytes = 0;

  void add(std::uint64_t more) { peak_bytes = std::max(peak_bytes, bytes += more); }
};

// Lives inside its client, and a shared pointer to it shares ownership of the client.
struct context_state {
  client_state* client = nullptr;
  std::uint64_t id = 0;
  class_meters usage{};
};

// Charged to the GPU that it was made on, until no client holds it.
struct allocation {
  memory_meter* charged_to = nullptr;
  std::uint64_t bytes = 0;
  std::size_t holders = 0;
};

struct client_state : std::enable_shared_from_this<client_state> {
  struct holding {
    std::shared_ptr<allocation> memory;
    bool imported = false;
  };

  device* gpu = nullptr;
  std::uint64_t id = 0;
  int pid = 0;
  std::string name;
  bool named = false;                        // The driver knows `name`.
  std::uint32_t minor = 0;                   // Of the device node that it opened.
  std::vector<std::pair<int, int>> holders;  // Each pid and descriptor, oldest first.
  bool open = true;
  std::list<context_state> contexts;
  class_meters usage;
  memory_meter memory;
  std::uint64_t imported_bytes = 0;
  std::map<std::uint64_t, holding> buffers;  // By handle.
  std::uint64_t last_handle = 0;

  std::shared_ptr<context_state> add_context();
  std::shared_ptr<context_state> first_context();

  // Each returns a handle, which is 0 when nothing is held.
  std::uint64_t allocate(std::uint64_t bytes);
  std::uint64_t import(const client_state& from, std::uint64_t handle);
  void free(std::uint64_t handle);

  void close();
  client_truth truth() const;
};

struct buffer_state {
  std::shared_ptr<client_state> client;
  std::uint64_t handle = 0;
};

}  // namespace gputap::inline v2::mock::internal
