// The interface of a toy driver, which an app loads with dlopen.
#pragma once

struct toy_context;

struct toy_driver {
  struct toy_context* (*create)(void);
  void (*draw)(struct toy_context* context, unsigned triangles);
  void (*flush)(struct toy_context* context);
  void (*swap)(struct toy_context* context);
  void (*destroy)(struct toy_context* context);
};

#define TOY_DRIVER_SYMBOL "toy_driver"
