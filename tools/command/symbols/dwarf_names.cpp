#include "dwarf_names.hpp"

#include "function_names.hpp"

#include <dwarf.h>

#include <algorithm>

namespace gputap::command {
namespace {

// The references of a damaged file may go round in a circle.
constexpr int most_references = 16;

// Only a declaration stands inside the namespaces and classes that the name is in.
Dwarf_Die declaration_of(Dwarf_Die entry) {
  for (int step = 0; step < most_references; ++step) {
    Dwarf_Attribute reference;
    Dwarf_Die target;
    if ((dwarf_attr(&entry, DW_AT_abstract_origin, &reference) == nullptr &&
         dwarf_attr(&entry, DW_AT_specification, &reference) == nullptr &&
         dwarf_attr(&entry, DW_AT_signature, &reference) == nullptr) ||
        dwarf_formref_die(&reference, &target) == nullptr) {
      break;
    }
    entry = target;
  }
  return entry;
}

bool is_named_scope(Dwarf_Die entry) {
  const int tag = dwarf_tag(&entry);
  return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_class_type ||
         tag == DW_TAG_structure_type || tag == DW_TAG_union_type || tag == DW_TAG_subprogram;
}

}  // namespace

std::string_view text_of(Dwarf_Die entry, unsigned attribute) {
  Dwarf_Attribute value;
  const char* const text = dwarf_formstring(dwarf_attr_integrate(&entry, attribute, &value));
  return text == nullptr ? "" : text;
}

std::string_view symbol_of(Dwarf_Die function) {
  for (const auto attribute : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name}) {
    if (const std::string_view text = text_of(function, attribute); !text.empty()) return text;
  }
  return {};
}

const std::string& dwarf_names::name_of(Dwarf_Die function) {
  const auto [known, is_new] = names_.try_emplace(declaration_of(function).addr);
  if (is_new) {
    // GCC gives no mangled name to a function that other files cannot call.
    std::optional<std::string> name = demangled_name(symbol_of(function));
    known->second = name ? *std::move(name) : readable_name(qualified_name(function, 0));
  }
  return known->second;
}

std::string dwarf_names::qualified_name(Dwarf_Die entry, int depth) {
  entry = declaration_of(entry);
  std::string name{text_of(entry, DW_AT_name)};
  if (depth == most_references || (depth == 0 && name.empty())) return {};
  const std::vector<Dwarf_Die> scopes = scopes_around(entry);
  const auto found = std::find_if(scopes.rbegin(), scopes.rend(), is_named_scope);
  if (found == scopes.rend()) return name;
  Dwarf_Die scope = declaration_of(*found);
  if (name.starts_with("operator()") && text_of(scope, DW_AT_name).empty())
    name.insert(0, "{lambda}::");
  const std::string outer = qualified_name(scope, depth + 1);
  return outer.empty() || name.empty() ? outer + name : outer + "::" + name;
}

// Outermost first. An entry has no link to its parent, but lies between it and its next sibling.
std::vector<Dwarf_Die> dwarf_names::scopes_around(Dwarf_Die entry) {
  std::vector<Dwarf_Die> scopes;
  Dwarf_Die scope;
  if (dwarf_diecu(&entry, &scope, nullptr, nullptr) == nullptr) return {};
  while (scope.addr != entry.addr) {
    scopes.push_back(scope);
    const auto [known, is_new] = children_.try_emplace(scope.addr);
    std::vector<Dwarf_Die>& children = known->second;
    Dwarf_Die child;
    for (bool more = is_new && dwarf_child(&scope, &child) == 0; more;
         more = dwarf_siblingof(&child, &child) == 0) {
      children.push_back(child);
    }
    const auto next = std::ranges::upper_bound(children, entry.addr, {}, &Dwarf_Die::addr);
    if (next == children.begin()) return {};
    scope = *std::prev(next);
  }
  return scopes;
}

}  // namespace gputap::command
