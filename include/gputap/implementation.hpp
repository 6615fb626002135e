// The code that GPUTAP_SEPARATE_COMPILATION leaves out of other files. In each executable or shared
// library that defines that macro, exactly one C++20 file includes this. The CMake target
// gputap::compiled is such a file.
//
// Each entry is a template that its header declares `extern` under the macro. So a file without the
// macro makes the same functions under the same names, and a program may have files of both kinds.
#pragma once

#include <gputap/discovery.hpp>
#include <gputap/hosted/owner.hpp>
#include <gputap/profiler.hpp>
#include <gputap/record/session/start.hpp>

namespace gputap::inline v2 {

template detail::started_session detail::start_with_defaults<linux_kernel>(
    const profiler_options&) noexcept;
template detail::started_session detail::start_with(const profiler_options&, any_source) noexcept;
template const detail::hosted_table& detail::find_or_become_owner() noexcept;

template any_source device_sources(const linux_kernel&);
template any_source default_sources(const linux_kernel&);
template any_source select_anywhere(const selection&, const linux_kernel&, const task_options&);
template std::vector<source_listing> discover(const linux_kernel&);

}  // namespace gputap::inline v2
