#include "metrics_server.hpp"

#include "event_loop.hpp"

#include <boost/asio/ip/tcp.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include <deque>

namespace gputap::command::serve {
namespace {

namespace http = boost::beast::http;
using asio::ip::tcp;
using tcp_socket = asio::basic_stream_socket<tcp, executor>;

constexpr std::size_t most_scrapers = 32;
constexpr std::uint32_t largest_header = 8 << 10;

// One request and its response.
class scrape : public std::enable_shared_from_this<scrape> {
 public:
  scrape(tcp_socket socket, const metrics_source& source, event_log& log)
      : socket_{std::move(socket)}, deadline_{socket_.get_executor()}, source_{source}, log_{log} {
    asio_error ignored;
    name_ = "the scraper at " + socket_.remote_endpoint(ignored).address().to_string();
    parser_.header_limit(largest_header);
  }

  void start(steady::duration timeout) {
    deadline_.expires_after(timeout);
    deadline_.async_wait([self = shared_from_this()](const asio_error& cancelled) {
      if (!cancelled) self->drop("it stalled");
    });
    http::async_read(socket_, buffer_, parser_,
                     [self = shared_from_this()](const asio_error& failure, std::size_t /*size*/) {
                       if (failure == http::error::end_of_stream) return self->close();
                       if (failure) return self->drop("its request failed: " + failure.message());
                       self->respond();
                     });
  }

  void drop(const std::string& reason) {
    if (socket_.is_open()) log_.add("dropped", name_, reason);
    close();
  }

 private:
  void respond() {
    const http::request<http::empty_body>& request = parser_.get();
    const auto target = request.target();
    const bool is_head = request.method() == http::verb::head;
    response_.set(http::field::content_type, "text/plain; version=0.0.4; charset=utf-8");
    if (target.substr(0, target.find('?')) != "/metrics") {
      response_.result(http::status::not_found);
      response_.body() = "The metrics are at /metrics.\n";
    } else if (request.method() != http::verb::get && !is_head) {
      response_.result(http::status::method_not_allowed);
      response_.set(http::field::allow, "GET, HEAD");
    } else {
      response_.body() = source_.page();
    }
    response_.keep_alive(false);
    response_.prepare_payload();
    if (is_head) response_.body().clear();
    http::async_write(socket_, response_,
                      [self = shared_from_this()](const asio_error& /*failure*/,
                                                  std::size_t /*size*/) { self->close(); });
  }

  void close() {
    asio_error ignored;
    std::ignore = socket_.close(ignored);
    deadline_.cancel();
  }

  tcp_socket socket_;
  timer deadline_;
  const metrics_source& source_;
  event_log& log_;
  std::string name_;
  boost::beast::flat_buffer buffer_{2 * std::size_t{largest_header}};
  http::request_parser<http::empty_body> parser_;
  http::response<http::string_body> response_;
};

result<tcp::endpoint> find_endpoint(std::string_view address, const executor& on) {
  const auto refuse = [&](std::string_view cause) {
    return detail::make_error(std::errc::invalid_argument,
                              detail::concat("serve metrics at `", address, "`"), cause,
                              "Give a port such as 9400, or HOST:PORT such as [::1]:9400");
  };
  const std::size_t colon = address.rfind(':');
  std::string_view host = colon == std::string_view::npos ? "" : address.substr(0, colon);
  const auto port = detail::parse_number<std::uint16_t>(address.substr(colon + 1));
  if (!port) return refuse("it ends in no port from 0 to 65535");
  if (host.empty()) return tcp::endpoint{asio::ip::address_v4::loopback(), *port};
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
  } else if (host.find(':') != std::string_view::npos) {
    return refuse("an IPv6 address needs brackets");
  }
  asio_error failure;
  const asio::ip::address numeric = asio::ip::make_address(std::string{host}, failure);
  if (!failure) return tcp::endpoint{numeric, *port};
  const auto found = asio::ip::basic_resolver<tcp, executor>{on}.resolve(
      std::string{host}, "", tcp::resolver::flags{}, failure);
  if (failure || found.empty()) return refuse("the host is unknown");
  return tcp::endpoint{found.begin()->endpoint().address(), *port};
}

}  // namespace

struct metrics_server::parts {
  parts(metrics_source given, event_log& to, steady::duration longest)
      : source{std::move(given)}, log{to}, timeout{longest} {}
  parts(const parts&) = delete;
  parts& operator=(const parts&) = delete;
  ~parts() { loop.stop(); }

  // The oldest gives way, so that idle connections cannot keep a real scraper out.
  void welcome(tcp_socket socket) {
    std::erase_if(scrapes, [](const std::weak_ptr<scrape>& each) { return each.expired(); });
    if (scrapes.size() == most_scrapers) {
      if (const auto oldest = scrapes.front().lock()) oldest->drop("there are too many scrapers");
      scrapes.pop_front();
    }
    const auto added = std::make_shared<scrape>(std::move(socket), source, log);
    scrapes.push_back(added);
    added->start(timeout);
  }

  void keep_ticking() {
    ticker.expires_after(std::chrono::seconds{1});
    ticker.async_wait([this](const asio_error& cancelled) {
      if (cancelled) return;
      keep_ticking();
      source.tick();
    });
  }

  metrics_source source;
  event_log& log;
  steady::duration timeout;
  std::string url;
  event_loop loop;
  asio::basic_socket_acceptor<tcp, executor> acceptor{loop.get()};
  timer rest{loop.get()};
  timer ticker{loop.get()};
  std::deque<std::weak_ptr<scrape>> scrapes;
};

result<metrics_server> metrics_server::start(std::string_view address, metrics_source source,
                                             event_log& log, steady::duration timeout) {
  auto made = std::make_unique<parts>(std::move(source), log, timeout);
  const result<tcp::endpoint> endpoint = find_endpoint(address, made->loop.get());
  if (!endpoint) return endpoint.error();
  try {
    made->acceptor = {made->loop.get(), *endpoint};
  } catch (const boost::system::system_error& thrown) {
    return detail::errno_error(thrown.code().value(), detail::concat("serve metrics at ", address),
                               "Choose a free port from 1024 up, on an address of this machine");
  }
  const std::string host = endpoint->address().to_string();
  made->url = detail::concat("http://", endpoint->address().is_v6() ? "[" + host + "]" : host, ":",
                             std::to_string(made->acceptor.local_endpoint().port()), "/metrics");
  keep_accepting(made->acceptor, made->rest, log,
                 [&own = *made](tcp_socket socket) { own.welcome(std::move(socket)); });
  made->keep_ticking();
  made->loop.start(log);
  return metrics_server{std::move(made)};
}

metrics_server::metrics_server(std::unique_ptr<parts> made) : parts_{std::move(made)} {}
metrics_server::metrics_server(metrics_server&&) noexcept = default;
metrics_server::~metrics_server() = default;

const std::string& metrics_server::url() const { return parts_->url; }

}  // namespace gputap::command::serve
