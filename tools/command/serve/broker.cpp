#include "broker.hpp"

#include "lane.hpp"

namespace gputap::command::serve {
namespace {

using lane_list = std::array<lane, protocol::service_count>;

// A connection until its greeting says which lane it is for.
class arrival final : public connection {
 public:
  arrival(lane_list& lanes, local_socket socket, gate::place who, event_log& log,
          steady::duration timeout)
      : connection{std::move(socket), std::move(who), log, timeout}, lanes_{lanes} {}

 private:
  void on_request(std::string_view message) override {
    result<protocol::greeting> hello = protocol::decode_greeting(message);
    if (!hello) return drop(hello.error());
    lane& wanted = lanes_[static_cast<std::size_t>(hello->service)];
    auto [socket, who] = release();
    wanted.take_over(std::move(socket), std::move(who), *std::move(hello));
  }

  lane_list& lanes_;
};

}  // namespace

struct broker::parts {
  parts(const any_kernel& kernel, const broker_settings& settings, event_log& to)
      : log{to},
        timeout{settings.most.timeout},
        door{::geteuid(), settings.group, settings.most},
        lanes{
            lane{make_pmu_service(kernel, settings.most), log, timeout},
            lane{make_perfcnt_service(kernel, settings.most), log, timeout},
            lane{make_event_service(kernel, settings.most, settings.shares_clients), log, timeout},
            lane{make_client_service(kernel, settings.shares_clients), log, timeout}} {}
  parts(const parts&) = delete;
  parts& operator=(const parts&) = delete;
  ~parts() { loop.stop(); }

  void welcome(local_socket socket) {
    const result<peer> who = peer::of(socket.native_handle());
    result<gate::place> place = who ? door.admit(*who) : who.error();
    if (!place) {
      log.add("refused", who ? who->describe() : "a client", place.error().cause);
      return tell_failure(socket.native_handle(), place.error());
    }
    std::make_shared<arrival>(lanes, std::move(socket), *std::move(place), log, timeout)
        ->listen(/*must_speak=*/true);
  }

  event_log& log;
  steady::duration timeout;
  gate door;
  lane_list lanes;  // In the order of protocol::service.
  event_loop loop;
  asio::basic_socket_acceptor<asio::local::stream_protocol, executor> acceptor{loop.get()};
  timer rest{loop.get()};
  socket_file file;  // Removed while the socket still listens, so it cannot be another broker's.
};

result<broker> broker::start(const any_kernel& kernel, const broker_settings& settings,
                             event_log& log) {
  auto made = std::make_unique<parts>(kernel, settings, log);
  result<owned_descriptor> listening = made->file.listen(settings.socket, settings.group);
  if (!listening) return listening.error();
  made->acceptor.assign(asio::local::stream_protocol{}, listening->get());
  listening->release();
  keep_accepting(made->acceptor, made->rest, log,
                 [&own = *made](local_socket socket) { own.welcome(std::move(socket)); });
  made->loop.start(log);
  return broker{std::move(made)};
}

broker::broker(std::unique_ptr<parts> made) : parts_{std::move(made)} {}
broker::broker(broker&&) noexcept = default;
broker::~broker() = default;

}  // namespace gputap::command::serve
