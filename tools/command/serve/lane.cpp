#include "lane.hpp"

#include <gputap/core/selection.hpp>

namespace gputap::command::serve {

class lane::member final : public connection {
 public:
  member(lane& home, local_socket socket, gate::place who)
      : connection{std::move(socket), std::move(who), home.log_, home.timeout_},
        home_{home},
        reads_{home.pace_.each_connection},
        delay_{home.loop_.get()} {}

  void begin(std::unique_ptr<monitor> own) {
    monitor_ = std::move(own);
    reply(encode(monitor_->granted()));
  }

  void answer() {
    if (monitor_ != nullptr) reply(monitor_->answer());
  }

 private:
  // A client that reads too often only waits longer.
  void on_request(std::string_view message) override {
    if (message != protocol::read_request) {
      return drop(protocol::protocol_error("a request is malformed"));
    }
    const auto self = std::static_pointer_cast<member>(shared_from_this());
    if (reads_.try_spend(steady::now())) return home_.read_for(self);
    delay_.expires_at(reads_.next_allowed());
    reads_.spend(delay_.expiry());
    delay_.async_wait([self](const asio_error& cancelled) {
      if (!cancelled && self->is_open()) self->home_.read_for(self);
    });
  }

  void on_close() override {
    monitor_.reset();
    delay_.cancel();
  }

  lane& home_;
  rate_limit reads_;
  timer delay_;
  std::unique_ptr<monitor> monitor_;
};

lane::lane(std::unique_ptr<service> served, event_log& log, steady::duration timeout)
    : service_{std::move(served)}, log_{log}, timeout_{timeout}, pace_{service_->pace()} {
  loop_.start(log_);
}

lane::~lane() { loop_.stop(); }

void lane::take_over(owned_descriptor socket, gate::place who, protocol::greeting hello) {
  asio::post(loop_.get(), [this, socket = std::move(socket), who = std::move(who),
                           hello = std::move(hello)]() mutable {
    local_socket taken{loop_.get(), asio::local::stream_protocol{}, socket.get()};
    socket.release();
    const std::uint32_t uid = who->uid;
    const auto client = std::make_shared<member>(*this, std::move(taken), std::move(who));
    greet(*client, uid, hello);
    client->listen(/*must_speak=*/false);
  });
}

// The check of the names is all that stands between a client and a raw event or a path.
void lane::greet(member& client, std::uint32_t uid, const protocol::greeting& hello) {
  const result<std::vector<counter_info>>& offered = offer();
  if (!offered) return client.reply_and_close(protocol::encode_failure(offered.error()));
  if (hello.action == protocol::action::list) {
    return client.reply_and_close(encode(protocol::grant{*offered}));
  }
  std::vector<std::string> known = detail::public_names(*offered);
  std::vector<std::string> names = hello.names;
  std::ranges::sort(known);
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  for (const std::string& name : names) {
    if (std::ranges::binary_search(known, name)) continue;
    return client.drop(detail::make_error(std::errc::no_such_file_or_directory,
                                          "enable " + name.substr(0, 128),
                                          "the broker offers nothing of that name",
                                          "Choose among the names that `gputap list` gives"));
  }
  result<std::unique_ptr<monitor>> opened = service_->open(names, uid);
  if (!opened) return client.drop(opened.error());
  client.begin(*std::move(opened));
  if (!std::exchange(has_monitors_, true)) refreshed_ = steady::now();
  plan_refresh();
}

// Listing reads many files, so it is done at most once a second.
const result<std::vector<counter_info>>& lane::offer() {
  if (steady::now() >= offer_expires_) {
    offer_ = service_->offer();
    offer_expires_ = steady::now() + std::chrono::seconds{1};
  }
  return offer_;
}

// Requests that wait together share one refresh. It begins after all of them were made, so none
// gets stale values.
void lane::read_for(const std::shared_ptr<member>& client) {
  if (!pace_.refreshes) return client->answer();
  waiting_.push_back(client);
  if (waiting_.size() == 1) plan_refresh();
}

void lane::plan_refresh() {
  if (!pace_.refreshes) return;
  steady::time_point due = pace_.refreshes->next_allowed();
  if (waiting_.empty()) {
    if (!has_monitors_ || pace_.longest_rest.count() == 0) return;
    due = refreshed_ + pace_.longest_rest;
  }
  const std::uint64_t plan = ++latest_plan_;
  refresh_timer_.expires_at(due);
  refresh_timer_.async_wait([this, plan](const asio_error& cancelled) {
    if (!cancelled && plan == latest_plan_) refresh();
  });
}

void lane::refresh() {
  const std::vector<std::weak_ptr<member>> served = std::exchange(waiting_, {});
  has_monitors_ = service_->refresh();
  refreshed_ = steady::now();
  if (pace_.refreshes) pace_.refreshes->spend(refreshed_);
  for (const std::weak_ptr<member>& each : served) {
    if (const std::shared_ptr<member> client = each.lock()) client->answer();
  }
  plan_refresh();
}

}  // namespace gputap::command::serve
