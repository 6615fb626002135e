// C++ functions of every kind of name. See mark.h.
#include "mark.h"

template <class First, class Second>
struct a_rather_long_name {};

namespace game {

struct material {
  APART material() { MARK("constructor"); }
  APART ~material() { MARK("destructor"); }
  APART void load(const char* path) const;
  APART void operator()(int) const& { MARK("call"); }
  APART void operator<(int) { MARK("less"); }
  template <class Value>
  APART void operator<<(Value) {
    MARK("shift");
  }
  APART operator bool() const {
    MARK("conversion");
    return true;
  }
  [[gnu::abi_tag("tag")]] APART void tagged() { MARK("tagged"); }
};

void material::load(const char*) const { MARK("member"); }

template <class Item>
struct pool {
  template <class Result>
  APART Result (*take())(int) {
    MARK(sizeof(Item) == sizeof(int) ? "short-template" : "long-template");
    return nullptr;
  }
};

namespace {

struct level {
  INLINED void decode() const { MARK("inlined"); }
  INLINED void read() const {
    MARK("before-decode");
    decode();
  }
  APART void stream() const {
    MARK("before-read");
    read();
  }
};

}  // namespace

APART void with_lambdas(int count) {
  const auto apart = [](int) APART { MARK("lambda"); };
  const auto inlined = [&]() __attribute__((always_inline)) { MARK("inlined-lambda"); };
  apart(count);
  inlined();
}

// GCC moves the rare branch to a function of its own.
[[gnu::cold]] APART void rare() { __asm__ volatile(""); }
APART void mostly_hot(int count) {
  if (count == 1) {
    rare();
    MARK("cold");
  }
  MARK("hot");
}

}  // namespace game

int main(int count, char**) {
  game::material one;
  one.load("");
  one(count);
  one < count;
  one << count;
  one.tagged();
  game::pool<int>{}.take<char>();
  game::pool<a_rather_long_name<int, long>>{}.take<char>();
  game::level{}.stream();
  game::with_lambdas(count);
  game::mostly_hot(count);
  MARK("main");
  return one ? 0 : 1;
}
