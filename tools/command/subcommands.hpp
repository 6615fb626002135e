// Each subcommand is defined in the file of its name, and listed in main.cpp.
#pragma once

#include "command_line.hpp"

namespace gputap::command {

std::unique_ptr<subcommand> make_record();
std::unique_ptr<subcommand> make_recover();
std::unique_ptr<subcommand> make_report();
std::unique_ptr<subcommand> make_serve();
std::unique_ptr<subcommand> make_symbolize();
std::unique_ptr<subcommand> make_compare();
std::unique_ptr<subcommand> make_export();
std::unique_ptr<subcommand> make_events();
std::unique_ptr<subcommand> make_top();
std::unique_ptr<subcommand> make_list();
std::unique_ptr<subcommand> make_stat();
std::unique_ptr<subcommand> make_snapshot();

}  // namespace gputap::command
