// Polls the counters, and works out their figures for the run and for its latest interval.
#pragma once

#include "record.hpp"

#include <gputap/analysis/counters.hpp>
#include <gputap/core/any_source.hpp>

namespace gputap::command {

// What the task may have done where no poll could see it.
struct blind_spots {
  bool gpu = false;  // It has ended, and the figures of its last clients have gone with it.
  bool cpu = false;  // It had threads or children before it was counted.
};

class meter {
 public:
  // `names` are those that were asked for, which orders the figures.
  meter(any_source source, std::vector<std::string> names);
  meter(const meter&) = delete;
  meter& operator=(const meter&) = delete;
  ~meter() = default;

  void poll();

  std::vector<stat_figure> whole_run(blind_spots unseen) const { return figures(run_, unseen); }
  std::vector<stat_figure> take_interval(blind_spots unseen);
  std::vector<error> problems() { return source_.problems(); }

 private:
  std::vector<stat_figure> figures(const detail::counter_summarizer& stretch,
                                   blind_spots unseen) const;

  any_source source_;
  std::vector<std::string> names_;
  capture_info info_;
  detail::counter_summarizer run_{info_};
  std::unique_ptr<detail::counter_summarizer> interval_;
  std::vector<sample> latest_;
};

}  // namespace gputap::command
