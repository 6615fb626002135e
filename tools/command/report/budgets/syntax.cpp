#include "syntax.hpp"

#include <gputap/core/universal.hpp>

#include <boost/algorithm/string/case_conv.hpp>

namespace gputap::command::budgeting {
namespace {

using namespace detail::budgets;
using detail::call_kind;
using detail::concat;
using detail::trim;

constexpr std::size_t longest_budget = 1000;

struct subject_word {
  std::string_view word;
  subject what;
  call_kind calls{};
};

// A word may also have a plural's ending.
constexpr auto subject_words = std::to_array<subject_word>({
    {"frame", subject::frame},
    {"frametime", subject::frame},
    {"cpu", subject::cpu},
    {"gpu", subject::gpu},
    {"hitch", subject::hitch},
    {"stutter", subject::hitch},
    {"slow", subject::hitch},
    {"compile", subject::calls, call_kind::compile},
    {"upload", subject::calls, call_kind::upload},
    {"readback", subject::calls, call_kind::readback},
    {"allocation", subject::calls, call_kind::allocate},
    {"allocate", subject::calls, call_kind::allocate},
    {"memory", subject::memory},
    {"vram", subject::memory},
});

constexpr auto prefixes = std::to_array<subject_word>(
    {{"scope:", subject::scope}, {"pass:", subject::pass}, {"memory:", subject::memory}});

struct comparison_word {
  std::string_view word;
  int side;  // -1 for below, 1 for above, and 0 for whichever is good.
  bool is_strict;
};

// Of two that end alike, the longer comes first.
constexpr auto comparison_words = std::to_array<comparison_word>({
    {"<=", -1, false},
    {">=", 1, false},
    {"==", 0, false},
    {"=", 0, false},
    {":", 0, false},
    {"<", -1, true},
    {">", 1, true},
    {" under ", -1, true},
    {" below ", -1, true},
    {" less than ", -1, true},
    {" at most ", -1, false},
    {" over ", 1, true},
    {" above ", 1, true},
    {" more than ", 1, true},
    {" at least ", 1, false},
});

constexpr auto byte_units = std::to_array<std::pair<std::string_view, double>>({{"b", 1},
                                                                                {"kb", 1e3},
                                                                                {"mb", 1e6},
                                                                                {"gb", 1e9},
                                                                                {"kib", 0x1p10},
                                                                                {"mib", 0x1p20},
                                                                                {"gib", 0x1p30}});

std::string lowered(std::string_view text) {
  return boost::to_lower_copy(std::string{text}, std::locale::classic());
}

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text = trim(text.substr(prefix.size()));
  return true;
}

bool take_suffix(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text = trim(text.substr(0, text.size() - suffix.size()));
  return true;
}

// "16.7 ms" gives 16.7 and "ms".
std::pair<std::optional<double>, std::string_view> number_and_unit(std::string_view text) {
  const std::size_t split = std::min(text.find_first_not_of("0123456789."), text.size());
  return {detail::parse_number<double>(text.substr(0, split)), trim(text.substr(split))};
}

// The nanoseconds in one such unit.
std::optional<double> time_unit(std::string_view unit) {
  if (unit == "sec" || unit == "second" || unit == "seconds") unit = "s";
  if (unit == "minute" || unit == "minutes") unit = "min";
  if (unit == "\u00b5s" || unit == "\u03bcs") unit = "us";
  const auto length = detail::duration_from(concat("1", unit));
  return length ? std::optional{static_cast<double>(length->count())} : std::nullopt;
}

std::optional<statistic> statistic_named(std::string_view word) {
  using enum reduction;
  if (word == "max" || word == "maximum" || word == "worst" || word == "peak") return statistic{};
  if (word == "median") return statistic{percentile, statistic::whole / 2};
  if (word == "mean" || word == "average" || word == "avg") return statistic{mean};
  if (word == "total" || word == "sum" || word == "count") return statistic{total};
  if (!word.starts_with('p')) return std::nullopt;
  const auto [percent, rest] = number_and_unit(word.substr(1));
  if (!percent || !rest.empty() || *percent < 0.001 || *percent > 100) return std::nullopt;
  return statistic{percentile, static_cast<std::uint64_t>(std::llround(*percent * 1e4))};
}

// "gpu.p99.9" has the words "gpu" and "p99.9".
std::vector<std::string> words_of(std::string_view text) {
  std::vector<std::string> words(1);
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    const bool is_break =
        c == ' ' || c == '_' || c == '-' || (c == '.' && !is_digit_at(text, at + 1));
    if (!is_break) words.back() += c;
    if (is_break || c == '%') words.emplace_back();
  }
  std::erase(words, "");
  return words;
}

