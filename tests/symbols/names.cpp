// How symbols are made readable, and which of several is chosen.
#include <command/symbols/function_names.hpp>
#include <command/symbols/symbol_tables.hpp>
#include <support/support.hpp>

namespace gputap::test {

TEST_CASE("a symbol gives its qualified name alone") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"_ZN8Material4loadEPKc", "Material::load"},
      {"_ZN8Material4loadEPKc.cold", "Material::load"},
      {"_ZL4spini.constprop.0.isra.0", "spin"},
      {"_ZNKR1A3getEv", "A::get"},
      {"_ZNVKO1A3getEv", "A::get"},
      {"_Z4nameB5cxx11v", "name"},
      {"_ZN12_GLOBAL__N_15Level6streamEv", "Level::stream"},
      {"_ZN1AD2Ev", "A::~A"},
      {"_Znwm", "operator new"},
      {"_ZdaPv", "operator delete[]"},
      {"_ZN1AclEi", "A::operator()"},
      {"_ZN1AixEi", "A::operator[]"},
      {"_ZN1AptEv", "A::operator->"},
      {"_ZN1AgtEi", "A::operator>"},
      {"_ZN1AssERKS_", "A::operator<=>"},
      {"_ZN1ArSEi", "A::operator>>="},
      {"_ZN1AltIiEEbT_", "A::operator< <int>"},
      {"_ZN1ArsIiEEbT_", "A::operator>><int>"},
      {"_ZNK1AcvPKcEv", "A::operator char const*"},
      {"_ZN1A11my_operatorIiEEvv", "A::my_operator<int>"},
      {"_Z4pickIiEPFvT_Ev", "pick<int>"},
      {"_Z3addIiEDTplfp_fp_ET_", "add<int>"},
      {"_ZSt4sortIPiEvT_S1_", "std::sort<int*>"},
      {"_ZNSt6vectorIiSaIiEE9push_backERKi", "std::vector<...>::push_back"},
      {"_ZN1AIXadL_ZN1BltEiEEE3runEv", "A<&B::operator<>::run"},
      {"_ZNSt8functionIFviEEclEi", "std::function<...>::operator()"},
      {"_ZZNK5Level6streamEiENKUlPKcE0_clES1_", "Level::stream::{lambda}"},
      {"_ZZ4mainENK3$_0clEv", "main::{lambda}"},
      {"_ZZ3runIiEvT_ENKUlS0_E_clIcEEDaS0_", "run<int>::{lambda}<char>"},
      {"_ZZ4mainEN5Local3runEv", "main::Local::run"},
      {"_ZThn8_N1A3runEv", "non-virtual thunk to A::run"},
      {"_ZN1A3runE" + std::string(5000, 'i'), "A::run"},
      {"_ZN4game4load17h0123456789abcdefE", "game::load"},
      {"_ZN42_$LT$game..Level$u20$as$u20$core..Drop$GT$4drop17h0123456789abcdefE",
       "<game::Level as core::Drop>::drop"}};
  for (const auto& one : cases)
    CHECK(command::demangled_name(one.first).value_or("") == one.second);
  for (const char* const other : {"", "i", "main", "_Z", "_ZN1A3ru", "_Z99short"})
    CHECK_FALSE(command::demangled_name(other));
}

TEST_CASE("a name from debug information is shortened likewise") {
  CHECK(command::readable_name("each<(lambda at /a.cpp:1:2)>") == "each<...>");
  CHECK(command::readable_name("fixed<(1 > 2)>::run") == "fixed<...>::run");
  CHECK(command::readable_name("map<fn(u8) -> bool>") == "map<...>");
  CHECK(command::readable_name("open<int") == "open<int");
}

TEST_CASE("a plain symbol loses its version and a compiler's suffixes") {
  CHECK(command::without_suffixes("fopen@@GLIBC_2.2.5") == "fopen");
  CHECK(command::without_suffixes("inflate.part.0.cold") == "inflate");
  CHECK(command::without_suffixes("step.llvm.1234") == "step");
  CHECK(command::without_suffixes("main.(*Level).partition") == "main.(*Level).partition");
}

TEST_CASE("of several symbols, the tightest and most public is chosen") {
  const auto best = [](const std::vector<command::function_symbol>& symbols,
                       std::string_view described = {}) {
    return std::string{command::best_name(symbols, described)};
  };
  CHECK(best({{"__read", 8}, {"read", 8}, {"__libc_read", 8}}, "__libc_read") == "read");
  CHECK(best({{"open64", 8}, {"open", 8}}) == "open");
  CHECK(best({{.name = "old", .size = 8, .is_outdated = true}, {"newer", 8}}) == "newer");
  CHECK(best({{.name = "own", .size = 8, .is_local = true}, {"shared", 8}}) == "shared");
  CHECK(best({{"outer", 80}, {"_inner", 8}}) == "_inner");
  CHECK(best({{"_Z1av", 8}, {"_Z6foldedv", 8}}, "_Z6foldedv") == "_Z6foldedv");
  CHECK(best({}).empty());
}

}  // namespace gputap::test
