// Lets a macro use __COUNTER__ in code that is compiled with -pedantic, which Clang 22 warns of.
#pragma once

#if defined(__clang__) && __clang_major__ >= 22
#define GPUTAP_DETAIL_COUNTING \
  _Pragma("clang diagnostic push") _Pragma("clang diagnostic ignored \"-Wc2y-extensions\"")
#define GPUTAP_DETAIL_COUNTED _Pragma("clang diagnostic pop")
#else
#define GPUTAP_DETAIL_COUNTING
#define GPUTAP_DETAIL_COUNTED
#endif