// It reads from the right, since a scope's name may hold any sign or word.
class budget_parser {
 public:
  budget_parser(std::string_view text, std::string_view place)
      : place_{place}, lower_{lowered(text)}, rest_{lower_} {
    out_.text = text;
  }

  result<budget> parse() {
    if (out_.text.size() > longest_budget) return refusal("it is over 1,000 bytes long");
    if (const result<> read = read_range(); !read) return read.error();
    const bool is_negated = take_prefix(rest_, "no ");
    if (is_negated && last_sign().first.side != 1) {
      out_.unit = unit::count;
    } else if (const result<> read = read_limit(); !read) {
      return read.error();
    } else if (is_negated) {  // "no frame over 33ms"
      side_ = -1;
      out_.is_strict = !out_.is_strict;
      is_per_frame_ = true;
    }
    if (const result<> read = read_metric(); !read) return read.error();
    if (const result<> fits = settle(); !fits) return fits.error();
    return out_;
  }

 private:
  error refusal(std::string_view cause, std::string_view remedy = budget_examples) const {
    constexpr std::size_t most_shown = 100;
    return detail::make_error(
        std::errc::invalid_argument,
        concat("read the budget `", std::string_view{out_.text}.substr(0, most_shown), "`", place_),
        cause, remedy);
  }

  // As it was typed, and not in lower case.
  std::string_view typed(std::string_view part) const {
    if (part.empty()) return {};
    return std::string_view{out_.text}.substr(static_cast<std::size_t>(part.data() - lower_.data()),
                                              part.size());
  }

  result<> read_range() {
    struct edge_word {
      std::string_view word;
      bool is_start;
      int frames_on;  // From the frame that it names to the one that is included.
    };
    constexpr auto edge_words = std::to_array<edge_word>({{" after ", true, 1},
                                                          {" from ", true, 0},
                                                          {" before ", false, -1},
                                                          {" until ", false, 0},
                                                          {" to ", false, 0},
                                                          {" in the first ", false, 0}});
    for (;;) {
      // One past where it begins, so that a word that is absent gives 0.
      const auto place_of = [&](const edge_word& one) { return rest_.rfind(one.word) + 1; };
      const edge_word& last = *std::ranges::max_element(edge_words, {}, place_of);
      if (place_of(last) == 0) return {};
      const std::size_t at = place_of(last) - 1;
      std::string_view when = trim(rest_.substr(at + last.word.size()));
      take_prefix(when, "the first ");
      const bool is_frame = take_prefix(when, "frame ") || take_suffix(when, "frames");
      // Otherwise the word is a part of a name.
      if (!is_digit_at(when, 0) || when.find_first_of("<>=\"`") != std::string_view::npos)
        return {};

      const auto [number, unit_name] = number_and_unit(when);
      const std::optional<double> scale = is_frame ? 1 : time_unit(unit_name);
      const double value = number.value_or(0) * scale.value_or(0) + (is_frame ? last.frames_on : 0);
      if (!number || !scale || value < 0 || value > 1e17 ||
          (is_frame && !detail::parse_number<std::uint64_t>(when))) {
        return refusal(concat("`", typed(when), "` is not a time or a frame"),
                       "Write one such as 'after 5s' or 'after frame 300'");
      }
      std::optional<detail::range_edge>& edge = last.is_start ? out_.range.from : out_.range.to;
      if (edge) return refusal(last.is_start ? "it has two starts" : "it has two ends", "Keep one");
      const auto whole = static_cast<std::uint64_t>(std::llround(value));
      edge = {whole, is_frame, false, is_frame ? std::to_string(whole) : std::string{when}};
      rest_ = trim(rest_.substr(0, at));
      take_suffix(rest_, " and");
    }
  }

  // With where it ends, or 0 if there is none.
  std::pair<comparison_word, std::size_t> last_sign() const {
    const auto end_of = [&](const comparison_word& one) {
      const std::size_t at = rest_.rfind(one.word);
      return at == std::string_view::npos ? 0 : at + one.word.size();
    };
    const comparison_word& sign = *std::ranges::max_element(comparison_words, {}, end_of);
    return {sign, end_of(sign)};
  }

