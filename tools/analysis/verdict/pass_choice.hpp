// Which of a frame's passes a GPU-bound verdict names: the one that grew, or else its main one.
#pragma once

#include <analysis/verdict/pass_evidence.hpp>
#include <analysis/verdict/verdict.hpp>

namespace gputap::inline v2::detail {

class pass_choice {
 public:
  pass_choice(const capture_info& info, const pass_evidence& evidence, std::size_t frame)
      : info_{info}, evidence_{evidence}, frame_{frame}, passes_{evidence.in(frame)} {}

  const std::vector<pass_share>& passes() const noexcept { return passes_; }

  // The frame's GPU work is known to have grown by `more_ns`. Returns the pass that it named, or
  // null.
  const pass_share* blame_growth(double more_ns, frame_verdict& out) const& {
    const double doubt_ns = std::max(0.0, leaves_growth_ns() - more_ns);
    const double renamed_ns = std::max(doubt_ns, evidence_.typical_new_ns(frame_));
    const auto own_growth_ns = [&](const pass_share& pass) {
      if (pass.is_wrapper) return growth_ns(pass);
      return growth_ns(pass) - (pass.is_new() ? renamed_ns : pass.may_hold_idle ? doubt_ns : 0);
    };
    for (const bool is_wrapper : {false, true}) {
      const pass_share* const top = greatest(own_growth_ns, is_wrapper);
      if (top == nullptr || own_growth_ns(*top) <= 0 ||
          own_growth_ns(*top) < threshold::names_pass * more_ns)
        continue;
      const nest found =
          is_wrapper ? nest{top, top} : around(*top, own_growth_ns, threshold::most_of_growth);
      name_grown(found, own_growth_ns(*found.named), out);
      return found.named;
    }
    return nullptr;
  }

  void blame_growth(double more_ns,
                    frame_verdict& out) const&& = delete;  // The pass is one of its own.

  // The longest, or the innermost within it that takes most of its time. A wrapper gives way to the
  // passes inside it if they account for most of it. `busy_ns` is the frame's known GPU time.
  void blame_main(double busy_ns, frame_verdict& out) const {
    double leaves_ns = 0;
    for (const pass_share& pass : passes_) leaves_ns += pass.is_leaf ? pass.ns : 0;
    const double idle_ns = std::max(0.0, leaves_ns - busy_ns);
    const auto own_ns = [&](const pass_share& pass) {
      return pass.ns - (pass.may_hold_idle ? idle_ns : 0);
    };
    if (passes_.empty()) return;
    nest found{passes_.data(), passes_.data()};
    if (!passes_[0].is_wrapper || leaves_ns > passes_[0].ns / 2) {
      const pass_share* const top = greatest(own_ns, /*is_wrapper=*/false);
      const auto longest = std::ranges::find(passes_, false, &pass_share::is_wrapper);
      if (top == nullptr ||
          own_ns(*top) < std::min(longest->ns / 2, threshold::names_pass * busy_ns))
        return;
      found = around(*top, own_ns, threshold::explains);
    }
    name(found, {.work = {found.named->work()}}, out);
    cite("pass", *found.named, {}, out);
    if (found.innermost != found.named) cite("in it, pass", *found.innermost, {}, out);
  }

 private:
  // Of some passes that hold one another.
  struct nest {
    const pass_share* named;  // The innermost that the app named, or else the innermost.
    const pass_share* innermost;
  };

  // The gaps between a label's passes are no work of theirs.
  static double growth_ns(const pass_share& pass) noexcept {
    const double more_ns = pass.ns - pass.typical_ns;
    return pass.is_group && pass.is_found()
               ? std::min(more_ns, pass.inside_ns - pass.typical_inside_ns)
               : more_ns;
  }

  // A new name may only stand in for an old one, and idle time is no work. So whatever the passes
  // seem to have grown by, beyond what the frame's work did, is taken off such passes.
  static bool is_doubtful(const pass_share& pass) noexcept {
    return pass.is_new() || pass.may_hold_idle;
  }

  double leaves_growth_ns() const {
    double sure_ns = 0;
    double doubtful_ns = 0;
    for (const pass_share& pass : passes_) {
      if (pass.is_leaf) (is_doubtful(pass) ? doubtful_ns : sure_ns) += growth_ns(pass);
    }
    // A label's passes may have been too short to be kept.
    for (const pass_share& label : passes_) {
      if (!label.is_group || is_doubtful(label) || growth_ns(label) <= sure_ns) continue;
      const auto holds_doubt = [&](const pass_share& pass) {
        return is_doubtful(pass) && label.holds(pass);
      };
      if (std::ranges::none_of(passes_, holds_doubt)) sure_ns = growth_ns(label);
    }
    return sure_ns + doubtful_ns;
  }

  template <class Figure>
  const pass_share* greatest(Figure figure, bool is_wrapper) const {
    const pass_share* top = nullptr;
    for (const pass_share& pass : passes_) {
      if (pass.is_wrapper == is_wrapper && (top == nullptr || figure(pass) > figure(*top)))
        top = &pass;
    }
    return top;
  }

  // Of the passes around `top` and within it that have over that share of its figure.
  template <class Figure>
  nest around(const pass_share& top, Figure figure, double share) const {
    nest found{top.is_named_by_app ? &top : nullptr, &top};
    bool is_within = false;
    for (const pass_share& pass : passes_) {
      is_within |= &pass == &top;
      if (pass.is_wrapper || &pass == &top || figure(pass) <= share * figure(top)) continue;
      if (is_within ? !found.innermost->holds(pass) : top.is_named_by_app || !pass.holds(top))
        continue;
      if (is_within) found.innermost = &pass;
      if (pass.is_named_by_app) found.named = &pass;
    }
    if (found.named == nullptr) found.named = found.innermost;
    return found;
  }

  void cite(std::string_view what, const pass_share& pass, std::optional<double> typical_ns,
            frame_verdict& out) const {
    out.evidence.push_back({what, info_.names[pass.name], pass.ns, typical_ns, pass.may_hold_idle});
  }

  void name(const nest& found, const pass_detail& known, frame_verdict& out) const {
    out.culprit.pass = out.subject = info_.names[found.named->name];
    if (!found.named->is_wrapper) out.culprit.of_pass = std::make_shared<const pass_detail>(known);
  }

  void name_grown(const nest& found, double own_ns, frame_verdict& out) const {
    const pass_share& pass = *found.named;
    const double seeming_ns = pass.ns - pass.typical_ns;
    const bool is_bound = own_ns < threshold::nearly_exact * seeming_ns;
    const double grown_ns = is_bound ? own_ns : seeming_ns;
    name(found,
         {.grown_ns = grown_ns,
          .is_lower_bound = is_bound,
          .is_new = pass.is_new() && !is_bound,
          .work = pass.is_new()
                      ? work_change{pass.work()}
                      : compare_work(pass.work(), evidence_.typical_work(frame_, pass.name),
                                     1 + grown_ns / pass.typical_ns)},
         out);
    const bool is_renamed = pass.is_new() && is_bound;
    cite("pass", pass, is_renamed ? std::nullopt : std::optional{pass.typical_ns}, out);
    if (found.innermost == found.named) return;
    cite("in it, pass", *found.innermost, found.innermost->typical_ns, out);
  }

  const capture_info& info_;
  const pass_evidence& evidence_;
  std::size_t frame_;
  std::vector<pass_share> passes_;
};

}  // namespace gputap::inline v2::detail
