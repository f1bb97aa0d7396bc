#pragma once

// TRANSITIONAL
#include "io/pictures/pictures.h"