  result<> read_limit() {
    const auto [sign, end] = last_sign();
    std::string_view limit = trim(rest_.substr(end));
    if (end == 0 || !(is_digit_at(limit, 0) || limit.starts_with('.')))
      return refusal("it has no limit");
    rest_ = trim(rest_.substr(0, end - sign.word.size()));
    side_ = sign.side;
    out_.is_strict = sign.is_strict;
    is_per_frame_ = take_suffix(limit, "per frame") || take_suffix(limit, "/frame");

    const auto [number, unit_name] = number_and_unit(limit);
    const auto* const size = std::ranges::find_if(
        byte_units, [wanted = unit_name](const auto& one) { return one.first == wanted; });
    double scale = 1;
    if (unit_name.starts_with(',')) {
      return refusal(concat("`", typed(limit), "` has a comma"),
                     "Write a decimal point, as in 16.7ms, and nothing between thousands");
    }
    if (const std::optional<double> ns = time_unit(unit_name)) {
      out_.unit = unit::ns;
      scale = *ns;
    } else if (size != byte_units.end()) {
      out_.unit = unit::bytes;
      scale = size->second;
    } else {
      out_.unit = unit_name == "fps" ? unit::fps : unit::count;
    }
    if (!number || (out_.unit == unit::count && !unit_name.empty()) || *number * scale > 1e18) {
      return refusal(concat("`", typed(limit), "` is not a limit"),
                     "Give a time (16.7ms), a rate (60fps), a size (2GiB) or a count (3)");
    }
    out_.limit = scale == 1 ? *number : std::round(*number * scale);
    return {};
  }

  result<> read_metric() {
    const auto place_of = [&](const subject_word& one) { return rest_.find(one.word); };
    const subject_word& prefix = *std::ranges::min_element(prefixes, {}, place_of);
    if (const std::size_t at = place_of(prefix); at != std::string_view::npos) {
      out_.of.subject = prefix.what;
      has_subject_ = true;
      if (const result<> read = read_words(read_name(trim(rest_.substr(at + prefix.word.size()))));
          !read)
        return read;
      if (out_.of.name.empty()) return refusal(concat("no name follows `", prefix.word, "`"));
      rest_ = rest_.substr(0, at);
    } else if (rest_.empty()) {
      return refusal("it names no figure");
    }
    return read_words(rest_);
  }

  // Gives what follows the name. Without quotes, that can only be a statistic.
  std::string_view read_name(std::string_view text) {
    if (text.starts_with('"') || text.starts_with('`')) {
      if (const std::size_t end = text.rfind(text[0]); end != 0) {
        out_.of.name = typed(text.substr(1, end - 1));
        return text.substr(end + 1);
      }
    }
    std::size_t end = 0;
    for (; end < text.size(); ++end) {
      if ((text[end] == '.' || text[end] == ' ') && statistic_named(text.substr(end + 1))) break;
    }
    out_.of.name = typed(trim(text.substr(0, end)));
    return text.substr(end);
  }

  result<> read_words(std::string_view text) {
    const std::vector<std::string> words = words_of(text);
    for (const std::string& word : words) {
      const auto* const named = std::ranges::find_if(subject_words, [&](const subject_word& one) {
        return word == one.word || word == concat(one.word, "s") || word == concat(one.word, "es");
      });
      std::optional<statistic> how = statistic_named(word);
      if (word == "1%" || word == "0.1%") {
        how = {reduction::mean, statistic::whole / (word == "1%" ? 100 : 1000)};
        names_rate_ = true;
      } else if (word == "min" || word == "minimum") {
        how = statistic{};
        is_min_ = true;
      }
      if (how) {
        if (std::exchange(statistic_, how)) return refusal("it has two statistics", "Keep one");
        is_max_ = word.starts_with("max") || word == "peak";
      } else if (named != subject_words.end()) {
        if (const result<> taken = take_subject(*named); !taken) return taken;
      } else if (word == "fps" || word == "rate" || word == "framerate") {
        names_rate_ = true;
      } else if (word != "time" && word != "work" && word != "shader" &&
                 (word != "low" || !has_low(words))) {
        return refusal(concat("there is no figure `", word, "`"), nearest_words(word));
      }
    }
    return {};
  }

  static bool has_low(const std::vector<std::string>& words) {
    return std::ranges::count(words, "1%") + std::ranges::count(words, "0.1%") != 0;
  }

