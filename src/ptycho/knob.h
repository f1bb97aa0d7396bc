#pragma once
#include <cstdlib>
inline double knob(const char* name, double usual) {
  const char* t = getenv(name);
  return t ? atof(t) : usual;
}
