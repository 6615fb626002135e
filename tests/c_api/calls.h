// What the tests ask of C code.
#pragma once

#include <gputap/gputap.h>

// One module's C functions, and a driver's two calls made of its macros.
struct c_module {
  bool (*start)(void);
  void (*stop)(void);
  const char* (*error)(void);
  bool (*arm)(void);
  bool (*is_tracing)(void);
  void (*flag)(const char*, bool (*)(void*), void*, void (*)(void*));
  void (*record_counters)(const gputap_counter_set*, const uint64_t*);
  void (*swap)(void);
  void (*flush)(void);

  // These call `pass_time` once before each event. The first returns how many of its macros'
  // arguments were evaluated.
  int (*every_macro)(void (*pass_time)(void));
  void (*early_exits)(void (*pass_time)(void));
  void (*scope_around)(void (*inside)(void));
  gputap_counter_set* (*describe_with_kind)(int kind);
  void (*preview)(void);  // A frame of that stream, with a scope that has a role.

  gputap_monitor* (*start_monitor)(size_t);
  void (*with_figures)(gputap_monitor*, const void* context,
                       void (*look)(const void* context, const gputap_figures*));
  void (*stop_monitor)(gputap_monitor*);
};

#ifndef C_MODULE
#define C_MODULE c_calls
#endif