  // "frame" only qualifies another subject, as "gpu" does "memory".
  result<> take_subject(const subject_word& named) {
    const auto yields = [](subject one, subject other) {
      return one == subject::frame || (one == subject::gpu && other >= subject::pass);
    };
    if (has_subject_ && yields(named.what, out_.of.subject)) return {};
    if (has_subject_ && !yields(out_.of.subject, named.what))
      return refusal("it names two figures", "Give each a budget of its own");
    has_subject_ = true;
    out_.of.subject = named.what;
    out_.of.calls = named.calls;
    return {};
  }

  static std::string nearest_words(std::string_view word) {
    std::vector<std::string> known{"p95", "p99",   "median", "mean",
                                   "max", "total", "fps",    "hitches"};
    for (const subject_word& one : subject_words) known.emplace_back(one.word);
    // "scop:draw" and a bare "draw" lack only their prefix.
    const std::size_t colon = word.find(':');
    if (colon != std::string_view::npos) known = {"scope", "pass", "memory"};
    return concat(detail::suggest_names(word.substr(0, colon), known),
                  "; for a scope or a pass, write scope:NAME or pass:NAME");
  }

  // Checks that the parts go together, and fills in what was left unsaid.
  result<> settle() {
    const subject what = out_.of.subject;
    if (names_rate_ && out_.unit == unit::count) out_.unit = unit::fps;
    if (const result<> fits = check_unit(); !fits) return fits;
    if (side_ == (out_.is_rate() ? -1 : 1)) {
      return refusal("it asks for a worse figure than its limit",
                     "Say what must hold, as in 'p99 < 16.7ms' or 'fps >= 60'");
    }
    if (out_.is_strict && out_.limit == 0 && !out_.is_rate())
      return refusal("nothing is below 0", "Write <= in place of <");
    const bool adds_up = (out_.unit == unit::count || what == subject::hitch) && !is_per_frame_;
    out_.over_frames = statistic_.value_or(out_.is_rate() ? statistic{reduction::mean}
                                           : adds_up      ? statistic{reduction::total}
                                                          : statistic{});
    const statistic& how = out_.over_frames;
    if (out_.is_rate() ? is_max_ : is_min_)
      return refusal("it limits the best frame", "Limit the worst: 'max < 33ms' or 'min fps > 30'");
    if (out_.is_rate() && how.kind == reduction::percentile && how.share < statistic::whole / 2)
      return refusal("percentiles count from the quickest frame", "Write 'p99 fps' or '1% low'");
    if (what == subject::hitch && out_.unit == unit::count && how.kind != reduction::total)
      return refusal("a frame is one hitch or none", "Limit their number, as in 'hitches <= 3'");
    if (how.kind == reduction::total &&
        (what <= subject::gpu || what == subject::memory || is_per_frame_))
      return refusal("that figure has no total", "Use max, mean, median or a percentile");
    out_.of.unit = out_.is_rate() ? unit::ns : out_.unit;
    if (what == subject::memory && out_.of.name.empty())
      out_.of.name = detail::universal::memory_self;
    return {};
  }

  result<> check_unit() const {
    const subject what = out_.of.subject;
    if (names_rate_ && (out_.unit != unit::fps || what != subject::frame))
      return refusal("a rate is of whole frames, in fps", "Write one such as '1% low >= 30fps'");
    if (out_.unit == unit::fps && !names_rate_)
      return refusal("only a rate has a limit in fps", "Write 'fps >= 60', or give a time");
    if ((out_.unit == unit::bytes) != (what == subject::memory))
      return refusal("memory, and nothing else, has a size", "Write one such as 'memory < 2GiB'");
    if (out_.unit == unit::count && what <= subject::gpu)
      return refusal("a time needs a limit with a unit", "Give one such as 16.7ms");
    return {};
  }

  std::string_view place_;
  std::string lower_;
  std::string_view rest_;  // What is still to be read of `lower_`.
  budget out_;
  std::optional<statistic> statistic_;
  int side_ = 0;
  bool has_subject_ = false;
  bool names_rate_ = false;
  bool is_per_frame_ = false;
  bool is_min_ = false;
  bool is_max_ = false;
};

}  // namespace

result<budget> parse_budget(std::string_view text, std::string_view place) {
  return budget_parser{text, place}.parse();
}

}  // namespace gputap::command::budgeting
