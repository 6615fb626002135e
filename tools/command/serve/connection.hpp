// The broker's end of a connection: it frames messages, and drops a client that breaks the rules.
#pragma once

#include "access.hpp"
#include "event_loop.hpp"
#include "socket_file.hpp"

#include <boost/asio/local/stream_protocol.hpp>

namespace gputap::command::serve {

using local_socket = asio::basic_stream_socket<asio::local::stream_protocol, executor>;

// It lives while it is open, and belongs to its executor's thread.
class connection : public std::enable_shared_from_this<connection> {
 public:
  connection(local_socket socket, gate::place who, event_log& log, steady::duration timeout);
  connection(const connection&) = delete;
  connection& operator=(const connection&) = delete;
  virtual ~connection() = default;

  // With `must_speak`, silence counts as a stall.
  void listen(bool must_speak);

  // The client may send its next request from now on.
  void reply(std::string_view message);
  void reply_and_close(std::string_view message);

  // Logs the reason, tells it to the client if that needs no wait, and closes.
  void drop(const error& why);

 protected:
  // It must lead to a reply, a drop or a release.
  virtual void on_request(std::string_view message) = 0;
  virtual void on_close() {}

  bool is_open() const { return socket_.is_open(); }

  // For another thread to take over, from within `on_request`.
  std::pair<owned_descriptor, gate::place> release();

 private:
  void read();
  void take(std::string_view bytes);
  void dispatch();
  void write_rest();
  void drop_for(const char* cause);
  void start_deadline(const char* cause);
  void stop_deadline();
  void close();

  local_socket socket_;
  timer deadline_;
  gate::place who_;
  event_log& log_;
  steady::duration timeout_;

  std::array<char, 1024> chunk_{};
  std::string incoming_;
  std::string outgoing_;     // What the socket has not taken yet.
  bool owes_reply_ = false;  // A whole request has come.
  bool is_last_reply_ = false;
  const char* stall_ = nullptr;  // What the deadline is for, if there is one.
};

// Never waits.
void tell_failure(int socket, const error& why);

}  // namespace gputap::command::serve
