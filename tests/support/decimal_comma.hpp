// Gives the process a decimal comma and grouped digits for a while, in C and in C++.
#pragma once

#include "support.hpp"

#include <clocale>
#include <locale>

namespace gputap::test {

class decimal_comma {
 public:
  // Few machines have such a locale, so this compiles one.
  decimal_comma() {
    write_file(folder_ / "map",
               "<code_set_name> ASCII\n<escape_char> /\nCHARMAP\n<U0000>..<U007F> /x00\n"
               "END CHARMAP\n");
    write_file(folder_ / "source",
               "LC_NUMERIC\ndecimal_point \"<U002C>\"\nthousands_sep \"<U002E>\"\ngrouping 3\n"
               "END LC_NUMERIC\n");
    const std::string command =
        "cd '" + folder_.path() + "' && localedef -c -f ./map -i ./source ./comma 2>/dev/null";
    if (std::system(command.c_str()) == -1) return;
    std::locale::global({std::locale::classic(), new punctuation});
    setenv("LOCPATH", folder_.path().c_str(), 1);
    std::setlocale(LC_NUMERIC, "comma");
    unsetenv("LOCPATH");
  }
  decimal_comma(const decimal_comma&) = delete;
  decimal_comma& operator=(const decimal_comma&) = delete;
  ~decimal_comma() { std::locale::global(std::locale::classic()); }

  static bool is_in_force() { return std::string_view{std::localeconv()->decimal_point} == ","; }

 private:
  struct punctuation : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\1"; }  // So that even 10 shows it.
  };

  scratch_folder folder_;
};

}  // namespace gputap::test
