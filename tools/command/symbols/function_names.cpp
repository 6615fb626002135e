#include "function_names.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>

namespace gputap::command {
namespace {

constexpr std::size_t nowhere = std::string_view::npos;
constexpr std::size_t longest_mangled_name = 1024;  // The demangler refuses any more.
constexpr std::size_t longest_template_arguments = 24;
constexpr std::string_view digits = "0123456789";

bool skip(std::string_view& text, std::string_view start) {
  const bool is_there = text.starts_with(start);
  if (is_there) text.remove_prefix(start.size());
  return is_there;
}

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != nowhere; at += to.size())
    text.replace(at, from.size(), to);
}

// The length of the word that starts `text`, or else 1. An operator's sign is part of its word, and
// an arrow is one token, so that neither is taken for a bracket.
std::size_t token_size(std::string_view text) {
  if (text.starts_with("->")) return 2;
  const auto is_in_word = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '$' || letter >= 0x80;
  };
  const auto size =
      static_cast<std::size_t>(std::ranges::find_if_not(text, is_in_word) - text.begin());
  if (text.substr(0, size) == "operator") {
    for (const std::string_view sign :
         {"()", "<=>", "<<=", ">>=", "<<", ">>", "<=", ">=", "->", "<", ">"}) {
      if (text.substr(size).starts_with(sign)) return size + sign.size();
    }
  }
  return std::max<std::size_t>(size, 1);
}

// The length up to the bracket that closes the one that starts `text`, or 0 if none does. Inside
// other brackets, `<` and `>` may be comparisons.
std::size_t group_size(std::string_view text) {
  int angles = 0;
  int others = 0;
  for (std::size_t at = 0; at < text.size(); at += token_size(text.substr(at))) {
    const char sign = text[at];
    if (sign == '(' || sign == '[' || sign == '{') ++others;
    if (sign == ')' || sign == ']' || sign == '}') --others;
    if (others == 0 && sign == '<') ++angles;
    if (others == 0 && sign == '>') --angles;
    if (angles == 0 && others == 0) return at + 1;
  }
  return 0;
}

// Clang numbers the lambdas that no other file can see: `$_0`.
bool is_lambda(std::string_view part) {
  return part.starts_with("{lambda") ||
         (skip(part, "$_") && !part.empty() && part.find_first_not_of(digits) == nowhere);
}

// Rust mangles as C++ does, but ends each name with a hash, and escapes its punctuation.
std::optional<std::string> as_rust_name(std::string name) {
  constexpr std::size_t hash_digits = 16;
  const std::size_t hash = name.rfind("::h");
  if (hash == nowhere || name.size() != hash + 3 + hash_digits ||
      name.find_first_not_of("0123456789abcdef", hash + 3) != nowhere) {
    return std::nullopt;
  }
  name.erase(hash);
  if (name.starts_with("_$")) name.erase(0, 1);
  constexpr std::array<std::array<std::string_view, 2>, 19> escapes{{{"::_$", "::$"},
                                                                     {"..", "::"},
                                                                     {"$LT$", "<"},
                                                                     {"$GT$", ">"},
                                                                     {"$LP$", "("},
                                                                     {"$RP$", ")"},
                                                                     {"$RF$", "&"},
                                                                     {"$BP$", "*"},
                                                                     {"$C$", ","},
                                                                     {"$SP$", "@"},
                                                                     {"$u20$", " "},
                                                                     {"$u27$", "'"},
                                                                     {"$u2b$", "+"},
                                                                     {"$u3b$", ";"},
                                                                     {"$u3d$", "="},
                                                                     {"$u5b$", "["},
                                                                     {"$u5d$", "]"},
                                                                     {"$u7b$", "{"},
                                                                     {"$u7d$", "}"}}};
  for (const auto& [escape, sign] : escapes) replace_all(name, escape, sign);
  return name;
}

}  // namespace

// A symbol is a name and then a signature. So its shortest start that demangles is the name alone,
// with no return type to be told from it, even if the signature is beyond the demangler.
std::optional<std::string> demangled_name(std::string_view symbol) {
  if (!symbol.starts_with("_Z")) return std::nullopt;
  const bool is_nested = symbol.starts_with("_ZN") || symbol.starts_with("_ZZ");
  std::string start;
  for (const char letter : symbol.substr(0, longest_mangled_name)) {
    start += letter;
    const std::string_view rest = symbol.substr(start.size());
    const bool has_arguments_or_tag = rest.starts_with('I') || rest.starts_with('B');
    if (start.size() < 4 || has_arguments_or_tag || (is_nested && letter != 'E')) continue;
    const std::unique_ptr<char, void (*)(void*)> name{
        abi::__cxa_demangle(start.c_str(), nullptr, nullptr, nullptr), std::free};
    if (name == nullptr) continue;
    if (std::optional<std::string> rust = as_rust_name(name.get())) return rust;
    return readable_name(name.get());
  }
  return std::nullopt;
}

// Other dots stay, since Go's names have them.
std::string_view without_suffixes(std::string_view symbol) {
  symbol = symbol.substr(0, symbol.find('@'));
  for (std::size_t dot = 0; (dot = symbol.find('.', dot + 1)) != nowhere;) {
    const std::string_view word = symbol.substr(dot + 1, symbol.find('.', dot + 1) - dot - 1);
    for (const std::string_view suffix : {"cold", "part", "isra", "constprop", "lto_priv", "llvm",
                                          "localalias", "specialized", "__uniq", "_omp_fn"}) {
      if (word == suffix) return symbol.substr(0, dot);
    }
  }
  return symbol;
}

std::string readable_name(std::string_view name) {
  std::string kept;
  while (!name.empty()) {
    if (skip(name, "(anonymous namespace)::")) continue;
    const bool opens = std::string_view{"<([{"}.find(name[0]) != nowhere;
    const std::string_view part = name.substr(0, opens ? group_size(name) : token_size(name));
    if (part.empty()) return kept.append(name);
    name.remove_prefix(part.size());
    if (is_lambda(part)) {
      kept += "{lambda}";
      skip(name, "::operator()");
    } else if (part[0] == '<') {
      // Clang names a lambda's type by its file's path, in parentheses.
      const bool is_plain =
          part.size() <= longest_template_arguments + 2 && part.find_first_of("({$") == nowhere;
      kept += is_plain ? part : "<...>";
    } else if (part[0] != '(' && !part.starts_with("[abi:")) {
      kept += part;
    }
    // A member function's qualifiers end the name, or stand before what is local to the function.
    std::string_view after = name;
    while (skip(after, " const") || skip(after, " volatile") || skip(after, " &&") ||
           skip(after, " &")) {
      if (after.empty() || after.starts_with("::")) name = after;
    }
  }
  return kept;
}

}  // namespace gputap::command
