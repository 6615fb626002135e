#include "output.hpp"
#include "subcommands.hpp"

#include <array>
#include <cstdio>
#include <exception>

int main(int argc, char** argv) {
  using namespace gputap::command;
  try {
    const std::array subcommands{make_record(),   make_report(),  make_compare(),   make_export(),
                                 make_events(),   make_top(),     make_list(),      make_stat(),
                                 make_snapshot(), make_recover(), make_symbolize(), make_serve()};
    const gputap::result<int> status = run_command_line(subcommands, argc, argv);
    if (status) return *status;
    print_error(status.error());
  } catch (const std::bad_alloc&) {
    std::fputs("gputap: Memory ran out. Free some, or raise the limit (`ulimit -v`).\n", stderr);
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "gputap: An exception was not handled: %s. This is a bug in gputap.\n",
                 failure.what());
  }
  return exit_error;
}
