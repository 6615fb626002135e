#include "connection.hpp"

#include "protocol.hpp"

namespace gputap::command::serve {
namespace {

long send_now(int socket, std::string_view bytes) {
  return ::send(socket, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
}

}  // namespace

void tell_failure(int socket, const error& why) {
  send_now(socket, detail::broker::framed(detail::broker::encode_failure(why)));
}

connection::connection(local_socket socket, gate::place who, event_log& log,
                       steady::duration timeout)
    : socket_{std::move(socket)},
      deadline_{socket_.get_executor()},
      who_{std::move(who)},
      log_{log},
      timeout_{timeout} {}

void connection::listen(bool must_speak) {
  if (must_speak) start_deadline("it stalled before its greeting was whole");
  read();
}

// One read is always under way, so that a client's end is noticed at once.
void connection::read() {
  if (!is_open()) return;
  socket_.async_read_some(asio::buffer(chunk_),
                          [self = shared_from_this()](const asio_error& failure, std::size_t size) {
                            if (failure) return self->close();
                            if (self->is_open()) self->take({self->chunk_.data(), size});
                            self->read();
                          });
}

void connection::take(std::string_view bytes) {
  constexpr const char* flooding = "it flooded, sending a request before it had the last reply";
  if (owes_reply_ || is_last_reply_) return drop_for(flooding);
  incoming_ += bytes;
  std::uint32_t size = 0;
  detail::field_reader fields{incoming_};
  const bool has_size = fields(size);
  if (size > detail::broker::largest_request) return drop_for("its message is over 64 KiB");
  if (!has_size || fields.rest().size() < size) {
    return start_deadline("it stalled in the middle of a message");
  }
  if (fields.rest().size() > size) return drop_for(flooding);
  owes_reply_ = true;
  if (outgoing_.empty()) dispatch();  // Otherwise once the last reply has been sent.
}

void connection::dispatch() {
  stop_deadline();
  const std::string request = std::exchange(incoming_, {});
  on_request(std::string_view{request}.substr(sizeof(std::uint32_t)));
}

void connection::reply(std::string_view message) {
  if (!is_open()) return;
  if (message.size() > detail::broker::largest_reply) return drop_for("its reply is over 8 MiB");
  owes_reply_ = false;
  outgoing_ = detail::broker::framed(message);
  write_rest();
}

void connection::reply_and_close(std::string_view message) {
  is_last_reply_ = true;
  reply(message);
}

void connection::write_rest() {
  const long sent = send_now(socket_.native_handle(), outgoing_);
  if (sent < 0 && errno != EAGAIN && errno != EINTR) return close();
  outgoing_.erase(0, static_cast<std::size_t>(std::max(sent, 0L)));
  if (!outgoing_.empty()) {
    start_deadline("it stalled, and does not take its replies");
    return socket_.async_wait(local_socket::wait_write,
                              [self = shared_from_this()](const asio_error& failure) {
                                if (!failure && self->is_open()) self->write_rest();
                              });
  }
  outgoing_.shrink_to_fit();
  if (incoming_.empty()) stop_deadline();
  if (is_last_reply_) return close();
  if (owes_reply_) dispatch();
}

void connection::drop(const error& why) {
  if (!is_open()) return;
  log_.add("dropped", who_->describe(), detail::failure_sentence(why.operation, why.cause));
  if (outgoing_.empty()) tell_failure(socket_.native_handle(), why);
  close();
}

void connection::drop_for(const char* cause) {
  drop(detail::make_error(std::errc::protocol_error, "serve the client", cause,
                          "Send one whole request at a time, and read its reply"));
}

// A running deadline is not extended, so a trickle of bytes is a stall too.
void connection::start_deadline(const char* cause) {
  if (stall_ != nullptr) return;
  stall_ = cause;
  deadline_.expires_after(timeout_);
  deadline_.async_wait([self = shared_from_this()](const asio_error& /*cancelled*/) {
    if (self->stall_ != nullptr && self->deadline_.expiry() <= steady::now()) {
      self->drop_for(self->stall_);
    }
  });
}

void connection::stop_deadline() {
  if (std::exchange(stall_, nullptr) != nullptr) deadline_.cancel();
}

std::pair<owned_descriptor, gate::place> connection::release() {
  return {owned_descriptor{{}, socket_.release()}, std::move(who_)};
}

// The client may reconnect as soon as the socket closes, so its slot is freed first.
void connection::close() {
  stop_deadline();
  on_close();
  who_.reset();
  asio_error ignored;
  std::ignore = socket_.close(ignored);
}

}  // namespace gputap::command::serve
