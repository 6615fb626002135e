#include "json.hpp"

#include <gputap/core/text.hpp>

#include <locale.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <istream>
#include <sstream>
#include <utility>

namespace gputap::inline v2::mock::internal {
namespace {

using detail::concat;

constexpr std::size_t deepest_nesting = 16;

std::string shorten(std::string_view text, std::size_t longest = 60) {
  return concat(text.substr(0, longest), text.size() > longest ? "..." : "");
}

std::string path_of(const json_value& value) {
  if (value.parent == nullptr) return {};
  const std::string above = path_of(*value.parent);
  return value.parent->type == json_type::array
             ? concat(above, "[", std::to_string(value.index), "]")
             : concat(above, above.empty() ? "" : ".", shorten(value.key));
}

gputap::error invalid(std::string_view cause, std::string_view remedy) {
  return detail::make_error(std::errc::invalid_argument, {}, cause, remedy);
}

// The JSON library converts numbers by the thread's locale.
class c_locale_scope {
 public:
  c_locale_scope() = default;
  c_locale_scope(const c_locale_scope&) = delete;
  c_locale_scope& operator=(const c_locale_scope&) = delete;
  ~c_locale_scope() {
    uselocale(previous_);
    if (c_ != nullptr) freelocale(c_);
  }

 private:
  locale_t c_ = newlocale(LC_ALL_MASK, "C", nullptr);
  locale_t previous_ = uselocale(c_);
};

// Receives the JSON library's parse events.
class tree_builder {
 public:
  tree_builder(std::string_view text, std::streambuf& input) : text_{text}, input_{&input} {}

  std::unique_ptr<json_value> root;
  gputap::error failure;

  bool null() { return scalar(json_type::null, "null"); }
  bool boolean(bool value) { return scalar(json_type::boolean, value ? "true" : "false"); }
  bool number_integer(std::int64_t value) { return number(std::to_string(value)); }
  bool number_unsigned(std::uint64_t value) { return number(std::to_string(value)); }
  bool number_float(double /*value*/, const std::string& spelling) { return number(spelling); }
  bool string(std::string& value) { return scalar(json_type::string, std::move(value)); }
  static bool binary(nlohmann::json::binary_t& /*value*/) { return false; }
  bool start_object(std::size_t /*size*/) { return open(json_type::object); }
  bool start_array(std::size_t /*size*/) { return open(json_type::array); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }

  bool key(std::string& name) {
    add_item().key = std::move(name);
    return true;
  }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& reason) {
    // The library's message opens with its own code and position, and may quote a great deal.
    std::string_view cause = reason.what();
    detail::take_until(cause, cause.find(" - ") != std::string_view::npos ? '-' : ']');
    cause = detail::trim(cause.substr(0, cause.find("; last read")));

    const std::string why = cause == "invalid literal"
                                ? concat("unexpected `", shorten(word_before(position)), "`")
                                : shorten(cause, 120);

    std::string near;
    if (!open_.empty()) {
      near = path_of(open_.back()->items.empty() ? *open_.back() : open_.back()->items.back());
    }
    failure = invalid(concat("line ", std::to_string(line()), near.empty() ? "" : ", near ", near,
                             ": this is not JSON (", why, ")"),
                      "Save it as UTF-8, put keys and text in double quotes, close every bracket, "
                      "and put commas between items but not after the last");
    return false;
  }

 private:
  // The library stops within a word that it does not know, or one byte after it.
  std::string_view word_before(std::size_t position) const {
    constexpr std::string_view breaks = " \t\r\n,:[]{}";
    const std::size_t last = text_.substr(0, position).find_last_not_of(breaks);
    const std::string_view rest = text_.substr(text_.find_last_of(breaks, last) + 1);
    return rest.substr(0, rest.find_first_of(breaks));
  }

  // Of the byte read last, which after a number is the one that ended it.
  std::size_t line() {
    const std::streamoff read = input_->pubseekoff(0, std::ios::cur, std::ios::in);
    for (; counted_ + 1 < static_cast<std::size_t>(read); ++counted_) {
      const char c = text_[counted_];
      if (c == '\n' || (c == '\r' && text_[counted_ + 1] != '\n')) ++line_;
    }
    return line_;
  }

  json_value& add_item() {
    json_value& parent = *open_.back();
    parent.items.push_back({.parent = &parent, .index = parent.items.size(), .line = line()});
    return parent.items.back();
  }

  json_value& next_value(json_type type) {
    if (open_.empty()) root = std::make_unique<json_value>(json_value{.line = line()});
    json_value& value = open_.empty()                            ? *root
                        : open_.back()->type == json_type::array ? add_item()
                                                                 : open_.back()->items.back();
    value.type = type;
    return value;
  }

  bool scalar(json_type type, std::string text) {
    next_value(type).text = std::move(text);
    return true;
  }
  bool number(std::string text) { return scalar(json_type::number, std::move(text)); }

  bool open(json_type type) {
    open_.push_back(&next_value(type));
    if (open_.size() <= deepest_nesting) return true;
    failure = open_.back()->fault(
        concat("it is nested more than ", std::to_string(deepest_nesting), " deep"),
        "Remove the extra brackets");
    return false;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  std::string_view text_;
  std::streambuf* input_;
  std::vector<json_value*> open_;
  std::size_t counted_ = 0;
  std::size_t line_ = 1;
};

}  // namespace

bool equal_ignoring_case(std::string_view a, std::string_view b) {
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c; };
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [&](char x, char y) { return lower(x) == lower(y); });
}

const json_value* json_value::find(std::string_view wanted) const {
  for (const json_value& item : items) {
    if (equal_ignoring_case(item.key, wanted)) return &item;
  }
  return nullptr;
}

std::string json_value::describe() const {
  if (type == json_type::array) return "a list";
  if (type == json_type::object) return "an object";
  return type == json_type::string ? concat("\"", shorten(text), "\"") : shorten(text);
}

gputap::error json_value::fault(std::string_view cause, std::string_view remedy) const {
  return invalid(concat("line ", std::to_string(line), parent != nullptr ? ", " : "",
                        path_of(*this), ": ", cause),
                 remedy);
}

result<std::unique_ptr<json_value>> parse_json(std::string_view text) {
  if (text.size() > largest_document) {
    return detail::make_error(std::errc::file_too_large, {}, "it is larger than 1 MiB",
                              "Check that this is the right file, or shorten it");
  }
  // The library would take a NUL for the end of the text, and ignore the rest.
  if (text.find('\0') != std::string_view::npos) {
    return invalid("it holds NUL bytes, so it is UTF-16, UTF-32 or not text", "Save it as UTF-8");
  }
  if (detail::trim(text).empty()) return invalid("it is empty", "Write at least {}");

  const c_locale_scope plain_numbers;
  std::istringstream input{std::string{text}};
  tree_builder builder{text, *input.rdbuf()};
  if (!nlohmann::json::sax_parse(input, &builder, nlohmann::json::input_format_t::json,
                                 /*strict=*/true, /*ignore_comments=*/true)) {
    return builder.failure;
  }
  return std::move(builder.root);
}

}  // namespace gputap::inline v2::mock::internal
