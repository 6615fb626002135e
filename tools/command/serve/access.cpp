#include "access.hpp"

#include <grp.h>
#include <sys/socket.h>

namespace gputap::command::serve {

result<peer> peer::of(int socket) {
  ucred own{};
  socklen_t size = sizeof own;
  if (::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &own, &size) != 0) {
    return detail::errno_error(errno, "check the client's credentials", "Connect again");
  }
  peer who{own.pid, own.uid, {own.gid}};
  size = 0;
  ::getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, &own, &size);  // It only gives the size.
  std::vector<std::uint32_t> others(size / sizeof(std::uint32_t));
  if (::getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, others.data(), &size) == 0) {
    who.groups.insert(who.groups.end(), others.begin(), others.end());
  }
  return who;
}

std::string peer::describe() const {
  return detail::concat("pid ", std::to_string(pid), " of user ", std::to_string(uid));
}

result<std::uint32_t> find_group(const std::string& name) {
  if (const group* const found = ::getgrnam(name.c_str())) return found->gr_gid;
  // To chown, all ones mean "no change".
  const std::uint32_t number = detail::parse_number<std::uint32_t>(name).value_or(UINT32_MAX);
  if (number != UINT32_MAX) return number;
  return detail::make_error(
      std::errc::invalid_argument, detail::concat("find the group `", name, "`"),
      "there is none of that name", "Make it with `groupadd --system`, or give a group's number");
}

result<gate::place> gate::admit(const peer& who) {
  const auto refuse = [](std::errc code, std::string_view cause, std::string_view remedy) {
    return detail::make_error(code, "use the broker", cause, remedy);
  };
  const bool is_member = group_ && std::ranges::count(who.groups, *group_) != 0;
  if (who.uid != owner_ && who.uid != 0 && !is_member) {
    const std::string user_name = "user " + std::to_string(who.uid);
    return group_ ? refuse(std::errc::permission_denied,
                           detail::concat(user_name, " is not in group ", std::to_string(*group_)),
                           "Join that group, and log in again")
                  : refuse(std::errc::permission_denied, user_name + " is not its owner",
                           "Start it with --group, and join that group");
  }
  auto held = std::make_unique<const peer>(who);
  {
    const std::lock_guard lock{mutex_};
    const rate_limit fresh{most_.arrivals_per_second, 5 * most_.arrivals_per_second};
    user& own = users_.try_emplace(who.uid, user{0, fresh}).first->second;
    if (connections_ >= most_.connections || own.connections >= most_.connections_per_user) {
      return refuse(std::errc::resource_unavailable_try_again,
                    connections_ >= most_.connections
                        ? detail::concat("it has ", std::to_string(connections_), " connections")
                        : detail::concat("this user has ", std::to_string(own.connections),
                                         " connections to it"),
                    "Close some, or raise its --max-connections");
    }
    if (!own.arrivals.try_spend(steady::now())) {
      return refuse(std::errc::resource_unavailable_try_again, "this user connects too often",
                    "Keep counters enabled between reads, and try again in a moment");
    }
    ++connections_;
    ++own.connections;
  }
  return place{held.release(), [this](const peer* gone) {
                 leave(gone->uid);
                 delete gone;
               }};
}

void gate::leave(std::uint32_t uid) {
  const std::lock_guard lock{mutex_};
  --connections_;
  --users_.find(uid)->second.connections;
}

}  // namespace gputap::command::serve
