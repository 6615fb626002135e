// Every user's GPU clients, from one scan of /proc for all monitors.
#include "../monitor/client_reports.hpp"
#include "service.hpp"

#include <set>

namespace gputap::command::serve {
namespace {

// Turns the shares of many short looks into that of one monitor's own interval.
class busy_account {
 public:
  void credit(const client_report& look) {
    const std::uint64_t length_ns = look.interval_ns.value_or(0);
    if (!has_answered_ || length_ns == 0) return;
    elapsed_ns_ += length_ns;
    std::map<engine_key, engine_sum> present;
    for (const gpu_client& client : look.clients) {
      for (const engine_use& use : client.engines) {
        const engine_key key = key_of(client, use);
        engine_sum& sum = present[key] = sums_[key];
        sum.busy_ns += use.busy.value_or(0) * static_cast<double>(length_ns);
        sum.is_unknown |= !use.busy;
        sum.is_estimated |= use.estimated;
      }
    }
    sums_ = std::move(present);
  }

  client_report take(client_report latest) {
    latest.interval_ns.reset();
    if (has_answered_) latest.interval_ns = elapsed_ns_;
    for (gpu_client& client : latest.clients) {
      for (engine_use& use : client.engines) {
        const engine_sum& sum = sums_[key_of(client, use)];
        use.busy.reset();
        use.estimated = sum.is_estimated;
        if (elapsed_ns_ == 0 || sum.is_unknown) continue;
        use.busy = std::min(sum.busy_ns / static_cast<double>(elapsed_ns_), 1.0);
      }
    }
    *this = {};
    has_answered_ = true;
    return latest;
  }

 private:
  // Driver, device, the client's id or else its pid, and engine.
  using engine_key = std::tuple<std::string, std::string, std::uint64_t, std::string>;
  struct engine_sum {
    double busy_ns = 0;
    bool is_unknown = false;
    bool is_estimated = false;
  };

  static engine_key key_of(const gpu_client& client, const engine_use& use) {
    const auto pid = static_cast<std::uint64_t>(client.pids.empty() ? 0 : client.pids.front());
    return {client.driver, client.device, client.id.value_or(pid), use.name};
  }

  std::map<engine_key, engine_sum> sums_;
  std::uint64_t elapsed_ns_ = 0;
  bool has_answered_ = false;
};

struct client_feed {
  explicit client_feed(const any_kernel& kernel)
      : clients{kernel, {.scope = client_scope::everyone}}, simulated{kernel.simulated()} {}

  drm_clients<any_kernel> clients;
  bool simulated;
  client_report latest;
  std::set<busy_account*> accounts;
};

class client_monitor final : public monitor {
 public:
  explicit client_monitor(std::shared_ptr<client_feed> feed) : feed_{std::move(feed)} {
    feed_->accounts.insert(&account_);
  }
  client_monitor(const client_monitor&) = delete;
  client_monitor& operator=(const client_monitor&) = delete;
  ~client_monitor() override { feed_->accounts.erase(&account_); }

  protocol::grant granted() const override { return {}; }

  std::string answer() override {
    const std::string body =
        monitoring::encode_report({account_.take(feed_->latest), feed_->simulated});
    return encode(protocol::answer{feed_->latest.time_ns, {}, body});
  }

 private:
  std::shared_ptr<client_feed> feed_;
  busy_account account_;
};

class client_service final : public service {
 public:
  client_service(any_kernel kernel, bool is_allowed)
      : kernel_{std::move(kernel)}, is_allowed_{is_allowed} {}

  // No burst is allowed: too short an interval would give every monitor unknown values.
  service_pace pace() const override { return {{20, 1}, rate_limit{20, 1}}; }

  result<std::vector<counter_info>> offer() override { return std::vector<counter_info>{}; }

  result<std::unique_ptr<monitor>> open(const std::vector<std::string>& /*names*/,
                                        std::uint32_t /*uid*/) override {
    if (!is_allowed_) {
      return detail::make_error(std::errc::permission_denied, "list other users' clients",
                                "the broker does not share them", "Start it with --share-clients");
    }
    std::shared_ptr<client_feed> feed = feed_.lock();
    if (feed == nullptr) feed_ = feed = std::make_shared<client_feed>(kernel_);
    return std::unique_ptr<monitor>{std::make_unique<client_monitor>(std::move(feed))};
  }

  bool refresh() override {
    const std::shared_ptr<client_feed> feed = feed_.lock();
    if (feed == nullptr) return false;
    feed->latest = feed->clients.refresh();
    for (busy_account* const account : feed->accounts) account->credit(feed->latest);
    return true;
  }

 private:
  any_kernel kernel_;
  bool is_allowed_;
  std::weak_ptr<client_feed> feed_;
};

}  // namespace

std::unique_ptr<service> make_client_service(const any_kernel& kernel, bool shares_clients) {
  return std::make_unique<client_service>(kernel, shares_clients);
}

}  // namespace gputap::command::serve
