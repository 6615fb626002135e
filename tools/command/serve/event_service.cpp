// The kernel's events for GPU jobs and memory, from one tracefs instance.
#include "event_filter.hpp"
#include "service.hpp"

#include <gputap/sources/gpu_jobs.hpp>
#include <gputap/sources/tracefs_stream.hpp>

#include <map>
#include <set>

namespace gputap::command::serve {
namespace {

std::vector<counter_info> gpu_events_among(std::vector<counter_info> all) {
  const std::vector<std::string> of_jobs = gpu_jobs::events(all).names();
  std::erase_if(all, [&](const counter_info& event) {
    return event.name != memory_event && std::ranges::count(of_jobs, event.name) == 0;
  });
  return all;
}

// A filtered event, and whose it is.
struct shared_event {
  trace_record record;
  std::string_view anonymous_payload;
  std::optional<std::uint32_t> thread_owner{};   // Empty if the thread has gone.
  std::optional<std::uint64_t> memory_holder{};  // A pid or a context; 0 for the whole device.
  std::optional<std::uint32_t> holder_owner{};
  bool frees_all = false;
};

// The events that wait for one connection's next read.
class event_queue {
 public:
  // With no `uid`, it is shown everything.
  event_queue(std::vector<std::size_t> types, std::optional<std::uint32_t> uid,
              std::size_t most_bytes)
      : types_{std::move(types)}, uid_{uid}, most_bytes_{most_bytes} {}

  void add(const shared_event& event) {
    const auto type = std::ranges::find(types_, event.record.type);
    if (type == types_.end() || !may_see(event)) return;
    if (is_full()) return lose(event.record.time_ns);
    trace_record shown = event.record;
    shown.type = static_cast<std::uint32_t>(type - types_.begin());
    if (uid_ && event.thread_owner != uid_) {
      shown.tid = 0;
      shown.payload = std::as_bytes(std::span{event.anonymous_payload});
    }
    protocol::encode_event(body_, shown);
  }

  void add(const trace_gap& lost) {
    own_holders_.clear();  // One may have ended unseen, and its number be another user's now.
    if (is_full()) return lose(lost.time_ns);
    protocol::encode_event(body_, lost);
  }

  void note(const error& problem) { detail::note_problem(problems_, problem); }

  std::string take(std::uint64_t time_ns) {
    if (const auto lost = std::exchange(overflow_, {})) protocol::encode_event(body_, *lost);
    const detail::field_writer body = std::exchange(body_, {});
    return encode(protocol::answer{time_ns, std::exchange(problems_, {}), body.bytes()});
  }

 private:
  static constexpr std::size_t most_holders = 4096;

  bool is_full() const { return body_.bytes().size() >= most_bytes_; }
  void lose(std::uint64_t time_ns) { overflow_ = trace_gap{.time_ns = time_ns}; }

  // A holder stays this user's until it is empty: its last changes may come from a process that has
  // since ended, or from the kernel's own threads.
  bool may_see(const shared_event& event) {
    if (!uid_ || event.memory_holder.value_or(0) == 0) return true;
    const std::uint64_t holder = event.memory_holder.value_or(0);
    const bool names_no_user = event.frees_all || event.holder_owner.value_or(0) == 0;
    const bool is_own =
        event.holder_owner == uid_ || (names_no_user && own_holders_.contains(holder));
    if (event.frees_all) {
      own_holders_.erase(holder);
    } else if (is_own && own_holders_.size() < most_holders) {
      own_holders_.insert(holder);
    }
    return is_own;
  }

  std::vector<std::size_t> types_;  // The feed's position of each.
  std::optional<std::uint32_t> uid_;
  std::size_t most_bytes_;
  detail::field_writer body_;
  std::optional<trace_gap> overflow_;
  std::vector<error> problems_;
  std::set<std::uint64_t> own_holders_;
};

class event_feed {
 public:
  explicit event_feed(const any_kernel& kernel) : kernel_{kernel}, stream_{kernel} {}

  result<> enable() {
    result<lease> enabled =
        stream_.enable(detail::public_names(gpu_events_among(stream_.counters())));
    if (!enabled) return enabled.error();
    if (enabled->counters().empty()) return enabled->skipped().front();
    lease_ = *std::move(enabled);
    for (const event_type& type : stream_.event_types()) filters_.emplace_back(type);
    return {};
  }

  void refresh() {
    owners_.clear();
    time_ns = stream_.now_ns();
    const result<> drained = stream_.drain(*this);
    if (drained) return;
    for (event_queue* const queue : queues) queue->note(drained.error());
  }

  void record(const trace_record& event) {
    const event_filter& filter = filters_[event.type];
    filter.rewrite(event, tokens_, payload_);
    shared_event shared{event, filter.anonymous(payload_), owner_of(event.tid)};
    shared.record.payload = std::as_bytes(std::span{payload_});
    if (filter.type().name == memory_event) describe_memory(filter.type(), shared);
    for (event_queue* const queue : queues) queue->add(shared);
  }

