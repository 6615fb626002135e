// Where the command's results and messages go.
#pragma once

#include <gputap/core/result.hpp>
#include <gputap/os/replaceable_file.hpp>

#include <memory>
#include <ostream>
#include <string>

namespace gputap::command {

void print_error(const error& failure);
void print_warning(const error& problem);

// The warning that `path` was left to another program, and that the result went to `instead`.
error output_taken(const std::string& path, const std::string& instead);

// A stream that remembers why a write failed. A regular file appears, or is replaced, only on
// `commit`; anything else (a pipe, a device) is written as it comes.
class output {
 public:
  static output standard();
  static output standard_error();

  // "-" is standard output. It refuses a file that is neither empty nor of that kind. If another
  // program takes the path before `commit`, that writes to a free name beside it, with a warning.
  static result<output> open(const std::string& path, const detail::file_kind& kind);

  output(output&&) noexcept;
  ~output();

  std::ostream& stream();
  bool is_terminal() const;
  result<> status() const;  // Of the writes so far.
  result<> commit();

 private:
  class sink;
  explicit output(std::unique_ptr<sink> to);

  std::unique_ptr<sink> sink_;
};

// Whether writing to `output_path`, which may be "-", would change the file at `path`.
bool would_overwrite(const std::string& output_path, const std::string& path);

}  // namespace gputap::command
