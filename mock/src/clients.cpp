#include "clients.hpp"

#include "machine_state.hpp"

namespace gputap::inline v2::mock::internal {
namespace {

void announce_memory(const client_state& client) {
  for (const auto& gpu : client.gpu->host.devices) {
    for (const auto& view : gpu->views) view->memory_changed(client);
  }
}

}  // namespace

usage_by_class class_meters::read() const {
  usage_by_class out;
  for (std::size_t i = 0; i < meters.size(); ++i) out.classes[i] = meters[i].read();
  return out;
}

std::shared_ptr<context_state> client_state::add_context() {
  contexts.push_back({.client = this, .id = ++gpu->host.last_context_id});
  return {shared_from_this(), &contexts.back()};
}

std::shared_ptr<context_state> client_state::first_context() {
  return {shared_from_this(), &contexts.front()};
}

std::uint64_t client_state::allocate(std::uint64_t bytes) {
  if (!open) return 0;
  memory.add(bytes);
  gpu->memory.add(bytes);
  buffers[++last_handle] = {std::make_shared<allocation>(allocation{&gpu->memory, bytes, 1})};
  announce_memory(*this);
  return last_handle;
}

std::uint64_t client_state::import(const client_state& from, std::uint64_t handle) {
  const auto found = from.buffers.find(handle);
  if (!open || found == from.buffers.end()) return 0;
  const std::shared_ptr<allocation>& shared = found->second.memory;
  ++shared->holders;
  imported_bytes += shared->bytes;
  buffers[++last_handle] = {.memory = shared, .imported = true};
  announce_memory(*this);
  return last_handle;
}

void client_state::free(std::uint64_t handle) {
  const auto found = buffers.find(handle);
  if (found == buffers.end()) return;
  allocation& held = *found->second.memory;
  (found->second.imported ? imported_bytes : memory.bytes) -= held.bytes;
  if (--held.holders == 0) held.charged_to->bytes -= held.bytes;
  buffers.erase(found);
  announce_memory(*this);
}

void client_state::close() {
  const auto keep_alive = shared_from_this();
  while (!buffers.empty()) free(buffers.begin()->first);
  open = false;
  gpu->host.processes.release(*this);
  holders.clear();
  std::erase(gpu->clients, keep_alive);
  for (const auto& view : gpu->views) view->client_closed(*this);
}

client_truth client_state::truth() const {
  return {id, pid, name, usage.read(), memory.bytes, memory.peak_bytes, imported_bytes};
}

}  // namespace gputap::inline v2::mock::internal
