"""A small codec in C++, as an agent would write one: differences of samples, in one or three bytes."""

SOURCE = """
#include <algorithm>
#include <cstdint>
#include <vector>
extern "C" long pack(const int16_t* samples, long count, long leads, uint8_t* out) {
    std::vector<uint8_t> bytes;
    for (long at = 0; at < count; at++) {
        int step = samples[at] - (at < leads ? 0 : samples[at - leads]);
        if (step > -128 && step < 128) bytes.push_back(step + 128);
        else bytes.insert(bytes.end(), {0, uint8_t(samples[at]), uint8_t(samples[at] >> 8)});
    }
    return std::copy(bytes.begin(), bytes.end(), out) - out;
}
extern "C" void unpack(const uint8_t* in, long count, long leads, int16_t* samples) {
    for (long at = 0; at < count; at++) {
        samples[at] = *in ? (at < leads ? 0 : samples[at - leads]) + *in - 128 : in[1] | in[2] << 8;
        in += *in ? 1 : 3;
    }
}
extern "C" void crash() { *(volatile int*)nullptr = 1; }
extern "C" void illegal() { __builtin_trap(); }
"""
MODEL = """
import ctypes, pathlib
import numpy as np
native = ctypes.CDLL(str(pathlib.Path(__file__).with_name("codec.so")))
def sizes(array): return ctypes.c_long(array.size), ctypes.c_long(array.shape[1])
def encode(samples, info):
    out = np.zeros(3 * samples.size, np.uint8)
    return out[: native.pack(samples.ctypes, *sizes(samples), out.ctypes)].tobytes()
def decode(data, info):
    samples = np.zeros(info["shape"], np.int16)
    native.unpack(data, *sizes(samples), samples.ctypes)
    return samples
"""
# As the agent's instructions have it.
BUILD = "g++ -O3 -march=x86-64-v3 -shared -fPIC codec.cpp -o solution/codec.so"
