// What of a kernel event may leave the broker. A record is built anew from a list of fields, so
// neither padding nor a field that a later kernel adds can slip through.
#pragma once

#include <gputap/core/fields.hpp>
#include <gputap/core/trace_record.hpp>

#include <array>
#include <unordered_map>

namespace gputap::command::serve {

inline constexpr std::string_view memory_event = "gpu_mem/gpu_mem_total";

// Numbers that stand for kernel addresses. They tell only which addresses are equal.
class address_tokens {
 public:
  std::uint64_t of(std::uint64_t address) {
    if (address == 0) return 0;
    const auto [entry, is_new] = recent_.try_emplace(address);
    if (!is_new) return entry->second;
    const auto known = older_.find(address);
    const std::uint64_t token = entry->second = known == older_.end() ? ++last_ : known->second;
    if (recent_.size() == generation) older_ = std::exchange(recent_, {});
    return token;
  }

 private:
  // An address is forgotten after this many others. Far fewer jobs are ever in flight.
  static constexpr std::size_t generation = 65'536;

  std::unordered_map<std::uint64_t, std::uint64_t> recent_;
  std::unordered_map<std::uint64_t, std::uint64_t> older_;
  std::uint64_t last_ = 0;
};

class event_filter {
 public:
  explicit event_filter(const event_type& original) : type_{original.name} {
    for (const std::string_view name : shared_fields) {
      const event_field* const field = original.find(name);
      if (field == nullptr || !(field->is_number() || field->is_text)) continue;
      // Any driver's fence has a timeline, and some are named after their process.
      if (name == "timeline" && !original.name.starts_with("amdgpu/")) continue;
      if (name == "client_id") anonymous_size_ = size_;
      originals_.push_back(*field);
      type_.fields.push_back({.name = field->name,
                              .offset = size_,
                              .size = field->is_text ? text_bytes : 8,
                              .is_signed = field->is_signed,
                              .is_text = field->is_text,
                              .element_size = field->is_text ? 1U : 0U});
      size_ += type_.fields.back().size;
    }
  }

  const event_type& type() const { return type_; }

  // A record that is too short for a field ends before it, which leaves the rest unknown.
  void rewrite(const trace_record& event, address_tokens& tokens, std::string& payload) const {
    payload.clear();
    for (const event_field& field : originals_) {
      if (field.is_text) {
        const std::size_t end = payload.size() + text_bytes;
        payload += field.text(event).substr(0, text_bytes);
        payload.resize(end);
        continue;
      }
      std::optional<std::uint64_t> value = field.number(event);
      if (!value) return;
      if (field.is_pointer || field.name == "fence" || field.name == "entity") {
        value = tokens.of(*value);
      }
      payload += detail::bytes_of(*value);
    }
  }

  // Without the client's id.
  std::string_view anonymous(std::string_view payload) const {
    return payload.substr(0, anonymous_size_);
  }

 private:
  static constexpr std::uint32_t text_bytes = 48;

  // Those that gpu_jobs and gpu_memory read. The client's id must be last.
  static constexpr std::array<std::string_view, 22> shared_fields{
      "dev",     "name",      "timeline",         "class",       "instance", "vq",
      "context", "ctx",       "fence_context",    "fence_seqno", "seqno",    "fence",
      "entity",  "completed", "hw_job_count",     "gpu_id",      "pid",      "size",
      "ctx_id",  "mem_total", "import_mem_total", "client_id"};

  event_type type_;
  std::vector<event_field> originals_;
  std::uint32_t size_ = 0;
  std::size_t anonymous_size_ = std::string_view::npos;
};

}  // namespace gputap::command::serve
