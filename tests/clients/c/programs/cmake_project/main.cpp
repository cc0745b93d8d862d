// Usage: cxx URL. Prints the first value of seed 1.
#include <cstdio>

#include "gaussstream.h"

int main(int, char **argv) {
    double value;
    if (!gs_read(gs_open(argv[1], R"({"seed": 1})", nullptr), &value, 1)) std::printf("%.17g", value);
}