  void gap(const trace_gap& lost) {
    for (event_queue* const queue : queues) queue->add(lost);
  }

  const lease& enabled() const { return lease_; }
  const event_type& type(std::size_t position) const { return filters_[position].type(); }

  std::set<event_queue*> queues;
  std::uint64_t time_ns = 0;

 private:
  std::optional<std::uint32_t> owner_of(std::int64_t task) {
    const auto [entry, is_new] = owners_.try_emplace(task);
    detail::file_status status;
    if (is_new && kernel_.stat(("/proc/" + std::to_string(task)).c_str(), status) == 0) {
      entry->second = status.owner;
    }
    return entry->second;
  }

  // A context belongs to the user of the thread that allocates in it.
  void describe_memory(const event_type& layout, shared_event& event) {
    const auto number = [&](std::string_view name) {
      const event_field* const field = layout.find(name);
      return field == nullptr ? std::nullopt : field->number(event.record);
    };
    const std::optional<std::uint64_t> pid = number("pid");
    event.memory_holder = pid.value_or(number("ctx_id").value_or(UINT64_MAX));
    event.holder_owner = pid ? owner_of(static_cast<std::int64_t>(*pid)) : event.thread_owner;
    event.frees_all = number(pid ? "size" : "mem_total") == 0U;
  }

  any_kernel kernel_;
  tracefs_stream<any_kernel> stream_;
  lease lease_;
  std::vector<event_filter> filters_;
  address_tokens tokens_;
  std::string payload_;
  std::map<std::int64_t, std::optional<std::uint32_t>> owners_;  // For one refresh.
};

class event_monitor final : public monitor {
 public:
  event_monitor(std::shared_ptr<event_feed> feed, protocol::grant granted, event_queue queue)
      : feed_{std::move(feed)}, granted_{std::move(granted)}, queue_{std::move(queue)} {
    feed_->queues.insert(&queue_);
  }
  event_monitor(const event_monitor&) = delete;
  event_monitor& operator=(const event_monitor&) = delete;
  ~event_monitor() override { feed_->queues.erase(&queue_); }

  protocol::grant granted() const override { return granted_; }
  std::string answer() override { return queue_.take(feed_->time_ns); }

 private:
  std::shared_ptr<event_feed> feed_;
  protocol::grant granted_;
  event_queue queue_;
};

class event_service final : public service {
 public:
  event_service(any_kernel kernel, std::size_t queue_bytes, bool shares_clients)
      : kernel_{std::move(kernel)}, queue_bytes_{queue_bytes}, shares_clients_{shares_clients} {}

  service_pace pace() const override {
    return {{1000, 100}, rate_limit{2000, 200}, std::chrono::milliseconds{50}};
  }

  result<std::vector<counter_info>> offer() override {
    if (const result<std::string> root = detail::find_tracefs(kernel_); !root) {
      error own = root.error();
      own.operation = "let the broker " + own.operation;
      return own;
    }
    return gpu_events_among(tracefs_stream{kernel_}.counters());
  }

  result<std::unique_ptr<monitor>> open(const std::vector<std::string>& names,
                                        std::uint32_t uid) override {
    std::shared_ptr<event_feed> feed = feed_.lock();
    if (feed == nullptr) {
      feed = std::make_shared<event_feed>(kernel_);
      if (const result<> enabled = feed->enable(); !enabled) return enabled.error();
      feed_ = feed;
    }
    feed->refresh();  // Earlier events must not reach the new monitor.
    protocol::grant granted;
    const std::vector<counter_info>& all = feed->enabled().counters();
    detail::picked_counters picked =
        detail::pick_counters(all, detail::match_selection(all, names, granted.skipped));
    granted.counters = std::move(picked.counters);
    for (const std::size_t origin : picked.origins) granted.types.push_back(feed->type(origin));
    event_queue queue{std::move(picked.origins),
                      shares_clients_ ? std::nullopt : std::optional{uid}, queue_bytes_};
    return std::unique_ptr<monitor>{
        std::make_unique<event_monitor>(std::move(feed), std::move(granted), std::move(queue))};
  }

  bool refresh() override {
    const std::shared_ptr<event_feed> feed = feed_.lock();
    if (feed != nullptr) feed->refresh();
    return feed != nullptr;
  }

 private:
  any_kernel kernel_;
  std::size_t queue_bytes_;
  bool shares_clients_;
  std::weak_ptr<event_feed> feed_;
};

}  // namespace

std::unique_ptr<service> make_event_service(const any_kernel& kernel, const limits& most,
                                            bool shares_clients) {
  return std::make_unique<event_service>(kernel, most.event_bytes, shares_clients);
}

}  // namespace gputap::command::serve
