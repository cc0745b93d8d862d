// Prints the seconds that it takes to obtain COUNT normals, BATCH_SIZE at a time, into a buffer.
// Usage: c_reader COUNT BATCH_SIZE (gaussstream URL | gsl ENGINE | std ENGINE). With no arguments it lists the peers.
#include <gsl/gsl_randist.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>
#include <vector>

#include "gaussstream.h"

static long value_count;
static std::vector<double> out;

template <class Fill>
static void repeat_fill(Fill fill) {
    for (long filled_count = 0; filled_count < value_count; filled_count += out.size()) {
        fill();
        asm volatile("" : : "r"(out.data()) : "memory");  // Prevents dead-store elimination.
    }
}

static void read_remote(const char *url) {
    gs_stream *s = gs_open(url, R"({"seed": 1, "position": 12345})", nullptr);
    repeat_fill([&] {
        if (gs_read(s, out.data(), out.size())) {
            std::fprintf(stderr, "%s\n", gs_error(s));
            std::exit(1);
        }
    });
    gs_close(s);
}

static void draw_gsl(const std::string &name) {
    const gsl_rng_type **type = gsl_rng_types_setup();
    while (name != (*type)->name) type++;
    gsl_rng *engine = gsl_rng_alloc(*type);
    repeat_fill([&] {
        for (double &x : out) x = gsl_ran_gaussian_ziggurat(engine, 1);
    });
    gsl_rng_free(engine);
}

template <class Engine>
static void draw_std() {
    Engine engine;
    std::normal_distribution<double> normal;
    repeat_fill([&] {
        for (double &x : out) x = normal(engine);
    });
}

int main(int argc, char **argv) {
    if (argc != 5) {
        std::puts("std mt19937\nstd mt19937_64\nstd minstd_rand");
        for (const gsl_rng_type **type = gsl_rng_types_setup(); *type; type++) {
            // The ziggurat rejects an engine of fewer than 24 bits.
            if ((*type)->max - (*type)->min >= 0xFFFFFF) std::printf("gsl %s\n", (*type)->name);
        }
        return 0;
    }
    value_count = std::atol(argv[1]);
    out.resize(std::atol(argv[2]));
    std::string library = argv[3];
    std::string name = argv[4];
    auto start_time = std::chrono::steady_clock::now();
    if (library == "gaussstream") read_remote(argv[4]);
    if (library == "gsl") draw_gsl(name);
    if (name == "mt19937" && library == "std") draw_std<std::mt19937>();
    if (name == "mt19937_64") draw_std<std::mt19937_64>();
    if (name == "minstd_rand") draw_std<std::minstd_rand>();
    std::printf("%.9f\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - start_time).count());
}
