// Deals the names of one selection out among several sources.
#pragma once

#include <gputap/core/selection.hpp>

namespace gputap::inline v2::detail {

// The names of a selection, and which of them some source has claimed.
class wanted_names {
 public:
  explicit wanted_names(const selection& wanted) {
    for (const std::string& name : wanted.names()) names_.push_back({name});
  }

  bool empty() const noexcept { return names_.empty(); }

  // Claims the names that some counter answers to. Several sources may claim one name.
  std::vector<std::string> claim(std::span<const counter_info> offered) {
    known_.insert(known_.end(), offered.begin(), offered.end());
    return claim_if([&](const entry& wanted) {
      return std::ranges::any_of(offered, [&](const counter_info& counter) {
        return !counter.internal && name_matches(wanted.name, counter.name);
      });
    });
  }

  // Claims by their form alone, and only names that nothing has claimed.
  std::vector<std::string> claim_unlisted(bool (*has_form)(std::string_view)) {
    return claim_if([&](const entry& wanted) { return !wanted.claimed && has_form(wanted.name); });
  }

  // Later sources are then offered only the rest.
  void drop_claimed() {
    std::erase_if(names_, [](const entry& wanted) { return wanted.claimed; });
  }

  // One for each unclaimed name, with suggestions from all that was offered.
  std::vector<error> errors() const {
    std::vector<error> all;
    for (const auto& [name, claimed] : names_) {
      if (!claimed) all.push_back(no_such_counter("enable " + name, name, known_));
    }
    return all;
  }

 private:
  struct entry {
    std::string name;
    bool claimed = false;
  };

  template <class Predicate>
  std::vector<std::string> claim_if(Predicate matches) {
    std::vector<std::string> claimed;
    for (entry& wanted : names_) {
      if (!matches(wanted)) continue;
      wanted.claimed = true;
      claimed.push_back(wanted.name);
    }
    return claimed;
  }

  std::vector<entry> names_;
  std::vector<counter_info> known_;
};

}  // namespace gputap::inline v2::detail
